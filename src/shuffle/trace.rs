//! What the values of one block hold, and which of their bytes anybody looks at.
//!
//! A *move* is a vector whose bytes are all constants or bytes of other values. Bitcasts between vectors change no
//! byte, so a value stands for all its casts. Nothing is traced into another block, since that could bring work back
//! into a loop.

use smallvec::SmallVec;

use super::bytes::{Byte, Bytes, MAX_SIZE, low_bits, sourced};
use super::table::{Arithmetic, Control, Mover, Pick, Reads, VectorTable};
use crate::ir::hash::{Map, Set};
use crate::ir::{AccessFlags, Attributes, Function, Inst, Module, Op, Type, Value};

/// How many scalar operations are looked through on the way to a lane or a load.
const SCALAR_DEPTH: u32 = 6;

/// How far a move is traced.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Depth {
    /// To its operands. A chain of insertions counts as one move.
    Operands,
    /// Through the moves that nothing else uses.
    Private,
    Whole,
}

#[derive(Default)]
pub(super) struct Fact {
    /// For a move, its bytes at each `Depth`.
    moved: Option<Box<[Bytes; 3]>>,
    /// It is a move only since other bytes of its operands are zero.
    pub relies_on_zeros: bool,
    /// How many effects come before it. Loads of one epoch see the same memory.
    pub epoch: u32,
    pub is_live: bool,
    /// How many instructions use it, apart from extractions.
    pub uses: u32,
    /// The last of those in the walk backwards.
    pub user: Option<Value>,
    /// Something that is no move needs it in a register.
    pub is_pinned: bool,
    pub is_extracted: bool,
    /// Its bytes reach more than one user, by way of any moves.
    pub is_shared: bool,
    /// A bit for each byte that is looked at.
    pub demanded: u64,
}

pub(super) struct Traces<'a> {
    pub table: &'a VectorTable,
    pub module: &'a Module,
    /// Without it, only shuffles are moves, and each stands alone.
    pub optimizes: bool,
    pub is_thorough: bool,
    pub reshapes_loads: bool,
    /// The values that are used outside their block.
    pub escaping: Set<Value>,
    pub positions: Map<Value, usize>,
    pub facts: Vec<Fact>,
}

/// Whether values of this type are taken apart.
pub(super) fn has_bytes(ty: Type) -> bool {
    [Type::I8, Type::I16, Type::I32, Type::I64, Type::F32, Type::F64].contains(&ty.lane())
        && ty.bytes() as usize <= MAX_SIZE
}

pub(super) fn own_bytes(function: &Function, value: Value) -> Bytes {
    let size = function[value].ty.bytes() as usize;
    match function[value].op {
        Op::Undef => Bytes::from_elem(Byte::Any, size),
        Op::Const(bits) => bits.to_le_bytes()[..size].iter().copied().map(Byte::Constant).collect(),
        Op::Bytes(id) => function.bytes[id].iter().copied().map(Byte::Constant).collect(),
        _ => (0..size as u16).map(|offset| Byte::Of(value, offset)).collect(),
    }
}

/// The bytes of the lane that an extraction or insertion names.
pub(super) fn lane_range(function: &Function, inst: &Inst) -> Option<std::ops::Range<usize>> {
    let ty = function[inst.args[0]].ty;
    let lane = function.as_const(*inst.args.last()?)? % u64::from(ty.lanes());
    let size = ty.lane().bytes() as usize;
    has_bytes(ty).then(|| lane as usize * size..(lane as usize + 1) * size)
}

