//! How registers hold a value of each type, and how such values enter blocks.

use super::Legalizer;
use crate::ir::{Args, Attributes, Block, Edge, Function, Inst, Op, Origin, Type, Value, eval};

/// A vector of odd integers goes to and from memory as one integer, so only a short one is held in wider lanes.
const MAX_ODD_LANES: u32 = 64;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Layout {
    Register,
    /// One value of another type has the same low bits in each lane. Its other bits hold anything.
    Carried(Type),
    /// Values of one type hold the words, the lanes or the runs of lanes, lowest first. Spare lanes hold anything.
    Parts {
        ty: Type,
        count: u32,
    },
    /// An integer vector of the same length has lanes of all ones or all zeros. Their width differs from mask to mask.
    Mask,
}

impl Legalizer<'_, '_> {
    pub(super) fn layout(&self, ty: Type) -> Layout {
        let lane = ty.lane();
        let bits = ty.bits();
        if self.legal.holds(ty) || ty == Type::I64 {
            return Layout::Register;
        }
        if !ty.is_vector() {
            let wider = self.legal.types().filter(|other| other.is_int() && !other.is_vector() && other.bits() > bits);
            return match bits {
                _ if ty.is_float() => Layout::Carried(ty.as_int()),
                ..64 => Layout::Carried(wider.min_by_key(|other| other.bits()).unwrap_or(Type::I64)),
                _ if !bits.is_multiple_of(64) => Layout::Carried(Type::int(bits.next_multiple_of(64))),
                _ => Layout::Parts { ty: Type::I64, count: bits / 64 },
            };
        }
        let register = |lane: Type| {
            let fitting = self.legal.types().filter(|other| other.is_vector() && other.lane() == lane);
            fitting.min_by_key(|other| (other.lanes() < ty.lanes(), other.lanes().abs_diff(ty.lanes())))
        };
        let is_reference = self.function.attributes.contains(Attributes::GC) && lane.address_space() == Some(1);
        let rounded = Type::int(lane.bits().next_power_of_two().clamp(8, 128));
        match register(lane) {
            _ if ty.lanes() == 1 || is_reference => Layout::Parts { ty: lane, count: ty.lanes() },
            Some(part) => Layout::Parts { ty: part, count: ty.lanes().div_ceil(part.lanes()) },
            None if lane == Type::I1 && register(Type::I8).is_some() => Layout::Mask,
            None if register(lane.as_int()).is_some() => Layout::Carried(ty.as_int()),
            None if lane.is_int() && ty.lanes() <= MAX_ODD_LANES && register(rounded).is_some() => {
                Layout::Carried(ty.with_lane(rounded))
            }
            None => Layout::Parts { ty: lane, count: ty.lanes() },
        }
    }

    /// The type of the values that `parts` gives.
    pub fn part_type(&self, ty: Type) -> Type {
        match self.layout(ty) {
            Layout::Parts { ty, .. } => ty,
            _ => ty,
        }
    }

    /// Whether this is a vector whose parts are vector registers.
    pub fn is_in_vector_registers(&self, ty: Type) -> bool {
        self.part_type(ty).is_vector() && self.legal.has_type(self.part_type(ty))
    }

    /// Whether vector registers hold an instruction's result and first operand. The length is bounded, since a change
    /// of the lanes' width may see each lane as up to eight on the way.
    pub fn converts_in_registers(&self, inst: &Inst) -> bool {
        inst.ty.is_vector()
            && [inst.ty, self.ty(inst.args[0])].iter().all(|&ty| self.is_in_vector_registers(ty))
            && inst.ty.lanes() <= Type::MAX_LANES / 16
    }

    /// Whether this is a vector of integers that wider lanes hold.
    pub(super) fn has_odd_lanes(&self, ty: Type) -> bool {
        ty.is_vector() && ty.is_int() && matches!(self.layout(ty), Layout::Carried(_))
    }

    pub fn is_mask(&self, ty: Type) -> bool {
        self.layout(ty) == Layout::Mask
    }

    /// The type that carries this one. For a mask with no width of its own, it fills 128 bits if it can.
    pub(super) fn carrier_type(&self, ty: Type) -> Type {
        match self.layout(ty) {
            Layout::Carried(carrier) => carrier,
            Layout::Mask => ty.with_lane(Type::int((128 / ty.lanes().next_power_of_two()).clamp(8, 64))),
            _ => ty,
        }
    }

