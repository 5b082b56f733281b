//! What the verifier makes of arithmetic and of accesses.

use std::rc::Rc;

use super::number::Number;
use super::objects::Objects;
use super::program::{Program, Step};
use super::state::{Content, Link, Pointer, REGISTERS, Region, STACK_BYTES, Scalar, Spill, State, word_of};
use super::{Fault, Kernel, Objection, Reader, Verdict};
use crate::analysis::Known;
use crate::ir::{Function, Op, Type, Value};
use crate::targets::bpf::insn::*;

/// No offset or size may reach this.
pub(in super::super) const FARTHEST: i64 = 1 << 29;
/// A comparison with the packet's end counts only if the pointer is at most this far in.
pub(super) const LONGEST_PACKET: i64 = 0xffff;

/// A variable that has been read as an offset, a size, a loop's limit or an argument.
pub(super) struct Term {
    /// The instruction that read it, unless that is a callee's.
    pub reader: Option<Reader>,
    pub number: Number,
    /// The one that was added to the same pointer before.
    pub earlier: Option<u32>,
}

/// What lasts through all calls.
#[derive(Default)]
pub(super) struct Findings {
    pub verdict: Verdict,
    pub terms: Vec<Term>,
    last_id: u32,
    /// How many steps callees have taken.
    pub steps_in_callees: usize,
}

/// All that the paths through a function share.
pub(super) struct Machine<'a> {
    pub function: &'a Function,
    pub program: &'a Program,
    pub objects: &'a Objects<'a>,
    pub kernel: Kernel,
    pub findings: &'a mut Findings,
    /// In a callee, the call that is blamed for it and the last term of its arguments.
    pub caller: Option<(Value, Option<u32>)>,
    /// The IR instruction of the current step.
    pub source: Value,
    /// Whether the current path knows too little to object.
    pub is_silent: bool,
    /// The lowest address in the stack that a callee may have got. The spills of the allocator are below all such.
    pub lowest_escaped: i64,
}

