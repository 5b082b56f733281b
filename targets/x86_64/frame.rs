//! The stack frame, and the code that builds it and takes it down.
//!
//! ```text
//! incoming arguments
//! return address
//! saved rbp             <- rbp, if there is a frame pointer
//! pushed registers
//! saved vector and mask registers
//! the stack protector's canary
//! slots: under a protector the most exposed first, and then the largest
//! spills
//! dynamic allocations
//! outgoing arguments    <- rsp
//! ```
//!
//! Slots are addressed from `rsp`, unless that moves at run time. A frame that needs more than 16-byte alignment rounds
//! `rsp` down; if it also moves, `prepare` has aligned those slots by arithmetic.

use gimli::write::CallFrameInstruction as Cfi;
use iced_x86::Code;

use super::emit::Emitter;
use super::features::{AVX, EVEX};
use super::hardening::probes::Probes;
use super::table::{TABLES, reg, row};
use super::{abi, avx512};
use crate::ir::{Arena, Attributes, CallConv, Function, Intrinsic, Op, SlotId};
use crate::machine::{Address, Anchor, Arg, Body, Class, FrameLayout, Inst, Reg, RegSet, Role};
use crate::{Context, Result};

const RED_ZONE: u32 = 128;

pub(super) fn dwarf(reg: Reg) -> gimli::Register {
    const FIRST_EIGHT: [u16; 8] = [0, 2, 1, 3, 7, 6, 4, 5];
    gimli::Register(match reg.class() {
        Class::Int => FIRST_EIGHT.get(usize::from(reg.number())).copied().unwrap_or(reg.number().into()),
        Class::Float if reg.number() < 16 => 17 + u16::from(reg.number()),
        Class::Float => 67 - 16 + u16::from(reg.number()),
        Class::Stack => 33 + u16::from(reg.number()),
        Class::Mask => 118 + u16::from(reg.number()),
    })
}

/// Whether the stack pointer moves while the body runs.
pub(super) fn is_dynamic(function: &Function) -> bool {
    function.insts.items.iter().any(|inst| matches!(inst.op, Op::Alloca { .. } | Op::StackRestore))
}

pub(super) fn needs_frame_pointer(function: &Function, body: &Body, cx: &Context) -> bool {
    if function.attributes.contains(Attributes::NAKED) {
        return false;
    }
    cx.options.frame_pointers
        || function.attributes.intersects(Attributes::FRAME_POINTER | Attributes::REALIGN_STACK | Attributes::GC)
        || body.slots.items.iter().any(|slot| slot.used && slot.align_log2 > 4)
        || function.calls_intrinsic(Intrinsic::Frameaddress)
        || function.calls_intrinsic(Intrinsic::Setjmp)
        || body.insts.iter().any(|inst| {
            matches!(inst.row, row::WRITE_STACK_POINTER | row::PROBE_DOWN_TO) || inst.address.base == reg::RBP
        })
}

/// Whether the prologue may come after the first blocks. A loop of probes takes a register that is free only at the entry.
pub(super) fn may_open_late(function: &Function, body: &Body) -> bool {
    function.signature.conv != CallConv::Tail
        && !function.attributes.contains(Attributes::NAKED)
        && Probes::of(function).is_none_or(|probes| !probes.may_loop(body))
}

/// The registers that cannot be touched before the prologue: those that it saves, and the frame pointer if it sets one.
pub(super) fn saved_or_taken(body: &Body) -> RegSet {
    body.saved.with(RegSet::from(reg::RBP).without(body.usable))
}

/// Whether there is any frame to open late.
pub(super) fn is_needed(body: &Body) -> bool {
    body.written.meets(body.saved) || !body.usable.contains(reg::RBP) || body.insts.iter().any(is_needed_by)
}

