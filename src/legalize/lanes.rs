//! Moving lanes in and out of vectors of any length, and among them.

use super::Legalizer;
use super::layout::Layout;
use crate::ir::Op::*;
use crate::ir::{Access, Args, Inst, Intrinsic, Type, Value};

/// How many insertions and shuffles are looked through for the value of a lane.
const MOVES_SEARCHED: usize = 32;
/// How many instructions are looked through for a copy of a vector in memory.
const COPIES_SEARCHED: usize = 256;

impl Legalizer<'_, '_> {
    pub fn extract(&mut self, vector: Value, lane: u32) -> Value {
        let (source, lane) = match self.trace_lane(vector, lane) {
            (scalar, _) if !self.ty(scalar).is_vector() => return scalar,
            (earlier, at) if matches!(self.function[earlier].op, Undef | Bytes(_) | Load(_)) => (earlier, at),
            _ => (vector, lane),
        };
        let lane = self.constant(Type::I64, lane.into());
        self.op(ExtractLane, self.ty(vector).lane(), &[source, lane])
    }

    /// The scalar that was put into a lane, or else an earlier vector and its lane that hold the same.
    fn trace_lane(&self, mut vector: Value, mut lane: u32) -> (Value, u32) {
        for _ in 0..MOVES_SEARCHED {
            let inst = self.source(vector);
            match (inst.op, &*inst.args) {
                (Splat, &[scalar]) => return (scalar, 0),
                (InsertLane, &[before, scalar, at]) if let Some(at) = self.function.as_const(at) => {
                    if at % u64::from(inst.ty.lanes()) == u64::from(lane) {
                        return (scalar, 0);
                    }
                    vector = before;
                }
                (Shuffle(mask), operands) if let Ok(from) = u32::try_from(self.function.masks[mask][lane as usize]) => {
                    let count = self.ty(operands[0]).lanes();
                    vector = operands[(from / count) as usize];
                    lane = from % count;
                }
                _ => break,
            }
        }
        (vector, lane)
    }

    /// The scalar that a shuffle puts in every lane, if that was itself inserted.
    pub(super) fn splat_scalar(&self, operands: &[Value], mask: &[i32]) -> Option<Value> {
        let count = self.ty(operands[0]).lanes();
        let mut wanted = mask.iter().filter_map(|&lane| u32::try_from(lane).ok());
        let first = wanted.next()?;
        if wanted.next() != Some(first) || wanted.any(|lane| lane != first) {
            return None;
        }
        Some(self.trace_lane(operands[(first / count) as usize], first % count).0)
            .filter(|&found| !self.ty(found).is_vector())
    }

    pub fn insert(&mut self, vector: Value, scalar: Value, lane: u32) -> Value {
        let lane = self.constant(Type::I64, lane.into());
        let inst = &self.function[vector];
        let vector = if inst.op == InsertLane && inst.args[2] == lane { inst.args[0] } else { vector };
        self.op(InsertLane, self.ty(vector), &[vector, scalar, lane])
    }

    /// A vector of these lanes.
    pub fn build(&mut self, ty: Type, lanes: &[Value]) -> Value {
        let carrier = self.carrier_type(ty);
        let part = self.part_type(ty);
        let parts: Args = if carrier != ty {
            let extension = (ty.lane() == Type::I1).then_some(SExt);
            let carried = |&lane: &Value| {
                if ty.is_int() { self.widen(extension, lane, carrier.lane()) } else { self.as_int(lane) }
            };
            let lanes: Vec<Value> = lanes.iter().map(carried).collect();
            Args::from_slice(&[self.build(carrier, &lanes)])
        } else if part.is_vector() {
            let register = |lanes: &[Value]| {
                (0..).zip(lanes).fold(self.undef(part), |vector, (at, &lane)| {
                    if self.is_undef(lane) { vector } else { self.insert(vector, lane, at) }
                })
            };
            lanes.chunks(part.lanes() as usize).map(register).collect()
        } else {
            Args::from_slice(lanes)
        };
        self.assemble(ty, &parts)
    }

    pub fn shuffle(&mut self, a: Value, b: Value, mask: &[i32]) -> Value {
        let ty = self.ty(a).by(mask.len() as u32);
        if ty == self.ty(a) && is_run(mask, 0) {
            return a;
        }
        let mask = self.function.masks.push(mask.into());
        self.op(Shuffle(mask), ty, &[a, b])
    }

    /// `length` lanes from `start` on. Those past the vector's end hold anything.
    pub fn slice(&mut self, vector: Value, start: u32, length: u32) -> Value {
        let end = self.ty(vector).lanes();
        let mask: Vec<i32> = (start..start + length).map(|lane| if lane < end { lane as i32 } else { -1 }).collect();
        self.shuffle(vector, vector, &mask)
    }

