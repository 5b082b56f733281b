//! The `llvm.x86.avx512` intrinsics. One that is declared with the wrong types is left to be refused.
//!
//! Most are a row, and then a choice by a mask between its result and another vector. That choice becomes a select,
//! which is folded into the instruction later.

use super::memory::{COMPRESSIONS, EXPANSIONS, Scattered};
use super::{Form, Vectors, by_width};
use crate::ir::Op::*;
use crate::ir::{Access, Args, Type, Value};
use crate::legalize::IntrinsicCall;
use crate::machine::{Class, OperandSpec, Role};
use crate::targets::x86_64::table::TABLES;

const PREFIX: &str = "llvm.x86.avx512.";
/// As a rounding mode: the current one, with exceptions.
const CURRENT_MODE: u64 = 4;

impl Vectors<'_, '_, '_> {
    /// Whether an operand of a row can be a value of this type.
    fn suits(&self, spec: &OperandSpec, ty: Type) -> bool {
        let fills = self.legal.has_type(ty) && ty.bits() == u32::from(spec.bits);
        match spec.class {
            Class::Int => fills && ty.is_int() && !ty.is_vector(),
            Class::Float => fills && ty.is_vector() || spec.bits == 128 && matches!(ty, Type::F32 | Type::F64),
            Class::Mask => self.is_bits(ty),
            Class::Stack => false,
        }
    }

    /// Whether a mask can have this type: a vector of `i1`, or an integer as in older IR.
    fn is_bits(&self, ty: Type) -> bool {
        if ty.is_vector() {
            self.is_mask(ty) && ty.lanes() <= 64
        } else {
            ty.is_int() && self.legal.has_type(ty) && ty != Type::I1
        }
    }

    /// A mask as an integer, of which as many bits count as it has lanes.
    fn as_bits(&mut self, mask: Value) -> Value {
        if self.ty(mask).is_vector() {
            self.mask_bits(mask, 0, self.ty(mask).lanes().next_power_of_two())
        } else {
            mask
        }
    }

    /// The first lanes of a mask, as a vector of `i1`.
    fn as_lanes(&mut self, mask: Value, lanes: u32) -> Option<Value> {
        let ty = self.ty(mask);
        if !self.is_bits(ty) || ty.bits() < lanes {
            return None;
        }
        let all = self.bitcast(mask, Type::I1.by(ty.bits()));
        Some(self.slice(all, 0, lanes))
    }

    pub(in super::super) fn lower_masked_instruction(&mut self, form: Form, call: &IntrinsicCall) -> Option<Args> {
        let name = call.name.strip_prefix(PREFIX)?;
        if let (&[address, wide, mask], []) = (call.args, call.results) {
            return self.store_truncated(form, address, wide, mask).map(|_| Args::new());
        }
        let &[ty] = call.results else { return None };
        let number = self.row_for(form, ty, call.args)?;
        let row = &TABLES.rows[usize::from(number)];
        let count = row.inputs().filter(|(_, spec)| spec.role != Role::Number).count();
        let (registers, rest) = call.args.split_at_checked(count)?;
        let mut args = Args::from_slice(registers);
        let mut rest = Args::from_slice(rest);
        if row.inputs().count() > count {
            let at = rest.iter().position(|&arg| self.ty(arg) == Type::I32)?;
            self.function.as_const(rest[at]).filter(|&number| number < 256)?;
            args.push(rest.remove(at));
        }
        let result = &row.operands[0];
        let takes = |((_, spec), &arg): ((usize, &OperandSpec), &Value)| self.suits(spec, self.ty(arg));
        if !self.has(row.needs) || !self.suits(result, ty) || !row.inputs().zip(registers).all(takes) {
            return None;
        }

        let other = (result.class == Class::Float && rest.len() > 1 && self.ty(rest[0]) == ty).then(|| rest.remove(0));
        let mask = (!rest.is_empty() && (other.is_some() || name.starts_with("mask"))).then(|| rest.remove(0));
        // What may be left asks for no exception flags. Only a `strictfp` function can tell the difference.
        let is_quieted = |&arg: &Value| self.function.as_const(arg) != Some(CURRENT_MODE);
        if rest.len() > 1
            || rest.iter().any(is_quieted) && self.is_strict()
            || mask.is_some_and(|mask| !self.is_bits(self.ty(mask)))
        {
            return None;
        }
        let is_scalar = name.split('.').any(|word| word.ends_with("ss") || word.ends_with("sd"));
        let lanes = if is_scalar { 1 } else { self.ty(args[0]).lanes() };
        let args: Args = args.iter().map(|&arg| self.past_bitcast(arg)).collect();
        let value = if result.class == Class::Mask {
            let mut bits = self.op(Machine(number), Type::I64, &args);
            if ty.is_vector() {
                let lanes = self.spread_to_mask(bits, ty);
                match mask {
                    Some(mask) => self.as_lanes(mask, ty.lanes()).map(|mask| self.binary(And, lanes, mask))?,
                    None => lanes,
                }
            } else {
                bits = self.resize(ZExt, bits, ty);
                mask.filter(|&mask| self.ty(mask) == ty).map_or(bits, |mask| self.binary(And, bits, mask))
            }
        } else {
            let value = self.op(Machine(number), ty, &args);
            let other =
                other.unwrap_or_else(|| if name.starts_with("maskz") { self.constant(ty, 0) } else { registers[0] });
            match mask {
                Some(mask) if self.ty(other) == ty && ty.is_vector() => self.merge(mask, lanes, value, other),
                Some(_) => return None,
                None => value,
            }
        };
        Some(Args::from_slice(&[value]))
    }

    fn spread_to_mask(&mut self, bits: Value, ty: Type) -> Value {
        let lanes = ty.lanes().next_power_of_two().max(8);
        let bits = self.resize(ZExt, bits, Type::int(lanes));
        let all = self.bitcast(bits, Type::I1.by(lanes));
        self.slice(all, 0, ty.lanes())
    }

    /// `value`, but `other` in those of its first `lanes` that are off.
    fn merge(&mut self, mask: Value, lanes: u32, value: Value, other: Value) -> Value {
        let ty = self.ty(value);
        let mut bits = self.as_bits(mask);
        if lanes < ty.lanes() {
            bits = self.resize(ZExt, bits, Type::I64);
            bits = self.binary_const(Or, bits, u64::MAX << lanes);
        }
        let is_on = self.spread_bits(bits, ty.as_int());
        self.select(is_on, value, other)
    }

    /// The `.mem` forms of the truncations.
    fn store_truncated(&mut self, form: Form, address: Value, wide: Value, mask: Value) -> Option<Value> {
        let from = self.ty(wide);
        let row = &TABLES.rows[usize::from(self.row_for(form, from, &[])?)];
        let (stem, _) = row.name.split_once('.').filter(|(stem, _)| stem.starts_with("vpmov"))?;
        let lane = Type::int(8 << "bwd".find(stem.chars().last()?)?);
        if self.ty(address) != Type::PTR || !from.is_vector() || !self.suits(&row.operands[1], from) {
            return None;
        }
        let mask = self.as_lanes(mask, from.lanes())?;
        let narrow = self.machine(form, lane.by(u32::from(row.operands[0].bits) / lane.bits()), &[wide]);
        let narrow = self.in_register(narrow, 0, from.lanes());
        let narrow = self.slice(narrow, 0, from.lanes());
        Some(self.op(MaskedStore(Access::aligned(1)), Type::VOID, &[address, narrow, mask]))
    }

    /// The addresses and the mask of a gather or scatter, for as many lanes as have both an index and room.
    fn scattered(&mut self, [base, indices, mask, scale]: [Value; 4], ty: Type) -> Option<(Scattered, Value)> {
        let is_usual = |ty: Type| ty.is_vector() && self.legal.has_type(ty) && ty.lane_bits() >= 32;
        if !is_usual(ty) || !is_usual(self.ty(indices)) || !self.ty(indices).is_int() || self.ty(base) != Type::PTR {
            return None;
        }
        let scale = self.function.as_const(scale).filter(|scale| matches!(scale, 1 | 2 | 4 | 8))?;
        let lanes = ty.lanes().min(self.ty(indices).lanes());
        Some((Scattered { base, indices, scale }, self.as_lanes(mask, lanes)?))
    }

    /// Those that are not a row of their own.
    pub(in super::super) fn lower_own_with_evex(&mut self, call: &IntrinsicCall) -> Option<Args> {
        let name = call.name.strip_prefix(PREFIX)?;
        let stem = name.strip_prefix("mask.").unwrap_or(name).split('.').next()?;
        let types: Vec<Type> = call.args.iter().map(|&arg| self.ty(arg)).collect();
        let value = match (stem, call.args, call.results) {
            (_, &[other, base, indices, mask, scale], &[ty]) if stem.starts_with("gather") && types[0] == ty => {
                let (at, mask) = self.scattered([base, indices, mask, scale], ty)?;
                let lanes = self.ty(mask).lanes();
                let loaded = self.gather_or_zero(at, mask, ty.by(lanes))?;
                let other = self.slice(other, 0, lanes);
                let merged = self.or_other(loaded, mask, other);
                let zeros = self.constant(ty.by(lanes), 0);
                self.shuffle(merged, zeros, &(0..ty.lanes()).map(|lane| lane.min(lanes) as i32).collect::<Vec<_>>())
            }
            (_, &[base, mask, indices, data, scale], []) if stem.starts_with("scatter") => {
                let (at, mask) = self.scattered([base, indices, mask, scale], types[3])?;
                let lanes = self.ty(mask).lanes();
                let data = self.slice(data, 0, lanes);
                return self.scatter_registers(at, mask, data).map(|_| Args::new());
            }
            ("compress" | "expand", &[data, other, mask], &[ty])
                if types[..2] == [ty; 2] && self.legal.has_type(ty) && self.can_pack(ty) && self.is_bits(types[2]) =>
            {
                let forms = if stem == "compress" { COMPRESSIONS } else { EXPANSIONS };
                let other = if self.is_undef(other) { self.constant(ty, 0) } else { other };
                let bits = self.as_bits(mask);
                self.machine(forms[by_width(ty)], ty, &[other, data, bits])
            }
            ("kadd" | "ktestz" | "ktestc", &[a, b], &[ty]) if types[0] == types[1] && self.is_bits(types[0]) => {
                let [a, b] = [a, b].map(|mask| self.bitcast(mask, Type::int(types[0].bits())));
                if stem == "kadd" {
                    let sum = self.binary(Add, a, b);
                    return (ty == types[0]).then(|| Args::from_slice(&[self.bitcast(sum, ty)]));
                }
                let a = if stem == "ktestc" { self.not(a) } else { a };
                let both = self.binary(And, a, b);
                let is_empty = self.compare_const(Eq, both, 0);
                (ty == Type::I32).then(|| self.convert(ZExt, is_empty, ty))?
            }
            ("broadcastmb" | "broadcastmw", &[bits], &[ty])
                if ty.is_vector() && ty.is_int() && matches!(types[0], Type::I8 | Type::I16) =>
            {
                let lane = self.resize(ZExt, bits, ty.lane());
                self.op(Splat, ty, &[lane])
            }
            _ => return None,
        };
        Some(Args::from_slice(&[value]))
    }
}
