//! Compiles expansions to the data that `src/legalize/rules.rs` runs. `docs/legality.md` gives their syntax.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::features::Features;
use crate::legality::{capitalized, constant};
use crate::syntax::{Entry, Position, Result};
use crate::term::{Expr, Term};
use crate::vocabulary::{self, TypeName};

/// The two kinds of entry, which differ only in when they are tried.
pub const KEYWORDS: &[&str] = &["expansion", "idiom"];

/// The variables for types of lanes, in the order of `Sizes::lanes`.
const VARIABLES: [&str; 5] = ["R", "T", "U", "W", "F"];
/// The variants of `Hint` that carry no data.
const HINTS: [&str; 7] = ["vector", "register", "registers", "uniform", "constant", "strict", "flushes"];

/// The fast-math flags, and their `Promises`.
const FLAGS: [(&str, &str); 5] = [
    ("reassoc", "REASSOCIATE"),
    ("nnan", "NO_NANS"),
    ("nsz", "NO_SIGNED_ZEROS"),
    ("arcp", "RECIPROCAL"),
    ("contract", "CONTRACT"),
];

/// An expression of type `Rules`. Only a target's table has `features`, and may name instructions or shuffles.
pub fn rust(entries: &[Entry], features: Option<&Features>) -> Result<String> {
    let mut by_root: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for entry in entries {
        let mut compiler = Compiler { position: &entry.position, features, names: Vec::new() };
        let (root, rule) = compiler.rule(&mut entry.clone())?;
        by_root.entry(root).or_default().push(rule);
    }
    let mut all = String::new();
    let mut ranges = String::new();
    let mut start = 0;
    for (root, rules) in by_root {
        _ = writeln!(ranges, "Op::{root} => {start}..{},", start + rules.len());
        start += rules.len();
        all += &rules.concat();
    }
    let imports = "use crate::{ir::*, target::Features, legalize::rules::{*, Term::*}};";
    let rules = format!("Rules {{ all: &[\n{all}], of: |op| match op {{\n{ranges}_ => 0..0 }} }}");
    Ok(format!("{{ #[allow(unused, clippy::all)] {{ {imports}\n{rules} }} }}"))
}

struct Compiler<'a> {
    position: &'a Position,
    features: Option<&'a Features>,
    /// The values that have been named so far. Each is known by its index.
    names: Vec<String>,
}

