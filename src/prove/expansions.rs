//! Each expansion gives the value of its left side.
//!
//! The legalizer's own code builds both sides, here as formulas. An expansion that treats all lanes alike is proven for
//! one lane, one with bitcasts for the widest of its lanes, and any other on vectors of 128 and of 256 bits.

use super::meaning::{self, Value};
use super::memory::Memory;
use super::obligation::{Case, Obligation, discharge_all};
use super::rows::{self, in_register, register_bits};
use super::solver::{Bv, Query};
use super::tables::instructions::{Machine, Operand, Row, SHARED_ROWS};
use crate::ir::{self, Op, Promises, Type};
use crate::legalize::rules::{self, Bindings, Emit, FLOAT, Lane, RESULT, Rule, Rules, Term, WIDE};

/// The widths that are left once types are legal, and an odd one.
const WIDTHS: &[u32] = &[1, 7, 8, 16, 32, 64];
const LANE_WIDTHS: &[u32] = &[8, 16, 32, 64];
/// The narrow and the wide type of a promotion. The last takes the solver too long for a high product or a quotient.
const PROMOTED: [(u32, u32); 4] = [(1, 8), (7, 8), (8, 16), (16, 32)];
const FLOATS: [Type; 2] = [Type::F32, Type::F64];

#[derive(Default)]
struct Formulas<'a> {
    machine: Option<&'a Machine>,
    query: Query,
    values: Vec<Value>,
    constants: Vec<Bv>,
    /// When the last operation has a specified result, if it does not always.
    specified: Option<Bv>,
    /// Whether a term has been met that no function can hold.
    is_ill_typed: bool,
}

impl Formulas<'_> {
    fn add(&mut self, ty: Type, bits: Bv) -> ir::Value {
        self.values.push(Value { ty, bits: self.query.share(bits) });
        ir::Value(self.values.len() as u32 - 1)
    }

    fn get(&self, value: ir::Value) -> Value {
        self.values[value.0 as usize].clone()
    }

    /// Gives each name of a left side an unknown with this many lanes.
    fn declare(&mut self, term: &Term, length: u32, bindings: &mut Bindings) {
        match *term {
            Term::Node(op, lane, operands) => {
                // A conversion to its own type is in no function, though a right side may ask for one.
                if let (Op::ZExt | Op::SExt | Op::Trunc, [Term::Name(_, from) | Term::Node(_, from, _)]) =
                    (op, operands)
                {
                    self.is_ill_typed |= bindings.lane(lane) == bindings.lane(*from);
                }
                operands.iter().for_each(|it| self.declare(it, if op == Op::Splat { 0 } else { length }, bindings));
            }
            Term::Fitting(extension) => self.declare(extension, length, bindings),
            Term::Name(name, lane) | Term::Constant(name, lane) => {
                let ty = bindings.lane(lane).expect("each name of a left side has a type").by(length);
                let bits = self.query.unknown(&format!("name{name}"), ty.bits());
                if matches!(term, Term::Constant(..)) && ty.lanes() == 1 {
                    self.constants.push(bits.clone());
                }
                bindings.bind(name, self.add(ty, bits));
            }
            _ => {}
        }
    }
}

impl Emit for Formulas<'_> {
    fn type_of(&self, value: ir::Value) -> Type {
        self.get(value).ty
    }

    fn repeated(&mut self, ty: Type, lane: &[u8]) -> ir::Value {
        self.add(ty, Value::splat(ty, &Bv::bytes(ty.lane_bits(), lane)).bits)
    }

    fn operation(&mut self, op: Op, ty: Type, args: &[ir::Value]) -> ir::Value {
        let name = format!("{op:?}").to_lowercase();
        let args: Vec<Value> = args.iter().map(|&arg| self.get(arg)).collect();
        let types: Vec<Type> = args.iter().map(|arg| arg.ty).collect();
        let checked = if meaning::is_test(&name) { ty.with_lane(Type::I1) } else { ty };
        self.is_ill_typed |= !ir::verify::fits(op, checked, &types);
        if self.is_ill_typed {
            return self.add(ty, Bv::number(ty.bits(), 0));
        }
        let value = meaning::apply(&mut self.query, &name, ty, &args).expect("the operation has a formula");
        self.specified = Some(meaning::is_specified(&mut self.query, &name, ty, &args)).filter(|it| *it != Bv::TRUE);
        let bits = match &self.specified {
            Some(specified) => specified.choose(&value.bits, &self.query.unknown("", ty.bits())),
            None => value.bits,
        };
        self.add(ty, bits)
    }

    fn any_extension(&mut self, value: ir::Value, lane: Type) -> ir::Value {
        let bits = self.get(value).bits;
        let wide = in_register(&mut self.query, &bits, lane.bits());
        self.add(lane, wide)
    }

    fn permutation(&mut self, operands: [ir::Value; 2], mask: &[i32]) -> ir::Value {
        let operands = operands.map(|operand| self.get(operand));
        let ty = operands[0].ty;
        let lanes = mask.iter().map(|&at| operands[at as usize / ty.lanes() as usize].lane(at as u32 % ty.lanes()));
        self.add(ty.by(mask.len() as u32), Bv::join(lanes))
    }

    /// The first form that is wide enough stands for the others, whose meaning is the same entry.
    fn instruction(&mut self, forms: &'static [Option<u16>], ty: Type, args: &[ir::Value]) -> ir::Value {
        let rows = &self.machine.expect("only a target names instructions").rows;
        let fits = |row: &&Row| row.result().and_then(|it| it.class).is_some_and(|it| it.bits == ty.bits());
        let row = forms.iter().flatten().map(|&number| &rows[usize::from(number) - SHARED_ROWS]).find(fits);
        let row = row.expect("the instruction has a form of this size");
        let input = |(operand, &arg): (&Operand, &ir::Value)| match operand.class {
            Some(_) => in_register(&mut self.query, &self.values[arg.0 as usize].bits, register_bits(operand)),
            None => self.values[arg.0 as usize].bits.resize(64, false),
        };
        let inputs: Vec<Bv> = row.inputs().zip(args).map(input).collect();
        let mut memory = Memory::holding(&mut self.query, 0, &[0]);
        let effects = rows::effects(&mut self.query, &mut memory, row, &inputs, &rows::Flags::new()).unwrap();
        let (result, _) = effects.results.values().next().expect("the instruction has a meaning");
        self.add(ty, result.bits.slice(0, ty.bits()))
    }
}

