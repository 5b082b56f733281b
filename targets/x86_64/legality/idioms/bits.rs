//! From vectors to flags and to general registers: tests of all bits or all lanes, and a mask's bits.

use super::{Form, Vectors, features, form};
use crate::ir::Op::*;
use crate::ir::{Args, Op, Type, Value};

/// What `ptest` and its kin tell of two vectors.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Test {
    /// They have no bit in common.
    Disjoint,
    /// The first has all bits of the second.
    Contains,
    Neither,
}

/// For all bits, for the signs of doublewords and for those of quadwords; then by `Test`.
pub(super) const TESTS: [[Form; 3]; 3] = [
    [form::PTESTZ, form::PTESTC, form::PTESTNZC],
    [form::VTESTZPS, form::VTESTCPS, form::VTESTNZCPS],
    [form::VTESTZPD, form::VTESTCPD, form::VTESTNZCPD],
];

impl Vectors<'_, '_, '_> {
    /// Whether each bit of a constant is set.
    fn is_full(&self, value: Value) -> bool {
        let ty = self.ty(value);
        match self.function[value].op {
            Bytes(bytes) if ty.lane_bits() > 64 => self.function.bytes[bytes].iter().all(|&byte| byte == 0xff),
            _ => self.is_ones(value),
        }
    }

    fn complemented(&self, value: Value) -> Option<Value> {
        self.with_constant(Xor, value).filter(|&(_, number)| number == -1).map(|(inner, _)| self.uncast(inner))
    }

    /// One of `TESTS[kind]` on two registers, as an `i1`.
    pub(super) fn test_registers(&mut self, mut kind: usize, mut test: Test, operands: [Value; 2]) -> Value {
        let [mut a, mut b] = operands.map(|operand| self.uncast(operand));
        if test == Test::Disjoint {
            if self.is_ones(a) || self.is_ones(b) {
                a = if self.is_ones(a) { b } else { a };
                b = a;
            }
            if let (And, &[x, y]) = self.asked(a)
                && a == b
            {
                [a, b] = [x, y].map(|operand| self.uncast(operand));
            }
            if self.complemented(a).is_none() && self.complemented(b).is_some() {
                std::mem::swap(&mut a, &mut b);
            }
        }
        // A complement of the first operand exchanges the two flags.
        if let Some(plain) = self.complemented(a) {
            if a == b && test == Test::Disjoint {
                let ty = self.ty(plain);
                b = self.ones(ty);
            }
            a = plain;
            test = match test {
                Test::Disjoint => Test::Contains,
                Test::Contains => Test::Disjoint,
                Test::Neither => Test::Neither,
            };
        }
        // A test of signs needs no lanes that are filled with them.
        let signs =
            |value| self.spread_signs(value).filter(|&it| kind > 0 && self.ty(it).lane_bits() as usize == 32 * kind);
        [a, b] = [a, b].map(|value| signs(value).unwrap_or(value));
        if a == b
            && self.has(features::AVX)
            && let Some(signs) = self.spread_signs(a)
        {
            let own = self.ty(signs).lane_bits() as usize / 32;
            if own > 0 && (kind == 0 || kind == own) {
                kind = own;
                [a, b] = [signs; 2];
            }
        }
        let outcome = self.machine(TESTS[kind][test as usize], Type::I32, &[a, b]);
        self.compare_const(Ne, outcome, 0)
    }

    /// The vector whose signs fill the lanes of this one.
    fn spread_signs(&self, value: Value) -> Option<Value> {
        let ty = self.ty(value);
        let (signs, count) = match self.asked(value) {
            (SExt, &[mask]) => self.with_constant(Slt, mask)?,
            (Slt, _) => self.with_constant(Slt, value)?,
            _ => {
                self.with_constant(AShr, value).map(|(signs, count)| (signs, count + 1 - i64::from(ty.lane_bits())))?
            }
        };
        (count == 0 && self.ty(signs) == ty).then_some(signs)
    }

    /// Joins the registers of a vector until it has at most this many bits.
    fn fold_halves(&mut self, op: Op, mut vector: Value, most: u32) -> Value {
        while self.ty(vector).bits() > most {
            let half = self.ty(vector).lanes() / 2;
            let [low, high] = [0, half].map(|start| self.slice(vector, start, half));
            vector = self.binary(op, low, high);
        }
        vector
    }

    /// Whether all bits of a vector are set, or else clear, of those that `wanted` has in each lane.
    fn all_bits(&mut self, are_set: bool, vector: Value, wanted: u64) -> Option<Value> {
        let ty = self.ty(vector);
        if !ty.bits().is_power_of_two() || !self.is_in_vector_registers(ty) {
            return None;
        }
        let vector = self.as_int(vector);
        if ty.bits() <= 64 {
            let wanted = self.constant(ty.as_int(), wanted);
            let [bits, wanted] = [vector, wanted].map(|it| self.bitcast(it, Type::int(ty.bits())));
            let bits = self.binary(And, bits, wanted);
            let expected = if are_set { wanted } else { self.constant(Type::int(ty.bits()), 0) };
            return Some(self.compare(Eq, bits, expected));
        }
        if !self.has(features::SSE4_1) {
            return None;
        }
        let most = if self.has(features::AVX) { 256 } else { 128 };
        let vector = self.fold_halves(if are_set { And } else { Or }, vector, most);
        let ty = self.ty(vector);
        let wanted = self.constant(ty, wanted);
        Some(self.test_registers(0, if are_set { Test::Contains } else { Test::Disjoint }, [vector, wanted]))
    }

    fn are_equal(&mut self, a: Value, b: Value) -> Option<Value> {
        let ty = self.ty(a);
        if self.is_zero(b) || self.is_full(b) {
            let are_set = self.is_full(b);
            return self.all_bits(are_set, a, ty.lane_mask());
        }
        if !ty.bits().is_power_of_two() || !self.is_in_vector_registers(ty) {
            return None;
        }
        if ty.bits() <= 64 {
            let [a, b] = [a, b].map(|it| self.bitcast(it, Type::int(ty.bits())));
            return Some(self.compare(Eq, a, b));
        }
        let [a, b] = [a, b].map(|it| self.bitcast(it, ty.as_int()));
        let differences = self.binary(Xor, a, b);
        self.all_bits(false, differences, ty.lane_mask())
    }

    /// Whether all lanes of a mask are on, or else off.
    fn all_lanes(&mut self, are_on: bool, mask: Value) -> Option<Value> {
        let lanes = self.ty(mask).lanes();
        // `pmovmskb` is often asked about a comparison of wider lanes.
        let compared = self.with_constant(Slt, mask).filter(|it| it.1 == 0).map(|(signs, _)| self.uncast(signs));
        let compared = compared.filter(|&it| matches!(self.asked(it).0, Eq | Ne) && self.ty(it).lanes() <= lanes);
        let found = match self.asked(compared.unwrap_or(mask)) {
            (op @ (Eq | Ne), &[a, b]) if (op == Eq) == are_on => self.are_equal(a, b),
            (Trunc, &[a]) if self.ty(a).bits() >= 128 => self.all_bits(are_on, a, 1),
            _ => None,
        };
        if found.is_some() || self.has(features::AVX512F) || !lanes.is_power_of_two() {
            return found;
        }
        let (signs, is_inverted) = self.signs_of(mask);
        let are_set = are_on != is_inverted;
        let most = if self.has(features::AVX2) { 256 } else { 128 };
        let signs = self.fold_halves(if are_set { And } else { Or }, signs, most);
        let ty = self.ty(signs);
        if ty.bits() >= 128 && ty.lane_bits() >= 32 && self.has(features::AVX) {
            let operands = [signs, if are_set { self.ones(ty) } else { signs }];
            let test = if are_set { Test::Contains } else { Test::Disjoint };
            return Some(self.test_registers(ty.lane_bits() as usize / 32, test, operands));
        }
        // The upper byte of each word has its sign, and so has the lower one in a mask.
        let is_halved = ty.lane_bits() == 16;
        let bytes = if is_halved { self.bitcast(signs, Type::I8.by(2 * ty.lanes())) } else { signs };
        let length = self.ty(bytes).lanes();
        let mut wanted = (1u64 << length) - 1;
        if is_halved && !self.fits(signs, SExt, 1) {
            wanted &= 0xaaaa_aaaa;
        }
        let mut bits = self.register_signs(bytes);
        if ty.bits() < 128 || wanted.count_ones() < length {
            bits = self.binary_const(And, bits, wanted);
        }
        Some(self.compare_const(Eq, bits, if are_set { wanted } else { 0 }))
    }

    /// A comparison of an integer that has the bits of a vector.
    pub(super) fn test_all_bits(&mut self, op: Op, mut a: Value, b: Value) -> Option<Value> {
        let mut is_full = self.is_full(b);
        if let (ZExt, &[narrow]) = self.asked(a) {
            let ty = self.ty(narrow);
            is_full = ty.bits() <= 64 && self.uniform(b) == Some(ty.lane_mask());
            if !is_full && !self.is_zero(b) {
                return None;
            }
            a = narrow;
        }
        let (Bitcast, &[vector]) = self.asked(a) else { return None };
        let ty = self.ty(vector);
        let is_uniform = is_full || self.is_zero(b);
        let equal = if self.is_mask(ty) && is_uniform {
            self.all_lanes(is_full, vector)?
        } else if ty.bits() < 128 || !self.is_in_vector_registers(ty) {
            return None;
        } else if is_uniform {
            self.all_bits(is_full, vector, ty.lane_mask())?
        } else {
            let other = match self.asked(b) {
                (Bitcast, &[other]) if self.ty(other).is_vector() => other,
                (Bytes(_), _) => b,
                _ => return None,
            };
            let other = self.bitcast(other, ty);
            self.are_equal(vector, other)?
        };
        Some(if op == Eq { equal } else { self.not(equal) })
    }

    /// The sign bits of up to one register's lanes, which are no words. Spare lanes give anything.
    fn register_signs(&mut self, vector: Value) -> Value {
        let row = match self.ty(vector).lane_bits() {
            8 => form::PMOVMSKB,
            32 => form::MOVMSKPS,
            _ => form::MOVMSKPD,
        };
        let register = self.parts(vector)[0];
        self.machine(row, Type::I32, &[register])
    }

    /// The bits of a mask that fills its register come with zeros above them.
    pub(super) fn extend_mask_bits(&mut self, bits: Value, ty: Type) -> Option<Value> {
        let (Bitcast, &[mask]) = self.asked(bits) else { return None };
        if !self.is_mask(self.ty(mask)) || self.has(features::AVX512F) {
            return None;
        }
        let carrier = self.carrier(mask);
        let lanes = self.ty(carrier);
        let is_full = self.legal.has_type(lanes) && lanes != Type::I16.by(8);
        is_full.then(|| self.bits_of_mask(mask, ty))
    }

    /// A mask as an integer. Packing keeps each lane's sign, and so do the upper halves of quadwords.
    pub(in super::super) fn bits_of_mask(&mut self, mask: Value, ty: Type) -> Value {
        let length = self.ty(mask).lanes();
        let (mut signs, is_inverted) = self.signs_of(mask);
        let most = if self.has(features::AVX2) { 256 } else { 128 };
        loop {
            let own = self.ty(signs);
            signs = match own.lane_bits() {
                64 if own.bits() > most => {
                    let halves = self.bitcast(signs, Type::I32.by(2 * length));
                    self.shuffle(halves, halves, &(0..length as i32).map(|lane| 2 * lane + 1).collect::<Vec<_>>())
                }
                32 if own.bits() > 2 * most => self.pack_registers(form::PACKSSDW, signs),
                16 => self.pack_registers(form::PACKSSWB, signs),
                _ => break,
            };
        }
        let count = self.ty(signs).bits().next_power_of_two().clamp(128, most) / self.ty(signs).lane_bits();
        let wide = Type::int(length.next_multiple_of(32));
        let one_register = |start: u32| {
            let register = self.slice(signs, start, count);
            let bits = self.register_signs(register);
            let bits = self.resize(ZExt, bits, wide);
            self.binary_const(Shl, bits, start)
        };
        let pieces: Args = (0..length).step_by(count as usize).map(one_register).collect();
        let mut whole = pieces.into_iter().reduce(|a, b| self.binary(Or, a, b)).expect("a vector has lanes");
        if is_inverted {
            let all = self.bit_range(wide, 0..length);
            whole = self.binary(Xor, whole, all);
        }
        self.resize(ZExt, whole, ty)
    }
}
