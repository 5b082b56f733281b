//! The lines that x86-64 adds to the list of passes.

use super::hardening::{self, Hardening, tracking};
use super::{abi, features, legality, peephole, prepare, refusals};
use crate::pipeline::Step::When;
use crate::pipeline::{ModulePass, Point, Step, module_pass, optimizing, pass};

pub(super) const MODULE: &[ModulePass] = &[
    module_pass!("direct-callees", |job| tracking::spare_direct_callees(job.module)),
    module_pass!("check-cpu", |job| features::check_names(job.module, job.options, &mut job.report.warnings)),
];

pub(super) fn at(point: Point) -> &'static [Step] {
    match point {
        Point::BeforeLegalizing => BEFORE_LEGALIZING,
        Point::BeforeScheduling => BEFORE_SCHEDULING,
        Point::BeforeSelecting => &[],
        Point::AfterAllocating => AFTER_ALLOCATING,
        Point::BeforeEmitting => BEFORE_EMITTING,
    }
}

const BEFORE_LEGALIZING: &[Step] = &[
    pass!("check-features", |job| features::check_needs(job.function, job.cx.features)),
    pass!("check-signatures", |job| refusals::check_signatures(job.function, job.cx.features)),
    pass!("va-arg", |job| prepare::run(job.function, job.cx.features)),
    pass!("harden", |job| hardening::prepare(job.function, job.cx)),
];

const BEFORE_SCHEDULING: &[Step] = &[
    pass!("align-slots", |job| prepare::align_slots(job.function)),
    pass!("streaming-accesses", |job| legality::choose_streams(job.function, job.cx.features)),
    When(optimizing, &[pass!("factor-products", |job| prepare::factor_products(job.function))]),
    When(
        |job| Hardening::of(job.cx).tracks_branches,
        &[pass!("disguise-constants", |job| tracking::disguise_constants(job.function))],
    ),
];

const AFTER_ALLOCATING: &[Step] = &[When(
    optimizing,
    &[pass!("peephole", |job| peephole::improve(job.function, job.body, abi::saved_by(job.function)))],
)];

const BEFORE_EMITTING: &[Step] = &[
    pass!("check-frame-pointer", |job| refusals::check_frame_pointer(job.function, job.body)),
    When(
        |job| optimizing(job) && !peephole::is_plain(job.function, job.body),
        &[pass!("shorten", |job| peephole::shorten_all(job.body))],
    ),
];
