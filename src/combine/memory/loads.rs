//! Narrowing and combining loads. Both are one step: where the bytes of a value that come from memory are neighbours
//! in one state, a load of exactly those can give them.
//!
//! The new load stands by one that it replaces, so it reads only what the input reads there. It is made at once, and
//! stays dead if extraction does not want it.

use egg::Id;
use smallvec::SmallVec;

use super::bytes::{Byte, Bytes, Depth, assemble, integer, joins_bits, own_bytes, sources, trace};
use super::{Memory, version_read};
use crate::analysis::{Address, Effect, Tags};
use crate::combine::ledger::*;
use crate::combine::program::Program;
use crate::combine::{Phase, extract};
use crate::ir::{Op, Type, Value, sort_by_key};

/// Neighbouring bytes of memory, and the loads that read them.
pub(super) struct Span {
    /// In the order of the program.
    pub loads: SmallVec<[Value; 8]>,
    /// The one that reads the first byte, and where in it that is.
    lowest: (Value, u32),
    address: Address,
    pub size: usize,
}

/// Offers another way to load a value that has just been entered.
pub(in crate::combine) fn reshape_loads(program: &mut Program, memory: &mut Memory, value: Value) {
    let inst = &program.function[value];
    let Some(&first) = inst.args.first() else { return };
    let number = inst.args.get(1).and_then(|&arg| program.function.as_const(arg));
    let offer = match (inst.op, number) {
        (Op::Eq | Op::Ne, Some(0)) => narrow_test(program, memory, inst.op, first),
        _ if !program.target.has_bytes(inst.ty) => None,
        (Op::AShr, Some(count)) if count < inst.ty.bits().into() => {
            narrow_signed(program, memory, inst.ty, first, count)
        }
        (Op::SExt, _) if program.function[first].op == Op::Trunc => narrow_signed(program, memory, inst.ty, first, 0),
        (Op::ZExt, _) if program.function[first].op == Op::Trunc && comes_from_load(program, first) => {
            regather(program, memory, value)
        }
        (Op::Trunc | Op::Bitcast, _) | (Op::And | Op::LShr, Some(_)) if comes_from_load(program, first) => {
            regather(program, memory, value)
        }
        (Op::Or | Op::Xor | Op::Add, None) if joins_bits(program, value) => regather(program, memory, value),
        (Op::ExtractLane, _) if !is_shuffled(program, first) => regather(program, memory, value),
        _ => None,
    };
    let (Some((name, term)), Some(class)) = (offer, program.values[value].class) else { return };
    let origin = program.function[value].origin;
    if extract::replace_value(program, term, value, None).is_some() {
        program.graph.ledger.done(name, origin);
        // A term that was not taken is left out of the class, since its load is dead and no other path should find it.
        program.graph.unite(term, class);
    }
}

/// Whether a vector is a shuffle, or a few steps from one. Its lanes are then left to the stage that lowers shuffles.
fn is_shuffled(program: &Program, vector: Value) -> bool {
    let inner = |&value: &Value| {
        let inst = &program.function[value];
        matches!(inst.op, Op::Bitcast | Op::InsertLane).then(|| inst.args[0])
    };
    let mut path = std::iter::successors(Some(vector), inner).take(4);
    program.target.phase == Phase::Late && path.any(|value| matches!(program.function[value].op, Op::Shuffle(_)))
}

/// Whether a value is a load, or a few steps from one, that would die with its one user. Else a narrower load would
/// only come on top.
pub(in crate::combine) fn comes_from_load(program: &Program, value: Value) -> bool {
    let inner = |&value: &Value| {
        let inst = &program.function[value];
        matches!(inst.op, Op::Trunc | Op::ZExt | Op::LShr | Op::AShr | Op::Shl | Op::And).then(|| inst.args[0])
    };
    let mut path = std::iter::successors(Some(value), inner).take(4).map(|value| &program.values[value]);
    path.find(|info| info.uses != 1 || info.reads.is_some()).is_some_and(|info| info.uses == 1)
}

