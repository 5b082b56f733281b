//! Other formulas for three operations, with which the solver need not search through a multiplier or a divider.
//!
//! Each is proven equal to the operation's own formula: bit by bit where the solver can do that, and at the other
//! widths as a statement about the integers, by which SMT-LIB defines the operations on bits.

use super::meaning::{self, Value};
use super::obligation::{Case, Obligation, discharge_all};
use super::solver::{Bv, Effort, Query, Script, Verdict, solve};

/// `value << count`, as a product.
pub fn shift(value: &Bv, count: &Bv) -> Bv {
    value.op("mul", &value.like(1).op("shl", count))
}

/// The other formula for an operation, if it has one.
pub fn respell(query: &mut Query, op: &str, args: &[Value]) -> Option<Value> {
    let [a, b] = args else { return None };
    let ty = a.ty;
    let width = a.bits.width;
    let mut apply = |op, args: [&Value; 2]| meaning::apply(query, op, ty, &args.map(Value::clone));
    match op {
        "shl" => Some(Value { ty, bits: shift(&a.bits, &count_of(&b.bits)) }),
        "urem" | "srem" => {
            let quotient = apply(if op == "urem" { "udiv" } else { "sdiv" }, [a, b])?;
            let product = apply("mul", [&quotient, b])?;
            apply("sub", [a, &product])
        }
        "umulhi" => {
            let fits = |value: &Value, bits: u32| value.bits.op("lshr", &value.bits.like(bits.into())).is_zero();
            let is_wide = Bv::all((0..=width).map(|bits| fits(a, bits).and(&fits(b, width - bits)).not()));
            Some(Value { ty, bits: is_wide.choose(&apply(op, [a, b])?.bits, &a.bits.like(0)) })
        }
        _ => None,
    }
}

/// The part of a shift's count that matters.
pub fn count_of(count: &Bv) -> Bv {
    count.op("urem", &count.like(count.width.into()))
}

#[test]
fn lemmas_hold_for_bits() {
    let obligation = |(op, widths): (&str, &[u32])| {
        let case = |&width: &u32| {
            let mut query = Query::default();
            let args = ["a", "b"].map(|name| Value::int(query.unknown(name, width)));
            let own = meaning::apply(&mut query, op, args[0].ty, &args);
            let other = respell(&mut query, op, &args);
            let claim = own.unwrap().bits.equals(&other.unwrap().bits);
            Case { constants: vec![count_of(&args[1].bits)], ..Case::new(format!("i{width}"), query, claim) }
        };
        Obligation::new(op, file!(), Ok(widths.iter().map(case).collect()))
    };
    let narrow = &[1, 8][..];
    let lemmas = [("shl", &[1, 8, 16, 32, 64][..]), ("urem", narrow), ("srem", narrow), ("umulhi", narrow)];
    discharge_all("lemma", lemmas.map(obligation).into());
}

/// Sums and products of integers give those of their low bits, so what holds here holds at every width. The operands
/// of a signed division are read with their sign, and the others without.
#[test]
fn lemmas_hold_for_integers() {
    let quotient = "(ite (= b 0) 0 (ite (= (< a 0) (< b 0)) (div (abs a) (abs b)) (- (div (abs a) (abs b)))))";
    let remainder = "(ite (= b 0) a (ite (< a 0) (- (mod (abs a) (abs b))) (mod (abs a) (abs b))))";
    let mut claims = vec![format!("(= {remainder} (- a (* {quotient} b)))")];
    for (width, bits) in [16, 32, 64].into_iter().flat_map(|width| (0..=width).map(move |bits| (width, bits))) {
        let [a, b, both] = [bits, width - bits, width].map(|bits| 1u128 << bits);
        claims.push(format!("(=> (and (<= 0 a) (< a {a}) (<= 0 b) (< b {b})) (< (* a b) {both}))"));
    }
    let scripts: Vec<Script> = claims.iter().map(|claim| Script::for_numbers("Int", &["a", "b"], claim)).collect();
    for (claim, verdict) in claims.iter().zip(solve(Effort::Full, &scripts)) {
        assert_eq!(verdict, Verdict::Proven, "{claim}");
    }
}