    /// Lays vectors end to end. All but the last have one length.
    pub fn concatenate(&mut self, vectors: &[Value]) -> Value {
        if let [only] = *vectors {
            return only;
        }
        let (front, back) = vectors.split_at(vectors.len().next_power_of_two() / 2);
        let front = self.concatenate(front);
        let back = self.concatenate(back);
        let first = self.ty(front).lanes();
        let second = self.ty(back).lanes();
        let back = self.slice(back, 0, first);
        self.shuffle(front, back, &(0..(first + second) as i32).collect::<Vec<_>>())
    }

    /// Lowers a splat, extraction, insertion or shuffle whose vectors are in registers or in parts.
    pub(super) fn move_lanes(&mut self, inst: &Inst) -> Option<Value> {
        let a = inst.args[0];
        let last = *inst.args.last()?;
        let ty = if inst.op == Splat { inst.ty } else { self.ty(a) };
        let part = self.part_type(ty);
        let is_whole = self.layout(ty) == Layout::Register;
        let lane = self.function.as_const(last).map(|lane| (lane % u64::from(ty.lanes())) as u32);
        Some(match (inst.op, lane) {
            (Shuffle(mask), _) => self.shuffle_parts(inst, &self.function.masks[mask].clone()),
            (Splat, _) if is_whole => self.build(ty, &vec![a; ty.lanes() as usize]),
            (Splat, _) => {
                let each = if part.is_vector() { self.op(Splat, part, &[a]) } else { a };
                self.assemble(ty, &vec![each; ty.lanes().div_ceil(part.lanes()) as usize])
            }
            (ExtractLane | InsertLane, Some(lane))
                if !is_whole || self.function.as_const(last) != Some(lane.into()) =>
            {
                let mut parts = self.parts(a);
                let at = (lane / part.lanes()) as usize;
                if inst.op == ExtractLane {
                    return Some(self.lane_or_scalar(parts[at], lane % part.lanes()));
                }
                let scalar = inst.args[1];
                parts[at] = if part.is_vector() { self.insert(parts[at], scalar, lane % part.lanes()) } else { scalar };
                self.assemble(ty, &parts)
            }
            (ExtractLane | InsertLane, _) => self.index_lanes(inst),
            _ => return None,
        })
    }

    /// An extraction or insertion at a lane that is computed: in memory for registers, else by a choice at each lane.
    fn index_lanes(&mut self, inst: &Inst) -> Value {
        let vector = inst.args[0];
        let ty = self.ty(inst.args[0]);
        let index = inst.args[inst.args.len() - 1];
        let index = if ty.lanes().is_power_of_two() {
            self.binary_const(And, index, ty.lanes() - 1)
        } else {
            self.binary_const(URem, index, ty.lanes())
        };
        if self.part_type(ty).is_vector() {
            let copy = if inst.op == ExtractLane { self.recent_copy(vector) } else { None };
            let (slot, access) = copy.unwrap_or_else(|| self.spill(vector));
            let size = ty.lane().bytes();
            let offset = self.binary_const(Shl, index, size.ilog2());
            let address = self.binary(PtrAdd, slot, offset);
            let lane_access = access.at_offset(size.into());
            if inst.op == ExtractLane {
                return self.load_at(inst.ty, address, 0, lane_access);
            }
            self.store_at(inst.args[1], address, 0, lane_access);
            return self.load_at(ty, slot, 0, access);
        }
        let mut lanes = self.parts(vector);
        for at in 0..lanes.len() {
            let is_here = self.compare_const(Eq, index, at as u64);
            match inst.op {
                ExtractLane => lanes[0] = self.select(is_here, lanes[at], lanes[0]),
                _ => lanes[at] = self.select(is_here, inst.args[1], lanes[at]),
            }
        }
        if inst.op == ExtractLane { lanes[0] } else { self.assemble(ty, &lanes) }
    }

    /// A slot that this register has just been stored to, with only stores to other slots since.
    fn recent_copy(&self, vector: Value) -> Option<(Value, Access)> {
        let recent = self.function.blocks[self.block].insts.iter().rev().take(COPIES_SEARCHED);
        let mut written = Args::new();
        for inst in recent.map(|&value| &self.function[value]).filter(|inst| inst.op.has_effect()) {
            let (Store(access), &[slot, stored]) = (inst.op, &*inst.args) else { return None };
            if !access.is_simple() || !matches!(self.function[slot].op, Slot(_)) {
                return None;
            }
            if stored == vector && !written.contains(&slot) {
                return Some((slot, Access::aligned(access.align())));
            }
            written.push(slot);
        }
        None
    }

