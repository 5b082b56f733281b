//! The `llvm.aarch64` intrinsics. One that is declared with the wrong types, or that the CPU lacks, is left to be refused.

use super::vector::{machine, reduce, row_for};
use super::{Form, form};
use crate::ir::{Access, Args, Op, Type, Value};
use crate::legalize::{IntrinsicCall, Legalizer};
use crate::machine::{Class, OperandSpec, Role};
use crate::targets::aarch64::{features::NEON, form::takes, table::TABLES};

/// Where `forms` has the rows whose result is in an integer register of 64 bits.
const TO_WORD: usize = 10;

/// An intrinsic whose operands are the inputs of a row.
pub(super) fn instruction(l: &mut Legalizer, form: Form, call: &IntrinsicCall) -> Option<Value> {
    let (&[ty], &first) = (call.results, call.args.first()?) else { return None };
    let from = l.ty(first);
    let mut args = Args::from_slice(call.args);
    if [form::ADDV, form::SMAXV, form::UMAXV, form::SMINV, form::UMINV].contains(&form) {
        let fits = l.legal.has_type(from) && from.is_vector() && from.is_int() && row_for(form, from).is_some();
        let total = (fits && !ty.is_vector()).then(|| reduce(l, form, first))?;
        return Some(l.resize(if call.name.contains("neon.s") { Op::SExt } else { Op::ZExt }, total, ty));
    }
    if let (true, &[_, vector, lane]) = (call.name.contains(".lane"), call.args) {
        let lanes = l.ty(vector);
        let lane = l.uniform(lane).filter(|&lane| lanes.is_vector() && lane < lanes.lanes().into())?;
        args = Args::from_slice(&[first, l.shuffle(vector, vector, &vec![lane as i32; from.lanes() as usize])]);
    }
    let is_for = |spec: &OperandSpec, ty: Type| {
        ty.bits() == u32::from(spec.bits) && ty.lane_bits() >= 8 && (spec.class == Class::Float || ty.lanes() == 1)
    };
    let suits = |&number: &u16| {
        let row = &TABLES.rows[usize::from(number)];
        let takes_arg = |((_, spec), &arg): ((usize, &OperandSpec), &Value)| match spec.role {
            Role::Number => number_in(l, arg).is_some_and(|k| takes(number, k as i64)),
            _ => is_for(spec, l.ty(arg)),
        };
        l.legal.features.has(row.needs)
            && is_for(&row.operands[0], ty)
            && row.inputs().count() == args.len()
            && row.inputs().zip(&args).all(takes_arg)
    };
    let number =
        [row_for(form, from), row_for(form, ty)].iter().chain(&form[TO_WORD..]).flatten().copied().find(suits)?;
    let row = &TABLES.rows[usize::from(number)];
    for ((_, spec), arg) in row.inputs().zip(&mut args) {
        *arg = match spec.role {
            Role::Number => l.constant(Type::I32, number_in(l, *arg)?),
            _ => l.bitcast(*arg, held_as(l, spec, l.ty(*arg))),
        };
    }
    let result = l.op(Op::Machine(number), held_as(l, &row.operands[0], ty), &args);
    Some(l.bitcast(result, ty))
}

/// A count may come as a vector, in which the lanes that nobody reads are undefined. Those are read as zeros.
fn number_in(l: &Legalizer, constant: Value) -> Option<u64> {
    let lanes = l.constant_lanes(constant)?;
    let number = *lanes.iter().max()?;
    lanes.iter().all(|&lane| lane == number || lane == 0).then_some(number)
}

/// The type with the same bits that an operand's register holds.
fn held_as(l: &Legalizer, spec: &OperandSpec, ty: Type) -> Type {
    match (spec.class, ty.lanes(), ty.bits()) {
        (Class::Int, _, bits) => Type::int(bits),
        (_, 1, 16) => Type::F16,
        (_, 1, 32) => Type::F32,
        (_, 1, 64) => Type::F64,
        _ if l.legal.has_type(ty) => ty,
        _ => ty.as_int(),
    }
}

