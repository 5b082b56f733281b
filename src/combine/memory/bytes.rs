//! Values as lists of bytes, each a constant or a byte of another value. Forwarding, narrowing, combining and merging
//! all take values apart in this way, pick or reorder bytes, and put a term together from them.

use egg::Id;
use smallvec::SmallVec;

use crate::combine::language::word;
use crate::combine::program::Program;
use crate::ir::{Op, Type, Value};

/// How many instructions one trace may look at.
const MAX_TRACED: u32 = 48;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(in crate::combine) enum Byte {
    Constant(u8),
    Of(Value, u8),
}

pub(super) const ZERO: Byte = Byte::Constant(0);

/// The least significant byte first; for a vector, lane 0 first.
pub(in crate::combine) type Bytes = SmallVec<[Byte; 16]>;

/// How far a trace goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Depth {
    /// Through what takes a piece of one value.
    Pieces,
    /// Also through what puts several together.
    Whole,
}

pub(super) fn own_bytes(value: Value, ty: Type) -> Bytes {
    (0..ty.bytes() as u8).map(|index| Byte::Of(value, index)).collect()
}

pub(super) fn as_constant(bytes: &[Byte]) -> Option<SmallVec<[u8; 16]>> {
    bytes.iter().map(|byte| if let Byte::Constant(bits) = *byte { Some(bits) } else { None }).collect()
}

/// The value of each byte that is no constant.
pub(super) fn sources(bytes: &[Byte]) -> impl Iterator<Item = Value> {
    bytes.iter().filter_map(|byte| if let Byte::Of(source, _) = *byte { Some(source) } else { None })
}

/// The integer type of this many bytes.
pub(super) fn integer(bytes: usize) -> Type {
    Type::int(8 * bytes as u32)
}

/// For a value whose type `has_bytes`.
pub(super) fn trace(program: &Program, value: Value, depth: Depth) -> Bytes {
    trace_within(program, value, depth, &mut MAX_TRACED.clone())
}

fn trace_within(program: &Program, value: Value, depth: Depth, budget: &mut u32) -> Bytes {
    let ty = program.function[value].ty;
    let mut bytes = look_through(program, value, depth, budget).unwrap_or_else(|| own_bytes(value, ty));
    if depth == Depth::Whole && word(ty).is_some() {
        let maybe = program.known(value).maybe().to_le_bytes();
        bytes.iter_mut().zip(maybe).filter(|(_, maybe)| *maybe == 0).for_each(|(byte, _)| *byte = ZERO);
    }
    bytes
}

fn look_through(program: &Program, value: Value, depth: Depth, budget: &mut u32) -> Option<Bytes> {
    let inst = &program.function[value];
    let size = inst.ty.bytes() as usize;
    let lane = inst.ty.lane().bytes() as usize;
    match inst.op {
        Op::Const(bits) => return Some(bits.to_le_bytes()[..size].iter().copied().map(Byte::Constant).collect()),
        Op::Bytes(id) => return Some(program.function.bytes[id].iter().copied().map(Byte::Constant).collect()),
        _ => *budget = budget.checked_sub(1)?,
    }
    let number = |index: usize| program.function.as_const(inst.args[index]).map(|number| number as usize);
    let mut operand = |index: usize| {
        let operand =
            Some(inst.args[index]).filter(|&operand| program.target.has_bytes(program.function[operand].ty))?;
        Some(trace_within(program, operand, depth, budget))
    };
    let is_scalar = !inst.ty.is_vector();
    let is_whole = depth == Depth::Whole;
    let own = |index: usize| Byte::Of(value, index as u8);
    Some(match inst.op {
        Op::Bitcast => operand(0)?,
        Op::Trunc if is_scalar => operand(0)?[..size].into(),
        Op::ZExt | Op::SExt if is_scalar => {
            let low = operand(0)?;
            (0..size)
                .map(|at| low.get(at).copied().unwrap_or(if inst.op == Op::ZExt { ZERO } else { own(at) }))
                .collect()
        }
        Op::LShr | Op::AShr | Op::Shl | Op::RotL
            if is_scalar && (is_whole || matches!(inst.op, Op::LShr | Op::AShr)) =>
        {
            let count = number(1).filter(|count| count % 8 == 0)? / 8 % size;
            let from = operand(0)?;
            let byte = |at: usize| match inst.op {
                Op::LShr => from.get(at + count).copied().unwrap_or(ZERO),
                Op::AShr => from.get(at + count).copied().unwrap_or(own(at)),
                Op::Shl if at < count => ZERO,
                _ => from[(at + size - count) % size],
            };
            (0..size).map(byte).collect()
        }
        Op::Bswap if is_scalar && is_whole => operand(0)?.into_iter().rev().collect(),
        Op::Add if !joins_bits(program, value) => return None,
        Op::And | Op::Or | Op::Xor | Op::Add
            if is_whole && inst.args.iter().any(|&arg| may_pass_bytes(program, inst.op, arg)) =>
        {
            let neutral = if inst.op == Op::And { Byte::Constant(0xff) } else { ZERO };
            let byte = |(at, (a, b))| match () {
                () if a == neutral => b,
                () if b == neutral => a,
                () if inst.op == Op::And && b == ZERO => b,
                () if inst.op == Op::Or && b == Byte::Constant(0xff) => b,
                () => own(at),
            };
            operand(0)?.into_iter().zip(operand(1)?).enumerate().map(byte).collect()
        }
        Op::ExtractLane if program.function[inst.args[0]].ty.lane() == inst.ty => {
            let index = number(1)?;
            let vector = operand(0)?;
            vector[index % (vector.len() / size) * size..][..size].into()
        }
        Op::InsertLane if is_whole && program.function[inst.args[1]].ty == inst.ty.lane() => {
            let index = number(2)?;
            let mut vector = operand(0)?;
            vector[index % (size / lane) * lane..][..lane].copy_from_slice(&operand(1)?);
            vector
        }
        Op::Splat if is_whole && program.function[inst.args[0]].ty == inst.ty.lane() => {
            operand(0)?.into_iter().cycle().take(size).collect()
        }
        Op::Shuffle(mask) if is_whole => {
            let mut both = operand(0)?;
            both.extend(operand(1)?);
            let from = |at: usize| usize::try_from(program.function.masks[mask][at / lane]).ok();
            (0..size).map(|at| from(at).map_or(own(at), |index| both[index * lane + at % lane])).collect()
        }
        _ => return None,
    })
}

