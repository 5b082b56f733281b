//! What x86-64 can select, and the operations that neither a pattern nor a row of `vector-expansions.tbl` can lower,
//! since they take a search, a loop over registers, or assembly.
//!
//! Vector operations become rows of the instruction table directly. Such a row takes any vector of the right size,
//! whatever its lanes, and its result has whichever type is asked for.

mod arithmetic;
mod atomic;
mod avx512;
mod convert;
mod environment;
mod idioms;
mod intrinsics;
mod memory;
mod shuffle;

use std::ops::{Deref, DerefMut};

pub(super) use memory::choose_streams;
pub(super) use shuffle::vector_table;

use super::features;
use super::table::row;
use crate::ir::{Args, CallConv, Inst, Intrinsic, Op, Param, Type, Value};
use crate::legalize::{Expansions, Idioms, IntrinsicCall, Legalizer, rules::Rules};
use crate::target::{Action, Features, Legality, Table};

include!(concat!(env!("OUT_DIR"), "/x86_64_legality.rs"));

static EXPANSIONS: Rules = include!(concat!(env!("OUT_DIR"), "/x86_64_expansions.rs"));

/// An instruction's rows: without VEX, with VEX at 128 bits, at 256, the one that has no size, and at 512.
type Form = &'static [Option<u16>];

impl Legality for super::X86 {
    fn legality_table(&self) -> &'static Table {
        &TABLE
    }

    fn has_all_comparisons(&self, ty: Type, features: Features) -> bool {
        matches!(ty.lane(), Type::F32 | Type::F64 | Type::F80) && (!ty.is_vector() || features.has(features::AVX))
    }

    fn passed_as(&self, vector: Type, features: Features) -> Option<Type> {
        super::abi::passed_as(vector, features)
    }

    fn fit_results(&self, conv: CallConv, results: Vec<Param>) -> Option<Vec<Param>> {
        super::abi::fit_results(conv, results)
    }
}

impl Expansions for super::X86 {
    fn lower_first(&self, legalizer: &mut Legalizer, inst: &Inst) -> Option<Value> {
        if legalizer.legal.features.has(features::EVEX) { Vectors(legalizer).lower_with_evex(inst) } else { None }
    }

    fn rules(&self) -> &'static Rules {
        &EXPANSIONS
    }

    fn idioms(&self) -> Option<&'static dyn Idioms> {
        Some(&super::X86)
    }

    fn emit_instruction(&self, legalizer: &mut Legalizer, form: Form, ty: Type, args: &[Value]) -> Value {
        let mut vectors = Vectors(legalizer);
        if vectors.legal.has_type(ty) {
            return vectors.machine(form, ty, args);
        }
        // An expansion that takes any length has only instructions that treat all lanes alike.
        let operands: Vec<Args> = args.iter().map(|&arg| vectors.parts(arg)).collect();
        let part = vectors.part_type(ty);
        let one_part =
            |at: usize| vectors.machine(form, part, &operands.iter().map(|parts| parts[at]).collect::<Args>());
        let parts: Args = (0..operands[0].len()).map(one_part).collect();
        vectors.assemble(ty, &parts)
    }

    fn lower_custom(&self, legalizer: &mut Legalizer, inst: &Inst) -> Option<Value> {
        let mut vectors = Vectors(legalizer);
        match inst.op {
            op if !matches!(op, Op::Mul | Op::Shl | Op::LShr | Op::AShr) && vectors.is_wide(inst) => {
                vectors.lower_wide(inst)
            }
            Op::CmpXchg(access) | Op::Load(access) | Op::Store(access) => atomic::lower(vectors.0, inst, access),
            Op::InsertLane => vectors.lower_insertion(inst),
            Op::Bitcast => vectors.lower_bitcast(inst.args[0], inst.ty),
            _ if inst.ty != vectors.ty(inst.args[0]) => vectors.lower_conversion(inst),
            _ if !inst.ty.is_vector() || !vectors.legal.has_type(inst.ty) => None,
            Op::Mul if inst.ty.lane() == Type::I64 => Some(vectors.multiply_quadwords(inst.args[0], inst.args[1])),
            Op::Shl | Op::LShr | Op::AShr => Some(vectors.shift(inst.op, inst.args[0], inst.args[1])),
            _ => None,
        }
    }

    fn lower_intrinsic(&self, legalizer: &mut Legalizer, call: &IntrinsicCall, action: Action) -> Option<Args> {
        if legalizer.legal.features.has(features::EVEX) {
            let mut vectors = Vectors(legalizer);
            let lowered = match (action, call.intrinsic) {
                (Action::Instruction(form), _) => vectors.lower_masked_instruction(form, call),
                (_, Intrinsic::Other) => vectors.lower_own_with_evex(call),
                _ => vectors.lower_masked_with_evex(call).map(|value| Args::from_elem(value, call.results.len())),
            };
            if lowered.is_some() {
                return lowered;
            }
        }
        match (action, call.intrinsic) {
            (Action::Instruction(form), _) => Vectors(legalizer).lower_instruction(form, call),
            (_, Intrinsic::Other) => Vectors(legalizer).lower_own(call),
            (_, Intrinsic::MaskedGather) => Some(Args::from_slice(&[Vectors(legalizer).lower_gather(call)?])),
            _ => Vectors(legalizer).lower_environment(call),
        }
    }
}

