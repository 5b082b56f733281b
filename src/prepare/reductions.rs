//! Puts what joins all lanes of a vector into the forms that the legalizer knows.
//!
//! A vectorizer or a programmer spells a reduction with shuffles or extractions, and a test of all bits with a
//! reduction or a wide integer. Here each becomes one `llvm.vector.reduce`, or one comparison of a bitcast. A term of
//! which only the sum of the lanes matters is marked, since a target may have an instruction that adds some of them.

use std::sync::Arc;

use super::remove_dead_code;
use crate::ir::Op::*;
use crate::ir::hash::{Map, Set};
use crate::ir::intrinsics::mangled;
use crate::ir::{Attributes, Call, Callee, Cfg, Cursor, Function, Intrinsic, Op, Promises, Signature, Type, Value};

/// The most operations in a tree that is taken apart, and in the web of sums that leads to a reduction.
const MAX_NODES: usize = 128;
/// The longest vector that is tested as one integer.
const MAX_TESTED_BITS: u32 = 2048;
/// How many bitwise operations on the bits of vectors are looked through.
const MAX_BITWISE_DEPTH: u32 = 3;

pub(crate) fn find_reductions(function: &mut Function) {
    if !function.insts.items.iter().any(|inst| inst.ty.is_vector()) {
        return;
    }
    let mut has_changed = false;
    for_each_instruction(function, |cursor, value| {
        let new = match cursor.function[value].op {
            ExtractLane => reduce_halvings(cursor, value),
            Eq | Ne if cursor.ty(value) == Type::I1 => test_all_bits(cursor, value),
            Bitcast => cast_bitwise(cursor, value),
            _ => None,
        };
        has_changed |= new.is_some();
        new
    });
    if has_changed {
        function.resolve_copies();
        remove_dead_code(function);
    }
    mark_summed_terms(function);
}

/// Lets `visit` put instructions before each one, and give a value in its place.
fn for_each_instruction(function: &mut Function, mut visit: impl FnMut(&mut Cursor, Value) -> Option<Value>) {
    for block in Cfg::new(function).order {
        for value in std::mem::take(&mut function.blocks[block].insts) {
            for index in 0..function[value].args.len() {
                function[value].args[index] = function.resolve(function[value].args[index]);
            }
            let origin = function[value].origin;
            let mut cursor = Cursor::new(function, block, origin);
            match visit(&mut cursor, value) {
                Some(new) => cursor.function.replace(value, new),
                None => cursor.keep(value),
            }
        }
    }
}

fn call(cursor: &mut Cursor, intrinsic: Intrinsic, ty: Type, args: &[Value]) -> Value {
    let params: Vec<Type> = args.iter().map(|&arg| cursor.ty(arg)).collect();
    let suffix: String = params.iter().flat_map(|&ty| [".".to_owned(), mangled(ty)]).collect();
    let mut call = Call::new(Callee::intrinsic(intrinsic, &suffix), Arc::new(Signature::new(&params, &[ty])));
    call.attributes = Attributes::NO_UNWIND | Attributes::NO_READ | Attributes::NO_WRITE | Attributes::WILL_RETURN;
    cursor.call(call, args)[0]
}

/// The operation and the vector, if the value is a reduction of integers.
fn as_reduction(function: &Function, value: Value) -> Option<(Op, Value)> {
    let inst = &function[value];
    let (Result(0), &[site]) = (inst.op, &*inst.args) else { return None };
    let (Some(Intrinsic::Reduce(op)), &[vector]) = (function.intrinsic(site), &*function[site].args) else {
        return None;
    };
    let ty = function[vector].ty;
    (ty.is_vector() && ty.is_int() && ty.lane() == inst.ty).then_some((op, vector))
}

