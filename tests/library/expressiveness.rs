//! What the reader can say, said with the builder. Each case is compared with the same in LLVM's text.

use chainsel::builder::{Access, Attribute, Builder, Call, Clause, Data, Destination, Hint, Promise, Transfer};
use chainsel::ir::{Linkage, Ordering, Param, RmwOp, Signature, Type, Value};
use chainsel::{Module, Options, Result};

/// A module with `void f(i64 %x, ptr %p, double %d)`, and `void g()` and the variable `t` for it to use.
fn build(make: impl FnOnce(&mut Builder, [Value; 3])) -> Result<Module> {
    let mut module = Module::new();
    module.declare_function("g", &Signature::new(&[], &[]))?;
    module.declare_data("t")?;
    let f = module.declare_function("f", &Signature::new(&[Type::I64, Type::PTR, Type::F64], &[]))?;
    let mut b = module.define(f)?;
    let params = [0, 1, 2].map(|index| b.param(index));
    make(&mut b, params);
    if !b.is_terminated() {
        b.ret(&[]);
    }
    b.finish().map(|()| module)
}

/// The module's text has each phrase, and keeps it through the reader. The module compiles.
#[track_caller]
fn assert_says(module: Module, phrases: &[&str]) {
    for text in [module.to_string(), Module::parse(module.to_string()).unwrap().to_string()] {
        phrases.iter().for_each(|phrase| assert!(text.contains(phrase), "no `{phrase}` in\n{text}"));
    }
    module.emit_object(&Options::new().verify(true)).unwrap();
}

fn named(b: &mut Builder, name: &str) -> chainsel::ir::SymbolId {
    b.module().lookup(name).unwrap()
}

#[test]
fn a_landing_pad_has_filters() {
    let module = build(|b, _| {
        let (g, t, pad) = (named(b, "g"), named(b, "t"), b.block());
        b.call_with(Call::direct(g).unwind_to(pad), &[]);
        b.ret(&[]);
        b.switch_to(pad);
        let (exception, _) =
            b.landing_pad_with(g, &[Clause::Catch(t), Clause::Filter(vec![t]), Clause::CatchAll], false);
        b.resume(exception);
    });
    assert_says(module.unwrap(), &["catch ptr @t filter [1 x ptr] [ptr @t] catch ptr null"]);
}

#[test]
fn a_safepoint_has_a_transition_and_regions() {
    let module = build(|b, [x, ..]| {
        let (f, g, slot) = (named(b, "f"), named(b, "g"), b.slot(24, 8));
        b.module().declaration(f).unwrap().attribute(Attribute::Gc);
        b.call_with(Call::direct(g).gc_transition(&[x]).deopt(&[x, x]).gc_regions(&[slot]), &[]);
    });
    let module = module.unwrap();
    assert_says(module.clone(), &["\"gc-transition\"(i64 %v"]);
    let explicit = module.clone().emit_llvm(&Options::new(), None).unwrap().contents;
    assert!(explicit.contains("gc.statepoint") && explicit.contains("\"gc-transition\"(i64 %v"), "{explicit}");
    let f = module.lookup("f");
    let maps = module.emit_object(&Options::new()).unwrap().stack_maps;
    let record = &maps[0].records[0];
    assert_eq!((maps[0].symbol, record.flags, record.deopt.len(), record.regions.len()), (f, 1, 2, 1));
}

#[test]
fn instructions_carry_promises_and_hints() {
    let module = build(|b, [x, p, d]| {
        let (sum, address, again) = (b.add(x, 1), b.offset(p, 8), b.block());
        b.promise(sum, Promise::NoSignedWrap);
        b.promise(address, Promise::InBounds);
        let zeros = b.call_with(Call::intrinsic("llvm.ctlz.i64", &[Type::I64]), &[sum]);
        b.promise(zeros, Promise::NonZero);
        b.store(address, zeros);
        let (done, unordered) = (b.block(), b.fult(d, 1.0));
        b.switch_with(x, &[(3, Destination::from(again).weight(7))], Destination::from(done).weight(2));
        b.switch_to(again);
        b.branch(unordered, again, done);
        b.hint(Hint::NoUnroll);
        b.switch_to(done);
    });
    let phrases = ["add nsw", "inbounds", "i1 true)", "fcmp ult", "i32 2, i32 7", "llvm.loop.unroll.disable"];
    assert_says(module.unwrap(), &phrases);
}

