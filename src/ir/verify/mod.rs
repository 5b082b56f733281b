//! Checks that a module or a function is well-formed.
//!
//! Every input passes through here or through the reader's screen, so that no stage has to doubt what it is given, and so does each stage's output
//! under `--verify`. Code that the entry does not reach is checked for everything but dominance.

mod symbols;
mod types;

pub(crate) use symbols::{check as symbols, signature};
pub(crate) use types::check as instruction;
#[cfg(all(test, feature = "prove"))]
pub(crate) use types::fits;

use super::{Arena, Block, BlockData, Cfg, Dominators, Function, Inst, Module, Op, Type, Value};
use crate::{Error, Result};

pub(crate) fn function(module: &Module, function: &Function) -> Result<()> {
    let positions = positions(function)?;
    let cfg = (function.blocks.len() > 1).then(|| Cfg::new(function));
    let flow = cfg.map(|cfg| (Dominators::new(&cfg), cfg));
    Checker { module, function, positions, flow, checks_types: true }.function()
}

/// As [`function`], for a caller that has checked each [`instruction`], and has the graph unless there is one block.
pub(crate) fn structure(module: &Module, function: &Function, flow: Option<(Dominators, Cfg)>) -> Result<()> {
    Checker { module, function, positions: positions(function)?, flow, checks_types: false }.function()
}

/// A value's block, and its position there: 0 for a parameter, and from 1 for an instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Position {
    block: Block,
    position: u32,
}

const NOWHERE: Position = Position { block: Block(u32::MAX), position: 0 };

/// Also checks what the control-flow analyses rely on.
fn positions(function: &Function) -> Result<Arena<Value, Position>> {
    let mut positions = Arena::filled(function.insts.len(), NOWHERE);
    for (block, data) in function.blocks.iter() {
        let mut enter = |value: Value, position: u32| {
            let is_new = std::mem::replace(&mut positions[value], Position { block, position }) == NOWHERE;
            let problem = if is_new { misplacement(&function[value], position, data) } else { Some("is listed twice") };
            problem.map_or(Ok(()), |problem| Err(misplaced(function, value, problem)))
        };
        data.params.iter().try_for_each(|&param| enter(param, 0))?;
        (1..).zip(&data.insts).try_for_each(|(position, &value)| enter(value, position))?;
        let Some(last) = data.insts.last().map(|&last| &function[last]).filter(|last| last.op.is_terminator()) else {
            return Err(Error::invalid(format!("block b{} does not end in a terminator", block.0)));
        };
        if data.edges.iter().any(|edge| edge.to == Function::ENTRY || function.blocks.get(edge.to).is_none()) {
            return Err(
                Error::invalid("a branch cannot lead to the entry block, or out of its function").at(last.origin)
            );
        }
    }
    Ok(positions)
}

#[inline(always)]
fn misplacement(inst: &Inst, position: u32, data: &BlockData) -> Option<&'static str> {
    if (position == 0) != matches!(inst.op, Op::Param) || inst.op.is_leaf() || matches!(inst.op, Op::Copy) {
        Some("cannot stand in this place of a block")
    } else if position == 0 {
        (inst.ty == Type::VOID || inst.ty == Type::TOKEN).then_some("needs a type that fits a register")
    } else {
        (inst.op.is_terminator() && position as usize != data.insts.len()).then_some("ends its block, but more follows")
    }
}

#[cold]
fn misplaced(function: &Function, value: Value, problem: &str) -> Error {
    Error::invalid(format!("{} {problem}", describe(function, value))).at(function[value].origin)
}

pub(crate) fn is_well_formed_leaf(module: &Module, function: &Function, inst: &Inst) -> bool {
    match inst.op {
        Op::Const(bits) => {
            !inst.ty.is_vector() && (1..=64).contains(&inst.ty.bits()) && bits & !inst.ty.lane_mask() == 0
        }
        Op::Bytes(bytes) => function.bytes[bytes].len() == (inst.ty.lane().bytes() * inst.ty.lanes()) as usize,
        Op::Undef => inst.ty != Type::VOID,
        Op::Symbol(symbol) if module.symbols.get(symbol).is_none() => false,
        Op::Symbol(_) | Op::Runtime(_) | Op::Slot(_) => inst.ty.is_pointer() && !inst.ty.is_vector(),
        _ => false,
    }
}

/// An operation's name, as the tables spell it.
pub(crate) fn op_name(op: Op) -> String {
    format!("{op:?}").chars().take_while(char::is_ascii_alphabetic).collect::<String>().to_ascii_lowercase()
}

/// An instruction, by its line if it has one, or else by the printer's name for it.
fn describe(function: &Function, value: Value) -> String {
    let name = op_name(function[value].op);
    match function[value].origin.line {
        0 => format!("the `{name}` %v{}", value.0),
        line => format!("the `{name}` of line {line} (%v{})", value.0),
    }
}

struct Checker<'a> {
    module: &'a Module,
    function: &'a Function,
    positions: Arena<Value, Position>,
    /// A function of one block needs none.
    flow: Option<(Dominators, Cfg)>,
    checks_types: bool,
}

