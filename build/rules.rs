//! Reads the value rules, and compiles them to matching code. `docs/combiner.md` gives their syntax.
//!
//! Every term gets a type here, once, so the compiler and the prover cannot disagree about what a rule says.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use crate::syntax::{Entry, Position, Result};
use crate::term::{Expr, Term};
use crate::vocabulary::{self, TypeName, is_conversion, is_test};

/// What a target can turn off, as `RuleKinds` lists them.
const KINDS: [&str; 5] = ["mask", "compare", "reassociate", "select", "divide"];
/// The functions of numbers, with the number of their operands.
const FUNCTIONS: [(&str, usize); 6] = [("mask", 1), ("low", 2), ("is_pow2", 1), ("ctz", 1), ("clz", 1), ("ult", 2)];
/// The functions that tell what is known of a named value.
const FACTS: [&str; 3] = ["maybe", "ones", "signs"];

pub struct Rule {
    pub name: String,
    pub position: Position,
    pub kind: Option<String>,
    /// Whether its right side only competes with its left.
    pub is_rival: bool,
    /// `scalar` or `vector`, if it is only for those.
    pub only: Option<&'static str>,
    /// The names of the type variables, which in brackets stand for their widths. Unnamed ones are empty.
    pub types: Vec<String>,
    pub left: Typed,
    pub condition: Option<Expr>,
    pub right: Typed,
}

#[derive(Clone, PartialEq, Debug)]
pub enum Ty {
    /// An index into `Rule::types`: any scalar integer of at most 64 bits, or a pointer.
    Variable(usize),
    Fixed(TypeName),
}

pub struct Typed {
    pub ty: Ty,
    pub shape: Shape,
}

pub enum Shape {
    Variable(String),
    Constant(String),
    Number(Expr),
    Node { name: Option<String>, op: String, args: Vec<Typed> },
}

pub fn parse(entries: &[Entry]) -> Result<Vec<Rule>> {
    let mut names = BTreeSet::new();
    let read = |entry: &Entry| {
        let rule = parse_rule(&mut entry.clone())?;
        if names.insert(rule.name.clone()) { Ok(rule) } else { entry.fail(format!("`{}` is taken", rule.name)) }
    };
    entries.iter().map(read).collect()
}

fn parse_rule(entry: &mut Entry) -> Result<Rule> {
    let is_rival = entry.eat("rival");
    if !is_rival {
        entry.expect("rule")?;
    }
    let name = entry.word()?;
    let only = ["scalar", "vector"].into_iter().find(|word| entry.eat(word));
    let kind = entry.eat("kind").then(|| entry.word()).transpose()?;
    if kind.as_ref().is_some_and(|kind| !KINDS.contains(&kind.as_str())) {
        return entry.fail(format!("the kinds are {}", KINDS.join(", ")));
    }
    entry.expect(":")?;
    let left = Term::parse(entry)?;
    let condition = entry.eat("if").then(|| Expr::parse(entry)).transpose()?;
    entry.expect("=>")?;
    let right = Term::parse(entry)?;
    entry.finish()?;

    let mut inference = Inference { position: &entry.position, slots: Vec::new(), names: BTreeMap::new() };
    let root = inference.slot(None);
    let mut left = inference.term(&left, root)?;
    let mut right = inference.term(&right, root)?;
    let mut variables = Vec::new();
    inference.resolve(&mut left, &mut variables);
    let matched = variables.len();
    inference.resolve(&mut right, &mut variables);
    if variables.len() > matched {
        return entry.fail("the left side does not decide every type of the right side");
    }
    let name_of = |&slot: &usize| inference.slots[slot].1.clone().unwrap_or_default();
    let types = variables.iter().map(name_of).collect();
    Ok(Rule { name, position: entry.position.clone(), kind, is_rival, only, types, left, condition, right })
}

/// Finds the terms that must have one type. Until `resolve`, a `Ty::Variable` is an index into `slots`.
struct Inference<'a> {
    position: &'a Position,
    /// The slot that each was united with, and its type as written.
    slots: Vec<(usize, Option<String>)>,
    /// The slots of values and of type variables.
    names: BTreeMap<String, usize>,
}

fn is_type_variable(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_uppercase())
}

