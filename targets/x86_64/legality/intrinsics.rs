//! The `llvm.x86` intrinsics. One that is declared with the wrong types, or that the CPU lacks, is left to be refused.

use super::super::table::TABLES;
use super::{Form, Vectors, features, form};
use crate::ir::Op::*;
use crate::ir::intrinsics::goes_on_from;
use crate::ir::{Access, Args, Op, Promises, Type, Value};
use crate::legalize::IntrinsicCall;
use crate::machine::{Class, OperandSpec, Role, Traits};

/// What an intrinsic is, if it is not one instruction of the table.
#[derive(Clone, Copy)]
enum Own {
    /// The upper halves of values stay as they are; calls and returns clear those of registers where it pays.
    ZeroUpper,
    UnalignedLoad,
    MaskedBytes,
    Gather,
    TernaryLogic,
    /// The operation, and the test for its carry.
    WithCarry(Op, Op),
    /// A comparison of the low lanes. The flag says that a quiet NaN is an invalid operand too.
    Compare(Op, bool),
    /// Those for the CPU's own state are rare, and many have several results, so they become inline assembly. These
    /// are its template, its constraints, its parameters and its results.
    Assembly(&'static str, &'static str, &'static [Type], &'static [Type]),
}

/// By their names after `llvm.x86.`. In a template, `@` stands for the name's first word.
#[rustfmt::skip]
const OWN: &[(&[&str], Own)] = {
    use Own::*;
    const I32: Type = Type::I32;
    const I64: Type = Type::I64;
    const PTR: Type = Type::PTR;
    &[
        (&["avx.vzeroupper", "avx.vzeroall"], ZeroUpper),
        (&["sse3.ldu.dq", "avx.ldu.dq"], UnalignedLoad),
        (&["sse2.maskmov.dqu"], MaskedBytes),
        (&["avx2.gather"], Gather),
        (&["avx512.pternlog"], TernaryLogic),
        (&["addcarry"], WithCarry(Add, UAddO)),
        (&["subborrow"], WithCarry(Sub, Ult)),
        (&["sse.comieq", "sse2.comieq"], Compare(FOeq, true)),
        (&["sse.ucomieq", "sse2.ucomieq"], Compare(FOeq, false)),
        (&["sse.comineq", "sse2.comineq"], Compare(FUne, true)),
        (&["sse.ucomineq", "sse2.ucomineq"], Compare(FUne, false)),
        (&["sse.comilt", "sse2.comilt"], Compare(FOlt, true)),
        (&["sse.ucomilt", "sse2.ucomilt"], Compare(FOlt, false)),
        (&["sse.comile", "sse2.comile"], Compare(FOle, true)),
        (&["sse.ucomile", "sse2.ucomile"], Compare(FOle, false)),
        (&["sse.comigt", "sse2.comigt"], Compare(FOgt, true)),
        (&["sse.ucomigt", "sse2.ucomigt"], Compare(FOgt, false)),
        (&["sse.comige", "sse2.comige"], Compare(FOge, true)),
        (&["sse.ucomige", "sse2.ucomige"], Compare(FOge, false)),
        (&["rdtscp"], Assembly("@; shlq $$32, %rdx; orq %rdx, %rax", "={ax},={cx},~{dx}", &[], &[I64, I32])),
        (&["rdpmc"], Assembly("@; shlq $$32, %rdx; orq %rdx, %rax", "={ax},{cx},~{dx}", &[I32], &[I64])),
        (&["rdrand.16", "rdseed.16"], Assembly("@ $0", "=r,={@ccc}", &[], &[Type::I16, I32])),
        (&["rdrand.32", "rdseed.32"], Assembly("@ $0", "=r,={@ccc}", &[], &[I32, I32])),
        (&["rdrand.64", "rdseed.64"], Assembly("@ $0", "=r,={@ccc}", &[], &[I64, I32])),
        (&["rdpid"], Assembly("@ ${0:q}", "=r", &[], &[I32])),
        (&["rdfsbase.32", "rdgsbase.32"], Assembly("@ $0", "=r", &[], &[I32])),
        (&["rdfsbase.64", "rdgsbase.64"], Assembly("@ $0", "=r", &[], &[I64])),
        (&["wrfsbase.32", "wrgsbase.32"], Assembly("@ $0", "r", &[I32], &[])),
        (&["wrfsbase.64", "wrgsbase.64"], Assembly("@ $0", "r", &[I64], &[])),
        (&["flags.read.u64"], Assembly("pushfq; popq $0", "=r", &[], &[I64])),
        (&["flags.write.u64"], Assembly("pushq $0; popfq", "r", &[I64], &[])),
        (&["fxsave", "fxsave64", "fxrstor", "fxrstor64", "clflushopt", "clwb"],
         Assembly("@ ($0)", "r", &[PTR], &[])),
        (&["xsave", "xsave64", "xsavec", "xsavec64", "xsaveopt", "xsaveopt64", "xsaves", "xsaves64",
           "xrstor", "xrstor64", "xrstors", "xrstors64"], Assembly("@ ($0)", "r,{dx},{ax}", &[PTR, I32, I32], &[])),
        (&["xsetbv"], Assembly("@", "{cx},{dx},{ax}", &[I32; 3], &[])),
        (&["sse3.monitor"], Assembly("monitor", "{ax},{cx},{dx}", &[PTR, I32, I32], &[])),
        (&["sse3.mwait"], Assembly("mwait", "{cx},{ax}", &[I32; 2], &[])),
        (&["mmx.emms"], Assembly("emms", "", &[], &[])),
    ]
};