/// The legalizer, with what x86-64 adds to it.
struct Vectors<'l, 'a, 'm>(&'l mut Legalizer<'a, 'm>);

impl<'a, 'm> Deref for Vectors<'_, 'a, 'm> {
    type Target = Legalizer<'a, 'm>;

    fn deref(&self) -> &Self::Target {
        self.0
    }
}

impl DerefMut for Vectors<'_, '_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.0
    }
}

impl Vectors<'_, '_, '_> {
    fn has(&self, needed: Features) -> bool {
        self.legal.features.has(needed)
    }

    fn row_for(&self, form: Form, ty: Type, args: &[Value]) -> Option<u16> {
        let bits = args.iter().map(|&arg| self.ty(arg).bits()).fold(ty.bits(), u32::max);
        form[if bits > 128 || self.has(features::AVX) { super::avx512::form_of_size(bits) } else { 0 }].or(form[3])
    }

    fn machine(&mut self, form: Form, ty: Type, args: &[Value]) -> Value {
        if ty.bits() == 512 && self.row_for(form, ty, args).is_none() {
            return self.machine_in_halves(form, ty, args);
        }
        let row = self.row_for(form, ty, args).expect("the features that were checked have this form");
        // Without its bitcast, a load can be folded into the instruction.
        let args: Args = args.iter().map(|&arg| self.past_bitcast(arg)).collect();
        self.op(Op::Machine(row), ty, &args)
    }

    fn with_number(&mut self, form: Form, ty: Type, args: &[Value], number: u64) -> Value {
        let mut args = Args::from_slice(args);
        args.push(self.constant(Type::I32, number));
        self.machine(form, ty, &args)
    }

    fn past_bitcast(&self, value: Value) -> Value {
        let inst = &self.function[value];
        if inst.op == Op::Bitcast && self.ty(inst.args[0]).is_vector() { inst.args[0] } else { value }
    }

    fn is_made_by(&self, value: Value, forms: &[Form]) -> bool {
        matches!(self.function[value].op, Op::Machine(row) if forms.iter().any(|form| form.contains(&Some(row))))
    }

    /// An insertion into 256 bits is one into a half, and a byte goes in with its neighbour if there is no `pinsrb`.
    fn lower_insertion(&mut self, inst: &Inst) -> Option<Value> {
        let ty = inst.ty;
        let vector = inst.args[0];
        let scalar = inst.args[1];
        let lane = self.function.as_const(inst.args[2]).filter(|&lane| lane < ty.lanes().into())? as u32;
        if ty.bits() == 256 {
            let count = ty.lanes() / 2;
            let mut halves = [0, count].map(|start| self.slice(vector, start, count));
            let changed = &mut halves[(lane / count) as usize];
            *changed = self.insert(*changed, scalar, lane % count);
            return Some(self.concatenate(&halves));
        }
        let words = self.bitcast(vector, Type::I16.by(8));
        let shift = lane % 2 * 8;
        let old = self.extract(words, lane / 2);
        let byte = self.convert(Op::ZExt, scalar, Type::I16);
        let mut word = self.binary_const(Op::Shl, byte, shift);
        if !self.is_undef(old) {
            let neighbour = self.binary_const(Op::And, old, 0xff00u32 >> shift);
            word = self.binary(Op::Or, word, neighbour);
        }
        let words = self.insert(words, word, lane / 2);
        Some(self.bitcast(words, ty))
    }
}
