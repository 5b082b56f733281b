//! Allocated blocks to bytes: branches, moves, calls and the other rows that are no fixed sequence.

mod exits;
mod pushes;

use fxhash::FxHashSet;
use gimli::X86_64;
use gimli::write::CallFrameInstruction as Cfi;
use iced_x86::{Code as Encoding, Encoder};
use object::elf;

use super::abi::{self, Arguments};
use super::assembler::fill_with_nops;
use super::calls::unnamed_vectors;
use super::features::AVX;
use super::frame::{Frame, dwarf};
use super::hardening::registers::Cleared;
use super::hardening::{Fences, Hardening};
use super::inline_asm;
use super::lower::Mode;
use super::table::{code, reg, row};
use crate::ir::{Arena, Attributes, Function, Op, Value};
use crate::machine::{
    self, Address, Anchor, Arg, Body, CallSite, Class, Code, Field, Filling, Gap, Inst, Label, Referent, Relocation,
    Role, row as shared,
};
use crate::{Context, Error, Result};

/// A loop is aligned if its head runs this many times as often as the function.
const HOT_LOOP: f32 = 4.0;
/// A loop that runs so often is taken to be inside another that matters.
const INNER_LOOP: f32 = 40.0;
const JUMP: u8 = 16;
/// The opcodes of a call and a jump that end in a 32-bit distance.
pub(super) const CALL: u8 = 0xe8;
pub(super) const JMP: u8 = 0xe9;

/// Offsets are those before relaxation, which moves all that `code` records.
pub(super) struct Emitter<'a> {
    pub function: &'a Function,
    pub body: &'a Body,
    pub frame: &'a Frame,
    pub cx: &'a Context<'a>,
    pub hardening: Hardening,
    pub fences: Fences,
    pub cleared: Cleared,
    pub code: Code,
    /// For the instructions that are not plain, once there is one.
    pub encoder: Option<Encoder>,
    /// The block being emitted, and the one that will follow it.
    pub block: Label,
    pub next: Option<Label>,
    /// Whether the unwind table says at this point that the frame is built.
    pub in_frame: bool,
    /// How far the stack pointer is above its place, while arguments are pushed.
    pub raised: i32,
    /// The blocks whose tail call is made by the branch that leads to them.
    skipped: FxHashSet<Label>,
    /// The offset of each block, then of each label made here.
    labels: Arena<Label, u32>,
    gaps: Vec<Gap>,
    /// Whether the upper halves of the YMM registers are cleared before other code runs.
    clears_upper: bool,
}

pub(super) fn run(function: &Function, body: &Body, cx: &Context) -> Result<Code> {
    let frame = Frame::new(function, body, cx)?;
    let mut emitter = Emitter {
        function,
        body,
        frame: &frame,
        cx,
        hardening: Hardening::of(cx),
        fences: Fences::new(cx.features),
        cleared: Cleared::of(function, body)?,
        code: Code::new(function),
        encoder: None,
        block: Body::ENTRY,
        next: None,
        in_frame: false,
        raised: 0,
        skipped: FxHashSet::default(),
        labels: Arena::filled(body.blocks.len(), 0),
        gaps: Vec::with_capacity(2 * body.order.len()),
        clears_upper: cx.features.has(AVX)
            && body.virtuals.iter().any(|reg| reg.bytes > 16)
            && !abi::preserves_ymm(function),
    };
    emitter.code.bytes.reserve(6 * body.insts.len() + 64);
    emitter.code.jump_tables = vec![Vec::new(); body.jump_tables.len()];
    emitter.blocks()?;
    Ok(emitter.finish())
}