impl Compiler<'_> {
    /// The variant of `Op` at the root of the left side, and the `Rule`.
    fn rule(&mut self, entry: &mut Entry) -> Result<(&'static str, String)> {
        if !KEYWORDS.iter().any(|keyword| entry.eat(keyword)) {
            return entry.expected(&KEYWORDS.join(" or "));
        }
        let name = entry.word()?;
        let mut hints = String::new();
        while let Some(word) = ["needs", "unless"].into_iter().find(|word| entry.eat(word)) {
            hints += &format!("({}, Hint::{}), ", word == "needs", self.hint(&entry.word()?)?);
        }
        entry.expect(":")?;
        let left = Term::parse(entry)?;
        let Term::Node { op, .. } = &left else { return entry.fail("the left side must be an operation") };
        let pattern = self.left(&left, None)?;
        let mut conditions = String::new();
        while entry.eat("if") {
            conditions += &(self.right(&Term::parse(entry)?)? + ", ");
        }
        entry.expect("=>")?;
        let mut steps = self.right(&Term::parse(entry)?)?;
        while entry.eat(";") {
            steps += &format!(", {}", self.right(&Term::parse(entry)?)?);
        }
        entry.finish()?;
        let rule = format!(
            "Rule {{ name: {name:?}, #[cfg(all(test, feature = \"prove\"))] position: {:?}, hints: &[{hints}], \
             left: {pattern}, conditions: &[{conditions}], right: &[{steps}] }},\n",
            self.position.to_string()
        );
        Ok((self.operation(op, None)?, rule))
    }

    fn hint(&self, word: &str) -> Result<String> {
        match (vocabulary::op(word), self.features) {
            (Some((variant, _)), _) => Ok(format!("Legal(Op::{variant})")),
            _ if let Some((_, promise)) = FLAGS.iter().find(|(flag, _)| *flag == word) => {
                Ok(format!("Promised(Promises::{promise})"))
            }
            _ if HINTS.contains(&word) => Ok(capitalized(word)),
            (_, Some(features)) => Ok(format!("Has(Features({:#x}))", features.set(word, self.position)?)),
            _ => self.position.fail(format!("`{word}` is no operation, nor one of {}", HINTS.join(", "))),
        }
    }

    fn operation(&self, op: &str, operands: Option<usize>) -> Result<&'static str> {
        match vocabulary::op(op) {
            Some((variant, count)) if operands.is_none_or(|given| given == count) => Ok(variant),
            _ => self.position.fail(format!("there is no `{op}` of these operands")),
        }
    }

    fn lane(&self, written: Option<&str>) -> Result<String> {
        let Some(written) = written else { return Ok("Lane::Implied".to_owned()) };
        if let Some(index) = VARIABLES.iter().position(|&variable| variable == written) {
            return Ok(format!("Lane::Variable({index})"));
        }
        match TypeName::parse(written, self.position)? {
            ty if ty.lanes == 0 => Ok(format!("Lane::Fixed({})", ty.rust())),
            _ => self.position.fail("a type in an expansion is that of each lane"),
        }
    }

    fn declare(&mut self, name: &str) -> Result<usize> {
        if self.names.iter().any(|known| known == name) {
            return self.position.fail(format!("`{name}` is taken"));
        }
        self.names.push(name.to_owned());
        Ok(self.names.len() - 1)
    }

    /// Every term of a left side gets a type here, so that what the legalizer matches is what the prover declares.
    fn left(&mut self, term: &Term, inherited: Option<&str>) -> Result<String> {
        let ty = written_type(term).or(inherited);
        let lane = self.lane(ty)?;
        let is_test = matches!(term, Term::Node { op, .. } if vocabulary::is_test(op));
        if ty.is_none() && !is_test {
            return self.position.fail("nothing decides a type on the left side");
        }
        Ok(match term {
            Term::Variable { name, .. } if let Some(index) = self.names.iter().position(|known| known == name) => {
                format!("Same({index})")
            }
            Term::Variable { name, .. } => format!("Name({}, {lane})", self.declare(name)?),
            Term::Constant { name, .. } => format!("Constant({}, {lane})", self.declare(name)?),
            Term::Number(number) => format!("Number({})", self.formula(number)?),
            Term::Node { op, args, shared, .. } => {
                let has_own_type = is_test || vocabulary::is_conversion(op);
                let operand_type = if has_own_type { args.iter().find_map(written_type) } else { ty };
                let operands = args.iter().map(|arg| self.left(arg, operand_type)).collect::<Result<Vec<_>>>()?;
                let node =
                    format!("Node(Op::{}, {lane}, &[{}])", self.operation(op, Some(args.len()))?, operands.join(", "));
                match (op.as_str(), &args[..]) {
                    _ if !shared => node,
                    ("zext" | "sext", [Term::Variable { .. }]) => format!("Fitting(&{node})"),
                    _ => return self.position.fail("only the extension of a name takes a `*`"),
                }
            }
        })
    }

    fn right(&mut self, term: &Term) -> Result<String> {
        let (name, op, args) = match term {
            Term::Variable { name, .. } | Term::Constant { name, .. } => {
                let Some(index) = self.names.iter().position(|known| known == name) else {
                    return self.position.fail(format!("there is no `{name}`"));
                };
                return Ok(format!("Name({index}, Lane::Implied)"));
            }
            Term::Number(Expr::Call(function, args)) if function == "bits" || function == "power" => {
                let formulas = args.iter().map(|arg| self.formula(arg)).collect::<Result<Vec<_>>>()?;
                return Ok(format!("{}({})", capitalized(function), formulas.join(", ")));
            }
            Term::Number(number) => return Ok(format!("Number({})", self.formula(number)?)),
            Term::Node { name, op, args, .. } => (name, op.as_str(), &args[..]),
        };
        let lane = self.lane(written_type(term))?;
        let node = match (op, args) {
            ("select", [Term::Number(test), arms @ ..]) => {
                format!("Choice({}, &[{}])", self.formula(test)?, self.list(arms)?)
            }
            ("each", [Term::Number(number)]) => format!("Each({lane}, {})", self.formula(number)?),
            ("anyext", [value]) => format!("AnyExtend({lane}, &{})", self.right(value)?),
            ("shuffle", [Term::Number(length), Term::Number(source), operands @ ..]) if self.features.is_some() => {
                format!("Shuffle({}, {}, &[{}])", self.formula(length)?, self.formula(source)?, self.list(operands)?)
            }
            _ if self.features.is_some() && vocabulary::op(op).is_none() => {
                format!("Instruction(form::{}, &[{}])", constant(op), self.list(args)?)
            }
            _ => format!("Node(Op::{}, {lane}, &[{}])", self.operation(op, Some(args.len()))?, self.list(args)?),
        };
        Ok(match name {
            Some(name) => format!("Named({}, &{node})", self.declare(name)?),
            None => node,
        })
    }

    fn list(&mut self, terms: &[Term]) -> Result<String> {
        Ok(terms.iter().map(|term| self.right(term)).collect::<Result<Vec<_>>>()?.join(", "))
    }

    fn formula(&self, expr: &Expr) -> Result<String> {
        Ok(format!("|sizes| {}", self.number(expr)?))
    }

    /// Rust of type `i64`.
    fn number(&self, expr: &Expr) -> Result<String> {
        let variable = |name: &str| match VARIABLES.iter().position(|&variable| variable == name) {
            Some(index) => Ok(format!("sizes.lanes[{index}]")),
            None => self.position.fail(format!("brackets hold only {}, n and i", VARIABLES.join(", "))),
        };
        Ok(match expr {
            Expr::Number(number) => format!("({number}_i64)"),
            Expr::Name(name) if name == "n" => "i64::from(sizes.length)".to_owned(),
            Expr::Name(name) if name == "i" => "i64::from(sizes.lane_number)".to_owned(),
            Expr::Name(name) => format!("i64::from({}.bits())", variable(name)?),
            Expr::Call(function, args) => match (function.as_str(), &args[..]) {
                ("precision", [Expr::Name(name)]) => format!("i64::from(precision({}))", variable(name)?),
                ("is_pow2", [number]) => format!("i64::from({}.count_ones() == 1)", self.number(number)?),
                _ => return self.position.fail(format!("there is no `{function}` of these operands")),
            },
            Expr::Unary("!", a) => format!("i64::from({} == 0)", self.number(a)?),
            Expr::Unary(mark, a) => format!("({}{})", mark.replace('~', "!"), self.number(a)?),
            Expr::Binary(mark, a, b) => match (*mark, self.number(a)?, self.number(b)?) {
                ("&&" | "||", a, b) => format!("i64::from({a} != 0 {mark} {b} != 0)"),
                ("==" | "!=" | "<" | "<=" | ">" | ">=", a, b) => format!("i64::from({a} {mark} {b})"),
                (_, a, b) => format!("({a} {mark} {b})"),
            },
        })
    }
}

fn written_type(term: &Term) -> Option<&str> {
    match term {
        Term::Variable { ty, .. } | Term::Constant { ty, .. } | Term::Node { ty, .. } => ty.as_deref(),
        Term::Number(_) => None,
    }
}
