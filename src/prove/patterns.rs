//! Each selection pattern computes its left side, whatever the registers hold above its narrow values.
//!
//! The right side runs on symbolic registers, flags and memory. It must leave the left side's value and memory, and
//! touch no other bytes. Each instruction of a vector pattern must have a meaning.

use std::collections::BTreeMap;

use super::arithmetic::evaluate;
use super::meaning::Value;
use super::memory::Memory;
use super::obligation::{Case, Obligation, discharge_all};
use super::rows::{self, Flags, in_register, register_bits};
use super::solver::{Bv, Query};
use super::tables::instructions::{Flags as FlagsColumn, Machine, Operand, Role};
use super::tables::patterns::{self, Pattern};
use super::tables::term::{Expr, Term};
use super::terms::{ILL_TYPED, Result, Terms, UNDECIDED, parse_type};
use crate::ir::Type;

const INTEGERS: [Type; 5] = [Type::I1, Type::I8, Type::I16, Type::I32, Type::I64];
const FLOATS: [Type; 3] = [Type::F32, Type::F64, Type::F80];
/// No table can spell this name.
const UNDEFINED: &str = "the undefined";

/// Runs a right side.
struct Run<'a> {
    machine: &'a Machine,
    terms: Terms<'a>,
    flags: Flags,
    /// The register of each name.
    registers: BTreeMap<String, Bv>,
    /// The addresses of pooled constants, and their bits.
    pool: Vec<(Bv, Bv)>,
    /// The frame's scratch slot, at address 0 of a memory of its own.
    scratch: Memory,
    /// An instruction that gave a result and has no meaning.
    unexplained: Option<String>,
}

/// The width of the whole register that holds a value.
fn register_width(ty: Type) -> u32 {
    match ty.is_vector() {
        true if ty.lane() == Type::I1 => rows::MASK_BITS,
        false if !ty.is_float() => 64,
        false if ty == Type::F80 => ty.bits(),
        _ => rows::VECTOR_BITS,
    }
}

fn mentions(term: &Term, test: &impl Fn(Option<&str>, Option<&String>) -> bool) -> bool {
    match term {
        Term::Node { op, ty, args, .. } => test(Some(op), ty.as_ref()) || args.iter().any(|arg| mentions(arg, test)),
        Term::Variable { ty, .. } | Term::Constant { ty, .. } => test(None, ty.as_ref()),
        Term::Number(_) => false,
    }
}

