//! Blocks, and the instructions that end them.

use super::{Builder, NO_VALUE};
use crate::ir::hash::{Map, Set};
use crate::ir::{Block, Case, Clause, Edge, Function, Op, Origin, Pad, SymbolId, Type, Value};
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
        self.function.add_block()
    }

    /// Adds a parameter to a block other than the entry. Every branch to the block must give it a value.
    #[track_caller]
    pub fn block_param(&mut self, block: Block, ty: Type) -> Value {
        let allowed = self.is_destination("block_param", block)
            && self.require("block_param", ty.bits() > 0, "`void` has no values");
        if allowed { self.function.add_param(block, ty) } else { NO_VALUE }
    }

    /// Makes instructions go to the end of this block. Blocks can be left and taken up again in any order.
    #[track_caller]
    pub fn switch_to(&mut self, block: Block) {
        if self.require("switch_to", self.function.blocks.get(block).is_some(), "that is no block of this function") {
            self.block = block;
        }
    }

    /// The block that instructions go to.
    pub fn current_block(&self) -> Block {
        self.block
    }

    /// Whether the current block has ended, so that nothing more can go into it.
    pub fn is_terminated(&self) -> bool {
        self.function.blocks[self.block].insts.last().is_some_and(|&last| self.function[last].op.is_terminator())
    }

    #[track_caller]
    fn is_destination(&mut self, method: &str, block: Block) -> bool {
        let known = block != Function::ENTRY && self.function.blocks.get(block).is_some();
        self.require(method, known, "that is the entry block, or no block of this function")
    }

    #[track_caller]
    pub(super) fn terminate(&mut self, method: &str, op: Op, args: &[Value], edges: Vec<Edge>) {
        for edge in &edges {
            self.is_destination(method, edge.to);
            self.are_values(method, &edge.args);
        }
        self.make(method, args, |at| at.terminate(op, args, edges));
    }

    /// Goes on in another block.
    #[track_caller]
    pub fn jump(&mut self, to: impl Into<Destination>) {
        self.terminate("jump", Op::Jump, &[], vec![to.into().0]);
    }

    /// Goes one of two ways, by an `i1`.
    #[track_caller]
    pub fn branch(&mut self, condition: Value, then: impl Into<Destination>, otherwise: impl Into<Destination>) {
        self.terminate("branch", Op::Branch, &[condition], vec![then.into().0, otherwise.into().0]);
    }

    /// Goes to the block of the case that equals the key, an integer of at most 64 bits. Cases are cut to its width.
    #[track_caller]
    pub fn switch(&mut self, key: Value, cases: &[(i64, Block)], default: Block) {
        let (mut edges, mask) = (vec![Edge::new(default, &[])], self.type_of(key).lane_mask());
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

    /// The address of a block, for [`indirect_jump`](Self::indirect_jump).
    #[track_caller]
    pub fn block_address(&mut self, block: Block) -> Value {
        if !self.is_destination("block_address", block) {
            return NO_VALUE;
        }
        let label =
            *self.function.blocks[block].label.get_or_insert_with(|| self.module.add_label(self.function.symbol));
        self.address(label)
    }

    /// Goes to the block with this address, which is one of `blocks`.
    #[track_caller]
    pub fn indirect_jump(&mut self, address: Value, blocks: &[Block]) {
        let (mut edges, mut seen) = (Vec::new(), Set::default());
        for &block in blocks.iter().filter(|&&block| seen.insert(block)) {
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

    /// Stops the program with an illegal instruction, and ends the block.
    #[track_caller]
    pub fn trap(&mut self) {
        self.call_with(super::Call::intrinsic("llvm.trap", &[]).attribute(super::Attribute::NoReturn), &[]);
        self.unreachable();
    }

    /// Opens a block that calls unwind to, and gives the exception and an `i32` that says which type matched.
    ///
    /// `catches` are the type descriptions that the personality function understands, and `None` catches everything.
    /// With `cleanup`, the block also runs when none matches.
    #[track_caller]
    pub fn landing_pad(
        &mut self,
        personality: SymbolId,
        catches: &[Option<SymbolId>],
        cleanup: bool,
    ) -> (Value, Value) {
        let known =
            catches.iter().flatten().chain([&personality]).try_for_each(|&symbol| self.module.known(symbol).map(drop));
        self.accept("landing_pad", known);
        let only = *self.function.personality.get_or_insert(personality) == personality;
        self.require("landing_pad", only, "all landing pads of a function have one personality");
        let clauses = catches.iter().map(|&caught| Clause::Catch(self.function.type_number(caught))).collect();
        let pad = self.function.pads.push(Pad { cleanup, clauses });
        let results = self.make("landing_pad", &[], |at| {
            let pad = at.op(Op::LandingPad(pad), Type::VOID, &[]);
            (at.op(Op::Result(0), Type::PTR, &[pad]), at.op(Op::Result(1), Type::I32, &[pad]))
        });
        results.unwrap_or((NO_VALUE, NO_VALUE))
    }

    /// The `i32` that a landing pad gives when this type matched.
    #[track_caller]
    pub fn selector(&mut self, caught: Option<SymbolId>) -> Value {
        let known = caught.map_or(Ok(()), |symbol| self.module.known(symbol).map(drop));
        let number = self.accept("selector", known).map_or(0, |()| self.function.type_number(caught));
        self.int(Type::I32, number)
    }

    /// Goes on unwinding with the exception that a landing pad gave.
    #[track_caller]
    pub fn resume(&mut self, exception: Value) {
        self.require("resume", self.type_of(exception) == Type::PTR, "an exception is a `ptr`");
        self.make("resume", &[exception], |at| at.resume(exception));
    }

    /// Every other block must have been ended.
    pub(super) fn close_unused_blocks(&mut self) -> Result<()> {
        let edges = self.function.blocks.items.iter().flat_map(|data| &data.edges);
        let used: Set<Block> = edges.map(|edge| edge.to).chain([Function::ENTRY]).collect();
        for block in self.function.blocks.keys() {
            self.block = block;
            match self.function.blocks[block].insts.last() {
                _ if self.is_terminated() => {}
                None if !used.contains(&block) => {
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
