//! Selection that no table can say: addressing modes, symbols, thread-locals, jump tables and the dynamic stack.

use super::form::{Mode, takes};
use super::table::{TABLES, row};
use super::{AArch64, abi, calls, inline_asm, intrinsics};
use crate::ir::{Attributes, Call, Callee, Op, Ordering, RmwOp, SymbolId, SymbolKind, TlsModel, Type, Value};
use crate::machine::{Address, Anchor, Arg, Class, Reg};
use crate::select::{self, Lowering, Selector, Tables};
use crate::{RelocationModel, Result};

/// The small code model leaves this much room round each symbol.
const MAX_SYMBOL_OFFSET: i64 = 1 << 20;
const MAX_SLOT_OFFSET: i64 = 1 << 29;
const PAGE_LOG2: u8 = 12;

/// Whether a symbol is within 4 GiB of the code, and cannot be replaced at run time.
pub(super) fn is_near(s: &Selector, symbol: SymbolId) -> bool {
    let symbol = &s.cx.module.symbols[symbol];
    let is_indirect = matches!(symbol.kind, SymbolKind::IFunc { .. });
    !is_indirect && if s.cx.options.jit { symbol.is_defined() } else { symbol.is_near() }
}

/// The rows that load and store so many bytes of a register.
pub(super) fn memory_rows(class: Class, bytes: u32) -> (u16, u16) {
    match (class, bytes) {
        (Class::Int, 1) => (row::LOAD8, row::STORE8),
        (Class::Int, 2) => (row::LOAD16, row::STORE16),
        (Class::Int, 4) => (row::LOAD32, row::STORE32),
        (Class::Int, _) => (row::LOAD64, row::STORE64),
        (_, 2) => (row::LOAD_H, row::STORE_H),
        (_, 4) => (row::LOAD_S, row::STORE_S),
        (_, 8) => (row::LOAD_D, row::STORE_D),
        _ => (row::LOAD_Q, row::STORE_Q),
    }
}

pub(super) fn load(s: &mut Selector, ty: Type, from: Address) -> Reg {
    s.emit(memory_rows(abi::class_of(ty), ty.bytes()).0, &[Arg::Address(from)])
}

pub(super) fn store(s: &mut Selector, ty: Type, to: Address, value: Reg) {
    s.emit(memory_rows(abi::class_of(ty), ty.bytes()).1, &[Arg::Address(to), Arg::Reg(value)]);
}

pub(super) fn address(s: &mut Selector, address: Address) -> Reg {
    s.mark_used(address.anchor);
    s.emit(row::ADDRESS, &[Arg::Address(address)])
}

pub(super) fn constant(s: &mut Selector, number: i64) -> Reg {
    s.emit(row::MOV64_I, &[Arg::Number(number)])
}

/// A variable's size and alignment.
fn extent(s: &Selector, symbol: SymbolId) -> Option<(u64, u64)> {
    let symbol = &s.cx.module.symbols[symbol];
    let SymbolKind::Variable { size, .. } = symbol.kind else { return None };
    Some((size, 1 << symbol.align_log2.unwrap_or(0).min(PAGE_LOG2)))
}

fn thread_local(s: &mut Selector, id: SymbolId) -> Reg {
    let symbol = &s.cx.module.symbols[id];
    let in_executable = s.cx.module.pie || s.cx.options.relocation_model == RelocationModel::Static;
    let implied = match (in_executable, symbol.is_near()) {
        (true, true) => TlsModel::LocalExec,
        (true, false) => TlsModel::InitialExec,
        (false, _) => TlsModel::GeneralDynamic,
    };
    let model = symbol.tls.map_or(implied, |asked| asked.max(implied));
    let variable = Address::at(Anchor::Symbol(id), 0);
    if s.cx.options.jit {
        let pair = address(s, Address { mode: Mode::THREAD_PAIR, ..variable });
        return calls::call_named(s, "__tls_get_addr".into(), &[pair]);
    }
    let offset = match model {
        TlsModel::LocalExec => None,
        TlsModel::InitialExec => Some(address(s, Address { mode: Mode::GOT_THREAD_OFFSET, ..variable })),
        _ => Some(s.emit(row::THREAD_OFFSET, &[Arg::Address(variable)])),
    };
    let base = Arg::Reg(s.emit(row::THREAD_POINTER, &[]));
    match offset {
        Some(offset) => s.emit(row::ADD64, &[base, Arg::Reg(offset)]),
        None => s.emit(row::THREAD_LOCAL, &[base, Arg::Address(variable)]),
    }
}

