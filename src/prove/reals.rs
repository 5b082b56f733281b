//! The flags `reassoc`, `arcp` and `contract` let floats be treated as real numbers. So the relaxations that need one
//! are proven of the reals, wherever the left side divides by no zero and takes the root of nothing negative.

use super::solver::{Effort, Script, Verdict, solve};
use crate::ir::{Op, Promises, Type, Value};
use crate::legalize::rules::{Bindings, Emit, FLOAT, RELAXATIONS, Rule, Term};

#[derive(Default)]
struct Reals {
    formulas: Vec<String>,
    unknowns: Vec<String>,
    facts: String,
}

pub fn is_algebraic(rule: &Rule) -> bool {
    rule.promises().intersects(Promises::REASSOCIATE | Promises::RECIPROCAL | Promises::CONTRACT)
}

impl Reals {
    fn add(&mut self, formula: String) -> Value {
        self.formulas.push(formula);
        Value(self.formulas.len() as u32 - 1)
    }

    fn unknown(&mut self) -> String {
        self.unknowns.push(format!("x{}", self.unknowns.len()));
        self.unknowns[self.unknowns.len() - 1].clone()
    }

    fn declare(&mut self, term: &Term, bindings: &mut Bindings) {
        match *term {
            Term::Node(.., operands) => operands.iter().for_each(|operand| self.declare(operand, bindings)),
            Term::Name(name, _) | Term::Constant(name, _) => {
                let unknown = self.unknown();
                bindings.bind(name, self.add(unknown));
            }
            _ => {}
        }
    }
}

impl Emit for Reals {
    fn type_of(&self, _: Value) -> Type {
        Type::F64
    }

    fn repeated(&mut self, _: Type, lane: &[u8]) -> Value {
        self.add(format!("{:?}", f64::from_le_bytes(lane.try_into().unwrap())))
    }

    fn operation(&mut self, op: Op, _: Type, args: &[Value]) -> Value {
        let [a, b, c] = [0, 1, 2].map(|at| args.get(at).map_or("", |arg| &self.formulas[arg.0 as usize]).to_owned());
        let formula = match op {
            Op::FAdd => format!("(+ {a} {b})"),
            Op::FSub | Op::FNeg => format!("(- {a} {b})"),
            Op::FMul => format!("(* {a} {b})"),
            Op::Fma => format!("(+ (* {a} {b}) {c})"),
            Op::FDiv => {
                let quotient = self.unknown();
                self.facts += &format!("(distinct {b} 0.0) (= (* {quotient} {b}) {a})");
                quotient
            }
            Op::Sqrt => {
                let root = self.unknown();
                self.facts += &format!("(>= {root} 0.0) (= (* {root} {root}) {a})");
                root
            }
            _ => panic!("real numbers have no {op:?}"),
        };
        self.add(formula)
    }

    fn any_extension(&mut self, _: Value, _: Type) -> Value {
        unreachable!("real numbers have no bits")
    }

    fn permutation(&mut self, _: [Value; 2], _: &[i32]) -> Value {
        unreachable!("only a target's table moves lanes")
    }

    fn instruction(&mut self, _: &'static [Option<u16>], _: Type, _: &[Value]) -> Value {
        unreachable!("only a target's table names instructions")
    }
}

fn script(rule: &Rule) -> Script {
    let mut reals = Reals::default();
    let mut bindings = Bindings::new(Type::F64);
    bindings.sizes.lanes[FLOAT] = Type::F64;
    reals.declare(&rule.left, &mut bindings);
    let left = bindings.build(&mut reals, &rule.left, Type::F64);
    let right = bindings.build_all(&mut reals, rule.right);
    let [left, right] = [left, right].map(|side| &reals.formulas[side.0 as usize]);
    let unknowns: Vec<&str> = reals.unknowns.iter().map(String::as_str).collect();
    Script::for_numbers("Real", &unknowns, &format!("(=> (and true {}) (= {left} {right}))", reals.facts))
}

#[test]
fn algebraic_relaxations_hold_of_the_reals() {
    let rules: Vec<&Rule> = RELAXATIONS.all.iter().filter(|rule| is_algebraic(rule)).collect();
    let verdicts = solve(Effort::Full, &rules.iter().map(|rule| script(rule)).collect::<Vec<_>>());
    for (rule, verdict) in rules.iter().zip(verdicts) {
        assert_eq!(verdict, Verdict::Proven, "{}: `{}`", rule.position, rule.name);
    }
}

#[test]
fn a_wrong_relaxation_is_refuted() {
    let named = |name: &str| *RELAXATIONS.all.iter().find(|rule| rule.name == name).unwrap();
    let mixed = Rule { left: named("fuse-fadd").left, ..named("fuse-fsub") };
    assert!(matches!(solve(Effort::Full, &[script(&mixed)])[0], Verdict::Refuted(_)));
}
