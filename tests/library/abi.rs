//! Random C signatures, called in both directions between our code and the system compiler's.
//!
//! For each signature, C calls our `relay`, which passes every argument on to C's `check` and returns its result. Each
//! argument of ours also goes into a variable that C looks at, so that two mistakes cannot cancel.

use std::fmt::{self, Write};

use chainsel::builder::{CSignature, CType};
use chainsel::{Module, OptLevel, Options};
use quickcheck::{Arbitrary, Gen};

const SCALARS: [(&str, CType); 12] = [
    ("_Bool", CType::BOOL),
    ("signed char", CType::I8),
    ("unsigned char", CType::U8),
    ("short", CType::I16),
    ("unsigned short", CType::U16),
    ("int", CType::I32),
    ("long", CType::I64),
    ("void *", CType::POINTER),
    ("float", CType::FLOAT),
    ("double", CType::DOUBLE),
    ("long double", CType::LONG_DOUBLE),
    ("__int128", CType::I128),
];

#[derive(Clone)]
enum Shape {
    Scalar(usize),
    /// Each field, with its length if it is an array.
    Record {
        union: bool,
        fields: Vec<(Shape, Option<u32>)>,
    },
}

#[derive(Clone)]
struct Function {
    params: Vec<Shape>,
    /// How many of the parameters stand before a `...`.
    fixed: Option<usize>,
    result: Option<Shape>,
}

#[derive(Clone)]
struct Functions(Vec<Function>);

fn below(g: &mut Gen, end: usize) -> usize {
    usize::arbitrary(g) % end
}

impl Shape {
    /// Small types are common, since only those go in registers.
    fn random(g: &mut Gen, depth: usize) -> Shape {
        if depth == 0 || below(g, 5) < 4 - depth {
            return Shape::Scalar(*g.choose(&[0, 1, 1, 2, 3, 4, 5, 5, 6, 7, 8, 8, 8, 8, 9, 9, 9, 10, 11]).unwrap());
        }
        let field = |g: &mut Gen| (Shape::random(g, depth - 1), (below(g, 5) == 0).then(|| 1 + below(g, 3) as u32));
        Shape::Record { union: below(g, 4) == 0, fields: (0..=below(g, 3)).map(|_| field(g)).collect() }
    }

    fn ctype(&self) -> CType {
        let field = |(shape, length): &(Shape, Option<u32>)| {
            length.map_or(shape.ctype(), |n| CType::array(&shape.ctype(), n).unwrap())
        };
        match self {
            Shape::Scalar(index) => SCALARS[*index].1.clone(),
            Shape::Record { union: true, fields } => {
                CType::union(&fields.iter().map(field).collect::<Vec<_>>()).unwrap()
            }
            Shape::Record { fields, .. } => CType::structure(&fields.iter().map(field).collect::<Vec<_>>()).unwrap(),
        }
    }

    fn spelling(&self) -> String {
        let Shape::Record { union, fields } = self else { return SCALARS[self.scalar().unwrap()].0.to_owned() };
        let field = |(index, (shape, length)): (usize, &(Shape, Option<u32>))| {
            format!("{} f{index}{}; ", shape.spelling(), length.map_or(String::new(), |length| format!("[{length}]")))
        };
        format!(
            "{} {{ {}}}",
            if *union { "union" } else { "struct" },
            fields.iter().enumerate().map(field).collect::<String>()
        )
    }

    fn scalar(&self) -> Option<usize> {
        if let Shape::Scalar(index) = self { Some(*index) } else { None }
    }

    /// The path and type of each scalar that holds a value; in a union, those of the last member.
    fn leaves(&self, path: &str) -> Vec<(String, &'static str)> {
        let Shape::Record { union, fields } = self else {
            return vec![(path.to_owned(), SCALARS[self.scalar().unwrap()].0)];
        };
        let chosen = fields.iter().enumerate().skip(if *union { fields.len() - 1 } else { 0 });
        let paths = chosen.flat_map(|(index, (shape, length))| match length {
            None => vec![(shape, format!("{path}.f{index}"))],
            Some(length) => (0..*length).map(|element| (shape, format!("{path}.f{index}[{element}]"))).collect(),
        });
        paths.flat_map(|(shape, path)| shape.leaves(&path)).collect()
    }

    /// C statements that give the variable a value that depends on `seed`, and ones that check it.
    fn statements(&self, variable: &str, seed: usize) -> [String; 2] {
        let (mut set, mut check) = (String::new(), String::new());
        for (index, (path, ty)) in self.leaves(variable).into_iter().enumerate() {
            let number = (seed as u64 * 100 + index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) as i64;
            let value =
                format!("({ty})({number}L{})", if ty == "__int128" { " * (__int128)0x123456789abcdef" } else { "" });
            write!(set, "{path} = {value}; ").unwrap();
            write!(check, "CHECK({path} == {value}); ").unwrap();
        }
        [set, check]
    }
}

impl Function {
    fn c(&self, n: usize) -> String {
        let fixed = self.fixed.unwrap_or(self.params.len());
        let mut text = format!("typedef {} R{n};\n", self.result.as_ref().map_or("void".into(), Shape::spelling));
        let (mut locals, mut received, mut seen) = (String::new(), String::new(), String::new());
        for (index, shape) in self.params.iter().enumerate() {
            let (ty, size) = (format!("T{n}_{index}"), shape.ctype().size());
            writeln!(
                text,
                "typedef {} {ty}; {ty} seen{n}_{index}; _Static_assert(sizeof({ty}) == {size});",
                shape.spelling()
            )
            .unwrap();
            let [set, check] = shape.statements(&format!("a{index}"), index);
            locals += &format!("{ty} a{index}; {set}");
            if index >= fixed {
                let promoted = match shape.scalar().map(|scalar| SCALARS[scalar].0) {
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

    fn build(&self, n: usize, module: &mut Module) -> chainsel::Result<()> {
        let types: Vec<_> = self.params.iter().map(Shape::ctype).collect();
        let (fixed, extra) = types.split_at(self.fixed.unwrap_or(types.len()));
        let mut own = CSignature::new(fixed, self.result.as_ref().map(Shape::ctype));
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
                Shape::Scalar(_) => b.store(seen, value),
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
        self.0.iter().enumerate().try_for_each(|(n, function)| f.write_str(&function.c(n)))?;
        let tests: String = (0..self.0.len()).map(|n| format!("test{n}(); ")).collect();
        writeln!(f, "int main(void) {{ {tests} printf(\"%d calls\", calls); }}")
    }
}

#[test]
fn calls_go_both_ways_between_our_code_and_the_system_compilers() {
    crate::seeded::check(4, |functions: Functions| {
        let mut module = Module::new();
        functions
            .0
            .iter()
            .enumerate()
            .try_for_each(|(n, function)| function.build(n, &mut module))
            .map_err(|error| error.to_string())?;
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("main.c"), format!("{functions:?}")).unwrap();
        for level in [OptLevel::None, OptLevel::Speed] {
            let object = module
                .clone()
                .emit_object(&Options::new().level(level).verify(true))
                .map_err(|error| error.to_string())?;
            std::fs::write(folder.path().join("relay.o"), object.contents).unwrap();
            let output = crate::link_and_run(folder.path(), &["main.c", "relay.o"])?;
            if output != format!("{} calls", functions.0.len()) {
                return Err(format!("at {level:?}: {output}"));
            }
        }
        Ok(())
    });
}
