//! What a target does with each operation and type, found by compiling a function that holds nothing else.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;

use crate::ir::{
    Access, Attributes, Function, Module, Op, Ordering, Origin, Param, RmwOp, Signature, Symbol, SymbolKind, Type,
};
use crate::select::{Parts, Pattern, Shape};
use crate::{Error, ErrorKind, OptLevel, Options, Result, targets};

const SCALARS: [Type; 11] = [
    Type::I1,
    Type::I8,
    Type::I16,
    Type::I32,
    Type::I64,
    Type::I128,
    Type::F16,
    Type::F32,
    Type::F64,
    Type::F80,
    Type::F128,
];
const VECTOR_BITS: [u32; 2] = [128, 256];

/// The pure operations on numbers that work lane by lane, and `Bitcast`.
#[rustfmt::skip]
pub(crate) const OPERATIONS: &[Op] = {
    use Op::*;
    &[
        Add, Sub, Mul, UMulHi, SMulHi, UDiv, SDiv, URem, SRem, And, Or, Xor, Shl, LShr, AShr, RotL, RotR, FShl, FShr,
        Ctpop, Ctlz, Cttz, Bswap, BitReverse, Abs, SMin, SMax, UMin, UMax, UAddSat, SAddSat, USubSat, SSubSat, UShlSat,
        SShlSat, UAddO, SAddO, USubO, SSubO, UMulO, SMulO, Eq, Ne, Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge, Select,
        FOeq, FOne, FOlt, FOle, FOgt, FOge, FOrd, FUeq, FUne, FUlt, FUle, FUgt, FUge, FUno, FAdd, FSub, FMul, FDiv, FRem,
        FNeg, FAbs, CopySign, Sqrt, Fma, FMulAdd, MinNum, MaxNum, Minimum, Maximum, Floor, Ceil, RoundToZero, RoundEven,
        RoundAway, Rint, Trunc, ZExt, SExt, FpTrunc, FpExt, FpToSi, FpToUi, FpToSiSat, FpToUiSat, SiToFp, UiToFp, Bitcast,
    ]
};

/// Each way to type the operation with these types: the result, and the operands.
pub(crate) fn signatures(op: Op, types: &[Type]) -> Vec<(Type, Vec<Type>)> {
    use Op::*;
    let pairs = types.iter().flat_map(|&from| types.iter().map(move |&to| (from, to)));
    let signature = |(from, to): (Type, Type)| {
        let floats = (from.is_float(), to.is_float());
        let widens = from.lane_bits() < to.lane_bits();
        let narrows = from.lane_bits() > to.lane_bits();
        let converts = |fits: bool| (fits && from.with_lane(to) == to).then(|| (to, vec![from]));
        let is_float = op.is_float_compare() || (FAdd..=Rint).contains(&op);
        let truth = from.with_lane(Type::I1);
        match op {
            Trunc => converts(floats == (false, false) && narrows),
            ZExt | SExt => converts(floats == (false, false) && widens),
            FpTrunc => converts(floats == (true, true) && narrows),
            FpExt => converts(floats == (true, true) && widens),
            FpToSi | FpToUi | FpToSiSat | FpToUiSat => converts(floats == (true, false)),
            SiToFp | UiToFp => converts(floats == (false, true)),
            Bitcast => (from != to && from.bits() == to.bits()).then(|| (to, vec![from])),
            _ if from != to => None,
            Load(_) => Some((to, vec![Type::PTR])),
            Store(_) => Some((Type::VOID, vec![Type::PTR, to])),
            AtomicRmw(..) | CmpXchg(_) if to.is_vector() || to.is_float() || to == Type::I1 => None,
            AtomicRmw(..) => Some((to, vec![Type::PTR, to])),
            CmpXchg(_) => Some((to, vec![Type::PTR, to, to])),
            Splat | ExtractLane | InsertLane | MaskedLoad(_) | MaskedStore(_) if !to.is_vector() => None,
            Splat => Some((to, vec![to.lane()])),
            ExtractLane => Some((to.lane(), vec![to, Type::I64])),
            InsertLane => Some((to, vec![to, to.lane(), Type::I64])),
            MaskedLoad(_) => Some((to, vec![Type::PTR, truth, to])),
            MaskedStore(_) => Some((Type::VOID, vec![Type::PTR, to, truth])),
            Select => Some((to, vec![truth, to, to])),
            _ if is_float != from.is_float() || op == Bswap && !from.lane_bits().is_multiple_of(16) => None,
            _ if (UAddO..=FUno).contains(&op) => Some((truth, vec![from; 2])),
            Ctpop | Ctlz | Cttz | Bswap | BitReverse | Abs | FNeg | FAbs | Sqrt => Some((to, vec![from])),
            _ if (Floor..=Rint).contains(&op) => Some((to, vec![from])),
            FShl | FShr | Fma | FMulAdd => Some((to, vec![from; 3])),
            _ => Some((to, vec![from; 2])),
        }
    };
    pairs.filter_map(signature).collect()
}

