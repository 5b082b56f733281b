//! The lines that AArch64 adds to the list of passes.

use super::table::row;
use super::{constants, features, frame, intrinsics};
use crate::ir::{Function, Setting};
use crate::machine::{Goal, contents, dispatch, hoist, jumps, liveness, shrink, tails};
use crate::pipeline::Step::{Then, When};
use crate::pipeline::{ModulePass, Point, Step, module_pass, optimizing, pass};
use crate::prepare::frames;
use crate::{Context, Error, Result};

pub(super) const MODULE: &[ModulePass] = &[module_pass!("check-cpu", |job| features::CATALOG.check_names(
    job.module,
    job.options,
    "generic, cortex-a72 or neoverse-n1",
    &mut job.report.warnings
))];

pub(super) fn at(point: Point) -> &'static [Step] {
    match point {
        Point::BeforeLegalizing => BEFORE_LEGALIZING,
        Point::BeforeScheduling => BEFORE_SCHEDULING,
        Point::BeforeAllocating => BEFORE_ALLOCATING,
        Point::AfterAllocating => AFTER_ALLOCATING,
        Point::BeforeSelecting | Point::BeforeEmitting => &[],
    }
}

const BEFORE_LEGALIZING: &[Step] = &[
    pass!("check-function", |job| features::check_function(job.function, job.cx.features)),
    pass!("va-arg", |job| frames::expand_variadic_reads(job.function, intrinsics::next_argument)),
    pass!("tail-callees", |job| frames::survive_tail_callees(job.function)),
    pass!("protect-stack", |job| protect_stack(job.function, job.cx)),
];

const BEFORE_SCHEDULING: &[Step] = &[
    pass!("align-slots", |job| align_slots(job.function)),
    pass!("shift-counts", |job| super::legality::fold_shift_counts(job.function)),
];

const BEFORE_ALLOCATING: &[Step] = &[
    pass!("named-floats", |job| frame::clobber_named_floats(job.body)),
    When(
        |job| optimizing(job) && !job.body.returns_twice,
        &[pass!("share-constants", |job| constants::share(job.body, job.target))],
    ),
];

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
                pass!("liveness", |job| liveness::compute(job.body)),
                Then(&[pass!("hoist-moves", |job| hoist::run(job.body, job.goal(), job.target, job.cx))], &[JUMPS]),
                When(
                    |job| frame::may_open_late(job.function),
                    &[pass!("shrink-wrap", |job| shrink::run(job.body, job.body.saved, frame::is_needed_by))],
                ),
                pass!("dead-code", |job| liveness::remove_dead(job.body)),
                pass!("share-epilogue", |job| frame::share_epilogue(job.body)),
            ],
        ),
        When(
            |job| job.goal() == Goal::Speed,
            &[pass!("copy-dispatch", |job| dispatch::run(job.body, row::JUMP_INDIRECT))],
        ),
    ],
)];

const JUMPS: Step = pass!("jumps", |job| jumps::thread(job.body));

/// An offset reaches furthest if it is a multiple of the access's size, so a slot is aligned for the widest that fits.
/// The stack pointer is never rounded down: one that needs more than its 16 bytes gets room to spare.
fn align_slots(function: &mut Function) {
    for slot in &mut function.slots.items {
        slot.align_log2 = slot.align_log2.max(slot.size.clamp(1, 16).ilog2() as u8);
    }
    frames::align_slots(function, 4);
}

fn protect_stack(function: &mut Function, cx: &Context) -> Result<()> {
    if !function.needs_protector() {
        return Ok(());
    }
    if let Some(home) = cx.module.flags.text(Setting::Guard).filter(|&home| home != "global") {
        return Err(Error::unsupported(format!(
            "the module flag `stack-protector-guard` with `{home}` is not supported"
        )));
    }
    let name = cx.module.flags.text(Setting::GuardSymbol).unwrap_or(frames::GLOBAL_CANARY);
    frames::protect_stack(function, |at| at.function.runtime(name));
    Ok(())
}
