//! Instruction selection: runs a target's patterns over the scheduled DAG.
//!
//! Blocks and instructions are visited last first, so a value's users have all been seen when its turn comes. If each
//! of them folded it, nobody asked for its register, and it is skipped. Constants and the addresses of slots and
//! symbols have no register: they are made again at each use.

mod address;
mod by_products;
#[cfg(any(feature = "x86-64", feature = "aarch64"))]
mod control;
mod facts;
mod matcher;
mod pattern;
mod walk;

use std::sync::Arc;

use fxhash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

pub(crate) use address::Mode;
pub(crate) use pattern::{Action, Cpus, Formula, Input, NAMELESS, Parts, Pattern, Shape, Span, Tables, math};
pub(crate) use walk::run;

use crate::ir::hash::Map;
use crate::ir::{Arena, Block, Call, Callee, Function, Op, SlotId, Type, Value};
use crate::machine::{Address, Anchor, Arg, Body, Class, Extra, FrameSlot, Inst, Reg, Role, Row};
use crate::{Context, Error, Result};

/// The part of selection that no table can say.
pub(crate) trait Lowering {
    fn tables(&self) -> &'static Tables;

    fn class_of(&self, ty: Type) -> Class;

    /// Whether the target has this addressing mode. Adding to a mode that it lacks never gives one that it has.
    fn allows(&self, selector: &Selector, mode: &Mode) -> bool;

    /// How an address can name this slot, symbol or patched offset without a register.
    fn anchor(&self, selector: &Selector, value: Value) -> Option<Anchor>;

    /// The address for a mode that the target allows.
    fn address(&self, selector: &mut Selector, mode: Mode) -> Result<Address> {
        selector.in_registers(mode)
    }

    /// The `Address::mode` of an access through a pointer of this type.
    fn access_mode(&self, _pointer: Type) -> u8 {
        0
    }

    /// Whether a constant offset is folded into an access even where that costs a register.
    fn folds_all_offsets(&self) -> bool {
        false
    }

    /// The operation on the same operands whose value the instruction for `op` leaves in its second result.
    fn by_product(&self, _op: Op, _ty: Type) -> Option<Op> {
        None
    }

    /// On a target with forms, whether a number fits the bits that a row has for it.
    fn takes(&self, _row: u16, _number: i64) -> bool {
        true
    }

    /// Whether constants are made before the loops that read them.
    fn hoists_constants(&self, _cx: &Context) -> bool {
        false
    }

    /// Puts the address of a slot, symbol or runtime function in a new register, and leaves the flags alone.
    fn address_of(&self, selector: &mut Selector, leaf: Value) -> Result<Reg>;

    /// As `address_of`, for a `ptradd` that is as cheap to make again at each use as a slot's own address.
    fn fixed_sum(&self, _selector: &mut Selector, _sum: Value) -> Result<Option<Reg>> {
        Ok(None)
    }

    /// An `i1` that was passed without `zeroext`: only its lowest bit counts.
    fn low_bit(&self, selector: &mut Selector, passed: Reg) -> Reg;

    /// The row that zero-extends an `i32`, if nearly every other row that makes one leaves zeros above it anyway. The
    /// few values that come in another way are then extended where they are made, so that one register holds both the
    /// value and its extension.
    fn zero_extension(&self) -> Option<u16> {
        None
    }

    /// Defines the function's parameters.
    fn lower_entry(&self, selector: &mut Selector) -> Result<()>;

    /// Selects what no pattern matched: calls, returns, and whatever else the target knows. False if it does not.
    fn lower(&self, selector: &mut Selector, value: Value) -> Result<bool>;

    /// Ends the block with a jump to the callee, if that is possible. All of its results are returned as they are.
    fn lower_tail_call(&self, _selector: &mut Selector, _value: Value, _call: &Call) -> Result<bool> {
        Ok(false)
    }
}

pub(crate) struct Selector<'a, 'cx> {
    pub function: &'a Function,
    pub cx: &'a mut Context<'cx>,
    pub body: &'a mut Body,
    /// The instruction being selected.
    pub current: Value,
    pub block: Block,
    /// What an invoke must define for its landing pad: the exception and the selector.
    pub exception: [Reg; 2],
    backend: &'a dyn Lowering,
    tables: &'static Tables,
    facts: &'a facts::Facts,
    index: &'a mut pattern::Index,
    /// The block before the current one's loop, if that runs much less often.
    before_loop: Option<Block>,
    /// The current instruction's place in its block.
    position: usize,
    /// `Reg::NONE` until someone needs the value.
    regs: Arena<Value, Reg>,
    /// For a virtual register, the one that turned out to hold its value.
    aliases: Vec<Reg>,
    pooled: Map<Arc<[u8]>, u32>,
    /// The constants that each block must make for the loop after it.
    hoisted: FxHashMap<Block, Vec<(Value, Reg)>>,
    /// Likewise the addresses that are no value of the IR, each with the row that makes it.
    hoisted_addresses: FxHashMap<Block, Vec<(u16, Address, Reg)>>,
    /// For each by-product, the value that it comes with; and the reverse, for those that turned out to be needed.
    comes_with: FxHashMap<Value, Value>,
    by_products: FxHashMap<Value, Value>,
    named_slots: Vec<(&'static str, SlotId)>,
    /// The loads with an effect, and the kept comparisons, that a user has done. Any other is selected in its place.
    folded_effects: FxHashSet<Value>,
}

impl Selector<'_, '_> {
    #[inline]
    pub fn temp(&mut self, class: Class, bytes: u8) -> Reg {
        self.aliases.push(Reg::NONE);
        self.body.new_virtual(class, bytes)
    }

