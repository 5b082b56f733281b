//! `pattern` and `condition` entries: which instructions a DAG shape becomes.
//!
//! They are compiled to data, which `src/select` runs; only the arithmetic in brackets becomes code.

#[path = "parts.rs"]
mod parts;

use std::fmt::Write;

use self::parts::Parts;
use crate::instructions::{Bank, Machine, Operand, Role};
use crate::syntax::{Entry, Position, Result};
use crate::term::{Expr, Term};
use crate::vocabulary::{self, TypeName};

pub const KEYWORDS: &[&str] = &["pattern", "condition"];

/// As many as `select::Match` holds.
const MAX_NAMES: usize = 12;
const MAX_ACTIONS: usize = 16;

/// What patterns can name besides the pure operations: the Rust pattern for it, and the number of its operands.
const OTHER_OPS: &[(&str, &str, usize)] = &[
    ("constant", "Op::Const(_) | Op::Bytes(_)", 0),
    ("undef", "Op::Undef", 0),
    ("patched", "Op::Patched(_)", 0),
    ("machine", "Op::Machine(_)", 0),
    ("load", "Op::Load(_)", 1),
    ("store", "Op::Store(_)", 2),
    ("maskedload", "Op::MaskedLoad(_)", 3),
    ("maskedstore", "Op::MaskedStore(_)", 3),
    ("atomic.xchg", "Op::AtomicRmw(RmwOp::Xchg, _)", 2),
    ("atomic.add", "Op::AtomicRmw(RmwOp::Add, _)", 2),
    ("atomic.sub", "Op::AtomicRmw(RmwOp::Sub, _)", 2),
    ("atomic.and", "Op::AtomicRmw(RmwOp::And, _)", 2),
    ("atomic.or", "Op::AtomicRmw(RmwOp::Or, _)", 2),
    ("atomic.xor", "Op::AtomicRmw(RmwOp::Xor, _)", 2),
    ("cmpxchg", "Op::CmpXchg(_)", 3),
    ("fence", "Op::Fence { .. }", 0),
    ("branch", "Op::Branch", 1),
];

#[derive(Clone, Debug)]
pub struct Pattern {
    pub name: String,
    pub position: Position,
    /// A `condition` entry, whose right side ends in a code.
    pub is_condition: bool,
    pub left: Term,
    pub guard: Option<Expr>,
    pub right: Vec<Term>,
}

pub fn read(entries: &[Entry]) -> Result<Vec<Pattern>> {
    let mut patterns = Vec::new();
    for mut entry in entries.iter().filter(|entry| KEYWORDS.iter().any(|word| entry.at(word))).cloned() {
        let is_condition = entry.word()? == "condition";
        let name = entry.word()?;
        entry.expect(":")?;
        let left = Term::parse(&mut entry)?;
        let guard = entry.eat("if").then(|| Expr::parse(&mut entry)).transpose()?;
        entry.expect("=>")?;
        let mut right = vec![Term::parse(&mut entry)?];
        while entry.eat(";") {
            right.push(Term::parse(&mut entry)?);
        }
        entry.finish()?;
        patterns.push(Pattern { name, position: entry.position, is_condition, left, guard, right });
    }
    Ok(patterns)
}

/// An operation's number, and how many operands it has.
fn key(op: &str) -> Option<(usize, usize)> {
    let others = OTHER_OPS.iter().map(|&(name, _, arity)| (name, arity));
    others
        .chain(vocabulary::ops())
        .enumerate()
        .find(|(_, (name, _))| name.eq_ignore_ascii_case(op))
        .map(|(key, (_, arity))| (key, arity))
}

/// `fn key`, which gives an `Op` the number that patterns know it by.
pub fn keys_rust() -> String {
    // A match that looks at nothing but the kind of an operation becomes a table.
    let mut out = String::from("#[inline]\npub(crate) fn key(op: Op) -> u8 {\n");
    let mut plain = String::new();
    out += "if matches!(op, Op::AtomicRmw(..)) {\nreturn match op {\n";
    for (number, (_, rust, _)) in OTHER_OPS.iter().enumerate() {
        let _ = writeln!(if rust.contains("RmwOp") { &mut out } else { &mut plain }, "{rust} => {number},");
    }
    out += &format!("_ => u8::MAX,\n}};\n}}\nmatch op {{\n{plain}");
    for (name, _) in vocabulary::ops() {
        let number = key(if name == "PtrAdd" { "Add" } else { name }).unwrap_or_default().0;
        let _ = writeln!(out, "Op::{name} => {number},");
    }
    let arities: Vec<_> = OTHER_OPS.iter().map(|op| op.2).chain(vocabulary::ops().map(|op| op.1)).collect();
    out + &format!("_ => u8::MAX,\n}}\n}}\nconst ARITIES: &[u8] = &{arities:?};\n")
}