impl<'a> Traces<'a> {
    pub fn analyze(&mut self, function: &Function, insts: &[Value]) {
        self.positions.clear();
        self.facts.clear();
        let mut epoch = 0;
        for (position, &value) in insts.iter().enumerate() {
            let mut fact = Fact { epoch, ..Fact::default() };
            if let Some(bytes) = self.step(function, value, &mut fact.relies_on_zeros) {
                let whole = self.expand(function, &bytes, Depth::Whole);
                fact.moved = Some(Box::new([bytes, Bytes::new(), whole]));
            }
            epoch += u32::from(function[value].op.has_effect());
            self.positions.insert(value, position);
            self.facts.push(fact);
        }
        for (position, &value) in insts.iter().enumerate().rev() {
            self.demand_operands(function, position, value);
        }
        for (position, &value) in insts.iter().enumerate() {
            let Some(mut moved) = self.facts[position].moved.take() else { continue };
            moved[Depth::Private as usize] = self.expand(function, &moved[0], Depth::Private);
            let before = self.uncast(function, function[value].args[0]);
            if self.is_link(function, before) {
                let earlier = self.moved(before, Depth::Operands).expect("a link is a move");
                for byte in &mut moved[0] {
                    if let Byte::Of(source, offset) = *byte
                        && source == before
                    {
                        *byte = earlier[usize::from(offset)];
                    }
                }
            }
            self.facts[position].moved = Some(moved);
        }
    }

    pub fn fact(&self, value: Value) -> Option<&Fact> {
        self.positions.get(&value).map(|&position| &self.facts[position])
    }

    pub fn moved(&self, value: Value, depth: Depth) -> Option<&Bytes> {
        Some(&self.fact(value)?.moved.as_ref()?[depth as usize])
    }

    /// Whether this is a move that goes if its one user does not need it.
    pub fn is_private(&self, value: Value) -> bool {
        self.fact(value).is_some_and(|fact| fact.moved.is_some() && fact.uses <= 1 && !fact.is_pinned)
    }

    /// Whether this is only a step on the way to one other move.
    pub fn is_inner(&self, value: Value) -> bool {
        self.is_private(value) && self.fact(value).is_some_and(|fact| !fact.is_extracted)
    }

    /// Whether this is an insertion that only the next one uses.
    pub fn is_link(&self, function: &Function, value: Value) -> bool {
        let user = self.fact(value).and_then(|fact| fact.user);
        function[value].op == Op::InsertLane
            && self.is_inner(value)
            && user.is_some_and(|user| function[user].op == Op::InsertLane)
    }

    /// Whether this is a load of the block that may give way to others.
    pub fn is_memory(&self, function: &Function, value: Value) -> bool {
        let is_plain = matches!(function[value].op, Op::Load(access)
            if access.is_simple() && (access.flags - AccessFlags::INVARIANT).is_empty());
        is_plain && self.reshapes_loads && self.positions.contains_key(&value)
    }

    fn is_cast(&self, function: &Function, value: Value) -> bool {
        let inst = &function[value];
        let is_traced = |ty: Type| ty.is_vector() && has_bytes(ty);
        inst.op == Op::Bitcast
            && is_traced(inst.ty)
            && is_traced(function[inst.args[0]].ty)
            && self.positions.contains_key(&value)
    }

    pub fn uncast(&self, function: &Function, mut value: Value) -> Value {
        while self.is_cast(function, value) {
            value = function[value].args[0];
        }
        value
    }

    /// The bytes of any value, traced through all moves.
    pub fn whole(&self, function: &Function, value: Value) -> Bytes {
        self.expand(function, &own_bytes(function, self.uncast(function, value)), Depth::Whole)
    }

    fn expand(&self, function: &Function, bytes: &Bytes, depth: Depth) -> Bytes {
        let mut expanded = bytes.clone();
        let mut last: Option<(Value, Bytes)> = None;
        for (at, source, offset) in sourced(bytes) {
            if last.as_ref().is_none_or(|(known, _)| *known != source) {
                last = Some((source, self.behind(function, source, depth, SCALAR_DEPTH)));
            }
            expanded[at] = last.as_ref().map_or(Byte::Any, |(_, bytes)| bytes[offset]);
        }
        expanded
    }

    /// The bytes of a value, as one that uses it sees them at this depth.
    fn behind(&self, function: &Function, value: Value, depth: Depth, steps: u32) -> Bytes {
        let traced = match function[value].ty.is_vector() {
            true if depth == Depth::Whole && steps > 0 && self.positions.contains_key(&value) => {
                self.moved(value, depth).cloned().or_else(|| self.extension(function, value, steps - 1))
            }
            true if depth == Depth::Whole || self.is_private(value) => self.moved(value, depth).cloned(),
            false if steps > 0 && self.positions.contains_key(&value) => self.scalar(function, value, depth, steps - 1),
            _ => None,
        };
        traced.unwrap_or_else(|| own_bytes(function, value))
    }

