//! `"zero-call-used-regs"`: a function clears scratch registers as it leaves. Then they give nothing away, and its last
//! instructions are of little use to a program that is pieced together from returns.

use iced_x86::Code;

use super::super::abi;
use super::super::emit::Emitter;
use super::super::features::AVX;
use super::super::table::{reg, row};
use crate::ir::{Function, Setting};
use crate::machine::{Arg, Body, Class, Inst, RegSet};
use crate::{Error, Result};

const X87_REGISTERS: usize = 8;

#[derive(Clone, Copy, Default)]
pub(crate) struct Cleared {
    registers: RegSet,
    x87: bool,
}

impl Cleared {
    pub fn of(function: &Function, body: &Body) -> Result<Cleared> {
        let Some(choice) = function.settings.text(Setting::ZeroRegisters) else { return Ok(Cleared::default()) };
        let arguments = RegSet::of(&abi::INTEGER_ARGUMENTS).with(RegSet::of(&abi::FLOAT_ARGUMENTS));
        // A variadic function is told the number of its vector arguments in `rax`.
        let arguments = arguments.with(RegSet::of(&[reg::RAX]));
        let (extent, kind) = choice.split_at(choice.find('-').unwrap_or(choice.len()));
        let unknown = || Error::invalid(format!("`\"zero-call-used-regs\"` has no choice `{choice}`"));
        let of_kind = match kind {
            "" => abi::ALL.with(body.usable.within(abi::CLOBBERED)),
            "-gpr" => abi::INTEGERS,
            "-arg" => arguments,
            "-gpr-arg" => arguments.within(abi::INTEGERS),
            _ => return Err(unknown()),
        };
        let (in_extent, has_x87) = match extent {
            "all" => (abi::CLOBBERED, true),
            "used" => (used(body), body.uses(Class::Stack)),
            _ => return Err(unknown()),
        };
        let registers = of_kind.within(in_extent).without(abi::saved_by(function));
        Ok(Cleared { registers, x87: has_x87 && kind.is_empty() })
    }

    pub fn is_empty(self) -> bool {
        self.registers.is_empty() && !self.x87
    }
}

/// The registers that the function's own instructions name. What a callee leaves behind is that callee's affair.
fn used(body: &Body) -> RegSet {
    let named = |inst: &Inst| match body.extras.get(inst.extra as usize) {
        Some(extra) if inst.row != row::ASSEMBLY => {
            let mut named = body.effects(&Inst { extra: Inst::NO_EXTRA, ..*inst }).touched();
            extra.operands.iter().for_each(|operand| named.insert(operand.reg));
            named
        }
        _ => body.effects(inst).touched(),
    };
    body.order.iter().flat_map(|&label| body.insts_of(label)).map(named).fold(RegSet(0), RegSet::with)
}

impl Emitter<'_> {
    /// Clears what a return or a tail call does not hand on.
    pub fn clear_registers(&mut self, exit: &Inst) -> Result<()> {
        if self.cleared.x87 {
            let free = X87_REGISTERS - if exit.row == row::RET { exit.number as usize } else { 0 };
            (0..free).try_for_each(|_| self.put(Code::Fldz, &[]))?;
            (0..free).try_for_each(|_| self.put(Code::Fstp_sti, &[Arg::Number(0)]))?;
        }
        if self.cleared.registers.is_empty() {
            return Ok(());
        }
        for register in self.cleared.registers.without(self.body.effects(exit).reads).iter() {
            match register.class() {
                Class::Int => self.put(Code::Xor_r32_rm32, &[Arg::Reg(register); 2])?,
                Class::Float if self.cx.features.has(AVX) => {
                    self.put(Code::VEX_Vxorps_xmm_xmm_xmmm128, &[Arg::Reg(register); 3])?
                }
                Class::Float => self.put(Code::Xorps_xmm_xmmm128, &[Arg::Reg(register); 2])?,
                Class::Stack => unreachable!("the x87's stack is cleared as a whole"),
                Class::Mask => self.put(Code::VEX_Kxorw_kr_kr_kr, &[Arg::Reg(register); 3])?,
            }
        }
        Ok(())
    }
}
