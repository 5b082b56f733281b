//! The stack frame, and the code that builds it and takes it down.
//!
//! ```text
//! incoming arguments
//! other saved registers
//! saved x29 and x30     <- x29, if there is a frame pointer
//! the stack protector's canary
//! slots: under a protector the most exposed first, and then the largest
//! spills
//! dynamic allocations
//! outgoing arguments    <- sp
//! ```
//!
//! The first store of the prologue makes room for all saved registers, and one subtraction for the rest.

use gimli::write::CallFrameInstruction as Cfi;
use smallvec::SmallVec;

use super::abi::{self, Arguments, Location};
use super::emit::{Emitter, put};
use super::features::RESERVE_X18;
use super::form::Mode;
use super::intrinsics::CHECK;
use super::lower::memory_rows;
use super::table::{FP, LR, SCRATCH, SP, ZERO, code, reg, row};
use crate::ir::{Arena, Attributes, CallConv, Function, Passing, Setting, SlotId, StackLimit, Type};
use crate::machine::{
    Address, Anchor, Body, Class, FrameLayout, Inst, Label, MachineBlock, Place, Reg, RegSet, Registers,
};
use crate::{Context, Error, Result};

/// With stack probes, a function may leave so many bytes above the stack pointer untouched when it calls another.
const UNPROBED_BYTES: u32 = 1024;
const MAX_UNROLLED_PROBES: u32 = 4;
/// A leaf's frame of up to this many bytes is not held against a stack limit.
const SMALL_FRAME: u32 = 480;

pub(super) fn dwarf(reg: Reg) -> gimli::Register {
    gimli::Register(u16::from(reg.number()) + if reg.class() == Class::Int { 0 } else { 64 })
}

fn is_call(inst: &Inst) -> bool {
    matches!(inst.row, row::CALL | row::CALL_INDIRECT | row::CALL_NAMED | row::THREAD_OFFSET)
}

fn moves_stack(inst: &Inst) -> bool {
    matches!(inst.row, row::WRITE_STACK_POINTER | row::PROBE_DOWN_TO)
}

pub(super) fn registers(function: &Function, body: &Body, cx: &Context) -> Registers {
    let has = |attribute| function.attributes.contains(attribute);
    let calls = body.insts.iter().any(is_call);
    let mut usable = abi::ALL;
    let is_asked =
        cx.options.frame_pointers || has(Attributes::FRAME_POINTER) && (calls || !has(Attributes::BARE_LEAF));
    if !has(Attributes::NAKED)
        && (is_asked
            || has(Attributes::GC)
            || body.insts.iter().any(|inst| moves_stack(inst) || inst.address.base == FP))
    {
        usable.remove(FP);
    }
    if cx.features.has(RESERVE_X18) {
        usable.remove(reg::X18);
    }
    // A call keeps only half of such a register, and nothing after selection knows of halves.
    if calls && body.virtuals.iter().any(|reg| reg.bytes > 8) {
        usable = usable.without(abi::KEPT_FLOATS);
    }
    Registers { usable, saved: abi::saved_by(function.signature.conv), poor_bases: &[] }
}

/// Inline assembly can put 128 bits in a register that `registers` has withheld. Calls then count as overwriting it.
pub(super) fn clobber_named_floats(body: &mut Body) {
    let mut named = RegSet(0);
    for operand in body.extras.iter().flat_map(|extra| &extra.operands) {
        if let Place::Fixed(register) = operand.place {
            named.insert(register);
        }
    }
    let named = named.within(abi::KEPT_FLOATS);
    if named.is_empty() {
        return;
    }
    for inst in body.insts.iter().filter(|inst| is_call(inst)) {
        if let Some(extra) = body.extras.get_mut(inst.extra as usize) {
            extra.clobbers = extra.clobbers.with(named);
        }
    }
}

/// Whether the prologue may come after the first blocks.
pub(super) fn may_open_late(function: &Function) -> bool {
    function.signature.conv != CallConv::Tail
        && !function.attributes.contains(Attributes::NAKED)
        && function.settings.text(Setting::SignReturns) != Some("all")
}

/// Whether an instruction must run inside the frame, whichever registers it has. A call writes x30, which is saved.
pub(super) fn is_needed_by(inst: &Inst) -> bool {
    matches!(
        inst.address.anchor,
        Anchor::Slot(_) | Anchor::Spills | Anchor::Incoming | Anchor::Outgoing | Anchor::Dynamic
    ) || moves_stack(inst)
        || is_call(inst)
        || matches!(inst.row, row::ASSEMBLY | row::READ_STACK_POINTER)
        || matches!(inst.row, row::TAIL_CALL | row::TAIL_CALL_INDIRECT) && inst.number != 0
}

