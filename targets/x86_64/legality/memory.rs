//! Accesses that are rows of their own: gathers, and those that go round the cache.

use super::avx512::Scattered;
use super::{Form, Vectors, features, form};
use crate::ir::Op::*;
use crate::ir::{Function, Intrinsic, Type, Value};
use crate::legalize::IntrinsicCall;
use crate::target::Features;
use crate::targets::x86_64::avx512::form_of_size;
use crate::targets::x86_64::table::{TABLES, row};

/// By the width of the indices, then of the lanes: 32 bits or 64.
const GATHERS: [[Form; 2]; 2] = [[form::VPGATHERDD, form::VPGATHERDQ], [form::VPGATHERQD, form::VPGATHERQQ]];

/// Gives each non-temporal access its row, if it has one: a store of a word, or an access of an aligned vector. This
/// comes last, so that the combiner can still merge them.
pub(in super::super) fn choose_streams(function: &mut Function, features: Features) {
    for value in function.blocks.items.iter().flat_map(|block| &block.insts) {
        let inst = &function.insts[*value];
        let (Load(access) | Store(access)) = inst.op else { continue };
        if !access.is_stream() || function.insts[inst.args[0]].ty != Type::PTR {
            continue;
        }
        let ty = inst.args.get(1).map_or(inst.ty, |&stored| function.insts[stored].ty);
        let vector_form = if features.has(features::AVX) { form_of_size(ty.bits()) } else { 0 };
        let row = match (inst.op, ty) {
            (Store(_), Type::I32) => Some(row::MOVNTI32_ALL),
            (Store(_), Type::I64 | Type::PTR) => Some(row::MOVNTI64_ALL),
            _ if !ty.is_vector() || access.align() < ty.bytes().into() => None,
            (Store(_), _) => form::MOVNTPS[vector_form],
            _ => form::MOVNTDQA[vector_form],
        };
        if let Some(row) = row.filter(|&row| features.has(TABLES.rows[usize::from(row)].needs)) {
            function.insts[*value].op = MachineEffect(row);
        }
    }
}

impl Vectors<'_, '_, '_> {
    /// A gather from a vector of pointers, with a base and scaled indices if that is how they were made.
    pub(super) fn lower_gather(&mut self, call: &IntrinsicCall) -> Option<Value> {
        let (&[addresses, .., mask, other], &[ty]) = (call.args, call.results) else { return None };
        let Scattered { base, indices, scale } = self.split_addresses(addresses, mask, other, ty)?;
        self.gather(base, indices, scale, mask, other)
    }

    /// The other masked intrinsics that AVX-512 has instructions for.
    pub(super) fn lower_masked_with_evex(&mut self, call: &IntrinsicCall) -> Option<Value> {
        match (call.intrinsic, call.args, call.results) {
            (Intrinsic::MaskedScatter, &[data, addresses, .., mask], []) => {
                let at = self.split_addresses(addresses, mask, data, self.ty(data))?;
                self.scatter_registers(at, mask, data)
            }
            (Intrinsic::MaskedExpandload, &[address, mask, other], &[ty]) if self.ty(other) == ty => {
                self.access_packed(true, address, mask, other)
            }
            (Intrinsic::MaskedCompressstore, &[data, address, mask], []) => {
                self.access_packed(false, address, mask, data)
            }
            _ => None,
        }
    }

    /// The addresses of a gather or scatter that is well typed, and whose lanes an instruction can take.
    fn split_addresses(&mut self, addresses: Value, mask: Value, data: Value, ty: Type) -> Option<Scattered> {
        let expected = [ty.with_lane(Type::PTR), ty.with_lane(Type::I1), ty];
        if [addresses, mask, data].map(|arg| self.ty(arg)) != expected {
            return None;
        }
        if ty.lanes() == 1 || !matches!(ty.lane_bits(), 32 | 64) || ty.address_space().is_some_and(|space| space != 0) {
            return None;
        }
        let sum = self.source(addresses);
        let (base, mut indices) = match (sum.op, &*sum.args) {
            (PtrAdd, &[bases, offsets]) if self.source(bases).op == Splat => (self.source(bases).args[0], offsets),
            _ => (self.constant(Type::PTR, 0), self.as_int(addresses)),
        };
        let mut scale = 1;
        if let (Shl, &[unscaled, count]) = (self.source(indices).op, &*self.source(indices).args)
            && let Some(count @ 1..=3) = self.uniform(count)
        {
            indices = unscaled;
            scale = 1 << count;
        }
        if let (SExt, &[narrow]) = (self.source(indices).op, &*self.source(indices).args)
            && matches!(self.ty(narrow).lane_bits(), 8 | 16 | 32)
        {
            indices = self.resize(SExt, narrow, Type::I32);
        }
        Some(Scattered { base, indices, scale })
    }

    /// Loads the lanes that `mask` has on, as many at a time as both their indices and they fit a register.
    pub(super) fn gather(
        &mut self,
        base: Value,
        indices: Value,
        scale: u64,
        mask: Value,
        other: Value,
    ) -> Option<Value> {
        let ty = self.ty(other);
        let index = self.ty(indices).lane();
        let lane = ty.lane().as_int();
        let wider = ty.lane_bits().max(index.bits());
        if !matches!((index.bits(), lane.bits()), (32 | 64, 32 | 64)) {
            return None;
        }
        if !self.has(features::AVX2) {
            let indices = self.resize(SExt, indices, Type::I64);
            let bases = self.op(Splat, ty.with_lane(Type::PTR), &[base]);
            let offsets = self.binary_const(Mul, indices, scale);
            let addresses = self.binary(PtrAdd, bases, offsets);
            return self.masked_intrinsic(Intrinsic::MaskedGather, &[addresses, mask, other], ty);
        }
        if self.has(features::EVEX) {
            let all = self.gather_or_zero(Scattered { base, indices, scale }, mask, ty.as_int())?;
            return Some(self.or_other(all, mask, other));
        }
        let form = GATHERS[usize::from(index.bits() == 64)][usize::from(lane.bits() == 64)];
        let step = ty.lanes().next_power_of_two().clamp(128 / wider, 256 / wider);
        let register = |lane: Type| lane.by(step.max(128 / lane.bits()));
        let is_on = self.mask_as(mask, lane);
        let zeros = self.constant(ty.with_lane(lane), 0);
        let scale = self.constant(Type::I32, scale);
        let mut pieces = Vec::new();
        for start in (0..ty.lanes()).step_by(step as usize) {
            let or_off = (start..start + register(lane).lanes()).map(|at| at.min(ty.lanes()) as i32);
            let is_on = self.shuffle(is_on, zeros, &or_off.collect::<Vec<_>>());
            let args = [base, self.slice(indices, start, register(index).lanes()), is_on, scale];
            let row = self.row_for(form, register(lane), &args)?;
            let loaded = self.op(MachineEffect(row), register(lane), &args);
            pieces.push(self.slice(loaded, 0, step));
        }
        let all = self.concatenate(&pieces);
        let all = self.slice(all, 0, ty.lanes());
        Some(self.or_other(all, mask, other))
    }

    /// Gathered lanes, of which those that are off are zero, with `other` in their place.
    pub(super) fn or_other(&mut self, gathered: Value, mask: Value, other: Value) -> Value {
        let ty = self.ty(other);
        let all = self.int_as(gathered, ty);
        if self.is_undef(other) || self.is_zero(other) { all } else { self.select(mask, all, other) }
    }
}