/// A term that has the bytes of a value from one load of just those.
fn regather(program: &mut Program, memory: &mut Memory, value: Value) -> Option<(&'static str, Id)> {
    let op = program.function[value].op;
    let ty = program.function[value].ty;
    let bytes = trace(program, value, Depth::Whole);
    let first = sources(&bytes).next().filter(|&first| first != value)?;
    let is_single = sources(&bytes).all(|source| source == first);
    let span = span(program, &bytes, |load| program.values[load].reads.is_some());
    let name = match (&span, op) {
        (Some(span), _) if span.loads.len() > 1 => COMBINE_LOADS,
        (Some(span), Op::Bitcast) if span.size == program.function[first].ty.bytes() as usize => LOAD_AS_CAST,
        (Some(span), _) if span.size < program.function[first].ty.bytes() as usize => {
            if program.function[first].ty.is_vector() { LOAD_LANE } else { NARROW_LOAD }
        }
        // A byte swap that is written out, or a lane that was just put in.
        (_, Op::Or) if is_single => {
            return Some((program.graph.ledger.allowed(GATHER_BYTES)?, assemble(program, &bytes, ty)?));
        }
        (_, Op::ExtractLane) if is_single && first != program.function[value].args[0] => {
            return Some((program.graph.ledger.allowed(GATHER_BYTES)?, assemble(program, &bytes, ty)?));
        }
        _ => return None,
    };
    let name = program.graph.ledger.allowed(name)?;
    let span = span?;
    let bytes = reload(program, memory, &span, &bytes, ty)?;
    Some((name, assemble(program, &bytes, ty)?))
}

/// The bits of a value from number `start` up, extended with their sign.
fn narrow_signed(
    program: &mut Program,
    memory: &mut Memory,
    ty: Type,
    value: Value,
    start: u64,
) -> Option<(&'static str, Id)> {
    if !start.is_multiple_of(8)
        || !program.target.has_bytes(program.function[value].ty)
        || !comes_from_load(program, value)
    {
        return None;
    }
    let name = program.graph.ledger.allowed(NARROW_SIGNED_LOAD)?;
    let whole = trace(program, value, Depth::Whole);
    let bytes = &whole[(start / 8) as usize..];
    let span = span(program, bytes, |load| program.values[load].reads.is_some())?;
    if span.size != bytes.len() || span.size >= program.function[span.loads[0]].ty.bytes() as usize {
        return None;
    }
    let bytes = reload(program, memory, &span, bytes, integer(span.size))?;
    let piece = assemble(program, &bytes, integer(span.size))?;
    Some((name, program.graph.resize(Op::SExt, piece, ty)))
}

/// `load & mask` against zero, where the mask lies in one byte.
fn narrow_test(program: &mut Program, memory: &mut Memory, test: Op, masked: Value) -> Option<(&'static str, Id)> {
    let and = Some(&program.function[masked]).filter(|and| and.op == Op::And && program.values[masked].uses == 1)?;
    let load = and.args[0];
    let mask = program.function.as_const(and.args[1])?;
    let name = program.graph.ledger.allowed(NARROW_TEST)?;
    let at = mask.checked_ilog2()? as usize / 8;
    let is_fit = mask.trailing_zeros() as usize / 8 == at && program.values[load].uses == 1;
    let byte = narrow(program, memory, load, at..at + 1, is_fit)?;
    let args = [program.graph.with_number(Op::And, byte, mask >> (8 * at)), program.graph.constant(Type::I8, 0)];
    Some((name, program.graph.op(test, Type::I1, &args)))
}

/// A load of some of the bytes of another, which are counted from the least significant.
pub(super) fn narrow(
    program: &mut Program,
    memory: &mut Memory,
    load: Value,
    range: std::ops::Range<usize>,
    is_fit: bool,
) -> Option<Id> {
    let ty = program.function[load].ty;
    if !is_fit || program.values[load].reads.is_none() || range.len() >= ty.bytes() as usize {
        return None;
    }
    let bytes = &own_bytes(load, ty)[range.clone()];
    let narrow = integer(range.len());
    let bytes = reload(program, memory, &span(program, bytes, |_| true)?, bytes, narrow)?;
    assemble(program, &bytes, narrow)
}

/// Whether two accesses may become one, as far as telling their faults apart goes.
pub(super) fn may_join(program: &Program, a: Value, b: Value) -> bool {
    !program.options.locates_faults() || program.function.fault_alike(a, b)
}

/// How far into its load's memory a byte lies.
pub(super) fn offset_of(program: &Program, load: Value, index: u8) -> u32 {
    if program.target.big_endian { program.function[load].ty.bytes() - 1 - u32::from(index) } else { index.into() }
}

