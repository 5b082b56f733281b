//! The `llvm.x86` intrinsics. One that is declared with the wrong types, or that the CPU lacks, is left to be refused.

use super::super::table::TABLES;
use super::{Form, Vectors, form};
use crate::ir::Op::*;
use crate::ir::{Access, Args, Promises, Type, Value};
use crate::machine::{Class, OperandSpec, Role, Traits};
use crate::prepare::legalize::Intrinsic;

/// Each shift by a number, and the same by a register.
const SHIFTS: [[Form; 2]; 8] = [
    [form::PSLLW_I, form::PSLLW],
    [form::PSLLD_I, form::PSLLD],
    [form::PSLLQ_I, form::PSLLQ],
    [form::PSRLW_I, form::PSRLW],
    [form::PSRLD_I, form::PSRLD],
    [form::PSRLQ_I, form::PSRLQ],
    [form::PSRAW_I, form::PSRAW],
    [form::PSRAD_I, form::PSRAD],
];

impl Vectors<'_, '_, '_> {
    /// An intrinsic whose operands are the row's inputs.
    pub(super) fn lower_instruction(&mut self, form: Form, call: &Intrinsic) -> Option<Args> {
        let ty = call.results.first().copied().unwrap_or(Type::VOID);
        let widest = if call.name.contains(".aes") || call.name.contains(".pclmul") { 128 } else { 256 };
        if ty.is_vector() && ty.lanes() >= 4 && ty.bits() > widest && call.name.ends_with(&format!(".{}", ty.bits())) {
            return self.lower_in_pieces(form, call, widest);
        }
        let number = self.row_for(form, ty, call.args)?;
        let row = &TABLES.rows[usize::from(number)];
        if !self.has(row.needs) || call.results.len() > 1 || row.inputs().count() != call.args.len() {
            return None;
        }
        if let (Some(&rows), &[value, count]) = (SHIFTS.iter().find(|rows| rows[0] == form), call.args) {
            let is_well_typed =
                ty.is_vector() && self.legal.has_type(ty) && self.ty(value) == ty && self.ty(count) == Type::I32;
            return is_well_typed.then(|| Args::from_slice(&[self.shift_by(rows, value, count)]));
        }
        let holds = |spec: &OperandSpec, ty: Type| {
            self.legal.has_type(ty)
                && (spec.class == Class::Float) == ty.is_vector()
                && ty.bits() == u32::from(spec.bits)
        };
        let takes = |((_, spec), &arg): ((usize, &OperandSpec), &Value)| match spec.role {
            Role::Number => self.function.as_const(arg).is_some(),
            Role::Address => self.ty(arg) == Type::PTR,
            _ => holds(spec, self.ty(arg)),
        };
        let result = row.operands.iter().find(|spec| matches!(spec.role, Role::Def | Role::Early));
        if !row.inputs().zip(call.args).all(takes) || !result.map_or(ty == Type::VOID, |spec| holds(spec, ty)) {
            return None;
        }
        let has_effect = row.is(Traits::EFFECT) || row.inputs().any(|(_, spec)| spec.role == Role::Address);
        let value = self.op(if has_effect { MachineEffect(number) } else { Machine(number) }, ty, call.args);
        Some(Args::from_elem(value, call.results.len()))
    }

    /// An intrinsic that treats each 128 bits alike, on pieces of this size of the operands that are as wide as it.
    fn lower_in_pieces(&mut self, form: Form, call: &Intrinsic, bits: u32) -> Option<Args> {
        let &[ty] = call.results else { return None };
        let count = Some(ty.bits() / bits).filter(|&count| matches!(count, 2 | 4) && ty.lanes().is_power_of_two())?;
        let one_piece = |number: u32| {
            let piece_of = |&arg: &Value| match self.ty(arg) {
                own if own.bits() == ty.bits() && own.lanes() >= count => {
                    self.slice(arg, number * own.lanes() / count, own.lanes() / count)
                }
                _ => arg,
            };
            let args: Args = call.args.iter().map(piece_of).collect();
            let piece = Intrinsic { name: "", args: &args, results: &[ty.by(ty.lanes() / count)] };
            Some(self.lower_instruction(form, &piece)?[0])
        };
        let pieces = (0..count).map(one_piece).collect::<Option<Vec<_>>>()?;
        Some(Args::from_slice(&[self.concatenate(&pieces)]))
    }

    /// The function of bits with this truth table, in whose rows the first operand is the highest bit.
    fn logic(&mut self, table: u64, operands: &[Value], ty: Type) -> Value {
        let Some((&first, rest)) = operands.split_first() else {
            return if table & 1 == 0 { self.constant(ty, 0) } else { self.ones(ty) };
        };
        // It is what it is for a 0 in `first`, changed where a 1 there makes a difference.
        let [otherwise, change] = [table, table ^ table >> (1 << rest.len())].map(|half| self.logic(half, rest, ty));
        let change = self.binary(And, first, change);
        self.binary(Xor, otherwise, change)
    }

    /// An intrinsic that ordinary operations can do.
    pub(super) fn lower_by_name(&mut self, call: &Intrinsic) -> Option<Args> {
        let words: Vec<&str> = call.name.split('.').skip(2).collect();
        let types: Vec<Type> = call.args.iter().map(|&arg| self.ty(arg)).collect();
        let value = match (&*words, call.args, call.results) {
            // The upper halves of values stay as they are; calls and returns clear those of registers where it pays.
            (["avx", "vzeroupper" | "vzeroall"], [], []) => return Some(Args::new()),
            ([_, "ldu", ..], &[address], &[ty]) if types[0].address_space().is_some() && !types[0].is_vector() => {
                self.load_at(ty, address, 0, Access::aligned(1))
            }
            ([kind @ ("addcarry" | "subborrow"), _], &[carry, a, b], &[Type::I8, ty])
                if [Type::I32, Type::I64].contains(&ty) && types == [Type::I8, ty, ty] =>
            {
                let (op, test) = if *kind == "addcarry" { (Add, UAddO) } else { (Sub, Ult) };
                let carry = self.compare_const(Ne, carry, 0);
                let (partial, carry) = (self.binary(op, a, b), self.convert(ZExt, carry, ty));
                let (first, second) = (self.compare(test, a, b), self.compare(test, partial, carry));
                let either = self.binary(Or, first, second);
                return Some(Args::from_slice(&[
                    self.convert(ZExt, either, Type::I8),
                    self.binary(op, partial, carry),
                ]));
            }
            (["avx512", "pternlog", ..], &[a, b, c, table], &[ty]) if ty.is_int() && types[..3] == [ty; 3] => {
                self.logic(self.function.as_const(table)?, &[a, b, c], ty)
            }
            (["sse2", "maskmov", _], &[bytes, mask, address], [])
                if types == [Type::I8.by(16), types[0], Type::PTR] =>
            {
                let is_on = self.compare_const(Slt, mask, 0);
                self.op(MaskedStore(Access::aligned(1)), Type::VOID, &[address, bytes, is_on]);
                return Some(Args::new());
            }
            (["gather", ..], &[addresses, .., mask, other], &[ty])
                if call.name.starts_with("llvm.masked.")
                    && ty.is_vector()
                    && [types[0], self.ty(mask), self.ty(other)]
                        == [ty.with_lane(Type::PTR), ty.with_lane(Type::I1), ty] =>
            {
                self.gather_from(addresses, mask, other)?
            }
            (["avx2", "gather", ..], &[other, base, indices, mask, scale], &[ty])
                if [ty, types[2]].iter().all(|ty| ty.is_vector() && self.legal.has_type(*ty))
                    && types[2].is_int()
                    && [types[0], types[1], types[3]] == [ty, Type::PTR, ty] =>
            {
                let scale = self.function.as_const(scale).filter(|scale| matches!(scale, 1 | 2 | 4 | 8))?;
                let count = ty.lanes().min(types[2].lanes());
                let signs = self.as_int(mask);
                // Spare indices are ignored, and lanes that have no index become zero.
                let [other, indices, signs] = [other, indices, signs].map(|vector| self.slice(vector, 0, count));
                let mask = self.compare_const(Slt, signs, 0);
                let (loaded, zeros) = (self.gather(base, indices, scale, mask, other)?, self.constant(ty.by(count), 0));
                self.shuffle(loaded, zeros, &(0..ty.lanes()).map(|lane| lane.min(count) as i32).collect::<Vec<_>>())
            }
            ([_, name, _], &[a, b], [Type::I32])
                if types[0].is_float() && types[0].is_vector() && types[0] == types[1] =>
            {
                #[rustfmt::skip]
                let op = match name.split_once("comi")?.1 {
                    "eq" => FOeq, "neq" => FUne, "lt" => FOlt, "le" => FOle, "gt" => FOgt, _ => FOge,
                };
                let [a, b] = [a, b].map(|vector| self.extract(vector, 0));
                let signals = self.is_strict() && name.starts_with("comi");
                let holds = self.op_promising(
                    op,
                    Type::I1,
                    &[a, b],
                    if signals { Promises::SIGNALS } else { Promises::empty() },
                );
                self.convert(ZExt, holds, Type::I32)
            }
            _ => return None,
        };
        Some(Args::from_slice(&[value]))
    }
}