/// The intrinsics that have too many operands or results for a row.
pub(super) fn other(l: &mut Legalizer, call: &IntrinsicCall) -> Option<Args> {
    let name = call.name.strip_prefix("llvm.aarch64.neon.")?.split('.').next()?;
    let types: Vec<Type> = call.args.iter().map(|&arg| l.ty(arg)).collect();
    match (name, call.args, call.results) {
        _ if !l.legal.features.has(NEON) => None,
        ("tbx4", &[old, a, b, c, d, places], &[ty]) => {
            let table = Type::I8.by(16);
            if types != [ty, table, table, table, table, ty] || ty != table && ty != Type::I8.by(8) {
                return None;
            }
            let from_first = machine(l, form::TBX2, ty, ty, &[old, a, b, places]);
            let rest = l.binary_const(Op::Sub, places, 32u32);
            Some(Args::from_slice(&[machine(l, form::TBX2, ty, ty, &[from_first, c, d, rest])]))
        }
        _ => access_list(l, name, call, &types),
    }
}

/// `ld1x3` takes three vectors one after another, `ld3` three whose lanes alternate, `ld3r` one lane for all those of
/// each, and `ld3lane` one for a given place in each. The stores are named alike.
fn access_list(l: &mut Legalizer, name: &str, call: &IntrinsicCall, types: &[Type]) -> Option<Args> {
    let (verb, rest) = name.split_at_checked(2).filter(|(verb, _)| matches!(*verb, "ld" | "st"))?;
    let (count, kind) = rest.strip_prefix("1x").map_or_else(|| rest.split_at_checked(1), |count| Some((count, "x")))?;
    let count: usize = count.parse().ok().filter(|count| (2..=4).contains(count))?;
    let is_load = verb == "ld";
    let ty = *call.results.first().or(types.first())?;
    let mut wanted = vec![ty; if is_load && kind != "lane" { 0 } else { count }];
    wanted.extend((kind == "lane").then_some(Type::I64).into_iter().chain([Type::PTR]));
    let is_register = ty.is_vector() && matches!(ty.bits(), 64 | 128) && ty.lane_bits() >= 8 && ty.lane_bits() <= 64;
    if !is_register || types != wanted || call.results != vec![ty; if is_load { count } else { 0 }] {
        return None;
    }
    let (&address, vectors) = call.args.split_last()?;
    if kind.is_empty() && ty.lanes() > 1 {
        let letter = ['b', 'h', 's', 'd'][ty.lane().bytes().ilog2() as usize];
        let list: Vec<String> = (0..count).map(|at| format!("v{at}.{}{letter}", ty.lanes())).collect();
        let template = format!("{name} {{{}}}, [${count}]", list.join(", "));
        let registers: Vec<String> =
            (0..count).map(|at| format!("{}{{v{at}}}", if is_load { "=" } else { "" })).collect();
        return Some(l.call_assembly(&template, &(registers.join(",") + ",r,~{memory}"), call.args, call.results));
    }
    let lane = match kind {
        "lane" => Some(l.uniform(vectors[count]).filter(|&lane| lane < ty.lanes().into())? as u32),
        "" | "x" => None,
        "r" if is_load => None,
        _ => return None,
    };
    let piece = if matches!(kind, "lane" | "r") { ty.lane() } else { ty };
    let mut results = Args::new();
    for (at, offset) in (0..count).zip((0..).step_by(piece.bytes() as usize)) {
        if !is_load {
            let value = lane.map_or(vectors[at], |lane| l.extract(vectors[at], lane));
            l.store_at(value, address, offset, Access::aligned(1));
            continue;
        }
        let value = l.load_at(piece, address, offset, Access::aligned(1));
        results.push(match lane {
            Some(lane) => l.insert(vectors[at], value, lane),
            None if piece == ty => value,
            None => l.op(Op::Splat, ty, &[value]),
        });
    }
    Some(results)
}
