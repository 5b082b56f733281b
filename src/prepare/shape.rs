//! The last changes to the graph before selection, which only matter once instructions and registers are in sight.

use super::arguments::{derive_params, pass_tested_values};
use super::loops::{Nest, hoist_invariants, place_increments};
use super::sink::sink_values;
use super::{fold_branches, remove_unreachable, selects_to_branches, split_conditions, tidy};
use crate::ir::{Attributes, Block, Cfg, Function, Inst, Op, Tail, Value};
use crate::{Context, Result};

/// The `shape` stage.
pub(crate) fn shape(function: &mut Function, cx: &mut Context) -> Result<()> {
    if function.attributes.intersects(Attributes::NAKED | Attributes::OPT_NONE) {
        return Ok(());
    }
    if fold_branches(function) {
        tidy(function);
    }
    if !cx.target.moves_code() {
        return Ok(());
    }
    return_after_tail_calls(function);
    selects_to_branches(function, |function, select| prefers_branch(function, select, cx));
    if cx.target.splits_conditions() {
        split_conditions(function);
    }
    if function.blocks.len() == 1 {
        return Ok(());
    }
    let (mut cfg, blocks) = (Cfg::new(function), function.blocks.len());
    // References that are equal, or a constant apart, need not have the same base.
    let has_references = function.attributes.contains(Attributes::GC);
    if !has_references {
        for &block in &cfg.order {
            pass_tested_values(function, block);
            derive_params(function, &cfg, block);
        }
    }
    sink_values(function, &cfg);
    if function.blocks.len() != blocks {
        cfg = Cfg::new(function);
    }
    if cx.target.reshapes_loops() && !has_references && Nest::has_cycle(function, &cfg) {
        place_increments(function, &Nest::of(function, cfg));
        // Legalizing a vector operation makes masks and counts that no optimizer has seen.
        let is_vector = |inst: &Inst| inst.ty.is_vector() && inst.op.is_pure();
        if function.insts.items.iter().any(is_vector) {
            hoist_invariants(function, cx, is_vector);
        }
    }
    Ok(())
}

fn prefers_branch(function: &Function, select: Value, cx: &Context) -> bool {
    let inst = &function[select];
    // A comparison of floats gives a mask in the registers where the floats are.
    let has_mask = inst.ty.is_float() && function[inst.args[0]].op.is_float_compare();
    !has_mask && !cx.target.has_conditional_move(inst.ty)
}

/// Gives a call that could be a jump its own copy of a shared return.
fn return_after_tail_calls(function: &mut Function) {
    if function.attributes.contains(Attributes::NO_TAIL_CALLS) {
        return;
    }
    let mut changed = false;
    for block in function.blocks.keys() {
        if let Some(results) = returned_results(function, block) {
            let jump = function.terminator(block);
            (function[jump].op, function[jump].args) = (Op::Return, results);
            function.blocks[block].edges.clear();
            changed = true;
        }
    }
    if changed {
        remove_unreachable(function);
    }
}

/// The results of the tail call that ends a block, if the block jumps to one that only returns them.
fn returned_results(function: &Function, block: Block) -> Option<crate::ir::Args> {
    let data = &function.blocks[block];
    let [edge] = &data.edges[..] else { return None };
    let is_marker = |&value: &Value| matches!(function[value].op, Op::LifetimeEnd(_));
    let exit = &function.blocks[edge.to];
    let (&last, before) = exit.insts.split_last().filter(|&(&last, _)| function[last].op == Op::Return)?;
    let (&jump, body) = data.insts.split_last()?;
    let call = *body.iter().rfind(|value| !is_marker(value) && !matches!(function[**value].op, Op::Result(_)))?;
    let is_tail = matches!(function[call].op, Op::Call(id) if function.calls[id].tail == Tail::May);
    if !is_tail || function[jump].op != Op::Jump || !before.iter().all(is_marker) {
        return None;
    }
    let result = |(index, &returned): (u16, &Value)| {
        let value = exit.params.iter().position(|&param| param == returned).map_or(returned, |at| edge.args[at]);
        (function[value].op == Op::Result(index) && function[value].args[0] == call).then_some(value)
    };
    (0..).zip(&function[last].args).map(result).collect()
}
