//! The terms that only meanings have, with which they say what each lane becomes. `docs/tables.md` lists them.
//!
//! Each is evaluated here and replaced by a name for its value, so that what is left is an ordinary term. The numbers
//! of lanes are known, and so is an instruction's own number when it runs on the CPU. Arithmetic on those is done at
//! once, which keeps the formulas short.

use std::collections::BTreeMap;

use super::algorithms;
use super::meaning::{self, Value};
use super::solver::Bv;
use super::tables::instructions::{Role, Row};
use super::tables::term::{Expr, Term};
use super::terms::{Result, Terms, parse_type};
use crate::ir::Type;

/// The predicates of `compare`, by the low four bits of their codes.
const PREDICATES: [&str; 16] = [
    "foeq", "folt", "fole", "funo", "fune", "fuge", "fugt", "ford", "fueq", "fult", "fule", "never", "fone", "foge",
    "fogt", "always",
];

pub struct Lanes<'t, 'a> {
    terms: &'t mut Terms<'a>,
    /// The width of the result's register.
    width: u32,
    numbers: BTreeMap<String, i64>,
    /// The low bits of the inputs that are constants.
    inputs: BTreeMap<String, u128>,
}

/// Whether some lane is the result of arithmetic, whose NaN is left open.
pub fn picks_nan(term: &Term) -> bool {
    fn computes(term: &Term) -> bool {
        matches!(term, Term::Node { op, args, .. } if meaning::picks_nan(op) || op == "round" || args.iter().any(computes))
    }
    matches!(term, Term::Node { op, .. } if matches!(op.as_str(), "lanes" | "blocks" | "insertlane")) && computes(term)
}

fn constant(bits: &Bv) -> Option<u128> {
    let text = bits.to_string();
    match text.strip_prefix("#x") {
        Some(digits) => u128::from_str_radix(&digits[digits.len().saturating_sub(32)..], 16).ok(),
        None => text.strip_prefix("(_ bv")?.split_once(' ')?.0.parse().ok(),
    }
}

impl<'t, 'a> Lanes<'t, 'a> {
    pub fn new(terms: &'t mut Terms<'a>, row: &Row, inputs: &[Bv]) -> Self {
        let width = row.result().and_then(|result| result.class).map_or(0, |class| class.bits);
        let mut lanes = Lanes { terms, width, numbers: BTreeMap::new(), inputs: BTreeMap::new() };
        for (operand, bits) in row.inputs().zip(inputs).filter_map(|(operand, bits)| Some((operand, constant(bits)?))) {
            let unused = 128 - operand.class.map_or(64, |class| class.bits.min(128));
            lanes.inputs.insert(operand.name.clone(), bits << unused >> unused);
            lanes.numbers.extend((operand.role == Role::Number).then(|| (operand.name.clone(), bits as i64)));
        }
        lanes
    }

    /// `fallback` is the type of a term that has none of its own.
    pub fn value(&mut self, term: &Term, fallback: Option<Type>) -> Result<Value> {
        if let Term::Node { op, ty: Some(lane), args, .. } = term
            && let ("lanes" | "blocks", [each]) = (op.as_str(), &args[..])
        {
            return self.vector(parse_type(lane), each, if op == "blocks" { 128 } else { self.width });
        }
        if let Term::Node { op, args, .. } = term
            && let ("lanestore", [count, address, value, is_on]) = (op.as_str(), &args[..])
        {
            for lane in 0..self.number(count).ok_or("`lanestore` needs a known number")? {
                self.numbers.insert("j".into(), lane);
                let address = self.value(address, Some(Type::I64))?.bits;
                let value = self.value(value, None)?.bits;
                let is_on = self.value(is_on, Some(Type::I1))?.bits;
                self.terms.memory.write(&address, &value, &is_on);
            }
            return Ok(Value::int(Bv::TRUE));
        }
        let plain = self.plain(term)?;
        let ty = match &plain {
            Term::Node { op, ty: None, .. } if op == "zext" => fallback,
            _ => self.terms.own_type(&plain).or(fallback),
        };
        self.terms.value(&plain, ty)
    }

    /// Each block of the result is made from the same block of the operands that are as wide as it.
    fn vector(&mut self, lane: Type, each: &Term, block: u32) -> Result<Value> {
        let whole = self.terms.operands.clone();
        let mut lanes = Vec::new();
        for number in 0..self.width / block {
            let wide = whole.iter().filter(|(_, bits)| bits.width == self.width);
            self.terms.operands.extend(wide.map(|(name, bits)| (name.clone(), bits.slice(number * block, block))));
            self.numbers.insert("h".into(), number.into());
            lanes.extend(self.repeat("i", block / lane.bits(), each, lane)?.into_iter().map(|value| value.bits));
        }
        self.terms.operands = whole;
        Ok(Value { ty: lane.by(lanes.len() as u32), bits: self.terms.query.share(Bv::join(lanes)) })
    }

    fn repeat(&mut self, name: &str, count: u32, each: &Term, ty: Type) -> Result<Vec<Value>> {
        let one = |number: u32| {
            self.numbers.insert(name.into(), number.into());
            self.value(each, Some(ty))
        };
        (0..count).map(one).collect()
    }