impl Emitter<'_> {
    pub fn offset(&self) -> u32 {
        self.code.bytes.len() as u32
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

    #[inline(always)]
    pub fn gap(&mut self, room: u8, filling: Filling) {
        self.gaps.push(Gap { at: self.offset(), room, filling });
        self.bytes(&[0; 128][..room.into()]);
    }

    /// A jump, which is taken if the condition holds or there is none.
    pub fn branch(&mut self, condition: Option<u8>, to: Label) {
        self.before_effect();
        match condition {
            Some(code::NE_OR_P) => [code::NE, code::P].into_iter().for_each(|part| self.branch(Some(part), to)),
            Some(code::E_AND_NP) => {
                let skip = self.new_label();
                self.branch(Some(code::NE), skip);
                self.branch(Some(code::NP), to);
                self.bind(skip);
            }
            Some(code) => {
                self.gap(6, Filling::Branch { to, kind: self.body.codes[usize::from(code)].encoding, short: 2 })
            }
            None => self.gap(5, Filling::Branch { to, kind: JUMP, short: 2 }),
        }
    }

    /// Goes on at the current block's successor with this number.
    pub fn continue_at(&mut self, edge: usize) {
        let to = self.body.blocks[self.block].successors[edge].to;
        if Some(to) != self.next {
            self.branch(None, to);
        }
    }

    fn blocks(&mut self) -> Result<()> {
        let body = self.body;
        let is_small =
            !self.cx.options.optimize() || self.function.attributes.intersects(Attributes::OPT_SIZE | Attributes::COLD);
        self.code.align_log2 = if self.function.attributes.contains(Attributes::OPT_SIZE) { 0 } else { 4 };
        let aligned = if is_small { Arena::filled(body.blocks.len(), false) } else { self.loop_tops() };
        let landings = self.hardening.tracks_branches.then(|| body.landing_blocks());
        self.note_origin(self.function.origin);
        self.entry()?;
        let overflow = self.check_stack_limit()?;
        let may_push = body.outgoing_bytes > 0 && self.cx.options.optimize();
        let is_described = self.code.is_described(self.cx.options);
        let order = self.skip_lone_jumps();
        for (position, &label) in order.iter().enumerate() {
            self.block = label;
            self.next = order.get(position + 1).copied();
            if aligned[label] {
                let align = if self.is_tight_loop(&order[position..]) { 32 } else { 16 };
                self.code.align_log2 = self.code.align_log2.max(u8::ilog2(align) as u8);
                self.gap(align - 1, Filling::Padding { align });
            }
            self.bind(label);
            self.code.note_block(label, self.offset());
            self.enter_block(landings.as_ref().is_some_and(|landings| landings[label]))?;
            let range = body.blocks[label].range();
            for (at, inst) in range.clone().zip(body.insts_of(label)).filter(|(_, inst)| inst.row != shared::NOTHING) {
                let start = self.offset();
                if is_described {
                    self.describe(inst);
                }
                if !(may_push && self.push_argument(at..range.end)?) {
                    self.inst(inst).map_err(|error| error.at(self.function[inst.blamed].origin))?;
                }
                if let Some(code) = self.trap_code(inst) {
                    self.note_trap_code(start, code);
                }
                self.settle_loads();
            }
        }
        self.code.note_end(self.offset(), self.frame.spill_offset());
        if let Some((label, code)) = overflow {
            self.trap_for_stack_limit(label, code);
        }
        Ok(())
    }

    /// Tells debuggers where the instruction starts, and what it was made for.
    fn describe(&mut self, inst: &Inst) {
        if self.code.is_located(inst, self.function, self.body) && inst.row != row::ENTRY {
            self.note_origin(self.function[inst.blamed].origin);
        }
        self.code.note_step(self.offset());
    }

    /// The code that a fault of this instruction has. Spills are made for an access too, and a fault there is not its.
    fn trap_code(&self, inst: &Inst) -> Option<u8> {
        if !self.body.locates_faults {
            return None;
        }
        let code = self.function.trap_code(inst.blamed)?;
        let is_access = inst.accesses_memory(self.body.row(inst)) && inst.address.anchor != Anchor::Spills;
        (is_access || inst.row == row::CHECK_TRAP).then_some(code)
    }

    /// Gives a code to what has been emitted since `start`.
    pub fn note_trap_code(&mut self, start: u32, code: u8) {
        self.code.trap_codes.push((start..self.offset(), code));
    }

    /// The blocks that a hot loop jumps back to, and that are seldom reached by falling through the padding.
    fn loop_tops(&self) -> Arena<Label, bool> {
        let body = self.body;
        let mut placed = Arena::filled(body.blocks.len(), false);
        let mut returning = Arena::filled(body.blocks.len(), 0.0);
        for &label in &body.order {
            placed[label] = true;
            let block = &body.blocks[label];
            for edge in block.successors.iter().filter(|edge| placed[edge.to] && block.loop_depth > 0) {
                returning[edge.to] += block.frequency * edge.probability;
            }
        }
        body.blocks
            .iter()
            .map(|(label, block)| block.frequency >= HOT_LOOP && returning[label] > 0.7 * block.frequency)
            .collect()
    }

    /// Whether the loop that the first of these blocks starts is an inner one of about 17 to 32 bytes. That would lose a
    /// cycle in each trip by lying across two cache lines.
    fn is_tight_loop(&self, order: &[Label]) -> bool {
        const INSTRUCTIONS: std::ops::RangeInclusive<usize> = 6..=9;
        let body = self.body;
        let top = order[0];
        let mut count = 0;
        for &label in order.iter().take(*INSTRUCTIONS.end()) {
            count += body.insts_of(label).iter().filter(|inst| inst.row != shared::NOTHING).count();
            if body.blocks[label].successors.iter().any(|edge| edge.to == top) {
                return INSTRUCTIONS.contains(&count) && body.blocks[top].frequency >= INNER_LOOP;
            }
        }
        false
    }

    pub fn note_origin(&mut self, origin: crate::ir::Origin) {
        self.code.note_origin(self.offset(), origin, self.cx.options);
    }

    fn finish(mut self) -> Code {
        let body = self.body;
        self.code.place_labels(self.function, body, &self.labels);
        machine::relax(&mut self.code, &self.gaps, &self.labels, |bytes, filling, length, distance| {
            match (filling, length) {
                (Filling::Padding { .. }, _) => {
                    let start = bytes.len();
                    bytes.resize(start + usize::from(length), 0);
                    fill_with_nops(&mut bytes[start..]);
                }
                (Filling::Branch { kind: JUMP, .. }, 2) => bytes.extend([0xeb, distance as u8]),
                (Filling::Branch { kind, .. }, 2) => bytes.extend([0x70 + kind, distance as u8]),
                (Filling::Branch { kind: JUMP, .. }, _) => {
                    bytes.push(JMP);
                    bytes.extend(distance.to_le_bytes());
                }
                (Filling::Branch { kind, .. }, _) => {
                    bytes.extend([0x0f, 0x80 + kind]);
                    bytes.extend(distance.to_le_bytes());
                }
            }
        });
        self.code.pool = body.pool.clone();
        self.code.frame = self.frame.layout();
        self.code
    }

    fn scratch(&self) -> Address {
        self.body.scratch.map_or(Address::NONE, |slot| Address::at(Anchor::Slot(slot), 0))
    }

    /// One of the row's operands.
    fn operand(&self, inst: &Inst, index: usize, offset: i8) -> Arg {
        if inst.regs[index].is_some() {
            return Arg::Reg(inst.regs[index]);
        }
        match self.body.row(inst).operands[index].role {
            Role::Number => Arg::Number(inst.number),
            Role::Code => Arg::Code(inst.code),
            Role::Scratch => Arg::Address(self.scratch().plus(offset.into())),
            _ => Arg::Address(Address { offset: inst.address.offset.wrapping_add(offset.into()), ..inst.address }),
        }
    }

    fn inst(&mut self, inst: &Inst) -> Result<()> {
        if self.function.attributes.contains(Attributes::MIN_SIZE) && self.goes_by_stack(inst) {
            return self.constant_by_stack(inst);
        }
        let steps = self.body.row(inst).steps;
        if steps.is_empty() {
            return self.custom(inst);
        }
        for step in steps {
            let mut args = [Arg::Number(0); 6];
            for (arg, &field) in args.iter_mut().zip(step.fields) {
                *arg = match field {
                    Field::Operand(index, offset) => self.operand(inst, index.into(), offset),
                    Field::Register(reg) => Arg::Reg(reg),
                    Field::Number(number) => Arg::Number(number),
                };
            }
            self.put_step(step.code, &args[..step.fields.len()])?;
        }
        Ok(())
    }

    /// Whether a constant is small enough to be pushed and popped, which takes three bytes in place of five or seven.
    fn goes_by_stack(&self, inst: &Inst) -> bool {
        let fits = match inst.row {
            row::MOV32_I => (0..=127).contains(&inst.number),
            row::MOV64_I => (-128..=127).contains(&inst.number),
            _ => false,
        };
        // A leaf may keep data below the stack pointer, and probes count on the order in which the stack is touched.
        fits && self.frame.calls && self.frame.probes.is_none() && self.in_frame
    }

    fn constant_by_stack(&mut self, inst: &Inst) -> Result<()> {
        self.put(Encoding::Pushq_imm8, &[Arg::Number(inst.number)])?;
        self.depth_is(self.depth() + 8);
        self.put(Encoding::Pop_r64, &[Arg::Reg(inst.regs[0])])?;
        self.depth_is(self.depth());
        Ok(())
    }

    fn custom(&mut self, inst: &Inst) -> Result<()> {
        let register = |operand: usize| Arg::Reg(inst.regs[operand]);
        match inst.row {
            shared::JUMP => self.continue_at(0),
            shared::COPY | shared::SPILL | shared::RELOAD => {
                self.transfer(self.operand(inst, 0, 0), self.operand(inst, 1, 0), inst.number)?;
            }
            row::JCC if !self.skipped.is_empty() && self.branch_to_callee(inst) => {}
            row::JCC => {
                let successors = &self.body.blocks[self.block].successors;
                // If neither successor follows, the likelier one gets the first jump.
                let is_likelier =
                    successors[1].probability > successors[0].probability && Some(successors[1].to) != self.next;
                let taken = usize::from(Some(successors[0].to) == self.next || is_likelier);
                let code = if taken == 1 { self.body.codes[usize::from(inst.code)].opposite } else { inst.code };
                if successors[0].to != successors[1].to {
                    self.branch(Some(code), successors[taken].to);
                }
                self.continue_at(1 - taken);
            }
            row::SELECT_XMM | row::SELECT_YMM => {
                let skip = self.new_label();
                self.branch(Some(self.body.codes[usize::from(inst.code)].opposite), skip);
                self.transfer(register(0), register(2), if inst.row == row::SELECT_YMM { 32 } else { 16 })?;
                self.bind(skip);
            }
            row::MOVE_IF_X87 => self.move_to_top_if(inst)?,
            row::JUMP_TABLE => {
                let number = inst.number as usize;
                let successors = &self.body.blocks[self.block].successors;
                self.code.jump_tables[number] =
                    self.body.jump_tables[number].iter().map(|&edge| successors[edge as usize].to.0).collect();
                let entry = Address { index: inst.regs[2], scale: 4, ..Address::of(inst.regs[1], 0) };
                self.put(Encoding::Movsxd_r64_rm32, &[register(0), Arg::Address(entry)])?;
                self.put(Encoding::Add_r64_rm64, &[register(0), register(1)])?;
                // The table is read-only and its index is checked, so its targets go without landing marks.
                self.branch_through(Encoding::Jmp_rm64, register(0), false)?;
            }
            row::JUMP_INDIRECT | row::JUMP_BY_THUNK => self.jump_through(self.operand(inst, 0, 0))?,
            row::CALL | row::CALL_INDIRECT => self.call(inst)?,
            row::TAIL_CALL | row::TAIL_CALL_INDIRECT | row::TAIL_CALL_BY_R10 => self.tail_call(inst)?,
            row::RET => self.ret(inst)?,
            row::TLS_ADDRESS => self.find_thread_local(inst.address),
            row::WIDE_ADDRESS => self.wide_address(inst)?,
            row::FAR_ADDRESS => self.far_address(inst)?,
            row::SET_JUMP => self.set_jump()?,
            row::LONG_JUMP => self.long_jump()?,
            row::PROBE_DOWN_TO => self.probe_down_to(inst.regs[0])?,
            row::CHECK_TRAP => self.check_trap(inst.number as u8),
            row::ASSEMBLY => inline_asm::emit(self, inst)?,
            row::ENTRY if inst.address.anchor != Anchor::None => self.save_unnamed_vectors(inst)?,
            row::UNREACHABLE if self.needs_trap() => self.put(Encoding::Ud2, &[])?,
            row::UNREACHABLE | row::ENTRY | row::UNDEFINED | row::UNDEFINED_XMM | row::BARRIER => {}
            row::KEEP_INT | row::KEEP_XMM | row::KEEP_YMM | row::KEEP_ZMM => {}
            _ => return Err(Error::internal(format!("nothing emits `{}`", self.body.row(inst).name))),
        }
        Ok(())
    }

    /// A caller that passes no float sets `al` to 0. It may be one that must not touch vector registers, such as a kernel.
    fn save_unnamed_vectors(&mut self, entry: &Inst) -> Result<()> {
        let skip = self.new_label();
        self.put(Encoding::Test_rm8_r8, &[Arg::Reg(reg::RAX); 2])?;
        self.branch(Some(code::E), skip);
        for (register, offset) in unnamed_vectors(entry.number as usize) {
            self.transfer(Arg::Address(entry.address.plus(offset)), Arg::Reg(register), 16)?;
        }
        self.bind(skip);
        Ok(())
    }

    /// `ud1 check(%eax), %eax`, in the very form that kernels and signal handlers take apart.
    pub fn check_trap(&mut self, check: u8) {
        self.bytes(&[0x67, 0x0f, 0xb9]);
        match check {
            0 => self.bytes(&[0x00]),
            1..0x80 => self.bytes(&[0x40, check]),
            _ => self.bytes(&[0x80, check, 0, 0, 0]),
        }
    }

    /// A function or a landing pad must not be empty, nor end where it starts.
    fn needs_trap(&self) -> bool {
        self.labels[self.block] == self.offset() && (self.offset() == 0 || self.next.is_none())
    }

    /// Moves `bytes` between two registers, or a register and memory.
    pub fn transfer(&mut self, to: Arg, from: Arg, bytes: i64) -> Result<()> {
        use Encoding::*;
        let has = |class| [to, from].iter().any(|arg| matches!(arg, Arg::Reg(reg) if reg.class() == class));
        let has_avx = self.cx.features.has(AVX);
        let (copy, load, store) = match (has(Class::Float), bytes, has_avx) {
            (false, _, true) if has(Class::Mask) => (VEX_Kmovq_kr_km64, VEX_Kmovq_kr_km64, VEX_Kmovq_m64_kr),
            (false, ..=4, _) => (Mov_r32_rm32, Mov_r32_rm32, Mov_rm32_r32),
            (false, ..) => (Mov_r64_rm64, Mov_r64_rm64, Mov_rm64_r64),
            (true, ..=8, false) => (Movaps_xmm_xmmm128, Movsd_xmm_xmmm64, Movsd_xmmm64_xmm),
            (true, ..=8, true) => (VEX_Vmovaps_xmm_xmmm128, VEX_Vmovsd_xmm_m64, VEX_Vmovsd_m64_xmm),
            (true, _, false) => (Movaps_xmm_xmmm128, Movups_xmm_xmmm128, Movups_xmmm128_xmm),
            (true, ..=16, true) => (VEX_Vmovaps_xmm_xmmm128, VEX_Vmovups_xmm_xmmm128, VEX_Vmovups_xmmm128_xmm),
            (true, ..=32, _) => (VEX_Vmovaps_ymm_ymmm256, VEX_Vmovups_ymm_ymmm256, VEX_Vmovups_ymmm256_ymm),
            (true, ..) => (EVEX_Vmovaps_zmm_k1z_zmmm512, EVEX_Vmovups_zmm_k1z_zmmm512, EVEX_Vmovups_zmmm512_k1z_zmm),
        };
        match (to, from) {
            (Arg::Reg(_), Arg::Reg(_)) => self.put(copy, &[to, from]),
            (Arg::Reg(_), _) => self.put(load, &[to, from]),
            _ => self.put(store, &[to, from]),
        }
    }

    /// An instruction that ends in a 32-bit distance to a symbol.
    pub fn relative(&mut self, opcode: &[u8], kind: u32, to: Option<Referent>) {
        self.settle_loads();
        self.bytes(opcode);
        let offset = self.offset();
        self.code.relocations.extend(to.map(|to| Relocation { offset, kind, to, addend: -4 }));
        self.bytes(&[0; 4]);
    }

    /// A direct call or jump to a function of the runtime.
    pub fn go_to_named(&mut self, opcode: u8, name: &str) {
        self.relative(&[opcode], elf::R_X86_64_PLT32.0, Some(Referent::Named(name.into())));
    }

    /// The call or jump itself.
    fn go_to_callee(&mut self, inst: &Inst, direct: u8, indirect: Encoding) -> Result<()> {
        let is_named = matches!(inst.row, row::CALL | row::TAIL_CALL);
        let has_thunk = self.hardening.call_thunk.is_some();
        let mut target = self.operand(inst, 0, 0);
        if is_named && inst.address.mode == Mode::PLAIN {
            let is_own = matches!(inst.address.anchor, Anchor::Symbol(id) if self.cx.module.symbols[id].is_defined());
            if !(has_thunk && self.cx.options.jit) || is_own {
                self.relative(&[direct], elf::R_X86_64_PLT32.0, self.referent(inst.address.anchor));
                return Ok(());
            }
            // The JIT would reach a function of the host through a stub, which is an indirect jump.
            target = Arg::Address(Address { mode: Mode::GOT, ..inst.address });
        }
        let operands = &self.body.extras[inst.extra as usize].operands;
        if has_thunk && operands.iter().any(|operand| operand.reg == reg::R11 && !operand.role.is_result()) {
            return Err(Error::unsupported("a call through a thunk cannot pass an argument in `r11`"));
        }
        let call = self.function[inst.source].op.call().map(|call| &self.function.calls[call]);
        let is_tracked = is_named || call.is_none_or(|call| !call.attributes.contains(Attributes::NO_CF_CHECK));
        self.call_through(indirect, target, is_tracked)
    }

    fn jump_to_callee(&mut self, inst: &Inst) -> Result<()> {
        self.clear_registers(inst)?;
        self.go_to_callee(inst, JMP, Encoding::Jmp_rm64)
    }

    /// Code without AVX runs slowly while the upper halves of the YMM registers hold anything.
    fn clear_upper_halves(&mut self, inst: &Inst) -> Result<()> {
        let is_wide = |&arg: &Value| self.function[arg].ty.bytes() > 16;
        if self.clears_upper && !self.function[inst.source].args.iter().any(is_wide) {
            self.put(Encoding::VEX_Vzeroupper, &[])?;
        }
        Ok(())
    }

    fn call(&mut self, inst: &Inst) -> Result<()> {
        let function = self.function;
        let block = &self.body.blocks[self.block];
        let op = function[inst.source].op;
        let call = &function.calls[op.call().ok_or_else(|| Error::internal("a call has lost its source"))?];
        let details = call.details.as_deref();
        self.clear_upper_halves(inst)?;
        let start = self.offset();
        match details.map_or(0, |details| details.patch_bytes) {
            0 => self.go_to_callee(inst, CALL, Encoding::Call_rm64)?,
            length => self.nops(length as usize),
        }
        let is_invoke = matches!(op, Op::Invoke(_));
        if function.personality.is_some() || function.attributes.contains(Attributes::GC) {
            let landing = if is_invoke { block.pad.map(|pad| (block.successors[1].to.0, pad)) } else { None };
            let safepoint = details.and_then(|details| details.safepoint.clone());
            self.code.calls.push(CallSite { start, end: self.offset(), landing, safepoint });
        }
        if inst.number != 0 {
            self.depth_is(self.depth() - inst.number as i32);
        }
        // The second return is an indirect jump.
        if call.attributes.contains(Attributes::RETURNS_TWICE) {
            self.mark_landing();
        }
        if inst.number != 0 {
            self.put(Encoding::Sub_rm64_imm32, &[Arg::Reg(reg::RSP), Arg::Number(inst.number)])?;
            self.depth_is(self.depth());
        }
        if is_invoke {
            self.continue_at(0);
        }
        Ok(())
    }

    fn tail_call(&mut self, inst: &Inst) -> Result<()> {
        self.clear_upper_halves(inst)?;
        let signature = &*self.function.signature;
        let popped = Arguments::of(signature).popped(signature.conv) as i32;
        let bytes = inst.number as i32;
        // A callee that pops more or less than this function starts at another depth.
        let shift = if popped > 0 { popped - abi::popped_by_tail(bytes as u32) as i32 } else { 0 };
        if bytes == 0 && shift == 0 {
            return self.epilogue(|this| this.jump_to_callee(inst));
        }
        // The stack pointer stays below the waiting arguments until they have moved, lest a signal handler overwrite
        // them. They pass through registers that are neither preserved nor arguments.
        let word = Arg::Reg(if signature.conv == crate::ir::CallConv::Win64 { reg::XMM5 } else { reg::XMM15 });
        let start = Arg::Reg(reg::R10);
        if self.body.extras[inst.extra as usize].operands.iter().any(|operand| operand.reg == reg::R10) {
            return Err(Error::unsupported(
                "a tail call with both a static chain and stack arguments is not supported",
            ));
        }
        // The frame pointer and the frame are about to go, so the unwinder is given `r10` to find the caller by.
        self.unwind(Cfi::RememberState);
        self.put(Encoding::Lea_r64_m, &[start, Arg::Address(Address::at(Anchor::Incoming, shift - 8))])?;
        self.unwind(Cfi::Cfa(dwarf(reg::R10), 8 - shift));
        // The arguments may come to lie where the return address is. `tailcc` passes nothing in `rax`.
        let link = Arg::Reg(reg::RAX);
        if shift != 0 {
            self.transfer(link, Arg::Address(Address::at(Anchor::Incoming, -8)), 8)?;
            self.unwind(Cfi::Register(X86_64::RA, dwarf(reg::RAX)));
        }
        self.reload_saved_registers()?;
        for offset in (0..bytes).step_by(8).rev() {
            let from = Arg::Address(Address::of(reg::RSP, offset));
            let to = Arg::Address(Address::of(reg::R10, 8 + offset));
            if self.function.attributes.contains(Attributes::NO_IMPLICIT_FLOAT) {
                // No integer register need be free, so the word passes through the stack.
                self.put(Encoding::Push_rm64, &[from])?;
                self.put(Encoding::Pop_rm64, &[to])?;
            } else {
                self.transfer(word, from, 8)?;
                self.transfer(to, word, 8)?;
            }
        }
        if shift != 0 {
            self.transfer(Arg::Address(Address::of(reg::R10, 0)), link, 8)?;
            self.unwind(Cfi::Offset(X86_64::RA, shift - 8));
        }
        self.transfer(Arg::Reg(reg::RSP), start, 8)?;
        self.unwind(Cfi::CfaRegister(dwarf(reg::RSP)));
        self.jump_to_callee(inst)?;
        self.unwind(Cfi::RestoreState);
        Ok(())
    }

    fn ret(&mut self, inst: &Inst) -> Result<()> {
        let signature = &*self.function.signature;
        self.clear_upper_halves(inst)?;
        let popped = u16::try_from(Arguments::of(signature).popped(signature.conv))
            .map_err(|_| Error::limit("a `tailcc` function has over 65535 bytes of arguments"))?;
        self.epilogue(|this| {
            this.clear_registers(inst)?;
            this.return_popping(popped)
        })
    }
}
