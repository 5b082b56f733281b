//! Putting a vector together from bytes: by shuffles where all come from vectors, and else lane by lane.

use egg::Id;
use smallvec::SmallVec;

use super::bytes::{Byte, integer, sources};
use crate::combine::program::Combiner;
use crate::ir::{Op, Type, Value};

/// The lane of a shuffle's result that may hold anything.
const ANY: i32 = -1;

/// The value and the lane of it that some bytes are, if they are one lane of their size.
fn as_lane(bytes: &[Byte]) -> Option<(Value, usize)> {
    let Byte::Of(source, first) = bytes[0] else { return None };
    let is_run = (first..).zip(bytes).all(|(at, &byte)| byte == Byte::Of(source, at));
    (is_run && usize::from(first).is_multiple_of(bytes.len())).then_some((source, usize::from(first) / bytes.len()))
}

impl Combiner<'_, '_, '_> {
    /// A term of a vector type that has these bytes.
    pub(super) fn assemble_vector(&mut self, bytes: &[Byte], ty: Type) -> Option<Id> {
        ty.is_vector().then(|| self.shuffle(bytes, ty).or_else(|| self.build(bytes, ty)))?
    }

    /// A term for bytes of vectors that have one size and are no shorter. If `ty` is a vector, that is its type.
    pub(super) fn shuffle(&mut self, bytes: &[Byte], ty: Type) -> Option<Id> {
        let from = self.function[sources(bytes).next()?].ty;
        let is_alike = |ty: Type| ty.is_vector() && ty.bytes() == from.bytes();
        if bytes.len() > from.bytes() as usize || !sources(bytes).all(|source| is_alike(self.function[source].ty)) {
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
        let (whole, exact) = (lane.by(from.bytes() / lane.bytes()), lane.by(lanes.len() as u32));
        let result = if self.legal.has_type(exact) { exact } else { whole };
        let shuffled = self.gather(&lanes, whole, result)?;
        if result == exact {
            return self.convert(shuffled, ty);
        }
        let low = if from.is_float() && bytes.len() == 8 { Type::F64 } else { integer(bytes.len()) };
        let vector = self.convert(shuffled, low.by(from.bytes() / low.bytes()))?;
        let first = self.graph.constant(Type::I64, 0);
        let low = self.graph.op(Op::ExtractLane, low, &[vector, first]);
        // A float is stored as it is, which saves its way through an integer register.
        if ty.is_vector() { self.convert(low, ty) } else { Some(low) }
    }

    /// A `result` that starts with these lanes, of vectors that are taken as `whole`. Each shuffle takes in one more.
    fn gather(&mut self, lanes: &[(Value, usize)], whole: Type, result: Type) -> Option<Id> {
        let mut vectors: SmallVec<[Value; 4]> = SmallVec::new();
        for &(vector, _) in lanes {
            vectors.extend((!vectors.contains(&vector)).then_some(vector));
        }
        let mut operand = |&vector: &Value| {
            let class = self.enter(vector);
            self.convert(class, whole)
        };
        let classes = vectors.iter().map(&mut operand).collect::<Option<SmallVec<[Id; 4]>>>()?;
        let (mut gathered, last) = (classes[0], vectors.len() - 1);
        let mut mask: Vec<i32> =
            lanes.iter().map(|&(vector, lane)| if vector == vectors[0] { lane as i32 } else { ANY }).collect();
        for step in last.min(1)..=last {
            for (place, &(vector, lane)) in mask.iter_mut().zip(lanes).filter(|_| step > 0) {
                if vector == vectors[step] {
                    *place = (whole.lanes() as usize + lane) as i32;
                }
            }
            let ty = if step == last { result } else { whole };
            let padded = mask.iter().copied().chain(std::iter::repeat(ANY)).take(ty.lanes() as usize);
            let op = Op::Shuffle(self.function.masks.push(padded.collect()));
            gathered = self.graph.op(op, ty, &[gathered, classes[step]]);
            (0..).zip(&mut mask).filter(|(_, place)| **place != ANY).for_each(|(at, place)| *place = at);
        }
        Some(gathered)
    }

    fn build(&mut self, bytes: &[Byte], ty: Type) -> Option<Id> {
        let first = sources(bytes).next().map(|source| self.function[source].ty);
        let lane = first.filter(|first| [Type::F32, Type::F64, Type::I32].contains(first)).unwrap_or(Type::I64);
        let whole = lane.by(ty.bytes() / lane.bytes());
        let undef = self.function.leaf(Op::Undef, whole);
        self.adopt(undef);
        let mut vector = self.enter(undef);
        for (index, bytes) in (0..).zip(bytes.chunks(lane.bytes() as usize)) {
            let args = [vector, self.assemble(bytes, lane)?, self.graph.constant(Type::I64, index)];
            vector = self.graph.op(Op::InsertLane, whole, &args);
        }
        self.convert(vector, ty)
    }
}
