//! Addresses that 32 bits from the instruction cannot give, in the kernel, medium and large code models.
//!
//! | The symbol | At a fixed address | Position-independent |
//! |---|---|---|
//! | is part of this program | `movabs $x` | its 64-bit distance, added to the instruction's own address |
//! | may be in a library | from the global offset table | the same |
//!
//! In the large model that table may itself be far, and is found as any other symbol. A kernel has none.

use iced_x86::Code as Encoding;
use object::elf;

use super::emit::Emitter;
use super::lower::{Mode, is_own, load};
use super::table::{reg, row};
use crate::ir::{CodeModel, Module, Setting, Type};
use crate::machine::{Address, Anchor, Arg, Inst, Referent, Reg, Relocation};
use crate::select::Selector;
use crate::{Context, RelocationModel, Result};

/// Whether the code runs at the addresses that the linker gives it.
pub(super) fn is_fixed(cx: &Context) -> bool {
    !cx.options.jit
        && (cx.options.relocation_model == RelocationModel::Static || cx.module.code_model == CodeModel::Kernel)
}

/// A kernel keeps the stack protector's canary with its data for each CPU.
pub(super) fn choose_guard(module: &mut Module) {
    if module.code_model == CodeModel::Kernel && module.flags.text(Setting::GuardRegister).is_none() {
        module.flags.set(Setting::GuardRegister, "gs");
    }
}

/// The address of a symbol that no addressing mode can name. It leaves the flags alone.
pub(super) fn address(s: &mut Selector, anchor: Anchor) -> Reg {
    let plain = Address::at(anchor, 0);
    let entry = Address { mode: Mode::GOT, ..plain };
    let model = s.cx.module.code_model;
    let is_own = matches!(anchor, Anchor::Symbol(symbol) if is_own(s, symbol));
    if model == CodeModel::Kernel || is_own && is_fixed(s.cx) {
        s.emit(row::WIDE_ADDRESS, &[Arg::Address(plain)])
    } else if is_own {
        by_distance(s, plain)
    } else if model == CodeModel::Large {
        let table = by_distance(s, entry);
        let offset = s.emit(row::WIDE_ADDRESS, &[Arg::Address(entry)]);
        load(s, Type::I64, Address { index: offset, ..Address::of(table, 0) })
    } else {
        load(s, Type::I64, entry)
    }
}

fn by_distance(s: &mut Selector, to: Address) -> Reg {
    s.emit(row::FAR_ADDRESS, &[Arg::Address(to)])
}

impl Emitter<'_> {
    /// A symbol's address, or the offset of its entry in the global offset table.
    pub fn wide_address(&mut self, inst: &Inst) -> Result<()> {
        let kind = if inst.address.mode == Mode::GOT { elf::R_X86_64_GOT64 } else { elf::R_X86_64_64 };
        self.wide_move(inst.regs[0], kind, self.referent(inst.address.anchor))
    }

    /// A symbol's address or that of the global offset table, from anywhere.
    pub fn far_address(&mut self, inst: &Inst) -> Result<()> {
        let [to, here, ..] = inst.regs;
        // The distance is counted from its own field, which starts two bytes into the next instruction.
        let number = here.number();
        self.bytes(&[0x48 | (number >> 3) << 2, 0x8d, (number & 7) << 3 | reg::RBP.number(), 2, 0, 0, 0]);
        match inst.address.mode {
            Mode::GOT => {
                self.wide_move(to, elf::R_X86_64_GOTPC64, Some(Referent::Named("_GLOBAL_OFFSET_TABLE_".into())))?
            }
            _ => self.wide_move(to, elf::R_X86_64_PC64, self.referent(inst.address.anchor))?,
        }
        self.put(Encoding::Lea_r64_m, &[Arg::Reg(to), Arg::Address(Address { index: here, ..Address::of(to, 0) })])
    }

    fn wide_move(&mut self, register: Reg, kind: elf::RelocationType, to: Option<Referent>) -> Result<()> {
        self.put(Encoding::Mov_r64_imm64, &[Arg::Reg(register), Arg::Number(0)])?;
        let offset = self.offset() - 8;
        self.code.relocations.extend(to.map(|to| Relocation { offset, kind: kind.0, to, addend: 0 }));
        Ok(())
    }
}
