//! The value of a term from a target's tables: a pattern's left side, or an instruction's meaning.
//!
//! Such terms leave most types out. A term has its written type, or else that which its user expects, or else that of
//! an operand.

use std::collections::BTreeMap;

use super::arithmetic::{Scope, evaluate};
use super::meaning::{self, Value};
use super::memory::Memory;
use super::solver::{Bv, Query};
use super::tables::syntax::Position;
use super::tables::term::Term;
use super::tables::vocabulary::TypeName;
use crate::ir::Type;

pub type Result<T> = std::result::Result<T, String>;

pub struct Terms<'a> {
    pub query: &'a mut Query,
    pub memory: &'a mut Memory,
    /// An operand of an instruction is bits, of which each use takes what its type needs.
    pub operands: BTreeMap<String, Bv>,
    /// The names of a pattern. One that is met for the first time becomes an unknown.
    pub values: BTreeMap<String, Value>,
    /// The unknowns that stand for `unused(n)` and its kin.
    pub facts: BTreeMap<(String, String), Bv>,
    pub constants: Vec<Bv>,
    /// The type of a value that nothing decides.
    pub free_type: Option<Type>,
    /// Whether every operation so far has a specified result, and none has trapped.
    pub specified: Bv,
}

/// What `Terms::value` fails with if it needs `free_type`.
pub const UNDECIDED: &str = "nothing decides a type";
/// What it fails with if no function can hold the term.
pub const ILL_TYPED: &str = "an extension narrows, or a truncation widens";

pub fn parse_type(name: &str) -> Type {
    super::type_of(&TypeName::parse(name, &Position { file: "a term".into(), line: 1 }).unwrap())
}

fn is_conversion(op: &str) -> bool {
    op.starts_with("fpto") || ["tofp", "ext", "trunc", "bitcast"].iter().any(|end| op.ends_with(end))
}

impl Scope for Terms<'_> {
    const SHIFTS_WRAP: bool = false;

    fn query(&mut self) -> &mut Query {
        self.query
    }

    fn name(&mut self, name: &str) -> Result<Bv> {
        match (self.values.get(name), self.operands.get(name)) {
            (Some(value), _) => Ok(value.lane(0).resize(64, true)),
            (_, Some(bits)) => Ok(bits.resize(64, false)),
            _ => Err(format!("there is no `{name}`")),
        }
    }

    fn fact(&mut self, function: &str, name: &str) -> Option<Bv> {
        let width = match function {
            "unused" | "tests" | "constant" | "single_thread" | "flushed" | "signals" => 1,
            "order" | "align" => 32,
            _ => return None,
        };
        let fact = self.facts.entry((function.into(), name.into()));
        Some(fact.or_insert_with(|| self.query.unknown(function, width)).resize(64, false))
    }
}

