//! The lines that shorten a function after register allocation, and those of the passes that only BPF needs.
//!
//! The kernel limits and verifies instructions one by one, and BPF's are dear: an address takes two, a constant to be
//! stored takes one, and every select is a branch. Against that, registers cost nothing to use. So what is left free is
//! spent here on keeping constants, and on removing moves and jumps, at every level of optimization.
//!
//! Nothing is learned here that the verifier would not learn from the same instructions, and no access, call or
//! comparison changes its kind or its width.

mod cursors;
mod results;
mod rules;
mod settle;
mod spills;
mod stores;

use super::{Bpf, frame, layout};
use crate::machine::{Goal, coalesce, contents, hoist, jumps, liveness, spare, tails};
use crate::pipeline::Step::{All, Repeat, Smallest, Then, When};
use crate::pipeline::{Job, Step, optimizing, pass};
use rules::Constants;

/// The most instructions in a function that is shortened in several ways.
const MOST_TRIED: usize = 400;

pub(super) const STEPS: &[Step] = &[
    pass!("settle-rows", |job| settle::run(job.body, job.function, job.cx.module)),
    When(optimizing, &[pass!("store-numbers", |job| stores::run(job.body, job.function, job.cx.module))]),
    pass!("place-variables", |job| frame::place_variables(job.body, job.function, job.cx)),
    JUMPS,
    Smallest(|job| layout::size(job.body, job.cx.features), &[SHORTEN, HOIST_FIRST, COPY_EXITS_FIRST]),
    pass!("share-spill-slots", |job| frame::share_spill_slots(job.body)),
    When(optimizing, &[pass!("spill-addresses", |job| spills::keep_addresses(job.body, job.function, job.cx.module))]),
    pass!("clear-result", |job| results::clear(job.body, job.function)),
];

/// Hoisting renames registers, and so makes equal tails differ. Mostly it had better wait, but not always.
const HOIST_FIRST: Step = When(is_small, &[LIVENESS, Then(&[HOIST], &[SHORTEN])]);

const COPY_EXITS_FIRST: Step =
    When(is_small, &[Then(&[pass!("copy-exits", |job| results::copy_exits(job.body))], &[JUMPS, SHORTEN])]);

/// Following contents and merging change which registers are live. The other passes keep that up to date.
const SHORTEN: Step = All(&[
    LIVENESS,
    pass!("contents", |job| follow_contents(job, Constants::Unproven)),
    COALESCE,
    Then(&[pass!("packet-cursors", |job| cursors::advance(job.body, job.cx))], &[SIMPLIFY]),
    When(|job| job.body.spill_bytes > 0, &[pass!("promote-spills", |job| spare::promote_spills(job.body, job.cx))]),
    pass!("share-constants", |job| spare::share_constants(job.body, job.target, job.cx)),
    pass!("contents", |job| follow_contents(job, Constants::Copied)),
    COALESCE,
    pass!("repeated-constants", |job| coalesce::repeated_constants(job.body, job.target, job.cx)),
    SIMPLIFY,
    MERGE,
    Then(&[HOIST], &[SIMPLIFY, MERGE]),
    pass!("reuse-results", |job| results::reuse(job.body)),
    pass!("contents", |job| follow_contents(job, Constants::Stepped(job.own_target::<Bpf>().places(job.cx)))),
    COALESCE,
    pass!("layout", |job| crate::machine::layout::run(job.body, job.target, job.cx)),
]);

const SIMPLIFY: Step = All(&[pass!("contents", |job| follow_contents(job, Constants::Made)), COALESCE]);

const COALESCE: Step =
    All(&[LIVENESS, JUMPS, pass!("coalesce", |job| coalesce::run(job.body, job.function, job.cx)), JUMPS]);

const HOIST: Step = When(
    has_branches,
    &[
        Then(&[pass!("part-results", |job| hoist::part_results(job.body, job.target, job.cx))], &[LIVENESS]),
        pass!("make-room", |job| hoist::make_room(job.body, Goal::Size, job.target, job.cx)),
        LIVENESS,
        Then(&[pass!("hoist-moves", |job| hoist::run(job.body, Goal::Size, job.target, job.cx))], &[JUMPS]),
    ],
);

/// The predecessors of blocks that have become one may have equal tails in their turn.
const MERGE: Step = When(
    has_branches,
    &[
        Repeat(
            4,
            &[Then(
                &[pass!("merge-tails", |job| tails::merge(job.body, job.function, Goal::Size, job.target, job.cx))],
                &[JUMPS],
            )],
        ),
        pass!("merge-heads", |job| tails::merge_heads(job.body, job.function, job.target, job.cx)),
        JUMPS,
        LIVENESS,
    ],
);

const JUMPS: Step =
    All(&[pass!("jumps", |job| jumps::thread(job.body)), pass!("straighten", |job| jumps::straighten(job.body))]);

const LIVENESS: Step = All(&[
    pass!("liveness", |job| liveness::compute(job.body)),
    pass!("dead-code", |job| liveness::remove_dead(job.body)),
]);

fn is_small(job: &Job) -> bool {
    job.body.insts.len() <= MOST_TRIED
}

fn has_branches(job: &Job) -> bool {
    job.body.blocks.len() > 1
}

fn follow_contents(job: &mut Job, constants: Constants) {
    contents::run(job.body, job.target, &constants);
}