    /// The values that this one stands for, which may be virtual themselves. One in a register is its own part.
    pub fn parts(&mut self, value: Value) -> Args {
        if let Some(parts) = self.parts.get(&value) {
            return parts.clone();
        }
        let whole = self.ty(value);
        let layout = self.layout(whole);
        let carrier = self.carrier_type(whole);
        let (ty, count) = match layout {
            Layout::Register => return Args::from_slice(&[value]),
            Layout::Parts { ty, count } => (ty, count as usize),
            _ => (carrier, 1),
        };
        let Some(mut bytes) = eval::constant(self.function, value) else {
            return Args::from_elem(self.undef(ty), count);
        };
        if layout == Layout::Mask || self.has_odd_lanes(whole) {
            return Args::from_slice(&[self.op(Op::SExt, ty, &[value])]);
        }
        // Spare lanes repeat the others, so that a vector of equal constants stays one.
        for at in 0..eval::size(ty) * count - bytes.len() {
            bytes.push(if whole.is_vector() { bytes[at] } else { 0 });
        }
        bytes.chunks(eval::size(ty)).map(|part| self.function.constant_from_bytes(ty, part)).collect()
    }

    pub fn carrier(&mut self, value: Value) -> Value {
        self.parts(value)[0]
    }

    /// The opposite of `parts`.
    pub fn assemble(&mut self, ty: Type, parts: &[Value]) -> Value {
        if self.layout(ty) == Layout::Register {
            return parts[0];
        }
        let value = self.function.make(Op::Param, ty, &[], Origin::NONE);
        self.parts.insert(value, Args::from_slice(parts));
        value
    }

    /// The types of the registers that hold a value.
    pub(super) fn register_types(&self, ty: Type) -> Vec<Type> {
        match self.layout(ty) {
            Layout::Register => vec![ty],
            Layout::Parts { ty, count } => self.register_types(ty).repeat(count as usize),
            _ => self.register_types(self.carrier_type(ty)),
        }
    }

    /// The values, all of legal types, that hold this one.
    pub(super) fn flatten(&mut self, value: Value) -> Args {
        let ty = self.ty(value);
        match self.layout(ty) {
            Layout::Register => Args::from_slice(&[value]),
            Layout::Mask => {
                let carrier = self.mask_as(value, self.carrier_type(ty).lane());
                self.flatten(carrier)
            }
            _ => self.parts(value).into_iter().flat_map(|part| self.flatten(part)).collect(),
        }
    }

    /// The opposite of `flatten`.
    pub(super) fn unflatten(&mut self, ty: Type, registers: &mut dyn Iterator<Item = Value>) -> Value {
        let parts: Args = match self.layout(ty) {
            Layout::Register => return registers.next().expect("there is a value for each of `register_types`"),
            Layout::Parts { ty, count } => (0..count).map(|_| self.unflatten(ty, registers)).collect(),
            _ => Args::from_slice(&[self.unflatten(self.carrier_type(ty), registers)]),
        };
        self.assemble(ty, &parts)
    }

    pub(super) fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let params: Args = self.register_types(ty).into_iter().map(|ty| self.function.add_param(block, ty)).collect();
        self.unflatten(ty, &mut params.into_iter())
    }

    pub(super) fn split_params(&mut self, block: Block) {
        if self.function.blocks[block].params.iter().all(|&param| self.legal.holds(self.ty(param))) {
            return;
        }
        for (index, param) in std::mem::take(&mut self.function.blocks[block].params).into_iter().enumerate() {
            let ty = self.ty(param);
            if self.legal.holds(ty) {
                self.function.blocks[block].params.push(param);
                continue;
            }
            let new = if block == Function::ENTRY {
                let types = self.passed_types(ty).into_iter();
                let params: Args = types.map(|ty| self.function.add_param(block, ty)).collect();
                self.received(ty, &mut params.into_iter())
            } else if let Some(&carrier) = self.mask_carriers.get(&(block, index)) {
                let carrier = self.add_param(block, carrier);
                self.assemble(ty, &[carrier])
            } else {
                self.add_param(block, ty)
            };
            self.function.replace(param, new);
        }
    }

    pub(super) fn split_edge(&mut self, edge: &mut Edge) {
        edge.args.iter_mut().for_each(|arg| *arg = self.function.resolve(*arg));
        if edge.args.iter().all(|&arg| self.legal.holds(self.ty(arg))) {
            return;
        }
        for (index, mut arg) in std::mem::take(&mut edge.args).into_iter().enumerate() {
            if self.layout(self.ty(arg)) == Layout::Mask {
                let own = self.carrier(arg);
                let carrier = *self.mask_carriers.entry((edge.to, index)).or_insert(self.function[own].ty);
                arg = self.mask_as(arg, carrier.lane());
            }
            edge.args.extend(self.flatten(arg));
        }
    }
}