/// The memory that the variable bytes come from, if all are from acceptable loads of one block and leave no gap.
pub(super) fn span(program: &Program, bytes: &[Byte], accepts: impl Fn(Value) -> bool) -> Option<Span> {
    let mut loads: SmallVec<[Value; 8]> = SmallVec::new();
    let mut offsets: SmallVec<[(i64, Value, u32); 16]> = SmallVec::new();
    let mut origin = None;
    for &byte in bytes {
        let Byte::Of(load, index) = byte else { continue };
        if !loads.contains(&load) {
            loads.push(Some(load).filter(|&load| accepts(load))?);
        }
        let address = Address::of(program.function, program.function[load].args[0]);
        let within = offset_of(program, load, index);
        offsets.push((address.after(*origin.get_or_insert(address))?.checked_add(within.into())?, load, within));
    }
    offsets.sort_unstable();
    offsets.dedup_by_key(|(offset, ..)| *offset);
    sort_by_key(&mut loads, |&load| program.values[load].point.position);
    // The offsets are now distinct and in order, so there is no gap if the last is as far from the first as their
    // number says.
    let &(start, lowest, within) = offsets.first()?;
    let origin = origin?;
    let size = offsets.len();
    let is_together = loads.iter().all(|&load| {
        program.values[load].point.block == program.values[lowest].point.block && may_join(program, load, lowest)
    });
    let address = Address { offset: origin.offset.wrapping_add(start), ..origin };
    (is_together && size.is_power_of_two() && offsets[size - 1].0.checked_sub(start)? == size as i64 - 1)
        .then_some(Span { loads, lowest: (lowest, within), address, size })
}

/// The bytes, taken from one load that stands by the first of the span's. All must read one state.
pub(super) fn reload(
    program: &mut Program,
    memory: &mut Memory,
    span: &Span,
    bytes: &[Byte],
    ty: Type,
) -> Option<Bytes> {
    span.loads.iter().for_each(|&load| _ = version_read(program, memory, load));
    let first = span.loads[0];
    let info = program.values[span.loads[0]];
    let differs = |&&load: &&Value| {
        let other = &program.values[load];
        other.reads != info.reads || other.point.call_region != info.point.call_region || other.faults != info.faults
    };
    if let Some(&other) = span.loads.iter().find(differs) {
        let line = program.function[first].origin.line;
        let note = || format!("not combined with the load at line {line}: memory may be written between them");
        program.graph.ledger.note(program.function[other].origin, note);
        return None;
    }
    // The later loads move up to the first.
    for &later in &span.loads[1..] {
        let moved = (program.function[later].origin, &Effect::Read(memory.aliasing.location(program.function, later)));
        if !memory.checker.allows(
            &mut memory.aliasing,
            moved,
            memory.history.between(info.clock, program.values[later].clock),
        ) {
            return None;
        }
    }
    let (load, bytes) = load_span(program, span, first, bytes, ty)?;
    let state = program.graph.state(info.reads?);
    let address = program.enter(program.function[load].args[0]);
    let class = program.graph.load(state, address, program.function[load].ty);
    program.stand_for(class, load);
    program.values[load].reads = info.reads;
    program.values[load].clock = info.clock;
    program.values[load].faults = info.faults;
    Some(bytes)
}

/// Loads a span just before `anchor`, one of its loads, and gives the bytes as those of the new load.
pub(super) fn load_span(
    program: &mut Program,
    span: &Span,
    anchor: Value,
    bytes: &[Byte],
    ty: Type,
) -> Option<(Value, Bytes)> {
    let index_of = |program: &Program, load: Value, index: u8| {
        let start = Address::of(program.function, program.function[load].args[0]).after(span.address).unwrap_or(0);
        let offset = (start + i64::from(offset_of(program, load, index))) as usize;
        (if program.target.big_endian { span.size - 1 - offset } else { offset }) as u8
    };
    // If the bytes are wanted just as they lie, the load can have the wanted type at once.
    let is_own = |(at, &byte): (usize, &Byte)| matches!(byte, Byte::Of(load, index) if usize::from(index_of(program, load, index)) == at);
    let ty = if bytes.iter().enumerate().all(is_own) { ty } else { integer(span.size) };

    let mut access = program.piece(program.function[span.lowest.0].op.access()?, span.lowest.1, span.address);
    for other in span.loads.iter().filter_map(|&load| program.function[load].op.access()) {
        access = Tags::of(other).restrict(access);
        access.flags &= other.flags;
    }
    if !program.target.is_fast(ty, access) {
        return None;
    }
    // The address is made from one that is known to exist at the anchor.
    let is_earlier = program.values[span.lowest.0].point.position < program.values[anchor].point.position;
    let near = program.function[if is_earlier { span.lowest.0 } else { anchor }].args[0];
    let distance = span.address.after(Address::of(program.function, near))?;
    let near = program.enter(near);
    let address = program.graph.with_number(Op::PtrAdd, near, distance as u64);
    let address = extract::compute_before(program, address, anchor)?;
    let place = program.values[anchor].point.before();
    let origin = program.function[anchor].origin;
    let new = program.make(Op::Load(access), ty, &[address], place, origin);
    program.inserted.push(new);
    let moved = |&byte: &Byte| {
        if let Byte::Of(load, index) = byte { Byte::Of(new, index_of(program, load, index)) } else { byte }
    };
    Some((new, bytes.iter().map(moved).collect()))
}
