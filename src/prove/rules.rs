//! Each value rule gives the same bits on both sides, at every choice of widths and for every fact that may be known.

use std::collections::BTreeMap;

use super::arithmetic::{Scope, evaluate};
use super::meaning::{self, Value};
use super::obligation::{Case, Obligation, discharge, discharge_all};
use super::solver::{Bv, Query};
use super::tables::rules::{self, Rule, Shape, Ty, Typed};
use super::{entries, lemmas, type_of};
use crate::ir::Type;

/// The integers that are left once types are legal.
const WIDTHS: [u32; 5] = [1, 8, 16, 32, 64];

/// A rule at one choice of widths.
struct Instance<'a> {
    rule: &'a Rule,
    widths: &'a [u32],
    query: Query,
    values: BTreeMap<&'a str, Value>,
    facts: BTreeMap<(String, String), Bv>,
    constants: Vec<Bv>,
}

impl Scope for Instance<'_> {
    const SHIFTS_WRAP: bool = true;

    fn shifts_multiply(&self) -> bool {
        self.has("mul") && self.has("shl")
    }

    fn query(&mut self) -> &mut Query {
        &mut self.query
    }

    fn name(&mut self, name: &str) -> Result<Bv, String> {
        match self.rule.types.iter().position(|known| known == name) {
            Some(index) => Ok(Bv::number(64, self.widths[index].into())),
            None => Ok(self.values.get(name).ok_or(format!("there is no `{name}`"))?.bits.resize(64, true)),
        }
    }

    fn fact(&mut self, function: &str, name: &str) -> Option<Bv> {
        let bits = self.values.get(name).filter(|_| matches!(function, "maybe" | "ones" | "signs"))?.bits.clone();
        let fact = self.facts.entry((function.into(), name.into())).or_insert_with(|| {
            let fact = self.query.unknown(&format!("{function}-{name}"), bits.width);
            self.query.assume(&match function {
                "maybe" => bits.and(&fact.not()).is_zero(),
                "ones" => fact.and(&bits.not()).is_zero(),
                _ => {
                    let width = bits.like(bits.width.into());
                    let spare = fact.op("sub", &fact.like(1));
                    spare.is("ult", &width).and(&bits.op("shl", &spare).op("ashr", &spare).equals(&bits))
                }
            });
            fact.resize(64, false)
        });
        Some(fact.clone())
    }
}

impl<'a> Instance<'a> {
    /// Whether either side has the operation.
    fn has(&self, wanted: &str) -> bool {
        fn holds(term: &Typed, wanted: &str) -> bool {
            matches!(&term.shape, Shape::Node { op, args, .. } if op == wanted || args.iter().any(|arg| holds(arg, wanted)))
        }
        holds(&self.rule.left, wanted) || holds(&self.rule.right, wanted)
    }

    /// An operation, in the spelling that suits the rest of the rule.
    fn apply(&mut self, op: &str, ty: Type, args: &[Value]) -> Option<Value> {
        if op == "shl" && (self.has("udiv") || self.has("urem")) {
            self.constants.push(lemmas::count_of(&args[1].bits));
        }
        let is_respelled = match op {
            "shl" => self.shifts_multiply(),
            "urem" => self.has("udiv"),
            "srem" => self.has("sdiv"),
            _ => op == "umulhi",
        };
        if is_respelled {
            lemmas::respell(&mut self.query, op, args)
        } else {
            meaning::apply(&mut self.query, op, ty, args)
        }
    }

    fn ty(&self, term: &Typed) -> Type {
        match &term.ty {
            Ty::Variable(index) => Type::int(self.widths[*index]),
            Ty::Fixed(name) => type_of(name),
        }
    }

    /// Whether such a term can be in a function.
    fn is_well_typed(&self, term: &Typed) -> bool {
        let Shape::Node { op, args, .. } = &term.shape else { return true };
        let to = self.ty(term).bits();
        let from = self.ty(&args[0]).bits();
        let fits = match op.as_str() {
            "trunc" => to < from,
            "zext" | "sext" => to > from,
            "bswap" => to >= 16,
            "bitcast" | "ptradd" | "ptrtoint" | "inttoptr" => to == from && (op == "bitcast" || to == 64),
            _ => true,
        };
        fits && args.iter().all(|arg| self.is_well_typed(arg))
    }

