//! What the selector must know of a value before it folds it into a user.

use crate::analysis::Flow;
use crate::dag::Chains;
use crate::ir::{Arena, Block, Function, Op, Value};

#[derive(Clone, Copy)]
pub(super) struct Definition {
    pub block: Block,
    /// Its place in its block.
    pub position: u32,
    /// Whether every use is an address, or part of a sum or product that is only one.
    pub is_address_only: bool,
    /// Whether it is an argument of an edge.
    pub is_passed: bool,
}

pub(super) struct Facts {
    pub chains: Chains,
    pub flow: Flow,
    /// Uses by dead instructions do not count.
    pub uses: Arena<Value, u32>,
    pub definitions: Arena<Value, Definition>,
}

impl Facts {
    /// Also moves constants to the right, where patterns expect them.
    pub fn new(function: &mut Function, chains: Chains) -> Facts {
        let flow = Flow::new(function);
        let unseen = Definition { block: Function::ENTRY, position: 0, is_address_only: true, is_passed: false };
        let mut definitions = Arena::filled(function.insts.len(), unseen);
        let mut uses = Arena::filled(function.insts.len(), 0);
        // Users come first, so it is known by its turn whether an instruction is dead, and what its value is used for.
        for &block in flow.order.iter().rev() {
            let data = &function.blocks[block];
            for &arg in data.edges.iter().flat_map(|edge| &edge.args) {
                uses[arg] += 1;
                definitions[arg].is_passed = true;
                definitions[arg].is_address_only = false;
            }
            data.params.iter().for_each(|&param| definitions[param].block = block);
            for (position, &value) in data.insts.iter().enumerate().rev() {
                let op = function.insts[value].op;
                definitions[value].block = block;
                definitions[value].position = position as u32;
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
                let feeds_address = matches!(op, Op::PtrAdd | Op::Add) && definitions[value].is_address_only;
                for (index, &arg) in function.insts[value].args.iter().enumerate() {
                    uses[arg] += 1;
                    definitions[arg].is_address_only &= feeds_address || index == 0 && op.access().is_some();
                }
            }
        }
        Facts { chains, flow, uses, definitions }
    }
}
