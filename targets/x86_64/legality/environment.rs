//! Reading and writing the float environment, in the layouts of glibc's `fenv_t` and `femode_t`.
//!
//! The x87 and SSE each have their own. `fenv_t` is the 28 bytes of `fnstenv`, then MXCSR; `femode_t` is the x87's control
//! word, then MXCSR at 4.

use crate::ir::intrinsics::stem;
use crate::ir::{Args, Type, Value};
use crate::prepare::legalize::{Intrinsic, Legalizer};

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

pub(super) fn lower(legalizer: &mut Legalizer, call: &Intrinsic) -> Option<Args> {
    let types: Vec<Type> = call.args.iter().map(|&arg| legalizer.ty(arg)).collect();
    let defaults = legalizer.constant(MODES, DEFAULT_MODES);
    Some(match (stem(call.name), &*types, call.results) {
        ("get.fpenv", [], [ENVIRONMENT]) => read(legalizer, GET_ENVIRONMENT, ENVIRONMENT),
        ("get.fpmode", [], [MODES]) => read(legalizer, GET_MODES, MODES),
        ("set.fpenv", [ENVIRONMENT], []) => write(legalizer, SET_ENVIRONMENT, call.args[0]),
        ("set.fpmode", [MODES], []) => write(legalizer, SET_MODES, call.args[0]),
        ("reset.fpenv", [], []) => write(legalizer, RESET_ENVIRONMENT, defaults),
        ("reset.fpmode", [], []) => write(legalizer, SET_MODES, defaults),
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