impl Inference<'_> {
    fn slot(&mut self, written: Option<&str>) -> usize {
        self.slots.push((self.slots.len(), written.map(str::to_owned)));
        self.slots.len() - 1
    }

    fn find(&self, mut slot: usize) -> usize {
        while self.slots[slot].0 != slot {
            slot = self.slots[slot].0;
        }
        slot
    }

    fn unite(&mut self, a: usize, b: usize) -> Result<()> {
        let a = self.find(a);
        let b = self.find(b);
        match (&self.slots[a].1, &self.slots[b].1) {
            (Some(one), Some(other)) if one != other => {
                return self.position.fail(format!("one value cannot be both `{one}` and `{other}`"));
            }
            (Some(_), _) => self.slots[b].0 = a,
            _ => self.slots[a].0 = b,
        }
        Ok(())
    }

    fn name(&mut self, name: &str, slot: usize) -> Result<()> {
        let known = *self.names.entry(name.to_owned()).or_insert(slot);
        self.unite(known, slot)
    }

    fn annotate(&mut self, slot: usize, ty: Option<&str>) -> Result<()> {
        let Some(ty) = ty else { return Ok(()) };
        let written = self.slot(Some(ty));
        if is_type_variable(ty) {
            self.name(ty, written)?;
        } else if TypeName::parse(ty, self.position)?.lanes > 0 {
            return self.position.fail("a type in a value rule is that of each lane");
        }
        self.unite(slot, written)
    }

    fn term(&mut self, term: &Term, slot: usize) -> Result<Typed> {
        let (name, ty, shape) = match term {
            Term::Variable { name, ty } => (Some(name), ty, Shape::Variable(name.clone())),
            Term::Constant { name, ty } => (Some(name), ty, Shape::Constant(name.clone())),
            Term::Number(number) => (None, &None, Shape::Number(number.clone())),
            Term::Node { name, op, ty, args, .. } => {
                let slots = self.operands(op, slot)?;
                if slots.len() != args.len() {
                    return self.position.fail(format!("`{op}` has {} operands", slots.len()));
                }
                let args = args.iter().zip(slots).map(|(arg, slot)| self.term(arg, slot)).collect::<Result<_>>()?;
                (name.as_ref(), ty, Shape::Node { name: name.clone(), op: op.clone(), args })
            }
        };
        self.annotate(slot, ty.as_deref())?;
        if let Some(name) = name {
            self.name(name, slot)?;
        }
        Ok(Typed { ty: Ty::Variable(slot), shape })
    }

    /// The slots of an operation's operands, given that of its result.
    fn operands(&mut self, op: &str, result: usize) -> Result<Vec<usize>> {
        let barred = ["opaque", "addrspacecast", "fptosi", "fptoui", "splat", "extractlane", "insertlane"];
        let Some((_, count)) = vocabulary::op(op) else {
            return self.position.fail(format!("`{op}` is no operation that a value rule can use"));
        };
        if barred.contains(&op) {
            return self.position.fail(format!("`{op}` is no operation that a value rule can use"));
        }
        Ok(match op {
            "select" => vec![self.slot(Some("i1")), result, result],
            "ptradd" => vec![result, self.slot(Some("i64"))],
            _ if is_test(op) => {
                self.annotate(result, Some("i1"))?;
                vec![self.slot(None); 2]
            }
            _ if is_conversion(op) => vec![self.slot(None)],
            _ => vec![result; count],
        })
    }

    fn resolve(&self, term: &mut Typed, variables: &mut Vec<usize>) {
        if let Ty::Variable(slot) = term.ty {
            let slot = self.find(slot);
            let fixed = self.slots[slot].1.as_ref().and_then(|ty| TypeName::parse(ty, self.position).ok());
            if fixed.is_none() && !variables.contains(&slot) {
                variables.push(slot);
            }
            term.ty =
                fixed.map_or(Ty::Variable(variables.iter().take_while(|&&known| known != slot).count()), Ty::Fixed);
        }
        if let Shape::Node { args, .. } = &mut term.shape {
            args.iter_mut().for_each(|arg| self.resolve(arg, variables));
        }
    }
}