impl Run<'_> {
    fn value(&self, name: &str) -> Result<Value> {
        self.terms.values.get(name).cloned().ok_or(format!("there is no `{name}`"))
    }

    fn register(&mut self, name: &str) -> Result<Bv> {
        if !self.registers.contains_key(name) {
            let Value { ty, bits } = self.value(name)?;
            let bits = if ty == Type::I1 { bits.resize(8, false) } else { bits };
            self.registers.insert(name.into(), in_register(self.terms.query, &bits, register_width(ty)));
        }
        Ok(self.registers[name].clone())
    }

    /// What a term gives to an operand, or without one, the pattern's outcome.
    fn input(&mut self, term: &Term, operand: Option<&Operand>) -> Result<Bv> {
        match (term, operand.map(|operand| operand.role)) {
            // It gets no name, so that a meaning can see which number it is.
            (&Term::Number(Expr::Number(number)), _) => Ok(Bv::number(64, number)),
            (Term::Number(number), _) => evaluate(&mut self.terms, number),
            (Term::Variable { name, .. }, Some(Role::Number)) => Ok(self.value(name)?.lane(0).resize(64, true)),
            (Term::Variable { name, .. }, _) if let Some(code) = self.machine.code(name) => {
                rows::holds(self.terms.query, &self.machine.codes[code], &self.flags)
            }
            (Term::Variable { name, .. }, Some(Role::Code)) => {
                // Some `condition` entry sets the flags, and is proven by itself.
                self.flags = rows::unknown_flags(self.terms.query);
                Ok(self.value(name)?.bits)
            }
            (Term::Variable { name, .. }, _) => self.register(name),
            (Term::Node { op, .. }, _) if op == "scratch" => Ok(Bv::number(64, 0)),
            (Term::Node { op, ty, args, .. }, _) if op == "pool" || op == "at" => {
                let operand = operand.ok_or("an address is no outcome")?;
                let loaded = match (op.as_str(), operand.role) {
                    ("at", Role::Address) => return self.input(&args[0], None),
                    ("at", _) => {
                        let address = self.input(&args[0], None)?;
                        self.terms.memory.read(self.terms.query, &address, operand.memory.unwrap_or(0), &Bv::TRUE)
                    }
                    _ => self.terms.value(&args[0], ty.as_deref().map(parse_type))?.bits,
                };
                if operand.role != Role::Address {
                    return Ok(in_register(self.terms.query, &loaded, register_bits(operand)));
                }
                let address = self.terms.query.unknown("", 64);
                self.pool.push((address.clone(), loaded));
                Ok(address)
            }
            (Term::Node { name, op, args, .. }, _) => {
                let result = self.instruction(op, args)?;
                self.registers.extend(name.clone().map(|name| (name, result.clone())));
                Ok(result)
            }
            (Term::Constant { .. }, _) => Err("a constant cannot be declared on the right side".into()),
        }
    }

    /// The register of the first result, or for a branch whether it is taken.
    fn instruction(&mut self, name: &str, args: &[Term]) -> Result<Bv> {
        let (_, row) = self.machine.row(name).ok_or(format!("there is no `{name}`"))?;
        let mut inputs = Vec::new();
        // Other inputs are made first, so the flags that a code reads are the last ones set.
        let mut order: Vec<_> = args.iter().zip(row.inputs()).enumerate().collect();
        order.sort_by_key(|(_, (_, operand))| operand.role == Role::Code);
        for (index, (arg, operand)) in order {
            let input = self.input(arg, Some(operand))?;
            if operand.class.is_some() && input.width != register_bits(operand) {
                return Err(format!("operand `{}` of `{name}` gets a register of the wrong class", operand.name));
            }
            inputs.push((index, input));
        }
        inputs.sort_by_key(|(index, _)| *index);
        let inputs: Vec<Bv> = inputs.into_iter().map(|(_, input)| input).collect();

        // The pool is a memory of its own, which the left side knows nothing of.
        let mut pool = Memory::unknown(self.terms.query);
        let memory = match self.pool.pop() {
            Some((address, bits)) => {
                pool.write(&address, &bits, &Bv::TRUE);
                &mut pool
            }
            None if args.iter().any(|arg| matches!(arg, Term::Node { op, .. } if op == "scratch")) => &mut self.scratch,
            None => &mut *self.terms.memory,
        };
        let effects = rows::effects(self.terms.query, memory, row, &inputs, &self.flags)?;
        self.terms.specified = self.terms.specified.and(&effects.specified);
        self.flags = rows::unknown_flags(self.terms.query).into_iter().chain(effects.flags).collect();
        let value = effects.results.values().next().map(|(value, _)| value);
        if row.means.is_empty() && !matches!(row.flags, FlagsColumn::Of(_)) {
            self.unexplained = Some(name.into());
        }
        Ok(match (row.result(), row.inputs().position(|operand| operand.role == Role::Code)) {
            (Some(result), _) => rows::result_register(self.terms.query, result, value),
            // A jump that compares for itself asks its code of its own flags.
            (None, Some(code)) if row.has("branch") && matches!(row.flags, FlagsColumn::Of(_)) => {
                self.input(&args[code], row.inputs().nth(code))?
            }
            (None, Some(code)) if row.has("branch") => inputs[code].clone(),
            (None, _) => value.filter(|_| row.has("branch")).map_or(Bv::TRUE, |taken| taken.bits.clone()),
        })
    }
}

