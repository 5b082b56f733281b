//! Moves masks from integer lanes to mask registers.
//!
//! Beside each comparison, and each bitwise operation on one, this puts its *twin*: a vector of `i1` with the sign bits
//! of its lanes. Selects and masked accesses then take the twin, and whichever of the two is left unused goes. A
//! comparison that only AVX-512 has is done once, for the twin, and its lanes are spread from that.
//!
//! The legalizer's own rows on masks take and give integers. These get twins in the same way.

use fxhash::FxHashMap;

use super::super::legality::form;
use super::super::table::{TABLES, row};
use crate::ir::Op::*;
use crate::ir::{Arena, Block, Cfg, Function, Op, Origin, Type, Value, eval};
use crate::machine::Class;
use crate::prepare::{insert_last, remove_dead_code};

type Form = &'static [Option<u16>];

/// By the width of the lanes, from 8 bits to 64.
pub(in super::super) const SIGNS: [Form; 4] = [form::VPMOVB2M, form::VPMOVW2M, form::VPMOVD2M, form::VPMOVQ2M];
pub(in super::super) const SPREADS: [Form; 4] = [form::VPMOVM2B, form::VPMOVM2W, form::VPMOVM2D, form::VPMOVM2Q];

/// The twin of an integer.
const WORD: Type = Type::I1.by(64);

#[derive(Clone, Copy)]
struct Twin {
    mask: Value,
    /// Whether each lane of the original is its sign bit throughout.
    is_whole: bool,
    /// Whether the original is made from the twin.
    is_first: bool,
}

struct Masks<'a> {
    function: &'a mut Function,
    uses: Arena<Value, u32>,
    homes: Arena<Value, Block>,
    twins: FxHashMap<Value, Twin>,
    /// The twins that are made from their originals, for lack of any other.
    converted: FxHashMap<Value, Value>,
    block: Block,
    origin: Origin,
}

pub(in super::super) fn run(function: &mut Function) {
    let is_concerned = |inst: &crate::ir::Inst| inst.ty.is_vector() || matches!(inst.op, Machine(_));
    if !function.insts.items.iter().any(is_concerned) {
        return;
    }
    let order = Cfg::new(function).order;
    let mut masks = Masks {
        uses: function.use_counts(),
        homes: function.homes(),
        function,
        twins: FxHashMap::default(),
        converted: FxHashMap::default(),
        block: Function::ENTRY,
        origin: Origin::NONE,
    };
    for block in order {
        masks.block = block;
        for value in std::mem::take(&mut masks.function.blocks[block].insts) {
            masks.origin = masks.function[value].origin;
            masks.visit(value);
            masks.function.blocks[block].insts.push(value);
        }
    }
    remove_dead_code(function);
}

/// Whether the row is one of these, for lanes of this type.
fn is_among(forms: [Form; 4], row: u16, ty: Type) -> bool {
    ty.is_vector() && forms[ty.lane_bits().ilog2() as usize - 3].contains(&Some(row))
}

