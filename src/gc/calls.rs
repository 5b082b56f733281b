//! Decides which calls are safepoints, and gives each a record that is completed once the code is optimized.
//!
//! Calls that later stages add are to the compiler's runtime, and never collect.

use std::sync::Arc;

use super::safepoint::{DEFAULT_ID, LIVE_IN_FLAG, TRANSITION_FLAG};
use super::{REFERENCE, bundle_operands, is_reference, library, new_slot, set_bundles};
use crate::ir::safepoint::{Cell, DeoptValue, Safepoint};
use crate::ir::{
    Access, Attributes, Bundle, Call, Callee, Cursor, Function, Intrinsic, Module, Op, Signature, Tail, Type, Value,
};
use crate::{Error, Result};

fn has_bundle(call: &Call, wanted: Bundle) -> bool {
    call.details.as_ref().is_some_and(|details| details.bundles.iter().any(|&(bundle, _)| bundle == wanted))
}

/// Whether the instruction is a call that can collect. Where the input has statepoints, it has listed them all.
pub(super) fn collects(module: &Module, function: &Function, value: Value, has_statepoints: bool) -> bool {
    let Some(call) = function[value].op.call().map(|call| &function.calls[call]) else { return false };
    if !matches!(call.callee, Callee::Pointer) {
        return false;
    }
    if call.details.as_ref().is_some_and(|details| details.safepoint.is_some()) {
        return true;
    }
    if call.attributes.contains(Attributes::GC_LEAF) {
        return false;
    }
    let is_library = function.callee(value).is_some_and(|symbol| library::is_known(&module.symbols[symbol], call));
    // A call that must be a jump leaves no frame to describe.
    has_bundle(call, Bundle::Deopt) || !(has_statepoints || is_library || call.tail == Tail::Must)
}

/// Makes each `llvm.experimental.deoptimize` a call of `__llvm_deoptimize`, which does not come back.
pub(super) fn lower_deoptimize(function: &mut Function) -> Result<()> {
    for block in function.blocks.keys() {
        let is_it = |&value: &Value| function.intrinsic(value) == Some(Intrinsic::Deoptimize);
        let Some(at) = function.blocks[block].insts.iter().position(is_it) else { continue };
        let value = function.blocks[block].insts[at];
        let origin = function[value].origin;
        let (Op::Call(id), true) = (function[value].op, function.blocks[block].edges.is_empty()) else {
            return Err(
                Error::invalid("a call of llvm.experimental.deoptimize must be followed by a return").at(origin)
            );
        };
        let callee = function.runtime("__llvm_deoptimize");
        function[value].args.push(callee);
        let call = &mut function.calls[id];
        let signature = Signature { results: Vec::new(), fixed_params: None, ..Signature::clone(&call.signature) };
        call.callee = Callee::Pointer;
        call.signature = Arc::new(signature);
        call.tail = Tail::No;
        call.attributes.insert(Attributes::COLD);
        function.blocks[block].insts.truncate(at + 1);
        Cursor::new(function, block, origin).terminate(Op::Unreachable, &[], []);
    }
    Ok(())
}

/// Appends a call as a safepoint, after whatever its deopt values need. `roots` are the references that live in slots.
pub(super) fn mark(cursor: &mut Cursor, value: Value, roots: &[Cell]) -> Result<()> {
    let id = cursor.function[value].op.call().expect("a safepoint is a call");
    let call = &cursor.function.calls[id];
    if call.tail == Tail::Must {
        return Err(Error::unsupported("a musttail call cannot have deopt state: it leaves no frame").at(cursor.origin));
    }
    let details = call.details.as_deref();
    let flag = |is_set: bool, flag| if is_set { flag } else { 0 };
    let mut safepoint = Safepoint {
        id: details.and_then(|details| details.statepoint_id).unwrap_or(DEFAULT_ID),
        patch_bytes: details.map_or(0, |details| details.patch_bytes),
        convention: call.signature.conv,
        flags: details.and_then(|details| details.safepoint.as_ref()).map_or(0, |given| given.flags)
            | flag(has_bundle(call, Bundle::GcTransition), TRANSITION_FLAG)
            | flag(call.attributes.contains(Attributes::DEOPT_LIVE_IN), LIVE_IN_FLAG),
        pairs: roots.iter().map(|&root| (root, root)).collect(),
        roots: roots.len(),
        ..Safepoint::default()
    };
    for &operand in bundle_operands(cursor.function, value, Bundle::GcLive) {
        match &cursor.function[operand] {
            inst if is_reference(inst.ty) => {}
            &crate::ir::Inst { op: Op::Slot(slot), .. } => safepoint.regions.push(slot),
            _ => {
                return Err(Error::unsupported("a gc-live bundle can list only references and allocas of fixed size")
                    .at(cursor.origin));
            }
        }
    }
    let mut deopt = Vec::new();
    for operand in bundle_operands(cursor.function, value, Bundle::Deopt).to_vec() {
        safepoint.deopt.push(deopt_place(cursor, operand, &mut deopt)?);
    }

    let call = &mut cursor.function.calls[id];
    call.attributes.remove(Attributes::MEMORY);
    call.tail = Tail::No;

    // As operands of the call, the slots that the runtime reads or writes escape, so no store to them is dropped.
    let spilled = safepoint.deopt.iter().filter_map(|place| place.cell()).map(|cell| cell.slot);
    let mut slots: Vec<_> =
        roots.iter().map(|root| root.slot).chain(spilled).chain(safepoint.regions.iter().copied()).collect();
    slots.dedup();
    let slots: Vec<Value> = slots.into_iter().map(|slot| cursor.function.leaf(Op::Slot(slot), Type::PTR)).collect();
    let transition = bundle_operands(cursor.function, value, Bundle::GcTransition).to_vec();
    let bundles = [(Bundle::GcTransition, &transition[..]), (Bundle::Deopt, &deopt), (Bundle::GcLive, &slots)];
    set_bundles(cursor.function, value, &bundles).safepoint = Some(Arc::new(safepoint));

    cursor.keep(value);
    Ok(())
}

/// Adds operands that every target can hold in a register, or else stores the value now.
fn deopt_place(cursor: &mut Cursor, operand: Value, operands: &mut Vec<Value>) -> Result<DeoptValue> {
    let ty = cursor.ty(operand);
    if ty.bytes() > u16::MAX.into() || ty == Type::TOKEN {
        return Err(Error::unsupported(format!("a deopt value cannot have the type {ty}")).at(cursor.origin));
    }
    let is_scalar = ty.is_pointer() && !ty.is_vector()
        || matches!(ty, Type::I1 | Type::I8 | Type::I16 | Type::I32 | Type::I64 | Type::F32 | Type::F64);
    if is_scalar {
        operands.push(operand);
    } else if is_reference(ty) {
        for lane in 0..ty.lanes() {
            let lane = cursor.constant(Type::I64, lane.into());
            operands.push(cursor.op(Op::ExtractLane, REFERENCE, &[operand, lane]));
        }
    } else {
        let slot = new_slot(cursor.function, ty);
        let address = cursor.function.leaf(Op::Slot(slot), Type::PTR);
        cursor.store(address, operand, Access::aligned(8));
        return Ok(DeoptValue::Contents { cell: Cell { slot, offset: 0 }, ty });
    }
    Ok(DeoptValue::Operands { count: ty.lanes() })
}