/// The term with each instruction in it replaced by what that means, which must be a term without lanes of its own.
fn by_meanings(machine: &Machine, term: &Term) -> Term {
    let Term::Node { op, args, .. } = term else { return term.clone() };
    match machine.row(op).filter(|_| super::tables::vocabulary::op(op).is_none() && op.contains('.')) {
        Some((_, row)) => {
            let inputs: Vec<_> = row.inputs().map(|operand| &operand.name).zip(args).collect();
            with_operands(&row.means[0].1, &inputs)
        }
        None => with_args(term, |arg| by_meanings(machine, arg)),
    }
}

fn with_operands(term: &Term, inputs: &[(&String, &Term)]) -> Term {
    match term {
        Term::Variable { name, .. } if let Some(&(_, input)) = inputs.iter().find(|it| it.0 == name) => input.clone(),
        _ => with_args(term, |arg| with_operands(arg, inputs)),
    }
}

fn with_args(term: &Term, change: impl Fn(&Term) -> Term) -> Term {
    let mut term = term.clone();
    if let Term::Node { args, .. } = &mut term {
        *args = args.iter().map(change).collect();
    }
    term
}

/// The left side with a name for its operand that is undefined, if it has one. That has the type of the result.
fn name_undefined(left: &Term) -> Term {
    let Term::Node { ty, .. } = left else { return left.clone() };
    with_args(left, |arg| match arg {
        Term::Node { op, .. } if op == "undef" => Term::Variable { name: UNDEFINED.into(), ty: ty.clone() },
        _ => arg.clone(),
    })
}

/// The claim with `free_type` for the values that the left side does not type, and an instruction that lacks a meaning.
fn case(machine: &Machine, pattern: &Pattern, free_type: Option<Type>) -> Result<(Case, Option<String>)> {
    let mut query = Query::default();
    let mut original = Memory::unknown(&mut query);
    let mut memory = original.clone();
    let mut left = Terms::new(&mut query, &mut original);
    left.free_type = free_type;
    let wanted =
        left.value(&name_undefined(&by_meanings(machine, &pattern.left)), pattern.is_condition.then_some(Type::I1))?;
    let applies = pattern.guard.as_ref().map_or(Ok(Bv::TRUE), |guard| evaluate(&mut left, guard))?.is_zero().not();
    let Terms { values, facts, constants, specified, .. } = left;
    query.assume(&applies.and(&specified));

    let flags = rows::unknown_flags(&mut query);
    let scratch = Memory::unknown(&mut query);
    let terms = Terms { values, ..Terms::new(&mut query, &mut memory) };
    let mut run =
        Run { machine, terms, flags, registers: BTreeMap::new(), pool: Vec::new(), scratch, unexplained: None };
    let outcome = pattern.right.iter().try_fold(Bv::TRUE, |_, term| run.input(term, None))?;
    let unexplained = match &pattern.left {
        Term::Node { op, .. } if op == "undef" => None,
        _ => run.unexplained,
    };
    let Terms { values, specified, .. } = run.terms;
    // The right side may choose an undefined operand. If any choice suits it, its own result does.
    if let Some(Value { ty, bits }) = values.get(UNDEFINED) {
        query.assume(&bits.equals(&outcome.slice(0, ty.bits())));
    }

    let is_unused = |name: &String| facts.get(&("unused".to_owned(), name.clone())).cloned();
    let claim = match &pattern.left {
        Term::Node { op, .. } if op.ends_with("store") || op == "fence" => Bv::TRUE,
        Term::Node { name: Some(name), .. } if outcome.width == 1 && wanted.ty != Type::I1 => {
            is_unused(name).ok_or("the right side gives no value")?
        }
        _ if outcome.width == 1 => outcome.equals(&wanted.bits),
        _ if outcome.width != register_width(wanted.ty) => return Err("the result has the wrong class".into()),
        // Any value will do, but a truth value is still a byte that is 0 or 1.
        Term::Node { op, .. } if op == "undef" && wanted.ty == Type::I1 => outcome.slice(1, 7).is_zero(),
        Term::Node { op, .. } if op == "undef" => Bv::TRUE,
        _ if wanted.ty == Type::I1 => outcome.slice(0, 8).equals(&wanted.bits.resize(8, false)),
        left if rows::picks_nan(left) => {
            wanted.same_number(&Value { ty: wanted.ty, bits: outcome.slice(0, wanted.ty.bits()) })
        }
        _ => outcome.slice(0, wanted.ty.bits()).equals(&wanted.bits),
    };
    let claim = Bv::all([claim, specified, memory.can_replace(&mut query, &original)]);
    Ok((Case { constants, ..Case::new(free_type.unwrap_or(wanted.ty), query, claim) }, unexplained))
}