/// `RULES`; `rewrite`, which applies the first rule that matches a node; `rivals`, which offers all that do; and the
/// same two for vectors. Those have code of their own, so that scalars pay nothing for their loops over lanes.
pub fn rust(entries: &[Entry]) -> Result<String> {
    let rules = parse(entries)?;
    let names: Vec<_> = rules.iter().map(|rule| &rule.name).collect();
    let mut out = format!("pub(super) const RULES: &[&str] = &{names:?};\n");
    let for_scalars = rules.iter().filter(|rule| rule.only != Some("vector"));
    let shared = rules.iter().filter(|rule| rule.only.is_none() && !has_pointers(&rule.left));
    let for_vectors = rules.iter().filter(|rule| rule.only == Some("vector")).chain(shared);
    for (name, is_rival) in [("rewrite", false), ("rivals", true)] {
        let is_wanted = |rule: &&Rule| rule.is_rival == is_rival;
        out += &dispatch(name, false, for_scalars.clone().filter(is_wanted))?;
        out += &dispatch(&format!("vector_{name}"), true, for_vectors.clone().filter(is_wanted))?;
    }
    let left_side = |rule: &Rule| format!("({}, {})", rule.only == Some("vector"), shape(&rule.left));
    let shapes: Vec<_> = rules.iter().map(left_side).collect();
    _ = writeln!(out, "#[cfg(test)]\npub(super) const LEFT_SIDES: &[(bool, Shape)] = &[{}];", shapes.join(",\n"));
    Ok(out)
}

fn has_pointers(term: &Typed) -> bool {
    matches!(&term.ty, Ty::Fixed(fixed) if fixed.kind == "ptr")
        || matches!(&term.shape, Shape::Node { op, args, .. } if op == "ptradd" || args.iter().any(has_pointers))
}

/// A function that tries on a node those of some rules that have its operation at their root.
fn dispatch<'a>(name: &str, on_vectors: bool, rules: impl Iterator<Item = &'a Rule>) -> Result<String> {
    let mut by_root: BTreeMap<&str, String> = BTreeMap::new();
    for rule in rules {
        let Shape::Node { op, args, .. } = &rule.left.shape else {
            return rule.position.fail("the left side must be an operation");
        };
        let mut matcher = Matcher::new(rule, on_vectors);
        matcher.check_type(&rule.left.ty, "node.ty");
        matcher.operands(op, args, "node")?;
        *by_root.entry(op).or_default() += &matcher.finish()?;
    }
    let mut out = format!("pub(super) fn {name}(g: &mut Graph, node: Node) -> Option<Id> {{\nmatch node.op {{\n");
    by_root.keys().for_each(|op| _ = writeln!(out, "Op::{} => {name}_{op}(g, node),", variant(op)));
    out += "_ => None,\n}\n}\n";
    for (op, body) in by_root {
        out += "#[allow(clippy::collapsible_if, reason = \"each test of a rule is a line\")]\n";
        _ = writeln!(out, "fn {name}_{op}(g: &mut Graph, node: Node) -> Option<Id> {{\n{body}None\n}}");
    }
    Ok(out)
}

/// A term as data, from which the tests make instances of its rule.
fn shape(term: &Typed) -> String {
    let ty = match &term.ty {
        Ty::Variable(index) => format!("Err({index})"),
        Ty::Fixed(fixed) => format!("Ok({})", fixed.rust()),
    };
    match &term.shape {
        Shape::Variable(name) => format!("Shape::Variable({ty}, {name:?})"),
        Shape::Constant(name) => format!("Shape::Constant({ty}, {name:?})"),
        Shape::Number(Expr::Number(number)) => format!("Shape::Number({ty}, {number})"),
        Shape::Number(_) => format!("Shape::Constant({ty}, \"\")"),
        Shape::Node { op, args, .. } => {
            format!(
                "Shape::Node({ty}, Op::{}, &[{}])",
                variant(op),
                args.iter().map(shape).collect::<Vec<_>>().join(", ")
            )
        }
    }
}

fn variant(op: &str) -> &'static str {
    vocabulary::op(op).map_or("", |(variant, _)| variant)
}

/// Writes one rule as nested loops and tests, with the right side innermost.
struct Matcher<'a> {
    rule: &'a Rule,
    on_vectors: bool,
    code: String,
    open: usize,
    /// Whether an operation below the root has been asked for.
    has_descended: bool,
    /// The Rust for the class of each name, and whether it is a constant.
    values: BTreeMap<&'a str, (String, bool)>,
    bound_types: BTreeSet<usize>,
    /// The numbers of the left side, which may use any name and so are compared last.
    numbers: Vec<(String, &'a Expr)>,
}

impl<'a> Matcher<'a> {
    fn new(rule: &'a Rule, on_vectors: bool) -> Self {
        let code = format!("// {}\n", rule.name);
        let (values, bound_types, numbers) = Default::default();
        Matcher { rule, on_vectors, code, open: 0, has_descended: false, values, bound_types, numbers }
    }

    /// All vectors of a rule are as long as its root.
    fn fixed(&self, lane: &TypeName) -> String {
        if self.on_vectors { format!("node.ty.with_lane({})", lane.rust()) } else { lane.rust() }
    }