/// The claim with these types for the variables, unless the rule does not apply at them. `size` is that of the result
/// in bits, or 0 for one lane.
fn case(rule: &Rule, lanes: [Type; 5], size: u32, machine: Option<&Machine>) -> Option<Case> {
    let Term::Node(op, root, operands) = rule.left else { unreachable!("a left side is an operation") };
    let lane = match root {
        Lane::Implied => lanes[RESULT],
        Lane::Fixed(ty) => ty,
        Lane::Variable(index) => lanes[index],
    };
    let length = if machine.is_some() { (size / lane.bits()).max(1) } else { 0 };
    let mut bindings = Bindings::new(lane.by(length));
    bindings.sizes.lanes[RESULT + 1..].copy_from_slice(&lanes[RESULT + 1..]);
    let mut out = Formulas { machine, ..Formulas::default() };
    out.declare(&rule.left, length, &mut bindings);
    let left = bindings.build(&mut out, &Term::Node(op, Lane::Fixed(lane), operands), lane);
    if out.is_ill_typed {
        return None;
    }
    if let Some(specified) = out.specified.take() {
        out.query.assume(&specified);
    }
    let promises = rule.promises();
    if promises.contains(Promises::NO_NANS) {
        out.values.iter().for_each(|value| out.query.assume(&value.is_nan().not()));
    }
    for condition in rule.conditions {
        match condition {
            Term::Number(formula) if formula(&bindings.sizes) == 0 => return None,
            Term::Number(_) => {}
            _ => {
                let truth = bindings.build(&mut out, condition, Type::I1);
                out.query.assume(&out.get(truth).bits.not().is_zero());
            }
        }
    }
    let right = bindings.build_all(&mut out, rule.right);
    let [left, right] = [left, right].map(|value| out.get(value));
    let claim = match op {
        _ if out.is_ill_typed || left.ty != right.ty => Bv::number(1, 0),
        // Of two zeros, these may give either.
        _ if matches!(op, Op::MinNum | Op::MaxNum) || promises.contains(Promises::NO_SIGNED_ZEROS) => {
            let are_zeros = left.bits.or(&right.bits).slice(0, left.ty.bits() - 1).is_zero();
            left.same_number(&right).or(&are_zeros)
        }
        _ if meaning::picks_nan(&format!("{op:?}").to_lowercase()) => left.same_number(&right),
        _ => left.bits.equals(&right.bits),
    };
    let others = lanes[RESULT + 1..].iter().filter(|&&ty| ty != Type::VOID && ty != lane).map(Type::to_string);
    let result = if size == 0 { lane.to_string() } else { format!("v{length}{lane}") };
    let label = [result].into_iter().chain(others).collect::<Vec<_>>().join(",");
    Some(Case { label, query: out.query, claim, constants: out.constants })
}

fn any_term(term: &Term, test: &impl Fn(&Term) -> bool) -> bool {
    let inner = match *term {
        Term::Node(.., operands) | Term::Instruction(_, operands) => operands,
        Term::Choice(_, operands) | Term::Shuffle(.., operands) => operands,
        Term::Named(_, inner) | Term::AnyExtend(_, inner) | Term::Fitting(inner) => std::slice::from_ref(inner),
        _ => &[],
    };
    test(term) || inner.iter().any(|inner| any_term(inner, test))
}