#[test]
fn accesses_have_every_flag() {
    let module = build(|b, [x, p, _]| {
        let (how, slot) = (Access::new().atomic(Ordering::SeqCst).volatile().single_thread(), b.slot(64, 16));
        b.atomic_rmw_with(RmwOp::Add, p, x, how);
        b.compare_exchange_with(p, x, x, how);
        b.signal_fence(Ordering::Acquire);
        b.memcpy_with(p, slot, 64, Transfer::aligned(4, 16).inline().volatile());
        let segment = b.inttoptr(Type::pointer_in(256).unwrap(), x);
        b.store(segment, x);
    });
    let phrases = ["atomicrmw volatile", "cmpxchg volatile", "fence syncscope", "memcpy.inline", "addrspace(256)"];
    assert_says(module.unwrap(), &phrases);
}

#[test]
fn a_load_passes_only_a_store_of_another_class() {
    let loads = |class| {
        let module = build(|b, [x, p, _]| {
            let (elsewhere, own) = (b.inttoptr(Type::PTR, x), Access::new().alias_class(1));
            b.store_with(p, x, own);
            let zero = b.int(Type::I64, 0);
            b.store_with(elsewhere, zero, Access::new().alias_class(class));
            let (again, t) = (b.load_with(Type::I64, p, own), named(b, "t"));
            let t = b.address(t);
            b.store(t, again);
        });
        module.unwrap().emit_llvm(&Options::new(), None).unwrap().contents.matches("= load").count()
    };
    assert_eq!([loads(1), loads(2)], [1, 0]);
}

#[test]
fn inline_assembly_has_every_flag() {
    let module = build(|b, [_, p, _]| {
        b.call_with(
            Call::assembly("movl $$1, $0", "=*m", &[]).no_side_effects().align_stack().memory_operand(0, 4),
            &[p],
        );
    });
    assert_says(module.unwrap(), &["asm alignstack", "elementtype("]);
}

#[test]
fn positions_name_inlined_functions() {
    let module = build(|b, [x, p, _]| {
        b.position("outer.toy", 3, 1);
        b.enter_inlined("inner");
        b.position("inner.toy", 20, 2);
        b.store(p, x);
        b.leave_inlined();
    });
    let module = module.unwrap();
    assert_says(module.clone(), &["name: \"inner\"", "inlinedAt:"]);
    let object = module.emit_object(&Options::new()).unwrap().contents;
    assert!(object.windows(6).any(|name| name == b"inner\0"));
}

#[test]
fn symbols_have_every_property() -> Result<()> {
    let mut module = build(|b, _| {
        let f = named(b, "f");
        b.cpu("x86-64-v2");
        b.module().declaration(f).unwrap().attribute(Attribute::NoRedZone).section_group("pair").align(64).unwrap();
    })?;
    let [f, t] = ["f", "t"].map(|name| module.lookup(name).unwrap());
    module.set_source_name("main.toy");
    module.declaration(t)?.constant();
    module.declare_function("nested", &Signature::new(&[], &[]).param(Param::static_chain().aligned(16)))?;
    let text = module.define_data("text", Data::c_string(c"hello"))?;
    module.declaration(text)?.linkage(Linkage::Private).unnamed_addr();
    module.alias_at("rest", text, 2)?;
    let table = module.declare_data("table")?;
    module.define_data("table", Data::zeroed(8).distance64(0, table, f, 0))?;
    module.add_constructor_for(f, f, 7)?;
    module.add_destructor_for(f, f, 8)?;
    let assembly = module.clone().emit_assembly(&Options::new())?.contents;
    assert!(assembly.contains(".rodata.str1.1"), "{assembly}");
    let of_functions = [
        "noredzone",
        "x86-64-v2",
        "align 64",
        "nodeduplicate",
        "nest",
        "i32 7, ptr @f, ptr @f",
        "i32 8, ptr @f, ptr @f",
    ];
    let of_data =
        ["main.toy", "external constant", "private unnamed_addr constant", "c\"hello\\00\"", "ptr @text, i64 2"];
    assert_says(module, &[&of_functions[..], &of_data].concat());
    Ok(())
}

#[test]
fn a_promise_does_not_reach_a_value_that_another_request_shares() {
    let module = build(|b, [x, p, _]| {
        let outside = b.offset(p, x);
        let same = b.offset(outside, 0);
        b.promise(same, Promise::InBounds);
        let again = b.offset(p, x);
        b.promise(again, Promise::InBounds);
        b.store(same, again);
    });
    let text = module.unwrap().to_string();
    assert!(text.matches("getelementptr").count() == 1 && !text.contains("inbounds"), "{text}");
}