/// Whether no bit can be set in both operands, so that `or`, `xor` and `add` all give the same.
pub(super) fn joins_bits(program: &Program, value: Value) -> bool {
    let inst = &program.function[value];
    word(inst.ty).is_some() && program.known(inst.args[0]).maybe() & program.known(inst.args[1]).maybe() == 0
}

/// Whether an operand may have a byte with which a bitwise operation leaves the other's as it is.
fn may_pass_bytes(program: &Program, op: Op, operand: Value) -> bool {
    let inst = &program.function[operand];
    let maybe = program.known(operand).maybe().to_le_bytes();
    inst.op.is_leaf() || (op != Op::And && maybe.iter().take(inst.ty.bytes() as usize).any(|&byte| byte == 0))
}

/// The same bits as another type of the same size.
pub(super) fn convert(program: &mut Program, class: Id, to: Type) -> Option<Id> {
    let from = program.graph.ty(class);
    if from == to {
        return Some(class);
    }
    if [from, to].iter().any(|&ty| ty.is_pointer() && ty != Type::PTR) {
        return None;
    }
    let class = if from == Type::PTR { program.graph.op(Op::PtrToInt, Type::I64, &[class]) } else { class };
    let bits = if to == Type::PTR { Type::I64 } else { to };
    let class = if program.graph.ty(class) == bits { class } else { program.graph.op(Op::Bitcast, bits, &[class]) };
    Some(if to == Type::PTR { program.graph.op(Op::IntToPtr, to, &[class]) } else { class })
}

/// A term of type `ty` that has these bytes.
pub(super) fn assemble(program: &mut Program, bytes: &[Byte], ty: Type) -> Option<Id> {
    if let Byte::Of(source, 0) = bytes[0]
        && *bytes == *own_bytes(source, program.function[source].ty)
    {
        let class = program.enter(source);
        return convert(program, class, ty);
    }
    if bytes.len() > 8 {
        let constant = program.function.constant_from_bytes(ty, &as_constant(bytes)?);
        program.adopt(constant);
        return Some(program.enter(constant));
    }
    let int = integer(bytes.len());
    let mut terms = None;
    let mut constant = 0;
    let mut at = 0;
    while at < bytes.len() {
        let (source, first) = match bytes[at] {
            Byte::Constant(bits) => {
                constant |= u64::from(bits) << (8 * at);
                at += 1;
                continue;
            }
            Byte::Of(source, first) => (source, first),
        };
        let run = |step: i8| {
            let expected = (0..).map(|count: i8| Byte::Of(source, first.wrapping_add_signed(step * count)));
            bytes[at..].iter().zip(expected).take_while(|(byte, expected)| *byte == expected).count()
        };
        let rising = run(1);
        let falling = 1 << run(-1).ilog2();
        let piece = if falling > 1 {
            let piece = cut(program, source, usize::from(first) + 1 - falling, falling, integer(falling), true)?;
            let rotates = falling == 2 && program.target.legal.has_op(Op::RotL, Type::I16);
            let swapped = if rotates {
                program.graph.with_number(Op::RotL, piece, 8)
            } else {
                program.graph.op(Op::Bswap, integer(falling), &[piece])
            };
            program.graph.resize(Op::ZExt, swapped, int)
        } else {
            cut(program, source, first.into(), rising, int, at + rising == bytes.len())?
        };
        let placed = program.graph.with_number(Op::Shl, piece, 8 * at as u64);
        terms = Some(terms.map_or(placed, |terms| program.graph.op(Op::Or, int, &[terms, placed])));
        at += rising.max(falling);
    }
    let class = match terms {
        Some(terms) => program.graph.with_number(Op::Or, terms, constant),
        None => program.graph.constant(int, constant),
    };
    convert(program, class, ty)
}

/// Some bytes of a value, as the low ones of an integer. The others are zero, unless they do not matter.
fn cut(
    program: &mut Program,
    source: Value,
    mut start: usize,
    count: usize,
    ty: Type,
    rest_is_ignored: bool,
) -> Option<Id> {
    let mut class = program.enter(source);
    let from = program.function[source].ty;
    let mut size = from.bytes() as usize;
    if size > 8 {
        let lane = (from.lane().bytes() as usize).max(count.next_power_of_two());
        if start % lane + count > lane {
            return None;
        }
        let lanes = if lane == from.lane().bytes() as usize { from } else { integer(lane).by((size / lane) as u32) };
        let args = [convert(program, class, lanes)?, program.graph.constant(Type::I64, (start / lane) as u64)];
        class = program.graph.op(Op::ExtractLane, lanes.lane(), &args);
        size = lane;
        start %= lane;
    }
    let whole = convert(program, class, integer(size))?;
    let shifted = program.graph.with_number(Op::LShr, whole, 8 * start as u64);
    let piece = program.graph.resize(Op::ZExt, shifted, ty);
    let is_clean = rest_is_ignored || start + count == size;
    Some(if is_clean { piece } else { program.graph.with_number(Op::And, piece, (1 << (8 * count)) - 1) })
}
