//! Putting a vector together from bytes: by shuffles where all come from vectors, and else lane by lane.

use egg::Id;
use smallvec::SmallVec;

use super::bytes::{Byte, assemble, convert, integer, sources};
use crate::combine::program::Program;
use crate::ir::{Op, Type, Value};

/// The lane of a shuffle's result that may hold anything.
const ANY: i32 = -1;

/// The value and the lane of it that some bytes are, if they are one lane of their size.
fn as_lane(bytes: &[Byte]) -> Option<(Value, usize)> {
    let Byte::Of(source, first) = bytes[0] else { return None };
    let is_run = (first..).zip(bytes).all(|(at, &byte)| byte == Byte::Of(source, at));
    (is_run && usize::from(first).is_multiple_of(bytes.len())).then_some((source, usize::from(first) / bytes.len()))
}

/// A term of a vector type that has these bytes.
pub(super) fn assemble_vector(program: &mut Program, bytes: &[Byte], ty: Type) -> Option<Id> {
    ty.is_vector().then(|| shuffle(program, bytes, ty).or_else(|| build(program, bytes, ty)))?
}

/// A term for bytes of vectors that have one size and are no shorter. If `ty` is a vector, that is its type.
pub(super) fn shuffle(program: &mut Program, bytes: &[Byte], ty: Type) -> Option<Id> {
    let from = program.function[sources(bytes).next()?].ty;
    let is_alike = |ty: Type| ty.is_vector() && ty.bytes() == from.bytes();
    if bytes.len() > from.bytes() as usize || !sources(bytes).all(|source| is_alike(program.function[source].ty)) {
        return None;
    }
    // Wider lanes take fewer instructions.
    let lanes_of = |size| bytes.chunks(size).map(as_lane).collect::<Option<SmallVec<[_; 16]>>>();
    let lanes = [8, 4, 2, 1].into_iter().filter(|&size| size <= bytes.len()).find_map(lanes_of)?;
    let lane = match (bytes.len() / lanes.len(), from.is_float()) {
        (8, true) => Type::F64,
        (4, true) => Type::F32,
        (size, _) => integer(size),
    };
    let whole = lane.by(from.bytes() / lane.bytes());
    let exact = lane.by(lanes.len() as u32);
    let result = if program.target.legal.has_type(exact) { exact } else { whole };
    let shuffled = gather(program, &lanes, whole, result)?;
    if result == exact {
        return convert(program, shuffled, ty);
    }
    let low = if from.is_float() && bytes.len() == 8 { Type::F64 } else { integer(bytes.len()) };
    let vector = convert(program, shuffled, low.by(from.bytes() / low.bytes()))?;
    let first = program.graph.constant(Type::I64, 0);
    let low = program.graph.op(Op::ExtractLane, low, &[vector, first]);
    // A float is stored as it is, which saves its way through an integer register.
    if ty.is_vector() { convert(program, low, ty) } else { Some(low) }
}

/// A `result` that starts with these lanes, of vectors that are taken as `whole`. Each shuffle takes in one more.
fn gather(program: &mut Program, lanes: &[(Value, usize)], whole: Type, result: Type) -> Option<Id> {
    let mut vectors: SmallVec<[Value; 4]> = SmallVec::new();
    for &(vector, _) in lanes {
        vectors.extend((!vectors.contains(&vector)).then_some(vector));
    }
    let mut operand = |&vector: &Value| {
        let class = program.enter(vector);
        convert(program, class, whole)
    };
    let classes = vectors.iter().map(&mut operand).collect::<Option<SmallVec<[Id; 4]>>>()?;
    let mut gathered = classes[0];
    let last = vectors.len() - 1;
    let mut mask: Vec<i32> =
        lanes.iter().map(|&(vector, lane)| if vector == vectors[0] { lane as i32 } else { ANY }).collect();
    for step in last.min(1)..=last {
        for (place, &(vector, lane)) in mask.iter_mut().zip(lanes) {
            if step > 0 && vector == vectors[step] {
                *place = (whole.lanes() as usize + lane) as i32;
            }
        }
        let ty = if step == last { result } else { whole };
        let padded = mask.iter().copied().chain(std::iter::repeat(ANY)).take(ty.lanes() as usize);
        let op = Op::Shuffle(program.function.masks.push(padded.collect()));
        gathered = program.graph.op(op, ty, &[gathered, classes[step]]);
        (0..).zip(&mut mask).filter(|(_, place)| **place != ANY).for_each(|(at, place)| *place = at);
    }
    Some(gathered)
}

fn build(program: &mut Program, bytes: &[Byte], ty: Type) -> Option<Id> {
    let first = sources(bytes).next().map(|source| program.function[source].ty);
    let lane = first.filter(|first| [Type::F32, Type::F64, Type::I32].contains(first)).unwrap_or(Type::I64);
    let whole = lane.by(ty.bytes() / lane.bytes());
    let undef = program.function.leaf(Op::Undef, whole);
    program.adopt(undef);
    let mut vector = program.enter(undef);
    for (index, bytes) in (0..).zip(bytes.chunks(lane.bytes() as usize)) {
        let args = [vector, assemble(program, bytes, lane)?, program.graph.constant(Type::I64, index)];
        vector = program.graph.op(Op::InsertLane, whole, &args);
    }
    convert(program, vector, ty)
}
