//! Intrinsics that have no operation of their own. Those that nothing here knows are left to the selector.

use super::calls::LIBRARY;
use super::{Action, Legal, Legalizer};
use crate::ir::Op::*;
use crate::ir::{Access, Args, Call, Callee, Inst, Intrinsic, IntrinsicTraits, Promises, Tail, Type, Value};

/// A call of an intrinsic. Its types are the input's, which may be wrong for it.
pub(crate) struct IntrinsicCall<'a> {
    pub intrinsic: Intrinsic,
    /// What a target finds one of its own by.
    pub name: &'a str,
    pub args: &'a [Value],
    pub results: &'a [Type],
}

impl Legal {
    pub(super) fn lowers_intrinsic(&self, intrinsic: Intrinsic) -> bool {
        intrinsic == Intrinsic::Other
            || intrinsic.is(IntrinsicTraits::PORTABLE)
            || !(self.table.intrinsics)(intrinsic).is_empty()
    }
}

impl Legalizer<'_, '_> {
    pub(super) fn lower_intrinsic(&mut self, inst: &Inst, call: &Call) -> Option<Args> {
        let Callee::Intrinsic(intrinsic, ref name) = call.callee else { return None };
        let args = &inst.args[..call.signature.params.len()];
        let results: Vec<Type> = call.signature.results.iter().map(|result| result.ty).collect();
        let ty = results.first().copied().unwrap_or(Type::VOID);
        let from = args.first().map_or(ty, |&arg| self.ty(arg));
        if let Some(lowered) = self.lower_listed(&IntrinsicCall { intrinsic, name, args, results: &results }) {
            return Some(lowered);
        }
        let value = match (intrinsic, args, &*results) {
            (Intrinsic::Constrained(&kind), ..) => self.lower_constrained(kind, call, args)?,
            (Intrinsic::Deinterleave, &[both], &[_, odd])
                if odd == ty && ty.is_vector() && ty.lane() == from.lane() && from.lanes() == 2 * ty.lanes() =>
            {
                let mask = |first| (first..from.lanes() as i32).step_by(2).collect::<Vec<_>>();
                return Some((0..2).map(|first| self.shuffle(both, both, &mask(first))).collect());
            }
            (Intrinsic::Stepvector, [], [_]) if ty.is_vector() && ty.is_int() => self.lane_numbers(ty),
            (.., [] | [_]) => self.portable_intrinsic(intrinsic, args, ty, inst.promises)?,
            _ => return None,
        };
        Some(Args::from_slice(&[value]))
    }

    /// Lowers an intrinsic as the target's table says.
    pub(super) fn lower_listed(&mut self, call: &IntrinsicCall) -> Option<Args> {
        let ty = call.results.first().copied().unwrap_or(Type::VOID);
        let from = call.args.first().map_or(ty, |&arg| self.ty(arg));
        let [lane, from_lane] =
            [ty, from].map(|ty| if ty.is_float() && ty.lane_bits() == 16 { Type::F32 } else { ty.lane() });
        match self.legal.first_of(self.legal.intrinsic_rules(call.intrinsic, call.name), lane, from_lane) {
            Some(Action::Library(function)) => Some(self.call_maths(call.intrinsic, function, call.args, call.results)),
            Some(Action::Refuse(message)) => {
                self.refuse(message, ty);
                Some(call.results.iter().map(|&ty| self.undef(ty)).collect())
            }
            Some(action) => self.expansions.lower_intrinsic(self, call, action),
            None if call.intrinsic == Intrinsic::Other => self.expansions.lower_intrinsic(self, call, Action::Custom),
            None => None,
        }
    }

    fn lane_numbers(&mut self, ty: Type) -> Value {
        self.vector_constant(ty, (0..ty.lanes().into()).map(|lane: u64| lane & ty.lane_mask()))
    }

