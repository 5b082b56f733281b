//! Shows lowered safepoints as LLVM would: with `gc.statepoint`, `gc.result` and `gc.relocate`.
//!
//! Each record's slots are loaded before the call to make its bundles, and each relocated value is stored back after
//! it. Promoting the slots then leaves SSA form, with exactly the pairs that the stack map has.

use std::sync::Arc;

use fxhash::FxHashMap;

use super::{REFERENCE, bundle_operands, is_reference, is_safepoint, pads, record_of, set_bundles};
use crate::Context;
use crate::ir::intrinsics::mangled;
use crate::ir::safepoint::{Cell, DeoptValue, Safepoint};
use crate::ir::{
    Access, Attributes, Block, Bundle, Call, CallConv, Callee, Cfg, Cursor, Function, Intrinsic, Op, Param, Signature,
    Type, Value,
};
use crate::prepare::{first_free, promote_slots_holding, remove_dead_code};

/// What follows a statepoint: for each pair, the places of its halves in the `gc-live` bundle, and the derived cell.
type Relocations = Vec<([u64; 2], Cell)>;

/// The result is for printing: it cannot be selected.
pub(crate) fn make_explicit(function: &mut Function, cx: &mut Context) {
    if !function.attributes.contains(Attributes::GC) {
        return;
    }
    let cfg = Cfg::new(function);
    pads::separate(function, &cfg, |_, pad| cfg.incoming(pad).len() > 1);
    remove_dead_code(function);
    for block in function.blocks.keys() {
        let mut insts = std::mem::take(&mut function.blocks[block].insts).into_iter().peekable();
        while let Some(value) = insts.next() {
            let mut cursor = Cursor::new(function, block, function[value].origin);
            if !is_safepoint(cursor.function, value) {
                cursor.keep(value);
                continue;
            }
            let (wrapped, relocations) = wrap(&mut cursor, value);
            if let Op::Invoke(_) = cursor.function[value].op {
                follow_invoke(function, block, wrapped, &relocations);
            } else {
                let is_result = |function: &Function, next: Value| matches!(function[next].op, Op::Result(_));
                let results: Vec<_> =
                    std::iter::from_fn(|| insts.next_if(|&next| is_result(cursor.function, next))).collect();
                follow(&mut cursor, value, (Intrinsic::GcResult, &wrapped.results, &results), &relocations);
            }
        }
    }
    function.resolve_copies();
    promote_slots_holding(function, cx.target.big_endian(), &is_reference);
    remove_dead_code(function);
}

fn address(cursor: &mut Cursor, cell: Cell) -> Value {
    let start = cursor.function.leaf(Op::Slot(cell.slot), Type::PTR);
    cursor.offset(start, cell.offset.into())
}

/// Appends the call as a statepoint. Gives the signature that it had.
fn wrap(cursor: &mut Cursor, value: Value) -> (Arc<Signature>, Relocations) {
    let safepoint: Safepoint = record_of(cursor.function, value).expect("a safepoint has a record").clone();
    let load = |cursor: &mut Cursor, cell, ty| {
        let address = address(cursor, cell);
        cursor.load(ty, address, Access::aligned(1))
    };
    let mut live = Vec::new();
    let mut positions = FxHashMap::default();
    let mut position = |cell| {
        *positions.entry(cell).or_insert_with(|| {
            live.push(load(cursor, cell, REFERENCE));
            live.len() as u64 - 1
        })
    };
    let relocations =
        safepoint.pairs.iter().map(|&(base, derived)| ([position(base), position(derived)], derived)).collect();
    live.extend(safepoint.regions.iter().map(|&slot| address(cursor, Cell { slot, offset: 0 })));
    let deopt_value = |place: &DeoptValue| match *place {
        DeoptValue::Constant(bits) => Some(cursor.constant(Type::I64, bits as u64)),
        // Lane by lane, as the slot was stored, so that it can be promoted.
        DeoptValue::Contents { cell, ty } if is_reference(ty) && ty.is_vector() => {
            let nulls = cursor.constant(ty, 0);
            Some((0..ty.lanes()).fold(nulls, |vector, lane| {
                let reference = load(cursor, Cell { offset: cell.offset + 8 * lane, ..cell }, REFERENCE);
                let lane = cursor.constant(Type::I64, lane.into());
                cursor.op(Op::InsertLane, ty, &[vector, reference, lane])
            }))
        }
        DeoptValue::Contents { cell, ty } => Some(load(cursor, cell, ty)),
        DeoptValue::Address(cell) => Some(address(cursor, cell)),
        DeoptValue::Operands { .. } => None,
    };
    let deopt: Vec<_> = safepoint.deopt.iter().filter_map(deopt_value).collect();

    let id = cursor.function[value].op.call().expect("a safepoint is a call");
    let wrapped = cursor.function.calls[id].signature.clone();
    let old = cursor.function[value].args.clone();
    let callee = old[old.len() - 1];
    let arguments = &old[..wrapped.params.len()];
    let transition = bundle_operands(cursor.function, value, Bundle::GcTransition).to_vec();
    let [patch_bytes, count, flags, zero] = [safepoint.patch_bytes, arguments.len() as u32, safepoint.flags, 0]
        .map(|number| cursor.constant(Type::I32, number.into()));
    let leading = [cursor.constant(Type::I64, safepoint.id), patch_bytes, callee, count, flags];
    let param = |&operand: &Value| Param::new(cursor.ty(operand));
    let signature = Signature {
        conv: wrapped.conv,
        params: leading.iter().map(param).chain(wrapped.params.iter().copied()).chain([param(&zero); 2]).collect(),
        results: vec![Param::new(Type::TOKEN)],
        fixed_params: Some(leading.len() as u32),
    };
    let statepoint = Callee::intrinsic(Intrinsic::Statepoint, &format!(".{}", mangled(cursor.ty(callee))));
    cursor.function[value].args = leading.iter().chain(arguments).chain(&[zero; 2]).copied().collect();
    let call = &mut cursor.function.calls[id];
    *call = Call { attributes: call.attributes, ..Call::new(statepoint, Arc::new(signature)) };
    let bundles = [(Bundle::GcTransition, &transition[..]), (Bundle::Deopt, &deopt), (Bundle::GcLive, &live)];
    set_bundles(cursor.function, value, &bundles).wrapped = Some(wrapped.clone());
    cursor.keep(value);
    (wrapped, relocations)
}

