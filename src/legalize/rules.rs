//! Expansions that are only a shape, as `build/expansions.rs` compiles them from tables, and how they are applied.
//!
//! A right side is built through [`Emit`]. The legalizer gives it instructions and the prover formulas, so what is
//! proven is the very term that runs, with its types worked out by the same code.

use std::ops::Range;

pub(crate) use super::formats::precision;
use super::formats::sum_of_powers;
use super::{Legalizer, is_test};
use crate::analysis::Known;
use crate::ir::{Args, Attributes, Inst, Op, Promises, Type, Value, eval};
use crate::target::Features;

/// The expansions for any target.
pub(crate) static SHARED: Rules = include!(concat!(env!("OUT_DIR"), "/expansions.rs"));
/// What is tried for a vector operation before anything else.
pub(crate) static IDIOMS: Rules = include!(concat!(env!("OUT_DIR"), "/idioms.rs"));
/// What fast-math flags allow.
pub(crate) static RELAXATIONS: Rules = include!(concat!(env!("OUT_DIR"), "/relaxations.rs"));
/// How each operation is done with the wider integer lanes `W`.
pub(crate) static PROMOTIONS: Rules = include!(concat!(env!("OUT_DIR"), "/promotions.rs"));

/// The indices of the variables `R`, `W` and `F`. `T` and `U`, which are integers as `W` is, lie between.
pub(crate) const RESULT: usize = 0;
pub(crate) const WIDE: usize = 3;
pub(crate) const FLOAT: usize = 4;

pub(crate) struct Rules {
    pub all: &'static [Rule],
    /// Where those for an operation are. The first that applies is taken.
    pub of: fn(Op) -> Range<usize>,
}

#[derive(Clone, Copy)]
pub(crate) struct Rule {
    pub name: &'static str,
    #[cfg(all(test, feature = "prove"))]
    pub position: &'static str,
    /// Each with the answer that it must have.
    pub hints: &'static [(bool, Hint)],
    pub left: Term,
    /// Each is a number that must not be zero, or a test that must be known to hold in every lane.
    pub conditions: &'static [Term],
    /// They are built in order, and the last gives the value.
    pub right: &'static [Term],
}

/// What a rule asks of the target, the function or the operands. The prover sees none of these, so a rule's value must
/// be right whatever the answers.
#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(not(feature = "x86-64"), expect(dead_code, reason = "some are only of use to a target with vectors"))]
pub(crate) enum Hint {
    Has(Features),
    /// The target has this operation at the first operand's type.
    Legal(Op),
    Vector,
    /// One vector register holds the result.
    Register,
    /// Vector registers hold the result and the first operand.
    Registers,
    /// The last operand is the same in all lanes.
    Uniform,
    /// The last operand is a constant.
    Constant,
    Strict,
    Flushes,
    /// Each operation of the left side that can round has this fast-math flag. The prover does see this one.
    Promised(Promises),
}

impl Rule {
    pub fn promises(&self) -> Promises {
        let promise = |&(_, hint): &(bool, Hint)| if let Hint::Promised(promise) = hint { Some(promise) } else { None };
        self.hints.iter().filter_map(promise).collect()
    }
}

/// What brackets can speak of.
#[derive(Clone, Copy)]
pub(crate) struct Sizes {
    /// The type of each variable, or `VOID` until it has been matched.
    pub lanes: [Type; 5],
    /// `n`: the number of lanes of the left side.
    pub length: u32,
    /// `i`, in a shuffle.
    pub lane_number: u32,
}

pub(crate) type Formula = fn(&Sizes) -> i64;

/// The type of a term's lanes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Lane {
    /// A test gives `i1`, a bitcast the integer with its operand's bits, and any other operation its operands' type.
    Implied,
    Fixed(Type),
    Variable(usize),
}

