//! The prover's formulas give what the interpreter and the constant folder compute.

use super::meaning::{self, Value};
use super::obligation::{Case, Obligation, discharge_all};
use super::solver::{Bv, Query};
use crate::ir::eval::{self, Bits};
use crate::ir::{Op, Type};

const INTEGERS: [i64; 9] = [0, 1, -1, 5, 67, -128, 0x7fff_ffff, i64::MIN, 0x5bd1_e995_9e37_79b9];
const FLOATS: [f64; 11] = [0.0, -0.0, 1.0, -2.5, 0.5, 1e-42, 65535.9, -32769.0, 3e9, f64::INFINITY, f64::NAN];

fn samples(ty: Type) -> Vec<Bits> {
    let convert = |word: u64| eval::value(Op::FpExt, ty, &[(Type::F64, &word.to_le_bytes())], &[], false).unwrap();
    if ty.is_float() {
        return FLOATS.map(|number| convert(number.to_bits())).to_vec();
    }
    INTEGERS.map(|number| eval::from_word(ty, number as u64)).to_vec()
}

fn case(op: Op, ty: Type, operands: &[Type]) -> Option<Case> {
    let name = format!("{op:?}").to_lowercase();
    let mut query = Query::default();
    let mut agreements = Vec::new();
    let samples: Vec<_> = operands.iter().map(|&ty| samples(ty)).collect();
    let count = samples[0].len();
    for pick in (0..count.pow(operands.len().min(2) as u32)).step_by(operands.len()) {
        let chosen = samples.iter().zip([pick, pick / count, pick / 2]).map(|(all, at)| &*all[at % all.len()]);
        let args: Vec<(Type, &[u8])> = operands.iter().copied().zip(chosen).collect();
        let constant = |ty: Type, bits: &[u8]| Value { ty, bits: Bv::bytes(ty.bits(), bits) };
        let values: Vec<Value> = args.iter().map(|&(ty, bits)| constant(ty, bits)).collect();
        let formula = meaning::apply(&mut query, &name, ty, &values)?;
        let specified = meaning::is_specified(&mut query, &name, ty, &values);
        agreements.push(match eval::value(op, ty, &args, &[], false) {
            Some(bits) if meaning::picks_nan(&name) => formula.same_number(&constant(ty, &bits)),
            Some(bits) => formula.bits.equals(&constant(ty, &bits).bits).and(&specified),
            None => specified.not(),
        });
    }
    Some(Case::new(format!("{ty},{}", operands[0]), query, Bv::all(agreements)))
}

#[test]
fn formulas_agree_with_evaluation() {
    let types = [Type::I1, Type::I16, Type::I64, Type::F32, Type::F64, Type::F80];
    let obligation = |&op: &Op| {
        let cases =
            crate::coverage::signatures(op, &types).into_iter().filter_map(|(ty, operands)| case(op, ty, &operands));
        Obligation::new(&format!("{op:?}").to_lowercase(), file!(), Ok(cases.collect()))
    };
    // These two have no formula, so no rule about them can be proven.
    let operations = crate::coverage::OPERATIONS.iter().filter(|op| !matches!(op, Op::FRem | Op::FMulAdd));
    discharge_all("operation", operations.map(obligation).collect());
}