/// Appends the token of a statepoint or landing pad, and what hangs on it. `results` are the intrinsic that gives
/// what the source gave, the types of that, and the instructions that took it.
fn follow(cursor: &mut Cursor, source: Value, results: (Intrinsic, &[Param], &[Value]), relocations: &Relocations) {
    let token = cursor.op(Op::Result(0), Type::TOKEN, &[source]);
    let project = |cursor: &mut Cursor, intrinsic, conv, results: &[Param], operands: &[Value]| {
        let suffix: String = results.iter().map(|result| mangled(result.ty)).collect();
        let types = if results.len() == 1 { format!(".{suffix}") } else { format!(".sl_{suffix}s") };
        let params = operands.iter().map(|&operand| Param::new(cursor.ty(operand))).collect();
        let signature = Signature { conv, params, results: results.to_vec(), fixed_params: None };
        cursor.call(Call::new(Callee::intrinsic(intrinsic, &types), Arc::new(signature)), operands)
    };
    if let (intrinsic, types, old @ [_, ..]) = results {
        let new = project(cursor, intrinsic, CallConv::C, types, &[token]);
        for &result in old {
            if let Op::Result(index) = cursor.function[result].op {
                cursor.function.replace(result, new[usize::from(index)]);
            }
        }
    }
    for &(positions, cell) in relocations {
        let [base, derived] = positions.map(|position| cursor.constant(Type::I32, position));
        let relocated =
            project(cursor, Intrinsic::GcRelocate, CallConv::Cold, &[Param::new(REFERENCE)], &[token, base, derived]);
        let address = address(cursor, cell);
        cursor.store(address, relocated[0], Access::aligned(1));
    }
}

fn follow_invoke(function: &mut Function, block: Block, wrapped: Arc<Signature>, relocations: &Relocations) {
    let invoke = function.terminator(block);
    let origin = function[invoke].origin;
    let [normal, pad] = [0, 1].map(|edge| function.blocks[block].edges[edge].to);
    // The results of `source` follow the first `kept` instructions of the block.
    let follow_in = |function: &mut Function, block: Block, kept, source, intrinsic, types: &[Param]| {
        let opening = first_free(function, block);
        let rest = function.blocks[block].insts.split_off(opening);
        let results = function.blocks[block].insts.split_off(kept);
        follow(&mut Cursor::new(function, block, origin), source, (intrinsic, types, &results), relocations);
        function.blocks[block].insts.extend(rest);
    };
    follow_in(function, normal, 0, invoke, Intrinsic::GcResult, &wrapped.results);
    if !relocations.is_empty() {
        let landing = function.blocks[pad].insts[0];
        follow_in(function, pad, 1, landing, Intrinsic::GcException, &[Type::PTR, Type::I32].map(Param::new));
    }
}