/// The term, and its forms with the operands of commutative operations exchanged. Constants are always on the right.
pub fn commuted(term: &Term) -> Vec<Term> {
    let Term::Node { name, op, shared, ty, args } = term else { return vec![term.clone()] };
    let mut lists = vec![Vec::new()];
    for forms in args.iter().map(commuted) {
        lists = lists
            .iter()
            .flat_map(|list| forms.iter().map(move |form| [&list[..], std::slice::from_ref(form)].concat()))
            .collect();
    }
    if vocabulary::is_commutative(op)
        && let [left, right] = &args[..]
        && (matches!(left, Term::Node { .. }) || matches!(right, Term::Node { .. }))
        && !matches!(right, Term::Constant { .. } | Term::Number(_))
    {
        lists.extend(lists.clone().into_iter().map(|list| vec![list[1].clone(), list[0].clone()]));
    }
    let node = |args| Term::Node { name: name.clone(), op: op.clone(), shared: *shared, ty: ty.clone(), args };
    lists.into_iter().map(node).collect()
}

/// Larger patterns are tried first.
pub fn size(term: &Term) -> usize {
    match term {
        Term::Variable { .. } => 0,
        Term::Constant { .. } => 2,
        Term::Number(_) => 3,
        Term::Node { op, .. } if op == "constant" => 1,
        Term::Node { args, .. } => 4 + args.iter().map(size).sum::<usize>(),
    }
}

/// The key of what the term matches; 255 if it matches anything.
fn root_key(term: &Term) -> usize {
    let op = match term {
        Term::Node { op, .. } => op,
        Term::Constant { .. } | Term::Number(_) => "constant",
        Term::Variable { .. } => "",
    };
    key(op).map_or(255, |(key, _)| key)
}

fn occurrences(term: &Term, wanted: &str) -> usize {
    match term {
        Term::Variable { name, .. } => usize::from(name == wanted),
        Term::Node { args, .. } => args.iter().map(|arg| occurrences(arg, wanted)).sum(),
        _ => 0,
    }
}

/// Turns one form of a pattern into Rust.
struct Compiler<'a> {
    machine: &'a Machine,
    pattern: &'a Pattern,
    parts: &'a mut Parts,
    /// The left side's names, and whether each is a constant.
    names: Vec<(String, bool)>,
    shapes: Vec<String>,
    /// Each instruction of the right side, with the name given to its result.
    actions: Vec<(Option<String>, String)>,
    needs: u64,
    unless: u64,
    /// Whether a number goes into the bits of a form, and so must fit them.
    has_holes: bool,
}

