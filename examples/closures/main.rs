//! A little language with closures and a copying collector, run in the JIT.
//!
//! ```text
//! cargo run --example closures examples/closures/queens.lisp
//! ```
//!
//! A program is one expression: a number, a name, `nil` (the only false value), `(if c a b)`, `(let (x 1 y 2) body)`,
//! `(fn name (x y) body)`, a call, or one of `cons head tail + - * < =`. A call in tail position takes no stack.

mod compile;
mod heap;
mod syntax;

use std::panic::{catch_unwind, resume_unwind};

use chainsel::{Jit, Options};

use heap::Heap;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// What a value should have been.
#[derive(Clone, Copy)]
#[repr(u32)]
enum Fault {
    Number,
    Pair,
    Function,
}

/// Unwinds through the compiled frames to [`run`].
extern "C-unwind" fn fail(fault: Fault) -> ! {
    resume_unwind(Box::new(match fault {
        Fault::Number => "expected a number",
        Fault::Pair => "expected a pair",
        Fault::Function => "expected a function of that many arguments",
    }))
}

/// Gives the program's value, and how often it collected. Each collection leaves at least `room` words free.
fn run(source: &str, options: &Options, room: usize) -> Result<(String, usize)> {
    let module = compile::module(&syntax::parse(source)?)?;
    let mut heap = Heap::new(room);
    let shared = &raw mut heap;
    let jit = Jit::new(options)?;
    jit.define_symbol("heap", shared.cast());
    jit.define_symbol("collect", heap::collect as *const u8);
    jit.define_symbol("fail", fail as *const u8);
    jit.add(module)?;
    let main: unsafe extern "C-unwind" fn() -> usize = jit.function("main")?;
    // SAFETY: the code checks every value before it uses it, and the heap and the JIT outlive the result.
    unsafe {
        (*shared).maps = jit.stack_maps();
        let value =
            catch_unwind(|| main()).map_err(|fault| fault.downcast_ref::<&str>().copied().unwrap_or("a panic"))?;
        Ok((heap::show(value), (*shared).collections))
    }
}

fn main() -> Result<()> {
    let path = std::env::args_os().nth(1).ok_or("usage: closures PROGRAM")?;
    let (value, collections) = run(&std::fs::read_to_string(path)?, &Options::new(), 1 << 14)?;
    println!("{value}");
    eprintln!("{collections} collections");
    Ok(())
}

#[cfg(test)]
mod tests {
    use chainsel::OptLevel;

    use super::*;

    /// Runs a program at both levels, in a heap that is as small as can be.
    fn outcomes(source: &str) -> [Result<(String, usize)>; 2] {
        [OptLevel::None, OptLevel::Speed].map(|level| run(source, &Options::new().level(level).verify(true), 0))
    }

    #[test]
    fn eight_queens_survive_many_collections() {
        for outcome in outcomes(include_str!("queens.lisp")) {
            let (ways, collections) = outcome.unwrap();
            assert_eq!(ways, "92");
            assert!(collections > 100, "{collections}");
        }
    }

    #[test]
    fn closures_keep_what_they_capture() {
        let source = "(let (push (fn push (item) (fn onto (list) (cons item list)))
                            twice (fn twice (f) (fn both (x) (f (f x)))))
                        ((twice (twice (push (cons -7 push)))) nil))";
        for outcome in outcomes(source) {
            assert_eq!(outcome.unwrap().0, format!("({})", ["(-7 . <function>)"; 4].join(" ")));
        }
    }

    #[test]
    fn tail_calls_take_no_stack() {
        let source = "((fn sum (n total) (if (= n 0) total (sum (- n 1) (+ total n)))) 3000000 0)";
        for outcome in outcomes(source) {
            assert_eq!(outcome.unwrap().0, "4500001500000");
        }
    }

    #[test]
    fn mistakes_are_errors() {
        for (source, message) in [
            ("(+ 1 nil)", "expected a number"),
            ("(head 3)", "expected a pair"),
            ("((fn f (x) x) 1 2)", "expected a function of that many arguments"),
            ("(cons x 1)", "`x` is not defined"),
            ("(cons 1", "a program is one whole expression"),
        ] {
            assert_eq!(outcomes(source).map(|outcome| outcome.unwrap_err().to_string()), [message; 2]);
        }
    }
}
