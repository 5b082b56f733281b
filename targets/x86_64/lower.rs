//! Selection that no table can say: addresses of symbols, thread-locals, jump tables and the dynamic stack.

use super::features::AVX;
use super::hardening::Hardening;
use super::table::{TABLES, reg, row};
use super::{X86, abi, avx512, calls, inline_asm, intrinsics, reach, thread_locals};
use crate::Result;
use crate::ir::{Attributes, Call, Callee, CodeModel, Op, SymbolId, SymbolKind, Type, Value};
use crate::machine::{Address, Anchor, Arg, Class, Reg};
use crate::select::{self, Lowering, Selector, Tables};

/// The values of `Address::mode`.
pub(super) struct Mode;

impl Mode {
    pub const PLAIN: u8 = 0;
    pub const FS: u8 = 1;
    pub const GS: u8 = 2;
    /// The symbol's entry in the global offset table.
    pub const GOT: u8 = 3;
    /// A thread-local's distance from the thread pointer, and the table entry that holds it.
    pub const THREAD_OFFSET: u8 = 4;
    pub const GOT_THREAD_OFFSET: u8 = 5;
    /// Its distance from the start of the block that has the thread-locals of its library.
    pub const BLOCK_OFFSET: u8 = 6;
    /// One lane is read, and repeated.
    pub const BROADCAST: u8 = 16;
}

/// The small code model leaves this much room round each symbol.
const MAX_SYMBOL_OFFSET: u32 = 1 << 24;
const MAX_SLOT_OFFSET: u32 = 1 << 29;

/// Whether a symbol is within 2 GiB of the code, and cannot be replaced at run time.
pub(super) fn is_near(s: &Selector, symbol: SymbolId) -> bool {
    is_own(s, symbol) && (s.cx.options.jit || !s.cx.module.is_far(&s.cx.module.symbols[symbol]))
}

/// Whether the linker knows a symbol's distance from the code.
pub(super) fn is_own(s: &Selector, symbol: SymbolId) -> bool {
    let symbol = &s.cx.module.symbols[symbol];
    let is_indirect = matches!(symbol.kind, SymbolKind::IFunc { .. });
    !is_indirect && if s.cx.options.jit { symbol.is_defined() } else { symbol.is_near() }
}

/// Whether the calls that the compiler adds go through the GOT, as `-fno-plt` asks.
pub(super) fn avoids_plt(cx: &crate::Context) -> bool {
    !cx.options.jit && cx.module.flags.is_on(crate::ir::Setting::RuntimeThroughGot)
}

/// The rows that load and store a type.
fn memory_rows(s: &Selector, ty: Type) -> (u16, u16) {
    match (abi::is_in_xmm(ty), ty.bytes(), s.cx.features.has(AVX)) {
        _ if ty == Type::F80 => (row::LOAD_X87, row::STORE_X87),
        (false, 1, _) => (row::LOAD8, row::STORE8),
        (false, 2, _) => (row::LOAD16, row::STORE16),
        (false, 4, _) => (row::LOAD32, row::STORE32),
        (false, ..) => (row::LOAD64, row::STORE64),
        (true, ..=4, false) => (row::LOAD_SS, row::STORE_SS),
        (true, ..=4, true) => (row::VLOAD_SS, row::VSTORE_SS),
        (true, 8, false) => (row::LOAD_SD, row::STORE_SD),
        (true, 8, true) => (row::VLOAD_SD, row::VSTORE_SD),
        (true, ..=16, false) => (row::LOAD_XMM, row::STORE_XMM),
        (true, ..=16, true) => (row::VLOAD_XMM, row::VSTORE_XMM),
        (true, ..=32, _) => (row::VLOAD_YMM, row::VSTORE_YMM),
        (true, ..) => (row::VLOAD_ZMM, row::VSTORE_ZMM),
    }
}

/// Loads from the frame. A float may take more bytes than it has.
pub(super) fn load(s: &mut Selector, ty: Type, from: Address) -> Reg {
    s.emit(memory_rows(s, ty).0, &[Arg::Address(from)])
}

