//! Reading and writing the float environment, in the layouts of glibc's `fenv_t` and `femode_t`.
//!
//! The x87 and SSE each have their own. `fenv_t` is the 28 bytes of `fnstenv`, then MXCSR; `femode_t` is the x87's control
//! word, then MXCSR at 4.

use crate::ir::Intrinsic::*;
use crate::ir::{Args, Type, Value};
use crate::legalize::{IntrinsicCall, Legalizer};

const ENVIRONMENT: Type = Type::int(256);
const MODES: Type = Type::I64;
/// Rounding to nearest at full precision, with every exception masked.
const DEFAULT_MODES: u64 = 0x1f80 << 32 | 0x037f;

/// `fnstenv` also masks the exceptions, which `fldenv` undoes.
const GET_ENVIRONMENT: &str = "fnstenv ($0); fldenv ($0); stmxcsr 28($0)";
const SET_ENVIRONMENT: &str = "fldenv ($0); ldmxcsr 28($0)";
const RESET_ENVIRONMENT: &str = "fninit; ldmxcsr 4($0)";
const GET_MODES: &str = "movl $$0, ($0); fnstcw ($0); stmxcsr 4($0)";
/// The low 6 bits of MXCSR are flags, which stay as they are.
const SET_MODES: &str = "fldcw ($0); andl $$-64, 4($0); stmxcsr ($0); movl ($0), %eax; andl $$63, %eax; \
                         orl %eax, 4($0); ldmxcsr 4($0)";
/// `FLT_ROUNDS` and the CPU number the four modes differently. Each constant lists the other's numbers, in two bits each.
const GET_ROUNDING: &str = "pushq %rax; stmxcsr (%rsp); popq %rcx; shrl $$12, %ecx; andl $$6, %ecx; \
                            movl $$0x2d, %eax; shrl %cl, %eax; andl $$3, %eax";
const SET_ROUNDING: &str = "leal ($0,$0), %ecx; movl $$0x63, %eax; shrl %cl, %eax; andl $$3, %eax; shll $$10, %eax; \
                            pushq %rax; fnstcw (%rsp); andw $$0xf3ff, (%rsp); orw %ax, (%rsp); fldcw (%rsp); \
                            shll $$3, %eax; stmxcsr (%rsp); andl $$0x9fff, (%rsp); orl %eax, (%rsp); ldmxcsr (%rsp); \
                            popq %rax";

pub(super) fn lower(legalizer: &mut Legalizer, call: &IntrinsicCall) -> Option<Args> {
    let types: Vec<Type> = call.args.iter().map(|&arg| legalizer.ty(arg)).collect();
    let defaults = legalizer.constant(MODES, DEFAULT_MODES);
    Some(match (call.intrinsic, &*types, call.results) {
        (GetFpenv, [], [ENVIRONMENT]) => read(legalizer, GET_ENVIRONMENT, ENVIRONMENT),
        (GetFpmode, [], [MODES]) => read(legalizer, GET_MODES, MODES),
        (SetFpenv, [ENVIRONMENT], []) => write(legalizer, SET_ENVIRONMENT, call.args[0]),
        (SetFpmode, [MODES], []) => write(legalizer, SET_MODES, call.args[0]),
        (ResetFpenv, [], []) => write(legalizer, RESET_ENVIRONMENT, defaults),
        (ResetFpmode, [], []) => write(legalizer, SET_MODES, defaults),
        (GetRounding, [], [Type::I32]) => {
            legalizer.call_assembly(GET_ROUNDING, "={ax},~{cx},~{memory},~{flags}", &[], call.results)
        }
        (SetRounding, [Type::I32], []) => {
            legalizer.call_assembly(SET_ROUNDING, "r,~{ax},~{cx},~{memory},~{flags}", call.args, &[])
        }
        _ => return None,
    })
}

fn read(legalizer: &mut Legalizer, template: &str, ty: Type) -> Args {
    let (slot, access) = legalizer.temporary(ty);
    legalizer.call_assembly(template, "r,~{memory}", &[slot], &[]);
    Args::from_slice(&[legalizer.load_at(ty, slot, 0, access)])
}

fn write(legalizer: &mut Legalizer, template: &str, value: Value) -> Args {
    let (slot, _) = legalizer.spill(value);
    legalizer.call_assembly(template, "r,~{ax},~{memory},~{flags}", &[slot], &[])
}
