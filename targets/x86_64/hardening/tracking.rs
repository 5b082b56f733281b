//! `-fcf-protection`: Intel's indirect branch tracking and shadow stack.
//!
//! With tracking, an indirect branch faults unless it lands on an `endbr64`. So that mark starts each place that one is
//! meant to reach, and should stand nowhere else. The shadow stack needs nothing of ordinary calls and returns. The
//! system turns either on only if a note in every object of the program says that the object is ready for it.

use iced_x86::Code;
use object::elf;

use super::super::emit::Emitter;
use super::super::table::{code, reg};
use crate::Result;
use crate::ir::{Arena, Attributes, Callee, Cursor, Function, Module, Op, Setting, SymbolId, SymbolKind, Type, Value};
use crate::machine::{Address, Arg};
use crate::output::Image;

const ENDBR64: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];

/// The words of the buffer of `__builtin_setjmp`, by offset. The front end fills in the frame and stack pointers.
const SAVED_FRAME: i32 = 0;
const SAVED_RESUME: i32 = 8;
const SAVED_STACK: i32 = 16;
const SAVED_SHADOW_STACK: i32 = 24;

/// Says of each local function that is only ever called by name that it needs no mark.
pub(crate) fn spare_direct_callees(module: &mut Module) {
    if !module.flags.is_on(Setting::ProtectBranches) {
        return;
    }
    let mut escapes: Arena<SymbolId, bool> =
        module.symbols.items.iter().map(|symbol| !symbol.is_local() || symbol.used).collect();
    let mut escape = |symbol: SymbolId| escapes[symbol] = true;
    for symbol in &module.symbols.items {
        match &symbol.kind {
            SymbolKind::Variable { contents: Some(contents), .. } => contents.symbols().for_each(&mut escape),
            &SymbolKind::Alias { target, .. } | &SymbolKind::IFunc { resolver: target } => escape(target),
            _ => {}
        }
    }
    module.constructors.iter().chain(&module.destructors).for_each(|entry| escape(entry.function));
    for function in &module.functions {
        function.personality.into_iter().chain(function.entry_symbols()).for_each(&mut escape);
        for block in &function.blocks.items {
            let operands = block.insts.iter().flat_map(|&value| operands_but_callee(function, value));
            for &value in operands.chain(block.edges.iter().flat_map(|edge| &edge.args)) {
                if let Op::Symbol(symbol) = function[value].op {
                    escape(symbol);
                }
            }
        }
    }
    for function in module.functions.iter_mut().filter(|function| !escapes[function.symbol]) {
        function.attributes |= Attributes::NO_CF_CHECK;
    }
}

fn operands_but_callee(function: &Function, value: Value) -> &[Value] {
    let inst = &function[value];
    let has_callee = inst.op.call().is_some_and(|call| matches!(function.calls[call].callee, Callee::Pointer));
    &inst.args[..inst.args.len() - usize::from(has_callee)]
}

/// Whether a number holds the bytes that set `endbr64` and `endbr32` apart, in the order of memory or of writing.
fn spells_mark(bits: u64) -> bool {
    let is_mark = |bytes: &[u8]| matches!(bytes, [0x0f, 0x1e, 0xfa | 0xfb] | [0xfa | 0xfb, 0x1e, 0x0f]);
    bits.to_le_bytes().windows(3).any(is_mark)
}

/// Computes each constant that spells a mark from two that do not. As an immediate, it would let a branch land in the
/// middle of an instruction.
pub(crate) fn disguise_constants(function: &mut Function) {
    // A difference may be selected as a sum.
    let is_mark = |op: Op| matches!(op, Op::Const(bits) if spells_mark(bits) || spells_mark(bits.wrapping_neg()));
    if !function.insts.items.iter().any(|inst| is_mark(inst.op)) {
        return;
    }
    let disguised = |at: &mut Cursor, value: Value| {
        let op = at.function[value].op;
        let ty = at.ty(value);
        let Op::Const(bits) = op else { return value };
        if !is_mark(op) {
            return value;
        }
        let mut keys = (0..=u8::MAX).rev().map(|byte| u64::from_le_bytes([byte; 8]));
        let key = keys.find(|key| !spells_mark(bits ^ key)).expect("only a few keys can make a mark of a number");
        let half = at.constant(if ty.bits() <= 32 { Type::I32 } else { Type::I64 }, bits ^ key);
        let half = at.op(Op::Opaque, at.ty(half), &[half]);
        let whole = at.binary_const(Op::Xor, half, key);
        match ty {
            _ if ty.is_int() => whole,
            _ => at.op(if ty.is_pointer() { Op::IntToPtr } else { Op::Bitcast }, ty, &[whole]),
        }
    };
    for block in function.blocks.keys() {
        for value in std::mem::take(&mut function.blocks[block].insts) {
            let op = function[value].op;
            let origin = function[value].origin;
            // Assembly and intrinsics may need an operand to be a constant.
            let takes_values = op.call().is_none_or(|call| matches!(function.calls[call].callee, Callee::Pointer));
            let mut at = Cursor::new(function, block, origin);
            for index in 0..if takes_values { at.function[value].args.len() } else { 0 } {
                let arg = at.function[value].args[index];
                at.function[value].args[index] = disguised(&mut at, arg);
            }
            if op.is_terminator() {
                let mut edges = std::mem::take(&mut at.function.blocks[block].edges);
                edges.iter_mut().flat_map(|edge| &mut edge.args).for_each(|arg| *arg = disguised(&mut at, *arg));
                at.function.blocks[block].edges = edges;
            }
            at.keep(value);
        }
    }
}