/// The first lane of a vector whose upper half has been joined to its lower one, again and again.
fn reduce_halvings(cursor: &mut Cursor, value: Value) -> Option<Value> {
    let function = &*cursor.function;
    let &[mut vector, lane] = &*function[value].args else { return None };
    let op = function[vector].op;
    let ty = function[vector].ty;
    let is_associative = matches!(op, Add | Mul | And | Or | Xor | SMin | SMax | UMin | UMax);
    if !is_associative || !ty.is_int() || function.as_const(lane) != Some(0) {
        return None;
    }
    let mut length = 1;
    while length < ty.lanes() && function[vector].op == op {
        let is_upper_half = |half: Value, whole: Value| match function[half].op {
            Shuffle(mask) => {
                let mut lanes = function.masks[mask][..length as usize].iter().copied();
                function[half].args[0] == whole && (length..2 * length).all(|it| lanes.next() == Some(it as i32))
            }
            _ => false,
        };
        let [a, b] = [0, 1].map(|index| function[vector].args[index]);
        let Some([_, whole]) = [[a, b], [b, a]].into_iter().find(|&[half, whole]| is_upper_half(half, whole)) else {
            break;
        };
        vector = whole;
        length *= 2;
    }
    (length == ty.lanes() && length > 1).then(|| call(cursor, Intrinsic::Reduce(op), ty.lane(), &[vector]))
}

/// The vectors of which a tree of `op` joins all lanes, and nothing else.
fn joined_vectors(function: &Function, root: Value, op: Op) -> Option<Vec<Value>> {
    let mut lanes: Vec<(Value, u64)> = Vec::new();
    let mut whole = Vec::new();
    let mut pending = vec![root];
    for _ in 0..MAX_NODES {
        let Some(value) = pending.pop() else { break };
        let inst = &function[value];
        match inst.op {
            ExtractLane => lanes.push((inst.args[0], function.as_const(inst.args[1])?)),
            _ if inst.op == op => pending.extend_from_slice(&inst.args),
            _ => whole.push(as_reduction(function, value).filter(|&(own, _)| own == op)?.1),
        }
    }
    lanes.sort_unstable();
    lanes.dedup();
    for own in lanes.chunk_by(|a, b| a.0 == b.0) {
        let vector = own[0].0;
        if !own.iter().map(|&(_, lane)| lane).eq(0..function[vector].ty.lanes().into()) {
            return None;
        }
        whole.push(vector);
    }
    let ty = function[*whole.first()?].ty;
    let are_alike = whole.iter().all(|&vector| function[vector].ty == ty);
    (pending.is_empty() && are_alike && ty.is_int() && ty.bits() <= MAX_TESTED_BITS).then_some(whole)
}

/// A test of whether some bits are clear in all lanes, or set in all, or whether two vectors have the same bits.
fn test_all_bits(cursor: &mut Cursor, value: Value) -> Option<Value> {
    let function = &*cursor.function;
    let test = function[value].op;
    let &[mut tested, wanted] = &*function[value].args else { return None };
    let ty = function[tested].ty;
    if let Some(like) = bitwise_source(function, tested, MAX_BITWISE_DEPTH)
        && function[tested].op != Bitcast
        && ty.bits() > 64
    {
        let vector = as_vector(cursor, tested, like);
        let bits = cursor.op(Bitcast, ty, &[vector]);
        return Some(cursor.compare(test, bits, wanted));
    }
    let number = function.as_const(wanted)?;
    let op = match number {
        0 => Or,
        _ if number == ty.lane_mask() => And,
        _ => return None,
    };
    let mut mask = None;
    match (function[tested].op, &*function[tested].args) {
        (And, &[inner, bits]) if op == Or && function.as_const(bits).is_some() => {
            mask = function.as_const(bits);
            tested = inner;
        }
        (Trunc, &[inner]) if op == Or => {
            mask = Some(ty.lane_mask());
            tested = inner;
        }
        _ => {}
    }
    let vectors = joined_vectors(function, tested, op)?;
    let mut all = vectors.into_iter().reduce(|a, b| cursor.binary(op, a, b))?;
    if let Some(mask) = mask {
        all = cursor.binary_const(And, all, mask);
    }
    let whole = Type::int(cursor.ty(all).bits());
    let bits = cursor.op(Bitcast, whole, &[all]);
    let mut bytes = vec![if op == Or { 0 } else { 0xff }; whole.bits().div_ceil(8) as usize];
    *bytes.last_mut()? >>= whole.bits().wrapping_neg() % 8;
    let wanted = cursor.function.constant_from_bytes(whole, &bytes);
    Some(cursor.compare(test, bits, wanted))
}

