//! The lines that x86-64 adds to the list of passes.

use super::hardening::{self, Hardening, tracking};
use super::table::row;
use super::{avx512, features, frame, legality, peephole, prepare, refusals};
use crate::machine::{Goal, contents, dispatch, hoist, jumps, liveness, shrink, tails};
use crate::pipeline::Step::{Then, When};
use crate::pipeline::{Job, ModulePass, Point, Step, module_pass, optimizing, pass};
use crate::prepare::frames;

pub(super) const MODULE: &[ModulePass] = &[
    module_pass!("direct-callees", |job| tracking::spare_direct_callees(job.module)),
    module_pass!("kernel-guard", |job| super::reach::choose_guard(job.module)),
    module_pass!("check-cpu", |job| features::check_names(job.module, job.options, &mut job.report.warnings)),
];

pub(super) fn at(point: Point) -> &'static [Step] {
    match point {
        Point::BeforeLegalizing => BEFORE_LEGALIZING,
        Point::BeforeScheduling => BEFORE_SCHEDULING,
        Point::BeforeSelecting => &[],
        Point::BeforeAllocating => BEFORE_ALLOCATING,
        Point::AfterAllocating => AFTER_ALLOCATING,
        Point::BeforeEmitting => BEFORE_EMITTING,
    }
}

const BEFORE_LEGALIZING: &[Step] = &[
    pass!("check-features", |job| features::check_needs(job.function, job.cx.features)),
    pass!("check-signatures", |job| refusals::check_signatures(job.function, job.cx.features)),
    pass!("va-arg", |job| prepare::expand_variadic_reads(job.function, job.cx.features)),
    When(optimizing, &[pass!("atomic-bits", |job| prepare::atomics::avoid_loops(job.function))]),
    pass!("tail-callees", |job| frames::survive_tail_callees(job.function)),
    pass!("harden", |job| hardening::prepare(job.function, job.cx)),
];

const BEFORE_SCHEDULING: &[Step] = &[
    pass!("align-slots", |job| prepare::align_slots(job.function)),
    pass!("streaming-accesses", |job| legality::choose_streams(job.function, job.cx.features)),
    When(
        optimizing,
        &[
            pass!("factor-products", |job| prepare::factor_products(job.function)),
            pass!("join-by-adding", |job| prepare::join_by_adding(job.function)),
        ],
    ),
    When(
        has_evex,
        &[
            pass!("mask-registers", |job| avx512::masks::run(job.function)),
            When(optimizing, &[pass!("ternary-logic", |job| avx512::logic::run(job.function))]),
        ],
    ),
    When(
        |job| optimizing(job) && !job.cx.module.pie,
        &[pass!("thread-locals", |job| super::thread_locals::share_block(job.function, job.cx))],
    ),
    When(
        |job| Hardening::of(job.cx).tracks_branches,
        &[pass!("disguise-constants", |job| tracking::disguise_constants(job.function))],
    ),
];

const BEFORE_ALLOCATING: &[Step] = &[When(
    |job| optimizing(job) && has_evex(job),
    &[pass!("fold-masks", |job| avx512::fold::run(job.function, job.body))],
)];

const AFTER_ALLOCATING: &[Step] = &[When(
    optimizing,
    &[
        JUMPS,
        When(
            |job| job.may_share_code(),
            &[
                pass!("contents", |job| contents::run(job.body, job.target, &())),
                When(
                    |job| !job.cx.is_light(),
                    &[pass!("merge-tails", |job| tails::merge(job.body, job.function, job.goal(), job.target, job.cx))],
                ),
                JUMPS,
                LIVENESS,
                Then(&[pass!("hoist-moves", |job| hoist::run(job.body, job.goal(), job.target, job.cx))], &[JUMPS]),
                When(
                    |job| frame::may_open_late(job.function, job.body) && frame::is_needed(job.body),
                    &[pass!("shrink-wrap", |job| shrink::run(
                        job.body,
                        frame::saved_or_taken(job.body),
                        frame::is_needed_by
                    ))],
                ),
                PEEPHOLE,
            ],
        ),
        When(
            |job| job.goal() == Goal::Speed,
            &[pass!("copy-dispatch", |job| dispatch::run(job.body, row::JUMP_INDIRECT))],
        ),
    ],
)];

/// Hardening has no line here. It is a matter of how single instructions are written, and so is done by `emit`.
const BEFORE_EMITTING: &[Step] = &[
    pass!("check-frame-pointer", |job| refusals::check_frame_pointer(job.function, job.body)),
    // By now nothing looks at the moves of such code any more.
    When(|job| optimizing(job) && !job.may_share_code(), &[LIVENESS, PEEPHOLE]),
];

const JUMPS: Step = pass!("jumps", |job| jumps::thread(job.body));
const LIVENESS: Step = pass!("liveness", |job| liveness::compute(job.body));
const PEEPHOLE: Step = pass!("peephole", |job| peephole::run(job.body));

fn has_evex(job: &Job) -> bool {
    job.cx.features.has(features::EVEX)
}
