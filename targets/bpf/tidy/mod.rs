//! Shortens a function after register allocation.
//!
//! The kernel limits and verifies instructions one by one, and BPF's are dear: an address takes two, a constant to be
//! stored takes one, and every select is a branch. Against that, registers cost nothing to use. So what is left free is
//! spent here on keeping constants, and on removing moves and jumps.
//!
//! Nothing is learned here that the verifier would not learn from the same instructions, and no access, call or
//! comparison changes its kind or its width.

mod cursors;
mod facts;
mod jumps;
mod liveness;
mod moves;
mod share;
mod sink;
mod spills;
mod tails;

use super::data::Places;
use super::layout;
use super::program::Program;
use crate::ir::Module;
use crate::target::Features;
use facts::Constants;

/// The most lines in a function for which several ways are tried.
const MOST_LINES_TRIED: usize = 2000;

/// Changes that help some functions and harm others. Each says whether it did anything.
const TRIALS: [fn(&mut Program, &Module) -> bool; 2] = [jumps::hoist, |program, _| tails::copy_exits(program)];

pub(super) fn run(program: &mut Program, module: &Module, places: &Places, features: Features) {
    jumps::shorten(program);
    let is_tried = program.blocks.len() > 1 && program.lines_mut().count() <= MOST_LINES_TRIED;
    let start = is_tried.then(|| program.blocks.clone());
    shorten(program, module, places);
    let Some(start) = start else { return };
    let mut best = layout::size(program, features);
    for trial in TRIALS {
        let mut other =
            Program { blocks: start.clone(), assembly: Vec::new(), is_cut_short: program.is_cut_short.clone() };
        if trial(&mut other, module) {
            shorten(&mut other, module, places);
            let size = layout::size(&other, features);
            if size <= best {
                (program.blocks, best) = (other.blocks, size);
            }
        }
    }
}

fn shorten(program: &mut Program, module: &Module, places: &Places) {
    simplify(program, Constants::Made);
    if cursors::advance(program) {
        simplify(program, Constants::Made);
    }
    spills::promote(program);
    share::run(program, module);
    simplify(program, Constants::Copied);
    moves::make_constants_in_place(program);
    simplify(program, Constants::Made);
    tails::merge(program);
    if jumps::hoist(program, module) {
        simplify(program, Constants::Made);
        tails::merge(program);
    }
    tails::reuse_results(program);
    simplify(program, Constants::Stepped(places));
}

fn simplify(program: &mut Program, constants: Constants) {
    facts::apply(program, constants);
    jumps::shorten(program);
    moves::coalesce(program);
    jumps::shorten(program);
}
