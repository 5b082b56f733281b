//! Allocated blocks to words: branches, calls, constants, addresses, and the other rows that are no fixed sequence.
//!
//! Nearly every conditional branch reaches its target, so the function is first emitted as if all did. Those that do
//! not are then marked, and the function is emitted again, with each of them skipping over a jump.

use std::ops::Range;

use gimli::write::CallFrameInstruction as Cfi;
use smallvec::SmallVec;

use super::abi::Arguments;
use super::assembler::NOP;
use super::features::FIX_CORTEX_A53_835769;
use super::form::{self, Hole, Mode, takes};
use super::frame::{Frame, dwarf};
use super::intrinsics::TRAP;
use super::table::{FORMS, SCRATCH, SP, reg, row};
use super::{inline_asm, pairs, relocation};
use crate::ir::{Arena, Attributes, Function, Op, Origin, Setting, Value};
use crate::machine::{
    Address, Anchor, Arg, Body, CallSite, Class, Code, Inst, Label, Referent, Reg, Relocation, Traits, row as shared,
};
use crate::{Context, Error, Result};

/// What `bti` lets land: calls, and jumps.
const CALLS: i64 = 1;
const JUMPS: i64 = 2;

/// Emits a row with all of its operands: registers, addresses and numbers.
macro_rules! put {
    ($emitter:expr, $row:expr $(, $operand:expr)*) => {{
        let inst = $crate::machine::Inst::with($row, &[$($operand.into()),*], $crate::ir::Value(0));
        $emitter.encode(&inst)
    }};
}
pub(super) use put;

pub(super) struct Emitter<'a> {
    pub function: &'a Function,
    pub body: &'a Body,
    pub frame: &'a Frame,
    pub cx: &'a Context<'a>,
    pub code: Code,
    /// The block being emitted, and the one that will follow it.
    pub block: Label,
    next: Option<Label>,
    /// Whether the unwind table says at this point that the frame is built.
    pub in_frame: bool,
    /// The offset of each block, then of each label made here.
    labels: Arena<Label, u32>,
    /// The offset and the target of each branch, and by the same numbers whether it is known to be far.
    branches: Vec<(u32, Label)>,
    far: &'a [bool],
    /// The first row that could not be encoded.
    failure: Option<&'static str>,
}

pub(super) fn run(function: &Function, body: &mut Body, cx: &Context) -> Result<Code> {
    let frame = Frame::new(function, body, cx)?;
    pairs::run(function, body, &frame, cx);
    let mut far = Vec::new();
    loop {
        let mut emitter = Emitter {
            function,
            body,
            frame: &frame,
            cx,
            code: Code::new(function),
            block: Body::ENTRY,
            next: None,
            in_frame: false,
            labels: Arena::filled(body.blocks.len(), 0),
            branches: Vec::new(),
            far: &far,
            failure: None,
        };
        emitter.blocks()?;
        let Emitter { mut code, labels, branches, failure, .. } = emitter;
        if let Some(row) = failure {
            return Err(Error::internal(format!("the operands of a `{row}` cannot be encoded")));
        }
        if code.bytes.len() >= 1 << 27 {
            return Err(Error::limit("a function's code must be smaller than 128 MiB"));
        }
        far.resize(branches.len(), false);
        let mut all_reach = true;
        for (&(at, to), far) in branches.iter().zip(&mut far) {
            let bytes = code.bytes[at as usize..].first_chunk_mut().expect("a branch is a word");
            let word = u32::from_le_bytes(*bytes);
            let distance = i64::from(labels[to]) - i64::from(at);
            // No code more than doubles when its branches become far, so one more round settles it.
            *far |= relocation::with_distance(word, 2 * distance).is_none();
            match relocation::with_distance(word, distance) {
                Some(word) => *bytes = word.to_le_bytes(),
                None => all_reach = false,
            }
        }
        if all_reach {
            code.place_labels(function, body, &labels);
            code.pool = body.pool.clone();
            code.frame = frame.layout();
            return Ok(code);
        }
    }
}

