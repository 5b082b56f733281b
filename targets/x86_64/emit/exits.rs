//! Conditional tail calls: a branch to a block that only jumps to a function goes straight there.

use object::elf;

use super::super::lower::Mode;
use super::super::table::{code, row};
use super::Emitter;
use crate::ir::CallConv;
use crate::machine::{Inst, Label};

impl Emitter<'_> {
    /// The tail call that a block consists of, if that is a bare jump.
    fn lone_jump(&self, label: Label) -> Option<&Inst> {
        let block = &self.body.blocks[label];
        let mut work = self.body.work_of(label);
        let (_, call) = work.next()?;
        let is_bare = call.row == row::TAIL_CALL && call.number == 0 && call.address.mode == Mode::PLAIN;
        (is_bare && block.symbol.is_none() && (self.frame.is_empty() || !block.has_frame)).then_some(call)
    }

    /// The blocks to emit. Those that one branch leads to, and can stand for, are left out and listed in `skipped`.
    pub(super) fn skip_lone_jumps(&mut self) -> Vec<Label> {
        let body = self.body;
        let leaves_plainly = self.cx.options.optimize()
            && self.function.signature.conv != CallConv::Tail
            && self.hardening.call_thunk.is_none()
            && self.cleared.is_empty()
            && !self.clears_upper;
        if leaves_plainly && body.order.iter().any(|&label| self.lone_jump(label).is_some()) {
            let predecessors = body.predecessor_counts();
            for &label in &body.order {
                let branch = body.terminator(label);
                if branch.row == row::JCC && ![code::NE_OR_P, code::E_AND_NP].contains(&branch.code) {
                    let mut sides = body.blocks[label].successors.iter().map(|edge| edge.to);
                    let side = sides.find(|&to| predecessors[to] == 1 && self.lone_jump(to).is_some());
                    self.skipped.extend(side);
                }
            }
        }
        body.order.iter().copied().filter(|label| !self.skipped.contains(label)).collect()
    }

    /// Emits a branch of which one side has been left out, if this is one.
    pub(super) fn branch_to_callee(&mut self, branch: &Inst) -> bool {
        let body = self.body;
        let successors = &body.blocks[self.block].successors;
        let Some(side) = successors.iter().position(|edge| self.skipped.contains(&edge.to)) else { return false };
        let code = if side == 0 { branch.code } else { body.codes[usize::from(branch.code)].opposite };
        let callee = self.referent(body.terminator(successors[side].to).address.anchor);
        self.before_effect();
        self.relative(&[0x0f, 0x80 + body.codes[usize::from(code)].encoding], elf::R_X86_64_PLT32.0, callee);
        self.continue_at(1 - side);
        true
    }
}