/// The new space lies between the old stack pointer and the outgoing arguments, which move down below it.
fn alloca(s: &mut Selector, size: Value, align: i64) -> Result<Reg> {
    let size = s.reg(size)?;
    let align = align.clamp(16, 1 << 30);
    let mut new = s.emit(row::READ_STACK_POINTER, &[]);
    if align > 16 {
        new = address(s, Address::of(new, -align as i32));
    }
    new = s.emit(row::SUB64, &[Arg::Reg(new), Arg::Reg(size)]);
    new = s.emit(row::AND64_I, &[Arg::Reg(new), Arg::Number(-align)]);
    let probes = s.function.attributes.contains(Attributes::PROBE_STACK);
    s.emit(if probes { row::PROBE_DOWN_TO } else { row::WRITE_STACK_POINTER }, &[Arg::Reg(new)]);
    if align == 16 {
        return Ok(address(s, Address::at(Anchor::Dynamic, 0)));
    }
    let past = address(s, Address::at(Anchor::Dynamic, align as i32 - 1));
    Ok(s.emit(row::AND64_I, &[Arg::Reg(past), Arg::Number(-align)]))
}

/// An atomic update as a call of the runtime's helper, which has the operations of LSE and takes the address last.
fn outlined_atomic(s: &mut Selector, value: Value, order: Ordering) -> Result<Reg> {
    let inst = &s.function[value];
    let (name, change) = match inst.op {
        Op::CmpXchg(_) => ("cas", None),
        Op::AtomicRmw(RmwOp::Xchg, _) => ("swp", None),
        Op::AtomicRmw(RmwOp::Add, _) => ("ldadd", None),
        Op::AtomicRmw(RmwOp::Sub, _) => ("ldadd", Some(row::NEG64)),
        Op::AtomicRmw(RmwOp::And, _) => ("ldclr", Some(row::MVN64)),
        Op::AtomicRmw(RmwOp::Or, _) => ("ldset", None),
        Op::AtomicRmw(RmwOp::Xor, _) => ("ldeor", None),
        _ => return Err(s.refusal(value)),
    };
    let order = match order {
        Ordering::Acquire => "acq",
        Ordering::Release => "rel",
        Ordering::AcqRel | Ordering::SeqCst => "acq_rel",
        _ => "relax",
    };
    let mut args = inst.args.iter().map(|&arg| s.reg(arg)).collect::<Result<Vec<_>>>()?;
    args.rotate_left(1);
    if let Some(row) = change {
        args[0] = s.emit(row, &[Arg::Reg(args[0])]);
    }
    Ok(calls::call_named(s, format!("__aarch64_{name}{}_{order}", inst.ty.bytes()), &args))
}

/// The 32-bit value that an index is the extension of, unless the whole one is made anyway or by a load.
fn narrow_index(s: &Selector, index: Value) -> Option<(Value, u8)> {
    let inst = &s.function[index];
    let mode = [(Op::ZExt, Mode::UXTW), (Op::SExt, Mode::SXTW)].into_iter().find(|&(op, _)| op == inst.op)?.1;
    let narrow = &s.function[inst.args[0]];
    let is_free = s.is_needed(index) || matches!(narrow.op, Op::Load(_)) && s.uses(inst.args[0]) == 1;
    (narrow.ty == Type::I32 && !is_free).then(|| (inst.args[0], mode))
}