    /// Gives each name of the left side an unknown, since a number there may use a name that comes after it.
    fn declare(&mut self, term: &'a Typed) {
        let name = match &term.shape {
            Shape::Variable(name) | Shape::Constant(name) => Some(name),
            Shape::Number(_) => None,
            Shape::Node { name, args, .. } => {
                args.iter().for_each(|arg| self.declare(arg));
                name.as_ref()
            }
        };
        if let Some(name) = name.filter(|name| !self.values.contains_key(name.as_str())) {
            let ty = self.ty(term);
            let value = Value::unknown(&mut self.query, name, ty);
            self.constants.extend(matches!(term.shape, Shape::Constant(_)).then(|| value.bits.clone()));
            self.values.insert(name, value);
        }
    }

    fn value(&mut self, term: &Typed) -> Result<Value, String> {
        let ty = self.ty(term);
        match &term.shape {
            Shape::Variable(name) | Shape::Constant(name) => Ok(self.values[name.as_str()].clone()),
            Shape::Number(number) => Ok(Value::splat(ty, &evaluate(self, number)?)),
            Shape::Node { name, op, args } => {
                let args = args.iter().map(|arg| self.value(arg)).collect::<Result<Vec<_>, _>>()?;
                let value = self.apply(op, ty, &args).ok_or(format!("`{op}` has no formula"))?;
                if let Some(named) = name.as_ref().and_then(|name| self.values.get(name.as_str())) {
                    self.query.assume(&named.bits.equals(&value.bits));
                }
                Ok(value)
            }
        }
    }

    fn case(mut self) -> Result<Case, String> {
        let rule = self.rule;
        self.declare(&rule.left);
        let left = self.value(&rule.left)?;
        if let Some(condition) = &rule.condition {
            let holds = evaluate(&mut self, condition)?.is_zero().not();
            self.query.assume(&holds);
        }
        // Where the right side cannot be built, the condition must be false.
        let claim = match self.is_well_typed(&rule.right) {
            true if matches!(&rule.left.shape, Shape::Node { op, .. } if meaning::picks_nan(op)) => {
                left.same_number(&self.value(&rule.right)?)
            }
            true => left.bits.equals(&self.value(&rule.right)?.bits),
            false => Bv::number(1, 0),
        };
        let widths: Vec<String> = self.widths.iter().map(|width| format!("i{width}")).collect();
        let label = if widths.is_empty() { left.ty.to_string() } else { widths.join(",") };
        Ok(Case { label, query: self.query, claim, constants: self.constants })
    }
}

fn obligation(rule: &Rule) -> Obligation {
    let choices = rule.types.iter().fold(vec![Vec::new()], |choices, _| {
        choices.iter().flat_map(|choice| WIDTHS.map(|width| [&choice[..], &[width]].concat())).collect()
    });
    let instances = choices.iter().map(|widths| {
        let (values, facts) = Default::default();
        Instance { rule, widths, query: Query::default(), values, facts, constants: Vec::new() }
    });
    let cases = instances.filter(|instance| instance.is_well_typed(&rule.left)).map(Instance::case).collect();
    Obligation::new(&rule.name, &rule.position, cases)
}

#[test]
fn value_rules_are_right() {
    discharge_all("rule", rules::parse(&entries("src/combine/rules")).unwrap().iter().map(obligation).collect());
}

#[test]
fn wrong_rules_are_refuted() {
    for (rule, complaint) in [
        ("(udiv x x) => 1", "wrong at i1 for x.1 = #b0"),
        ("(shl (shl x #j) #k) => (shl x [j + k])", "wrong at i8"),
        ("(and x #k) if [ones(x) & ~k == 0] => x", "wrong at i1"),
        ("(trunc (zext x)) => (trunc x)", "wrong at"),
        ("(fadd:f32 x 0) => x", "wrong at float for x.1 = #x80000000"),
        ("(mul:T (shl x #j) #k) if [T == 8] => (mul x [k << j])", "wrong at i8"),
        ("(urem x y) => (sub x (mul (udiv y x) y))", "wrong at i8"),
        ("(umulhi:T x y) if [clz(maybe(x)) + clz(maybe(y)) >= 127 - T] => 0", "wrong at i8"),
        ("(add:T x #k) if [T > 64] => x", "it can never apply"),
    ] {
        let rules =
            rules::parse(&super::tables::syntax::parse("test", &format!("rule test: {rule}")).unwrap()).unwrap();
        let outcome = obligation(&rules[0]).discharge();
        assert!(outcome.as_ref().is_err_and(|error| error.starts_with(complaint)), "{rule}: {outcome:?}");
    }
}

#[test]
#[should_panic(expected = "test:1: `too-bold`: wrong at i1 for x.1 = #b0")]
fn a_wrong_rule_fails_with_its_name() {
    let entries = super::tables::syntax::parse("test", "rule too-bold: (udiv x x) => 1").unwrap();
    let rules = rules::parse(&entries).unwrap();
    discharge("test", None, rules.iter().map(obligation).collect());
}