fn obligation(rule: &Rule, table: &Rules, machine: Option<&Machine>) -> Obligation {
    let is_promotion = std::ptr::eq(table, &rules::PROMOTIONS);
    let is_idiom = std::ptr::eq(table, &rules::IDIOMS);
    let mut choices = vec![[Type::VOID; 5]];
    for index in RESULT..=FLOAT {
        let lane = if index == RESULT { Lane::Implied } else { Lane::Variable(index) };
        let has_it = |term: &Term| matches!(*term, Term::Name(_, it) | Term::Constant(_, it) | Term::Node(_, it, _) if it == lane);
        let ints = |widths: &[u32]| widths.iter().map(|&bits| (Type::int(bits), Type::VOID)).collect();
        let types: Vec<(Type, Type)> = match index {
            _ if !any_term(&rule.left, &has_it) => continue,
            // A test of vectors gives lanes of `i1`, or wider ones of all ones or all zeros.
            RESULT => ints(&[1, 2]),
            // The solver cannot follow the digits of a longer sum or product through a change of signs.
            FLOAT if !rule.promises().is_empty() => vec![(Type::F16, Type::VOID)],
            FLOAT => FLOATS.map(|ty| (ty, Type::VOID)).to_vec(),
            _ if is_promotion => {
                let is_hard = matches!(rule.left, Term::Node(op, ..) if op.may_trap() || matches!(op, Op::UMulHi | Op::SMulHi | Op::UMulO | Op::SMulO));
                let pairs = &PROMOTED[..PROMOTED.len() - usize::from(is_hard)];
                pairs.iter().map(|&(narrow, wide)| (Type::int(narrow), Type::int(wide))).collect()
            }
            // An idiom's `U` is what its lanes have been widened to.
            _ if is_idiom && index == WIDE - 1 => ints(&[16, 32, 64, 128]),
            _ => ints(if machine.is_some() || is_idiom { LANE_WIDTHS } else { WIDTHS }),
        };
        let choose = |mut lanes: [Type; 5], &(ty, wide): &(Type, Type)| {
            lanes[index] = ty;
            if wide != Type::VOID {
                lanes[WIDE] = wide;
            }
            lanes
        };
        choices = choices.iter().flat_map(|&lanes| types.iter().map(move |it| choose(lanes, it))).collect();
    }
    let makes = |test: &dyn Fn(&Term) -> bool| machine.is_some() && rule.right.iter().any(|step| any_term(step, &test));
    // A bitcast joins only the lanes that lie in one of the wider.
    let casts_to =
        |&bits: &u32| makes(&|term| matches!(term, Term::Node(Op::Bitcast, Lane::Fixed(ty), _) if ty.bits() == bits));
    let widest = [LANE_WIDTHS.iter().copied().rfind(casts_to).unwrap_or(0)];
    let moves_lanes = makes(&|term| matches!(term, Term::Shuffle(..) | Term::Instruction(..) | Term::Each(..)));
    let sizes: &[u32] = if moves_lanes { &[128, 256] } else { &widest };
    let cases =
        choices.iter().flat_map(|&lanes| sizes.iter().filter_map(move |&size| case(rule, lanes, size, machine)));
    Obligation::new(rule.name, rule.position, Ok(cases.collect()))
}

fn prove(subject: &str, rules: &Rules, machine: Option<&Machine>) {
    discharge_all(subject, rules.all.iter().map(|rule| obligation(rule, rules, machine)).collect());
}

#[test]
fn shared_expansions_are_right() {
    prove("expansion", &rules::SHARED, None);
}

#[test]
fn shared_idioms_are_right() {
    prove("idiom", &rules::IDIOMS, None);
}

#[test]
#[cfg(feature = "x86-64")]
fn x86_64_idioms_are_right() {
    use crate::legalize::Idioms;
    prove("x86_64-idiom", crate::targets::x86_64::X86.rules(), Some(&super::machine("x86_64")));
}

#[test]
fn exact_relaxations_are_right() {
    let exact = rules::RELAXATIONS.all.iter().filter(|rule| !super::reals::is_algebraic(rule));
    discharge_all("relaxation", exact.map(|rule| obligation(rule, &rules::RELAXATIONS, None)).collect());
}

#[test]
fn promotions_are_right() {
    prove("promotion", &rules::PROMOTIONS, None);
}

#[test]
#[cfg(feature = "x86-64")]
fn x86_64_expansions_are_right() {
    use crate::legalize::Expansions;
    prove("x86_64-expansion", crate::targets::x86_64::X86.rules(), Some(&super::machine("x86_64")));
}

#[test]
fn wrong_expansions_are_refuted() {
    let named = |rules: &Rules, name: &str| *rules.all.iter().find(|rule| rule.name == name).unwrap();
    for (rules, left, right) in [
        (&rules::SHARED, "umin", "smin"),
        (&rules::SHARED, "minimum", "minnum"),
        (&rules::SHARED, "fptouisat", "fptoui"),
        (&rules::PROMOTIONS, "ashr", "lshr"),
    ] {
        let mixed = Rule { left: named(rules, left).left, ..named(rules, right) };
        let outcome = obligation(&mixed, rules, None).discharge();
        assert!(outcome.as_ref().is_err_and(|error| error.starts_with("wrong at")), "{left}: {outcome:?}");
    }
}
