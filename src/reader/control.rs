//! Terminators and landing pads.

use super::body::Body;
use super::types::Ty;
use crate::ir::hash::Map;
use crate::ir::{Args, Block, Case, Clause, Edge, Op, Pad, Type, Value};
use crate::{Error, Result};

/// The weights that LLVM gives to what `llvm.expect` expects, and to the rest.
const LIKELY: u32 = 2000;
const UNLIKELY: u32 = 1;

impl Body<'_, '_> {
    pub fn return_values(&mut self) -> Result<()> {
        let mut values = Args::new();
        self.reader.expect_type(self.result)?;
        if self.result != Ty::VOID {
            self.value(self.result, &mut values)?;
        }
        self.ir.terminate(Op::Return, &values, []);
        Ok(())
    }

    fn next_label(&mut self) -> Result<Block> {
        self.reader.lex.expect(b',')?;
        self.label()
    }

    pub fn branch(&mut self) -> Result<()> {
        if self.reader.lex.peek() == b'l' {
            return self.label().map(|to| self.ir.jump(to, &[]));
        }
        let condition = self.typed_scalar()?;
        let then = self.next_label()?;
        let otherwise = self.next_label()?;
        let weights = match self.expected_outcome(condition) {
            Some(true) => (LIKELY, UNLIKELY),
            Some(false) => (UNLIKELY, LIKELY),
            None => (0, 0),
        };
        let edge = |to, weight| Edge { to, args: Args::new(), weight };
        self.ir.branch(condition, edge(then, weights.0), edge(otherwise, weights.1));
        Ok(())
    }

    fn expected_outcome(&self, condition: Value) -> Option<bool> {
        let expected = &self.buffers.expected;
        let inst = &self.ir.function[condition];
        match inst.op {
            _ if expected.is_empty() => None,
            _ if expected.contains_key(&condition) => Some(expected[&condition] != 0),
            Op::Eq | Op::Ne => {
                let equal = *expected.get(&inst.args[0])? == self.ir.function.as_const(inst.args[1])?;
                Some(equal == (inst.op == Op::Eq))
            }
            _ => None,
        }
    }

    /// Cases with the same destination share an edge. A key of over 64 bits is compared with each case in turn.
    pub fn switch(&mut self) -> Result<()> {
        let key = self.typed_scalar()?;
        let default = self.next_label()?;
        let ty = self.ir.ty(key);
        if !ty.is_int() || ty.is_vector() {
            return Err(Error::invalid(format!("a switch takes an integer, not `{ty}`")));
        }
        let mut edges = vec![Edge::new(default, &[])];
        let mut cases = Vec::new();
        let mut numbers: Map<Block, u32> = Map::from_iter([(default, 0)]);
        self.reader.lex.expect(b'[')?;
        while !self.reader.lex.eat(b']') {
            self.reader.expect_type(Ty::Plain(ty))?;
            let value = match self.reader.lex.small_integer(ty) {
                Some(bits) => bits,
                None => {
                    let bits = self.reader.lex.literal(ty)?.ok_or_else(|| self.reader.lex.expected("a number"))?;
                    let constant = self.ir.function.constant_from_bytes(ty, &bits);
                    let Some(bits) = self.ir.function.as_const(constant) else {
                        let to = self.next_label()?;
                        let rest = self.ir.function.add_block();
                        let equal = self.ir.compare(Op::Eq, key, constant);
                        self.ir.branch(equal, Edge::new(to, &[]), Edge::new(rest, &[]));
                        self.continue_in(rest);
                        continue;
                    };
                    bits
                }
            };
            let to = self.next_label()?;
            let edge = *numbers.entry(to).or_insert_with(|| {
                edges.push(Edge::new(to, &[]));
                edges.len() as u32 - 1
            });
            cases.push(Case { value, edge });
        }
        if cases.is_empty() {
            self.ir.jump(default, &[]);
            return Ok(());
        }
        if let Some(&expected) = self.buffers.expected.get(&key) {
            edges.iter_mut().for_each(|edge| edge.weight = UNLIKELY);
            edges[cases.iter().find(|case| case.value == expected).map_or(0, |case| case.edge as usize)].weight =
                LIKELY;
        }
        let cases = self.ir.function.cases.push(cases);
        self.ir.terminate(Op::Switch(cases), &[key], edges);
        Ok(())
    }

    /// `[label %a, label %b]`
    pub fn label_list(&mut self) -> Result<Vec<Edge>> {
        let mut edges = Vec::new();
        let mut first = true;
        self.reader.lex.expect(b'[')?;
        while self.reader.lex.more(&mut first, b']')? {
            edges.push(Edge::new(self.label()?, &[]));
        }
        Ok(edges)
    }

    pub fn indirect_branch(&mut self) -> Result<()> {
        let address = self.typed_scalar()?;
        self.reader.lex.expect(b',')?;
        let mut edges = self.label_list()?;
        let mut seen = crate::ir::hash::Set::default();
        edges.retain(|edge| seen.insert(edge.to));
        self.ir.terminate(Op::IndirectJump, &[address], edges);
        Ok(())
    }

    pub fn resume(&mut self) -> Result<()> {
        let mut values = Args::new();
        self.typed_value(&mut values)?;
        let exception = values.first().filter(|&&exception| self.ir.ty(exception) == Type::PTR);
        let &exception = exception.ok_or_else(|| Error::invalid("`resume` takes what a `landingpad` gave"))?;
        self.ir.resume(exception);
        Ok(())
    }

    pub fn landing_pad(&mut self, values: &mut Args) -> Result<Ty> {
        let ty = self.reader.ty()?;
        let mut pad = Pad::default();
        while !self.reader.lex.at_label() {
            if self.reader.lex.eat_word("cleanup") {
                pad.cleanup = true;
            } else if self.reader.lex.eat_word("catch") {
                let caught = self.reader.symbol_or_null()?;
                pad.clauses.push(Clause::Catch(self.ir.function.type_number(caught)));
            } else if self.reader.lex.eat_word("filter") {
                pad.clauses.push(Clause::Filter(self.filter()?));
            } else {
                break;
            }
        }
        let pad = self.ir.function.pads.push(pad);
        let pad = self.ir.op(Op::LandingPad(pad), Type::VOID, &[]);
        let scalars = self.reader.caches.types.flatten(ty)?;
        values.extend((0..).zip(scalars).map(|(index, (ty, _))| self.ir.op(Op::Result(index), ty, &[pad])));
        Ok(ty)
    }

    fn filter(&mut self) -> Result<Vec<u32>> {
        let mut types = Args::new();
        self.typed_value(&mut types)?;
        types.into_iter().map(|value| self.type_number_of(value)).collect()
    }

    pub fn type_number_of(&mut self, type_info: Value) -> Result<u32> {
        match self.op(type_info) {
            Op::Symbol(symbol) => Ok(self.ir.function.type_number(Some(symbol))),
            Op::Const(0) => Ok(self.ir.function.type_number(None)),
            _ => Err(Error::invalid("an exception's type is a symbol or `null`")),
        }
    }
}