impl Lowering for AArch64 {
    fn tables(&self) -> &'static Tables {
        &TABLES
    }

    fn class_of(&self, ty: Type) -> Class {
        abi::class_of(ty)
    }

    /// An index is scaled by the size of the access, and goes with no offset.
    fn allows(&self, s: &Selector, mode: &select::Mode) -> bool {
        let offset = i64::from(mode.offset);
        let bytes = i64::from(mode.bytes.max(1));
        let is_bare = mode.base.is_none() && mode.index.is_none();
        match mode.anchor {
            Anchor::Slot(_) => is_bare && offset.abs() < MAX_SLOT_OFFSET,
            // The linker divides the low bits of the address by the size.
            Anchor::Symbol(symbol) => {
                let is_aligned =
                    extent(s, symbol).is_some_and(|(_, align)| align >= bytes as u64) && offset % bytes == 0;
                is_bare && is_aligned && (0..MAX_SYMBOL_OFFSET).contains(&offset)
            }
            _ if mode.index.is_some() => offset == 0 && [1, mode.bytes].contains(&mode.scale),
            // The emitter adds the upper half of a long offset to the base, which is shorter than making it.
            _ => (-256..256).contains(&offset) || offset % bytes == 0 && (0..1 << 24).contains(&offset),
        }
    }

    /// The parts of a variable may lie in several pages, so if many are used, they share its address.
    fn anchor(&self, s: &Selector, value: Value) -> Option<Anchor> {
        match s.function[value].op {
            Op::Slot(slot) => Some(Anchor::Slot(slot)),
            Op::Symbol(symbol) if is_near(s, symbol) => {
                let (size, align) = extent(s, symbol)?;
                (size <= 2 * align || s.uses(value) == 1).then_some(Anchor::Symbol(symbol))
            }
            _ => None,
        }
    }

    fn address(&self, s: &mut Selector, mut mode: select::Mode) -> Result<Address> {
        if mode.scale == 1 && mode.index.is_some() && mode.base.is_some_and(|base| narrow_index(s, base).is_some()) {
            std::mem::swap(&mut mode.base, &mut mode.index);
        }
        let narrow = mode.index.and_then(|index| narrow_index(s, index));
        mode.index = narrow.map(|(index, _)| index).or(mode.index);
        let mut address = Address { mode: narrow.map_or(Mode::PLAIN, |(_, mode)| mode), ..s.in_registers(mode)? };
        match address.anchor {
            Anchor::Symbol(symbol) => {
                let align = extent(s, symbol).map_or(1, |(_, align)| align as i32);
                address.base = s.invariant_address(row::PAGE, Address::at(address.anchor, address.offset & -align));
            }
            Anchor::None if !address.base.is_some() => address.base = constant(s, 0),
            _ => {}
        }
        Ok(address)
    }

    fn takes(&self, row: u16, number: i64) -> bool {
        takes(row, number)
    }

    fn hoists_constants(&self, cx: &crate::Context) -> bool {
        cx.options.optimize()
    }

    fn address_of(&self, s: &mut Selector, leaf: Value) -> Result<Reg> {
        let (anchor, mode) = match s.function[leaf].op {
            Op::Slot(slot) => (Anchor::Slot(slot), Mode::PLAIN),
            Op::Symbol(symbol) => (Anchor::Symbol(symbol), if is_near(s, symbol) { Mode::PLAIN } else { Mode::GOT }),
            Op::Runtime(name) => (Anchor::Runtime(name), Mode::GOT),
            _ => return Err(s.refusal(leaf)),
        };
        Ok(address(s, Address { mode, ..Address::at(anchor, 0) }))
    }

    fn fixed_sum(&self, s: &mut Selector, sum: Value) -> Result<Option<Reg>> {
        let args = &s.function[sum].args;
        let Some(offset) = s.function.as_signed_const(args[1]) else { return Ok(None) };
        let anchor = match s.function[args[0]].op {
            Op::Slot(slot)
                if takes(row::ADD64_I, offset) || s.uses(sum) == 1 && (0..MAX_SLOT_OFFSET).contains(&offset) =>
            {
                Anchor::Slot(slot)
            }
            Op::Symbol(symbol)
                if is_near(s, symbol) && s.uses(sum) == 1 && (0..MAX_SYMBOL_OFFSET).contains(&offset) =>
            {
                Anchor::Symbol(symbol)
            }
            _ => return Ok(None),
        };
        Ok(Some(address(s, Address::at(anchor, offset as i32))))
    }

    fn low_bit(&self, s: &mut Selector, passed: Reg) -> Reg {
        s.emit(row::LOW_BIT, &[Arg::Reg(passed)])
    }

    fn lower_entry(&self, s: &mut Selector) -> Result<()> {
        calls::entry(s)
    }

    fn lower(&self, s: &mut Selector, value: Value) -> Result<bool> {
        let function = s.function;
        let inst = &function[value];
        let args = &inst.args;
        let result = match inst.op {
            Op::Call(id) | Op::Invoke(id) | Op::AsmGoto(id) => {
                let call = &function.calls[id];
                return match &call.callee {
                    Callee::Pointer => calls::call(s, value, call).map(|()| true),
                    Callee::Asm(assembly) => inline_asm::lower(s, value, call, assembly).map(|()| true),
                    Callee::Intrinsic(intrinsic, _) => intrinsics::lower(s, value, *intrinsic),
                };
            }
            Op::Return => return calls::ret(s, value).map(|()| true),
            Op::Unreachable => s.emit(row::UNREACHABLE, &[]),
            Op::IndirectJump => s.emit_on(row::JUMP_INDIRECT, args)?,
            Op::JumpTable(cases) => s.jump_by_table(cases, args[0], row::ADDRESS, row::JUMP_TABLE)?,
            Op::TlsAddress(symbol) => thread_local(s, symbol),
            Op::AddrSpaceCast => s.reg(args[0])?,
            Op::Alloca { align_log2 } => alloca(s, args[0], 1 << align_log2)?,
            Op::StackSave => s.emit(row::READ_STACK_POINTER, &[]),
            Op::StackRestore => s.emit_on(row::WRITE_STACK_POINTER, args)?,
            Op::AtomicRmw(_, access) | Op::CmpXchg(access) => outlined_atomic(s, value, access.order)?,
            Op::Keep if abi::class_of(inst.ty) == Class::Int => s.emit_on(row::KEEP_INT, args)?,
            Op::Keep => s.emit_on(row::KEEP_FLOAT, args)?,
            _ => return Ok(false),
        };
        s.define(value, result);
        Ok(true)
    }

    fn lower_tail_call(&self, s: &mut Selector, value: Value, call: &Call) -> Result<bool> {
        calls::tail_call(s, value, call)
    }
}
