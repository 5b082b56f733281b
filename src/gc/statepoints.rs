//! Reads IR that already holds `gc.statepoint`.
//!
//! Each statepoint becomes a plain call again and each `gc.relocate` the value that it relocates, so that the code is
//! optimized and lowered like any other. That is right if the bases which the input states are those that we would
//! find. A front end can know better, though: it may pass a derived pointer beside its base. Such a function keeps the
//! stated bases, and carries each derived pointer across as its distance from its base.

use std::sync::Arc;

use fxhash::{FxHashMap, FxHashSet};

use super::bases::Bases;
use super::queries::distance;
use super::{bundle_operands, is_reference, is_safepoint, rewrite_blocks, set_bundles, try_rewrite_blocks};
use crate::ir::Intrinsic::{GcException, GcRelocate, GcResult, Statepoint};
use crate::ir::safepoint::Safepoint;
use crate::ir::{Arena, Args, Block, Bundle, Callee, Cfg, Cursor, Function, Op, Signature, Type, Value};
use crate::prepare::remove_trivial_params;
use crate::{Context, Error, Result};

/// The operands before the wrapped call's arguments: ID, patch bytes, callee, number of arguments, flags.
const LEADING_OPERANDS: usize = 5;
/// Comparing the stated bases with ours gives up after this many steps for each value of the function.
const STEPS_PER_VALUE: usize = 8;

/// The calls that hang on one statepoint's tokens.
#[derive(Default)]
struct Projections {
    /// Each `gc.relocate`, with its base and its derived pointer.
    relocates: Vec<(Value, Value, Value)>,
    results: Vec<Value>,
}

/// Says whether there was a statepoint.
pub(super) fn absorb(function: &mut Function, cfg: &Cfg, cx: &mut Context) -> Result<bool> {
    if !function.calls_intrinsic(Statepoint) {
        return Ok(false);
    }
    let projections = projections(function, cfg)?;
    let mut trusting = function.clone();
    unwrap_all(&mut trusting, &projections, false)?;
    remove_trivial_params(&mut trusting, cfg);
    if stated_bases_hold(&trusting, cfg, cx) {
        *function = trusting;
    } else {
        cx.count("gc-stated-bases");
        unwrap_all(function, &projections, true)?;
    }
    Ok(true)
}

fn projections(function: &Function, cfg: &Cfg) -> Result<FxHashMap<Value, Projections>> {
    let homes = function.homes();
    let mut found: FxHashMap<Value, Projections> = FxHashMap::default();
    for &value in cfg.order.iter().flat_map(|&block| &function.blocks[block].insts) {
        let is_relocate = function.intrinsic(value) == Some(GcRelocate);
        if !is_relocate && function.intrinsic(value) != Some(GcResult) {
            continue;
        }
        let inst = &function[value];
        let invalid = |message: &str| Error::invalid(message).at(inst.origin);
        let token = inst.args.first().map(|&token| &function[token]).filter(|token| token.op == Op::Result(0));
        let source = token.map(|token| token.args[0]).and_then(|source| {
            match (function[source].op, cfg.incoming(homes[source])) {
                (Op::LandingPad(_), &[(from, _)]) if is_relocate => Some(function.terminator(from)),
                (Op::LandingPad(_), _) => None,
                _ => Some(source),
            }
        });
        let (Op::Call(id), Some(statepoint)) =
            (inst.op, source.filter(|&source| function.intrinsic(source) == Some(Statepoint)))
        else {
            return Err(invalid("this must be a plain call on the token of one statepoint"));
        };
        let projections = found.entry(statepoint).or_default();
        if !is_relocate {
            projections.results.push(value);
            continue;
        }
        let live = bundle_operands(function, statepoint, Bundle::GcLive);
        let listed = |operand: usize| live.get(function.as_const(*inst.args.get(operand)?)? as usize).copied();
        let (base, derived) =
            listed(1).zip(listed(2)).ok_or_else(|| invalid("the gc-live bundle has no such entry"))?;
        let ty = function[derived].ty;
        let results = &function.calls[id].signature.results;
        if !is_reference(ty) || function[base].ty != ty || results.len() != 1 || results[0].ty != ty {
            return Err(invalid(
                "a gc.relocate, its base and its derived pointer must have one type, in address space 1",
            ));
        }
        projections.relocates.push((value, base, derived));
    }
    Ok(found)
}

