use crate::{Module, OptLevel, Options, Report, targets};

/// A pass that takes the functions for a plain vector unpacks them all, and only the memory would show it.
#[test]
fn no_pass_over_a_large_optimized_module_leaves_its_functions_unpacked() {
    let define =
        |n| format!("define internal void @f{n}() unnamed_addr {{\n  call void @f{}()\n  ret void\n}}\n", n + 1);
    let chain: String = (0..3000).map(define).collect();
    let text = chain + "declare void @f3000()\ndefine ptr @first() local_unnamed_addr {\n  ret ptr @f0\n}\n";
    for level in [OptLevel::None, OptLevel::Light, OptLevel::Speed, OptLevel::Size] {
        let options = Options::new().level(level).triple("x86_64-unknown-linux-gnu");
        let mut module = Module::parse_with(&text, &options).unwrap();
        let target = targets::choose(&module, &options).unwrap();
        super::prepare_module(&mut module, &options, &*target, &mut Report::default(), None).unwrap();
        let packed = module.functions.take_heads().into_iter().filter(|function| function.is_packed());
        assert_eq!(packed.count(), 3001, "{level:?}");
    }
}
