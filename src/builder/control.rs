//! Blocks, and the instructions that end them.

use super::constants::check_fit;
use super::{Builder, NO_VALUE};
use crate::ir::hash::{Map, Set};
use crate::ir::{Arena, Block, Case, Edge, Function, Op, Origin, Type, Value};
use crate::{Error, Result};

/// Where a branch goes. A [`Block`] without parameters is one as it is.
#[derive(Clone, Debug)]
#[must_use]
pub struct Destination(pub(super) Edge);

impl From<Block> for Destination {
    fn from(block: Block) -> Destination {
        Destination::new(block, &[])
    }
}

impl Destination {
    /// A block, with a value for each of its parameters.
    pub fn new(block: Block, args: &[Value]) -> Destination {
        Destination(Edge::new(block, args))
    }

    /// How often this way is taken, against the weights of the branch's other ways.
    pub fn weight(self, weight: u32) -> Destination {
        Destination(Edge { weight, ..self.0 })
    }
}

/// Control flow.
impl Builder<'_> {
    /// A new, empty block. One that stays empty and unused does no harm.
    pub fn block(&mut self) -> Block {
        self.tag.handle(self.function.add_block())
    }

    /// Adds a parameter to a block other than the entry. Every branch to the block must give it a value.
    #[track_caller]
    pub fn block_param(&mut self, block: Block, ty: Type) -> Value {
        let allowed = self.is_destination("block_param", block)
            && self.require("block_param", ty.bits() > 0, "`void` has no values");
        if allowed { self.tag.handle(self.function.add_param(self.tag.index(block), ty)) } else { NO_VALUE }
    }

    /// Makes instructions go to the end of this block. Blocks can be left and taken up again in any order.
    #[track_caller]
    pub fn switch_to(&mut self, block: Block) {
        let block = self.tag.index(block);
        if self.require("switch_to", self.function.blocks.get(block).is_some(), "that is no block of this function") {
            self.block = block;
        }
    }

    /// The block that instructions go to.
    pub fn current_block(&self) -> Block {
        self.tag.known_handle(self.block).expect("every block has been given a handle")
    }

    /// Whether the current block has ended, so that nothing more can go into it.
    pub fn is_terminated(&self) -> bool {
        self.function.blocks[self.block].insts.last().is_some_and(|&last| self.function[last].op.is_terminator())
    }

    #[track_caller]
    pub(super) fn is_destination(&mut self, method: &'static str, block: Block) -> bool {
        let block = self.tag.index(block);
        let known = block != Function::ENTRY && self.function.blocks.get(block).is_some();
        self.require(method, known, "that is the entry block, or no block of this function")
    }

    #[track_caller]
    pub(super) fn terminate(
        &mut self,
        method: &'static str,
        op: Op,
        args: &[Value],
        mut edges: impl AsMut<[Edge]> + IntoIterator<Item = Edge>,
    ) {
        for edge in edges.as_mut() {
            self.is_destination(method, edge.to);
            self.are_values(method, &edge.args);
            (edge.to, edge.args) = (self.tag.index(edge.to), self.indices(&edge.args));
        }
        self.make(method, args, |at, args| at.terminate(op, args, edges));
    }

    /// Goes on in another block.
    #[track_caller]
    pub fn jump(&mut self, to: impl Into<Destination>) {
        self.terminate("jump", Op::Jump, &[], [to.into().0]);
    }

    /// Goes one of two ways, by an `i1`.
    #[track_caller]
    pub fn branch(&mut self, condition: Value, then: impl Into<Destination>, otherwise: impl Into<Destination>) {
        self.terminate("branch", Op::Branch, &[condition], [then.into().0, otherwise.into().0]);
    }

    /// Goes to the block of the case that equals the key, an integer of at most 64 bits. Each case must fit its type.
    #[track_caller]
    pub fn switch(&mut self, key: Value, cases: &[(i64, Block)], default: Block) {
        let mask = self.check_cases(key, cases);
        let mut edges = vec![Edge::new(default, &[])];
        let mut numbers: Map<Block, u32> = Map::from_iter([(default, 0)]);
        let case = |&(value, to): &(i64, Block)| {
            let edge = numbers.entry(to).or_insert_with(|| {
                edges.push(Edge::new(to, &[]));
                edges.len() as u32 - 1
            });
            Case { value: value as u64 & mask, edge: *edge }
        };
        let cases = self.function.cases.push(cases.iter().map(case).collect());
        self.terminate("switch", Op::Switch(cases), &[key], edges);
    }

    /// Like [`switch`](Self::switch), where a way can have arguments and a weight.
    #[track_caller]
    pub fn switch_with(&mut self, key: Value, cases: &[(i64, Destination)], default: impl Into<Destination>) {
        let mask = self.check_cases(key, cases);
        let edges: Vec<Edge> = [default.into().0].into_iter().chain(cases.iter().map(|(_, to)| to.0.clone())).collect();
        let cases = (1..).zip(cases).map(|(edge, &(value, _))| Case { value: value as u64 & mask, edge });
        let cases = self.function.cases.push(cases.collect());
        self.terminate("switch", Op::Switch(cases), &[key], edges);
    }

    /// Gives the mask of the key's bits.
    #[track_caller]
    fn check_cases<T>(&mut self, key: Value, cases: &[(i64, T)]) -> u64 {
        let ty = self.type_of(key);
        if self.are_values("switch", &[key]) {
            self.accept("switch", cases.iter().try_for_each(|&(value, _)| check_fit(value.into(), ty)));
        }
        ty.lane_mask()
    }

    /// The address of a block, for [`indirect_jump`](Self::indirect_jump).
    #[track_caller]
    pub fn block_address(&mut self, block: Block) -> Value {
        if !self.is_destination("block_address", block) {
            return NO_VALUE;
        }
        let label = &mut self.function.blocks[self.tag.index(block)].label;
        let label = *label.get_or_insert_with(|| self.module.add_label(self.function.symbol));
        self.leaf(Op::Symbol(label), Type::PTR)
    }

    /// Goes to the block with this address, which is one of `blocks`.
    #[track_caller]
    pub fn indirect_jump(&mut self, address: Value, blocks: &[Block]) {
        let mut edges = Vec::new();
        let mut seen = Set::default();
        for &block in blocks.iter().filter(|&&block| seen.insert(block)) {
            self.is_destination("indirect_jump", block);
            self.block_address(block);
            edges.push(Edge::new(block, &[]));
        }
        self.terminate("indirect_jump", Op::IndirectJump, &[address], edges);
    }

    /// Returns a value for each result of the signature.
    #[track_caller]
    pub fn ret(&mut self, values: &[Value]) {
        self.terminate("ret", Op::Return, values, Vec::new());
    }

    /// Promises that this place is never reached.
    #[track_caller]
    pub fn unreachable(&mut self) {
        self.terminate("unreachable", Op::Unreachable, &[], Vec::new());
    }

    /// Every other block must have been ended.
    pub(super) fn close_unused_blocks(&mut self) -> Result<()> {
        let edges = self.function.blocks.items.iter().flat_map(|data| &data.edges);
        let mut used = Arena::filled(self.function.blocks.len(), false);
        edges.map(|edge| edge.to).chain([Function::ENTRY]).for_each(|block| used[block] = true);
        for block in self.function.blocks.keys() {
            self.block = block;
            match self.function.blocks[block].insts.last() {
                _ if self.is_terminated() => {}
                None if !used[block] => {
                    self.function.append(block, Op::Unreachable, Type::VOID, &[], Origin::NONE);
                }
                last => {
                    let error =
                        Error::invalid(format!("block b{} is never ended, by `ret`, `jump` or their kin", block.0));
                    return Err(error.at(last.map_or(Origin::NONE, |&last| self.function[last].origin)));
                }
            }
        }
        Ok(())
    }
}
