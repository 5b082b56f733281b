//! Lets the uses of a constant share one register, where making it takes an instruction of its own.
//!
//! The selector makes each constant again at each use. Here, still in SSA form, one that every path has made already is
//! dropped. The allocator can undo that, since it makes a constant again if registers are short.

use smallvec::SmallVec;

use super::emit::constant_steps;
use super::table::row;
use crate::ir::Arena;
use crate::machine::contents::Constant;
use crate::machine::{Anchor, Backend, Body, Label, Place, Reg};

/// The most constants that are kept in mind. The one that was used longest ago is forgotten first.
const MAX_KNOWN: usize = 12;

type Known = SmallVec<[(Constant, Reg); MAX_KNOWN]>;

/// Whether each virtual register is copied to another one somewhere: on an edge, or for a fixed or tied operand.
fn copied_registers(body: &Body) -> Vec<bool> {
    let mut copied = vec![false; body.virtuals.len()];
    let passed = body.blocks.items.iter().flat_map(|block| block.args.iter().copied());
    let fixed = body.extras.iter().flat_map(|extra| extra.operands.iter().map(|operand| operand.reg));
    let tied = body.insts.iter().filter_map(|inst| match body.row(inst).operands.first()?.place {
        Place::Tied(input) => Some(inst.regs[usize::from(input)]),
        _ => None,
    });
    passed.chain(fixed).chain(tied).filter(|reg| reg.is_virtual()).for_each(|reg| copied[reg.index()] = true);
    copied
}

/// Whether a constant takes several instructions.
fn is_long(constant: &Constant) -> bool {
    match (constant.row, constant.anchor) {
        (row::MOV32_I | row::MOV64_I, _) => constant_steps(constant.number, constant.row == row::MOV64_I).len() > 1,
        (row::PAGE, _) => false,
        (_, anchor) => {
            matches!(anchor, Anchor::Symbol(_) | Anchor::Runtime(_) | Anchor::Pool(_) | Anchor::JumpTable(_))
        }
    }
}

pub(super) fn share(body: &mut Body, backend: &dyn Backend) {
    let predecessors = body.predecessor_counts();
    let copied = copied_registers(body);
    let mut aliases = vec![Reg::NONE; body.virtuals.len()];
    // For each block, how many of its edges have been followed, and what is known on all of them.
    let mut entries: Arena<Label, (u32, Known)> = Arena::filled(body.blocks.len(), (0, Known::new()));
    for label in body.blocks.keys() {
        let (arrived, mut known) = std::mem::take(&mut entries[label]);
        if arrived < predecessors[label] {
            known.clear();
        }
        for at in body.blocks[label].range() {
            let inst = &body.insts[at];
            // Across a call, a constant takes a register that has to be saved.
            if body.extras.get(inst.extra as usize).is_some_and(|extra| !extra.clobbers.is_empty()) {
                known.clear();
            }
            let Some(constant) = Constant::made_by(inst, body, backend) else { continue };
            let own = inst.regs[0];
            if copied[own.index()] && !is_long(&constant) {
                continue;
            }
            let holder = known.iter().position(|&(other, _)| other == constant).map(|place| known.remove(place).1);
            if let Some(holder) = holder {
                aliases[own.index()] = holder;
                body.delete(at);
            } else if known.len() == MAX_KNOWN {
                known.remove(0);
            }
            known.push((constant, holder.unwrap_or(own)));
        }
        for edge in &body.blocks[label].successors {
            let (arrived, common) = &mut entries[edge.to];
            if *arrived == 0 {
                common.clone_from(&known);
            } else {
                common.retain(|entry| known.contains(entry));
            }
            *arrived += 1;
        }
    }
    body.rename(&aliases);
}
