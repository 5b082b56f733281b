//! Small questions and edits, mostly about calls, that the passes here share.

use std::convert::Infallible;

use crate::ir::safepoint::Safepoint;
use crate::ir::{Arena, Bundle, CallDetails, Callee, Cursor, Function, Op, Slot, SlotId, Type, Value};

pub(super) fn record_of(function: &Function, value: Value) -> Option<&Safepoint> {
    function.calls[function[value].op.call()?].details.as_ref()?.safepoint.as_deref()
}

pub(super) fn is_safepoint(function: &Function, value: Value) -> bool {
    record_of(function, value).is_some()
}

/// Empty if the call has no such bundle.
pub(super) fn bundle_operands(function: &Function, value: Value, wanted: Bundle) -> &[Value] {
    let Some(call) = function[value].op.call().map(|call| &function.calls[call]) else { return &[] };
    let mut start = call.signature.params.len();
    for &(bundle, count) in call.details.iter().flat_map(|details| &details.bundles) {
        if bundle == wanted {
            return &function[value].args[start..][..count as usize];
        }
        start += count as usize;
    }
    &[]
}

/// Gives a call these bundles, less the empty ones, in place of those that it has.
pub(super) fn set_bundles<'f>(
    function: &'f mut Function,
    value: Value,
    bundles: &[(Bundle, &[Value])],
) -> &'f mut CallDetails {
    let inst = &mut function.insts[value];
    let call = &mut function.calls[inst.op.call().expect("only calls have bundles")];
    let callee = if matches!(call.callee, Callee::Pointer) { inst.args.last().copied() } else { None };
    inst.args.truncate(call.signature.params.len());
    inst.args.extend(bundles.iter().flat_map(|(_, operands)| *operands).copied().chain(callee));
    let details = call.details.get_or_insert_default();
    let sizes = bundles.iter().map(|&(bundle, operands)| (bundle, operands.len() as u32));
    details.bundles = sizes.filter(|&(_, count)| count > 0).collect();
    details
}

/// A transition takes no code, so its operands are of use only to one who reads the IR.
pub(super) fn drop_transitions(function: &mut Function) {
    if function.calls.items.iter().flat_map(|call| &call.details).all(|details| details.bundles.is_empty()) {
        return;
    }
    rewrite_blocks(function, |cursor, value| {
        if !bundle_operands(cursor.function, value, Bundle::GcTransition).is_empty() {
            set_bundles(cursor.function, value, &[]);
        }
        cursor.keep(value);
    });
}

/// Gives every call instruction a `Call` of its own, which can then be changed. Copies of an instruction may share one.
pub(super) fn unshare_calls(function: &mut Function) {
    let mut seen = Arena::filled(function.calls.len(), false);
    for &value in function.blocks.items.iter().flat_map(|data| &data.insts) {
        if let Op::Call(id) | Op::Invoke(id) = &mut function.insts[value].op
            && std::mem::replace(&mut seen[*id], true)
        {
            *id = function.calls.push(function.calls[*id].clone());
        }
    }
}

/// A slot with room for a value of the type, aligned to 8.
pub(super) fn new_slot(function: &mut Function, ty: Type) -> SlotId {
    function.slots.push(Slot::new(u64::from(ty.bytes()).next_multiple_of(8), 3))
}

/// Builds every block anew from what `rewrite` appends for each of its instructions, and resolves copies.
pub(super) fn try_rewrite_blocks<E>(
    function: &mut Function,
    mut rewrite: impl FnMut(&mut Cursor, Value) -> Result<(), E>,
) -> Result<(), E> {
    for block in function.blocks.keys() {
        for value in std::mem::take(&mut function.blocks[block].insts) {
            let origin = function[value].origin;
            rewrite(&mut Cursor::new(function, block, origin), value)?;
        }
    }
    function.resolve_copies();
    Ok(())
}

/// [`try_rewrite_blocks`] for a rewrite that cannot fail.
pub(super) fn rewrite_blocks(function: &mut Function, mut rewrite: impl FnMut(&mut Cursor, Value)) {
    let Ok(()) = try_rewrite_blocks(function, |cursor, value| {
        rewrite(cursor, value);
        Ok::<(), Infallible>(())
    });
}