    /// Calls a function of the C library, once for each lane. It gives any further results through pointers.
    fn call_maths(&mut self, intrinsic: Intrinsic, name: &str, args: &[Value], results: &[Type]) -> Args {
        if let Some(vector) = results.first().filter(|ty| ty.is_vector()) {
            self.cx.count("scalarize");
            let lane_types: Vec<Type> = results.iter().map(|ty| ty.lane()).collect();
            let one_lane = |lane| {
                let args: Args = args.iter().map(|&arg| self.lane_or_scalar(arg, lane)).collect();
                self.call_maths(intrinsic, name, &args, &lane_types)
            };
            let lanes: Vec<Args> = (0..vector.lanes()).map(one_lane).collect();
            let gathered = |at: usize| lanes.iter().map(|results| results[at]).collect::<Vec<_>>();
            return results.iter().enumerate().map(|(at, &ty)| self.build(ty, &gathered(at))).collect();
        }
        let in_c = |ty: Type| if ty.is_float() && ty.bits() == 16 { Type::F32 } else { ty };
        let to_c = |&arg: &Value| match self.ty(arg) {
            // An exponent that is too large for an `int` does what the largest one does.
            ty if ty.is_int() && ty.bits() > 32 && intrinsic == Intrinsic::Ldexp => {
                let least = self.bit_range(ty, 31..ty.bits());
                let clamped = self.binary(SMax, arg, least);
                let clamped = self.binary_const(SMin, clamped, i32::MAX.unsigned_abs());
                self.convert(Trunc, clamped, Type::I32)
            }
            ty if ty.is_int() => self.resize(SExt, arg, Type::I32),
            ty if ty != in_c(ty) => self.convert(FpExt, arg, Type::F32),
            _ => arg,
        };
        let mut args: Args = args.iter().map(to_c).collect();
        let returned = if intrinsic == Intrinsic::Sincos { 0 } else { results.len().min(1) };
        let slots: Vec<(Value, Access)> = results[returned..].iter().map(|&ty| self.temporary(in_c(ty))).collect();
        args.extend(slots.iter().map(|&(slot, _)| slot));
        let (attributes, tail) = if slots.is_empty() { (self.computing(), Tail::May) } else { (LIBRARY, Tail::No) };
        let result = results[..returned].first().map_or(Type::VOID, |&ty| in_c(ty));
        let mut values = vec![self.call_runtime(name, &args, result, attributes, tail); returned];
        values.extend(
            slots
                .iter()
                .zip(&results[returned..])
                .map(|(&(slot, access), &ty)| self.load_at(in_c(ty), slot, 0, access)),
        );
        let from_c =
            |(value, &ty): (Value, &Type)| if ty == in_c(ty) { value } else { self.convert(FpTrunc, value, ty) };
        values.into_iter().zip(results).map(from_c).collect()
    }

