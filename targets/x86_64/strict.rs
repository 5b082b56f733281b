//! Selection in a `strictfp` function, for the operations whose patterns would raise the wrong exception flags.

use super::features::AVX;
use super::table::row;
use crate::Result;
use crate::ir::{Op, Promises, Type, Value};
use crate::machine::{Arg, Reg};
use crate::select::Selector;

/// The predicates of `vcmpps` that are quiet twins of `<` and `<=`.
const QUIET_LESS: i64 = 17;
const QUIET_AT_MOST: i64 = 18;

/// Gives `None` where the pattern is right. Those for scalar comparisons are quiet; those for the order of lanes signal.
pub(super) fn select(s: &mut Selector, value: Value) -> Result<Option<Reg>> {
    let function = s.function;
    let inst = &function[value];
    let from = function[inst.args[0]].ty;
    let signals = inst.promises.contains(Promises::SIGNALS);
    Ok(Some(match (inst.op, from, inst.ty) {
        (Op::FOlt | Op::FOle, ..) if signals && !from.is_vector() => {
            let [less, at_most] = match (from, s.cx.features.has(AVX)) {
                (Type::F32, false) => [row::SIGNALLING_FOLTSS, row::SIGNALLING_FOLESS],
                (Type::F32, true) => [row::VSIGNALLING_FOLTSS, row::VSIGNALLING_FOLESS],
                (Type::F64, false) => [row::SIGNALLING_FOLTSD, row::SIGNALLING_FOLESD],
                (Type::F64, true) => [row::VSIGNALLING_FOLTSD, row::VSIGNALLING_FOLESD],
                _ => [row::SIGNALLING_FOLT_X87, row::SIGNALLING_FOLE_X87],
            };
            s.emit_on(if inst.op == Op::FOlt { less } else { at_most }, &inst.args)?
        }
        (Op::FOlt | Op::FOle, ..) if !signals && from.is_vector() => {
            let row = match (from.lane(), from.bits()) {
                (Type::F32, 128) => row::CMPPS_VEX,
                (Type::F32, _) => row::CMPPS_YMM,
                (_, 128) => row::CMPPD_VEX,
                _ => row::CMPPD_YMM,
            };
            let predicate = Arg::Number(if inst.op == Op::FOlt { QUIET_LESS } else { QUIET_AT_MOST });
            let inputs = [Arg::Reg(s.reg(inst.args[0])?), Arg::Reg(s.reg(inst.args[1])?), predicate];
            s.emit(row, &inputs)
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