/// Whether an instruction must run inside the frame, whichever registers it has.
pub(super) fn is_needed_by(inst: &Inst) -> bool {
    let in_frame = matches!(
        inst.address.anchor,
        Anchor::Slot(_) | Anchor::Spills | Anchor::Incoming | Anchor::Outgoing | Anchor::Dynamic
    );
    let has_scratch = TABLES.rows[usize::from(inst.row)].operands.iter().any(|spec| spec.role == Role::Scratch);
    let moves_arguments = matches!(inst.row, row::TAIL_CALL | row::TAIL_CALL_INDIRECT) && inst.number != 0;
    let moves_stack = matches!(inst.row, row::WRITE_STACK_POINTER | row::PROBE_DOWN_TO);
    in_frame
        || moves_stack
        || has_scratch
        || moves_arguments
        || matches!(
            inst.row,
            row::CALL | row::CALL_INDIRECT | row::TLS_ADDRESS | row::ASSEMBLY | row::READ_STACK_POINTER
        )
        || inst.row == row::RET && inst.number != 0
}

/// A saved register that cannot be pushed.
struct Stored {
    register: Reg,
    bytes: i32,
    /// How far below the pushed registers it starts.
    distance: i32,
}

fn stored_registers(function: &Function, saved: RegSet, cx: &Context) -> Vec<Stored> {
    let mut registers = saved.within(abi::FLOATS);
    let mut vector_bytes = if function.signature.conv != CallConv::Win64 && cx.features.has(AVX) { 32 } else { 16 };
    if cx.features.has(EVEX) && function.attributes.contains(Attributes::NO_CALLER_SAVED) {
        vector_bytes = 64;
        registers = saved.without(abi::INTEGERS);
        // The allocator does not know of `k0`, but what overwrites the other masks may overwrite it too.
        if saved.meets(avx512::MASKS) {
            registers.insert(Reg::physical(Class::Mask, 0));
        }
    }
    let mut distance = 0;
    let place = |register: Reg| {
        let bytes = if register.class() == Class::Mask { 8 } else { vector_bytes };
        distance += bytes;
        Stored { register, bytes, distance }
    };
    registers.iter().map(place).collect()
}

pub(super) struct Frame {
    pub has_pointer: bool,
    pub calls: bool,
    is_dynamic: bool,
    is_naked: bool,
    pub probes: Option<Probes>,
    /// What `rsp` is rounded down to, or 0.
    realign: u32,
    pushed: RegSet,
    stored: Vec<Stored>,
    /// The bytes that the prologue takes from `rsp` after the pushes.
    size: u32,
    /// Whether those hold nothing, and only align the stack.
    is_padding: bool,
    /// The bytes of the frame that lie below `rsp`.
    below: u32,
    outgoing: u32,
    spills: u32,
    slots: Arena<SlotId, Option<u32>>,
}

