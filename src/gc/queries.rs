//! What needs bases before the optimizer runs: the base and offset queries, element-atomic copies, and the warnings
//! about derived pointers that leave the function's sight.

use std::sync::Arc;

use super::bases::Bases;
use super::{REFERENCE, is_reference, try_rewrite_blocks};
use crate::ir::{Attributes, Callee, Cfg, Cursor, Function, Intrinsic, Op, Param, Signature, Type, Value};
use crate::{Error, Report, Result};

/// Only a base may be stored, returned, or passed to a call that can collect.
pub(super) fn warn_of_derived(
    function: &Function,
    bases: &Bases,
    collects: impl Fn(Value) -> bool,
    report: &mut Report,
) {
    for value in function.instructions() {
        let inst = &function[value];
        let (operands, what) = match (inst.op, inst.op.call().map(|call| &function.calls[call])) {
            (Op::Store(_) | Op::MaskedStore(_) | Op::AtomicRmw(..), _) => (&inst.args[1..2], "stored"),
            (Op::CmpXchg(_), _) => (&inst.args[2..], "stored"),
            (Op::Return, _) => (&inst.args[..], "returned"),
            (_, Some(call)) if call.intrinsic().is_none() && collects(value) => {
                (&inst.args[..call.signature.params.len()], "passed to a function that can collect")
            }
            _ => continue,
        };
        if operands.iter().any(|&operand| is_reference(function[operand].ty) && bases.is_derived(operand)) {
            let message = format!("a derived pointer is {what}; a collector will take it for the start of an object");
            report.warnings.push(Error::invalid(message).at(inst.origin));
        }
    }
}

/// The C function that an element-atomic copy stands for.
fn atomic_copy(function: &Function, value: Value) -> Option<&'static str> {
    let call = &function.calls[function[value].op.call()?];
    match call.intrinsic()? {
        Intrinsic::ElementAtomic(name @ ("memcpy" | "memmove")) if !call.attributes.contains(Attributes::GC_LEAF) => {
            Some(name)
        }
        _ => None,
    }
}

/// Answers the queries. If `copies_collect`, copies become calls that take a base and an offset for each pointer.
pub(super) fn expand(function: &mut Function, cfg: &Cfg, mut bases: Bases, copies_collect: bool) -> Result<()> {
    let mut answers = Vec::new();
    try_rewrite_blocks(function, |cursor, value| {
        if let Some(kind) = atomic_copy(cursor.function, value)
            && copies_collect
        {
            call_copy(cursor, &mut bases, value, kind)?;
        }
        let inst = &cursor.function[value];
        let call = if inst.op == Op::Result(0) { inst.args[0] } else { value };
        let wanted = match cursor.function.intrinsic(call) {
            Some(Intrinsic::GcBase) => REFERENCE,
            Some(Intrinsic::GcOffset) => Type::I64,
            _ => {
                cursor.keep(value);
                return Ok(());
            }
        };
        match (cursor.function[call].op, &cursor.function[call].args[..]) {
            (Op::Call(_), _) if call == value => {}
            (Op::Call(_), &[pointer]) if cursor.ty(pointer) == REFERENCE && inst.ty == wanted => {
                let base = bases.base(cursor.function, pointer);
                answers.push((value, if wanted == REFERENCE { base } else { distance(cursor, base, pointer) }));
            }
            _ => {
                return Err(Error::invalid("a base or offset query is a plain call on one reference").at(cursor.origin));
            }
        }
        Ok(())
    })?;
    bases.place_twins(function, cfg);
    answers.into_iter().for_each(|(query, answer)| function.replace(query, answer));
    function.resolve_copies();
    Ok(())
}

/// `pointer - base`
pub(super) fn distance(cursor: &mut Cursor, base: Value, pointer: Value) -> Value {
    let [base, pointer] = [base, pointer].map(|value| cursor.op(Op::PtrToInt, cursor.ty(value).as_int(), &[value]));
    cursor.binary(Op::Sub, pointer, base)
}

/// Turns `(to, from, length, element size)` into a call on `(to's base, its offset, from's base, its offset, length)`.
fn call_copy(cursor: &mut Cursor, bases: &mut Bases, copy: Value, kind: &str) -> Result<()> {
    let old = cursor.function[copy].args.clone();
    let id = cursor.function[copy].op.call().expect("a copy is a call");
    let has_pointers = old.iter().take(2).all(|&arg| matches!(cursor.ty(arg), Type::PTR | REFERENCE));
    let size = old.get(3).and_then(|&size| cursor.function.as_const(size));
    let (Some(size @ (1 | 2 | 4 | 8 | 16)), true) = (size, has_pointers) else {
        let message = "an element-atomic copy takes two pointers, and elements of 1, 2, 4, 8 or 16 bytes";
        return Err(Error::invalid(message).at(cursor.origin));
    };
    let mut args = crate::ir::Args::new();
    for &pointer in &old[..2] {
        let base = if cursor.ty(pointer) == REFERENCE {
            bases.base(cursor.function, pointer)
        } else {
            cursor.constant(REFERENCE, 0)
        };
        args.extend([base, distance(cursor, base, pointer)]);
    }
    args.push(old[2]);
    let params = args.iter().map(|&arg| Param::new(cursor.ty(arg))).collect();
    args.extend_from_slice(&old[4..]);
    args.push(cursor.function.runtime(&format!("__llvm_{kind}_element_unordered_atomic_safepoint_{size}")));
    cursor.function[copy].args = args;
    let call = &mut cursor.function.calls[id];
    call.callee = Callee::Pointer;
    call.signature = Arc::new(Signature { params, ..Signature::default() });
    Ok(())
}