/// Lists, for the target and CPU of the options, each operation with the types at which it is *selected* as it stands,
/// *expanded* into other operations or a call, or *missing*. Then come the patterns that another always shadows. The
/// text is for people, and its layout may change.
pub fn coverage(options: &Options) -> Result<String> {
    let options = options.clone().level(OptLevel::None);
    let (empty, _) = alone(Op::Add, Type::I64, &[Type::I64; 2]);
    let target = targets::choose(&empty, &options)?;
    let legal = target.legal(target.features(&options, &empty.functions[0])?);
    let lanes = [Type::I8, Type::I16, Type::I32, Type::I64, Type::F32, Type::F64];
    let vectors = VECTOR_BITS.into_iter().flat_map(|bits| lanes.map(|lane| lane.by(bits / lane.bits())));
    let types: Vec<Type> = SCALARS.into_iter().chain(vectors).collect();
    let plain = Access::aligned(32);
    let atomic = Access { order: Ordering::SeqCst, ..Access::aligned(32) };
    let updates = [RmwOp::Xchg, RmwOp::Add, RmwOp::And, RmwOp::UMax].map(|update| Op::AtomicRmw(update, atomic));
    let accesses =
        [Op::Load(plain), Op::Store(plain), Op::MaskedLoad(plain), Op::MaskedStore(plain), Op::CmpXchg(atomic)];

    let mut text = String::new();
    for &op in [OPERATIONS, &[Op::Splat, Op::ExtractLane, Op::InsertLane], &accesses, &updates].concat().iter() {
        let mut groups: BTreeMap<usize, Vec<String>> = BTreeMap::new();
        for (ty, operands) in signatures(op, &types) {
            let (module, subject) = alone(op, ty, &operands);
            let converts = (Op::Trunc..=Op::Bitcast).contains(&op);
            let is_legal = match op {
                _ if converts || matches!(op, Op::Splat | Op::ExtractLane) => legal.has_conversion(op, ty, operands[0]),
                _ if ty.lane() == Type::I1 && subject.is_vector() => {
                    legal.has_conversion(op, subject.as_int(), subject)
                }
                _ if ty == Type::I1 && op != Op::Select => legal.has_conversion(op, ty, subject),
                _ => legal.has_op(op, subject),
            };
            let group = match module.emit_object(&options) {
                Ok(_) => usize::from(!is_legal),
                Err(error) if matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::Limit) => 2,
                Err(error) => return Err(Error::internal(format!("{op:?} of {subject}: {error}"))),
            };
            let spelled = if converts { format!("{}>{}", spell(operands[0]), spell(ty)) } else { spell(subject) };
            groups.entry(group).or_default().push(spelled);
        }
        let name = match op {
            Op::AtomicRmw(update, _) => format!("atomic.{update:?}"),
            _ => format!("{op:?}").split('(').take(1).collect(),
        };
        let _ = writeln!(text, "{}", name.to_lowercase());
        for (group, types) in groups {
            let _ = writeln!(text, "  {:8}  {}", ["selected", "expanded", "missing"][group], types.join(" "));
        }
    }
    let tables = target.tables();
    for (hidden, by) in [tables.patterns, tables.conditions].into_iter().flat_map(|all| shadowed(&tables.parts, all)) {
        let _ = writeln!(text, "`{hidden}` is shadowed by `{by}`");
    }
    Ok(text)
}

/// As the tables spell it.
fn spell(ty: Type) -> String {
    let lanes = if ty.is_vector() { format!("v{}", ty.lanes()) } else { String::new() };
    format!("{lanes}{}{}", if ty.is_float() { 'f' } else { 'i' }, ty.lane_bits())
}