    /// Makes each register of the result from the registers that it draws on, two at a time.
    fn shuffle_parts(&mut self, inst: &Inst, mask: &[i32]) -> Value {
        let ty = inst.ty;
        let from = self.ty(inst.args[0]);
        let part = self.part_type(ty);
        let source_part = self.part_type(from);
        let source =
            |lane: i32| u32::try_from(lane).ok().map(|lane| (usize::from(lane >= from.lanes()), lane % from.lanes()));
        let is_whole = self.legal.holds(ty) && self.legal.holds(from);
        if is_whole || !part.is_vector() || !source_part.is_vector() {
            if part.is_vector() && source_part.is_vector() {
                self.cx.count("scalarize");
            }
            let lane = |&lane: &i32| match source(lane) {
                Some((operand, lane)) => self.extract(inst.args[operand], lane),
                None => self.undef(ty.lane()),
            };
            let lanes: Vec<Value> = mask.iter().map(lane).collect();
            return self.build(ty, &lanes);
        }
        let operands = [self.parts(inst.args[0]), self.parts(inst.args[1])];
        let width = source_part.lanes();
        let mut parts = Args::new();
        for mask in mask.chunks(part.lanes() as usize) {
            let place = |&lane: &i32| {
                source(lane).map(|(operand, lane)| (operands[operand][(lane / width) as usize], lane % width))
            };
            let mut places: Vec<_> =
                mask.iter().map(|lane| place(lane).filter(|&(register, _)| !self.is_undef(register))).collect();
            places.resize(part.lanes() as usize, None);
            parts.push(self.gather_lanes(part, &places));
        }
        self.assemble(ty, &parts)
    }

    /// A register whose lanes come from these lanes of other registers, which all have one type.
    pub fn gather_lanes(&mut self, ty: Type, places: &[Option<(Value, u32)>]) -> Value {
        let mut registers = Args::new();
        for &(register, _) in places.iter().flatten() {
            if !registers.contains(&register) {
                registers.push(register);
            }
        }
        let mut result = self.undef(ty);
        let mut merge = vec![-1; places.len()];
        for pair in registers.chunks(2) {
            let width = self.ty(pair[0]).lanes();
            let index = |&place: &Option<(Value, u32)>| {
                let (register, lane) = place?;
                Some((pair.iter().position(|&known| known == register)? as u32 * width + lane) as i32)
            };
            let mask: Vec<i32> = places.iter().map(|place| index(place).unwrap_or(-1)).collect();
            let drawn = self.shuffle(pair[0], pair[pair.len() - 1], &mask);
            let is_first = self.is_undef(result);
            for (lane, place) in merge.iter_mut().enumerate() {
                *place = if mask[lane] >= 0 {
                    (places.len() + lane) as i32
                } else if *place >= 0 {
                    lane as i32
                } else {
                    -1
                };
            }
            result = if is_first { drawn } else { self.shuffle(result, drawn, &merge) };
        }
        result
    }

    /// The `llvm.vector` intrinsics that are shuffles.
    pub(super) fn rearrange(&mut self, intrinsic: Intrinsic, args: &[Value], ty: Type) -> Option<Value> {
        let lanes = 0..ty.lanes() as i32;
        let source = self.ty(args[0]);
        let number = |value: Value| {
            i32::try_from(self.function.as_signed_const(value)?).ok().filter(|n| n.unsigned_abs() <= source.lanes())
        };
        let (b, mask): (Value, Vec<i32>) = match (intrinsic, args) {
            (Intrinsic::Reverse, &[a]) if source == ty => (a, lanes.rev().collect()),
            (Intrinsic::Extract, &[_, start]) => {
                return Some(self.slice(args[0], number(start)?.try_into().ok()?, ty.lanes()));
            }
            (Intrinsic::Splice, &[_, b, start]) if source == ty && self.ty(b) == ty => {
                let start = number(start).map(|start| if start < 0 { start + lanes.end } else { start })?;
                (b, lanes.map(|lane| start + lane).collect())
            }
            (Intrinsic::Interleave, &[_, b]) if self.ty(b) == source && ty.lanes() == 2 * source.lanes() => {
                (b, lanes.map(|lane| lane / 2 + lane % 2 * source.lanes() as i32).collect())
            }
            (Intrinsic::Insert, &[_, piece, start])
                if source == ty && self.ty(piece).by(ty.lanes()) == ty && self.ty(piece).is_vector() =>
            {
                let start = number(start).filter(|&start| start >= 0)?;
                let end = lanes.end;
                let covered = start..start + self.ty(piece).lanes() as i32;
                let mask = lanes.map(|lane| if covered.contains(&lane) { end + lane - start } else { lane }).collect();
                (self.slice(piece, 0, ty.lanes()), mask)
            }
            _ => return None,
        };
        Some(self.shuffle(args[0], b, &mask))
    }
}

/// Whether a shuffle's mask takes consecutive lanes from `start` on.
pub(crate) fn is_run(mask: &[i32], start: i32) -> bool {
    (start..).zip(mask).all(|(expected, &lane)| lane < 0 || lane == expected)
}