    fn fold(&self, expr: &Expr) -> Expr {
        match expr {
            Expr::Name(name) if let Some(&number) = self.numbers.get(name) => Expr::Number(number),
            Expr::Call(function, args) => Expr::Call(function.clone(), args.iter().map(|arg| self.fold(arg)).collect()),
            Expr::Unary(mark, inner) => Expr::Unary(mark, Box::new(self.fold(inner))),
            Expr::Binary(mark, a, b) => {
                let a = self.fold(a);
                let b = self.fold(b);
                let folded = match (*mark, &a, &b) {
                    (mark, &Expr::Number(a), &Expr::Number(b)) => match mark {
                        "+" => a.checked_add(b),
                        "-" => a.checked_sub(b),
                        "*" => a.checked_mul(b),
                        "/" => a.checked_div(b),
                        "%" => a.checked_rem(b),
                        ">>" => (0..64).contains(&b).then(|| a >> b),
                        "<<" => (0..64).contains(&b).then(|| a << b),
                        "&" => Some(a & b),
                        "==" => Some((a == b).into()),
                        "<" => Some((a < b).into()),
                        _ => None,
                    },
                    _ => None,
                };
                folded.map_or_else(|| Expr::Binary(mark, Box::new(a), Box::new(b)), Expr::Number)
            }
            _ => expr.clone(),
        }
    }

    fn number(&self, term: &Term) -> Option<i64> {
        let Term::Number(expr) = term else { return None };
        if let Expr::Number(number) = self.fold(expr) { Some(number) } else { None }
    }

    /// The same term without the nodes of this module.
    fn plain(&mut self, term: &Term) -> Result<Term> {
        let (name, op, shared, ty, args) = match term {
            Term::Number(expr) => return Ok(Term::Number(self.fold(expr))),
            Term::Node { name, op, shared, ty, args } => (name.clone(), op.clone(), *shared, ty.clone(), &args[..]),
            _ => return Ok(term.clone()),
        };
        if let ("select", [condition, then, otherwise]) = (op.as_str(), args)
            && let Some(holds) = self.number(condition)
        {
            return self.plain(if holds & 1 != 0 { then } else { otherwise });
        }
        if let Some(bits) = ty.as_deref().map_or(Ok(None), |ty| self.own(&op, parse_type(ty), args))? {
            let name = format!("value {}", self.terms.operands.len());
            self.terms.operands.insert(name.clone(), self.terms.query.share(bits));
            return Ok(Term::Variable { name, ty });
        }
        let args = args.iter().map(|arg| self.plain(arg)).collect::<Result<_>>()?;
        Ok(Term::Node { name, op, shared, ty, args })
    }

    fn own(&mut self, op: &str, ty: Type, args: &[Term]) -> Result<Option<Bv>> {
        let known = |this: &Self, term| this.number(term).ok_or_else(|| format!("`{op}` needs a known number"));
        Ok(Some(match (op, args) {
            ("pick", [index, sources @ ..]) => self.pick(ty.bits(), index, sources)?,
            ("bits", [each]) => Bv::join(self.repeat("j", ty.bits(), each, Type::I1)?.into_iter().map(|bit| bit.bits)),
            ("sum", [count, each]) => {
                let mut terms = self.repeat("j", known(self, count)? as u32, each, ty)?;
                while terms.len() > 1 {
                    let add = if ty.is_float() { "fadd" } else { "add" };
                    let sums = terms.chunks_exact(2).map(|pair| meaning::apply(self.terms.query, add, ty, pair));
                    terms = sums.collect::<Option<_>>().ok_or("`sum` takes numbers")?;
                }
                terms.remove(0).bits
            }
            ("compare", [a, b, code]) => {
                let operands = [self.value(a, None)?, self.value(b, None)?];
                match PREDICATES[known(self, code)? as usize % 16] {
                    "never" => Bv::number(ty.bits(), 0),
                    "always" => Bv::number(ty.bits(), -1),
                    test => meaning::apply(self.terms.query, test, ty, &operands).ok_or("`compare` takes floats")?.bits,
                }
            }
            ("round", [value, code]) => {
                let mode = *["RNE", "RTN", "RTP", "RTZ"].get(known(self, code)? as usize % 8).unwrap_or(&"RNE");
                let value = self.value(value, None)?;
                meaning::round(self.terms.query, mode, ty, &value)
            }
            _ if let Some(name) = op.strip_prefix("run.") => {
                let input = |term: &Term| match term {
                    Term::Variable { name, .. } => self.inputs.get(name).copied(),
                    _ => self.number(term).map(|number| number as u128),
                };
                let result = algorithms::run(name, &args.iter().filter_map(input).collect::<Vec<_>>());
                Bv::bytes(
                    ty.bits(),
                    &result.ok_or_else(|| format!("`{op}` has no result for these operands"))?.to_le_bytes(),
                )
            }
            _ => return Ok(None),
        }))
    }

    /// One lane of the sources laid end to end, or zero if they have no such lane.
    fn pick(&mut self, width: u32, index: &Term, sources: &[Term]) -> Result<Bv> {
        let sources = sources.iter().map(|source| Ok(self.value(source, None)?.bits)).collect::<Result<Vec<_>>>()?;
        let all = self.terms.query.share(Bv::join(sources));
        let count = i64::from(all.width / width);
        let zero = Bv::number(width, 0);
        if let Some(index) = self.number(index) {
            return Ok(if (0..count).contains(&index) { all.slice(index as u32 * width, width) } else { zero });
        }
        let index = self.value(index, Some(Type::I64))?.bits.resize(all.width, false);
        let lane = all.op("lshr", &index.op("shl", &index.like(width.ilog2().into()))).slice(0, width);
        Ok(index.is("ult", &index.like(count)).choose(&lane, &zero))
    }
}
