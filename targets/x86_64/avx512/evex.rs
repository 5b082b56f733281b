//! The EVEX prefix, which has room for 32 vector registers, a mask, a broadcast and a rounding mode.
//!
//! Most instructions with a VEX prefix have a twin with this one. A row names the shorter VEX form, and gets the twin
//! where its operands need it. A row that has no twin is kept to the first 16 registers.

use std::sync::LazyLock;

use iced_x86::{Code, EncodingKind, Instruction, RoundingControl};

use super::super::lower::Mode;
use super::super::table::{TABLES, row};
use crate::machine::{Arg, Class, Field, Reg, RegSet, Row, row as shared};
use crate::{Error, Result};

/// The form of an instruction that has an EVEX prefix.
pub(in super::super) fn twin(code: Code) -> Option<Code> {
    static TWINS: &[Option<Code>] = &include!(concat!(env!("OUT_DIR"), "/x86_64_twins.rs"));
    TWINS[code as usize]
}

/// The registers that a row can name.
pub(crate) fn reach(number: u16) -> RegSet {
    static IS_LIMITED: LazyLock<Vec<bool>> = LazyLock::new(|| (0..).zip(TABLES.rows).map(is_limited).collect());
    RegSet(if IS_LIMITED[usize::from(number)] { !super::VECTORS.0 } else { u128::MAX })
}

fn is_limited((number, row): (u16, &Row)) -> bool {
    let is_vector =
        |field: &Field| matches!(*field, Field::Operand(at, _) if row.operands[usize::from(at)].class == Class::Float);
    let lacks_twin = |code: u32| Code::try_from(code as usize).ok().and_then(twin).is_none();
    match number {
        shared::NOTHING..=shared::RELOAD | row::VONES_VEX | row::VONES_YMM => false,
        row::UNDEFINED_XMM | row::SELECT_XMM | row::SELECT_YMM | row::KEEP_XMM | row::KEEP_YMM | row::KEEP_ZMM => false,
        row::ASSEMBLY => true,
        _ if row.steps.is_empty() => row.operands.iter().any(|spec| spec.class == Class::Float),
        _ => row.steps.iter().any(|step| step.fields.iter().any(is_vector) && lacks_twin(step.code)),
    }
}

/// The instruction with the prefix that its operands need. What follows its own operands is a mask, and then a number if
/// the lanes that are off become zero; or it is a rounding mode.
pub(in super::super) fn start(code: Code, args: &[Arg], instruction: &mut Instruction) -> Result<()> {
    let is_high = |reg: Reg| super::VECTORS.contains(reg);
    let needs_prefix = |arg: &Arg| match *arg {
        Arg::Reg(reg) => is_high(reg),
        Arg::Address(address) => address.mode == Mode::BROADCAST || is_high(address.index),
        _ => false,
    };
    let further = args.get(code.op_code().op_count() as usize..).unwrap_or_default();
    if !matches!(further, [Arg::Reg(mask), ..] if mask.class() == Class::Mask)
        && code.op_code().encoding() != EncodingKind::EVEX
        && !args.iter().any(needs_prefix)
    {
        return Ok(());
    }
    let code = match (code, args) {
        // A comparison would give a mask, so a register is filled with ones in another way.
        (
            Code::VEX_Vpcmpeqd_xmm_xmm_xmmm128 | Code::VEX_Vpcmpeqd_ymm_ymm_ymmm256,
            &[Arg::Reg(_), Arg::Reg(a), Arg::Reg(b)],
        ) if a == b => {
            instruction.set_op3_kind(iced_x86::OpKind::Immediate8);
            instruction.set_immediate8(0xff);
            if code == Code::VEX_Vpcmpeqd_xmm_xmm_xmmm128 {
                Code::EVEX_Vpternlogd_xmm_k1z_xmm_xmmm128b32_imm8
            } else {
                Code::EVEX_Vpternlogd_ymm_k1z_ymm_ymmm256b32_imm8
            }
        }
        _ => twin(code)
            .ok_or_else(|| Error::internal(format!("`{}` has no form with an EVEX prefix", code.op_code())))?,
    };
    instruction.set_code(code);
    instruction.set_is_broadcast(args.iter().any(|arg| matches!(arg, Arg::Address(at) if at.mode == Mode::BROADCAST)));
    match *further {
        [Arg::Reg(mask), ref zeroes @ ..] => {
            instruction.set_op_mask(iced_x86::Register::K0 + u32::from(mask.number()));
            instruction.set_zeroing_masking(!zeroes.is_empty() && code.op_code().can_use_zeroing_masking());
        }
        [Arg::Number(mode @ 8..=11)] => {
            use RoundingControl::*;
            instruction.set_rounding_control([RoundToNearest, RoundDown, RoundUp, RoundTowardZero][mode as usize - 8]);
        }
        _ => {}
    }
    Ok(())
}
