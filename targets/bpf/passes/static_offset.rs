//! Keeps accesses to a program's context at constant offsets from the unchanged pointer.
//!
//! The kernel rewrites such an access by the offset in its instruction, so it refuses a context pointer that was added
//! to. `llvm.preserve.static.offset` marks the base. Each load and store that is a constant distance below a marker is
//! pinned: once before inlining, and again after it and unrolling have made more distances constant.

use fxhash::{FxHashMap, FxHashSet};

use super::{Fate, rewrite};
use crate::ir::{AccessFlags, Cfg, Function, Intrinsic, Op, Value};
use crate::{Error, Report, Result};

/// For each pointer below a marker, the outermost marker's operand and the distance from it, if that is constant.
type Derived = FxHashMap<Value, (Value, Option<i64>)>;

pub(in super::super) fn is_marker(function: &Function, value: Value) -> bool {
    function.intrinsic(value) == Some(Intrinsic::StaticOffset) && !function[value].args.is_empty()
}

fn derived(function: &Function) -> Derived {
    let mut derived = Derived::default();
    if !function.calls_intrinsic(Intrinsic::StaticOffset) {
        return derived;
    }
    for &value in Cfg::new(function).order.iter().flat_map(|&block| &function.blocks[block].insts) {
        let inst = &function[value];
        let above = inst.args.first().and_then(|base| derived.get(base)).copied();
        let place = match inst.op {
            Op::PtrAdd => above.map(|(base, offset)| {
                (base, offset.zip(function.as_signed_const(inst.args[1])).map(|(a, b)| a.wrapping_add(b)))
            }),
            Op::Result(_) => above,
            _ if is_marker(function, value) => above.or(Some((inst.args[0], Some(0)))),
            _ => None,
        };
        derived.extend(place.map(|place| (value, place)));
    }
    derived
}

fn address(function: &Function, value: Value) -> Option<Value> {
    matches!(function[value].op, Op::Load(_) | Op::Store(_)).then(|| function[value].args[0])
}

fn pin(function: &mut Function, value: Value) {
    if let Op::Load(access) | Op::Store(access) = &mut function[value].op {
        access.flags |= AccessFlags::PINNED;
    }
}

pub(super) fn pin_early(function: &mut Function) {
    let derived = derived(function);
    if !derived.is_empty() {
        let is_constant =
            |&value: &Value| matches!(address(function, value).and_then(|at| derived.get(&at)), Some((_, Some(_))));
        function
            .instructions()
            .filter(is_constant)
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|value| pin(function, value));
    }
}

/// Also removes the markers, and warns of each access below one that cannot be pinned.
pub(super) fn fold_late(function: &mut Function, report: &mut Report) -> Result<()> {
    let derived = derived(function);
    if !derived.is_empty() {
        let places: FxHashMap<Value, _> = function
            .instructions()
            .filter_map(|value| Some((value, *derived.get(&address(function, value)?)?)))
            .collect();
        rewrite(function, |cursor, value| {
            match places.get(&value) {
                Some(&(base, Some(offset))) => {
                    cursor.function[value].args[0] = cursor.offset(base, offset);
                    pin(cursor.function, value);
                }
                Some((_, None)) => {
                    let hint =
                        if cursor.origin.debug.present().is_some() { "" } else { " (compile with -g to see where)" };
                    let message = format!(
                        "the offset of a field with `preserve_static_offset` is not constant, \
                         and the verifier may refuse the access{hint}"
                    );
                    report.warnings.push(Error::unsupported(message).at(cursor.origin));
                }
                None if is_marker(cursor.function, value) => return Ok(Fate::Becomes(cursor.function[value].args[0])),
                None => {}
            }
            Ok(Fate::Stays)
        })?;
        crate::prepare::remove_dead_code(function);
    }
    pin_first_fields(function)
}

/// Optimized IR has no trace of the marker on an access at offset 0, but its base gives it away.
fn pin_first_fields(function: &mut Function) -> Result<()> {
    let mut bases = FxHashSet::default();
    for inst in function.instructions().map(|value| &function[value]) {
        if inst.op.access().is_some_and(|access| access.flags.contains(AccessFlags::PINNED))
            && let sum = &function[inst.args[0]]
            && sum.op == Op::PtrAdd
            && let Some(offset) = function.as_signed_const(sum.args[1])
        {
            if i16::try_from(offset).is_err() {
                let message = format!("the static offset {offset} does not fit in an instruction's 16 bits");
                return Err(Error::limit(message).at(inst.origin));
            }
            bases.insert(sum.args[0]);
        }
    }
    if !bases.is_empty() {
        let is_first = |&value: &Value| address(function, value).is_some_and(|at| bases.contains(&at));
        function.instructions().filter(is_first).collect::<Vec<_>>().into_iter().for_each(|value| pin(function, value));
    }
    Ok(())
}
