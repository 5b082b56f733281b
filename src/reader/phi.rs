//! Phis. Each becomes parameters of its block at once. Its inputs wait until the end of the function, when all edges
//! are known, and then become their arguments.

use super::body::Body;
use super::types::Ty;
use crate::ir::{Arena, Args, Block, Function, Op, Value};
use crate::{Error, Result};

/// One `[ value, %from ]` of a phi.
pub(super) struct Incoming {
    to: Block,
    from: Block,
    param: u32,
    value: Value,
    at: usize,
}

/// The edges to blocks that have phis, in a linked list for each of those.
struct Arrivals {
    last: Arena<Block, Option<u32>>,
    all: Vec<Arrival>,
}

#[derive(Clone, Copy)]
struct Arrival {
    /// The block of the input that it leaves, and which of ours.
    from: Block,
    block: Block,
    edge: u32,
    previous: Option<u32>,
}

impl Arrivals {
    fn of(function: &Function, order: &[(Block, Block)]) -> Arrivals {
        let mut arrivals = Arrivals { last: Arena::filled(function.blocks.len(), None), all: Vec::new() };
        for &(block, from) in order {
            for (edge, to) in (0..).zip(function.successors(block)).filter(|&(_, to)| phis(function, to) > 0) {
                let previous = arrivals.last[to].replace(arrivals.all.len() as u32);
                arrivals.all.push(Arrival { from, block, edge, previous });
            }
        }
        arrivals
    }

    /// An edge, and those to the same block that come before it. Those from one block of the input are neighbours.
    fn back_from(&self, first: Option<u32>) -> impl Iterator<Item = (u32, Arrival)> {
        let entry = |number: u32| (number, self.all[number as usize]);
        std::iter::successors(first.map(entry), move |(_, arrival)| arrival.previous.map(entry))
    }
}

/// The verifier refuses an edge to the entry, whose parameters are no phis.
fn phis(function: &Function, block: Block) -> usize {
    if block == Function::ENTRY { 0 } else { function.blocks[block].params.len() }
}

impl Body<'_, '_> {
    pub fn takes_phis(&self) -> bool {
        self.ir.block != Function::ENTRY && self.ir.function.blocks[self.ir.block].insts.is_empty()
    }

    pub fn phi(&mut self, values: &mut Args) -> Result<Ty> {
        if !self.takes_phis() {
            return Err(Error::invalid("phis come first in their block, which is not the entry"));
        }
        let to = self.ir.block;
        self.reader.promises()?;
        let ty = self.reader.ty()?;
        let first_param = self.ir.function.blocks[to].params.len() as u32;
        for &(ty, _) in &self.reader.caches.types.flatten(ty)? {
            values.push(self.ir.function.add_param(to, ty));
        }
        self.phi_inputs(ty, first_param).map(|()| ty)
    }

    pub fn add_input(&mut self, param: u32, value: Value, from: Block, at: usize) {
        self.buffers.incoming.push(Incoming { to: self.ir.block, from, param, value, at });
    }

    pub fn phi_inputs(&mut self, ty: Ty, first_param: u32) -> Result<()> {
        let to = self.ir.block;
        let uses_stand_ins = self.uses_stand_ins;
        let mut inputs = Args::new();
        let mut more = self.reader.lex.peek() == b'[';
        while more {
            let at = self.reader.lex.at;
            self.reader.lex.expect(b'[')?;
            self.value(ty, &mut inputs)?;
            self.reader.lex.expect(b',')?;
            let from = self.block_name()?;
            self.reader.lex.expect(b']')?;
            let computed = &mut self.ir.function.blocks[to].insts;
            if !computed.is_empty() {
                self.buffers.phi_constants.extend(computed.drain(..).map(|value| (from, value)));
            }
            for (param, &value) in (first_param..).zip(&inputs) {
                self.add_input(param, value, from, at);
            }
            inputs.clear();
            more = self.reader.lex.eat_operand_comma();
        }
        // An input that is a stand-in is resolved as it is passed.
        self.uses_stand_ins = uses_stand_ins || !self.buffers.phi_constants.is_empty();
        Ok(())
    }

    /// Turns the inputs of phis into the arguments of edges.
    pub fn pass_arguments(&mut self) -> Result<()> {
        let function = &mut *self.ir.function;
        if self.buffers.incoming.is_empty() && function.blocks.items[1..].iter().all(|data| data.params.is_empty()) {
            return Ok(());
        }
        let arrivals = Arrivals::of(function, &self.buffers.order);
        // For each block of the input, its last edge to the block whose phis have their turn.
        let mut leaving = Arena::filled(function.blocks.len(), None);
        let mut stray = None;
        for inputs in self.buffers.incoming.chunk_by(|a, b| a.to == b.to) {
            let edges = || arrivals.back_from(arrivals.last[inputs[0].to]);
            edges().for_each(|(number, arrival)| _ = leaving[arrival.from].get_or_insert(number));
            for input in inputs {
                if leaving[input.from].is_none() {
                    stray.get_or_insert(input.at);
                }
                let value = if self.uses_stand_ins { input.value } else { function.resolve(input.value) };
                let source = if function[value].op == Op::Copy { function[value].args[0] } else { value };
                if !function[source].op.is_leaf() {
                    self.buffers.screen.note_use(source, input.from);
                }
                for (_, arrival) in arrivals.back_from(leaving[input.from]) {
                    let args = &mut function.blocks[arrival.block].edges[arrival.edge as usize].args;
                    // Only the first of several inputs from one block counts, and none after a gap.
                    if arrival.from != input.from || args.len() != input.param as usize {
                        break;
                    }
                    args.push(value);
                }
            }
            edges().for_each(|(_, arrival)| leaving[arrival.from] = None);
        }
        arrivals.all.iter().try_for_each(|&arrival| self.check_arrival(arrival))?;
        if let Some(at) = stray {
            return Err(self.reader.lex.invalid_at(at, "this block is not a predecessor"));
        }
        for (from, value) in self.buffers.phi_constants.drain(..) {
            self.buffers.screen.note_move(value, from, &self.reader.module, self.ir.function);
            let insts = &mut self.ir.function.blocks[from].insts;
            insts.insert(insts.len() - 1, value);
        }
        Ok(())
    }

    fn check_arrival(&self, arrival: Arrival) -> Result<()> {
        let function = &*self.ir.function;
        let edge = &function.blocks[arrival.block].edges[arrival.edge as usize];
        if edge.args.len() == phis(function, edge.to) {
            return Ok(());
        }
        let line = function[function.terminator(arrival.block)].origin.line;
        let error = Error::invalid(format!("this phi has no value for the branch on line {line}"));
        let is_of_phi = |input: &&Incoming| input.to == edge.to && input.param as usize == edge.args.len();
        Err(match self.buffers.incoming.iter().find(is_of_phi) {
            Some(input) => self.reader.lex.place(input.at, error),
            None => error,
        })
    }
}
