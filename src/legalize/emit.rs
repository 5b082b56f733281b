//! Making instructions, constants and blocks. What is made here is legal, whatever was asked for.

use super::rules::{Emit, ones_in};
use super::{Legalizer, layout::Layout};
use crate::Error;
use crate::ir::{Access, Args, Block, Edge, Entity, Inst, Op, Promises, Slot, Type, Value, eval};

/// How many operations are looked through to find that a vector is the same in all lanes.
const UNIFORM_DEPTH: u32 = 3;

impl Legalizer<'_, '_> {
    pub fn ty(&self, value: Value) -> Type {
        self.function[value].ty
    }

    pub(super) fn big_endian(&self) -> bool {
        self.cx.target.big_endian()
    }

    pub(super) fn keep(&mut self, value: Value) {
        self.function.blocks[self.block].insts.push(value);
    }

    pub fn refuse(&mut self, message: &str, ty: Type) -> Value {
        self.error.get_or_insert_with(|| Error::unsupported(message));
        self.undef(ty)
    }

    pub fn op(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.op_promising(op, ty, args, Promises::empty())
    }

    pub fn op_promising(&mut self, op: Op, ty: Type, args: &[Value], promises: Promises) -> Value {
        self.emit(Inst {
            op,
            ty,
            args: Args::from_slice(args),
            promises,
            range: crate::ir::RangeId::NONE,
            origin: self.origin,
        })
    }

    pub(super) fn emit(&mut self, inst: Inst) -> Value {
        if let Some(value) = self.fold(&inst) {
            return value;
        }
        let first_new = self.function.insts.len();
        let outer = self.small_count;
        if inst.promises.contains(Promises::SMALL_COUNT) && !self.is_constant(inst.args[1]) {
            self.small_count = Some(inst.args[1]);
        }
        let value = match self.may_be_idiom(&inst).then(|| self.recognize(&inst)).flatten() {
            Some(value) => value,
            None if self.legal.accepts(self.function, &inst) => {
                self.small_count = outer;
                let value = self.function.insts.push(inst);
                self.keep(value);
                return value;
            }
            None if self.function.is_watched(inst.op) => return self.lower_strictly(&inst),
            None => self.lower(&inst),
        };
        self.small_count = outer;
        let has_vector_bits = match inst.op {
            Op::Bitcast => self.ty(inst.args[0]).is_vector(),
            Op::ZExt => self.sources.contains_key(&inst.args[0]),
            _ => false,
        };
        // An older value may be in use where this instruction's operands are not.
        if (inst.ty.is_vector() || has_vector_bits) && value.index() >= first_new && !self.function[value].op.is_leaf()
        {
            self.sources.insert(value, inst);
        }
        value
    }

    /// The instruction that was asked for where this vector, or the integer with its bits, was made.
    pub fn source(&self, value: Value) -> &Inst {
        self.sources.get(&value).unwrap_or(&self.function[value])
    }

