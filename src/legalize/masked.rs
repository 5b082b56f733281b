//! Masked loads and stores, gathers and scatters. A lane that is off never faults and is never written.

use super::{Legalizer, layout::Layout};
use crate::ir::Intrinsic::{self, MaskedCompressstore, MaskedExpandload, MaskedGather, MaskedScatter};
use crate::ir::Op::*;
use crate::ir::{Access, Args, Inst, Type, Value};

impl Legalizer<'_, '_> {
    pub(super) fn lower_masked(&mut self, inst: &Inst, access: Access) -> Value {
        let is_load = matches!(inst.op, MaskedLoad(_));
        let address = inst.args[0];
        let mask = inst.args[if is_load { 1 } else { 2 }];
        let data = inst.args[if is_load { 2 } else { 1 }];
        let ty = self.ty(data);
        if !ty.lane_bits().is_multiple_of(8) {
            return self.refuse(&format!("the lanes of a masked `{ty}` are not whole bytes"), inst.ty);
        }
        if let Layout::Carried(carrier) = self.layout(ty)
            && !ty.is_int()
        {
            let data = self.carrier(data);
            if !is_load {
                return self.op(inst.op, Type::VOID, &[address, data, mask]);
            }
            let loaded = self.op(inst.op, carrier, &[address, mask, data]);
            return self.assemble(ty, &[loaded]);
        }
        let is_native = self.legal.has_op(inst.op, self.part_type(ty));
        if let Some(lanes) = self.constant_lanes(mask) {
            let mut runs = Vec::new();
            let mut start = 0;
            for run in lanes.chunk_by(|a, b| a == b) {
                runs.extend((run[0] != 0).then_some((start, run.len() as u32)));
                start += run.len() as u32;
            }
            // Between two lanes that may be read, every byte of a register's worth is in a page that may be read.
            let spans = lanes[0] != 0 && lanes[lanes.len() - 1] != 0 && self.layout(ty) == Layout::Register;
            if is_load && spans && access.is_simple() {
                let whole = self.load_at(ty, address, 0, access);
                return self.select(mask, whole, data);
            }
            if !is_native || runs.iter().map(|(_, length)| length.count_ones()).sum::<u32>() <= 1 {
                return self.access_runs(is_load, address, data, &runs, access);
            }
        }
        if is_native {
            return self.masked_registers(inst, address, mask, data, access);
        }
        let size = u64::from(ty.lane().bytes());
        let place = |this: &mut Self, lane: u32| {
            let offset = u64::from(lane) * size;
            (this.offset(address, offset), access.at_offset(offset))
        };
        self.access_lanes(is_load, mask, data, place)
    }

    /// Loads into `data`, or stores from it, each run of lanes, given by its start and length.
    fn access_runs(
        &mut self,
        is_load: bool,
        address: Value,
        mut data: Value,
        runs: &[(u32, u32)],
        access: Access,
    ) -> Value {
        let ty = self.ty(data);
        for &(start, length) in runs {
            let offset = u64::from(start * ty.lane().bytes());
            if !is_load {
                let piece = if length == 1 { self.extract(data, start) } else { self.slice(data, start, length) };
                self.store_at(piece, address, offset, access);
            } else if length == 1 {
                let lane = self.load_at(ty.lane(), address, offset, access);
                data = self.insert(data, lane, start);
            } else {
                let piece = self.load_at(ty.by(length), address, offset, access);
                let piece = self.slice(piece, 0, ty.lanes());
                let source =
                    |lane| if (start..start + length).contains(&lane) { ty.lanes() + lane - start } else { lane };
                data = self.shuffle(data, piece, &(0..ty.lanes()).map(|lane| source(lane) as i32).collect::<Vec<_>>());
            }
        }
        if is_load { data } else { self.undef(Type::VOID) }
    }

