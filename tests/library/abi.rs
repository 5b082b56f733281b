//! Random C signatures, called in both directions between our code and the system compiler's.
//!
//! For each signature, C calls our `relay`, which passes every argument on to C's `check` and returns its result. Each
//! argument of ours also goes into a variable that C looks at, so that two mistakes cannot cancel.

use std::fmt::{self, Write};
use std::path::Path;

use chainsel::builder::CSignature;
use chainsel::{Module, OptLevel, Options};
use quickcheck::{Arbitrary, Gen};

use crate::c_types::{Shape, VECTORS, below};

#[derive(Clone)]
struct Function {
    params: Vec<Shape>,
    /// How many of the parameters stand before a `...`.
    fixed: Option<usize>,
    result: Option<Shape>,
}

#[derive(Clone)]
struct Functions(Vec<Function>);

impl Function {
    fn c(&self, n: usize) -> String {
        let fixed = self.fixed.unwrap_or(self.params.len());
        let mut text =
            self.result.as_ref().map_or(format!("typedef void R{n};"), |shape| shape.definition(&format!("R{n}")));
        let (mut locals, mut received, mut seen) = (String::new(), String::new(), String::new());
        for (index, shape) in self.params.iter().enumerate() {
            let (ty, size) = (format!("T{n}_{index}"), shape.ctype().size());
            writeln!(text, "{} {ty} seen{n}_{index};", shape.definition(&ty)).unwrap();
            let [set, check] = shape.statements(&format!("a{index}"), index);
            locals += &format!("{ty} a{index}; {set}");
            if index >= fixed {
                let promoted = match shape.scalar() {
                    Some("float") => "double",
                    Some(_) if size < 4 => "int",
                    _ => &ty,
                };
                received += &format!("{ty} a{index} = va_arg(list, {promoted}); ");
            }
            received += &check;
            seen += &shape.statements(&format!("seen{n}_{index}"), index)[1];
        }
        let mut params: Vec<_> = (0..fixed).map(|index| format!("T{n}_{index} a{index}")).collect();
        params.extend(self.fixed.map(|_| "...".to_owned()));
        let params = if params.is_empty() { "void".to_owned() } else { params.join(", ") };
        let start = self.fixed.map_or(String::new(), |fixed| format!("va_list list; va_start(list, a{});", fixed - 1));
        let args = (0..self.params.len()).map(|index| format!("a{index}")).collect::<Vec<_>>().join(", ");
        let (give, take, checks) = self.result.as_ref().map_or_else(Default::default, |result| {
            let [set, check] = result.statements("r", 99);
            writeln!(text, "R{n} seen{n}_result;").unwrap();
            (
                format!("R{n} r; {set} return r;"),
                format!("R{n} r ="),
                check + &result.statements(&format!("seen{n}_result"), 99)[1],
            )
        });
        text + &format!(
            "R{n} check{n}({params}) {{ {start} {received} calls++; {give} }}\nR{n} relay{n}({params});\n\
             void test{n}(void) {{ {locals} {take} relay{n}({args}); {checks} {seen} }}\n"
        )
    }

    fn build(&self, n: usize, avx: bool, module: &mut Module) -> chainsel::Result<()> {
        let types: Vec<_> = self.params.iter().map(Shape::ctype).collect();
        let (fixed, extra) = types.split_at(self.fixed.unwrap_or(types.len()));
        let mut own = CSignature::new(fixed, self.result.as_ref().map(Shape::ctype));
        if avx {
            own = own.avx();
        }
        let mut passed = own.clone();
        if self.fixed.is_some() {
            (own, passed) = (own.variadic(&[]), passed.variadic(extra));
        }
        let check = module.declare_c_function(&format!("check{n}"), &own)?;
        let relay = module.declare_c_function(&format!("relay{n}"), &own)?;
        let mut b = module.define(relay)?;
        let mut args = b.c_params(&own);
        if self.fixed.is_some() {
            let list = b.va_start();
            args.extend(extra.iter().map(|ty| b.va_arg(list, ty)));
        }
        let check = b.address(check);
        let result = b.call_c(check, &passed, &args);
        let named = self.params.iter().zip(args).enumerate().map(|(index, pair)| (index.to_string(), pair));
        for (name, (shape, value)) in
            named.chain(self.result.iter().map(|shape| ("result".to_owned(), (shape, result))))
        {
            let seen = b.module().declare_data(&format!("seen{n}_{name}"))?;
            let seen = b.address(seen);
            match shape {
                Shape::Scalar(_) | Shape::Vector(_) => b.store(seen, value),
                _ => b.memcpy(seen, value, shape.ctype().size(), 1),
            }
        }
        b.ret_c(&own, self.result.as_ref().map(|_| result));
        b.finish()
    }
}