    /// A signed extension is no move, but it has the bytes of its operand.
    fn extension(&self, function: &Function, value: Value, steps: u32) -> Option<Bytes> {
        let &Arithmetic { lane, reads: Reads::Extended(size), .. } = self.arithmetic(function[value].op)? else {
            return None;
        };
        let operand = Some(function[value].args[0]).filter(|&operand| has_bytes(function[operand].ty))?;
        let narrow = self.behind(function, self.uncast(function, operand), Depth::Whole, steps);
        let mut bytes = own_bytes(function, value);
        bytes
            .chunks_mut(lane)
            .zip(narrow.chunks_exact(size))
            .for_each(|(wide, narrow)| wide[..size].copy_from_slice(narrow));
        Some(bytes)
    }

    fn scalar(&self, function: &Function, value: Value, depth: Depth, steps: u32) -> Option<Bytes> {
        let inst = &function[value];
        let size = inst.ty.bytes() as usize;
        let first = inst.args.first().copied().filter(|&first| has_bytes(function[first].ty))?;
        let operand = || self.behind(function, self.uncast(function, first), depth, steps);
        let number = inst.args.get(1).and_then(|&arg| function.as_const(arg));
        let (mut bytes, skipped) = match (inst.op, number) {
            (Op::ExtractLane, _) => return Some(operand()[lane_range(function, inst)?].into()),
            (Op::Bitcast | Op::Trunc | Op::ZExt, _) => (operand(), 0),
            (Op::SExt, _) => {
                let low = operand();
                (low.iter().chain(&own_bytes(function, value)[low.len()..]).copied().collect(), 0)
            }
            (Op::LShr, Some(count)) if count % 8 == 0 => (operand(), count as usize / 8 % size),
            (Op::And, Some(_)) => (masked(operand(), &own_bytes(function, inst.args[1]), 0xff)?, 0),
            _ => return None,
        };
        bytes.drain(..skipped);
        bytes.resize(size, Byte::Constant(0));
        // Within an integer register, bytes are best moved by integer instructions.
        let stays = |(at, source, offset): (usize, Value, usize)| {
            let ty = function[source].ty;
            at == offset || ty.is_vector() || ty.is_float() || self.is_memory(function, source)
        };
        let is_worthwhile = sourced(&bytes).all(stays);
        is_worthwhile.then_some(bytes)
    }

    /// The bytes of a move in terms of its operands.
    fn step(&self, function: &Function, value: Value, relies_on_zeros: &mut bool) -> Option<Bytes> {
        let inst = &function[value];
        let is_traced = inst.ty.is_vector() && has_bytes(inst.ty) && inst.op.is_pure();
        if !is_traced || !inst.args.iter().all(|&arg| has_bytes(function[arg].ty)) {
            return None;
        }
        let operand = |index: usize| own_bytes(function, self.uncast(function, inst.args[index]));
        let size = inst.ty.bytes() as usize;
        let lane = inst.ty.lane().bytes() as usize;
        match inst.op {
            Op::Shuffle(mask) => {
                let both = [operand(0), operand(1)].concat();
                let from = |at: usize| usize::try_from(function.masks[mask][at / lane]).ok();
                Some((0..size).map(|at| from(at).map_or(Byte::Any, |from| both[from * lane + at % lane])).collect())
            }
            _ if !self.optimizes => None,
            Op::Splat => Some(operand(0).into_iter().cycle().take(size).collect()),
            Op::InsertLane => {
                let mut bytes = operand(0);
                bytes[lane_range(function, inst)?].copy_from_slice(&operand(1));
                Some(bytes)
            }
            Op::Select if function[inst.args[0]].ty.bytes() as usize == size => {
                let sides = operand(1).into_iter().zip(operand(2));
                let choose = |(test, (then, otherwise))| match test {
                    Byte::Constant(0xff) => Some(then),
                    Byte::Constant(0) => Some(otherwise),
                    _ => None,
                };
                operand(0).into_iter().zip(sides).map(choose).collect()
            }
            Op::And | Op::Or | Op::Xor | Op::Add => {
                let neutral = if inst.op == Op::And { 0xff } else { 0 };
                let [a, b] = [0, 1].map(|index| self.uncast(function, inst.args[index]));
                if matches!(inst.op, Op::And | Op::Or) && matches!(function[b].op, Op::Bytes(_)) {
                    return masked(operand(0), &operand(1), neutral);
                }
                *relies_on_zeros = true;
                let known = [self.moved(a, Depth::Whole)?, self.moved(b, Depth::Whole)?];
                // An undefined byte of a sum could still carry into the next.
                let is_neutral = |byte: Byte<Value>| byte == Byte::Constant(neutral);
                let pass = |at: usize| match () {
                    () if is_neutral(known[1][at]) => Some(Byte::Of(a, at as u16)),
                    () if is_neutral(known[0][at]) => Some(Byte::Of(b, at as u16)),
                    () => (known[0][at] == Byte::Any && known[1][at] == Byte::Any && inst.op != Op::Add)
                        .then_some(Byte::Any),
                };
                (0..size).map(pass).collect()
            }
            Op::Machine(row) => {
                let mover = self.table.movers.iter().find(|mover| mover.number == row && mover.size == size)?;
                self.through_mover(function, inst, mover, relies_on_zeros)
            }
            _ => None,
        }
    }