impl Machine<'_> {
    pub fn new_id(&mut self) -> u32 {
        self.findings.last_id += 1;
        self.findings.last_id
    }

    /// Notes that the current instruction reads a variable, as the argument at this position if it is a call.
    pub fn new_term(&mut self, number: Number, argument: Option<usize>, earlier: Option<u32>) -> Option<u32> {
        let reader = self.caller.is_none().then_some((self.source, argument));
        self.findings.terms.push(Term { reader, number, earlier });
        Some(self.findings.terms.len() as u32 - 1)
    }

    /// Objects to the current instruction, and suspects a term and those before it.
    pub fn object(&mut self, fault: Fault, is_sure: bool, term: Option<u32>) {
        if self.is_silent {
            return;
        }
        let Findings { verdict, terms, .. } = self.findings;
        let (source, arguments) = self.caller.unwrap_or((self.source, None));
        verdict.object(source, Objection { fault, is_sure, is_in_callee: self.caller.is_some() });
        for mut next in [term, arguments] {
            // Each is suspected once, so that a long chain is not walked again.
            while let Some(Term { reader, number, earlier }) = next.map(|term| &mut terms[term as usize]) {
                if let Some(reader) = *reader {
                    let reading = verdict.suspects.entry(reader).or_insert(*number);
                    *reading = reading.either(*number);
                }
                next = earlier.take();
            }
        }
    }

    /// Does an instruction that is no jump.
    pub fn step(&mut self, state: &mut State, step: &Step) {
        let insn = step.insn;
        let result = match insn.class() {
            ALU32 | ALU64 if insn.operation() == MOV => self.copy(state, insn),
            ALU32 | ALU64 => self.arithmetic(state, step),
            LDX => self.load(state, step),
            ST | STX => return self.store(state, step),
            _ if insn.code != WIDE => return self.call(state, step),
            _ => match step.symbol {
                Some((symbol, offset)) => self.objects.address(symbol, offset),
                None if insn.src == 0 => Content::number(Number::constant(insn.imm as u64), true),
                None => Content::vague(),
            },
        };
        let is_answer = step.is_patched && matches!(result, Content::Scalar(_)) && insn.class() != LDX;
        state.registers[usize::from(insn.dst)] = if is_answer { Content::vague() } else { result };
    }

    /// The second operand of arithmetic or a jump.
    pub fn operand(state: &State, insn: Insn) -> Content {
        match insn.has_source() {
            true => state.registers[usize::from(insn.src)],
            false => Content::number(Number::constant(insn.imm as u64), true),
        }
    }

    /// What a register holds, for a copy that is linked to it.
    fn share(&mut self, state: &mut State, register: u8) -> Content {
        let content = &mut state.registers[usize::from(register)];
        if let Content::Scalar(Scalar { number, link, .. }) = content
            && (link.id == 0 || link.added.is_some())
            && number.value().is_none()
        {
            *link = Link { id: self.new_id(), added: None };
        }
        *content
    }

    fn copy(&mut self, state: &mut State, insn: Insn) -> Content {
        let ty = if insn.class() == ALU64 { Type::I64 } else { Type::I32 };
        match (Self::operand(state, insn), insn.offset) {
            (constant, 0) if ty == Type::I64 && !insn.has_source() => constant,
            (_, 0) if ty == Type::I64 => self.share(state, insn.src),
            (Content::Scalar(Scalar { number, is_sure, .. }), 0 | 8 | 16 | 32) => {
                let bits = insn.offset as u32;
                let changes_nothing = number.fits(if bits == 0 { 32 } else { bits - 1 });
                if changes_nothing && insn.has_source() && self.kernel == Kernel::New {
                    return self.share(state, insn.src);
                }
                Content::number(
                    if bits == 0 { Number::from_low(number.low) } else { number.sign_extended(bits, ty) },
                    is_sure,
                )
            }
            (Content::Pointer(pointer), 0) => {
                Content::number(Number::of_width(32, Op::ZExt), pointer.region != Region::Unknown)
            }
            _ => Content::vague(),
        }
    }

    fn arithmetic(&mut self, state: &mut State, step: &Step) -> Content {
        let insn = step.insn;
        let ty = if insn.class() == ALU64 { Type::I64 } else { Type::I32 };
        let op = match insn.operation() {
            ADD => Op::Add,
            SUB => Op::Sub,
            MUL => Op::Mul,
            AND => Op::And,
            OR => Op::Or,
            XOR => Op::Xor,
            LSH => Op::Shl,
            RSH => Op::LShr,
            ARSH => Op::AShr,
            // Divisions, negation and byte swaps.
            _ => return Content::number(Number::any(), true),
        };
        match (state.registers[usize::from(insn.dst)], Self::operand(state, insn)) {
            (Content::Scalar(a), Content::Scalar(b)) => {
                // What is not sure may be a constant, which any kernel follows.
                let kernel = if b.is_sure { self.kernel } else { Kernel::New };
                let step = b.number.value().and_then(|step| i32::try_from(step).ok()).filter(|&step| step >= 0);
                let stays_linked = (op, ty, self.kernel) == (Op::Add, Type::I64, Kernel::New) && a.link.added.is_none();
                let link =
                    if stays_linked && step.is_some() { Link { added: step, ..a.link } } else { Link::default() };
                Content::Scalar(Scalar {
                    number: a.number.apply(op, ty, b.number, kernel),
                    link,
                    is_sure: a.is_sure && b.is_sure,
                })
            }
            (Content::Pointer(_), _) if step.is_patched => Content::Pointer(Pointer::to(Region::Unknown)),
            // What is taken away may be a pointer too.
            (Content::Pointer(_), Content::Scalar(Scalar { number, is_sure: false, .. }))
                if op == Op::Sub && number == Number::any() =>
            {
                Content::vague()
            }
            (Content::Pointer(pointer), Content::Scalar(term))
                if ty == Type::I64 && matches!(op, Op::Add | Op::Sub) =>
            {
                self.advance(pointer, op, term)
            }
            (Content::Scalar(term), Content::Pointer(pointer)) if ty == Type::I64 && op == Op::Add => {
                self.advance(pointer, op, term)
            }
            (a, b) => {
                let is_plain = |content: Content| match content {
                    Content::Scalar(scalar) => scalar.is_sure,
                    Content::Pointer(pointer) => pointer.region != Region::Unknown,
                };
                let is_sure = is_plain(a) && is_plain(b);
                if is_sure && op != Op::Sub {
                    self.object(Fault::Arithmetic, true, None);
                }
                Content::number(Number::any(), is_sure && op == Op::Sub)
            }
        }
    }

    /// Adds a number to a pointer, or subtracts it.
    fn advance(&mut self, mut pointer: Pointer, op: Op, term: Scalar) -> Content {
        if pointer.may_be_null || pointer.region == Region::PacketEnd {
            self.object(if pointer.may_be_null { Fault::Null } else { Fault::Arithmetic }, pointer.is_sure, None);
            return Content::vague();
        }
        pointer.is_sure &= term.is_sure;
        if let Some(step) = term.number.value().and_then(|step| i32::try_from(step).ok()).map(i64::from) {
            pointer.fixed += if op == Op::Add { step } else { -step };
            return Content::Pointer(pointer);
        }
        pointer.term = self.new_term(term.number, None, pointer.term);
        pointer.variable =
            Known::of(op, Type::I64, Type::I64, [pointer.variable, term.number.whole, term.number.whole]);
        if pointer.region != Region::Unknown && term.number.least().unsigned_abs() >= FARTHEST as u64 {
            self.object(Fault::Unbounded, pointer.is_sure, pointer.term);
            return Content::vague();
        }
        if let Region::Packet { checked } = &mut pointer.region {
            pointer.id = self.new_id();
            if op == Op::Add || term.number.least() < 0 {
                *checked = 0;
            }
        }
        Content::Pointer(pointer)
    }

    /// Objects unless so many bytes at an offset from a register may be accessed. Gives the pointer if they may.
    pub fn check(&mut self, state: &mut State, base: u8, offset: i64, bytes: i64) -> Option<Pointer> {
        let content = state.registers[usize::from(base)];
        let Content::Pointer(pointer) = content else {
            if content.is_sure() {
                self.object(Fault::NoPointer, true, None);
            }
            return None;
        };
        let Some(fault) = fault_of(&pointer, offset, bytes) else { return Some(pointer) };
        // An offset that is constant and yet too large is most often a counter's, which some branch was to stop.
        let may_be_stopped =
            state.has_guessed && pointer.term.is_none() && matches!(fault, Fault::Outside { .. } | Fault::OutsideFrame);
        let is_sure = pointer.is_sure && pointer.region != Region::Unknown && !may_be_stopped;
        self.object(fault, is_sure, pointer.term.or(state.limit));
        if base != FP {
            state.registers[usize::from(base)] = Content::vague();
        }
        None
    }

    /// As `check`, for the current load or store. A loader decides where a patched one goes.
    fn check_access(&mut self, state: &mut State, step: &Step, base: u8) -> Option<Pointer> {
        let pointer = self.check(state, base, step.insn.offset.into(), (step.insn.bits() / 8).into());
        if step.is_patched { None } else { pointer }
    }

    /// A pointer if the program takes it for one, and else any number.
    pub fn unknown(ty: Type, number: Number, is_sure: bool) -> Content {
        match ty.address_space() {
            Some(0) => Content::Pointer(Pointer::to(Region::Unknown)),
            Some(_) => Content::vague(),
            None => Content::number(number, is_sure),
        }
    }

    fn load(&mut self, state: &mut State, step: &Step) -> Content {
        let insn = step.insn;
        let bits = insn.bits();
        let is_signed = insn.mode() == MEMSX;
        let ty = self.function[step.source].ty;
        let any =
            |is_sure| Self::unknown(ty, Number::of_width(bits, if is_signed { Op::SExt } else { Op::ZExt }), is_sure);
        let Some(pointer) = self.check_access(state, step, insn.src) else { return any(false) };
        match pointer.region {
            Region::Stack if pointer.variable.value() == Some(0) => {
                match state.load(pointer.fixed + i64::from(insn.offset), bits, self.kernel) {
                    Content::Scalar(narrow) if is_signed => {
                        Content::number(narrow.number.sign_extended(bits, Type::I64), narrow.is_sure)
                    }
                    content if content == Content::vague() => any(false),
                    content => content,
                }
            }
            Region::Context(Some(start)) if bits == 32 => match insn.offset.wrapping_sub(start) {
                0 => Content::Pointer(Pointer::to(Region::Packet { checked: 0 })),
                4 => Content::Pointer(Pointer::to(Region::PacketEnd)),
                _ if super::objects::is_metadata_field(start, insn.offset) => {
                    Content::Pointer(Pointer::to(Region::Unknown))
                }
                _ => any(true),
            },
            Region::Context(None) if bits == 32 => any(!super::objects::may_be_packet_field(insn.offset)),
            Region::Context(_) => any(bits < 64),
            // The verifier reads constants, which the loader may have set.
            Region::Memory { is_constant: true, .. } => any(pointer.is_sure && pointer.variable.value().is_none()),
            Region::Memory { .. } | Region::Packet { .. } => any(true),
            _ => any(false),
        }
    }

    fn store(&mut self, state: &mut State, step: &Step) {
        let insn = step.insn;
        let bits = insn.bits();
        let is_atomic = insn.mode() == ATOMIC;
        let (base, other) =
            if is_atomic && insn.imm == LOAD_ACQUIRE { (insn.src, insn.dst) } else { (insn.dst, insn.src) };
        let pointer = self.check_access(state, step, base);
        let mut content = match insn.class() {
            _ if is_atomic => Content::vague(),
            ST => Content::number(Number::constant(insn.imm as u64), true),
            _ => state.registers[usize::from(other)],
        };
        if is_atomic && (insn.imm & FETCH != 0 || insn.imm == LOAD_ACQUIRE) {
            let result = if insn.imm == CMPXCHG { 0 } else { usize::from(other) };
            state.registers[result] = Content::number(Number::of_width(bits, Op::ZExt), false);
        }
        if self.function[step.source].op.access().is_some() {
            self.note_escape(content);
        }
        let Some(Pointer { region: Region::Stack, fixed, variable, .. }) = pointer else { return };
        let (least, greatest) = variable.range().signed;
        let offset = fixed + i64::from(insn.offset);
        let is_spill = least == greatest && offset % 8 == 0;
        let word = word_of(offset).filter(|word| is_spill && self.program.loaded >> (REGISTERS + word) & 1 != 0);
        // Of other stores the verifier follows only those of zero.
        let is_zero = matches!(content, Content::Scalar(scalar) if scalar.number.value() == Some(0));
        let is_sure = content.is_sure() && !is_zero && (word.is_some() || !is_spill);
        state.overwrite(offset + least, offset + greatest + i64::from(bits / 8), is_sure);
        let Some(word) = word else { return };
        if let Content::Scalar(scalar) = content {
            // An old kernel keeps a link that there is, unless the number has no bound, but makes none.
            content = match self.kernel {
                Kernel::New if scalar.number.fits(bits) && insn.class() == STX && !is_atomic => {
                    self.share(state, other)
                }
                Kernel::Old if scalar.number.fits(bits) && scalar.number != Number::any() => content,
                _ => Content::number(scalar.number, scalar.is_sure),
            };
        }
        Rc::make_mut(&mut state.spills).push(Spill { word, bits, content, store: step.source });
    }

    /// Tells whether it is an address in the stack.
    pub fn note_escape(&mut self, content: Content) -> bool {
        let Content::Pointer(Pointer { region: Region::Stack, fixed, .. }) = content else { return false };
        self.lowest_escaped = self.lowest_escaped.min(fixed);
        true
    }
}

