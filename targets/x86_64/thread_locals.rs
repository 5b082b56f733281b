//! The addresses of thread-local variables, in the four models.
//!
//! In a shared library each takes a call of `__tls_get_addr`. But the library's own variables lie in one block, at offsets
//! that the linker knows. So where the address of one is at hand, those of the others follow from it.

use object::elf;

use super::emit::Emitter;
use super::lower::{Mode, avoids_plt, thread_pointer};
use super::table::row;
use super::{abi, reach};
use crate::ir::{Arena, CallConv, Cfg, Dominators, Function, Op, SymbolId, TlsModel, Value};
use crate::machine::{Address, Anchor, Arg, Extra, Referent, Reg};
use crate::select::Selector;
use crate::{Context, Result};

fn model(cx: &Context, id: SymbolId) -> TlsModel {
    let symbol = &cx.module.symbols[id];
    let implied = match (cx.module.pie || reach::is_fixed(cx), symbol.is_near()) {
        _ if cx.options.jit => return TlsModel::GeneralDynamic,
        (true, true) => TlsModel::LocalExec,
        (true, false) => TlsModel::InitialExec,
        (false, true) => TlsModel::LocalDynamic,
        (false, false) => TlsModel::GeneralDynamic,
    };
    symbol.tls.map_or(implied, |asked| asked.max(implied))
}

/// Gives each local-dynamic address an earlier one as its operand, if there is one on every path.
pub(super) fn share_block(function: &mut Function, cx: &Context) {
    let is_local = |op| matches!(op, Op::TlsAddress(symbol) if model(cx, symbol) == TlsModel::LocalDynamic);
    if function.insts.items.iter().filter(|inst| is_local(inst.op)).nth(1).is_none() {
        return;
    }
    let cfg = Cfg::new(function);
    let dominators = Dominators::new(&cfg);
    let mut known = Arena::filled(function.blocks.len(), None);
    for &block in &cfg.order {
        let mut first: Option<Value> = if block == Function::ENTRY { None } else { known[dominators.parent(block)] };
        for &value in &function.blocks[block].insts {
            if is_local(function.insts[value].op) {
                function.insts[value].args.extend(first);
                first.get_or_insert(value);
            }
        }
        known[block] = first;
    }
}

pub(super) fn address(s: &mut Selector, value: Value, id: SymbolId) -> Result<Reg> {
    let at = |mode, id| Address { mode, ..Address::at(Anchor::Symbol(id), 0) };
    let call = |s: &mut Selector, mode| {
        let extra = Extra { clobbers: abi::CLOBBERED.without(abi::kept_by(CallConv::C, false)), ..Extra::default() };
        s.emit_with(row::TLS_ADDRESS, &[Arg::Address(at(mode, id))], extra)
    };
    let neighbour = s.function[value].args.first().map(|&earlier| (earlier, s.function[earlier].op));
    let (base, mode) = match (model(s.cx, id), neighbour) {
        (TlsModel::LocalExec, _) => (thread_pointer(s), Mode::THREAD_OFFSET),
        (TlsModel::InitialExec, _) => {
            let base = thread_pointer(s);
            return Ok(s.emit(row::ADD64, &[Arg::Reg(base), Arg::Address(at(Mode::GOT_THREAD_OFFSET, id))]));
        }
        (TlsModel::LocalDynamic, Some((earlier, Op::TlsAddress(other)))) => {
            let earlier = s.reg(earlier)?;
            let offset = s.emit(row::LEA64, &[Arg::Address(at(Mode::BLOCK_OFFSET, other))]);
            (s.emit(row::SUB64, &[Arg::Reg(earlier), Arg::Reg(offset)]), Mode::BLOCK_OFFSET)
        }
        (TlsModel::LocalDynamic, _) => (call(s, Mode::BLOCK_OFFSET), Mode::BLOCK_OFFSET),
        (TlsModel::GeneralDynamic, _) => return Ok(call(s, Mode::PLAIN)),
    };
    Ok(s.emit(row::LEA64, &[Arg::Address(Address { base, ..at(mode, id) })]))
}

impl Emitter<'_> {
    /// Asks for the address of a variable or of its block. Linkers know these very sequences, padding included, and
    /// rewrite them for the cheaper models.
    pub fn find_thread_local(&mut self, address: Address) {
        let is_block = address.mode == Mode::BLOCK_OFFSET;
        let unpadded = |padding| if is_block { padding } else { 0 };
        let kind = if is_block { elf::R_X86_64_TLSLD } else { elf::R_X86_64_TLSGD };
        self.relative(&[0x66, 0x48, 0x8d, 0x3d][unpadded(1)..], kind.0, self.referent(address.anchor));
        // There is no room for a thunk, so the indirect jump is then left to the PLT.
        let (call, kind) = match avoids_plt(self.cx) && self.hardening.call_thunk.is_none() {
            true => (&[0x66, 0x48, 0xff, 0x15][unpadded(2)..], elf::R_X86_64_GOTPCRELX),
            false => (&[0x66, 0x66, 0x48, 0xe8][unpadded(3)..], elf::R_X86_64_PLT32),
        };
        self.relative(call, kind.0, Some(Referent::Named("__tls_get_addr".into())));
    }
}