    /// Whether a later instruction asked for this value's register.
    pub fn is_needed(&self, value: Value) -> bool {
        self.regs[value].is_some()
    }

    /// Whether the value is computed once, in its place, and not again for each user.
    #[inline]
    fn has_own_reg(&self, value: Value) -> bool {
        let op = self.function[value].op;
        !op.is_leaf() && !matches!(op, Op::Patched(_) | Op::PtrAdd)
    }

    /// The register of a value that is no leaf.
    #[inline]
    pub fn own_reg(&mut self, value: Value) -> Reg {
        if !self.is_needed(value) {
            self.regs[value] = self.temp_for(value);
        }
        self.regs[value]
    }

    fn temp_for(&mut self, value: Value) -> Reg {
        let ty = self.function[value].ty;
        // All targets agree on most values.
        let (class, bytes) = match ty {
            Type::PTR | Type::I64 => (Class::Int, 8),
            Type::I32 => (Class::Int, 4),
            _ => (self.backend.class_of(ty), ty.bytes().next_power_of_two() as u8),
        };
        let reg = self.temp(class, bytes);
        self.body.virtuals[reg.index()].value = Some(value);
        reg
    }

    /// A register that holds the value from here on.
    pub fn reg(&mut self, value: Value) -> Result<Reg> {
        match self.function[value].op {
            Op::Slot(_) | Op::Symbol(_) | Op::Runtime(_) => self.backend.address_of(self, value),
            Op::Const(_) | Op::Bytes(_) | Op::Undef | Op::Patched(_) => {
                self.apply_pattern(value)?.ok_or_else(|| self.refusal(value))
            }
            Op::PtrAdd => Ok(self.backend.fixed_sum(self, value)?.unwrap_or_else(|| self.own_reg(value))),
            _ => Ok(self.own_reg(value)),
        }
    }

    /// As `reg`, but a constant that a loop reads is made before it. The allocator makes it again if registers are short.
    fn invariant_reg(&mut self, value: Value) -> Result<Reg> {
        const MAX_HOISTED: usize = 24;
        let is_constant = matches!(self.function[value].op, Op::Const(_) | Op::Bytes(_) | Op::Symbol(_));
        let before_loop = match self.before_loop {
            Some(before_loop) if is_constant && self.backend.hoists_constants(self.cx) => before_loop,
            _ => return self.reg(value),
        };
        let hoisted = self.hoisted.entry(before_loop).or_default();
        if let Some(&(_, reg)) = hoisted.iter().find(|(known, _)| *known == value) {
            return Ok(reg);
        }
        if hoisted.len() == MAX_HOISTED {
            return self.reg(value);
        }
        let ty = self.function[value].ty;
        let reg = self.temp(self.backend.class_of(ty), ty.bytes().next_power_of_two() as u8);
        self.hoisted.entry(before_loop).or_default().push((value, reg));
        Ok(reg)
    }

    /// Emits a row that puts a fixed address in a register. For a loop, that is done before it.
    pub fn invariant_address(&mut self, row: u16, address: Address) -> Reg {
        match self.before_loop {
            Some(before_loop) if self.backend.hoists_constants(self.cx) => {
                let reg = self.temp(self.backend.class_of(Type::PTR), 8);
                self.hoisted_addresses.entry(before_loop).or_default().push((row, address, reg));
                reg
            }
            _ => self.emit(row, &[Arg::Address(address)]),
        }
    }

    /// Says that `reg` holds the value.
    pub fn define(&mut self, value: Value, reg: Reg) {
        if self.is_needed(value) {
            self.aliases[self.regs[value].index()] = reg;
        }
    }

    /// Emits a row with these inputs and new registers for its results, and gives the first of those.
    pub fn emit(&mut self, row: u16, inputs: &[Arg]) -> Reg {
        let mut inst = Inst::new(row, self.current);
        let row = &self.tables.rows[usize::from(row)];
        row.inputs().zip(inputs).for_each(|((operand, _), &arg)| inst.set(operand, arg));
        self.push(&mut inst, row)
    }