/// What is wrong with an access of so many bytes at an offset from a pointer.
pub(super) fn fault_of(pointer: &Pointer, offset: i64, bytes: i64) -> Option<Fault> {
    let (least, greatest) = pointer.variable.range().signed;
    let offset = pointer.fixed + offset;
    let first = offset.saturating_add(least);
    let end = (offset + bytes).saturating_add(greatest);
    match pointer.region {
        _ if pointer.may_be_null => Some(Fault::Null),
        Region::Context(_) if pointer.fixed != 0 || least != greatest => Some(Fault::MovedContext),
        Region::Context(_) | Region::Map(_) => None,
        Region::PacketEnd => Some(Fault::Unchecked),
        _ if least <= -FARTHEST || greatest >= FARTHEST => Some(Fault::Unbounded),
        // Hardly any object is this large, and no packet.
        Region::Unknown => (greatest >= LONGEST_PACKET).then_some(Fault::Unbounded),
        Region::Stack => (first < -STACK_BYTES || end > 0).then_some(Fault::OutsideFrame),
        Region::Memory { size, .. } if first < 0 => Some(Fault::Outside { byte: first, size }),
        Region::Memory { size, .. } => (end > size.into()).then_some(Fault::Outside { byte: end - 1, size }),
        Region::Packet { checked } if least >= 0 && offset >= 0 && offset + bytes <= checked.into() => None,
        Region::Packet { .. } if least < 0 || end > LONGEST_PACKET => Some(Fault::Unbounded),
        Region::Packet { .. } => Some(Fault::Unchecked),
    }
}