/// Stores to the frame. A float may take more bytes than it has.
pub(super) fn store(s: &mut Selector, ty: Type, to: Address, value: Reg) {
    s.emit(memory_rows(s, ty).1, &[Arg::Address(to), Arg::Reg(value)]);
}

pub(super) fn thread_pointer(s: &mut Selector) -> Reg {
    load(s, Type::I64, Address { mode: Mode::FS, ..Address::NONE })
}

/// The new space lies between the old stack pointer and the outgoing arguments, which move down below it.
fn alloca(s: &mut Selector, size: Value, align: i64) -> Result<Reg> {
    let size = s.reg(size)?;
    let align = align.clamp(16, 1 << 30);
    let old = s.emit(row::READ_STACK_POINTER, &[]);
    let mut new = s.emit(row::SUB64, &[Arg::Reg(old), Arg::Reg(size)]);
    if align > 16 {
        new = s.emit(row::SUB64_I, &[Arg::Reg(new), Arg::Number(align)]);
    }
    new = s.emit(row::AND64_I, &[Arg::Reg(new), Arg::Number(-align)]);
    let probes = s.function.attributes.contains(Attributes::PROBE_STACK);
    s.emit(if probes { row::PROBE_DOWN_TO } else { row::WRITE_STACK_POINTER }, &[Arg::Reg(new)]);
    let start = s
        .emit(row::LEA64, &[Arg::Address(Address::at(Anchor::Dynamic, if align > 16 { align as i32 - 1 } else { 0 }))]);
    Ok(if align > 16 { s.emit(row::AND64_I, &[Arg::Reg(start), Arg::Number(-align)]) } else { start })
}