    fn masked_registers(&mut self, inst: &Inst, address: Value, mask: Value, data: Value, access: Access) -> Value {
        let ty = self.ty(data);
        let part = self.part_type(self.ty(data));
        let mask = self.mask_as(mask, ty.lane().as_int());
        let mut results = Args::new();
        for (at, (mask, data)) in (0..).zip(self.parts(mask).into_iter().zip(self.parts(data))) {
            let is_real = |lane| if at * part.lanes() + lane < ty.lanes() { u64::MAX } else { 0 };
            let real = self.vector_constant(part.as_int(), (0..part.lanes()).map(is_real));
            let mask = self.binary(And, mask, real);
            let offset = u64::from(at * part.bytes());
            let address = self.offset(address, offset);
            let access = access.at_offset(offset);
            results.push(match inst.op {
                MaskedLoad(_) => self.op(MaskedLoad(access), part, &[address, mask, data]),
                _ => self.op(MaskedStore(access), Type::VOID, &[address, data, mask]),
            });
        }
        self.assemble(inst.ty, &results)
    }

    /// Loads into `data`, or stores from it, each lane that is on, behind a branch of its own.
    fn access_lanes(
        &mut self,
        is_load: bool,
        mask: Value,
        mut data: Value,
        mut place: impl FnMut(&mut Self, u32) -> (Value, Access),
    ) -> Value {
        self.cx.count("scalarize");
        let ty = self.ty(data);
        let is_packed = self.is_mask(self.ty(mask)) && ty.lanes() <= 64 && !self.big_endian();
        let bits = is_packed.then(|| {
            let bits = self.bitcast(mask, Type::int(ty.lanes()));
            self.widen(None, bits, if ty.lanes() > 32 { Type::I64 } else { Type::I32 })
        });
        let part = self.part_type(self.carrier_type(ty));
        let mut parts = Args::new();
        let is_split = is_load && matches!(self.layout(ty), Layout::Parts { .. });
        if is_split {
            parts = self.parts(data);
        }
        for lane in 0..ty.lanes() {
            let is_on = match bits {
                Some(bits) => {
                    let bit = self.binary_const(And, bits, 1u64 << lane);
                    self.compare_const(Ne, bit, 0)
                }
                None => self.extract(mask, lane),
            };
            let (address, access) = place(self, lane);
            if !is_load {
                self.when(is_on, &[], |this| {
                    let value = this.extract(data, lane);
                    this.store_at(value, address, 0, access);
                    Args::new()
                });
                continue;
            }
            // Only the part that may change goes through the join, which keeps long vectors linear.
            let (changed, lane) = if is_split {
                (&mut parts[(lane / part.lanes()) as usize], lane % part.lanes())
            } else {
                (&mut data, lane)
            };
            let old = *changed;
            *changed = self.when(is_on, &[old], |this| {
                let value = this.load_at(ty.lane(), address, 0, access);
                Args::from_slice(&[if this.ty(old).is_vector() { this.insert(old, value, lane) } else { value }])
            })[0];
        }
        match (is_load, is_split) {
            (false, _) => self.undef(Type::VOID),
            (_, true) => self.assemble(ty, &parts),
            _ => data,
        }
    }

    /// Older IR gives the alignment of a gather or scatter as an operand, which is skipped.
    pub fn masked_intrinsic(&mut self, intrinsic: Intrinsic, args: &[Value], result: Type) -> Option<Value> {
        let (is_load, addresses, mask, data) = match (intrinsic, args) {
            (MaskedGather | MaskedExpandload, &[addresses, .., mask, data]) => (true, addresses, mask, data),
            (MaskedScatter | MaskedCompressstore, &[data, addresses, .., mask]) => (false, addresses, mask, data),
            _ => return None,
        };
        let ty = self.ty(data);
        let is_packed = matches!(intrinsic, MaskedExpandload | MaskedCompressstore);
        let is_well_typed = ty.is_vector()
            && ty.lane_bits().is_multiple_of(8)
            && self.ty(mask) == ty.with_lane(Type::I1)
            && self.ty(addresses).is_pointer()
            && self.ty(addresses) == self.ty(addresses).by(if is_packed { 0 } else { ty.lanes() })
            && result == if is_load { ty } else { Type::VOID };
        let mut next = addresses;
        let place = |this: &mut Self, lane: u32| {
            if !is_packed {
                return (this.extract(addresses, lane), Access::aligned(1));
            }
            let is_on = this.extract(mask, lane);
            let count = this.convert(ZExt, is_on, Type::I64);
            let size = this.binary_const(Mul, count, ty.lane().bytes());
            let after = this.binary(PtrAdd, next, size);
            (std::mem::replace(&mut next, after), Access::aligned(1))
        };
        is_well_typed.then(|| self.access_lanes(is_load, mask, data, place))
    }
}
