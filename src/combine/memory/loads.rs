//! Narrowing and combining loads. Both are one step: where the bytes of a value that come from memory are neighbours
//! in one state, a load of exactly those can give them.
//!
//! The new load stands by one that it replaces, so it reads only what the input reads there. It is made at once, and
//! stays dead if extraction does not want it.

use egg::Id;
use smallvec::SmallVec;

use super::bytes::{Byte, Bytes, Depth, integer, own_bytes, sources};
use crate::combine::ledger::*;
use crate::combine::program::Combiner;
use crate::dag::{Address, Effect, Tags};
use crate::ir::{Op, Type, Value};

/// Neighbouring bytes of memory, and the loads that read them.
pub(super) struct Span {
    /// In the order of the program.
    pub loads: SmallVec<[Value; 8]>,
    /// The one that reads the first byte, and where in it that is.
    lowest: (Value, u32),
    address: Address,
    pub size: usize,
}

impl Combiner<'_, '_, '_> {
    /// Offers another way to load a value that has just been entered.
    pub(in crate::combine) fn reshape_loads(&mut self, value: Value) {
        let inst = &self.function[value];
        let Some(&first) = inst.args.first() else { return };
        let number = inst.args.get(1).and_then(|&arg| self.function.as_const(arg));
        let offer = match (inst.op, number) {
            (Op::Eq | Op::Ne, Some(0)) => self.narrow_test(inst.op, first),
            _ if !self.has_bytes(inst.ty) => None,
            (Op::AShr, Some(count)) if count < inst.ty.bits().into() => self.narrow_signed(inst.ty, first, count),
            (Op::SExt, _) if self.function[first].op == Op::Trunc => self.narrow_signed(inst.ty, first, 0),
            (Op::ZExt, _) if self.function[first].op == Op::Trunc && self.comes_from_load(first) => {
                self.regather(value)
            }
            (Op::Trunc | Op::Bitcast, _) | (Op::And | Op::LShr, Some(_)) if self.comes_from_load(first) => {
                self.regather(value)
            }
            (Op::Or | Op::Xor | Op::Add, None) if self.joins_bits(value) => self.regather(value),
            (Op::ExtractLane, _) => self.regather(value),
            _ => None,
        };
        let (Some((name, term)), Some(class)) = (offer, self.spots[value].class) else { return };
        let origin = self.function[value].origin;
        if self.extract(term, value, None).is_some() {
            self.graph.ledger.done(name, origin);
            self.graph.unite(term, class);
        }
    }

    fn comes_from_load(&self, value: Value) -> bool {
        let inner = |&value: &Value| {
            let inst = &self.function[value];
            matches!(inst.op, Op::Trunc | Op::ZExt | Op::LShr | Op::AShr | Op::Shl | Op::And).then(|| inst.args[0])
        };
        let mut path = std::iter::successors(Some(value), inner).take(4).map(|value| &self.spots[value]);
        path.find(|spot| spot.uses != 1 || spot.reads.is_some()).is_some_and(|spot| spot.uses == 1)
    }

    fn regather(&mut self, value: Value) -> Option<(&'static str, Id)> {
        let (op, ty, bytes) = (self.function[value].op, self.function[value].ty, self.trace(value, Depth::Whole));
        let first = sources(&bytes).next().filter(|&first| first != value)?;
        let is_single = sources(&bytes).all(|source| source == first);
        let span = self.span(&bytes, |load| self.spots[load].reads.is_some());
        let name = match (&span, op) {
            (Some(span), _) if span.loads.len() > 1 => COMBINE_LOADS,
            (Some(span), Op::Bitcast) if span.size == self.function[first].ty.bytes() as usize => LOAD_AS_CAST,
            (Some(span), _) if span.size < self.function[first].ty.bytes() as usize => {
                if self.function[first].ty.is_vector() { LOAD_LANE } else { NARROW_LOAD }
            }
            // A byte swap that is written out, or a lane that was just put in.
            (_, Op::Or) if is_single => {
                return Some((self.graph.ledger.allowed(GATHER_BYTES)?, self.assemble(&bytes, ty)?));
            }
            (_, Op::ExtractLane) if is_single && first != self.function[value].args[0] => {
                return Some((self.graph.ledger.allowed(GATHER_BYTES)?, self.assemble(&bytes, ty)?));
            }
            _ => return None,
        };
        let (name, span) = (self.graph.ledger.allowed(name)?, span?);
        let bytes = self.reload(&span, &bytes, ty)?;
        Some((name, self.assemble(&bytes, ty)?))
    }

    /// The bits of a value from number `start` up, extended with their sign.
    fn narrow_signed(&mut self, ty: Type, value: Value, start: u64) -> Option<(&'static str, Id)> {
        if !start.is_multiple_of(8) || !self.has_bytes(self.function[value].ty) || !self.comes_from_load(value) {
            return None;
        }
        let (name, whole) = (self.graph.ledger.allowed(NARROW_SIGNED_LOAD)?, self.trace(value, Depth::Whole));
        let bytes = &whole[(start / 8) as usize..];
        let span = self.span(bytes, |load| self.spots[load].reads.is_some())?;
        if span.size != bytes.len() || span.size >= self.function[span.loads[0]].ty.bytes() as usize {
            return None;
        }
        let bytes = self.reload(&span, bytes, integer(span.size))?;
        let piece = self.assemble(&bytes, integer(span.size))?;
        Some((name, self.graph.resize(Op::SExt, piece, ty)))
    }

    /// `load & mask` against zero, where the mask lies in one byte.
    fn narrow_test(&mut self, test: Op, masked: Value) -> Option<(&'static str, Id)> {
        let and = Some(&self.function[masked]).filter(|and| and.op == Op::And && self.spots[masked].uses == 1)?;
        let (load, mask) = (and.args[0], self.function.as_const(and.args[1])?);
        let (name, at) = (self.graph.ledger.allowed(NARROW_TEST)?, mask.checked_ilog2()? as usize / 8);
        let is_fit = mask.trailing_zeros() as usize / 8 == at && self.spots[load].uses == 1;
        let byte = self.narrow(load, at..at + 1, is_fit)?;
        let args = [self.graph.with_number(Op::And, byte, mask >> (8 * at)), self.graph.constant(Type::I8, 0)];
        Some((name, self.graph.op(test, Type::I1, &args)))
    }

    /// A load of some of the bytes of another, which are counted from the least significant.
    pub(super) fn narrow(&mut self, load: Value, range: std::ops::Range<usize>, is_fit: bool) -> Option<Id> {
        let ty = self.function[load].ty;
        if !is_fit || self.spots[load].reads.is_none() || range.len() >= ty.bytes() as usize {
            return None;
        }
        let (bytes, narrow) = (&own_bytes(load, ty)[range.clone()], integer(range.len()));
        let bytes = self.reload(&self.span(bytes, |_| true)?, bytes, narrow)?;
        self.assemble(&bytes, narrow)
    }

    /// Whether two accesses may become one, as far as telling their faults apart goes.
    pub(super) fn may_join(&self, a: Value, b: Value) -> bool {
        !self.options.locates_faults() || self.function.fault_alike(a, b)
    }

    /// How far into its load's memory a byte lies.
    pub(super) fn offset_of(&self, load: Value, index: u8) -> u32 {
        if self.target.big_endian() { self.function[load].ty.bytes() - 1 - u32::from(index) } else { index.into() }
    }

    /// The memory that the variable bytes come from, if all are from acceptable loads of one block and leave no gap.
    pub(super) fn span(&self, bytes: &[Byte], accepts: impl Fn(Value) -> bool) -> Option<Span> {
        let mut loads: SmallVec<[Value; 8]> = SmallVec::new();
        let mut offsets: SmallVec<[(i64, Value, u32); 16]> = SmallVec::new();
        let mut origin = None;
        for &byte in bytes {
            let Byte::Of(load, index) = byte else { continue };
            if !loads.contains(&load) {
                loads.push(Some(load).filter(|&load| accepts(load))?);
            }
            let (address, within) =
                (Address::of(self.function, self.function[load].args[0]), self.offset_of(load, index));
            offsets.push((address.after(*origin.get_or_insert(address))?.checked_add(within.into())?, load, within));
        }
        offsets.sort_unstable();
        offsets.dedup_by_key(|(offset, ..)| *offset);
        loads.sort_by_key(|&load| self.spots[load].place.position);
        let (&(start, lowest, within), origin, size) = (offsets.first()?, origin?, offsets.len());
        let is_together = loads
            .iter()
            .all(|&load| self.spots[load].place.block == self.spots[lowest].place.block && self.may_join(load, lowest));
        let address = Address { offset: origin.offset.wrapping_add(start), ..origin };
        (is_together && size.is_power_of_two() && offsets[size - 1].0.checked_sub(start)? == size as i64 - 1)
            .then_some(Span { loads, lowest: (lowest, within), address, size })
    }

    /// The bytes, taken from one load that stands by the first of the span's. All must read one state.
    pub(super) fn reload(&mut self, span: &Span, bytes: &[Byte], ty: Type) -> Option<Bytes> {
        let (first, spot) = (span.loads[0], self.spots[span.loads[0]]);
        let differs =
            |&&load: &&Value| self.spots[load].reads != spot.reads || self.spots[load].place.era != spot.place.era;
        if let Some(&other) = span.loads.iter().find(differs) {
            let line = self.function[first].origin.line;
            let note = || format!("not combined with the load at line {line}: memory may be written between them");
            self.graph.ledger.note(self.function[other].origin, note);
            return None;
        }
        for &later in &span.loads[1..] {
            let moved = (self.function[later].origin, &Effect::Read(self.aliasing.location(self.function, later)));
            if !self.checker.allows(self.aliasing, moved, self.history.between(spot.clock, self.spots[later].clock)) {
                return None;
            }
        }
        let (load, bytes) = self.load_span(span, first, bytes, ty)?;
        let (state, address) = (self.graph.state(spot.reads?), self.enter(self.function[load].args[0]));
        let class = self.graph.load(state, address, self.function[load].ty);
        self.stand_for(class, load);
        (self.spots[load].reads, self.spots[load].clock) = (spot.reads, spot.clock);
        Some(bytes)
    }

    /// Loads a span just before `anchor`, one of its loads, and gives the bytes as those of the new load.
    pub(super) fn load_span(&mut self, span: &Span, anchor: Value, bytes: &[Byte], ty: Type) -> Option<(Value, Bytes)> {
        let index_of = |this: &Self, load: Value, index: u8| {
            let start = Address::of(this.function, this.function[load].args[0]).after(span.address).unwrap_or(0);
            let offset = (start + i64::from(this.offset_of(load, index))) as usize;
            (if this.target.big_endian() { span.size - 1 - offset } else { offset }) as u8
        };
        let is_own = |(at, &byte): (usize, &Byte)| matches!(byte, Byte::Of(load, index) if usize::from(index_of(self, load, index)) == at);
        let ty = if bytes.iter().enumerate().all(is_own) { ty } else { integer(span.size) };

        let mut access = self.piece(self.function[span.lowest.0].op.access()?, span.lowest.1, span.address);
        for other in span.loads.iter().filter_map(|&load| self.function[load].op.access()) {
            access = Tags::of(other).restrict(access);
            access.flags &= other.flags;
        }
        if !self.is_fast(ty, access) {
            return None;
        }
        let is_earlier = self.spots[span.lowest.0].place.position < self.spots[anchor].place.position;
        let near = self.function[if is_earlier { span.lowest.0 } else { anchor }].args[0];
        let (distance, near) = (span.address.after(Address::of(self.function, near))?, self.enter(near));
        let address = self.graph.with_number(Op::PtrAdd, near, distance as u64);
        let address = self.compute_before(address, anchor)?;
        let (place, origin) = (self.spots[anchor].place.before(), self.function[anchor].origin);
        let new = self.make(Op::Load(access), ty, &[address], place, origin);
        self.inserted.push(new);
        let moved = |&byte: &Byte| {
            if let Byte::Of(load, index) = byte { Byte::Of(new, index_of(self, load, index)) } else { byte }
        };
        Some((new, bytes.iter().map(moved).collect()))
    }
}
