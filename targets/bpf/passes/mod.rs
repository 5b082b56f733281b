//! The lines that BPF adds to the list of passes, and those of the passes that work on IR.

mod access_index;
pub(super) mod addresses;
mod alignment;
mod arenas;
mod bounds;
mod choices;
mod conditions;
mod conversions;
mod fills;
mod halves;
mod helpers;
mod initializers;
mod intrinsics;
mod iterators;
mod joins;
mod lending;
mod limits;
mod literals;
mod params;
pub(super) mod placeholders;
mod scratch;
mod signatures;
pub(super) mod static_offset;

use super::data::{self, Places};
use super::{Bpf, features};
use crate::ir::{Cfg, Cursor, Function, Op, Type, Value};
use crate::pipeline::Step::{Then, When};
use crate::pipeline::{Job, ModulePass, Point, SPLIT_CONDITIONS, Step, module_pass, optimizing, pass};
use crate::target::Target;
use crate::{Result, prepare};

pub(super) const MODULE: &[ModulePass] = &[
    module_pass!("check-cpu", |job| features::check_names(job.options)),
    module_pass!("forget-host", |job| features::forget_host(job.module)),
    module_pass!("simplify-symbols", |job| data::simplify_symbols(job.module, job.own_target::<Bpf>().big_endian())),
    module_pass!("arena-variables", |job| arenas::place_variables(job.module)),
    module_pass!("constant-helpers", |job| helpers::make_constant(job.module)),
    module_pass!("unreachable", |job| job.each_function(|function, _| prepare::remove_unreachable(function))),
    module_pass!("access-indices", |job| {
        let mut placeholders = placeholders::Placeholders::new(job.module);
        job.each_function(|function, module| access_index::lower(function, module, &mut placeholders))
    }),
    module_pass!("placeholders", |job| job.each_function(|function, module| placeholders::load(function, module))),
    module_pass!("pin-static-offsets", |job| job.each_function(|function, _| static_offset::pin_early(function))),
    module_pass!("store-outputs", |job| job.each_function(|function, _| intrinsics::store_outputs(function))),
    module_pass!("intrinsics", |job| job.each_function(intrinsics::lower)),
    module_pass!("compare-unconverted", |job| {
        let options = job.options;
        job.each_function(|function, _| conversions::compare_unconverted(function, options))
    }),
    module_pass!("check-recursion", |job| limits::refuse_recursion(job.module)),
    module_pass!("literals", |job| if job.options.optimize() {
        literals::read_in_place(job.module)
    }),
    module_pass!("lend-slots", |job| job.each_function(|function, _| lending::declare(function))),
    module_pass!("survey-variables", |job| job.own_target::<Bpf>().survey_variables(job.module, job.options)),
];

pub(super) fn at(point: Point) -> &'static [Step] {
    match point {
        Point::BeforeLegalizing => BEFORE_LEGALIZING,
        Point::BeforeScheduling => BEFORE_SCHEDULING,
        Point::BeforeSelecting => BEFORE_SELECTING,
        Point::AfterAllocating => super::tidy::STEPS,
        Point::BeforeAllocating | Point::BeforeEmitting => &[],
    }
}

/// There is no library to call for `memcmp`. A longer one is left for a static linker to resolve.
const MOST_COMPARED: u64 = 512;

const BEFORE_LEGALIZING: &[Step] = &[
    pass!("check-limits", |job| limits::refuse_impossible(job.function, job.cx.module, job.cx.features)),
    pass!("fold-static-offsets", |job| static_offset::fold_late(job.function, &mut job.cx.report)),
    pass!("copy-by-value", |job| signatures::copy_by_value(job.function)),
    pass!("arena-casts", |job| arenas::cast_addresses(job.function, places(job))),
    pass!("split-limits", |job| bounds::split_hoisted_limits(job.function)),
    pass!("hoist-addresses", |job| iterators::hoist_addresses(job.function, job.cx.module)),
    pass!("add-to-pointers", |job| bounds::add_to_pointers(job.function)),
    pass!("subtract-first", |job| bounds::subtract_first(job.function)),
    pass!("bytewise-memcmp", |job| prepare::expand_comparisons_bytewise(job.function, job.cx.module, MOST_COMPARED)),
    pass!("align-accesses", |job| alignment::raise(job.function)),
    pass!("compare-bools", |job| conditions::compare_bools(job.function, job.cx.module)),
    pass!("widen-switches", |job| conditions::widen_switches(job.function, job.cx.features)),
    pass!("align-slots", |job| alignment::align_slots(job.function)),
    pass!("initializers", |job| initializers::store_numbers(job.function, job.cx.module)),
];