/// Each shift by a number, and the same by a register.
const SHIFTS: [[Form; 2]; 9] = [
    [form::PSLLW_I, form::PSLLW],
    [form::PSLLD_I, form::PSLLD],
    [form::PSLLQ_I, form::PSLLQ],
    [form::PSRLW_I, form::PSRLW],
    [form::PSRLD_I, form::PSRLD],
    [form::PSRLQ_I, form::PSRLQ],
    [form::PSRAW_I, form::PSRAW],
    [form::PSRAD_I, form::PSRAD],
    [form::PSRAQ_I, form::PSRAQ],
];

impl Vectors<'_, '_, '_> {
    /// An intrinsic whose operands are the row's inputs.
    pub(super) fn lower_instruction(&mut self, form: Form, call: &IntrinsicCall) -> Option<Args> {
        let ty = call.results.first().copied().unwrap_or(Type::VOID);
        let widest = match form {
            [.., Some(_)] if self.has(features::ZMM) => 512,
            [_, _, Some(_), ..] => 256,
            _ => 128,
        };
        if ty.is_vector() && ty.lanes() >= 4 && ty.bits() > widest && call.name.ends_with(&format!(".{}", ty.bits())) {
            return self.lower_in_pieces(form, call, widest);
        }
        let number = self.row_for(form, ty, call.args)?;
        let row = &TABLES.rows[usize::from(number)];
        if !self.has(row.needs) || call.results.len() > 1 || row.inputs().count() != call.args.len() {
            return None;
        }
        if let Some(value) = self.as_operations(form, ty, call.args) {
            return Some(Args::from_slice(&[value]));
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
    fn lower_in_pieces(&mut self, form: Form, call: &IntrinsicCall, bits: u32) -> Option<Args> {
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
            let piece = IntrinsicCall { name: "", args: &args, results: &[ty.by(ty.lanes() / count)], ..*call };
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

    pub(super) fn lower_own(&mut self, call: &IntrinsicCall) -> Option<Args> {
        let name = call.name.strip_prefix("llvm.x86.")?;
        let &(_, own) = OWN.iter().find(|(names, _)| names.iter().any(|stem| goes_on_from(name, stem)))?;
        let types: Vec<Type> = call.args.iter().map(|&arg| self.ty(arg)).collect();
        let value = match (own, call.args, call.results) {
            (Own::Assembly(template, constraints, params, results), ..)
                if types == params && call.results == results =>
            {
                let template = template.replace('@', name.split('.').next()?);
                let mut constraints = format!("{constraints},~{{memory}},~{{flags}}");
                if template.contains("xrstor") {
                    constraints.extend((0..32).map(|number| format!(",~{{xmm{number}}},~{{k{}}}", number % 8)));
                }
                return Some(self.call_assembly(&template, &constraints, call.args, results));
            }
            (Own::ZeroUpper, [], []) => return Some(Args::new()),
            (Own::UnalignedLoad, &[address], &[ty]) if types[0].address_space().is_some() && !types[0].is_vector() => {
                self.load_at(ty, address, 0, Access::aligned(1))
            }
            (Own::WithCarry(op, test), &[carry, a, b], &[Type::I8, ty])
                if [Type::I32, Type::I64].contains(&ty) && types == [Type::I8, ty, ty] =>
            {
                let carry = self.compare_const(Ne, carry, 0);
                let partial = self.binary(op, a, b);
                let carry = self.convert(ZExt, carry, ty);
                let first = self.compare(test, a, b);
                let second = self.compare(test, partial, carry);
                let either = self.binary(Or, first, second);
                return Some(Args::from_slice(&[
                    self.convert(ZExt, either, Type::I8),
                    self.binary(op, partial, carry),
                ]));
            }
            (Own::TernaryLogic, &[a, b, c, table], &[ty]) if ty.is_int() && types[..3] == [ty; 3] => {
                self.logic(self.function.as_const(table)?, &[a, b, c], ty)
            }
            (Own::MaskedBytes, &[bytes, mask, address], []) if types == [Type::I8.by(16), types[0], Type::PTR] => {
                let is_on = self.compare_const(Slt, mask, 0);
                self.op(MaskedStore(Access::aligned(1)), Type::VOID, &[address, bytes, is_on]);
                return Some(Args::new());
            }
            (Own::Gather, &[other, base, indices, mask, scale], &[ty])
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
                let loaded = self.gather(base, indices, scale, mask, other)?;
                let zeros = self.constant(ty.by(count), 0);
                self.shuffle(loaded, zeros, &(0..ty.lanes()).map(|lane| lane.min(count) as i32).collect::<Vec<_>>())
            }
            (Own::Compare(op, signals), &[a, b], [Type::I32])
                if types[0].is_float() && types[0].is_vector() && types[0] == types[1] =>
            {
                let [a, b] = [a, b].map(|vector| self.extract(vector, 0));
                let signals = self.is_strict() && signals;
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