/// A module whose one function loads the operands and stores the result, and the type that the operation is about.
fn alone(op: Op, ty: Type, operands: &[Type]) -> (Module, Type) {
    let signature = Arc::new(Signature { params: vec![Param::new(Type::PTR)], ..Signature::default() });
    let kind = SymbolKind::Function { signature: signature.clone(), attributes: Attributes::empty(), defined: true };
    let mut module = Module::default();
    let mut function = Function::new(module.symbols.push(Symbol::new(b"f", kind)), signature);
    let memory = function.blocks[Function::ENTRY].params[0];
    let lane = function.constant(Type::I64, 1);
    let mut add = |op, ty, args: &[_]| function.append(Function::ENTRY, op, ty, args, Origin::NONE);
    let mut args: Vec<_> = operands.iter().map(|&ty| add(Op::Load(Access::aligned(32)), ty, &[memory])).collect();
    if matches!(op, Op::ExtractLane | Op::InsertLane) {
        args[operands.len() - 1] = lane;
    }
    let result = add(op, ty, &args);
    if ty != Type::VOID {
        add(Op::Store(Access::aligned(32)), Type::VOID, &[memory, result]);
    }
    add(Op::Return, Type::VOID, &[]);
    module.functions.push(function);
    let subject = match op {
        Op::Store(_) | Op::MaskedStore(_) | Op::Select => operands[1],
        _ if op == Op::Splat || op.access().is_some() => ty,
        _ => operands[0],
    };
    (module, subject)
}

/// The names of the patterns that can never be chosen, each with one that is chosen in its place.
fn shadowed(parts: &Parts, patterns: &[Pattern]) -> Vec<(&'static str, &'static str)> {
    // The forms of one entry, with its operands exchanged, follow each other.
    let mut start = 0;
    let entries = patterns.chunk_by(|a, b| a.name == b.name).filter_map(|forms| {
        let earlier = &patterns[..start];
        start += forms.len();
        let hiders: Option<Vec<_>> =
            forms.iter().map(|form| earlier.iter().find(|it| hides(parts, it, form))).collect();
        Some((parts.name(&forms[0]), parts.name(hiders?[0])))
    });
    entries.collect()
}

/// Larger patterns come first, so one that matches all that a later one does has the same outline.
fn hides(parts: &Parts, first: &Pattern, second: &Pattern) -> bool {
    let covers = |wide: Type, narrow: Type| wide == Type::VOID || wide == narrow;
    let covers_shape = |shapes: (&Shape, &Shape)| match shapes {
        (&Shape::Any(_, wide), &Shape::Any(_, narrow)) | (&Shape::Constant(_, wide), &Shape::Constant(_, narrow)) => {
            covers(wide, narrow)
        }
        (&Shape::Any(_, wide), Shape::Same(_)) => wide == Type::VOID,
        (Shape::Same(a), Shape::Same(b)) => a == b,
        (Shape::Number(a), Shape::Number(b)) => a == b,
        (&Shape::Node { key, ty, shared, .. }, &Shape::Node { key: other, ty: narrow, shared: also_shared, .. }) => {
            key == other && covers(ty, narrow) && (shared || !also_shared)
        }
        _ => false,
    };
    first.is_unconditional()
        && parts.cpus(second).needs.has(parts.cpus(first).needs)
        && parts.cpus(second).unless.has(parts.cpus(first).unless)
        && parts.shapes(first).len() == parts.shapes(second).len()
        && parts.shapes(first).iter().zip(parts.shapes(second)).all(covers_shape)
}

#[cfg(all(test, feature = "x86-64"))]
mod tests {
    use super::*;
    use crate::targets::x86_64::table::TABLES;

    #[test]
    fn x86_64_misses_nothing() {
        for cpu in ["x86-64", "x86-64-v3"] {
            let text = coverage(&Options::new().cpu(cpu)).unwrap();
            assert!(text.starts_with("add\n  selected  i8 i16 i32 i64"), "{text}");
            let lines: Vec<&str> = text.lines().collect();
            let gaps = (0..lines.len()).filter(|&at| lines[at].contains("missing"));
            let gaps: Vec<_> =
                gaps.map(|at| (lines[..at].iter().rfind(|line| !line.starts_with(' ')), lines[at])).collect();
            assert!(gaps.is_empty(), "{cpu}: {gaps:#?}");
        }
    }

    #[test]
    #[cfg(feature = "bpf")]
    fn bpf_misses_floats_and_what_overflows_its_stack() {
        let text = coverage(&Options::new().triple("bpfel").cpu("v4")).unwrap();
        assert!(text.starts_with("add\n  selected  i8 i16 i32 i64") && text.contains("\nfadd\n  missing "), "{text}");
    }

    #[test]
    fn a_repeated_pattern_is_shadowed_unless_the_first_has_a_condition() {
        let named = |name| TABLES.patterns.iter().find(|pattern| TABLES.parts.name(pattern) == name).unwrap();
        let repeated = |name| {
            let copy = Pattern { name: named("sub32").name, ..*named(name) };
            shadowed(&TABLES.parts, &[Pattern { ..*named(name) }, copy])
        };
        assert_eq!(repeated("add32"), [("sub32", "add32")]);
        assert_eq!(repeated("add64-imm"), []);
    }
}