fn unwrap_all(function: &mut Function, projections: &FxHashMap<Value, Projections>, keep_bases: bool) -> Result<()> {
    // What stands for the results of each `gc.result` and `gc.relocate`, and what takes the place of each token.
    let mut stand_ins: FxHashMap<Value, Args> = FxHashMap::default();
    let none = Projections::default();
    try_rewrite_blocks(function, |cursor, value| -> Result<()> {
        if cursor.function.intrinsic(value) == Some(Statepoint) {
            let projections = projections.get(&value).unwrap_or(&none);
            unwrap(cursor, value, projections, keep_bases, &mut stand_ins).map_err(|error| error.at(cursor.origin))?;
        } else if cursor.function.intrinsic(value) == Some(GcException) {
            unwrap_exception(cursor, value, &mut stand_ins).map_err(|error| error.at(cursor.origin))?;
        }
        cursor.keep(value);
        Ok(())
    })?;
    rewrite_blocks(function, |cursor, value| {
        let inst = &cursor.function[value];
        let source = inst.args.first().and_then(|source| stand_ins.get(source));
        match (inst.op, source) {
            (Op::Result(_), Some(results)) if inst.ty == Type::TOKEN => {
                results.iter().for_each(|&result| cursor.keep(result))
            }
            (Op::Result(index), Some(results)) => cursor.function.replace(value, results[usize::from(index)]),
            _ if matches!(cursor.function.intrinsic(value), Some(GcRelocate | GcResult | GcException)) => {}
            _ => cursor.keep(value),
        }
    });
    Ok(())
}

/// Has the landing pad give its results again, in place of its token.
fn unwrap_exception(cursor: &mut Cursor, call: Value, stand_ins: &mut FxHashMap<Value, Args>) -> Result<()> {
    let function = &mut *cursor.function;
    let types = [Type::PTR, Type::I32];
    let pad = match (function[call].op, &function[call].args[..]) {
        (Op::Call(id), &[token]) if function[token].ty == Type::TOKEN => {
            let gives_both = function.calls[id].signature.results.iter().map(|result| result.ty).eq(types);
            function[token]
                .args
                .first()
                .copied()
                .filter(|&pad| gives_both && matches!(function[pad].op, Op::LandingPad(_)))
        }
        _ => None,
    };
    let pad = pad
        .ok_or_else(|| Error::invalid("`llvm.chainsel.exception` takes a landing pad's token, and gives (ptr, i32)"))?;
    let take = |(index, ty)| function.make(Op::Result(index), ty, &[pad], cursor.origin);
    let results = stand_ins.entry(pad).or_insert_with(|| (0..).zip(types).map(take).collect()).clone();
    stand_ins.insert(call, results);
    Ok(())
}

