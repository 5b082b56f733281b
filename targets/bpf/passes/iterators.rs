//! Computes before an open-coded loop the indexed addresses that do not change in it.
//!
//! To be done with a loop over an iterator or with `may_goto`, the verifier forgets the bounds of numbers that it has
//! not seen used in an earlier trip. It may do that to an outer loop's index, but it never does to a pointer.

use super::super::prototypes::calls_kfunc;
use crate::analysis::Nest;
use crate::ir::hash::Set;
use crate::ir::{Arena, Block, Function, Module, Op, Value};
use crate::prepare::{has_plain_edges, insert_last, split_edge};

/// The most levels of instructions that make such an address.
const DEPTH: u32 = 5;

/// Whether the verifier may widen its ranges at an instruction.
fn widens(function: &Function, module: &Module, value: Value) -> bool {
    let is_next = |name: &[u8]| name.starts_with(b"bpf_iter_") && name.ends_with(b"_next");
    match function[value].op {
        // Headers spell `may_goto` in bytes too.
        Op::AsmGoto(_) => true,
        _ => {
            calls_kfunc(function, module, value)
                && function.callee(value).is_some_and(|callee| is_next(&module.symbols[callee].name))
        }
    }
}

struct Loop<'a> {
    nest: &'a Nest,
    header: Block,
    /// What the loop compares, and so may be bounded only inside it.
    tested: Set<Value>,
}

impl Loop<'_> {
    /// Whether a value could be had before the loop. Adds what would have to move, operands first.
    fn gather(
        &self,
        function: &Function,
        homes: &Arena<Value, Block>,
        value: Value,
        depth: u32,
        moved: &mut Vec<Value>,
    ) -> bool {
        let inst = &function[value];
        if inst.op.is_leaf() || moved.contains(&value) {
            return true;
        }
        if self.tested.contains(&value) {
            return false;
        }
        if !self.nest.contains(self.header, homes[value]) {
            return true;
        }
        let can_move = depth > 0
            && matches!(inst.op, Op::PtrAdd | Op::Add | Op::Mul | Op::Shl | Op::ZExt | Op::SExt)
            && inst.args.iter().all(|&arg| self.gather(function, homes, arg, depth - 1, moved));
        moved.push(value);
        can_move
    }
}

pub(super) fn hoist_addresses(function: &mut Function, module: &Module) {
    if !function.instructions().any(|value| widens(function, module, value)) {
        return;
    }
    let Some(nest) = Nest::new(function) else { return };
    // The branch that enters a loop may be the one that bounds the index.
    for (from, edge) in nest.headers().flat_map(|header| nest.entries(header)) {
        if function.blocks[from].edges.len() > 1 && has_plain_edges(function, from) {
            split_edge(function, from, edge);
        }
    }
    let Some(nest) = Nest::new(function) else { return };
    let mut homes = function.homes();
    for header in nest.headers() {
        let insts: Vec<Value> =
            nest.blocks(header).iter().flat_map(|&block| &function.blocks[block].insts).copied().collect();
        if !insts.iter().any(|&value| widens(function, module, value)) {
            continue;
        }
        // A test of an extension or of a sum may bound its operand too.
        let compared = insts.iter().filter(|&&value| function[value].op.is_int_compare());
        let compared = compared.flat_map(|&value| &function[value].args);
        let tested = compared.flat_map(|value| function[*value].args.iter().chain([value])).copied().collect();
        let lp = Loop { nest: &nest, header, tested };
        let mut entries = nest.entries(header);
        let (Some((before, _)), None) = (entries.next(), entries.next()) else { continue };
        if function.blocks[before].edges.len() > 1 {
            continue;
        }
        for value in insts {
            let inst = &function[value];
            let is_indexed =
                inst.op == Op::PtrAdd && !matches!(function[inst.args[1]].op, Op::Const(_) | Op::Patched(_));
            let mut moved = Vec::new();
            if is_indexed && lp.gather(function, &homes, value, DEPTH, &mut moved) {
                for value in moved {
                    homes[value] = before;
                    insert_last(function, before, value);
                }
            }
        }
        for &block in nest.blocks(header) {
            function.blocks[block].insts.retain(|&value| homes[value] == block);
        }
    }
}