/// The rows and numbers that make a constant: one that sets the whole register, then a `movk` for each other quarter.
pub(super) fn constant_steps(number: i64, is_wide: bool) -> SmallVec<[(u16, i64); 4]> {
    let rows =
        if is_wide { [row::MOVZ64, row::MOVN64, row::MOV64_MASK] } else { [row::MOVZ32, row::MOVN32, row::MOV32_MASK] };
    if let Some(row) = rows.into_iter().find(|&row| takes(row, number)) {
        return SmallVec::from_slice(&[(row, number)]);
    }
    let shifts = || (0..if is_wide { 64 } else { 32 }).step_by(16);
    let differing = move |start: i64| shifts().filter(move |shift| (start ^ number) >> shift & 0xffff != 0);
    let first_quarter =
        |background: i64| background ^ (background ^ number) & 0xffff << differing(background).next().unwrap_or(0);
    let halves = [number as u32, (number >> 32) as u32].map(|half| (u64::from(half) * 0x1_0000_0001) as i64);
    let quarters = shifts().map(|shift| ((number as u64 >> shift & 0xffff) * 0x0001_0001_0001_0001) as i64);
    let masks = halves.into_iter().chain(quarters).filter(|&mask| takes(rows[2], mask)).map(|mask| (rows[2], mask));
    let starts = [(rows[0], first_quarter(0)), (rows[1], first_quarter(-1))].into_iter().chain(masks);
    let first = starts.min_by_key(|&(_, start)| differing(start).count()).expect("there are two at least");
    [first]
        .into_iter()
        .chain(differing(first.1).map(|shift| (row::MOVK, number >> shift & 0xffff | shift << 16)))
        .collect()
}