#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "x86-64"), expect(dead_code, reason = "some are only of use to a target with vectors"))]
pub(crate) enum Term {
    Name(usize, Lane),
    Constant(usize, Lane),
    /// A name that the left side has had before.
    Same(usize),
    /// An extension, or whatever is known to equal one.
    Fitting(&'static Term),
    /// A constant as large as the result, with this number in lane `i`.
    Each(Lane, Formula),
    /// This and the next two are constants, with the type of the operands beside them.
    Number(Formula),
    /// Ones from the first of these bits up to the second.
    Bits(Formula, Formula),
    /// The float nearest to two to this power.
    Power(Formula),
    Node(Op, Lane, &'static [Term]),
    Named(usize, &'static Term),
    /// The first term unless the number is zero. The other is not built.
    Choice(Formula, &'static [Term; 2]),
    /// An extension whose new bits hold anything.
    AnyExtend(Lane, &'static Term),
    /// The number of lanes, and the place in the operands that lane `i` comes from.
    Shuffle(Formula, Formula, &'static [Term; 2]),
    /// The forms of one of the target's instructions. Its result has the left side's type.
    Instruction(&'static [Option<u16>], &'static [Term]),
}

pub(crate) trait Emit {
    fn type_of(&self, value: Value) -> Type;
    /// A constant with these bytes in each lane.
    fn repeated(&mut self, ty: Type, lane: &[u8]) -> Value;
    fn operation(&mut self, op: Op, ty: Type, args: &[Value]) -> Value;
    fn any_extension(&mut self, value: Value, lane: Type) -> Value;
    fn permutation(&mut self, operands: [Value; 2], mask: &[i32]) -> Value;
    fn instruction(&mut self, forms: &'static [Option<u16>], ty: Type, args: &[Value]) -> Value;
}

/// What the names and variables of one rule stand for.
pub(crate) struct Bindings {
    pub sizes: Sizes,
    pub result: Type,
    values: Args,
    /// What each float operation of the left side must promise.
    promises: Promises,
    /// The names whose values are yet to be truncated to these lanes.
    too_wide: Vec<(usize, Type)>,
}

impl Bindings {
    pub fn new(result: Type) -> Bindings {
        let mut lanes = [Type::VOID; 5];
        lanes[RESULT] = result.lane();
        Bindings {
            sizes: Sizes { lanes, length: result.lanes(), lane_number: 0 },
            result,
            values: Args::new(),
            promises: Promises::empty(),
            too_wide: Vec::new(),
        }
    }

    pub fn bind(&mut self, name: usize, value: Value) {
        self.values.resize(self.values.len().max(name + 1), value);
        self.values[name] = value;
    }

    pub fn lane(&self, lane: Lane) -> Option<Type> {
        match lane {
            Lane::Implied => None,
            Lane::Fixed(ty) => Some(ty),
            Lane::Variable(index) => Some(self.sizes.lanes[index]),
        }
    }

    /// Whether a value has such lanes. A variable that is met for the first time takes their type.
    fn has_lanes(&mut self, lane: Lane, ty: Type) -> bool {
        if let Lane::Variable(index) = lane
            && self.sizes.lanes[index] == Type::VOID
            && if index == FLOAT { ty.is_float() } else { ty.is_int() }
        {
            self.sizes.lanes[index] = ty.lane();
        }
        self.lane(lane).is_none_or(|wanted| wanted == ty.lane())
    }

    pub fn build_all(&mut self, out: &mut impl Emit, steps: &[Term]) -> Value {
        let result = self.result;
        steps.iter().fold(None, |_, step| Some(self.build(out, step, result))).expect("a right side is not empty")
    }

    /// `ty` is the type that the term has if it is a constant.
    pub fn build(&mut self, out: &mut impl Emit, term: &Term, ty: Type) -> Value {
        let number = |formula: Formula| formula(&self.sizes);
        match *term {
            Term::Name(name, _) | Term::Constant(name, _) | Term::Same(name) => self.values[name],
            Term::Fitting(extension) => self.build(out, extension, ty),
            Term::Each(lane, formula) => {
                let lane = self.lane(lane).expect("such a constant names its type");
                let ty = lane.by(self.result.bits() / lane.bits());
                let each = |lane_number| eval::from_word(lane, formula(&Sizes { lane_number, ..self.sizes }) as u64);
                let whole = out.repeated(Type::int(ty.bits()), &(0..ty.lanes()).flat_map(each).collect::<Vec<_>>());
                out.operation(Op::Bitcast, ty, &[whole])
            }
            Term::Number(formula) => {
                let number = number(formula);
                debug_assert!(number >= 0 || ty.lane_bits() <= 64, "a wide constant is written with `bits`");
                out.repeated(ty, &eval::from_word(ty.lane(), number as u64))
            }
            Term::Bits(start, end) => out.repeated(ty, &ones_in(ty, number(start) as u32..number(end) as u32)),
            Term::Power(exponent) => out.repeated(ty, &sum_of_powers(ty, &[number(exponent) as u32])),
            Term::Choice(test, arms) => self.build(out, &arms[usize::from(number(test) == 0)], ty),
            Term::Named(name, inner) => {
                let value = self.build(out, inner, ty);
                self.bind(name, value);
                value
            }
            Term::AnyExtend(lane, inner) => {
                let narrow = self.build(out, inner, ty);
                out.any_extension(narrow, self.lane(lane).expect("an extension names its type"))
            }
            Term::Shuffle(length, source, operands) => {
                let place = |lane_number| source(&Sizes { lane_number, ..self.sizes }) as i32;
                let mask: Vec<i32> = (0..number(length) as u32).map(place).collect();
                let operands = operands.each_ref().map(|operand| self.build(out, operand, ty));
                out.permutation(operands, &mask)
            }
            Term::Instruction(forms, inputs) => {
                let args: Args = inputs.iter().map(|input| self.build(out, input, Type::I32)).collect();
                out.instruction(forms, self.result, &args)
            }
            Term::Node(op, lane, operands) => self.build_node(out, op, self.lane(lane), operands),
        }
    }

    fn build_node(&mut self, out: &mut impl Emit, op: Op, lane: Option<Type>, operands: &[Term]) -> Value {
        // Constants come last, since the others give them their type. A select's condition has no say in that.
        let is_constant = |term: &Term| matches!(term, Term::Number(_) | Term::Bits(..) | Term::Power(_));
        let mut from = lane.map_or(self.result, |lane| self.result.with_lane(lane));
        let mut built = [None; 3];
        for (index, operand) in operands.iter().enumerate().filter(|(_, operand)| !is_constant(operand)) {
            let value = self.build(out, operand, from);
            built[index] = Some(value);
            if (op, index) != (Op::Select, 0) {
                from = out.type_of(value);
            }
        }
        let finish = |(operand, built): (&Term, Option<Value>)| built.unwrap_or_else(|| self.build(out, operand, from));
        let args: Args = operands.iter().zip(built).map(finish).collect();
        let ty = match (op, lane) {
            (Op::Splat, _) => self.result.with_lane(from),
            (Op::Bitcast, None) => from.as_int(),
            (Op::Bitcast, Some(lane)) if lane.bits() != from.lane_bits() => lane.by(from.bits() / lane.bits()),
            (Op::ZExt | Op::SExt | Op::Trunc, Some(lane)) if lane == from.lane() => return args[0],
            (_, Some(lane)) => from.with_lane(lane),
            _ if is_test(op) => from.with_lane(Type::I1),
            _ => from,
        };
        out.operation(op, ty, &args)
    }
}

/// The bytes of one lane that has ones in this range of bits.
pub(super) fn ones_in(ty: Type, bits: Range<u32>) -> eval::Bits {
    let mut lane = eval::from_word(ty.lane(), 0);
    bits.for_each(|bit| lane[bit as usize / 8] |= 1 << (bit % 8));
    lane
}

impl Legalizer<'_, '_> {
    /// Applies the first rule that suits the instruction. `wide` is the `W` of a promotion.
    pub(super) fn apply(&mut self, rules: &Rules, inst: &Inst, wide: Type) -> Option<Value> {
        // Neighbouring rules often ask the same, and the layout of a type takes a search.
        let mut last = None;
        rules.all[(rules.of)(inst.op)].iter().find_map(|rule| {
            let mut bindings = Bindings::new(inst.ty);
            bindings.sizes.lanes[WIDE] = wide;
            bindings.promises = rule.promises();
            let agrees = |&(wanted, hint): &(bool, Hint)| {
                last.take_if(|(asked, _)| *asked != hint);
                last.get_or_insert_with(|| (hint, self.answer(hint, inst))).1 == wanted
            };
            let applies = rule.hints.iter().all(agrees)
                && self.matches_node(&rule.left, inst, &mut bindings)
                && rule.conditions.iter().all(|condition| self.holds(condition, &mut bindings));
            applies.then(|| {
                log::trace!("{:?} of {} becomes `{}`", inst.op, inst.ty, rule.name);
                for (name, lane) in std::mem::take(&mut bindings.too_wide) {
                    bindings.values[name] = self.resize(Op::ZExt, bindings.values[name], lane);
                }
                bindings.build_all(self, rule.right)
            })
        })
    }

    /// Uses the fast-math flags of an instruction, or of what it negates.
    pub(super) fn relax(&mut self, value: Value) -> Option<Value> {
        let inst = &self.function[value];
        let is_flagged = inst.op == Op::FNeg || inst.promises.intersects(Promises::FAST_MATH);
        if !is_flagged || !inst.ty.is_float() || self.is_strict() || !self.cx.options.optimize() {
            return None;
        }
        let inst = inst.clone();
        let first_new = self.function.insts.len();
        let new = self.apply(&RELAXATIONS, &inst, Type::VOID)?;
        // Its users may go on from here.
        if new.0 as usize >= first_new && matches!(self.function[new].op, Op::FAdd | Op::FSub | Op::FMul | Op::Fma) {
            self.function[new].promises = inst.promises & Promises::FAST_MATH;
        }
        Some(new)
    }

    fn answer(&self, hint: Hint, inst: &Inst) -> bool {
        let first = self.ty(inst.args[0]);
        let last = inst.args[inst.args.len() - 1];
        match hint {
            Hint::Has(features) => self.legal.features.has(features),
            Hint::Legal(op) => self.legal.has_op(op, if first.is_vector() { self.part_type(first) } else { first }),
            Hint::Vector => first.is_vector(),
            Hint::Register => inst.ty.is_vector() && self.legal.has_type(inst.ty),
            Hint::Registers => self.converts_in_registers(inst),
            Hint::Uniform => self.is_uniform(last, 0),
            Hint::Constant => self.is_constant(last),
            // It is tested with each operation that is matched.
            Hint::Promised(_) => true,
            Hint::Strict => self.is_strict(),
            Hint::Flushes => self.function.attributes.contains(Attributes::FLUSHES_DENORMALS),
        }
    }

    fn holds(&mut self, condition: &Term, bindings: &mut Bindings) -> bool {
        if let Term::Number(formula) = condition {
            return formula(&bindings.sizes) != 0;
        }
        if let Term::Node(test, _, [Term::Name(name, _), bound]) = *condition
            && let tested = bindings.values[*name]
            && !self.is_constant(tested)
        {
            let ty = self.ty(tested);
            let bound = bindings.build(self, bound, ty);
            let known = [tested, bound, bound].map(|value| self.known(value));
            return Known::of(test, Type::I1, ty.lane(), known).value() == Some(1);
        }
        // Its operands are constants, so it folds.
        let truth = bindings.build(self, condition, Type::I1);
        self.is_ones(truth)
    }

    fn matches_node(&mut self, term: &Term, inst: &Inst, bindings: &mut Bindings) -> bool {
        let Term::Node(op, lane, operands) = *term else { unreachable!("a leaf is matched with a value") };
        if op != inst.op
            || op.may_raise() && !inst.promises.contains(bindings.promises)
            || !bindings.has_lanes(lane, inst.ty)
        {
            return false;
        }
        let mut in_order = |args: &[Value]| operands.iter().zip(args).all(|(it, &arg)| self.matches(it, arg, bindings));
        in_order(&inst.args) || op.is_commutative() && in_order(&[inst.args[1], inst.args[0]])
    }

    fn matches(&mut self, term: &Term, value: Value, bindings: &mut Bindings) -> bool {
        let ty = self.ty(value);
        match *term {
            Term::Constant(..) if !self.is_constant(value) => false,
            Term::Name(name, lane) | Term::Constant(name, lane) => {
                bindings.bind(name, value);
                bindings.has_lanes(lane, ty)
            }
            Term::Same(name) => bindings.values[name] == value,
            Term::Number(formula) => self.uniform(value) == Some(formula(&bindings.sizes) as u64),
            Term::Fitting(&Term::Node(op, lane, &[Term::Name(name, from)])) => {
                let Some(from) = bindings.lane(from).filter(|&from| from != Type::VOID) else { return false };
                bindings.bind(name, value);
                bindings.too_wide.push((name, from));
                from.bits() < ty.lane_bits() && bindings.has_lanes(lane, ty) && self.fits(value, op, from.bits())
            }
            Term::Node(op @ (Op::ZExt | Op::SExt), lane, [operand @ Term::Name(_, from)]) => {
                let from = bindings.lane(*from).filter(|&from| from != Type::VOID && from.bits() < ty.lane_bits());
                let narrow = from.and_then(|from| self.unextended(op, value, from));
                bindings.has_lanes(lane, ty) && narrow.is_some_and(|narrow| self.matches(operand, narrow, bindings))
            }
            _ => self.matches_node(term, &self.source(value).clone(), bindings),
        }
    }

    /// The value with lanes of type `lane` that gives this one by `extension`. It may be a constant that fits, or be
    /// extended from something narrower still.
    fn unextended(&mut self, extension: Op, value: Value, lane: Type) -> Option<Value> {
        let inst = self.source(value).clone();
        if self.is_constant(value) {
            let narrow = self.convert(Op::Trunc, value, lane);
            return (self.op(extension, inst.ty, &[narrow]) == value).then_some(narrow);
        }
        let from = self.ty(*inst.args.first()?).lane_bits();
        let fits = if inst.op == extension { from <= lane.bits() } else { inst.op == Op::ZExt && from < lane.bits() };
        fits.then(|| self.resize(inst.op, inst.args[0], lane))
    }
}

impl Emit for Legalizer<'_, '_> {
    fn type_of(&self, value: Value) -> Type {
        self.ty(value)
    }

    fn repeated(&mut self, ty: Type, lane: &[u8]) -> Value {
        if ty.is_vector() {
            return self.function.constant_from_bytes(ty, &lane.repeat(ty.lanes() as usize));
        }
        self.function.constant_from_bytes(ty, lane)
    }

    fn operation(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.op(op, ty, args)
    }

    fn any_extension(&mut self, value: Value, lane: Type) -> Value {
        self.widen(None, value, lane)
    }

    fn permutation(&mut self, [a, b]: [Value; 2], mask: &[i32]) -> Value {
        self.shuffle(a, b, mask)
    }

    fn instruction(&mut self, forms: &'static [Option<u16>], ty: Type, args: &[Value]) -> Value {
        self.expansions.emit_instruction(self, forms, ty, args)
    }
}