impl Frame {
    pub fn new(function: &Function, body: &Body, cx: &Context) -> Result<Frame> {
        let has = |attribute| function.attributes.contains(attribute);
        let has_pointer = !body.usable.contains(reg::RBP);
        let never_returns = has(Attributes::NO_RETURN | Attributes::NO_UNWIND)
            && !has(Attributes::UNWIND_TABLE)
            && !function.calls_intrinsic(Intrinsic::UnwindInit);
        let probes = Probes::of(function);
        let written = body.written.with(probes.map_or(RegSet(0), |probes| RegSet::of(&[probes.limit])));
        let mut saved = if never_returns { RegSet(0) } else { abi::saved_by(function).within(written) };
        if has_pointer {
            saved.remove(reg::RBP);
        }
        let mut is_dynamic = false;
        let mut calls = false;
        for inst in &body.insts {
            is_dynamic |= matches!(inst.row, row::WRITE_STACK_POINTER | row::PROBE_DOWN_TO);
            calls |= matches!(inst.row, row::CALL | row::CALL_INDIRECT | row::TLS_ADDRESS | row::JUMP_BY_THUNK)
                || inst.row == row::ASSEMBLY && inst.number != 0;
        }

        let spills = body.outgoing_bytes;
        let placed = body.place_slots(function, cx)?;
        let align = placed.align.max(if calls || is_dynamic { 16 } else { 8 });
        let stored = stored_registers(function, saved, cx);
        let pushed = saved.within(abi::INTEGERS);
        let above = 8 * (1 + u32::from(has_pointer) + pushed.0.count_ones());
        let used = placed.end + stored.last().map_or(0, |last| last.distance as u32);
        let size = (above + used).next_multiple_of(align.min(16) as u32) - above;
        let realign = if align > 16 || has(Attributes::REALIGN_STACK) { align.max(16) as u32 } else { 0 };
        let has_red_zone = !has(Attributes::NO_RED_ZONE) && function.signature.conv != crate::ir::CallConv::Win64;
        let is_leaf = !calls && !is_dynamic && realign == 0 && body.outgoing_bytes == 0 && stored.is_empty();
        let unprobed = probes.map_or(RED_ZONE, |probes| probes.interval.min(RED_ZONE));
        let below = match is_leaf && has_red_zone {
            true if size <= unprobed => size,
            // With a part of the frame on either side of `rsp`, twice as much is within a byte's reach.
            true if probes.is_none() && !has_pointer => RED_ZONE,
            _ => 0,
        };
        Ok(Frame {
            has_pointer,
            calls,
            is_dynamic,
            is_naked: has(Attributes::NAKED),
            probes,
            realign,
            pushed,
            stored,
            size: size - below,
            is_padding: used == 0,
            below,
            outgoing: body.outgoing_bytes,
            spills,
            slots: placed.offsets,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.is_naked || !self.has_pointer && self.pushed.is_empty() && self.size == 0
    }

    /// The most bytes below the return address that a frame of fixed size takes, however it comes to be aligned.
    pub fn most_bytes(&self) -> u64 {
        let pushed = 8 * self.saved_integers().count() as u64;
        pushed + u64::from(self.size) + u64::from(self.below) + u64::from(self.realign)
    }

    /// From the highest address down.
    fn saved_integers(&self) -> impl Iterator<Item = Reg> + use<> {
        self.has_pointer.then_some(reg::RBP).into_iter().chain(self.pushed.iter())
    }

    fn pushed_bytes(&self) -> i32 {
        8 * self.pushed.0.count_ones() as i32
    }

    /// The address of the byte at this distance above the bottom of the frame.
    fn local(&self, offset: u32) -> Address {
        match self.is_dynamic {
            true => Address::of(reg::RBP, offset as i32 - self.size as i32 - self.pushed_bytes()),
            false => Address::of(reg::RSP, offset as i32 - self.below as i32),
        }
    }

    /// As `local`, but from the frame pointer if `address` is then shorter to encode.
    fn nearest(&self, offset: u32, address: Address) -> Address {
        let local = self.local(offset);
        let above = self.by_pushed(offset as i32 - (self.size + self.below) as i32);
        let is_short = |place: Address| i8::try_from(place.offset.wrapping_add(address.offset)).is_ok();
        if self.has_pointer && self.realign == 0 && (is_short(above) || !is_short(local)) { above } else { local }
    }

    /// The address of the byte at this distance from the bottom of the pushed registers.
    fn by_pushed(&self, offset: i32) -> Address {
        match self.has_pointer {
            true => Address::of(reg::RBP, offset - self.pushed_bytes()),
            false => Address::of(reg::RSP, offset + self.size as i32),
        }
    }

    /// Replaces an anchor in the frame by a base register.
    pub fn resolve(&self, address: Address) -> Address {
        let place = match address.anchor {
            Anchor::Slot(slot) => {
                self.nearest(self.slots[slot].expect("the selector marks each slot that it names"), address)
            }
            Anchor::Spills => self.nearest(self.spills, address),
            Anchor::Incoming => self.by_pushed(self.pushed_bytes() + 8 + 8 * i32::from(self.has_pointer)),
            Anchor::Outgoing => Address::of(reg::RSP, 0),
            Anchor::Dynamic => Address::of(reg::RSP, self.outgoing as i32),
            _ => return address,
        };
        Address { anchor: Anchor::None, base: place.base, offset: place.offset.wrapping_add(address.offset), ..address }
    }

    /// From the base register of `layout`.
    pub fn spill_offset(&self) -> i32 {
        self.local(self.spills).offset
    }

    pub fn layout(&self) -> FrameLayout {
        let size = u64::from(self.size) + self.pushed_bytes() as u64 + 8 * u64::from(self.has_pointer);
        FrameLayout {
            size: (!self.is_dynamic && self.realign == 0).then_some(size),
            fixed_bytes: size + u64::from(self.below),
            contents: String::new(),
            base_register: dwarf(self.local(0).base).0,
            base_depth: (!self.is_dynamic && self.realign == 0).then_some(size + 8),
            slot_offsets: self
                .slots
                .items
                .iter()
                .map(|offset| offset.map(|offset| self.local(offset).offset))
                .collect(),
        }
    }
}

const STACK_POINTER: Arg = Arg::Reg(reg::RSP);

impl Emitter<'_> {
    pub fn unwind(&mut self, change: Cfi) {
        self.code.unwind.push((self.offset(), change));
    }

    /// Records the distance from `rsp` to the caller's frame, where no frame pointer gives it.
    pub fn depth_is(&mut self, depth: i32) {
        if !self.frame.has_pointer {
            self.unwind(Cfi::CfaOffset(depth));
        }
    }

    pub fn depth(&self) -> i32 {
        8 + self.frame.pushed_bytes() + self.frame.size as i32
    }

    /// Tells the unwinder that the frame is built from here on, or that it is not.
    pub fn describe_frame(&mut self, is_built: bool) {
        let frame = self.frame;
        if frame.is_empty() || std::mem::replace(&mut self.in_frame, is_built) == is_built {
            return;
        }
        self.unwind(match (is_built, frame.has_pointer) {
            (false, _) => Cfi::Cfa(dwarf(reg::RSP), 8),
            (true, false) => Cfi::CfaOffset(self.depth()),
            (true, true) => Cfi::Cfa(dwarf(reg::RBP), 16),
        });
        if !is_built {
            return self.forget_saved_registers();
        }
        for (register, count) in frame.saved_integers().zip(2..) {
            self.unwind(Cfi::Offset(dwarf(register), -8 * count));
        }
    }

    /// Tells the unwinder that the caller's registers hold their own values again.
    pub fn forget_saved_registers(&mut self) {
        self.frame.saved_integers().for_each(|register| self.unwind(Cfi::Restore(dwarf(register))));
    }

    /// Brings the unwind table to the state that the block starts in, and builds the frame if the block does that.
    pub fn enter_block(&mut self, is_landing: bool) -> Result<()> {
        let block = &self.body.blocks[self.block];
        self.describe_frame(block.has_frame && !block.opens_frame);
        if is_landing {
            self.mark_landing();
        }
        if block.opens_frame && !self.frame.is_empty() { self.prologue() } else { Ok(()) }
    }

    fn prologue(&mut self) -> Result<()> {
        let frame = self.frame;
        self.in_frame = true;
        let mut depth = 8;
        if frame.has_pointer {
            self.put(Code::Push_r64, &[Arg::Reg(reg::RBP)])?;
            depth += 8;
            self.unwind(Cfi::CfaOffset(depth));
            self.unwind(Cfi::Offset(dwarf(reg::RBP), -depth));
            self.put(Code::Mov_r64_rm64, &[Arg::Reg(reg::RBP), STACK_POINTER])?;
            self.unwind(Cfi::CfaRegister(dwarf(reg::RBP)));
        }
        for register in frame.pushed.iter() {
            self.put(Code::Push_r64, &[Arg::Reg(register)])?;
            depth += 8;
            self.depth_is(depth);
            self.unwind(Cfi::Offset(dwarf(register), -depth));
        }
        let mut rest = frame.size;
        if let Some(probes) = frame.probes {
            self.probe_intervals(probes, rest / probes.interval, depth)?;
            rest %= probes.interval;
        }
        match rest {
            0 => {}
            8 => self.put(Code::Push_r64, &[Arg::Reg(reg::RAX)])?,
            rest => self.put(Code::Sub_rm64_imm32, &[STACK_POINTER, Arg::Number(rest.into())])?,
        }
        if frame.size > 0 {
            self.depth_is(depth + frame.size as i32);
        }
        let mask = Arg::Number(-i64::from(frame.realign));
        match frame.probes {
            _ if frame.realign == 0 => {}
            // Rounding down may take nearly as many bytes again as the alignment.
            Some(Probes { interval, limit }) if rest + frame.realign > interval => {
                self.put(Code::Mov_r64_rm64, &[Arg::Reg(limit), STACK_POINTER])?;
                self.put(Code::And_rm64_imm32, &[Arg::Reg(limit), mask])?;
                self.probe_down_to(limit)?;
            }
            _ => self.put(Code::And_rm64_imm32, &[STACK_POINTER, mask])?,
        }
        for &Stored { register, bytes, distance } in &frame.stored {
            self.transfer(Arg::Address(frame.by_pushed(-distance)), Arg::Reg(register), bytes.into())?;
        }
        Ok(())
    }

    fn reload_stored_registers(&mut self) -> Result<()> {
        let frame = self.frame;
        let mut stored = frame.stored.iter();
        stored.try_for_each(|&Stored { register, bytes, distance }| {
            self.transfer(Arg::Reg(register), Arg::Address(frame.by_pushed(-distance)), bytes.into())
        })
    }

    /// Restores the caller's registers, and leaves the stack pointer where it is.
    pub fn reload_saved_registers(&mut self) -> Result<()> {
        let frame = self.frame;
        self.reload_stored_registers()?;
        for (register, count) in frame.pushed.iter().zip(1..) {
            self.transfer(Arg::Reg(register), Arg::Address(frame.by_pushed(frame.pushed_bytes() - 8 * count)), 8)?;
        }
        if frame.has_pointer {
            self.transfer(Arg::Reg(reg::RBP), Arg::Address(Address::of(reg::RBP, 0)), 8)?;
        }
        self.forget_saved_registers();
        Ok(())
    }

    /// Takes the frame down, runs `leave`, and restores the unwind state for the code that follows.
    pub fn epilogue(&mut self, leave: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let frame = self.frame;
        if frame.is_empty() || !self.in_frame {
            return leave(self);
        }
        self.unwind(Cfi::RememberState);
        self.reload_stored_registers()?;
        let mut depth = 8 + frame.pushed_bytes();
        if frame.is_dynamic || frame.realign != 0 {
            self.put(Code::Lea_r64_m, &[STACK_POINTER, Arg::Address(frame.by_pushed(0))])?;
        } else if frame.size > 0 {
            // A `pop` is three bytes shorter, if it has a register to spoil. But a load of a whole word waits long
            // for a recent store to a part of it, so the word must be mere padding.
            let taken = self.body.effects(self.body.terminator(self.block)).reads.with(self.body.saved);
            match RegSet::of(&[reg::RCX, reg::RSI]).within(self.body.usable).without(taken).iter().next() {
                Some(spare) if frame.size == 8 && frame.is_padding && self.cleared.is_empty() => {
                    self.put(Code::Pop_r64, &[Arg::Reg(spare)])?
                }
                _ => self.put(Code::Add_rm64_imm32, &[STACK_POINTER, Arg::Number(frame.size.into())])?,
            }
            self.depth_is(depth);
        }
        for register in frame.pushed.iter().collect::<smallvec::SmallVec<[_; 16]>>().into_iter().rev() {
            self.put(Code::Pop_r64, &[Arg::Reg(register)])?;
            depth -= 8;
            self.depth_is(depth);
        }
        if frame.has_pointer {
            self.put(Code::Pop_r64, &[Arg::Reg(reg::RBP)])?;
            self.unwind(Cfi::Cfa(dwarf(reg::RSP), 8));
        }
        leave(self)?;
        self.unwind(Cfi::RestoreState);
        Ok(())
    }
}