impl Masks<'_> {
    fn op(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.function.append(self.block, op, ty, args, self.origin)
    }

    fn change(&mut self, value: Value, op: Op, args: &[Value]) {
        let inst = &mut self.function[value];
        inst.op = op;
        inst.args = args.into();
        inst.promises = crate::ir::Promises::empty();
    }

    fn visit(&mut self, value: Value) {
        let inst = self.function[value].clone();
        let has_twin = |arg: &Value| self.twins.contains_key(arg);
        match (inst.op, &*inst.args) {
            (op, &[a, b]) if inst.ty.is_vector() && (op.is_int_compare() || op.is_float_compare()) => {
                self.compare(value, a, b);
            }
            (And | Or | Xor, &[a, b]) if has_twin(&a) || has_twin(&b) => self.logic(value, [a, b]),
            (Trunc, [whole])
                if !inst.ty.is_vector()
                    && let Some(&twin) = self.twins.get(whole) =>
            {
                self.twins.insert(value, twin);
            }
            (Select, &[condition, then, otherwise])
                if self.function[condition].ty.is_vector() && (has_twin(&condition) || inst.ty.bits() == 512) =>
            {
                self.select(value, condition, then, otherwise);
            }
            (MaskedLoad(_), &[address, mask, other]) => {
                let other = if self.function[other].op == Undef { self.function.constant(inst.ty, 0) } else { other };
                self.function[value].args = [address, self.mask_of(mask), other][..].into();
            }
            (MaskedStore(_), &[_, _, mask]) => self.function[value].args[2] = self.mask_of(mask),
            (Machine(row) | MachineEffect(row), _) => self.machine(value, row),
            _ => {}
        }
    }

    fn add_twin(&mut self, value: Value, twin: Twin) {
        if twin.is_first {
            let op = if self.function[value].ty.is_vector() { SExt } else { Machine(row::KMOV_FROM) };
            self.change(value, op, &[twin.mask]);
        }
        self.twins.insert(value, twin);
    }

    fn compare(&mut self, value: Value, a: Value, b: Value) {
        let inst = self.function[value].clone();
        let is_load = |arg: Value| matches!(self.function[arg].op, Load(_));
        let is_watched = self.function.is_watched(inst.op);
        let ty = inst.ty.with_lane(Type::I1);
        // Only the second operand can be memory.
        let mask = if is_load(a) && !is_load(b) && !self.function[b].op.is_leaf() && !is_watched {
            self.op(inst.op.swapped(), ty, &[b, a])
        } else {
            self.op(inst.op, ty, &[a, b])
        };
        self.function[mask].promises = inst.promises;
        let avx2_has_it =
            matches!(inst.op, Eq | Sgt | Slt) || inst.op.is_float_compare() && !matches!(inst.op, FOne | FUeq);
        self.add_twin(
            value,
            Twin { mask, is_whole: true, is_first: is_watched || inst.ty.bits() == 512 || !avx2_has_it },
        );
    }

    fn logic(&mut self, value: Value, operands: [Value; 2]) {
        let op = self.function[value].op;
        let ty = self.function[value].ty;
        let twins = operands.map(|operand| self.twins.get(&operand).copied());
        let is_plain_constant = |operand: Value| {
            let is_plain = |lane: &[u8]| lane.iter().all(|&byte| byte == 0) || lane.iter().all(|&byte| byte == 0xff);
            eval::constant(self.function, operand)
                .is_some_and(|bytes| !ty.is_vector() || bytes.chunks(ty.lane().bytes() as usize).all(is_plain))
        };
        let is_whole = (0..2).all(|at| twins[at].map_or_else(|| is_plain_constant(operands[at]), |twin| twin.is_whole));
        if !ty.is_vector() && !is_whole {
            return;
        }
        let masks = operands.map(|operand| self.mask_of(operand));
        let mask = self.op(op, self.function[masks[0]].ty, &masks);
        let is_first = ty.is_vector() && is_whole && twins.iter().flatten().any(|twin| twin.is_first);
        self.add_twin(value, Twin { mask, is_whole, is_first });
        // Keeping the lanes that are on needs no spread mask.
        if op == And
            && !is_whole
            && let Some(at) = twins.iter().position(|twin| twin.is_some_and(|twin| twin.is_first))
        {
            let zero = self.function.constant(ty, 0);
            self.change(value, Select, &[masks[at], operands[1 - at], zero]);
        }
    }

    /// An instruction under a mask gives the lanes that are on. If the arms suit that better the other way round, the
    /// opposite mask is made, where that costs nothing.
    fn select(&mut self, value: Value, condition: Value, then: Value, otherwise: Value) {
        let mask = self.mask_of(condition);
        let merit = |arm: Value| match self.function[arm].op {
            _ if eval::constant(self.function, arm).is_some_and(|bytes| bytes.iter().all(|&byte| byte == 0)) => 0,
            Param | Load(_) | Result(_) | Select => 1,
            op if op.is_leaf() || self.uses[arm] > 1 => 1,
            _ => 2,
        };
        let test = self.function[mask].clone();
        let is_extreme = test.args.contains(&then) && test.args.contains(&otherwise);
        if merit(otherwise) > merit(then)
            && self.uses[condition] == 1
            && self.homes[condition] == self.block
            && !is_extreme
            && !self.function.is_watched(test.op)
            && let Some(opposite) = test.op.negated()
        {
            let mask = self.op(opposite, test.ty, &test.args);
            return self.change(value, Select, &[mask, otherwise, then]);
        }
        self.function[value].args[0] = mask;
    }

    fn machine(&mut self, value: Value, number: u16) {
        let inst = self.function[value].clone();
        let row = &TABLES.rows[usize::from(number)];
        if let [lanes] = inst.args[..]
            && self.twins.contains_key(&lanes)
            && is_among(SIGNS, number, self.function[lanes].ty)
        {
            let mask = self.mask_of(lanes);
            let mask = self.with_lanes(mask, WORD);
            return self.add_twin(value, Twin { mask, is_whole: true, is_first: true });
        }
        for (at, (_, spec)) in row.inputs().enumerate() {
            if spec.class == Class::Mask {
                self.function[value].args[at] = self.mask_of(inst.args[at]);
            }
        }
        let args = self.function[value].args.clone();
        let mask = if row.result().is_some_and(|at| row.operands[at].class == Class::Mask) && inst.ty != Type::VOID {
            self.op(inst.op, WORD, &args)
        } else if is_among(SPREADS, number, inst.ty) {
            self.with_lanes(args[0], inst.ty.with_lane(Type::I1))
        } else {
            return;
        };
        self.add_twin(value, Twin { mask, is_whole: true, is_first: true });
    }

    /// The same register, as a mask of another length.
    fn with_lanes(&mut self, mut mask: Value, ty: Type) -> Value {
        if let Shuffle(_) = self.function[mask].op {
            mask = self.function[mask].args[0];
        }
        let from = self.function[mask].ty;
        if from == ty {
            return mask;
        }
        let lanes = (0..ty.lanes()).map(|lane| if lane < from.lanes() { lane as i32 } else { -1 });
        let lanes = self.function.masks.push(lanes.collect());
        self.op(Shuffle(lanes), ty, &[mask, mask])
    }

    /// The sign bits of a vector, or the bits of an integer, in a mask register.
    fn mask_of(&mut self, value: Value) -> Value {
        if let Some(mask) = self.twins.get(&value).map(|twin| twin.mask).or_else(|| self.converted.get(&value).copied())
        {
            return mask;
        }
        let from = self.function[value].ty;
        let ty = if from.is_vector() { from.with_lane(Type::I1) } else { WORD };
        if self.function[value].op == Undef {
            return self.function.constant(ty, 0);
        }
        if let Some(bytes) = eval::constant(self.function, value) {
            let bits: Vec<u8> = match self.function.as_signed_const(value) {
                Some(number) if !from.is_vector() => (0..64).map(|bit| (number >> bit & 1) as u8).collect(),
                _ => bytes.chunks(from.lane().bytes() as usize).map(|lane| lane[lane.len() - 1] >> 7).collect(),
            };
            return self.function.constant_from_bytes(ty, &bits);
        }
        let mask = if from.is_vector() {
            let zero = self.function.constant(from, 0);
            self.function.make(Slt, ty, &[value, zero], self.origin)
        } else {
            self.function.make(Machine(row::KMOV_TO), ty, &[value], self.origin)
        };
        // Where its original is made, it serves all users, and may be outside their loop.
        match self.homes[value] {
            home if home == self.block => self.function.blocks[home].insts.push(mask),
            home => insert_last(self.function, home, mask),
        }
        self.converted.insert(value, mask);
        mask
    }
}