impl Arbitrary for Functions {
    fn arbitrary(g: &mut Gen) -> Functions {
        let function = |g: &mut Gen| {
            let params: Vec<_> = (0..below(g, 13)).map(|_| Shape::random(g, 2)).collect();
            let fixed = (!params.is_empty() && below(g, 3) == 0).then(|| 1 + below(g, params.len()));
            // Compilers disagree on these.
            let fixed = fixed.filter(|&fixed| params[..fixed].iter().all(|shape| shape.ctype().size() != 32));
            Function { params, fixed, result: (below(g, 8) > 0).then(|| Shape::random(g, 2)) }
        };
        Functions((0..20).map(|_| function(g)).collect())
    }

    fn shrink(&self) -> Box<dyn Iterator<Item = Functions>> {
        let smaller: Vec<_> = match &self.0[..] {
            [one] => {
                let without = |index: usize| {
                    let mut function = one.clone();
                    function.params.remove(index);
                    function.fixed =
                        one.fixed.map(|fixed| fixed - usize::from(index < fixed)).filter(|&fixed| fixed > 0);
                    function
                };
                let void = one.result.as_ref().map(|_| Function { result: None, ..one.clone() });
                (0..one.params.len()).map(without).chain(void).map(|function| Functions(vec![function])).collect()
            }
            all => all.chunks(all.len().div_ceil(2)).map(|half| Functions(half.to_vec())).collect(),
        };
        Box::new(smaller.into_iter())
    }
}

/// The C program.
impl fmt::Debug for Functions {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("#include <stdarg.h>\n#include <stdio.h>\nint calls;\n#define CHECK(c) if (!(c)) printf(\"%s: %s\\n\", __func__, #c)\n")?;
        for (name, lane, lanes) in VECTORS {
            writeln!(f, "typedef {lane} {name} __attribute__((vector_size({lanes} * sizeof({lane}))));")?;
        }
        self.0.iter().enumerate().try_for_each(|(n, function)| f.write_str(&function.c(n)))?;
        let tests: String = (0..self.0.len()).map(|n| format!("test{n}(); ")).collect();
        writeln!(f, "int main(void) {{ {tests} printf(\"%d calls\", calls); }}")
    }
}

impl Functions {
    /// `run` links and runs the files that it is given, in a folder.
    fn agree(
        &self,
        mut module: Module,
        avx: bool,
        run: impl Fn(&Path, &[&str]) -> Result<String, String>,
    ) -> Result<(), String> {
        let built = self.0.iter().enumerate().try_for_each(|(n, function)| function.build(n, avx, &mut module));
        built.map_err(|error| error.to_string())?;
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("main.c"), format!("{self:?}")).unwrap();
        for level in [OptLevel::None, OptLevel::Speed] {
            let object = module.clone().emit_object(&Options::new().level(level).verify(true));
            std::fs::write(folder.path().join("relay.o"), object.map_err(|error| error.to_string())?.contents).unwrap();
            let output = run(folder.path(), &["main.c", "relay.o"])?;
            if output != format!("{} calls", self.0.len()) {
                return Err(format!("at {level:?}: {output}"));
            }
        }
        Ok(())
    }
}

#[test]
fn calls_go_both_ways_between_our_code_and_the_system_compilers() {
    crate::seeded::check(6, |(functions, avx): (Functions, bool)| {
        let avx = avx && is_x86_feature_detected!("avx");
        let flag = if avx { "-mavx" } else { "-mno-avx" };
        functions.agree(Module::new(), avx, |folder, files| crate::link_and_run(folder, &[files, &[flag]].concat()))
    });
}

#[cfg(feature = "aarch64")]
#[test]
fn calls_go_both_ways_between_our_code_and_gccs_on_aarch64() {
    crate::seeded::check(6, |mut functions: Functions| {
        for function in &mut functions.0 {
            function.params.iter_mut().chain(&mut function.result).for_each(Shape::fit_aarch64);
        }
        functions.agree(Module::for_target("aarch64-unknown-linux-gnu"), false, |folder, files| {
            crate::link_and_run_with(
                folder,
                files,
                "aarch64-linux-gnu-gcc",
                &["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"],
            )
        })
    });
}
