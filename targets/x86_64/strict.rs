//! Selection in a `strictfp` function, for the operations whose patterns would raise the wrong exception flags.

use super::avx512::{form_of_size, is_mask};
use super::features::AVX;
use super::legality::form;
use super::table::row;
use crate::Result;
use crate::ir::{Op, Promises, Type, Value};
use crate::machine::{Arg, Reg};
use crate::select::Selector;

/// The predicate of `vcmpps` for each comparison, where that is quiet. Bit 4 makes it signal, or stop doing so.
#[rustfmt::skip]
const QUIET_PREDICATES: [(Op, i64); 14] = [
    (Op::FOeq, 0), (Op::FOlt, 17), (Op::FOle, 18), (Op::FUno, 3), (Op::FUne, 4), (Op::FUge, 21), (Op::FUgt, 22),
    (Op::FOrd, 7), (Op::FUeq, 8), (Op::FUlt, 25), (Op::FUle, 26), (Op::FOne, 12), (Op::FOge, 29), (Op::FOgt, 30),
];

/// Gives `None` where the pattern is right. Without AVX, the legalizer leaves only such comparisons of vectors.
pub(super) fn select(s: &mut Selector, value: Value) -> Result<Option<Reg>> {
    let function = s.function;
    let inst = &function[value];
    let from = function[inst.args[0]].ty;
    Ok(Some(match (inst.op, from, inst.ty) {
        (op, ..)
            if from.is_vector()
                && s.cx.features.has(AVX)
                && let Some(&(_, quiet)) = QUIET_PREDICATES.iter().find(|(known, _)| *known == op) =>
        {
            let forms = match (from.lane(), is_mask(inst.ty)) {
                (Type::F32, false) => form::CMPPS,
                (Type::F32, true) => form::KCMPPS,
                (_, false) => form::CMPPD,
                (_, true) => form::KCMPPD,
            };
            let row = forms[form_of_size(from.bits())].ok_or_else(|| s.refusal(value))?;
            let predicate = if inst.promises.contains(Promises::SIGNALS) { quiet ^ 16 } else { quiet };
            s.emit_on_with_number(row, &inst.args, predicate)?
        }
        (Op::FpExt, Type::F16, _) => {
            let copies = repeat_first_lane(s, row::PSHUFLW_VEX, inst.args[0])?;
            s.emit(row::VCVTPH2PS_VEX, &[copies])
        }
        (Op::FpTrunc, _, Type::F16) => {
            let copies = repeat_first_lane(s, row::PSHUFD_VEX, inst.args[0])?;
            s.emit(row::ROUND_TO_F16, &[copies])
        }
        _ => return Ok(None),
    }))
}

/// F16C converts four lanes at once, and what lies beside a scalar in its register may be any float.
fn repeat_first_lane(s: &mut Selector, shuffle: u16, scalar: Value) -> Result<Arg> {
    let register = s.reg(scalar)?;
    Ok(Arg::Reg(s.emit(shuffle, &[Arg::Reg(register), Arg::Number(0)])))
}