    /// The few identities that let expansions be written without special cases for words that are zero.
    fn fold(&mut self, inst: &Inst) -> Option<Value> {
        use Op::*;
        if !inst.op.is_pure() || matches!(inst.op, Machine(_)) {
            return None;
        }
        let big_endian = self.big_endian();
        if let Some(constant) = eval::fold(self.function, inst.op, inst.ty, &inst.args, big_endian) {
            return Some(constant);
        }
        match (inst.op, &*inst.args) {
            (Bitcast | Trunc | Splat, &[a]) | (ExtractLane, &[a, _]) if self.is_undef(a) => Some(self.undef(inst.ty)),
            (Shuffle(mask), operands) => {
                let scalar = self.splat_scalar(operands, &self.function.masks[mask])?;
                Some(self.op(Splat, inst.ty, &[scalar]))
            }
            (Bitcast, &[a]) if self.ty(a) == inst.ty => Some(a),
            (Bitcast, &[a]) if self.function[a].op == Bitcast => {
                let source = self.function[a].args[0];
                let is_direct =
                    self.ty(source) == inst.ty || self.legal.has_conversion(Bitcast, inst.ty, self.ty(source));
                is_direct.then(|| self.bitcast(source, inst.ty))
            }
            (Select, &[condition, a, b]) if a == b || self.is_ones(condition) => Some(a),
            (Select, &[condition, _, b]) if self.is_zero(condition) => Some(b),
            (Add | Sub | Or | Xor | Shl | LShr | AShr | PtrAdd, &[a, b]) if self.is_zero(b) => Some(a),
            (Add | Or | Xor, &[a, b]) if self.is_zero(a) => Some(b),
            (Shl | LShr | AShr, &[a, _]) if self.is_zero(a) => Some(a),
            (And | Mul | UMulHi | UAddO, &[a, b]) if self.is_zero(a) || self.is_zero(b) => {
                Some(self.constant(inst.ty, 0))
            }
            (Ult, &[_, b]) if self.is_zero(b) => Some(self.constant(inst.ty, 0)),
            (And, &[a, b]) if self.is_ones(b) => Some(a),
            (URem, &[a, b])
                if let Some(power) = self.uniform(b)
                    && power.is_power_of_two() =>
            {
                Some(self.binary_const(And, a, power - 1))
            }
            _ => None,
        }
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.function.constant(ty, bits)
    }

    pub fn undef(&mut self, ty: Type) -> Value {
        self.function.leaf(Op::Undef, ty)
    }

    /// A constant whose lanes have ones in this range of bits.
    pub fn bit_range(&mut self, ty: Type, bits: std::ops::Range<u32>) -> Value {
        self.repeated(ty, &ones_in(ty, bits))
    }

    pub fn ones(&mut self, ty: Type) -> Value {
        self.bit_range(ty, 0..ty.lane_bits())
    }

    /// A vector of these lanes, each of at most 64 bits.
    pub fn vector_constant(&mut self, ty: Type, lanes: impl IntoIterator<Item = u64>) -> Value {
        let bytes: Vec<u8> = lanes.into_iter().flat_map(|lane| eval::from_word(ty.lane(), lane)).collect();
        self.function.constant_from_bytes(ty, &bytes)
    }

    /// The low 64 bits of each lane of a constant.
    pub fn constant_lanes(&self, value: Value) -> Option<Vec<u64>> {
        let bytes = eval::constant(self.function, value)?;
        Some(bytes.chunks(eval::size(self.ty(value).lane())).map(eval::to_word).collect())
    }

    /// The number that is in every lane of a constant, if there is one and it fits.
    pub fn uniform(&self, value: Value) -> Option<u64> {
        let Op::Bytes(bytes) = self.function[value].op else { return self.function.as_const(value) };
        let bytes = &self.function.bytes[bytes];
        let first = &bytes[..eval::size(self.ty(value).lane())];
        let fits = first.iter().skip(8).all(|&byte| byte == 0);
        (fits && bytes.chunks(first.len()).all(|lane| lane == first)).then(|| eval::to_word(first))
    }

    pub fn is_constant(&self, value: Value) -> bool {
        matches!(self.function[value].op, Op::Const(_) | Op::Bytes(_))
    }

    /// Whether all lanes are known to be the same. A funnel shift's counts come through `And`, `Xor` and `Sub`.
    pub fn is_uniform(&self, vector: Value, depth: u32) -> bool {
        let inst = self.source(vector);
        match inst.op {
            Op::And | Op::Xor | Op::Sub if depth < UNIFORM_DEPTH => {
                inst.args.iter().all(|&arg| self.is_uniform(arg, depth + 1))
            }
            Op::Shuffle(mask) => {
                let mut lanes = self.function.masks[mask].iter().filter(|&&lane| lane >= 0);
                lanes.next().is_some_and(|first| lanes.all(|lane| lane == first))
            }
            op => op == Op::Splat || self.uniform(vector).is_some(),
        }
    }

