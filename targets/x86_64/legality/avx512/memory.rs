//! Gathers and scatters, and the accesses that pack the lanes that are on.

use super::{Form, Vectors, by_width, features, form};
use crate::ir::Op::*;
use crate::ir::{Access, Args, Type, Value};

/// By the width of the indices, then of the lanes: 32 bits or 64.
const GATHERS: [[Form; 2]; 2] = [[form::VPGATHERDD_K, form::VPGATHERDQ_K], [form::VPGATHERQD_K, form::VPGATHERQQ_K]];
const SCATTERS: [[Form; 2]; 2] = [[form::VPSCATTERDD, form::VPSCATTERDQ], [form::VPSCATTERQD, form::VPSCATTERQQ]];

/// By the width of the lanes, from 8 bits to 64.
pub(super) const COMPRESSIONS: [Form; 4] = [form::VPCOMPRESSB, form::VPCOMPRESSW, form::VPCOMPRESSD, form::VPCOMPRESSQ];
pub(super) const EXPANSIONS: [Form; 4] = [form::VPEXPANDB, form::VPEXPANDW, form::VPEXPANDD, form::VPEXPANDQ];

/// The addresses `base + scale * indices`. The indices have 32 or 64 bits.
#[derive(Clone, Copy)]
pub(in super::super) struct Scattered {
    pub base: Value,
    pub indices: Value,
    pub scale: u64,
}

impl Vectors<'_, '_, '_> {
    /// How many lanes of this type fit a register, and so do their indices; and the place of their instruction.
    fn lanes_at_once(&self, at: Scattered, ty: Type) -> (u32, [usize; 2]) {
        let bits = [self.ty(at.indices).lane_bits(), ty.lane_bits()];
        let wider = bits[0].max(bits[1]);
        let widest = if self.has(features::ZMM) { 512 } else { 256 };
        (ty.lanes().next_power_of_two().clamp(128 / wider, widest / wider), bits.map(|bits| usize::from(bits == 64)))
    }

    /// Loads the lanes that are on, of 32 or 64 bits, and makes the others zero.
    pub(in super::super) fn gather_or_zero(&mut self, at: Scattered, mask: Value, ty: Type) -> Option<Value> {
        let (step, [index, lane]) = self.lanes_at_once(at, ty);
        let register = ty.by(step.max(128 / ty.lane_bits()));
        let scale = self.constant(Type::I32, at.scale);
        let mut pieces = Vec::new();
        for start in (0..ty.lanes()).step_by(step as usize) {
            let args = [at.base, self.in_register(at.indices, start, step), self.mask_bits(mask, start, step), scale];
            let row = self.row_for(GATHERS[index][lane], register, &args)?;
            let loaded = self.op(MachineEffect(row), register, &args);
            pieces.push(self.slice(loaded, 0, step));
        }
        let all = self.concatenate(&pieces);
        Some(self.slice(all, 0, ty.lanes()))
    }

    /// Stores the lanes that are on, of 32 or 64 bits, the lowest first.
    pub(in super::super) fn scatter_registers(&mut self, at: Scattered, mask: Value, data: Value) -> Option<Value> {
        let data = self.as_int(data);
        let ty = self.ty(data);
        let (step, [index, lane]) = self.lanes_at_once(at, ty);
        let scale = self.constant(Type::I32, at.scale);
        for start in (0..ty.lanes()).step_by(step as usize) {
            let [indices, data] = [at.indices, data].map(|vector| self.in_register(vector, start, step));
            let args = [at.base, indices, data, self.mask_bits(mask, start, step), scale];
            let row = self.row_for(SCATTERS[index][lane], Type::VOID, &args)?;
            self.op(MachineEffect(row), Type::VOID, &args);
        }
        Some(self.undef(Type::VOID))
    }

    /// Whether there are instructions that pack and unpack a vector's registers.
    pub(super) fn can_pack(&self, ty: Type) -> bool {
        self.is_in_vector_registers(ty) && (ty.lane_bits() >= 32 || self.has(features::AVX512VBMI2))
    }

    /// `llvm.masked.expandload` and `llvm.masked.compressstore`. The lanes are packed in a register, and accessed under a
    /// mask of as many. The instructions that do both at once take over a hundred cycles on some CPUs.
    pub(in super::super) fn access_packed(
        &mut self,
        is_load: bool,
        mut address: Value,
        mask: Value,
        data: Value,
    ) -> Option<Value> {
        let ty = self.ty(data);
        if !self.can_pack(ty) || self.ty(mask) != ty.with_lane(Type::I1) || self.ty(address) != Type::PTR {
            return None;
        }
        let part = self.part_type(ty);
        let counts = part.as_int();
        let access = Access::aligned(1);
        let mut results = Args::new();
        for (start, data) in (0..).step_by(part.lanes() as usize).zip(self.parts(data)) {
            let bits = self.mask_bits(mask, start, part.lanes());
            let on = self.binary_const(And, bits, u64::MAX >> (64 - part.lanes()));
            let count = self.unary(Ctpop, on);
            let limit = self.resize(ZExt, count, counts.lane());
            let limit = self.op(Splat, counts, &[limit]);
            let numbers = self.vector_constant(counts, 0..part.lanes().into());
            let first = self.compare(Slt, numbers, limit);
            if is_load {
                let unset = self.undef(part);
                let packed = self.op(MaskedLoad(access), part, &[address, first, unset]);
                results.push(self.machine(EXPANSIONS[by_width(part)], part, &[data, packed, bits]));
            } else {
                let packed = self.machine(COMPRESSIONS[by_width(part)], part, &[data, data, bits]);
                self.op(MaskedStore(access), Type::VOID, &[address, packed, first]);
            }
            let size = self.binary_const(Shl, count, by_width(part) as u64);
            address = self.binary(PtrAdd, address, size);
        }
        Some(if is_load { self.assemble(ty, &results) } else { self.undef(Type::VOID) })
    }
}
