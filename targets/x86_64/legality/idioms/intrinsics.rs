//! The `llvm.x86` intrinsics that are plain operations, always or for some operands. As such they fold, and take part
//! in idioms. Each becomes the same instruction again if nothing better is found.

use super::bits::{TESTS, Test};
use super::{Form, Vectors, form};
use crate::ir::Op::*;
use crate::ir::{Op, Type, Value};

/// Shifts with the width of their lanes: by a number, by the low quadword of a register, and by a count in each lane.
const SHIFTS: [(Op, u32, [Form; 3]); 8] = [
    (Shl, 16, [form::PSLLW_I, form::PSLLW, &[]]),
    (Shl, 32, [form::PSLLD_I, form::PSLLD, form::VPSLLVD]),
    (Shl, 64, [form::PSLLQ_I, form::PSLLQ, form::VPSLLVQ]),
    (LShr, 16, [form::PSRLW_I, form::PSRLW, &[]]),
    (LShr, 32, [form::PSRLD_I, form::PSRLD, form::VPSRLVD]),
    (LShr, 64, [form::PSRLQ_I, form::PSRLQ, form::VPSRLVQ]),
    (AShr, 16, [form::PSRAW_I, form::PSRAW, &[]]),
    (AShr, 32, [form::PSRAD_I, form::PSRAD, form::VPSRAVD]),
];

impl Vectors<'_, '_, '_> {
    /// What an instruction does, by plain operations. It has as many operands as its row.
    pub(in super::super) fn as_operations(&mut self, form: Form, ty: Type, args: &[Value]) -> Option<Value> {
        let &first = args.first()?;
        let from = self.ty(first);
        if !from.is_vector() || from.bits() > 256 || !self.legal.has_type(from.as_int()) {
            return None;
        }
        let has_lanes = |bits: u32| from.lane_bits() == bits;
        let is_alike = args.iter().all(|&arg| self.ty(arg) == from);
        for (kind, tests) in TESTS.iter().enumerate() {
            if let Some(at) = tests.iter().position(|&test| test == form)
                && is_alike
                && ty == Type::I32
            {
                let test = [Test::Disjoint, Test::Contains, Test::Neither][at];
                let holds = self.test_registers(kind, test, [first, args[1]]);
                return Some(self.convert(ZExt, holds, ty));
            }
        }
        let signs = [
            (8, form::PMOVMSKB, form::PBLENDVB),
            (32, form::MOVMSKPS, form::BLENDVPS),
            (64, form::MOVMSKPD, form::BLENDVPD),
        ];
        if let Some(&(_, gathers, _)) = signs.iter().find(|it| has_lanes(it.0) && [it.1, it.2].contains(&form)) {
            if !is_alike
                || !self.has_integer_registers(from.as_int())
                || ty != if form == gathers { Type::I32 } else { from }
            {
                return None;
            }
            let selector = self.as_int(args[args.len() - 1]);
            let mask = self.compare_const(Slt, selector, 0);
            if form != gathers {
                return Some(self.select(mask, args[1], first));
            }
            let bits = self.bitcast(mask, Type::int(from.lanes()));
            return Some(self.resize(ZExt, bits, ty));
        }
        if !from.is_int() || !ty.is_int() || ty.bits() != from.bits() {
            return None;
        }
        for (op, bits, forms) in SHIFTS {
            if let Some(kind) = forms.iter().position(|&shift| shift == form) {
                return if has_lanes(bits) && ty == from {
                    self.shift_in_range(op, kind, first, args[1])
                } else {
                    None
                };
            }
        }
        let is_product = [form::PMADDWD, form::PMADDUBSW, form::PMULHW, form::PMULHUW].contains(&form);
        if !is_product || !is_alike {
            return None;
        }
        if args.iter().any(|&arg| self.is_zero(arg)) {
            return Some(self.constant(ty, 0));
        }
        if ty == from && has_lanes(16) && [form::PMULHW, form::PMULHUW].contains(&form) {
            return Some(self.op(if form == form::PMULHW { SMulHi } else { UMulHi }, ty, args));
        }
        let (extension, add) = match (from.lane_bits(), ty.lane_bits()) {
            _ if args.iter().any(|&arg| self.constant_lanes(arg).is_none()) => return None,
            (16, 32) if form == form::PMADDWD => (SExt, Add),
            (8, 16) if form == form::PMADDUBSW => (ZExt, SAddSat),
            _ => return None,
        };
        let a = self.convert(extension, first, ty.lane());
        let b = self.convert(SExt, args[1], ty.lane());
        let products = self.binary(Mul, a, b);
        let terms = [0, 1].map(|odd| {
            self.shuffle(products, products, &(0..ty.lanes() as i32).map(|lane| 2 * lane + odd).collect::<Vec<_>>())
        });
        Some(self.op(add, ty, &terms))
    }

    /// A shift whose count is a constant, or known to be less than the width. `kind` is its place in `SHIFTS`.
    fn shift_in_range(&mut self, op: Op, kind: usize, value: Value, count: Value) -> Option<Value> {
        let ty = self.ty(value);
        let bits = u64::from(ty.lane_bits());
        if self.is_zero(value) {
            return Some(value);
        }
        let number = match kind {
            0 => self.function.as_const(count)?,
            1 if !self.ty(count).is_vector() || self.ty(count).bits() != 128 => return None,
            1 => {
                let count = self.bitcast(count, Type::I64.by(2));
                self.constant_lanes(count)?[0]
            }
            _ if self.ty(count) != ty => return None,
            _ if self.known(count).maybe() < bits => return Some(self.binary(op, value, count)),
            _ => self.uniform(count)?,
        };
        Some(if number < bits || op == AShr {
            self.binary_const(op, value, number.min(bits - 1))
        } else {
            self.constant(ty, 0)
        })
    }
}
