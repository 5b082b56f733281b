//! Gives each thing that BPF does one row, so that the shared passes see which instructions are the same.

use std::sync::Arc;

use super::super::inline_asm::Template;
use super::super::passes::placeholders::Question;
use super::super::table::{code, row};
use crate::ir::{Function, Module};
use crate::machine::{Anchor, Body, Inst, Traits, row as shared};
use crate::{Error, Result};

pub(super) fn run(body: &mut Body, function: &Function, module: &Module) -> Result<()> {
    for label in body.reachable() {
        // The kernel counts instructions, not time, so no path matters more than another.
        let block = &mut body.blocks[label];
        block.frequency = 1.0;
        block.successors.iter_mut().for_each(|edge| edge.probability = 0.5);
        for at in block.range() {
            let is_last = at == body.blocks[label].last();
            let mut inst = body.insts[at];
            match (inst.row, inst.address.anchor) {
                // The verifier follows a pointer only through a move of all of it.
                (shared::COPY | shared::SPILL | shared::RELOAD, _) => inst.number = 8,
                (row::MOV64, _) => inst = inst.as_copy(inst.regs[0], inst.regs[1], 8),
                // From here on, the number of a constant is what its register gets.
                (row::MOV64_I | row::MOV32_I | row::WIDE, _) => {
                    inst.number = match inst.row {
                        row::MOV64_I => (inst.number as i32).into(),
                        row::MOV32_I => (inst.number as u32).into(),
                        _ => inst.number,
                    };
                    inst.row = number_row(inst.number, inst.row);
                }
                (row::ADDRESS, Anchor::Patched(symbol))
                    if !Question::of(&module.symbols[symbol]).is_some_and(Question::is_wide) =>
                {
                    inst.row = row::PATCHED;
                }
                // A barrier has done most of its work by now, and would keep its block from being seen as empty.
                (row::BARRIER | row::ASSEMBLY, _) => {
                    let is_empty = inst.row == row::BARRIER
                        || fill_template(body, &inst).map_err(|error| error.at(function[inst.source].origin))?;
                    if is_empty && !is_last {
                        inst = Inst::new(shared::NOTHING, inst.source);
                        body.has_dropped_barrier = true;
                    }
                }
                _ if body.row(&inst).is(Traits::BRANCH) && inst.code == code::CLEAR => {
                    inst.code = code::SET;
                    body.blocks[label].successors.swap(0, 1);
                }
                _ => {}
            }
            body.insts[at] = inst;
        }
    }
    Ok(())
}

/// The one row that makes a number, given some row that does.
pub(super) fn number_row(number: i64, other: u16) -> u16 {
    if i32::try_from(number).is_ok() { row::MOV64_I } else { other }
}

/// Replaces the template of inline assembly by its `Piece`. Tells whether that does nothing and defines nothing.
fn fill_template(body: &mut Body, inst: &Inst) -> Result<bool> {
    let effects = body.effects(inst);
    let extra = &mut body.extras[inst.extra as usize];
    let template = extra.detail.as_ref().and_then(|detail| detail.downcast_ref::<Template>());
    let piece =
        template.ok_or_else(|| Error::internal("inline assembly has lost its text"))?.fill(extra, inst.extra)?;
    let is_empty = piece.size == 0 && piece.labels.is_empty() && effects.writes.without(effects.reads).is_empty();
    extra.detail = Some(Arc::new(piece));
    Ok(is_empty)
}