impl Compiler<'_> {
    fn fail<T>(&self, message: String) -> Result<T> {
        self.pattern.position.fail(format!("in `{}`: {message}", self.pattern.name))
    }

    fn ty(&self, name: &Option<String>) -> Result<String> {
        name.as_ref()
            .map_or(Ok("Type::VOID".to_owned()), |name| Ok(TypeName::parse(name, &self.pattern.position)?.rust()))
    }

    fn name(&self, wanted: &str) -> Option<usize> {
        self.names.iter().position(|(name, _)| name == wanted)
    }

    fn bind(&mut self, name: &str, constant: bool) -> usize {
        self.names.push((name.to_owned(), constant));
        self.names.len() - 1
    }

    fn shape(&mut self, term: &Term) -> Result<()> {
        let shape = match term {
            Term::Variable { name, ty } | Term::Constant { name, ty } => match self.name(name) {
                Some(known) => format!("Same({known})"),
                None if matches!(term, Term::Constant { .. }) => {
                    format!("Constant({}, {})", self.bind(name, true), self.ty(ty)?)
                }
                None => format!("Any({}, {})", self.bind(name, false), self.ty(ty)?),
            },
            Term::Number(Expr::Number(number)) if i32::try_from(*number).is_ok() => format!("Number({number})"),
            Term::Number(expr) => format!("Computed({})", self.formula(expr)?),
            Term::Node { op, args, .. }
                if key(op).is_none()
                    && !self.shapes.is_empty()
                    && let Some((row, _)) =
                        self.machine.row(op).filter(|(_, row)| row.inputs().count() == args.len()) =>
            {
                self.shapes.push(format!("Shape::Row {{ row: {row}, arity: {} }}", args.len()));
                return args.iter().try_for_each(|arg| self.shape(arg));
            }
            Term::Node { name, op, shared, ty, args } => {
                let Some((key, _)) = key(op).filter(|&(_, arity)| arity == args.len()) else {
                    return self.fail(format!("there is no operation `{op}` with {} operands", args.len()));
                };
                let name = name.as_ref().map_or("NAMELESS".to_owned(), |name| self.bind(name, false).to_string());
                let node =
                    format!("Shape::Node {{ key: {key}, ty: {}, shared: {shared}, name: {name} }}", self.ty(ty)?);
                self.shapes.push(node);
                return args.iter().try_for_each(|arg| self.shape(arg));
            }
        };
        self.shapes.push(format!("Shape::{shape}"));
        Ok(())
    }

    fn arithmetic(&self, expr: &Expr) -> Result<String> {
        Ok(match expr {
            Expr::Number(number) => format!("({number}i64)"),
            Expr::Name(name) => match self.name(name).filter(|&index| self.names[index].1) {
                Some(index) => format!("m.number({index})"),
                None => return self.fail(format!("`{name}` is no constant of the left side")),
            },
            Expr::Call(function, args) => match (function.as_str(), &args[..]) {
                (
                    "unused" | "order" | "single_thread" | "flushed" | "signals" | "tests" | "constant",
                    [Expr::Name(name)],
                ) if self.name(name).is_some() => {
                    format!("m.{function}({})", self.name(name).unwrap_or_default())
                }
                ("is_pow2" | "ctz", [k]) => format!("math::{function}({})", self.arithmetic(k)?),
                ("fits_signed" | "fits_unsigned" | "low" | "signed", [k, n]) => {
                    format!("math::{function}({}, {})", self.arithmetic(k)?, self.arithmetic(n)?)
                }
                _ => return self.fail(format!("there is no function `{function}` with these arguments")),
            },
            Expr::Unary("-", inner) => format!("{}.wrapping_neg()", self.arithmetic(inner)?),
            Expr::Unary("~", inner) => format!("(!{})", self.arithmetic(inner)?),
            Expr::Unary(_, inner) => format!("i64::from({} == 0)", self.arithmetic(inner)?),
            Expr::Binary(mark, left, right) => {
                let a = self.arithmetic(left)?;
                let b = self.arithmetic(right)?;
                match *mark {
                    "+" => format!("{a}.wrapping_add({b})"),
                    "-" => format!("{a}.wrapping_sub({b})"),
                    "*" => format!("{a}.wrapping_mul({b})"),
                    "/" => format!("{a}.checked_div({b}).unwrap_or(0)"),
                    "%" => format!("{a}.checked_rem({b}).unwrap_or(0)"),
                    "<<" => format!("math::shl({a}, {b})"),
                    ">>" => format!("math::shr({a}, {b})"),
                    "&" | "|" | "^" => format!("({a} {mark} {b})"),
                    "&&" | "||" => format!("i64::from({a} != 0 {mark} {b} != 0)"),
                    _ => format!("i64::from({a} {mark} {b})"),
                }
            }
        })
    }

    /// The `Formula` that computes `expr`.
    fn formula(&mut self, expr: &Expr) -> Result<String> {
        let rust = self.arithmetic(expr)?;
        Ok(self.function(rust))
    }

    fn function(&mut self, body: String) -> String {
        format!("Formula({})", self.parts.formulas.start(vec![format!("|m| {body}")]))
    }

    /// What a term of the right side gives to `operand`, or as the pattern's outcome.
    fn input(&mut self, term: &Term, operand: Option<&Operand>) -> Result<String> {
        let role = operand.map(|operand| operand.role);
        let takes_memory = operand.is_some_and(|operand| operand.memory.is_some());
        Ok(match term {
            Term::Variable { name, ty: None } => {
                if let Some(action) = self.actions.iter().position(|(known, _)| known.as_ref() == Some(name)) {
                    format!("Input::Result({action})")
                } else if let Some(index) = self.name(name) {
                    if role == Some(Role::Number) && !self.names[index].1 {
                        return self.fail(format!("`{name}` must be a constant"));
                    }
                    let once = self.pattern.right.iter().map(|term| occurrences(term, name)).sum::<usize>() == 1;
                    format!("Input::Value {{ name: {index}, once: {once} }}")
                } else if let Some(code) = self.machine.code(name).filter(|_| matches!(role, None | Some(Role::Code))) {
                    format!("Input::Code({code})")
                } else {
                    return self.fail(format!("`{name}` has no meaning here"));
                }
            }
            Term::Number(expr) if role == Some(Role::Number) => format!("Input::Number({})", self.formula(expr)?),
            Term::Node { op, args, .. } if op == "at" && takes_memory => match &args[..] {
                [Term::Variable { name, .. }] if self.name(name).is_some() => {
                    format!("Input::At({})", self.name(name).unwrap_or_default())
                }
                _ => return self.fail("expected `(at NAME)`".to_owned()),
            },
            Term::Node { op, args, .. } if op == "scratch" && args.is_empty() && takes_memory => {
                "Input::Scratch".to_owned()
            }
            Term::Node { op, ty, args, .. } if op == "pool" && takes_memory => match (&args[..], ty) {
                ([Term::Variable { name, .. }], None) if self.name(name).is_some() => {
                    format!("Input::Pool({})", self.name(name).unwrap_or_default())
                }
                ([Term::Number(expr)], Some(_)) => format!("Input::PoolOf({}, {})", self.ty(ty)?, self.formula(expr)?),
                _ => return self.fail("expected `(pool NAME)` or `(pool:TYPE NUMBER)`".to_owned()),
            },
            Term::Node { name, op, args, .. } if !matches!(role, Some(Role::Number | Role::Code)) => {
                let Some((number, row)) = self.machine.row(op).filter(|(_, row)| row.inputs().count() == args.len())
                else {
                    return self.fail(format!("there is no instruction `{op}` with {} inputs", args.len()));
                };
                let class = |operand: Option<&Operand>| {
                    operand.map(|operand| operand.class.map_or(Bank::Int, |class| class.bank))
                };
                if operand.is_some() && class(operand) != class(row.result()) {
                    return self.fail(format!("`{op}` gives no register of the class that is needed"));
                }
                let inputs: Vec<_> = args
                    .iter()
                    .zip(row.inputs())
                    .map(|(arg, operand)| self.input(arg, Some(operand)))
                    .collect::<Result<_>>()?;
                let number_given = args.iter().zip(row.inputs()).find(|(_, operand)| operand.role == Role::Number);
                if let Some((given, _)) = number_given {
                    if !matches!(given, Term::Variable { .. } | Term::Number(_)) {
                        return self.fail(format!("`{op}` takes a number"));
                    }
                    self.has_holes |= self.machine.forms.are_used() && !row.has("custom");
                }
                self.needs |= row.needs;
                self.unless |= row.unless;
                let inputs = self.parts.inputs.span(inputs);
                self.actions.push((name.clone(), format!("Action {{ row: {number}, inputs: {inputs} }}")));
                format!("Input::Result({})", self.actions.len() - 1)
            }
            _ => {
                return self
                    .fail(format!("operand `{}` cannot take this", operand.map_or("result", |operand| &operand.name)));
            }
        })
    }

    fn compile(mut self, left: &Term) -> Result<String> {
        self.shape(left)?;
        let guard = self.pattern.guard.as_ref().map(|guard| self.arithmetic(guard)).transpose()?;
        let mut outcome = String::new();
        for term in &self.pattern.right {
            outcome = self.input(term, None)?;
        }
        let guard = guard.map(|body| self.function(body));
        if self.pattern.is_condition != outcome.starts_with("Input::Code") {
            return self.fail("a condition ends in a code, and a pattern does not".to_owned());
        }
        if self.names.len() > MAX_NAMES || self.actions.len() > MAX_ACTIONS {
            return self.fail(format!("a pattern has at most {MAX_NAMES} names and {MAX_ACTIONS} instructions"));
        }
        let name = self.parts.name(&self.pattern.name);
        let key = root_key(left);
        let shapes = self.parts.shapes.span(self.shapes);
        let guard = guard.map_or("None".to_owned(), |guard| format!("Some({guard})"));
        let actions = self.parts.actions.span(self.actions.into_iter().map(|(_, action)| action).collect());
        let cpus = format!("Cpus {{ needs: Features({:#x}), unless: Features({:#x}) }}", self.needs, self.unless);
        let cpus = self.parts.cpus.start(vec![cpus]);
        Ok(format!(
            "Pattern {{ name: {name}, key: {key}, shapes: {shapes}, guard: {guard}, actions: {actions}, \
             outcome: {outcome}, cpus: {cpus}, has_holes: {} }},\n",
            self.has_holes
        ))
    }
}

/// The tables `PATTERNS` and `CONDITIONS`, each in the order in which it is tried, and their `PARTS`.
pub fn rust(patterns: &[Pattern], machine: &Machine) -> Result<String> {
    let mut sorted: Vec<_> = patterns.iter().collect();
    sorted.sort_by_key(|pattern| (root_key(&pattern.left), std::cmp::Reverse(size(&pattern.left))));
    let mut parts = Parts::default();
    let mut tables = [String::new(), String::new()];
    for pattern in sorted {
        for left in commuted(&pattern.left) {
            let names = Vec::new();
            let shapes = Vec::new();
            let actions = Vec::new();
            let parts = &mut parts;
            let compiler =
                Compiler { machine, pattern, parts, names, shapes, actions, needs: 0, unless: 0, has_holes: false };
            tables[usize::from(pattern.is_condition)] += &compiler.compile(&left)?;
        }
    }
    assert!(tables.iter().all(|table| table.lines().count() <= 1 << 16), "the selector's index counts in 16 bits");
    let [patterns, conditions] = tables;
    let tables =
        format!("static PATTERNS: &[Pattern] = &[\n{patterns}];\nstatic CONDITIONS: &[Pattern] = &[\n{conditions}];\n");
    Ok(tables + &parts.rust())
}