/// If a scalar is made by bitwise operations from constants and the bits of vectors: the integer vector like the first.
fn bitwise_source(function: &Function, value: Value, depth: u32) -> Option<Type> {
    let inst = &function[value];
    match (inst.op, &*inst.args) {
        (Bitcast, &[vector]) => Some(function[vector].ty).filter(|ty| ty.is_vector()).map(Type::as_int),
        (And | Or | Xor, &[a, b]) if depth > 0 => {
            let is_constant = matches!(function[b].op, Const(_) | Bytes(_));
            let like = bitwise_source(function, a, depth - 1)?;
            (is_constant || bitwise_source(function, b, depth - 1).is_some()).then_some(like)
        }
        _ => None,
    }
}

/// Does those operations on vectors of this type.
fn as_vector(cursor: &mut Cursor, value: Value, ty: Type) -> Value {
    let inst = cursor.function[value].clone();
    if matches!(inst.op, And | Or | Xor) {
        let [a, b] = [0, 1].map(|index| as_vector(cursor, inst.args[index], ty));
        return cursor.binary(inst.op, a, b);
    }
    let source = if inst.op == Bitcast { inst.args[0] } else { value };
    if cursor.ty(source) == ty { source } else { cursor.op(Bitcast, ty, &[source]) }
}

/// Bits that take another type only for bitwise operations, and then go back.
fn cast_bitwise(cursor: &mut Cursor, value: Value) -> Option<Value> {
    let ty = cursor.ty(value);
    let scalar = cursor.function[value].args[0];
    let inner = cursor.function[scalar].clone();
    let uncast = |&arg: &Value| {
        let cast = &cursor.function[arg];
        (cast.op == Bitcast && cursor.ty(cast.args[0]) == ty).then(|| cast.args[0])
    };
    if matches!(inner.op, And | Or | Xor)
        && ty.is_int()
        && let Some(operands) = inner.args.iter().map(uncast).collect::<Option<Vec<_>>>()
    {
        return Some(cursor.op(inner.op, ty, &operands));
    }
    if !ty.is_vector() || cursor.ty(scalar).is_vector() || cursor.function[scalar].op == Bitcast {
        return None;
    }
    bitwise_source(cursor.function, scalar, MAX_BITWISE_DEPTH)?;
    let vector = as_vector(cursor, scalar, ty.as_int());
    Some(if ty.is_int() { vector } else { cursor.op(Bitcast, ty, &[vector]) })
}

/// Makes a partial reduction of each product, distance or extension that only adds to a reduction, as in a loop that
/// sums into a vector.
fn mark_summed_terms(function: &mut Function) {
    let summed = |value| as_reduction(function, value).filter(|&(op, _)| op == Add);
    let roots: Vec<Value> = function.instructions().filter_map(summed).map(|(_, vector)| vector).collect();
    if roots.is_empty() {
        return;
    }
    let uses = function.use_counts();
    let mut incoming: Map<Value, Vec<Value>> = Map::default();
    for edge in function.blocks.items.iter().flat_map(|data| &data.edges) {
        for (&param, &arg) in function.blocks[edge.to].params.iter().zip(&edge.args) {
            incoming.entry(param).or_default().push(arg);
        }
    }
    let mut sums = Set::default();
    for root in roots {
        // Each sum or parameter that leads to the root, with the number of its uses that do.
        let mut web: Map<Value, u32> = Map::default();
        let mut pending = vec![root];
        while web.len() < MAX_NODES
            && let Some(value) = pending.pop()
        {
            let is_sum = function[value].op == Add;
            let terms = if is_sum { Some(&*function[value].args) } else { incoming.get(&value).map(Vec::as_slice) };
            let Some(terms) = terms else { continue };
            let count = web.entry(value).or_default();
            *count += 1;
            if *count == 1 {
                pending.extend_from_slice(terms);
            }
        }
        if pending.is_empty() && web.iter().all(|(&value, &count)| uses[value] == count) {
            sums.extend(web.into_keys());
        }
    }
    for_each_instruction(function, |cursor, value| {
        if sums.contains(&value) {
            cursor.function[value].promises = Promises::empty();
            for index in 0..2 {
                let term = cursor.function[value].args[index];
                if matches!(cursor.function[term].op, Mul | Abs | ZExt | SExt) {
                    let ty = cursor.ty(term);
                    let zeros = cursor.constant(ty, 0);
                    cursor.function[value].args[index] = call(cursor, Intrinsic::PartialReduceAdd, ty, &[zeros, term]);
                }
            }
        }
        None
    });
}
