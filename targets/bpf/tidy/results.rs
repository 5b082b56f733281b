//! What a function leaves in `r0`.

use super::super::table::{code, reg, row};
use crate::ir::{Attributes, Function};
use crate::machine::{Anchor, Arg, Body, Inst, Label, MachineBlock, row as shared};

/// Gives each way to a short ending its own copy, in which the result can be made in place or is known already.
pub(super) fn copy_exits(body: &mut Body) -> bool {
    let predecessors = body.predecessor_counts();
    for label in predecessors.keys() {
        for edge in 0..body.blocks[label].successors.len() {
            let to = body.blocks[label].successors[edge].to;
            if let [set, exit] = body.insts_of(to)
                && matches!(set.row, shared::COPY | row::MOV64_I | row::MOV32_I | row::WIDE)
                && exit.row == row::EXIT
                && predecessors[to] > 1
            {
                let start = body.insts.len() as u32;
                body.insts.extend_from_within(body.blocks[to].range());
                let copy = MachineBlock { start, end: start + 2, ..body.blocks[to].clone() };
                body.blocks[label].successors[edge].to = body.blocks.push(copy);
            }
        }
    }
    body.blocks.len() > predecessors.len()
}

/// Where a result's low half is found equal to what is then returned, clears the other half before the test. All of it
/// is then known, and the block that set it again can go.
pub(super) fn reuse(body: &mut Body) {
    let predecessors = body.predecessor_counts();
    for label in body.blocks.keys() {
        let test = *body.terminator(label);
        let Some(edge) = [code::EQ, code::NE].iter().position(|&code| code == test.code) else { continue };
        if test.row != row::JUMP32_I || test.regs[0] != reg::R0 {
            continue;
        }
        let [equal, other] = [edge, 1 - edge].map(|edge| body.blocks[label].successors[edge].to);
        let result = |label: Label| match body.insts_of(label) {
            [set, _] if matches!(set.row, row::MOV64_I | row::MOV32_I) && set.regs[0] == reg::R0 => Some(set.number),
            _ => None,
        };
        let is_ending = body.terminator(equal).row == row::EXIT || body.jumps_to(equal).is_some();
        if result(equal) == Some((test.number as u32).into())
            && result(other).is_some()
            && is_ending
            && predecessors[equal] == 1
        {
            let clear = test.replaced_by(row::ZEXT32, &[Arg::Reg(reg::R0); 2]);
            body.insert(label, [(body.blocks[label].last(), clear)]);
        }
    }
}

/// The verifier refuses a function that leaves the address of a slot in `r0`, even if it has no result.
pub(super) fn clear(body: &mut Body, function: &Function) {
    let may_leave_slot = |inst: &Inst| match inst.row {
        shared::COPY | shared::RELOAD | row::LOAD64 | row::ADD64 => inst.regs[0] == reg::R0,
        row::ADDRESS => inst.regs[0] == reg::R0 && matches!(inst.address.anchor, Anchor::Slot(_)),
        _ => false,
    };
    let is_void = function.signature.results.is_empty() && !function.attributes.contains(Attributes::NAKED);
    if !is_void || !body.insts.iter().any(may_leave_slot) {
        return;
    }
    for label in body.blocks.keys() {
        let exit = *body.terminator(label);
        if exit.row == row::EXIT && body.effects(&exit).reads.is_empty() {
            let zero = exit.replaced_by(row::MOV64_I, &[Arg::Reg(reg::R0), Arg::Number(0)]);
            body.insert(label, [(body.blocks[label].last(), zero)]);
        }
    }
}