    fn through_mover(&self, function: &Function, inst: &Inst, mover: &Mover, relies: &mut bool) -> Option<Bytes> {
        let control = self.whole(function, *inst.args.last()?);
        let operands: SmallVec<[Bytes; 2]> =
            inst.args.iter().take(2).map(|&arg| own_bytes(function, self.uncast(function, arg))).collect();
        let mut known = None;
        let mut bytes = Bytes::new();
        // A control that is computed has to stay, however much is known of it.
        let is_given = function[self.uncast(function, *inst.args.last()?)].op.is_leaf();
        for lane in 0..mover.lanes() {
            let choice = match mover.control {
                Control::None => Byte::Constant(0),
                Control::Number { .. } => control[0],
                Control::Places if is_given => control[lane * mover.lane],
                Control::Mask if is_given => control[(lane + 1) * mover.lane - 1],
                _ => return None,
            };
            let Byte::Constant(choice) = choice else { return None };
            let (operand, at) = match mover.pick(choice, lane) {
                Pick::Lane(operand, at) => (operand, at),
                Pick::BesideZero([own, (operand, at)]) => {
                    let known: &[Bytes; 2] =
                        known.get_or_insert_with(|| [0, 1].map(|index| self.whole(function, inst.args[index])));
                    if known[operand][at * mover.lane..][..mover.lane].iter().any(|&byte| byte != Byte::Constant(0)) {
                        return None;
                    }
                    *relies = true;
                    own
                }
                Pick::Constant(bits) => {
                    bytes.extend(std::iter::repeat_n(Byte::Constant(bits), mover.lane));
                    continue;
                }
                Pick::Unknown => return None,
            };
            bytes.extend_from_slice(operands[operand].get(at * mover.lane..(at + 1) * mover.lane)?);
        }
        Some(bytes)
    }