    /// Emits an instruction that lacks only its results.
    #[inline]
    fn push(&mut self, inst: &mut Inst, row: &Row) -> Reg {
        let mut first = Reg::NONE;
        for (spec, reg) in row.operands.iter().zip(&mut inst.regs) {
            if spec.role.is_result() {
                *reg = self.temp(spec.class, ((spec.bits / 8) as u8).next_power_of_two());
                first = first.min(*reg);
            } else if spec.role == Role::Scratch {
                self.scratch();
            }
        }
        self.body.insts.push(*inst);
        first
    }

    /// As `emit`, with further operands and clobbers.
    pub fn emit_with(&mut self, row: u16, inputs: &[Arg], extra: Extra) -> Reg {
        let result = self.emit(row, inputs);
        self.last_inst().extra = self.body.extras.len() as u32;
        self.body.extras.push(extra);
        result
    }

    pub fn last_inst(&mut self) -> &mut Inst {
        self.body.insts.last_mut().expect("an instruction was just emitted")
    }

    /// As `emit`, with each input made of a value as a pattern would.
    pub fn emit_on(&mut self, row: u16, inputs: &[Value]) -> Result<Reg> {
        let mut inputs: SmallVec<[_; 6]> =
            inputs.iter().map(|&value| matcher::Pending::Value { value, exclusive: true }).collect();
        self.emit_pending(&mut Inst::new(row, self.current), &mut inputs)
    }

    /// The same for a row whose last input is a number.
    pub fn emit_on_with_number(&mut self, row: u16, inputs: &[Value], number: i64) -> Result<Reg> {
        let values = inputs.iter().map(|&value| matcher::Pending::Value { value, exclusive: true });
        let mut inputs: SmallVec<[_; 6]> = values.chain([matcher::Pending::Number]).collect();
        self.emit_pending(&mut Inst { number, ..Inst::new(row, self.current) }, &mut inputs)
    }

    /// The address of the value, if it is a load that the current instruction may do itself; else its register.
    pub fn reg_or_memory(&mut self, value: Value) -> Result<Arg> {
        match self.can_fold_load(value) && !self.function[value].op.has_effect() {
            true => self.address(self.function[value].args[0]).map(Arg::Address),
            false => self.reg(value).map(Arg::Reg),
        }
    }

    /// The address that `scratch` operands stand for.
    pub fn scratch(&mut self) -> Address {
        let slots = &mut self.body.slots;
        let slot =
            self.body.scratch.get_or_insert_with(|| slots.push(FrameSlot { size: 32, align_log2: 4, used: true }));
        Address::at(Anchor::Slot(*slot), 0)
    }

    /// Room in the frame for the target's own use.
    pub fn new_slot(&mut self, size: u64, align_log2: u8) -> Address {
        Address::at(Anchor::Slot(self.body.slots.push(FrameSlot { size, align_log2, used: true })), 0)
    }

    /// As `new_slot`, but the function has only one of each name.
    pub fn named_slot(&mut self, name: &'static str, size: u64, align_log2: u8) -> Address {
        let known = self.named_slots.iter().find(|(known, _)| *known == name).map(|&(_, slot)| slot);
        let slot = known.unwrap_or_else(|| self.body.slots.push(FrameSlot { size, align_log2, used: true }));
        if known.is_none() {
            self.named_slots.push((name, slot));
        }
        Address::at(Anchor::Slot(slot), 0)
    }

    /// Gives a slot its place in the frame.
    pub fn mark_used(&mut self, anchor: Anchor) {
        if let Anchor::Slot(slot) = anchor {
            self.body.slots[slot].used = true;
        }
    }

    /// The needed results of the current call or landing pad, with their numbers.
    pub fn results(&self) -> SmallVec<[(usize, Value); 2]> {
        let block = &self.function.blocks[self.block];
        let following = match block.edges.first() {
            Some(edge) if self.function[self.current].op.is_terminator() => &self.function.blocks[edge.to].insts[..],
            _ => &block.insts[self.position + 1..],
        };
        let numbered = following.iter().map_while(|&value| match self.function[value].op {
            Op::Result(number) => Some((usize::from(number), value)),
            _ => None,
        });
        numbered.filter(|&(_, value)| self.is_needed(value)).collect()
    }

    /// The error for a value that cannot be selected.
    pub fn refusal(&self, value: Value) -> Error {
        let inst = &self.function[value];
        let what = match inst.op.call().map(|call| &self.function.calls[call].callee) {
            Some(Callee::Intrinsic(_, name)) => format!("the intrinsic `{name}`"),
            _ => {
                let op = format!("{:?}", inst.op).to_ascii_lowercase();
                let operands: Vec<_> = inst.args.iter().map(|&arg| self.function[arg].ty.to_string()).collect();
                format!(
                    "`{}` of ({}) giving {}",
                    op.split(['(', ' ']).next().unwrap_or(&op),
                    operands.join(", "),
                    inst.ty
                )
            }
        };
        Error::unsupported(format!("{what} is not supported on this target"))
    }
}
