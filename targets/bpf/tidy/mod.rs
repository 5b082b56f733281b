//! Shortens a function after register allocation.
//!
//! The kernel limits and verifies instructions one by one, and BPF's are dear: an address takes two, a constant to be
//! stored takes one, and every select is a branch. Against that, registers cost nothing to use. So what is left free is
//! spent here on keeping constants, and on removing moves and jumps.
//!
//! Nothing is learned here that the verifier would not learn from the same instructions, and no access, call or
//! comparison changes its form.

mod facts;
mod jumps;
mod liveness;
mod moves;
mod share;
mod spills;
mod tails;

use super::program::Program;
use crate::ir::Module;
use facts::Numbers;

pub(super) fn run(program: &mut Program, module: &Module) {
    jumps::shorten(program);
    simplify(program, Numbers::Made);
    spills::promote(program);
    share::run(program, module);
    simplify(program, Numbers::Copied);
    simplify(program, Numbers::Made);
    tails::merge(program, module);
    if jumps::hoist(program, module) {
        simplify(program, Numbers::Made);
        tails::merge(program, module);
    }
}

fn simplify(program: &mut Program, numbers: Numbers) {
    facts::apply(program, numbers);
    jumps::shorten(program);
    moves::coalesce(program);
    jumps::shorten(program);
}