    fn require_constant(&mut self, class: &str) {
        let test = if self.on_vectors { "is_vector_constant(g, " } else { "g.is_constant(" };
        self.open(format!("if {test}{class})"));
    }

    /// Goes on if a test holds, of each lane if there are lanes.
    fn require(&mut self, test: &str) {
        self.open(if self.on_vectors { format!("if lanes(node).all(|_lane| {test})") } else { format!("if {test}") });
    }

    fn open(&mut self, head: String) {
        _ = writeln!(self.code, "{head} {{");
        self.open += 1;
    }

    fn check_type(&mut self, ty: &Ty, found: &str) {
        self.open(match ty {
            Ty::Variable(index) if self.bound_types.contains(index) => format!("if {found} == t{index}"),
            Ty::Variable(index) if self.on_vectors => format!("if let Some(t{index}) = words({found}, node.ty)"),
            Ty::Variable(index) => format!("if let Some(t{index}) = word({found})"),
            Ty::Fixed(fixed) => format!("if {found} == {}", self.fixed(fixed)),
        });
        if let Ty::Variable(index) = ty {
            self.bound_types.insert(*index);
        }
    }

    fn operands(&mut self, op: &str, args: &'a [Typed], node: &str) -> Result<()> {
        let list = format!("a{}", self.open);
        // A constant is always the right operand.
        let is_constant = |arg: &Typed| matches!(arg.shape, Shape::Constant(_) | Shape::Number(_));
        let is_variable = |arg: &Typed| matches!(arg.shape, Shape::Variable(_));
        let repeats = matches!(args, [Typed { shape: Shape::Variable(a), .. }, Typed { shape: Shape::Variable(b), .. }]
            if a == b);
        if vocabulary::is_commutative(op) && !is_constant(&args[1]) && !repeats {
            let is_hot = node == "node" && !self.on_vectors && !self.rule.is_rival;
            let orders = if is_hot { format!("{node}.both_ways()") } else { format!("BothWays::of({node})") };
            self.open(format!("for {list} in {orders}"));
        } else {
            self.open(format!("{{ let {list} = {node}.args;"));
            self.open += 1;
        }
        // Constants are the cheapest to test for.
        let mut order: Vec<_> = args.iter().enumerate().collect();
        order.sort_by_key(|(_, arg)| (!is_constant(arg), is_variable(arg)));
        for (index, arg) in order {
            self.operand(arg, format!("{list}[{index}]"))?;
        }
        // A vector's condition may also be a scalar, or a mask of wider lanes.
        if is_test(op) || is_conversion(op) || op == "select" && self.on_vectors {
            self.check_type(&args[0].ty, &format!("type_of(g, {list}[0])"));
        }
        Ok(())
    }

    fn operand(&mut self, term: &'a Typed, class: String) -> Result<()> {
        match &term.shape {
            Shape::Variable(name) => self.bind(name, class, false),
            Shape::Constant(name) => {
                self.require_constant(&class);
                self.bind(name, class, true);
            }
            Shape::Number(number) => {
                self.require_constant(&class);
                self.numbers.push((class, number));
            }
            Shape::Node { name, op, args } => {
                let node = format!("n{}", self.open);
                // Most rules fail at the first operation below their root, so that test is made without a call.
                if !self.has_descended && !self.on_vectors {
                    self.open(format!("if g.may_have({class}, Op::{})", variant(op)));
                }
                self.has_descended = true;
                self.open(format!("for {node} in forms_of(g, {class}, Op::{})", variant(op)));
                if let Some(name) = name {
                    self.bind(name, class, false);
                }
                self.operands(op, args, &node)?;
            }
        }
        Ok(())
    }

    fn bind(&mut self, name: &'a str, class: String, constant: bool) {
        match self.values.get_mut(name) {
            Some((known, is_constant)) => {
                *is_constant |= constant;
                let test = format!("if {known} == {class}");
                self.open(test);
            }
            None => _ = self.values.insert(name, (class, constant)),
        }
    }