/// Sends all returns from the frame through one, where taking it down is longer than two instructions.
pub(super) fn share_epilogue(body: &mut Body) {
    let has_locals = body.spill_bytes > 0 || body.slots.items.iter().any(|slot| slot.used);
    if body.saved.within(body.written).0.count_ones() + 2 * u32::from(has_locals) < 3 {
        return;
    }
    let mut returning = body.reachable();
    returning.retain(|&label| body.blocks[label].has_frame && body.terminator(label).row == row::RET);
    let [_, .., last] = returning[..] else { return };
    let start = body.insts.len() as u32;
    body.insts.push(*body.terminator(last));
    let frequency = returning.iter().map(|&label| body.blocks[label].frequency).sum();
    let shared = body.blocks.push(MachineBlock { start, end: start + 1, frequency, ..body.blocks[last].continued() });
    returning.into_iter().for_each(|label| body.end_with_jump(label, body.blocks[label].last(), shared));
}

pub(super) struct Frame {
    pub has_pointer: bool,
    /// Whether the return address is signed while the frame stands.
    pub signs: bool,
    pub calls: bool,
    is_dynamic: bool,
    /// The size of the guard below the stack, if the frame must not step over it.
    probe_interval: Option<u32>,
    /// From the lowest address up, 8 bytes each.
    saved: SmallVec<[Reg; 20]>,
    saved_bytes: u32,
    /// The bytes below the saved registers.
    size: u32,
    outgoing: u32,
    slots: Arena<SlotId, Option<u32>>,
}

impl Frame {
    pub fn new(function: &Function, body: &Body, cx: &Context) -> Result<Frame> {
        let is_naked = function.attributes.contains(Attributes::NAKED);
        let has_pointer = !body.usable.contains(FP);
        let record = if has_pointer { RegSet::of(&[FP, LR]) } else { RegSet(0) };
        let others = if is_naked { RegSet(0) } else { body.saved.within(body.written).without(record) };
        let saved: SmallVec<_> = record.iter().chain(others.iter()).collect();
        let slots = body.place_slots(function, cx)?;
        let signs = match function.settings.text(Setting::SignReturns) {
            None | Some("none") => false,
            Some(which) => !is_naked && (which == "all" || saved.contains(&LR)),
        };
        Ok(Frame {
            has_pointer,
            signs,
            calls: body.insts.iter().any(is_call),
            is_dynamic: body.insts.iter().any(moves_stack),
            probe_interval: function.probe_interval().map(|asked| asked.clamp(16, 1 << 20) as u32 & !15),
            saved_bytes: (8 * saved.len() as u32).next_multiple_of(16),
            saved,
            size: if is_naked { 0 } else { slots.end.next_multiple_of(16) },
            outgoing: body.outgoing_bytes,
            slots: slots.offsets,
        })
    }

    fn is_empty(&self) -> bool {
        self.depth() == 0 && !self.signs
    }

    /// The distance from the stack pointer to the incoming arguments.
    pub fn depth(&self) -> i32 {
        (self.saved_bytes + self.size) as i32
    }

    /// The address of the byte at this distance above the bottom of the frame.
    fn local(&self, offset: i32) -> Address {
        let from_top = offset - self.size as i32;
        let is_nearer = self.has_pointer && offset >= 1 << 12 && from_top >= -256;
        if self.is_dynamic || is_nearer { Address::of(FP, from_top) } else { Address::of(SP, offset) }
    }

    /// Replaces an anchor in the frame by a base register.
    pub fn resolve(&self, address: Address) -> Address {
        let start = match address.anchor {
            Anchor::Slot(slot) => self.slots[slot].expect("the selector marks each slot that it names") as i32,
            Anchor::Spills => self.outgoing as i32,
            Anchor::Incoming => self.depth(),
            Anchor::Outgoing => return Address::of(SP, address.offset),
            Anchor::Dynamic => return Address::of(SP, address.offset + self.outgoing as i32),
            _ => return address,
        };
        self.local(start.wrapping_add(address.offset))
    }

    /// From the base register of `layout`.
    pub fn spill_offset(&self) -> i32 {
        self.outgoing as i32 - if self.has_pointer { self.size as i32 } else { 0 }
    }

    pub fn layout(&self) -> FrameLayout {
        // A chain of frame pointers does not tell where each stack pointer was.
        let bottom = if self.has_pointer { Address::of(FP, -(self.size as i32)) } else { Address::of(SP, 0) };
        FrameLayout {
            size: (!self.is_dynamic).then_some(self.depth() as u64),
            fixed_bytes: self.depth() as u64,
            contents: String::new(),
            base_register: dwarf(bottom.base).0,
            base_depth: (!self.has_pointer).then_some(self.depth() as u64),
            slot_offsets: self.slots.items.iter().map(|offset| Some(bottom.offset + (*offset)? as i32)).collect(),
        }
    }

