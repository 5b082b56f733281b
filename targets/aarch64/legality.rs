//! What AArch64 can select, and the operations that only assembly can say.

mod neon;
mod shuffle;
mod vector;

pub(super) use vector::fold_shift_counts;

use super::abi;
use super::table::row;
use crate::ir::Intrinsic::{
    GetFpenv, GetFpmode, GetRounding, ResetFpenv, ResetFpmode, SetFpenv, SetFpmode, SetRounding,
};
use crate::ir::{Access, Args, CallConv, Inst, Intrinsic, Op, Ordering, Param, Type, Value};
use crate::legalize::{Expansions, IntrinsicCall, Legalizer};
use crate::target::{Action, Features, Legality, Table};

include!(concat!(env!("OUT_DIR"), "/aarch64_legality.rs"));

/// An instruction's rows, one for each arrangement that it has.
type Form = &'static [Option<u16>];

impl Legality for super::AArch64 {
    fn legality_table(&self) -> &'static Table {
        &TABLE
    }

    fn has_all_comparisons(&self, ty: Type, _features: Features) -> bool {
        !ty.is_vector()
    }

    /// One lane of 64 bits is a vector all the same, and a few narrow integers are widened to fill that many.
    fn passed_as(&self, vector: Type, features: Features) -> Option<Type> {
        match (vector.lanes(), vector.lane_bits()) {
            _ if !features.has(super::features::NEON) => None,
            (1, 64) => Some(Type::I32.by(2)),
            (1, bits @ (8 | 16 | 32)) => Some(vector.by(64 / bits)),
            (lanes @ (2 | 4), 8 | 16) if vector.is_int() && vector.bits() < 64 => Some(Type::int(64 / lanes).by(lanes)),
            _ => None,
        }
    }

    fn fit_results(&self, _: CallConv, results: Vec<Param>) -> Option<Vec<Param>> {
        abi::assign_results(&results).map(|_| results)
    }
}

impl Expansions for super::AArch64 {
    fn lower_custom(&self, legalizer: &mut Legalizer, inst: &Inst) -> Option<Value> {
        match inst.op {
            Op::CmpXchg(access) if access.align() >= 16 => Some(exchange_pair(legalizer, inst, access)),
            Op::Shuffle(mask) => shuffle::lower(legalizer, inst, &legalizer.function.masks[mask].clone()),
            Op::Bitcast => vector::mask_to_bits(legalizer, inst.args[0], inst.ty),
            _ if !inst.ty.is_vector() => None,
            Op::Mul => vector::multiply_halves(legalizer, inst),
            _ => vector::convert(legalizer, inst),
        }
    }

    fn lower_intrinsic(&self, legalizer: &mut Legalizer, call: &IntrinsicCall, action: Action) -> Option<Args> {
        match (action, call.intrinsic) {
            (Action::Instruction(form), _) => Some(Args::from_slice(&[neon::instruction(legalizer, form, call)?])),
            (_, Intrinsic::Reduce(op)) => Some(Args::from_slice(&[vector::reduction(legalizer, op, call)?])),
            (_, Intrinsic::Other) => neon::other(legalizer, call),
            _ => environment(legalizer, call),
        }
    }
}

/// Two words are read as one only if the store after them succeeds, so a failure writes back what it found.
fn exchange_pair(legalizer: &mut Legalizer, inst: &Inst, access: Access) -> Value {
    let acquire =
        if matches!(access.order, Ordering::Acquire | Ordering::AcqRel | Ordering::SeqCst) { "a" } else { "" };
    let release = if access.order >= Ordering::Release { "l" } else { "" };
    let template = format!(
        "1: ld{acquire}xp $0, $1, [$4]; cmp $0, $5; ccmp $1, $6, #0, eq; csel $2, $7, $0, eq; csel $3, $8, $1, eq; \
         st{release}xp w16, $2, $3, [$4]; cbnz w16, 1b"
    );
    let operands = [&inst.args[..1], &legalizer.parts(inst.args[1]), &legalizer.parts(inst.args[2])].concat();
    let words = legalizer.call_assembly(&template, "=&r,=&r,=&r,=&r,r,r,r,r,r,~{memory}", &operands, &[Type::I64; 4]);
    legalizer.assemble(Type::I128, &words[..2])
}

/// The float environment, as glibc has it: FPCR in the low half, and FPSR in the high one. `FLT_ROUNDS` numbers each
/// mode one higher than FPCR does.
fn environment(legalizer: &mut Legalizer, call: &IntrinsicCall) -> Option<Args> {
    let types: Vec<Type> = call.args.iter().map(|&arg| legalizer.ty(arg)).collect();
    let template = match (call.intrinsic, &*types, call.results) {
        (GetRounding, [], [Type::I32]) => "mrs $0, fpcr; add $0, $0, #1 << 22; ubfx $0, $0, #22, #2",
        (SetRounding, [Type::I32], []) => "mrs x16, fpcr; sub x17, $0, #1; bfi x16, x17, #22, #2; msr fpcr, x16",
        (GetFpenv, [], [Type::I64]) => "mrs $0, fpcr; mrs x16, fpsr; bfi $0, x16, #32, #32",
        (SetFpenv, [Type::I64], []) => "mov w16, ${0:w}; msr fpcr, x16; lsr x16, $0, #32; msr fpsr, x16",
        (ResetFpenv, [], []) => "msr fpcr, xzr; msr fpsr, xzr",
        (GetFpmode, [], [Type::I32]) => "mrs $0, fpcr",
        (SetFpmode, [Type::I32], []) => "mov w16, ${0:w}; msr fpcr, x16",
        (ResetFpmode, [], []) => "msr fpcr, xzr",
        _ => return None,
    };
    let constraints = "=r,".repeat(call.results.len()) + &"r,".repeat(types.len()) + "~{x17},~{memory}";
    Some(legalizer.call_assembly(template, &constraints, call.args, call.results))
}