    fn finish(mut self) -> Result<String> {
        for (class, number) in std::mem::take(&mut self.numbers) {
            let test = if self.on_vectors { "has_lane" } else { "is_number" };
            let lane = if self.on_vectors { "_lane, " } else { "" };
            self.require(&format!("{test}(g, {class}, {lane}{})", self.number(number)?));
        }
        if let Some(condition) = &self.rule.condition {
            self.require(&format!("{} != 0", self.number(condition)?));
        }
        let kind = self.rule.kind.as_ref().map_or("empty()".to_owned(), |kind| kind.to_ascii_uppercase());
        self.open(format!("if allows(g, {:?}, RuleKinds::{kind})", self.rule.name));
        _ = writeln!(self.code, "count(g, {:?});", self.rule.name);
        let result = self.build(&self.rule.right)?;
        let closing = "}".repeat(self.open);
        let mut code = if self.rule.is_rival {
            // Building it may have changed the forms that the loops are going through.
            format!("'rule: {{\n{}let rival = {result};\ng.offer(rival);\nbreak 'rule;\n{closing}}}\n", self.code)
        } else {
            format!("{}return Some({result});\n{closing}\n", self.code)
        };
        for name in self.bound_types.iter().map(|index| format!("t{index}")) {
            if code.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| *word == name).count() == 1 {
                code = code.replace(&format!("Some({name})"), &format!("Some(_{name})"));
            }
        }
        Ok(code)
    }

    /// The Rust that adds a term of the right side.
    fn build(&self, term: &Typed) -> Result<String> {
        let ty = match &term.ty {
            Ty::Variable(index) => format!("t{index}"),
            Ty::Fixed(fixed) => self.fixed(fixed),
        };
        Ok(match &term.shape {
            Shape::Variable(name) | Shape::Constant(name) => self.value(name)?.0.clone(),
            Shape::Number(number) if self.on_vectors => {
                let each = self.number(number)?;
                let graph = if each.contains("(g, ") { "g" } else { "_" };
                format!("vector(g, {ty}, &|{graph}, _lane| {each})")
            }
            Shape::Number(number) => format!("{{ let k = {}; constant(g, {ty}, k) }}", self.number(number)?),
            Shape::Node { op, args, .. } => {
                let args = args.iter().map(|arg| self.build(arg)).collect::<Result<Vec<_>>>()?;
                format!("{{ let args = [{}]; operation(g, Op::{}, {ty}, &args) }}", args.join(", "), variant(op))
            }
        })
    }

    fn value(&self, name: &str) -> Result<&(String, bool)> {
        self.values.get(name).map_or_else(|| self.rule.position.fail(format!("the left side has no `{name}`")), Ok)
    }

    /// Rust of type `i64`. It is a call or a literal, so it needs no parentheses.
    fn number(&self, expr: &Expr) -> Result<String> {
        let fail = |message: String| self.rule.position.fail(message);
        Ok(match expr {
            Expr::Number(number) => format!("{number}_i64"),
            Expr::Name(name) => match self.rule.types.iter().position(|known| known == name) {
                Some(index) => format!("i64::from(t{index}.lane_bits())"),
                None if self.value(name)?.1 && self.on_vectors => format!("lane(g, {}, _lane)", self.value(name)?.0),
                None if self.value(name)?.1 => format!("signed(g, {})", self.value(name)?.0),
                None => return fail(format!("`{name}` is no constant")),
            },
            Expr::Call(function, args) => match &args[..] {
                [Expr::Name(name)] if FACTS.contains(&function.as_str()) => {
                    format!("{function}(g, {})", self.value(name)?.0)
                }
                _ if FUNCTIONS.contains(&(function.as_str(), args.len())) => {
                    let args = args.iter().map(|arg| self.number(arg)).collect::<Result<Vec<_>>>()?;
                    format!("{function}({})", args.join(", "))
                }
                _ => return fail(format!("there is no `{function}` of these operands")),
            },
            Expr::Unary("-", a) => format!("i64::wrapping_neg({})", self.number(a)?),
            Expr::Unary("~", a) => format!("Not::not({})", self.number(a)?),
            Expr::Unary(_, a) => format!("i64::from({} == 0)", self.number(a)?),
            Expr::Binary(mark, a, b) => {
                let a = self.number(a)?;
                let b = self.number(b)?;
                match *mark {
                    "+" => format!("i64::wrapping_add({a}, {b})"),
                    "-" => format!("i64::wrapping_sub({a}, {b})"),
                    "*" => format!("i64::wrapping_mul({a}, {b})"),
                    "<<" => format!("shl({a}, {b})"),
                    ">>" => format!("shr({a}, {b})"),
                    "&" => format!("BitAnd::bitand({a}, {b})"),
                    "|" => format!("BitOr::bitor({a}, {b})"),
                    "^" => format!("BitXor::bitxor({a}, {b})"),
                    "&&" | "||" => format!("i64::from({a} != 0 {mark} {b} != 0)"),
                    "/" | "%" => return fail(format!("value rules have no `{mark}`")),
                    _ => format!("i64::from({a} {mark} {b})"),
                }
            }
        })
    }
}