pub fn obligation(machine: &Machine, pattern: &Pattern) -> Obligation {
    let is_vector = mentions(&pattern.left, &|_, ty| ty.is_some_and(|ty| ty.starts_with('v')));
    let is_float = mentions(&pattern.left, &|op, _| op.is_some_and(|op| op.starts_with("fo") || op.starts_with("fu")));
    let is_bitcast = matches!(&pattern.left, Term::Node { op, .. } if op == "bitcast");
    let cases = match case(machine, pattern, None) {
        // A register's bits stay as they are under another type.
        Err(error) if error == UNDECIDED && is_bitcast => {
            let bits = Terms::new(&mut Query::default(), &mut Memory::unknown(&mut Query::default()))
                .own_type(&pattern.left)
                .expect("a bitcast states its type")
                .bits();
            case(machine, pattern, Some(Type::I8.by(bits / 8))).map(|case| vec![case])
        }
        Err(error) if error == UNDECIDED => {
            let types = if is_float { &FLOATS[..] } else { &INTEGERS[..] };
            let cases = types.iter().map(|&ty| case(machine, pattern, Some(ty)));
            cases.filter(|case| !case.as_ref().is_err_and(|error| error == ILL_TYPED)).collect()
        }
        only => only.map(|case| vec![case]),
    };
    let explained = |(case, unexplained)| match unexplained {
        Some(row) if is_vector => Err(format!("`{row}` has no meaning")),
        _ => Ok(case),
    };
    let cases = cases.and_then(|cases| cases.into_iter().map(explained).collect());
    Obligation::new(&pattern.name, &pattern.position, cases)
}

fn prove_patterns(target: &str) {
    let machine = super::machine(target);
    let entries = super::entries(&format!("targets/{target}/tables"));
    let obligations = patterns::read(&entries).unwrap().iter().map(|it| obligation(&machine, it)).collect();
    discharge_all(&format!("{target}-pattern"), obligations);
}

#[test]
fn x86_64_patterns_are_right() {
    prove_patterns("x86_64");
}

#[test]
fn aarch64_patterns_are_right() {
    prove_patterns("aarch64");
}

#[test]
fn bpf_patterns_are_right() {
    prove_patterns("bpf");
}

#[test]
fn wrong_patterns_are_refuted() {
    let machine = super::machine("x86_64");
    for text in [
        "pattern garbage-above: (lshr:i16 x 3) => (lshr32_i x 3)",
        "pattern wide-number: (add:i64 x #k) => (add64_i x k)",
        "pattern wide-read: (load:i8 a) => (load32 a)",
        "pattern no-truth: (trunc:i1 x:i8) => x",
        "pattern stale-flags: (umin:i32 x y) => (cmp32 x y); (cmov32 (add32_i x 0) y A)",
        "pattern other-test: (folt:v4i32 x:v4f32 y) => (cmpps.sse x y 2)",
        "pattern other-lane: (insertlane:v4f32 (undef) x:f32 1) => x",
        "condition unordered: (folt x:f64 y) => (ucomisd x y); B",
    ] {
        let patterns = patterns::read(&super::tables::syntax::parse("test", text).unwrap()).unwrap();
        let outcome = obligation(&machine, &patterns[0]).discharge();
        assert!(outcome.as_ref().is_err_and(|error| error.starts_with("wrong at")), "{text}: {outcome:?}");
    }
}
