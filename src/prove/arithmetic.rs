//! The arithmetic in brackets, as formulas on 64 bits.

use super::lemmas;
use super::meaning::{self, Value};
use super::solver::{Bv, Query};
use super::tables::term::Expr;
use crate::ir::Type;

/// What the names in brackets stand for.
pub trait Scope {
    /// Whether a shift takes its count modulo 64. Otherwise a count outside 0 to 63 shifts everything out.
    const SHIFTS_WRAP: bool;

    /// Whether a left shift is to be spelled as a product, which lets the solver regroup it with others.
    fn shifts_multiply(&self) -> bool {
        false
    }

    fn query(&mut self) -> &mut Query;
    fn name(&mut self, name: &str) -> Result<Bv, String>;
    /// The result of `function(name)`, if that asks about a named value and not about a number.
    fn fact(&mut self, function: &str, name: &str) -> Option<Bv>;
}

pub fn evaluate<S: Scope>(scope: &mut S, expr: &Expr) -> Result<Bv, String> {
    let number = |number| Bv::number(64, number);
    let truth = |bit: Bv| bit.resize(64, false);
    let result = match expr {
        Expr::Number(value) => number(*value),
        Expr::Name(name) => scope.name(name)?,
        Expr::Call(function, args) => {
            if let [Expr::Name(name)] = &args[..]
                && let Some(fact) = scope.fact(function, name)
            {
                return Ok(fact);
            }
            let args = args.iter().map(|arg| evaluate(scope, arg)).collect::<Result<Vec<_>, _>>()?;
            let mask = |bits: &Bv| number(1).op("shl", bits).op("sub", &number(1));
            let signed =
                |k: &Bv, bits: &Bv| k.op("shl", &number(64).op("sub", bits)).op("ashr", &number(64).op("sub", bits));
            let mut count =
                |op, k: &Bv| meaning::apply(scope.query(), op, Type::I64, &[Value::int(k.clone())]).unwrap().bits;
            match (function.as_str(), &args[..]) {
                ("mask", [bits]) => mask(bits),
                ("low", [k, bits]) => k.and(&mask(bits)),
                ("signed", [k, bits]) => signed(k, bits),
                ("fits_unsigned", [k, bits]) => truth(k.and(&mask(bits)).equals(k)),
                ("fits_signed", [k, bits]) => truth(signed(k, bits).equals(k)),
                ("is_pow2", [k]) => truth(k.is_zero().not().and(&k.and(&k.op("sub", &number(1))).is_zero())),
                ("ult", [a, b]) => truth(a.is("ult", b)),
                ("ctz", [k]) => count("cttz", k),
                ("clz", [k]) => count("ctlz", k),
                ("popcount", [k]) => count("ctpop", k),
                _ => return Err(format!("the prover has no function `{function}`")),
            }
        }
        Expr::Unary("-", a) => number(0).op("sub", &evaluate(scope, a)?),
        Expr::Unary("~", a) => evaluate(scope, a)?.not(),
        Expr::Unary(_, a) => truth(evaluate(scope, a)?.is_zero()),
        Expr::Binary(mark, a, b) => {
            let a = evaluate(scope, a)?;
            let b = evaluate(scope, b)?;
            let count = if S::SHIFTS_WRAP { b.and(&number(63)) } else { b.clone() };
            match *mark {
                "+" => a.op("add", &b),
                "-" => a.op("sub", &b),
                "*" => a.op("mul", &b),
                "/" => b.choose(&a.op("sdiv", &b), &b),
                "%" => b.choose(&a.op("srem", &b), &b),
                "<<" if scope.shifts_multiply() => lemmas::shift(&a, &count),
                "<<" => a.op("shl", &count),
                ">>" => a.op("ashr", &count),
                "&" => a.and(&b),
                "|" => a.or(&b),
                "^" => a.op("xor", &b),
                "&&" => truth(a.is_zero().or(&b.is_zero()).not()),
                "||" => truth(a.or(&b).is_zero().not()),
                "==" => truth(a.equals(&b)),
                "!=" => truth(a.equals(&b).not()),
                "<" => truth(a.is("slt", &b)),
                "<=" => truth(a.is("sle", &b)),
                ">" => truth(a.is("sgt", &b)),
                _ => truth(a.is("sge", &b)),
            }
        }
    };
    Ok(scope.query().share(result))
}