/// Makes a statepoint the call that it wraps. Its `gc-live` bundle becomes the pairs, one after the other, and the allocas.
fn unwrap(
    cursor: &mut Cursor,
    statepoint: Value,
    projections: &Projections,
    keep_bases: bool,
    stand_ins: &mut FxHashMap<Value, Args>,
) -> Result<()> {
    let function = &*cursor.function;
    let id = function[statepoint].op.call().expect("a statepoint is a call");
    let args = function[statepoint].args.clone();
    let call = &function.calls[id];
    let constant = |index: usize| function.as_const(*args.get(index)?);
    let (Some(number), Some(patch_bytes), Some(count), Some(flags @ 0..4)) =
        (constant(0), constant(1), constant(3), constant(4))
    else {
        return Err(Error::invalid("a statepoint's ID, patch bytes, argument count and flags must be valid constants"));
    };
    let arguments = LEADING_OPERANDS..LEADING_OPERANDS.saturating_add(count as usize);
    if call.signature.params.len().checked_sub(2) != Some(arguments.end) || !function[args[2]].ty.is_pointer() {
        return Err(Error::invalid("a statepoint takes a function, as many arguments as it says, and two zeros"));
    }
    let results_of = |&value: &Value| function[value].op.call().map(|id| &function.calls[id].signature.results);
    let wrapped = call.details.as_ref().and_then(|details| details.wrapped.as_deref());
    let mut taken = projections.results.iter().filter_map(results_of);
    let results = taken.next().or(wrapped.map(|wrapped| &wrapped.results)).cloned().unwrap_or_default();
    if !taken.all(|other| other.iter().map(|result| result.ty).eq(results.iter().map(|result| result.ty))) {
        return Err(Error::invalid("the gc.result calls of this statepoint differ in type"));
    }
    let signature = Signature {
        conv: call.signature.conv,
        params: call.signature.params[arguments.clone()].to_vec(),
        fixed_params: wrapped.and_then(|wrapped| wrapped.fixed_params),
        results,
    };
    let mut deopt = bundle_operands(function, statepoint, Bundle::Deopt).to_vec();
    let transition = bundle_operands(function, statepoint, Bundle::GcTransition).to_vec();
    let mut slots = bundle_operands(function, statepoint, Bundle::GcLive).to_vec();
    slots.retain(|&operand| !is_reference(function[operand].ty));

    let mut live = Vec::new();
    let mut restated = FxHashMap::default();
    for &(relocate, base, mut derived) in &projections.relocates {
        if keep_bases {
            derived = restate(cursor, base, derived, &mut restated);
        }
        live.extend([base, derived]);
        stand_ins.insert(relocate, Args::from_slice(&[derived]));
    }
    live.extend(slots);
    deopt.iter_mut().for_each(|operand| *operand = restated.get(operand).copied().unwrap_or(*operand));

    let result = |(index, result): (u16, &crate::ir::Param)| {
        cursor.function.make(Op::Result(index), result.ty, &[statepoint], cursor.origin)
    };
    let results: Args = (0..).zip(&signature.results).map(result).collect();
    stand_ins.extend(projections.results.iter().chain([&statepoint]).map(|&user| (user, results.clone())));

    cursor.function[statepoint].args = args[arguments].iter().chain([&args[2]]).copied().collect();
    let call = &mut cursor.function.calls[id];
    call.callee = Callee::Pointer;
    call.signature = Arc::new(signature);
    let bundles = [(Bundle::GcTransition, &transition[..]), (Bundle::Deopt, &deopt), (Bundle::GcLive, &live)];
    let details = set_bundles(cursor.function, statepoint, &bundles);
    details.statepoint_id = Some(number);
    details.patch_bytes = patch_bytes as u32;
    details.wrapped = None;
    details.safepoint = Some(Arc::new(Safepoint { flags: flags as u32, ..Safepoint::default() }));
    Ok(())
}

/// The derived pointer, in a form whose base is the stated one whatever the two were made from.
fn restate(cursor: &mut Cursor, base: Value, derived: Value, restated: &mut FxHashMap<Value, Value>) -> Value {
    let ty = cursor.ty(base);
    let new_base = *restated.entry(base).or_insert_with(|| {
        let bits = cursor.op(Op::PtrToInt, ty.as_int(), &[base]);
        cursor.op(Op::IntToPtr, ty, &[bits])
    });
    *restated.entry(derived).or_insert_with(|| {
        let offset = distance(cursor, base, derived);
        cursor.binary(Op::PtrAdd, new_base, offset)
    })
}

/// Whether the first of every pair is provably the base of the second: the two have one source, or are merges of the
/// same shape whose inputs are such pairs.
fn stated_bases_hold(function: &Function, cfg: &Cfg, cx: &Context) -> bool {
    let (bases, homes): (_, Arena<Value, Block>) = (Bases::new(function, cfg), function.homes());
    let mut work = Vec::new();
    for value in function.instructions().filter(|&value| is_safepoint(function, value)) {
        let (pairs, _) = bundle_operands(function, value, Bundle::GcLive).as_chunks();
        work.extend(pairs.iter().filter(|&&[base, _]| is_reference(function[base].ty)).copied());
    }
    let same_shape = |a: Value, b: Value| {
        let same_operand = |(&x, &y): (&Value, &Value)| x == y || is_reference(function[x].ty);
        let same_operation = match (function[a].op, function[b].op) {
            (Op::Param, Op::Param) => homes[a] == homes[b],
            (Op::Shuffle(x), Op::Shuffle(y)) => function.masks[x] == function.masks[y],
            (x, y) => x == y,
        };
        same_operation
            && !bases.inputs(a).is_empty()
            && function[a].args.iter().zip(&function[b].args).all(same_operand)
    };
    let mut assumed = FxHashSet::default();
    while let Some([base, derived]) = work.pop() {
        if assumed.len() > STEPS_PER_VALUE * function.insts.len() {
            cx.note_spent("comparing stated bases");
            return false;
        }
        match (bases.source(base), bases.source(derived)) {
            _ if bases.is_derived(base) => return false,
            (a, b) if a == b => {}
            (Some(a), Some(b)) if same_shape(a, b) => {
                if assumed.insert((a, b)) {
                    work.extend(bases.inputs(a).iter().zip(bases.inputs(b)).map(|(&a, &b)| [a, b]));
                }
            }
            _ => return false,
        }
    }
    true
}
