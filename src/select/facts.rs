//! What the selector must know of a value before it folds it into a user.

use super::flow::Flow;
use crate::ir::{Arena, Block, Function, Op, Value};

#[derive(Clone, Copy)]
pub(super) struct Place {
    pub block: Block,
    /// Its place in its block.
    pub position: u32,
    /// Equal for two instructions if they are in one block with nothing between them that may write memory.
    pub epoch: u32,
    /// Whether every use is an address, or part of a sum or product that is only one.
    pub is_address_only: bool,
    /// Whether it is an argument of an edge.
    pub is_passed: bool,
}

pub(super) struct Facts {
    pub flow: Flow,
    /// Uses by dead instructions do not count.
    pub uses: Arena<Value, u32>,
    pub places: Arena<Value, Place>,
}

impl Facts {
    /// Also moves constants to the right, where patterns expect them.
    pub fn new(function: &mut Function) -> Facts {
        let flow = Flow::new(function);
        let unseen = Place { block: Function::ENTRY, position: 0, epoch: 0, is_address_only: true, is_passed: false };
        let mut places = Arena::filled(function.insts.len(), unseen);
        let mut uses = Arena::filled(function.insts.len(), 0);
        let mut epoch = 0;
        for &block in flow.order.iter().rev() {
            epoch += 1;
            let data = &function.blocks[block];
            for &arg in data.edges.iter().flat_map(|edge| &edge.args) {
                uses[arg] += 1;
                (places[arg].is_passed, places[arg].is_address_only) = (true, false);
            }
            data.params.iter().for_each(|&param| places[param].block = block);
            for (position, &value) in data.insts.iter().enumerate().rev() {
                let op = function.insts[value].op;
                epoch += u32::from(op.has_effect() && !matches!(op, Op::Load(_)));
                (places[value].block, places[value].position, places[value].epoch) = (block, position as u32, epoch);
                if uses[value] == 0 && !op.has_effect() {
                    continue;
                }
                let is_constant = |arg: Value| matches!(function.insts[arg].op, Op::Const(_) | Op::Bytes(_));
                if let [a, b] = function.insts[value].args[..]
                    && (op.is_commutative() || op.is_int_compare())
                    && is_constant(a)
                    && !is_constant(b)
                {
                    function.insts[value].args.swap(0, 1);
                    function.insts[value].op = op.swapped();
                }
                let feeds_address = matches!(op, Op::PtrAdd | Op::Add) && places[value].is_address_only;
                for (index, &arg) in function.insts[value].args.iter().enumerate() {
                    uses[arg] += 1;
                    places[arg].is_address_only &= feeds_address || index == 0 && op.access().is_some();
                }
            }
        }
        Facts { flow, uses, places }
    }
}