impl Checker<'_> {
    fn function(&self) -> Result<()> {
        let function = self.function;
        let params = function.blocks[Function::ENTRY].params.iter().map(|&param| function[param].ty);
        if !params.eq(function.signature.params.iter().map(|param| param.ty)) {
            return Err(Error::invalid("the entry block's parameters are not the signature's"));
        }
        symbols::signature(&function.signature)?;
        function.blocks.iter().try_for_each(|(block, data)| self.block(block, data))
    }

    fn block(&self, block: Block, data: &BlockData) -> Result<()> {
        let reachable = self.flow.as_ref().is_none_or(|(_, cfg)| cfg.is_reachable(block));
        for (position, &value) in (1..).zip(&data.insts) {
            let inst = &self.function[value];
            let user = Position { block, position };
            let check = || {
                inst.args.iter().try_for_each(|&arg| self.available(arg, user, reachable))?;
                if self.checks_types {
                    types::check(self.module, self.function, inst)?;
                }
                match inst.op {
                    Op::Result(_) => self.result_follows(inst.args[0], user),
                    Op::LandingPad(_) if position > 1 || block == Function::ENTRY => {
                        Err(Error::invalid("a landing pad comes first in its block, which is not the entry"))
                    }
                    Op::LandingPad(_) if self.function.personality.is_none() => {
                        Err(Error::invalid("a function with a landing pad needs a personality"))
                    }
                    op if op.is_terminator() => self.edges(op, data, user, reachable),
                    _ => Ok(()),
                }
            };
            check().map_err(|error| error.at(inst.origin))?;
        }
        Ok(())
    }

    #[inline(always)]
    fn available(&self, value: Value, user: Position, reachable: bool) -> Result<()> {
        let place = self.positions[value];
        if place.block == user.block && place.position < user.position {
            return Ok(());
        }
        let dominates = match &self.flow {
            _ if place.block == NOWHERE.block => return self.leaf(value),
            _ if !reachable => true,
            Some((dominators, _)) if place.block != user.block => dominators.dominates(place.block, user.block),
            _ => false,
        };
        if dominates { Ok(()) } else { Err(self.unavailable(value)) }
    }

    /// The reader leaves no output of `asm goto` on a jumping edge, but a builder may.
    #[cold]
    fn unavailable(&self, value: Value) -> Error {
        let inst = &self.function[value];
        if inst.op == Op::Result(0) && matches!(self.function[inst.args[0]].op, Op::AsmGoto(_)) {
            return Error::unsupported("the outputs of `asm goto` can be used only where it falls through");
        }
        Error::invalid(format!("{} does not dominate this use of it", describe(self.function, value)))
    }

    fn leaf(&self, value: Value) -> Result<()> {
        let well_formed = is_well_formed_leaf(self.module, self.function, &self.function[value]);
        if well_formed { Ok(()) } else { Err(self.malformed(value)) }
    }

    #[cold]
    fn malformed(&self, value: Value) -> Error {
        let inst = &self.function[value];
        if inst.op.is_leaf() {
            return Error::invalid(format!("{:?} cannot have the type `{}`", inst.op, inst.ty));
        }
        Error::invalid(format!("{} is used, but is in no block", describe(self.function, value)))
    }

    fn result_follows(&self, call: Value, result: Position) -> Result<()> {
        let insts = &self.function.blocks[result.block].insts;
        let follows = match insts[..result.position as usize - 1].last() {
            Some(&before) if matches!(self.function[before].op, Op::Result(_)) => {
                self.function[before].args[..] == [call]
            }
            Some(&before) => before == call,
            None => {
                let first_edge = self.function.blocks[self.positions[call].block].edges.first();
                self.function[call].op.is_terminator() && first_edge.is_some_and(|edge| edge.to == result.block)
            }
        };
        if follows {
            Ok(())
        } else {
            Err(Error::invalid(format!("a result of {} does not directly follow it", describe(self.function, call))))
        }
    }

    fn edges(&self, op: Op, data: &BlockData, user: Position, reachable: bool) -> Result<()> {
        let function = self.function;
        let count = data.edges.len();
        let right_count = match op {
            Op::Jump => count == 1,
            Op::Branch | Op::Invoke(_) => count == 2,
            Op::Switch(cases) | Op::JumpTable(cases) => {
                count > 0 && function.cases[cases].iter().all(|case| (case.edge as usize) < count)
            }
            Op::AsmGoto(_) => count > 0,
            Op::IndirectJump => true,
            _ => count == 0,
        };
        if !right_count {
            return Err(Error::invalid(format!("this `{}` cannot have {count} edges", op_name(op))));
        }
        for (index, edge) in data.edges.iter().enumerate() {
            let target = &function.blocks[edge.to];
            edge.args.iter().try_for_each(|&arg| self.available(arg, user, reachable))?;
            let [given, wanted] =
                [&edge.args[..], &target.params].map(|values| values.iter().map(|&value| function[value].ty));
            if !given.clone().eq(wanted.clone()) {
                let [given, wanted] = [given, wanted].map(types::spell);
                return Err(Error::invalid(format!("block b{} takes ({wanted}), but is given ({given})", edge.to.0)));
            }
            let unwinds = index == 1 && matches!(op, Op::Invoke(_));
            if unwinds != matches!(function[target.insts[0]].op, Op::LandingPad(_)) {
                return Err(Error::invalid("an `invoke` unwinds to a landing pad, and no other edge leads to one"));
            }
        }
        if let (Some(_), Some((_, cfg))) = (op.call(), &self.flow)
            && (!data.edges[0].args.is_empty() || cfg.incoming(data.edges[0].to).len() > 1)
        {
            return Err(Error::invalid(
                "the block after a call that ends its own has no parameters and no other predecessor",
            ));
        }
        Ok(())
    }
}