    /// A vector of `length` lanes whose first is that which is in every lane of one that `is_uniform`.
    pub fn common_lane(&mut self, vector: Value, length: u32) -> Value {
        let inst = self.source(vector).clone();
        let ty = inst.ty.by(length);
        match inst.op {
            _ if let Some(bits) = self.uniform(vector) => self.constant(ty, bits),
            Op::Splat => {
                let rest = self.undef(ty);
                self.insert(rest, inst.args[0], 0)
            }
            Op::Shuffle(mask) => {
                let mut first = vec![-1; length as usize];
                first[0] = self.function.masks[mask].iter().copied().max().unwrap_or(-1);
                self.shuffle(inst.args[0], inst.args[1], &first)
            }
            _ => {
                let [a, b] = [0, 1].map(|index| self.common_lane(inst.args[index], length));
                self.binary(inst.op, a, b)
            }
        }
    }

    pub fn is_zero(&self, value: Value) -> bool {
        self.uniform(value) == Some(0)
    }

    pub fn is_ones(&self, value: Value) -> bool {
        self.ty(value).lane_bits() <= 64 && self.uniform(value) == Some(self.ty(value).lane_mask())
    }

    pub fn is_undef(&self, value: Value) -> bool {
        self.function[value].op == Op::Undef
    }

    pub fn unary(&mut self, op: Op, a: Value) -> Value {
        self.op(op, self.ty(a), &[a])
    }

    pub fn binary(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.op(op, self.ty(a), &[a, b])
    }

    pub fn binary_const(&mut self, op: Op, a: Value, bits: impl Into<u64>) -> Value {
        let b = self.constant(self.ty(a), bits.into());
        self.binary(op, a, b)
    }

    pub fn not(&mut self, a: Value) -> Value {
        let ones = self.ones(self.ty(a));
        self.binary(Op::Xor, a, ones)
    }

    pub fn negate(&mut self, a: Value) -> Value {
        let zero = self.constant(self.ty(a), 0);
        self.binary(Op::Sub, zero, a)
    }

    /// Each lane's sign bit, in all of its bits.
    pub fn sign_fill(&mut self, a: Value) -> Value {
        self.binary_const(Op::AShr, a, self.ty(a).lane_bits() - 1)
    }

    pub fn compare(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.op(op, self.ty(a).with_lane(Type::I1), &[a, b])
    }