impl Emitter<'_> {
    pub fn offset(&self) -> u32 {
        self.code.bytes.len() as u32
    }

    pub fn word(&mut self, word: u32) {
        let is_wide_multiply_add = word & 0xff40_0000 == 0x9b00_0000 && word >> 10 & 31 != 31;
        let is_access = |bytes: &[u8; 4]| u32::from_le_bytes(*bytes) & 0x0a00_0000 == 0x0800_0000;
        if is_wide_multiply_add
            && self.cx.features.has(FIX_CORTEX_A53_835769)
            && self.code.bytes.last_chunk().is_some_and(is_access)
        {
            self.word(NOP);
        }
        self.code.bytes.extend(word.to_le_bytes());
    }

    /// The word that has just been emitted.
    fn last_word(&mut self) -> &mut [u8; 4] {
        self.code.bytes.last_chunk_mut().expect("a word has been emitted")
    }

    pub fn encode(&mut self, inst: &Inst) {
        let row = self.body.row(inst);
        for step in row.steps {
            let form = &FORMS[step.code as usize];
            let mut word = form.bits;
            for (hole, &field) in form.holes.iter().zip(step.fields) {
                let arg = match form::operand(inst, row, field) {
                    Arg::Address(address) => Arg::Address(self.within_reach(address, hole)),
                    other => other,
                };
                match hole.encode(arg, word) {
                    Some(bits) => word |= bits,
                    None => self.failure = self.failure.or(Some(row.name)),
                }
            }
            self.word(word);
        }
        if inst.address.anchor != Anchor::None {
            self.refer(":lo12:", inst.address);
        }
    }

    /// An address that the hole can hold, by way of x16 if need be. A symbol's low bits are left to a relocation.
    fn within_reach(&mut self, address: Address, hole: &Hole) -> Address {
        let fits = |address| hole.encode(Arg::Address(address), 0).is_some();
        if address.anchor != Anchor::None {
            if !address.base.is_some() {
                self.page(SCRATCH, "", address);
            }
            return Address::of(if address.base.is_some() { address.base } else { SCRATCH }, 0);
        }
        if fits(address) || address.index.is_some() || address.mode != Mode::PLAIN {
            return address;
        }
        let low = Address::of(SCRATCH, address.offset & 0xfff);
        let kept = if fits(low) { low } else { Address::of(SCRATCH, 0) };
        self.add_constant(SCRATCH, address.base, (address.offset - kept.offset).into());
        kept
    }

    /// Gives the last word a relocation.
    fn refer(&mut self, operator: &str, address: Address) {
        self.refer_to(operator, Referent::of(address.anchor, self.function), address.offset.into());
    }

    fn refer_to(&mut self, operator: &str, to: Option<Referent>, addend: i64) {
        let word = u32::from_le_bytes(*self.last_word());
        let Some((relocation, to)) = relocation::find(operator, word).zip(to) else {
            return self.failure = Some("relocation");
        };
        *self.last_word() = (word | relocation.implied_bits()).to_le_bytes();
        self.code.relocations.push(Relocation { offset: self.offset() - 4, kind: relocation.kind.0, to, addend });
    }

    fn page(&mut self, to: Reg, operator: &str, address: Address) {
        put!(self, row::ADRP, to);
        self.refer(operator, address);
    }

    fn address(&mut self, to: Reg, address: Address) {
        let (page, low, is_in_table) = match address.mode {
            _ if address.anchor == Anchor::None => return self.add_constant(to, address.base, address.offset.into()),
            Mode::GOT => (":got:", ":got_lo12:", true),
            Mode::GOT_THREAD_OFFSET => (":gottprel:", ":gottprel_lo12:", true),
            Mode::THREAD_PAIR => (":tlsgd:", ":tlsgd_lo12:", false),
            _ => ("", ":lo12:", false),
        };
        self.page(to, page, address);
        if is_in_table {
            put!(self, row::LOAD64, to, Address::of(to, 0))
        } else {
            put!(self, row::ADD64_I, to, to, 0)
        }
        self.refer(low, address);
    }

    fn constant(&mut self, to: Reg, number: i64, is_wide: bool) {
        for (row, number) in constant_steps(number, is_wide) {
            if row == row::MOVK { put!(self, row, to, to, number) } else { put!(self, row, to, number) }
        }
    }

    /// Either register may be the stack pointer. A number of more than 24 bits goes through x16.
    pub fn add_constant(&mut self, to: Reg, mut from: Reg, number: i64) {
        let (by_number, by_register) =
            if number < 0 { (row::SUB64_I, row::SUB_SP) } else { (row::ADD64_I, row::ADD_SP) };
        let distance = number.abs();
        if distance >> 24 != 0 && from != SCRATCH {
            self.constant(SCRATCH, distance, true);
            return put!(self, by_register, to, from, SCRATCH);
        }
        if distance > 0xfff {
            put!(self, by_number, to, from, distance & !0xfff);
            from = to;
        }
        if distance & 0xfff != 0 || from != to {
            put!(self, by_number, to, from, distance & 0xfff);
        }
    }

    /// A label that `bind` places later.
    pub fn new_label(&mut self) -> Label {
        self.labels.push(0)
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label] = self.offset();
    }

    pub fn label_here(&mut self) -> Label {
        self.labels.push(self.offset())
    }

    fn jump(&mut self, to: Label) {
        self.branches.push((self.offset(), to));
        put!(self, row::B);
    }

    /// Emits a `branch` row, or its opposite.
    fn branch(&mut self, inst: &Inst, is_opposite: bool, to: Label) {
        let is_far = self.far.get(self.branches.len()) == Some(&true);
        self.encode(inst);
        let opposite = if inst.row == row::BRANCH_IF { 1 } else { 1 << 24 };
        let word = u32::from_le_bytes(*self.last_word()) ^ if is_opposite != is_far { opposite } else { 0 };
        // Each kind counts words from bit 5.
        *self.last_word() = (word | if is_far { 2 << 5 } else { 0 }).to_le_bytes();
        if is_far { self.jump(to) } else { self.branches.push((self.offset() - 4, to)) }
    }

    pub fn branch_if(&mut self, code: u8, to: Label) {
        self.branch(&Inst::with(row::BRANCH_IF, &[Arg::Code(code)], Value(0)), false, to);
    }

    /// Goes on at the current block's successor with this number.
    pub fn continue_at(&mut self, edge: usize) {
        let to = self.body.blocks[self.block].successors[edge].to;
        if Some(to) != self.next {
            self.jump(to);
        }
    }

    pub fn note_origin(&mut self, origin: Origin) {
        self.code.note_origin(self.offset(), origin, self.cx.options);
    }

    fn mark_landing(&mut self, of: i64) {
        if self.function.attributes.contains(Attributes::MARK_LANDINGS) {
            put!(self, row::BTI, of);
        }
    }

    /// All that comes before the first block. `paciasp` lets calls land as well.
    fn entry(&mut self) -> Result<()> {
        self.code.align_log2 = 2;
        self.code.jump_tables = vec![Vec::new(); self.body.jump_tables.len()];
        self.note_origin(self.function.origin);
        let nops = self.code.begin(self.function, &NOP.to_le_bytes(), self.cx)?;
        if !(self.code.prefix.bytes.len() | self.code.prologue.bytes.len()).is_multiple_of(4) {
            return Err(Error::unsupported("on AArch64, `prefix` and `prologue` data must be whole words"));
        }
        self.code.bytes.clone_from(&self.code.prologue.bytes);
        let is_first = nops == 0 && self.function.settings.text(Setting::StackLimit).is_none();
        if !(self.frame.signs && self.body.blocks[Body::ENTRY].opens_frame && is_first) {
            self.mark_landing(CALLS);
        }
        self.code.note_patch_site(self.offset());
        (0..nops).for_each(|_| put!(self, row::NOP));
        Ok(())
    }

    fn blocks(&mut self) -> Result<()> {
        let body = self.body;
        self.entry()?;
        let overflow = self.check_stack_limit()?;
        let mut lands = body.landing_blocks();
        for block in body.order.iter().filter(|&&label| body.terminator(label).row == row::JUMP_TABLE) {
            body.blocks[*block].successors.iter().for_each(|edge| lands[edge.to] = true);
        }
        for (position, &label) in body.order.iter().enumerate() {
            let block = &body.blocks[label];
            self.block = label;
            self.next = body.order.get(position + 1).copied();
            self.bind(label);
            self.code.note_block(label, self.offset());
            self.describe_frame(block.has_frame && !block.opens_frame);
            if lands[label] {
                self.mark_landing(JUMPS);
            }
            if block.opens_frame {
                self.prologue();
            }
            for inst in body.insts_of(label).iter().filter(|inst| inst.row != shared::NOTHING) {
                self.code.note_step(self.offset());
                if inst.row == row::ENTRY {
                    continue;
                }
                let origin = self.function[inst.blamed].origin;
                if self.code.is_located(inst, self.function, body) {
                    self.note_origin(origin);
                }
                let start = self.offset();
                self.inst(inst).map_err(|error| error.at(origin))?;
                self.note_trap_code(inst, start..self.offset());
            }
        }
        self.code.note_end(self.offset(), self.frame.spill_offset());
        if let Some((label, code)) = overflow {
            self.trap_for_stack_limit(label, code);
        }
        Ok(())
    }

    /// Spills are made for an access too, and a fault there is not its.
    fn note_trap_code(&mut self, inst: &Inst, range: Range<u32>) {
        if self.body.locates_faults
            && let Some(code) = self.function.trap_code(inst.blamed)
        {
            let row = self.body.row(inst);
            if if inst.accesses_memory(row) { !pairs::is_spill(inst) } else { row.is(Traits::EFFECT) } {
                self.code.trap_codes.push((range, code));
            }
        }
    }

    fn inst(&mut self, inst: &Inst) -> Result<()> {
        let [first, second, ..] = inst.regs;
        let successors = &self.body.blocks[self.block].successors;
        match inst.row {
            _ if self.body.row(inst).is(Traits::BRANCH) => {
                // If neither successor follows, the likelier one gets the first jump.
                let is_likelier =
                    successors[1].probability > successors[0].probability && Some(successors[1].to) != self.next;
                let taken = usize::from(Some(successors[0].to) == self.next || is_likelier);
                if successors[0].to != successors[1].to {
                    self.branch(inst, taken == 1, successors[taken].to);
                }
                self.continue_at(1 - taken);
            }
            _ if !self.body.row(inst).steps.is_empty() => self.encode(inst),
            shared::JUMP => self.continue_at(0),
            shared::COPY => {
                let rows = if first.class() == Class::Int { [row::COPY32, row::COPY64] } else { [row::FMOV_D; 2] };
                put!(
                    self,
                    if inst.number > 8 { row::COPY_Q } else { rows[usize::from(inst.number > 4)] },
                    first,
                    second
                );
            }
            row::MOV32_I | row::MOV64_I => self.constant(first, inst.number, inst.row == row::MOV64_I),
            row::ADDRESS => self.address(first, inst.address),
            row::PAGE => self.page(first, "", inst.address),
            row::JUMP_TABLE => {
                let edges = &self.body.jump_tables[inst.number as usize];
                self.code.jump_tables[inst.number as usize] =
                    edges.iter().map(|&edge| successors[edge as usize].to.0).collect();
                put!(self, row::LOAD32_SEXT64, SCRATCH, Address { index: second, scale: 4, ..Address::of(first, 0) });
                put!(self, row::ADD64, SCRATCH, first, SCRATCH);
                put!(self, row::JUMP_INDIRECT, SCRATCH);
            }
            row::CALL | row::CALL_INDIRECT => self.call(inst)?,
            row::CALL_NAMED => {
                let name = self.body.extras[inst.extra as usize]
                    .detail
                    .as_deref()
                    .and_then(<dyn std::any::Any + Send + Sync>::downcast_ref::<String>);
                put!(self, row::BL);
                self.refer_to("", name.map(|name| Referent::Named(name.as_str().into())), 0);
            }
            row::TAIL_CALL | row::TAIL_CALL_INDIRECT => self.tail_call(inst)?,
            row::RET => {
                let popped = self.own_popped();
                self.epilogue(|this| {
                    this.add_constant(SP, SP, popped.into());
                    put!(this, row::RETURN);
                });
            }
            row::THREAD_LOCAL => {
                for (from, operator) in [(second, ":tprel_hi12:"), (first, ":tprel_lo12_nc:")] {
                    put!(self, row::ADD64_I, first, from, 0);
                    self.refer(operator, inst.address);
                }
            }
            // Linkers know this very sequence, and rewrite it for the cheaper models.
            row::THREAD_OFFSET => {
                self.page(first, ":tlsdesc:", inst.address);
                put!(self, row::LOAD64, reg::X1, Address::of(first, 0));
                self.refer(":tlsdesc_lo12:", inst.address);
                put!(self, row::ADD64_I, first, first, 0);
                self.refer(":tlsdesc_lo12:", inst.address);
                put!(self, row::BLR, reg::X1);
                self.refer(".tlsdesccall", inst.address);
            }
            row::PROBE_DOWN_TO => self.probe_down_to(first),
            row::ASSEMBLY => inline_asm::emit(self, inst)?,
            // A function or a landing pad must not be empty, nor end where it starts.
            row::UNREACHABLE
                if self.labels[self.block] == self.offset() && (self.offset() == 0 || self.next.is_none()) =>
            {
                put!(self, row::TRAP, TRAP);
            }
            row::UNREACHABLE
            | row::UNDEFINED
            | row::UNDEFINED_FLOAT
            | row::BARRIER
            | row::KEEP_INT
            | row::KEEP_FLOAT => {}
            _ => return Err(Error::internal(format!("nothing emits `{}`", self.body.row(inst).name))),
        }
        Ok(())
    }

    fn own_popped(&self) -> i32 {
        Arguments::of(&self.function.signature).popped(self.function.signature.conv) as i32
    }

    fn go_to_callee(&mut self, inst: &Inst, direct: u16, indirect: u16) {
        if inst.regs[0].is_some() {
            return put!(self, indirect, inst.regs[0]);
        }
        put!(self, direct);
        self.refer("", inst.address);
    }

    fn call(&mut self, inst: &Inst) -> Result<()> {
        let function = self.function;
        let block = &self.body.blocks[self.block];
        let op = function[inst.source].op;
        let call = &function.calls[op.call().ok_or_else(|| Error::internal("a call has lost its source"))?];
        let details = call.details.as_deref();
        let start = self.offset();
        match details.map_or(0, |details| details.patch_bytes) {
            0 => self.go_to_callee(inst, row::BL, row::BLR),
            length if length % 4 == 0 => (0..length / 4).for_each(|_| put!(self, row::NOP)),
            _ => return Err(Error::invalid("on AArch64, the bytes of a patch point must be whole words")),
        }
        let is_invoke = matches!(op, Op::Invoke(_));
        if function.personality.is_some() || function.attributes.contains(Attributes::GC) {
            let landing = if is_invoke { block.pad.map(|pad| (block.successors[1].to.0, pad)) } else { None };
            let safepoint = details.and_then(|details| details.safepoint.clone());
            self.code.calls.push(CallSite { start, end: self.offset(), landing, safepoint });
        }
        let depth = self.frame.depth();
        let popped = inst.number as i32;
        if popped != 0 {
            self.depth_is(depth - popped);
        }
        // The second return is an indirect jump.
        if call.attributes.contains(Attributes::RETURNS_TWICE) {
            self.mark_landing(JUMPS);
        }
        self.move_stack(depth - popped, depth);
        if is_invoke {
            self.continue_at(0);
        }
        Ok(())
    }

    fn tail_call(&mut self, inst: &Inst) -> Result<()> {
        let bytes = inst.number as i32;
        // A callee that pops more or less than this function starts at another depth.
        let is_popped = self.function.signature.conv == crate::ir::CallConv::Tail;
        let shift = if is_popped { self.own_popped() - (bytes + 15) / 16 * 16 } else { 0 };
        if bytes == 0 {
            self.epilogue(|this| {
                this.add_constant(SP, SP, shift.into());
                this.go_to_callee(inst, row::B, row::JUMP_INDIRECT);
            });
            return Ok(());
        }
        if self.frame.signs && shift != 0 {
            return Err(Error::unsupported("a signed return address cannot be handed on with other stack arguments"));
        }
        // The stack pointer stays below the waiting arguments until they have moved, lest a signal handler overwrite
        // them. They may come to lie on the saved registers.
        self.unwind(Cfi::RememberState);
        self.reload_saved_registers();
        self.add_constant(SCRATCH, SCRATCH, shift.into());
        self.unwind(Cfi::CfaOffset(-shift));
        for offset in (0..bytes).step_by(8).rev() {
            put!(self, row::LOAD_D, reg::V31, Address::of(SP, offset));
            put!(self, row::STORE_D, Address::of(SCRATCH, offset), reg::V31);
        }
        put!(self, row::ADD64_I, SP, SCRATCH, 0);
        self.unwind(Cfi::CfaRegister(dwarf(SP)));
        self.authenticate();
        self.go_to_callee(inst, row::B, row::JUMP_INDIRECT);
        self.unwind(Cfi::RestoreState);
        Ok(())
    }
}