    pub fn arithmetic(&self, op: Op) -> Option<&'a Arithmetic> {
        let Op::Machine(row) = op else { return None };
        self.table.arithmetic.iter().find(|known| known.number == row)
    }

    /// The size of the lanes, if each is computed from the same lane of the vector operands alone. In a strict function
    /// none is, since any lane may raise a flag.
    pub fn lane_size(&self, function: &Function, inst: &Inst) -> Option<usize> {
        let is_alike = |ty: Type| !ty.is_vector() || (has_bytes(ty) && ty.bytes() == inst.ty.bytes());
        if !inst.ty.is_vector()
            || !has_bytes(inst.ty)
            || !inst.op.is_pure()
            || function.attributes.contains(Attributes::STRICT_FP)
            || !inst.args.iter().all(|&arg| is_alike(function[arg].ty))
        {
            return None;
        }
        let has_same_lanes =
            |&arg: &Value| !function[arg].ty.is_vector() || function[arg].ty.lanes() == inst.ty.lanes();
        match inst.op {
            Op::Machine(_) => {
                let known = self.arithmetic(inst.op)?;
                let is_counted = known.reads == Reads::Shifted && !function[inst.args[1]].ty.is_vector();
                (is_counted || matches!(known.reads, Reads::Same(_))).then_some(known.lane)
            }
            Op::Shuffle(_) | Op::Splat | Op::InsertLane | Op::Bitcast => None,
            op => (!op.may_trap() && inst.args.iter().all(has_same_lanes)).then(|| inst.ty.lane().bytes() as usize),
        }
    }

    /// The bytes of an operand that the demanded bytes of its user depend on.
    fn demand_on(&self, function: &Function, position: usize, inst: &Inst, index: usize) -> u64 {
        let fact = &self.facts[position];
        let lanes = |size: usize| {
            (0..inst.ty.bytes() as usize / size)
                .filter(move |lane| fact.demanded >> (lane * size) & low_bits(size) != 0)
        };
        match (&fact.moved, inst.op) {
            _ if !self.optimizes => u64::MAX,
            (Some(moved), _) if !fact.relies_on_zeros => {
                let operand = self.uncast(function, inst.args[index]);
                let read =
                    sourced(&moved[0]).filter(|&(at, source, _)| source == operand && fact.demanded >> at & 1 != 0);
                read.fold(0, |set, (_, _, offset)| set | 1 << offset)
            }
            (_, Op::ExtractLane) => {
                lane_range(function, inst).map_or(u64::MAX, |lane| low_bits(lane.len()) << lane.start)
            }
            (_, op) if let Some(known) = self.arithmetic(op) => {
                match function.attributes.contains(Attributes::STRICT_FP) {
                    true => u64::MAX,
                    false => lanes(known.lane).fold(0, |set, lane| set | known.read_by(index, lane)),
                }
            }
            (_, op) => match self.lane_size(function, inst) {
                Some(_) if matches!(op, Op::And | Op::Or | Op::Xor) => fact.demanded,
                Some(size) => lanes(size).fold(0, |set, lane| set | low_bits(size) << (lane * size)),
                None => u64::MAX,
            },
        }
    }

    fn demand_operands(&mut self, function: &Function, position: usize, value: Value) {
        let inst = &function[value];
        let escapes = self.escaping.contains(&value) || !self.optimizes;
        if escapes && let Some(&own) = self.positions.get(&self.uncast(function, value)) {
            let fact = &mut self.facts[own];
            (fact.is_live, fact.is_pinned, fact.demanded) = (true, true, u64::MAX);
            fact.uses += 1;
        }
        self.facts[position].is_live |= inst.op.has_effect();
        if !self.facts[position].is_live || self.is_cast(function, value) {
            return;
        }
        let is_move = self.facts[position].moved.is_some();
        let passes_on = is_move && self.facts[position].is_shared;
        for (index, &arg) in inst.args.iter().enumerate() {
            let operand = self.uncast(function, arg);
            let Some(&own) = self.positions.get(&operand) else { continue };
            let is_vector = function[operand].ty.is_vector();
            let demanded = if is_vector { self.demand_on(function, position, inst, index) } else { u64::MAX };
            if is_move && demanded == 0 && matches!(inst.op, Op::Shuffle(_)) {
                continue;
            }
            let fact = &mut self.facts[own];
            fact.is_live = true;
            fact.demanded |= demanded;
            if inst.op != Op::ExtractLane && fact.user != Some(value) {
                fact.uses += 1;
                fact.user = Some(value);
                fact.is_pinned |= !is_move;
            }
            fact.is_shared |= passes_on || fact.uses > 1 || (fact.is_extracted && inst.op == Op::ExtractLane);
            fact.is_extracted |= inst.op == Op::ExtractLane;
        }
    }
}

/// The result of `and` or `or` with a constant that leaves or replaces each byte.
fn masked(bytes: Bytes, mask: &[Byte<Value>], neutral: u8) -> Option<Bytes> {
    let apply = |(byte, &mask): (Byte<Value>, &Byte<Value>)| match mask {
        Byte::Constant(bits) if bits == neutral => Some(byte),
        Byte::Constant(bits) if bits == !neutral => Some(mask),
        _ => None,
    };
    bytes.into_iter().zip(mask).map(apply).collect()
}