    /// The saved registers in ones and twos, each group with its offset among them.
    fn groups(&self) -> SmallVec<[(i32, &[Reg]); 12]> {
        let groups = self.saved.chunk_by(|a, b| a.class() == b.class()).flat_map(|class| class.chunks(2));
        groups.scan(0, |end, group| Some((std::mem::replace(end, *end + 8 * group.len() as i32), group))).collect()
    }
}

impl Emitter<'_> {
    pub fn unwind(&mut self, change: Cfi) {
        self.code.unwind.push((self.offset(), change));
    }

    /// Records the distance from the stack pointer to the caller's frame, where no frame pointer gives it.
    pub fn depth_is(&mut self, depth: i32) {
        if !self.frame.has_pointer {
            self.unwind(Cfi::CfaOffset(depth));
        }
    }

    /// Tells the unwinder where the caller's registers are: in the frame, or in themselves.
    fn describe_registers(&mut self, are_saved: bool) {
        let frame = self.frame;
        for (&register, offset) in frame.saved.iter().zip((-(frame.saved_bytes as i32)..).step_by(8)) {
            self.unwind(if are_saved { Cfi::Offset(dwarf(register), offset) } else { Cfi::Restore(dwarf(register)) });
        }
    }

    /// Tells the unwinder that the frame is built from here on, or that it is not.
    pub fn describe_frame(&mut self, is_built: bool) {
        let frame = self.frame;
        if frame.is_empty() || std::mem::replace(&mut self.in_frame, is_built) == is_built {
            return;
        }
        self.unwind(match (is_built, frame.has_pointer) {
            (false, _) => Cfi::Cfa(dwarf(SP), 0),
            (true, false) => Cfi::CfaOffset(frame.depth()),
            (true, true) => Cfi::Cfa(dwarf(FP), frame.saved_bytes as i32),
        });
        self.describe_registers(is_built);
        if frame.signs {
            self.unwind(Cfi::NegateRaState);
        }
    }

    fn move_saved(&mut self, group: &[Reg], place: Address, is_load: bool) {
        let (load, store) = memory_rows(group[0].class(), 8);
        let is_int = group[0].class() == Class::Int;
        match (group, is_load) {
            (&[a, b], true) => put!(self, if is_int { row::LOAD_PAIR_X } else { row::LOAD_PAIR_D }, a, b, place),
            (&[a, b], false) => put!(self, if is_int { row::STORE_PAIR_X } else { row::STORE_PAIR_D }, place, a, b),
            (_, true) => put!(self, load, group[0], place),
            (_, false) => put!(self, store, place, group[0]),
        }
    }

    pub fn prologue(&mut self) {
        let frame = self.frame;
        if frame.is_empty() {
            return;
        }
        self.in_frame = true;
        if frame.signs {
            put!(self, row::PACIASP);
            self.unwind(Cfi::NegateRaState);
        }
        let saved_bytes = frame.saved_bytes as i32;
        for (offset, group) in frame.groups() {
            if offset == 0 {
                self.move_saved(group, Address { mode: Mode::PRE, ..Address::of(SP, -saved_bytes) }, false);
                self.unwind(Cfi::CfaOffset(saved_bytes));
            } else {
                self.move_saved(group, Address::of(SP, offset), false);
            }
        }
        self.describe_registers(true);
        if frame.has_pointer {
            put!(self, row::ADD64_I, FP, SP, 0);
            self.unwind(Cfi::CfaRegister(dwarf(FP)));
        }
        match frame.probe_interval {
            Some(interval) if frame.size > UNPROBED_BYTES.min(interval) => self.lower_stack_with_probes(interval),
            _ => self.move_stack(saved_bytes, frame.depth()),
        }
    }

    /// Moves the stack pointer from one depth to another, in steps that the unwinder can follow.
    pub fn move_stack(&mut self, from: i32, to: i32) {
        let distance = (to - from).abs();
        let upper = (distance & !0xfff) * (to - from).signum();
        for (from, to) in [(from, from + upper), (from + upper, to)].into_iter().filter(|(from, to)| from != to) {
            self.add_constant(SP, SP, (from - to).into());
            self.depth_is(to);
        }
    }

    /// The stack ends in a guard, and no two bytes that are touched in turn may be further apart than that is long.
    fn lower_stack_with_probes(&mut self, interval: u32) {
        let frame = self.frame;
        let mut depth = frame.saved_bytes as i32;
        if depth == 0 {
            self.touch_stack();
        }
        if frame.size / interval > MAX_UNROLLED_PROBES {
            // While the stack pointer moves, the unwinder finds the caller's frame from the limit.
            self.add_constant(SCRATCH, SP, -i64::from(frame.size));
            let base =
                |this: &mut Self, reg| (!frame.has_pointer).then(|| this.unwind(Cfi::Cfa(dwarf(reg), frame.depth())));
            base(self, SCRATCH);
            self.probe_down_to(SCRATCH);
            base(self, SP);
            return;
        }
        while depth < frame.depth() {
            let next = frame.depth().min(depth + interval as i32);
            self.move_stack(depth, next);
            self.touch_stack();
            depth = next;
        }
    }

    fn touch_stack(&mut self) {
        put!(self, row::LOAD64, ZERO, Address::of(SP, 0));
    }

    /// Lowers the stack pointer to the address in a register. The last step overshoots, and a signal may come just
    /// then, so no step is longer than a page.
    pub fn probe_down_to(&mut self, limit: Reg) {
        let step = self.frame.probe_interval.map_or(4096, |interval| interval.min(4096));
        let again = self.label_here();
        self.touch_stack();
        put!(self, row::SUB64_I, SP, SP, i64::from(step));
        put!(self, row::CMP_SP, SP, limit);
        self.branch_if(code::HI, again);
        put!(self, row::ADD64_I, SP, limit, 0);
        self.touch_stack();
    }

    /// Restores the caller's registers, and leaves the stack pointer where it is. x16 gets what that was at the entry.
    pub fn reload_saved_registers(&mut self) {
        let frame = self.frame;
        let target = frame.resolve(Address::at(Anchor::Incoming, 0));
        self.add_constant(SCRATCH, target.base, target.offset.into());
        self.unwind(Cfi::Cfa(dwarf(SCRATCH), 0));
        for (offset, group) in frame.groups() {
            self.move_saved(group, Address::of(SCRATCH, offset - frame.saved_bytes as i32), true);
        }
        self.describe_registers(false);
    }

    /// Takes the frame down, runs `leave`, and restores the unwind state for the code that follows.
    pub fn epilogue(&mut self, leave: impl FnOnce(&mut Self)) {
        let frame = self.frame;
        if frame.is_empty() || !self.in_frame {
            return leave(self);
        }
        self.unwind(Cfi::RememberState);
        let saved_bytes = frame.saved_bytes as i32;
        if frame.is_dynamic || frame.has_pointer && frame.size >= 1 << 12 {
            put!(self, row::ADD64_I, SP, FP, 0);
        } else {
            self.move_stack(frame.depth(), saved_bytes);
        }
        for (offset, group) in frame.groups().into_iter().rev() {
            let last = Address { mode: Mode::POST, ..Address::of(SP, saved_bytes) };
            self.move_saved(group, if offset == 0 { last } else { Address::of(SP, offset) }, true);
        }
        if saved_bytes > 0 {
            self.unwind(Cfi::Cfa(dwarf(SP), 0));
            self.describe_registers(false);
        }
        self.authenticate();
        leave(self);
        self.unwind(Cfi::RestoreState);
    }

    /// Checks the return address, with the stack pointer as it was at the entry.
    pub fn authenticate(&mut self) {
        if self.frame.signs {
            put!(self, row::AUTIASP);
            self.unwind(Cfi::NegateRaState);
        }
    }

    /// Comes before the prologue, where the parameter that leads to the limit is still in its register. Gives the label
    /// and the code of the trap that is still to be emitted, if the function needs one.
    pub fn check_stack_limit(&mut self) -> Result<Option<(Label, u8)>> {
        let signature = &self.function.signature;
        let Some(limit) = StackLimit::of(self.function)? else { return Ok(None) };
        let is_pointer = signature
            .params
            .get(limit.param)
            .is_some_and(|param| param.ty == Type::PTR && param.passing == Passing::Value);
        let (true, Some(&Location::Register(base))) = (is_pointer, Arguments::of(signature).locations.get(limit.param))
        else {
            return Err(Error::unsupported("a stack limit must be reached from a pointer that comes in a register"));
        };
        if self.frame.is_dynamic {
            return Err(Error::unsupported("a function with a stack limit cannot grow its frame at run time"));
        }
        let is_small = self.frame.depth() <= SMALL_FRAME as i32;
        if is_small && !self.frame.calls {
            return Ok(None);
        }
        let overflow = self.new_label();
        put!(self, row::LOAD64, reg::X17, Address::of(base, limit.offset));
        let mut lowest = SP;
        if !is_small {
            lowest = SCRATCH;
            self.add_constant(lowest, SP, (-self.frame.depth()).into());
        }
        put!(self, row::CMP_SP, lowest, reg::X17);
        self.branch_if(code::LO, overflow);
        Ok(Some((overflow, limit.code)))
    }

    pub fn trap_for_stack_limit(&mut self, overflow: Label, code: u8) {
        self.describe_frame(false);
        self.note_origin(self.function.origin);
        self.bind(overflow);
        self.code.trap_codes.push((self.offset()..self.offset() + 4, code));
        put!(self, row::TRAP, CHECK + i64::from(code));
    }
}
