//! Every value rule fires on an instance of its own left side, and leaves the value as it was.

use std::sync::Arc;

use super::{Machine, Random};
use crate::analysis::Known;
use crate::combine::rules::{LEFT_SIDES, RULES};
use crate::combine::{Phase, vectors};
use crate::ir::{Arena, Cursor, Function, Module, Op, Origin, Param, Signature, Symbol, SymbolKind, Type, Value, eval};

const WIDTHS: [Type; 5] = [Type::I1, Type::I8, Type::I16, Type::I32, Type::I64];
const MAX_TRIES: u32 = 50_000;

/// A type, or the number of a type variable.
type Ty = Result<Type, usize>;

pub(in crate::combine) enum Shape {
    Variable(Ty, &'static str),
    Constant(Ty, &'static str),
    Number(Ty, i64),
    Node(Ty, Op, &'static [Shape]),
}

/// A function of one block, whose parameters are added as they are needed.
struct Instance {
    module: Module,
    function: Function,
    names: Vec<(&'static str, Value)>,
    /// The length of its vectors, or 0 if it has scalars.
    lanes: u32,
}

impl Instance {
    fn new() -> Instance {
        let mut module = Module::default();
        let signature = Arc::new(Signature::default());
        let kind = SymbolKind::Function { signature: signature.clone(), attributes: Default::default(), defined: true };
        let function = Function::new(module.symbols.push(Symbol::new(b"f", kind)), signature);
        Instance { module, function, names: Vec::new(), lanes: 0 }
    }

    fn cursor(&mut self) -> Cursor<'_> {
        Cursor::new(&mut self.function, Function::ENTRY, Origin::NONE)
    }

    fn param(&mut self, ty: Type) -> Value {
        Arc::make_mut(&mut self.function.signature).params.push(Param::new(ty));
        self.function.add_param(Function::ENTRY, ty)
    }

    /// A value of which some bits may be known.
    fn variable(&mut self, ty: Type, random: &mut Random) -> Value {
        let param = self.param(ty);
        let number = random.number(ty.lane());
        match random.below(6) {
            choice @ 0..4 if ty.is_int() && ty.lane() != Type::I1 => {
                let op = [Op::And, Op::Or, Op::AShr, Op::LShr][choice as usize];
                let shaped = self.cursor().binary_const(op, param, number);
                // No rule looks inside a minimum, which keeps what is known of both its operands.
                let other = self.param(ty);
                let other = self.cursor().binary_const(op, other, number);
                self.cursor().binary(Op::SMin, shaped, other)
            }
            _ => param,
        }
    }

    fn build(&mut self, shape: &Shape, types: &[Type], random: &mut Random) -> Option<Value> {
        let (Shape::Variable(ty, _) | Shape::Constant(ty, _) | Shape::Number(ty, _) | Shape::Node(ty, ..)) = shape;
        let ty = ty.unwrap_or_else(|variable| types[variable]).by(self.lanes);
        match *shape {
            Shape::Number(_, number) => Some(self.function.constant(ty, number as u64)),
            Shape::Variable(_, name) | Shape::Constant(_, name) => {
                if self.names.iter().all(|(known, _)| *known != name) {
                    let value = match shape {
                        Shape::Variable(..) => self.variable(ty, random),
                        _ => {
                            let first = random.number(ty.lane());
                            let other = random.number(ty.lane());
                            let lanes = [first, random.pick(&[first, first, other])];
                            vectors::constant(&mut self.function, ty, &lanes[..ty.lanes() as usize])
                        }
                    };
                    self.names.push((name, value));
                }
                self.names.iter().find(|(known, _)| *known == name).map(|&(_, value)| value)
            }
            Shape::Node(_, op, args) => {
                let args = args.iter().map(|arg| self.build(arg, types, random)).collect::<Option<Vec<_>>>()?;
                is_typed(op, ty, self.function[args[0]].ty).then(|| self.cursor().op(op, ty, &args))
            }
        }
    }

    /// Returns `result`, combines the function, and compares. Gives the rewrites that fired.
    fn check(mut self, result: Value, random: &mut Random) -> Vec<&'static str> {
        self.cursor().terminate(Op::Return, &[result], []);
        let mut combined = self.function.clone();
        // Vectors of truth values are in no legal function.
        let phase = if self.lanes == 0 { Phase::Late } else { Phase::Early };
        let report = Machine::Little.combine_in(phase, &self.module, &mut combined).unwrap();
        for round in 0..if report.counts.is_empty() { 0 } else { 24 } {
            let params = self.function.signature.params.iter();
            let args: Vec<_> = params.map(|param| random.number(param.ty.lane())).collect();
            let evaluate = |function, args| evaluate_lane(function, args, round % 2);
            let listing = || crate::ir::print::module(&self.module, std::slice::from_ref(&self.function));
            assert_eq!(evaluate(&self.function, &args), evaluate(&combined, &args), "{args:x?}\n{}", listing());
        }
        report.counts.into_keys().collect()
    }
}

fn is_typed(op: Op, ty: Type, from: Type) -> bool {
    match op {
        Op::Trunc => ty.bits() < from.bits(),
        Op::ZExt | Op::SExt => ty.bits() > from.bits(),
        Op::Bswap => ty.lane_bits() >= 16,
        Op::PtrAdd => ty.bits() == 64,
        _ => true,
    }
}

fn evaluate(function: &Function, args: &[u64]) -> u64 {
    evaluate_lane(function, args, 0)
}

fn evaluate_lane(function: &Function, args: &[u64], lane: usize) -> u64 {
    let constant = |value| function.as_const(value).or_else(|| Some(vectors::lanes_of(function, value)?[lane]));
    let mut values: Arena<Value, u64> = function.insts.keys().map(|value| constant(value).unwrap_or(0)).collect();
    let entry = &function.blocks[Function::ENTRY];
    entry.params.iter().zip(args).for_each(|(&param, &arg)| values[param] = arg);
    for &value in &entry.insts {
        let inst = &function[value];
        let args: Vec<_> = inst.args.iter().map(|&arg| values[arg]).collect();
        values[value] = match inst.op {
            // Which NaN an operation gives is left open.
            Op::Return => {
                let lane = function[inst.args[0]].ty.lane();
                let is_nan = lane.is_float() && eval::scalar(Op::FUno, Type::I1, lane, &[args[0]; 2]) == Some(1);
                return if is_nan { u64::MAX } else { args[0] };
            }
            op => eval::scalar(op, inst.ty.lane(), function[inst.args[0]].ty.lane(), &args).unwrap(),
        };
    }
    unreachable!("the block returns")
}

#[test]
fn every_value_rule_fires() {
    let fires = |name: &str, (is_for_vectors, shape): &(bool, Shape)| {
        let random = &mut Random(0);
        (0..MAX_TRIES).any(|_| {
            let mut types = [(); 4].map(|()| random.pick(&WIDTHS));
            if matches!(shape, Shape::Node(Err(0), Op::PtrAdd, _)) {
                types[0] = Type::PTR;
            }
            let mut instance = Instance { lanes: if *is_for_vectors { 2 } else { 0 }, ..Instance::new() };
            instance.build(shape, &types, random).is_some_and(|result| instance.check(result, random).contains(&name))
        })
    };
    let silent: Vec<_> =
        RULES.iter().zip(LEFT_SIDES).filter(|(name, shape)| !fires(name, shape)).map(|(name, _)| name).collect();
    assert!(silent.is_empty(), "never fire, perhaps because an earlier rule always does: {silent:?}");
}

/// The rules for both are compiled a second time for vectors.
#[test]
fn value_rules_keep_each_lane() {
    let random = &mut Random(0);
    let mut fired = 0;
    for (_, shape) in LEFT_SIDES.iter().flat_map(|left| [left; 20]) {
        let types = [(); 4].map(|()| random.pick(&WIDTHS));
        let mut instance = Instance { lanes: 2, ..Instance::new() };
        if let Some(result) = instance.build(shape, &types, random) {
            fired += instance.check(result, random).len();
        }
    }
    assert!(fired > 5 * RULES.len(), "only {fired} rewrites fired");
}

#[test]
fn division_by_a_constant_is_exact() {
    let random = &mut Random(0);
    for round in 0..3000 {
        let op = random.pick(&[Op::UDiv, Op::SDiv, Op::URem, Op::SRem]);
        let ty = random.pick(&WIDTHS[1..]);
        let divisor = match random.below(3) {
            0 => random.next() >> random.below(64),
            1 => random.below(200).wrapping_sub(100),
            _ => random.number(ty),
        } & ty.lane_mask();
        let mut instance = Instance::new();
        let x = instance.param(ty);
        let bounded = instance.cursor().binary_const(Op::LShr, x, if round % 3 == 0 { random.below(8) } else { 0 });
        let result = instance.cursor().binary_const(op, bounded, divisor);
        instance.cursor().terminate(Op::Return, &[result], []);
        let mut combined = instance.function.clone();
        Machine::Little.combine(&instance.module, &mut combined).unwrap();
        let divides = combined.blocks[Function::ENTRY].insts.iter().any(|&value| combined[value].op.may_trap());
        assert!(!divides || divisor == 0, "{op:?} {ty} by {divisor:#x} is left");
        // A reciprocal that is too coarse shows first just under the greatest multiples of the divisor.
        let magnitude = if matches!(op, Op::SDiv | Op::SRem) { ty.signed(divisor).unsigned_abs() } else { divisor };
        for limit in [ty.lane_mask(), ty.lane_mask() >> 1, random.number(ty), 0] {
            let multiple = limit - limit.checked_rem(magnitude).unwrap_or(0);
            for x in [limit, multiple, multiple.wrapping_sub(1)].into_iter().flat_map(|x| [x, !x, x.wrapping_neg()]) {
                let args = [x & ty.lane_mask()];
                assert_eq!(
                    evaluate(&instance.function, &args),
                    evaluate(&combined, &args),
                    "{op:?} {ty} {x:#x} by {divisor:#x}"
                );
            }
        }
    }
}

#[test]
fn a_remainder_is_tested_without_dividing() {
    let random = &mut Random(0);
    let mut fired = 0;
    for _ in 0..1500 {
        let ty = random.pick(&WIDTHS[1..]);
        let op = random.pick(&[Op::URem, Op::SRem]);
        let divisor = (random.next() >> random.below(64) & ty.lane_mask()).max(1);
        let wanted = random.below(divisor) * random.below(2);
        let mut instance = Instance::new();
        let x = instance.param(ty);
        let remainder = instance.cursor().binary_const(op, x, divisor);
        let constant = instance.function.constant(ty, wanted);
        let result = instance.cursor().compare(random.pick(&[Op::Eq, Op::Ne]), remainder, constant);
        instance.cursor().terminate(Op::Return, &[result], []);
        let mut combined = instance.function.clone();
        let report = Machine::Little.combine(&instance.module, &mut combined).unwrap();
        fired += usize::from(report.counts.contains_key("test-remainder"));
        // The bound shows at the first and last multiples.
        let magnitude = if op == Op::SRem { ty.signed(divisor).unsigned_abs() } else { divisor };
        for limit in [ty.lane_mask(), ty.lane_mask() >> 1, random.number(ty), 0] {
            let near = (limit - limit % magnitude).wrapping_add(wanted);
            let steps = [0, 1, magnitude, magnitude / 2].into_iter().flat_map(|step| [step, step.wrapping_neg()]);
            for x in steps.map(|step| near.wrapping_add(step)).flat_map(|x| [x, x.wrapping_neg()]) {
                let args = [x & ty.lane_mask()];
                let [before, after] = [&instance.function, &combined].map(|function| evaluate(function, &args));
                assert_eq!(before, after, "{op:?} {ty} {x:#x} by {divisor:#x} against {wanted:#x}");
            }
        }
    }
    assert!(fired > 500, "only {fired} tests were rewritten");
}

#[test]
fn bits_that_are_not_demanded_change_nothing() {
    use Op::*;
    fn term(instance: &mut Instance, ty: Type, depth: u32, random: &mut Random) -> Value {
        if depth == 0 {
            return instance.variable(ty, random);
        }
        let other = random.pick(&WIDTHS[1..]);
        if other != ty && random.below(4) == 0 {
            let operand = term(instance, other, depth - 1, random);
            let op = if other.bits() > ty.bits() { Trunc } else { random.pick(&[ZExt, SExt]) };
            return instance.cursor().op(op, ty, &[operand]);
        }
        let op = random.pick(&[And, And, Or, Xor, Add, Sub, Mul, Shl, LShr, AShr, RotL]);
        let mut args = [term(instance, ty, depth - 1, random), instance.function.constant(ty, random.number(ty))];
        match random.below(6) {
            0 => args.reverse(),
            1 | 2 => args[1] = term(instance, ty, depth - 1, random),
            _ => {}
        }
        instance.cursor().op(op, ty, &args)
    }
    let random = &mut Random(0);
    let fires = |_: &u32| {
        let mut instance = Instance::new();
        let result = term(&mut instance, random.pick(&WIDTHS[1..]), 4, random);
        instance.check(result, random).contains(&"demanded-bits")
    };
    assert!((0..4000).filter(fires).count() > 400);
}

#[test]
fn known_bits_hold() {
    use Op::*;
    let ops = [
        And, Or, Xor, Add, Sub, Mul, UMulHi, UDiv, URem, Shl, LShr, AShr, Bswap, Ctpop, Ctlz, Cttz, UMin, UMax, SMin,
        SMax, ZExt, SExt, Trunc, SDiv, SRem, Abs, USubSat, Eq, Ne, Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge, UAddO,
        SAddO, USubO, SSubO, UMulO, SMulO,
    ];
    let random = &mut Random(0);
    for _ in 0..300_000 {
        let op = random.pick(&ops);
        // In three bits, nearly every pair of ranges comes up.
        let from = if op != Bswap && random.below(2) == 0 { Type::int(3) } else { random.pick(&WIDTHS) };
        let ty = match op {
            ZExt | SExt | Trunc => random.pick(&WIDTHS),
            UAddO | SAddO | USubO | SSubO | UMulO | SMulO => Type::I1,
            _ if op.is_int_compare() => Type::I1,
            _ => from,
        };
        // Each operand is one of two numbers, which may be the same.
        let operands = [(); 2].map(|()| {
            let value = random.number(from);
            let other = random.number(from);
            let other = random.pick(&[value, other, value ^ other]);
            (value, Known::constant(from, value).either(Known::constant(from, other)))
        });
        if is_typed(op, ty, from) {
            let result = eval::scalar(op, ty, from, &operands.map(|(value, _)| value)).unwrap();
            let known = Known::of(op, ty, from, [0, 1, 1].map(|index| operands[index].1));
            let (least, greatest) = known.range().signed;
            assert!((least..=greatest).contains(&ty.signed(result)), "{op:?} {ty} of {operands:x?}");
            assert_eq!(known.either(Known::constant(ty, result)), known, "{op:?} {ty} of {operands:x?}");
        }
    }
}
