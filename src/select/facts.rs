//! What the selector must know of a value before it folds it into a user.

use crate::analysis::Flow;
use crate::dag::Chains;
use crate::ir::{Arena, Block, Function, Op, Type, Value};

#[derive(Clone, Copy)]
pub(super) struct Definition {
    pub block: Block,
    /// Its place in its block.
    pub position: u32,
    /// Whether every use is an address, or part of a sum or product that is only one.
    pub is_address_only: bool,
    /// Whether it is an argument of an edge.
    pub is_passed: bool,
    /// Whether it is an `i32` that is zero-extended, itself or as the parameter that it is passed to.
    pub is_extended: bool,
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
    pub fn new(function: &mut Function, chains: Chains, is_thorough: bool) -> Facts {
        let flow = if is_thorough { Flow::new(function) } else { Flow::even(function) };
        let unseen = Definition {
            block: Function::ENTRY,
            position: 0,
            is_address_only: true,
            is_passed: false,
            is_extended: false,
        };
        let mut definitions = Arena::filled(function.insts.len(), unseen);
        let mut uses = Arena::filled(function.insts.len(), 0);
        let mut extended_params = Vec::new();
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
                let definition = &mut definitions[value];
                (definition.block, definition.position) = (block, position as u32);
                let inst = &function.insts[value];
                let op = inst.op;
                if uses[value] == 0 && !op.has_effect() {
                    continue;
                }
                let feeds_address = matches!(op, Op::PtrAdd | Op::Add) && definition.is_address_only;
                let mut is_address = feeds_address || op.access().is_some();
                for &arg in &inst.args {
                    uses[arg] += 1;
                    definitions[arg].is_address_only &= is_address;
                    is_address = feeds_address;
                }
                let is_constant = |arg: Value| matches!(function.insts[arg].op, Op::Const(_) | Op::Bytes(_));
                match inst.args[..] {
                    [a, b] if is_constant(a) && !is_constant(b) && (op.is_commutative() || op.is_int_compare()) => {
                        function.insts[value].args.swap(0, 1);
                        function.insts[value].op = op.swapped();
                    }
                    [narrow] if op == Op::ZExt && inst.ty == Type::I64 && function.insts[narrow].ty == Type::I32 => {
                        definitions[narrow].is_extended = true;
                        if function.insts[narrow].op == Op::Param && is_thorough {
                            extended_params.push(narrow);
                        }
                    }
                    _ => {}
                }
            }
        }
        mark_arguments_extended(function, &mut definitions, extended_params);
        Facts { chains, flow, uses, definitions }
    }
}

/// Passes the mark from each of these parameters on to its arguments, and from those that are parameters to theirs.
fn mark_arguments_extended(function: &Function, definitions: &mut Arena<Value, Definition>, mut work: Vec<Value>) {
    work.retain(|&param| definitions[param].block != Function::ENTRY);
    if work.is_empty() {
        return;
    }
    work.sort_unstable();
    work.dedup();
    let edges = function.blocks.items.iter().flat_map(|block| &block.edges);
    let passed = edges.flat_map(|edge| function.blocks[edge.to].params.iter().copied().zip(edge.args.iter().copied()));
    // What is computed in 32 bits has no use for the mark.
    let is_open = |&(_, arg): &(Value, Value)| matches!(function[arg].op, Op::Param | Op::Result(_) | Op::Trunc);
    let mut passed: Vec<(Value, Value)> = passed.filter(is_open).collect();
    passed.sort_unstable();
    while let Some(param) = work.pop() {
        let first = passed.partition_point(|&(other, _)| other < param);
        for &(_, arg) in passed[first..].iter().take_while(|&&(other, _)| other == param) {
            if !std::mem::replace(&mut definitions[arg].is_extended, true) {
                work.push(arg);
            }
        }
    }
}