    /// Nothing is lowered unless its operands have the types that it calls for.
    fn portable_intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        args: &[Value],
        ty: Type,
        promises: Promises,
    ) -> Option<Value> {
        let types: Vec<Type> = args.iter().map(|&arg| self.ty(arg)).collect();
        let from = *types.first()?;
        let is_wider_than_half = |ty: Type| ty.is_float() && !ty.is_vector() && ty.bits() > 16;
        let is_alike = types.iter().all(|&other| other == from);
        Some(match (intrinsic, args) {
            (Intrinsic::LoadRelative, &[table, offset])
                if ty == Type::PTR && from == ty && types[1].by(0) == types[1].as_int() =>
            {
                let offset = self.resize(SExt, offset, Type::I64);
                let entry = self.binary(PtrAdd, table, offset);
                let distance = self.load_at(Type::I32, entry, 0, Access::aligned(4));
                let distance = self.convert(SExt, distance, Type::I64);
                self.binary(PtrAdd, table, distance)
            }
            (Intrinsic::IsFpclass, &[value, classes]) if from.is_float() && ty == from.with_lane(Type::I1) => {
                self.is_in_classes(value, self.function.as_const(classes)?)
            }
            (Intrinsic::FixedPoint(op, saturates), &[a, b, scale]) if ty.is_int() && types[..2] == [ty, ty] => {
                self.fixed_point(op, saturates, a, b, self.function.as_const(scale)?)?
            }
            (Intrinsic::ConvertToFp16, &[value]) if ty == Type::I16 && is_wider_than_half(from) => {
                let half = self.convert(FpTrunc, value, Type::F16);
                self.bitcast(half, ty)
            }
            (Intrinsic::ConvertFromFp16, &[bits]) if from == Type::I16 && is_wider_than_half(ty) => {
                let half = self.bitcast(bits, Type::F16);
                self.convert(FpExt, half, ty)
            }
            (Intrinsic::Canonicalize, &[value]) if ty == from && ty.is_float() => {
                let one = self.power_of_two(ty, 0);
                self.binary(FMul, value, one)
            }
            (Intrinsic::ExtremeNumber(op), &[a, b]) if is_alike && ty == from && ty.is_float() => {
                let numbers = [(a, b), (b, a)].map(|(own, other)| {
                    let is_nan = self.compare(FUno, own, own);
                    self.select(is_nan, other, own)
                });
                self.op(op, ty, &numbers)
            }
            (Intrinsic::CttzElts, &[vector, _])
                if from.is_vector() && from.is_int() && ty.is_int() && !ty.is_vector() =>
            {
                let mask = if from.lane() == Type::I1 { vector } else { self.compare_const(Ne, vector, 0) };
                let bits = self.bitcast(mask, Type::int(from.lanes()));
                let count = self.unary(if self.big_endian() { Ctlz } else { Cttz }, bits);
                self.resize(ZExt, count, ty)
            }
            (Intrinsic::ElementAtomic(kind), &[to, source, length, size])
                if ty == Type::VOID && types[2].by(0) == types[2].as_int() =>
            {
                let name = format!("__llvm_{kind}_element_unordered_atomic_{}", self.function.as_const(size)?);
                let length = self.resize(ZExt, length, Type::I64);
                self.call_runtime(&name, &[to, source, length], ty, LIBRARY, Tail::No)
            }
            (Intrinsic::ActiveLaneMask, &[first, end])
                if is_alike && from.is_int() && !from.is_vector() && ty.is_vector() && ty.lane() == Type::I1 =>
            {
                let wide = if from.bits() < 16 { Type::I16 } else { from };
                let count = self.binary(USubSat, end, first);
                let count = self.resize(ZExt, count, wide);
                let count = self.op(Splat, ty.with_lane(wide), &[count]);
                let lanes = self.lane_numbers(ty.with_lane(wide));
                self.compare(Ult, lanes, count)
            }
            (Intrinsic::ExtractLastActive, &[vector, mask, otherwise])
                if from.is_vector() && types[1..] == [from.with_lane(Type::I1), ty] && ty == from.lane() =>
            {
                let lanes = self.lane_numbers(from.with_lane(Type::I32));
                let zeros = self.constant(from.with_lane(Type::I32), 0);
                let active = self.select(mask, lanes, zeros);
                let last = self.lower_reduction(UMax, &[active], Type::I32, promises)?;
                let last = self.convert(ZExt, last, Type::I64);
                let any = self.lower_reduction(Or, &[mask], Type::I1, promises)?;
                let found = self.op(ExtractLane, ty, &[vector, last]);
                self.select(any, found, otherwise)
            }
            (Intrinsic::PartialReduceAdd, &[sums, terms])
                if ty == from
                    && ty.is_vector()
                    && ty.is_int()
                    && types[1].lane() == ty.lane()
                    && types[1].is_vector()
                    && types[1].lanes().is_multiple_of(ty.lanes()) =>
            {
                self.add_partly(sums, terms)
            }
            (Intrinsic::SpliceRight, &[a, b, count]) if ty.is_vector() && from == ty && types[1] == ty => {
                let count = self.function.as_const(count).filter(|&count| count <= ty.lanes().into())? as i32;
                self.shuffle(a, b, &(ty.lanes() as i32 - count..).take(ty.lanes() as usize).collect::<Vec<_>>())
            }
            (Intrinsic::Reduce(op), _) => self.lower_reduction(op, args, ty, promises)?,
            (
                Intrinsic::Reverse | Intrinsic::Extract | Intrinsic::Insert | Intrinsic::Splice | Intrinsic::Interleave,
                _,
            ) if from.is_vector() && ty.is_vector() && from.lane() == ty.lane() => {
                self.rearrange(intrinsic, args, ty)?
            }
            _ => self.masked_intrinsic(intrinsic, args, ty)?,
        })
    }
}