/// Adds the note that tells the linker what the object is ready for.
pub(crate) fn add_note(image: &mut Image, module: &Module) -> Result<()> {
    let features = [
        (Setting::ProtectBranches, elf::GNU_PROPERTY_X86_FEATURE_1_IBT),
        (Setting::ProtectReturns, elf::GNU_PROPERTY_X86_FEATURE_1_SHSTK),
    ];
    let features: u32 = features.iter().filter(|(flag, _)| module.flags.is_on(*flag)).map(|(_, bit)| bit).sum();
    image.add_property(elf::GNU_PROPERTY_X86_FEATURE_1_AND, features)
}

impl Emitter<'_> {
    /// Lets an indirect branch land here.
    pub fn mark_landing(&mut self) {
        if self.hardening.tracks_branches {
            self.bytes(&ENDBR64);
        }
    }

    /// Without a shadow stack, `rdssp` does nothing, and this gives 0.
    fn read_shadow_stack_pointer(&mut self) -> Result<()> {
        self.put(Code::Xor_r32_rm32, &[Arg::Reg(reg::RAX); 2])?;
        self.put(Code::Rdsspq_r64, &[Arg::Reg(reg::RAX)])
    }

    /// `__builtin_setjmp`, with the buffer in `rdi` and the result in `eax`.
    pub fn set_jump(&mut self) -> Result<()> {
        if self.hardening.has_shadow_stack {
            self.read_shadow_stack_pointer()?;
            self.transfer(Arg::Address(Address::of(reg::RDI, SAVED_SHADOW_STACK)), Arg::Reg(reg::RAX), 8)?;
        }
        // lea rax, [resume]; mov [rdi + 8], rax; xor eax, eax; jmp done; resume: mov eax, 1; done:
        let resumed = if self.hardening.tracks_branches { 5 + ENDBR64.len() as u8 } else { 5 };
        self.before_effect();
        self.bytes(&[0x48, 0x8d, 0x05, 8, 0, 0, 0, 0x48, 0x89, 0x47, SAVED_RESUME as u8, 0x31, 0xc0, 0xeb, resumed]);
        self.mark_landing();
        self.bytes(&[0xb8, 1, 0, 0, 0]);
        Ok(())
    }

    /// `__builtin_longjmp`, with the buffer in `rdi`. It does not come back, so every register is free.
    pub fn long_jump(&mut self) -> Result<()> {
        let saved = |offset| Arg::Address(Address::of(reg::RDI, offset));
        if self.hardening.has_shadow_stack {
            // Drops one entry for each frame that the jump leaves.
            self.put(Code::Mov_r32_imm32, &[Arg::Reg(reg::RCX), Arg::Number(1)])?;
            let again = self.label_here();
            let done = self.new_label();
            self.read_shadow_stack_pointer()?;
            self.put(Code::Test_rm64_r64, &[Arg::Reg(reg::RAX); 2])?;
            self.branch(Some(code::E), done);
            self.put(Code::Cmp_r64_rm64, &[Arg::Reg(reg::RAX), saved(SAVED_SHADOW_STACK)])?;
            self.branch(Some(code::AE), done);
            self.put(Code::Incsspq_r64, &[Arg::Reg(reg::RCX)])?;
            self.branch(None, again);
            self.bind(done);
        }
        // The buffer may lie in a frame that is left, so the stack pointer moves last.
        for (register, offset) in [(reg::R11, SAVED_RESUME), (reg::RBP, SAVED_FRAME), (reg::RSP, SAVED_STACK)] {
            self.transfer(Arg::Reg(register), saved(offset), 8)?;
        }
        self.jump_through(Arg::Reg(reg::R11))
    }
}