    pub fn compare_const(&mut self, op: Op, a: Value, bits: u64) -> Value {
        let b = self.constant(self.ty(a), bits);
        self.compare(op, a, b)
    }

    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.op(Op::Select, self.ty(then), &[condition, then, otherwise])
    }

    pub fn bitcast(&mut self, value: Value, ty: Type) -> Value {
        self.op(Op::Bitcast, ty, &[value])
    }

    /// Applies a conversion that gives lanes of this type.
    pub fn convert(&mut self, op: Op, value: Value, lane: Type) -> Value {
        self.op(op, self.ty(value).with_lane(lane), &[value])
    }

    /// Brings integer lanes to the type `lane`, by `extension` if that is wider.
    pub fn resize(&mut self, extension: Op, value: Value, lane: Type) -> Value {
        match self.ty(value).lane_bits().cmp(&lane.lane_bits()) {
            std::cmp::Ordering::Less => self.convert(extension, value, lane),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.convert(Op::Trunc, value, lane),
        }
    }

    /// As `resize`; with no extension, the new bits hold anything.
    pub(super) fn widen(&mut self, extension: Option<Op>, mut value: Value, lane: Type) -> Value {
        if extension.is_none() && matches!(self.layout(self.ty(value)), Layout::Carried(_)) {
            value = self.carrier(value);
        }
        self.resize(extension.unwrap_or(Op::ZExt), value, lane)
    }

    /// The bits of a float or pointer.
    pub fn as_int(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        self.op(if ty.is_pointer() { Op::PtrToInt } else { Op::Bitcast }, ty.as_int(), &[value])
    }

    /// The opposite of `as_int`.
    pub fn int_as(&mut self, value: Value, ty: Type) -> Value {
        self.op(if ty.is_pointer() { Op::IntToPtr } else { Op::Bitcast }, ty, &[value])
    }

    pub fn offset(&mut self, pointer: Value, bytes: u64) -> Value {
        let bytes = self.constant(Type::I64, bytes);
        self.binary(Op::PtrAdd, pointer, bytes)
    }

    /// Loads the piece of an access that starts at `offset`.
    pub fn load_at(&mut self, ty: Type, address: Value, offset: u64, access: Access) -> Value {
        let address = self.offset(address, offset);
        self.op(Op::Load(access.at_offset(offset)), ty, &[address])
    }

    pub fn store_at(&mut self, value: Value, address: Value, offset: u64, access: Access) -> Value {
        let address = self.offset(address, offset);
        self.op(Op::Store(access.at_offset(offset)), Type::VOID, &[address, value])
    }

    /// A new slot for a value of this type, and how to access it.
    pub fn temporary(&mut self, ty: Type) -> (Value, Access) {
        let access = Access::aligned(u64::from(ty.bytes().next_power_of_two().min(16)));
        let size = u64::from(ty.bytes()).next_multiple_of(access.align());
        let slot = self.function.slots.push(Slot::new(size, access.align_log2));
        (self.function.leaf(Op::Slot(slot), Type::PTR), access)
    }

    /// A new slot that holds this value.
    pub fn spill(&mut self, value: Value) -> (Value, Access) {
        let (slot, access) = self.temporary(self.ty(value));
        self.store_at(value, slot, 0, access);
        (slot, access)
    }

    fn edge(&mut self, to: Block, values: &[Value]) -> Edge {
        Edge { to, args: values.iter().flat_map(|&value| self.flatten(value)).collect(), weight: 0 }
    }

    fn terminate(&mut self, op: Op, args: &[Value], edges: impl IntoIterator<Item = Edge>) {
        self.op(op, Type::VOID, args);
        self.function.blocks[self.block].edges = edges.into_iter().collect();
    }

    /// Goes on in a new block, which takes values of the same types as these.
    fn enter(&mut self, block: Block, like: &[Value]) -> Args {
        self.block = block;
        like.iter().map(|&value| self.add_param(block, self.ty(value))).collect()
    }

    /// Gives what `then` gives if the condition holds, and `otherwise` without running it if not.
    pub(super) fn when(&mut self, condition: Value, otherwise: &[Value], then: impl FnOnce(&mut Self) -> Args) -> Args {
        if let Some(holds) = self.function.as_const(condition) {
            return if holds != 0 { then(self) } else { Args::from_slice(otherwise) };
        }
        let body = self.function.add_block();
        let join = self.function.add_block();
        let past = self.edge(join, otherwise);
        self.terminate(Op::Branch, &[condition], [Edge::new(body, &[]), past]);
        self.block = body;
        let values = then(self);
        let edge = self.edge(join, &values);
        self.terminate(Op::Jump, &[], [edge]);
        self.enter(join, otherwise)
    }

    /// Runs `body` on its own last values for as long as it gives true, and at least once.
    pub(super) fn repeat(
        &mut self,
        initial: &[Value],
        body: impl FnOnce(&mut Self, &[Value]) -> (Value, Args),
    ) -> Args {
        let head = self.function.add_block();
        let exit = self.function.add_block();
        let edge = self.edge(head, initial);
        self.terminate(Op::Jump, &[], [edge]);
        let current = self.enter(head, initial);
        let (again, next) = body(self, &current);
        let back = self.edge(head, &next);
        self.terminate(Op::Branch, &[again], [back, Edge::new(exit, &[])]);
        self.block = exit;
        next
    }
}