const BEFORE_SCHEDULING: &[Step] = &[
    When(
        optimizing,
        &[
            pass!("fill-in-place", |job| fills::fill_in_place(job.function, job.cx.module)),
            pass!("sink-stores", |job| joins::sink_stores(job.function)),
            pass!("test-halves", |job| halves::narrow_tests(job.function, job.cx.features)),
        ],
    ),
    pass!("fit-signatures", |job| signatures::fit_registers(job.function, job.cx.module)),
    pass!("remove-barriers", |job| intrinsics::finish(job.function)),
    pass!("extend-once", |job| bounds::extend_once(job.function, job.cx.features)),
    When(optimizing, &[pass!("drop-low-parts", |job| params::drop_low_parts(job.function))]),
    pass!("pass-answers", |job| conditions::pass_answers(job.function, job.cx.module)),
    // There is no conditional move, and no instruction that gives a truth value. So all become branches.
    pass!("extended-truths", |job| conditions::select_extensions(job.function)),
    SPLIT_CONDITIONS,
    // Selects of truth values wait, since those that stand for `&&` and `||` may split.
    Then(
        &[pass!("selects", |job| {
            prepare::selects_to_branches(job.function, |function, select| function[select].ty != Type::I1)
        })],
        &[SPLIT_CONDITIONS],
    ),
    pass!("dead-code", |job| prepare::remove_dead_code(job.function)),
    pass!("truth-values", |job| conditions::select_truth_values(job.function)),
    pass!("truth-selects", |job| prepare::selects_to_branches(job.function, |_, _| true)),
    pass!("split-chosen-fields", |job| choices::split_accesses(job.function)),
    When(optimizing, &[pass!("share-scratch", |job| scratch::share(job.function, job.cx.module))]),
    pass!("update-in-place", |job| params::update_in_place(job.function)),
];

const BEFORE_SELECTING: &[Step] = &[
    // This reaches one variable through the address of another, after which no alias analysis could be trusted.
    pass!("addresses", |job| addresses::settle(job.function, places(job), job.cx)),
];

fn places<'a>(job: &Job<'a, '_>) -> &'a Places {
    job.own_target::<Bpf>().places(job.cx)
}

/// What becomes of an instruction.
enum Fate {
    Stays,
    /// For a call, the value stands for its result.
    Becomes(Value),
}

/// Visits each instruction after its operands, with a cursor just before it. Every block must be reachable.
fn rewrite(function: &mut Function, mut visit: impl FnMut(&mut Cursor, Value) -> Result<Fate>) -> Result<()> {
    for block in Cfg::new(function).order {
        for value in std::mem::take(&mut function.blocks[block].insts) {
            for index in 0..function[value].args.len() {
                function[value].args[index] = function.resolve(function[value].args[index]);
            }
            let inst = &function[value];
            let origin = inst.origin;
            let fate = match inst.op {
                Op::Result(_) if function[inst.args[0]].op.call().is_none() => Fate::Becomes(inst.args[0]),
                _ => visit(&mut Cursor::new(function, block, origin), value).map_err(|error| error.at(origin))?,
            };
            match fate {
                Fate::Stays => function.blocks[block].insts.push(value),
                Fate::Becomes(new) => function.replace(value, new),
            }
        }
    }
    function.resolve_copies();
    Ok(())
}