impl Lowering for X86 {
    fn tables(&self) -> &'static Tables {
        &TABLES
    }

    fn class_of(&self, ty: Type) -> Class {
        match ty {
            Type::F80 => Class::Stack,
            _ if avx512::is_mask(ty) => Class::Mask,
            _ if abi::is_in_xmm(ty) => Class::Float,
            _ => Class::Int,
        }
    }

    fn allows(&self, s: &Selector, mode: &select::Mode) -> bool {
        match mode.anchor {
            Anchor::Slot(_) => mode.base.is_none() && mode.offset.unsigned_abs() < MAX_SLOT_OFFSET,
            Anchor::Symbol(_) => {
                // A kernel starts at the very lowest address that 32 signed bits can give.
                let is_absolute =
                    reach::is_fixed(s.cx) && (mode.offset >= 0 || s.cx.module.code_model != CodeModel::Kernel);
                (is_absolute || mode.base.is_none() && mode.index.is_none())
                    && mode.offset.unsigned_abs() < MAX_SYMBOL_OFFSET
            }
            _ => true,
        }
    }

    fn anchor(&self, s: &Selector, value: Value) -> Option<Anchor> {
        match s.function[value].op {
            Op::Slot(slot) => Some(Anchor::Slot(slot)),
            Op::Symbol(symbol) if is_near(s, symbol) => Some(Anchor::Symbol(symbol)),
            _ => None,
        }
    }

    fn access_mode(&self, pointer: Type) -> u8 {
        match pointer.address_space() {
            Some(256) => Mode::GS,
            Some(257) => Mode::FS,
            _ => Mode::PLAIN,
        }
    }

    fn by_product(&self, op: Op, ty: Type) -> Option<Op> {
        match op {
            _ if !matches!(ty, Type::I32 | Type::I64) => None,
            Op::UMulHi | Op::SMulHi => Some(Op::Mul),
            Op::UDiv => Some(Op::URem),
            Op::SDiv => Some(Op::SRem),
            _ => None,
        }
    }

    fn hoists_constants(&self, cx: &crate::Context) -> bool {
        cx.options.optimize()
    }

    fn address_of(&self, s: &mut Selector, leaf: Value) -> Result<Reg> {
        if let Some(anchor) = self.anchor(s, leaf) {
            s.mark_used(anchor);
            return Ok(s.emit(row::LEA64, &[Arg::Address(Address::at(anchor, 0))]));
        }
        let anchor = match s.function[leaf].op {
            Op::Symbol(symbol) => Anchor::Symbol(symbol),
            Op::Runtime(name) => Anchor::Runtime(name),
            _ => return Err(s.refusal(leaf)),
        };
        Ok(reach::address(s, anchor))
    }

    fn fixed_sum(&self, s: &mut Selector, sum: Value) -> Result<Option<Reg>> {
        let args = &s.function[sum].args;
        let offset =
            s.function.as_signed_const(args[1]).filter(|offset| offset.unsigned_abs() < MAX_SYMBOL_OFFSET.into());
        let Some((anchor, offset)) = self.anchor(s, args[0]).zip(offset) else { return Ok(None) };
        s.mark_used(anchor);
        Ok(Some(s.emit(row::LEA64, &[Arg::Address(Address::at(anchor, offset as i32))])))
    }

    fn low_bit(&self, s: &mut Selector, passed: Reg) -> Reg {
        s.emit(row::AND8_I, &[Arg::Reg(passed), Arg::Number(1)])
    }

    fn zero_extension(&self) -> Option<u16> {
        Some(row::ZEXT32)
    }

    fn lower_entry(&self, s: &mut Selector) -> Result<()> {
        calls::entry(s)
    }

    fn lower(&self, s: &mut Selector, value: Value) -> Result<bool> {
        let function = s.function;
        let args = &function[value].args;
        let result = match function[value].op {
            Op::Call(id) | Op::Invoke(id) | Op::AsmGoto(id) => {
                let call = &function.calls[id];
                return match &call.callee {
                    Callee::Pointer => calls::call(s, value, call).map(|()| true),
                    Callee::Asm(assembly) => inline_asm::lower(s, value, assembly).map(|()| true),
                    Callee::Intrinsic(intrinsic, _) => intrinsics::lower(s, value, *intrinsic),
                };
            }
            Op::Return => return calls::ret(s, value).map(|()| true),
            Op::Unreachable => s.emit(row::UNREACHABLE, &[]),
            Op::IndirectJump if Hardening::of(s.cx).jump_thunk.is_some() => s.emit_on(row::JUMP_BY_THUNK, args)?,
            Op::IndirectJump => s.emit_on(row::JUMP_INDIRECT, args)?,
            Op::JumpTable(cases) => s.jump_by_table(cases, args[0], row::LEA64, row::JUMP_TABLE)?,
            Op::TlsAddress(symbol) => thread_locals::address(s, value, symbol)?,
            Op::AddrSpaceCast => s.reg(args[0])?,
            Op::Alloca { align_log2 } => alloca(s, args[0], 1 << align_log2)?,
            op if function.is_watched(op)
                && let Some(reg) = super::strict::select(s, value)? =>
            {
                reg
            }
            Op::Keep if function[value].ty == Type::F80 => s.emit_on(row::KEEP_X87, args)?,
            Op::Keep if !abi::is_in_xmm(function[value].ty) => s.emit_on(row::KEEP_INT, args)?,
            Op::Keep if function[value].ty.bits() == 512 => s.emit_on(row::KEEP_ZMM, args)?,
            Op::Keep => s.emit_on(if function[value].ty.bits() > 128 { row::KEEP_YMM } else { row::KEEP_XMM }, args)?,
            Op::StackSave => s.emit(row::READ_STACK_POINTER, &[]),
            Op::StackRestore => s.emit_on(row::WRITE_STACK_POINTER, args)?,
            _ => return Ok(false),
        };
        s.define(value, result);
        Ok(true)
    }

    fn lower_tail_call(&self, s: &mut Selector, value: Value, call: &Call) -> Result<bool> {
        calls::tail_call(s, value, call)
    }
}

/// The address in the frame pointer, `depth` frames up.
pub(super) fn frame_address(s: &mut Selector, depth: u64) -> Reg {
    let own = s.emit(row::LEA64, &[Arg::Address(Address::of(reg::RBP, 0))]);
    (0..depth).fold(own, |frame, _| load(s, Type::I64, Address::of(frame, 0)))
}