impl<'a> Terms<'a> {
    pub fn new(query: &'a mut Query, memory: &'a mut Memory) -> Terms<'a> {
        let (operands, values, facts, constants) = Default::default();
        Terms { query, memory, operands, values, facts, constants, free_type: None, specified: Bv::TRUE }
    }

    /// The type that a term has without a user.
    pub fn own_type(&self, term: &Term) -> Option<Type> {
        match term {
            Term::Variable { ty: Some(ty), .. }
            | Term::Constant { ty: Some(ty), .. }
            | Term::Node { ty: Some(ty), .. } => Some(parse_type(ty)),
            Term::Variable { name, .. } | Term::Constant { name, .. } => self.values.get(name).map(|value| value.ty),
            Term::Node { op, .. } if meaning::is_test(op) => Some(Type::I1),
            Term::Node { op, args, .. } if op == "extractlane" => self.own_type(&args[0]).map(Type::lane),
            Term::Node { op, .. } if op == "load" || is_conversion(op) => None,
            Term::Node { op, args, .. } => {
                args.iter().skip(usize::from(op == "select")).find_map(|arg| self.own_type(arg))
            }
            Term::Number(_) => None,
        }
    }

    /// The values of terms that have one type.
    pub fn alike(&mut self, terms: &[Term], expected: Option<Type>) -> Result<Vec<Value>> {
        let ty = terms.iter().find_map(|term| self.own_type(term)).or(expected);
        terms.iter().map(|term| self.value(term, ty)).collect()
    }

    /// A term that gives no value, such as a store, counts as true.
    pub fn value(&mut self, term: &Term, expected: Option<Type>) -> Result<Value> {
        let (name, op, args) = match term {
            Term::Node { name, op, args, .. } => (name, op.as_str(), &args[..]),
            Term::Number(number) => {
                return Ok(Value::splat(expected.or(self.free_type).ok_or(UNDECIDED)?, &evaluate(self, number)?));
            }
            Term::Variable { name, .. } | Term::Constant { name, .. } => {
                let ty = self.own_type(term).or(expected);
                return self.named(name, ty, matches!(term, Term::Constant { .. }));
            }
        };
        let written = matches!(term, Term::Node { ty: Some(_), .. });
        let ty = if written { self.own_type(term) } else { expected.or_else(|| self.own_type(term)) };
        let value = match (op, args) {
            ("fence", []) => Value::int(Bv::TRUE),
            ("branch", [condition]) => self.value(condition, Some(Type::I1))?,
            _ if op.ends_with("load") || op.ends_with("store") || op.starts_with("atomic.") || op == "cmpxchg" => {
                self.access(op, ty, args)?
            }
            _ => self.operation(op, ty.or(self.free_type).ok_or(UNDECIDED)?, args)?,
        };
        self.values.extend(name.clone().map(|name| (name, value.clone())));
        Ok(value)
    }

    fn named(&mut self, name: &str, ty: Option<Type>, is_constant: bool) -> Result<Value> {
        if let Some(bits) = self.operands.get(name) {
            let ty = ty.unwrap_or(Type::int(bits.width));
            return match ty.bits() <= bits.width {
                true => Ok(Value { ty, bits: bits.slice(0, ty.bits()) }),
                false => Err(format!("operand `{name}` is too narrow for {ty}")),
            };
        }
        let ty = ty.or(self.free_type).ok_or(UNDECIDED)?;
        let value = self.values.entry(name.into()).or_insert_with(|| match is_constant {
            true => {
                let lane = self.query.unknown(name, ty.lane_bits());
                self.constants.push(lane.clone());
                Value::splat(ty, &lane)
            }
            false => Value::unknown(self.query, name, ty),
        });
        Ok(value.clone())
    }

    fn operation(&mut self, op: &str, ty: Type, args: &[Term]) -> Result<Value> {
        let args = match (op, args) {
            ("constant" | "undef" | "patched", []) => return Ok(Value::unknown(self.query, op, ty)),
            ("select", [condition, arms @ ..]) => {
                let mut values = self.alike(arms, Some(ty))?;
                let is_node = matches!(condition, Term::Node { .. });
                let condition = self
                    .value(condition, ty.is_vector().then_some(ty.as_int()).filter(|_| is_node).or(Some(Type::I1)))?;
                // Each lane of a mask is all ones or all zeros.
                let lanes = (0..condition.ty.lanes()).map(|at| condition.lane(at));
                self.query.assume(&Bv::all(lanes.map(|lane| lane.is_zero().or(&lane.not().is_zero()))));
                values.insert(0, condition);
                values
            }
            ("splat", [lane]) => vec![self.value(lane, Some(ty.lane()))?],
            ("extractlane", [vector, index]) => vec![self.value(vector, None)?, self.value(index, Some(Type::I64))?],
            ("insertlane", [vector, lane, index]) => {
                vec![
                    self.value(vector, Some(ty))?,
                    self.value(lane, Some(ty.lane()))?,
                    self.value(index, Some(Type::I64))?,
                ]
            }
            _ if is_conversion(op) || meaning::is_test(op) && !ty.is_vector() => self.alike(args, None)?,
            _ => self.alike(args, Some(ty))?,
        };
        let from = args[0].ty.lane_bits();
        let to = ty.lane_bits();
        if op.ends_with("ext") && to < from || op.ends_with("trunc") && to > from {
            return Err(ILL_TYPED.into());
        }
        let specified = meaning::is_specified(self.query, op, ty, &args);
        self.specified = self.query.share(self.specified.and(&specified));
        meaning::apply(self.query, op, ty, &args).ok_or_else(|| format!("`{op}` has no formula"))
    }

    /// A lane of a masked access is on if its mask is negative.
    fn access(&mut self, op: &str, ty: Option<Type>, args: &[Term]) -> Result<Value> {
        let address = self.value(&args[0], Some(Type::I64))?.bits;
        let lane_address = |ty: Type, at: u32| address.op("add", &address.like((at * ty.lane().bytes()).into()));
        match (op, &args[1..]) {
            ("store", [value]) => {
                let value = self.value(value, None)?;
                self.memory.write(&address, &value.bits, &Bv::TRUE);
                return Ok(Value::int(Bv::TRUE));
            }
            ("maskedstore", [value, mask]) => {
                let value = self.value(value, None)?;
                let mask = self.value(mask, Some(value.ty.as_int()))?;
                for at in 0..value.ty.lanes() {
                    self.memory.write(&lane_address(value.ty, at), &value.lane(at), &mask.lane(at).sign());
                }
                return Ok(Value::int(Bv::TRUE));
            }
            _ => {}
        }
        let ty = ty.or(self.free_type).ok_or(UNDECIDED)?;
        if let ("maskedload", [mask, other]) = (op, &args[1..]) {
            let mask = self.value(mask, Some(ty.as_int()))?;
            let other = self.value(other, Some(ty))?;
            let lanes = (0..ty.lanes()).map(|at| {
                let on = mask.lane(at).sign();
                on.choose(&self.memory.read(self.query, &lane_address(ty, at), ty.lane_bits(), &on), &other.lane(at))
            });
            return Ok(Value { ty, bits: Bv::join(lanes) });
        }
        let old = self.memory.read(self.query, &address, ty.bits(), &Bv::TRUE);
        let new = match (op, &self.alike(&args[1..], Some(ty))?[..]) {
            ("cmpxchg", [expected, new]) => Some(old.equals(&expected.bits).choose(&new.bits, &old)),
            ("atomic.xchg", [new]) => Some(new.bits.clone()),
            (_, [operand]) => Some(old.op(op.trim_start_matches("atomic."), &operand.bits)),
            _ => None,
        };
        if let Some(new) = new {
            self.memory.write(&address, &new, &Bv::TRUE);
        }
        Ok(Value { ty, bits: old })
    }
}
