//! Every pass, in order. A target adds its own at the points that are named here, from its `passes` module.
//!
//! Where one pass makes work for another, `Then`, `Repeat` and `Alternate` say so.

use super::Step::{All, Alternate, Loops, Repeat, Target, Then, When};
use super::{Job, ModuleJob, ModulePass, Point, Stage, Step, module_pass, pass};
use crate::context::is_light;
use crate::ir::{Attributes, Function, Linkage, Module};
use crate::prepare::loops::LoopPass;
use crate::prepare::{self, loops};
use crate::{Context, OptLevel, Result, combine, dag, gc, legalize, machine, select, shuffle};

/// The stage `module`, after the target's own passes.
pub(super) const MODULE: &[ModulePass] = &[
    module_pass!("track-variables", |job| track_variables(job)),
    module_pass!("entry-hooks", |job| prepare::add_hooks_before_inlining(job.module)),
    module_pass!("size-level", |job| prepare::apply_size_level(job.module, job.options)),
    // What suits a verifier is not what LLVM's optimizer leaves.
    module_pass!("optimized-input", |job| {
        let may_rely = looks_across_calls(job) && !job.target.has_verifier();
        prepare::rely_on_optimized_input(job.module, may_rely)
    }),
    module_pass!("constant-variables", |job| if looks_across_calls(job) {
        prepare::find_constant_variables(job.module)
    }),
    module_pass!("inline", |job| inline(job)),
    module_pass!("drop-external-bodies", |job| {
        let symbols = &job.module.symbols;
        job.module
            .functions
            .heads_mut()
            .retain(|function| symbols[function.symbol].linkage != Linkage::AvailableExternally)
    }),
    module_pass!("trim-signatures", |job| if looks_across_calls(job) {
        prepare::trim_signatures(job.module, job.options, job.target.legality_table().library)
    }),
];

/// If any function has variables, all get a tracker, since one without them may be inlined into it or inline it.
fn track_variables(job: &mut ModuleJob) {
    let Module { functions, metadata, .. } = job.module;
    let is_wanted =
        job.target.describes_variables() && functions.heads().iter().any(|function| !function.records.is_empty());
    for function in functions.heads_mut() {
        if is_wanted {
            let is_optimized = job.options.optimize() && !function.attributes.contains(Attributes::OPT_NONE);
            function.edit(|it| it.start_tracking(metadata, is_optimized || it.attributes.contains(Attributes::GC)));
        }
        function.records.clear();
    }
}

/// The inliner judges a callee by what is left of it, and so has to be handed the steps that simplify one.
fn inline(job: &mut ModuleJob) -> Result<()> {
    let target = job.target;
    let run =
        |steps| move |function: &mut Function, cx: &mut Context| Job::run_within_pass(steps, function, target, cx);
    let simplifier = prepare::Simplifier {
        promote_slots: &run(&[INDIRECT_JUMPS, PROMOTE_SLOTS]),
        improve: &run(&[IMPROVE]),
        settle_queries: &run(&[SETTLE_QUERIES]),
    };
    // At `-O1` it does what it does at `-O0`.
    let on_demand = is_light(job.options, target).then(|| job.options.clone().level(OptLevel::None));
    let options = on_demand.as_ref().unwrap_or(job.options);
    prepare::inline(job.module, options, target, &simplifier, job.report)
}

/// The stages that change a function's IR. From `legalize` on, a pass makes only what the target can select.
pub(super) const IR_STAGES: &[Stage] = &[
    Stage::always("simplify", SIMPLIFY),
    Stage::always("target", &[Target(Point::BeforeLegalizing)]),
    Stage::always(
        "references",
        &[When(has_collector, &[pass!("references", |job| gc::prepare(job.function, job.cx))])],
    ),
    Stage::always("legalize", &[LEGALIZE]),
    Stage::always("switches", SWITCHES),
    Stage::optimizing("combine", &[When(may_change, COMBINE)]),
    Stage::always(
        "shuffles",
        &[pass!("shuffles", |job| shuffle::run(job.function, &|cpu| job.target.vector_table(cpu), job.cx))],
    ),
    Stage::optimizing("shape", &[When(|job| may_change(job) && moves_code(job), SHAPE)]),
    Stage::always(
        "safepoints",
        &[When(has_collector, &[pass!("safepoints", |job| gc::insert_safepoints(job.function, job.cx))])],
    ),
    Stage::always("finish", &[Target(Point::BeforeScheduling)]),
    Stage::always("schedule", SCHEDULE),
];

/// The stages that make machine code of it.
pub(super) const MACHINE_STAGES: &[Stage] =
    &[Stage::always("select", SELECT), Stage::always("allocate", ALLOCATE), Stage::always("emit", EMIT)];

const SIMPLIFY: &[Step] = &[
    UNREACHABLE,
    pass!("profiler-hooks", |job| prepare::add_hooks_after_inlining(job.function)),
    INDIRECT_JUMPS,
    SETTLE_QUERIES,
    When(
        is_optimized,
        &[
            // The inliner has improved what it had to judge.
            When(
                |job| !job.function.is_improved,
                &[PROMOTE_SLOTS, When(|job| is_fully_optimized(job) && is_new_to_optimizers(job), &[IMPROVE])],
            ),
            // Until nothing more is inlined, a branch may yet be threaded, or decide another.
            When(|job| is_fully_optimized(job) && moves_code(job) && returns_once(job), &[FLATTEN]),
            When(|job| is_fully_optimized(job) && reshapes_loops(job) && returns_once(job), &[FINISH_LOOPS]),
            pass!("memcmp", |job| prepare::expand_comparisons(job.function, job.cx)),
        ],
    ),
    pass!("freeze", |job| prepare::remove_freezes(job.function)),
    When(
        |job| is_optimized(job) && job.target.idioms().is_some(),
        &[pass!("reductions", |job| prepare::find_reductions(job.function))],
    ),
    When(
        is_optimized,
        &[pass!("build-vectors", |job| shuffle::build_vectors(
            job.function,
            &|cpu| job.target.vector_table(cpu),
            job.cx
        ))],
    ),
];

/// Gives each `is.constant` and `objectsize` its last answer. The code that an answer rules out goes at any level,
/// since it often calls a function that does not exist.
const SETTLE_QUERIES: Step = When(
    |job| prepare::has_queries(job.function),
    &[
        UNREACHABLE,
        When(is_optimized, &[PROMOTE_SLOTS, IMPROVE]),
        pass!("last-answers", |job| prepare::answer_queries(job.function, job.cx.module, true)),
        TIDY,
        // A question about a slot kept it in memory.
        When(is_optimized, &[PROMOTE_SLOTS, IMPROVE]),
        When(|job| !is_optimized(job) && returns_once(job), &[FOLD_VALUES, TIDY]),
    ],
);

/// The optimizer.
const IMPROVE: Step = When(
    returns_once,
    &[
        When(moves_code, &[pass!("small-switches", |job| prepare::branch_for_small_switches(job.function))]),
        When(moves_code, &[pass!("short-copies", |job| prepare::expand_short_copies(job.function, job.cx))]),
        JOIN_BLOCKS,
        SETTLE,
        // Unrolling a loop can make those inside it countable.
        Repeat(4, &[Then(&[UNROLL], &[TIDY, SETTLE])]),
        Then(
            &[
                PROMOTE_SLOTS,
                pass!("coalesce-slots", |job| prepare::coalesce_slots(job.function, job.cx)),
                When(reshapes_loops, &[IMPROVE_LOOPS]),
                // These keep a loop's form, and leave a verifier less to walk.
                When(|job| !reshapes_loops(job), &[Loops(&[WIDEN, DELETE_LOOPS])]),
            ],
            &[TIDY, SETTLE],
        ),
        COMPACT,
        pass!("improved", |job| job.function.is_improved = true),
    ],
);

/// Values and the graph take turns, for as long as each has news for the other. On most functions that an optimizer
/// has seen, that is one turn. Folding may have made the indices into a slot constant.
const SETTLE: Step =
    All(&[RESHAPE, COMPACT, Alternate(5, &[FOLD_VALUES, All(&[JOIN_BLOCKS, PROMOTE_SLOTS, RESHAPE])])]);

/// Threading a jump can decide the next.
const RESHAPE: Step = Repeat(4, &[Then(&[STRINGS, ANSWERS, THREAD_JUMPS], &[TIDY])]);

const FLATTEN: Step = All(&[
    Then(&[pass!("assumptions", |job| prepare::drop_assumptions(job.function))], &[TIDY]),
    When(
        is_new_to_optimizers,
        &[Repeat(3, &[Then(&[pass!("if-convert", |job| prepare::flatten_branches(job.function, job.cx))], &[TIDY])])],
    ),
]);

/// What makes a loop simpler, and so may as well happen before it is inlined.
const IMPROVE_LOOPS: Step = Loops(&[
    ("hoist-tests", loops::hoist_from_tests),
    ("rotate", loops::rotate_loops),
    HOIST,
    PROMOTE_LOCATIONS,
    WIDEN,
    ("variables", loops::remove_redundant_variables),
    IDIOMS,
    DELETE_LOOPS,
]);

/// What trades size for speed, or hides a loop's form from other passes. It runs once, and before `freeze` goes, since
/// no promise holds of a frozen value.
const FINISH_LOOPS: Step = All(&[
    // Folding values has made more of them invariant or affine, and so may unswitching have.
    When(
        is_new_to_optimizers,
        &[Loops(&[
            UNSWITCH,
            HOIST,
            PROMOTE_LOCATIONS,
            WIDEN,
            RANGE_CHECKS,
            IDIOMS,
            DELETE_LOOPS,
            REDUCE_STRENGTH,
            EXIT_TESTS,
            UNROLL_PARTLY,
        ])],
    ),
    // LLVM's optimizer leaves these to a back end, or does them only in part.
    When(
        |job| !is_new_to_optimizers(job),
        &[Loops(&[UNSWITCH, HOIST, RANGE_CHECKS, REDUCE_STRENGTH, EXIT_TESTS, UNROLL_PARTLY])],
    ),
]);

const UNSWITCH: (&str, LoopPass) = ("unswitch", loops::unswitch_loops);
const RANGE_CHECKS: (&str, LoopPass) = ("range-checks", loops::move_range_checks);
const REDUCE_STRENGTH: (&str, LoopPass) = ("reduce-strength", loops::reduce_strength);
const EXIT_TESTS: (&str, LoopPass) = ("exit-tests", loops::replace_exit_tests);
const UNROLL_PARTLY: (&str, LoopPass) = ("unroll-partly", loops::unroll_partly);
const HOIST: (&str, LoopPass) = ("hoist", loops::hoist_invariants);
const PROMOTE_LOCATIONS: (&str, LoopPass) = ("promote-locations", loops::promote_locations);
const WIDEN: (&str, LoopPass) = ("widen", loops::widen_variables);
const IDIOMS: (&str, LoopPass) = ("idioms", loops::replace_idioms);
const DELETE_LOOPS: (&str, LoopPass) = ("delete-loops", loops::delete_idle_loops);

const SWITCHES: &[Step] =
    &[Then(&[pass!("switches", |job| prepare::lower_switches(job.function, job.cx))], &[UNREACHABLE]), INDIRECT_JUMPS];

const COMBINE: &[Step] = &[
    // A shuffle that the combiner makes need not be legal: only the legalizer knows which instructions one takes.
    NAMES,
    Then(&[pass!("combine", |job| combine::run(job.function, job.cx))], &[LEGALIZE]),
    Then(&[pass!("fold-branches", |job| prepare::fold_branches(job.function))], &[TIDY]),
];

/// The last changes to the graph, which only matter once instructions and registers are in sight.
const SHAPE: &[Step] = &[
    pass!("tail-calls", |job| prepare::mark_tail_calls(job.function, job.cx)),
    pass!("tail-returns", |job| prepare::return_after_tail_calls(job.function)),
    pass!("selects", |job| prepare::branch_for_dear_selects(job.function, job.cx)),
    When(|job| job.cx.target.splits_conditions(), &[SPLIT_CONDITIONS]),
    // References that are equal, or a constant apart, need not have the same base. So none stands in for another.
    When(|job| !has_collector(job), &[pass!("edge-arguments", |job| prepare::simplify_arguments(job.function))]),
    // Legalizing a vector operation makes masks and counts that no optimizer has seen.
    When(moves_code_in_loops, &[pass!("hoist-vectors", |job| loops::hoist_vectors(job.function, job.cx))]),
];

/// The chains that are built here go on to the selector, so no later pass adds or moves an effect.
const SCHEDULE: &[Step] = &[
    When(
        |job| !is_optimized(job),
        &[pass!("source-order", |job| job.chains = dag::Chains::in_source_order(job.function))],
    ),
    When(
        is_optimized,
        &[
            pass!("schedule", |job| dag::schedule(job.function, job.cx).map(|chains| job.chains = chains)),
            When(moves_code_in_loops, &[pass!("increments", |job| loops::place_increments(job.function))]),
        ],
    ),
];

const SELECT: &[Step] = &[
    pass!("forbidden-calls", |job| prepare::report_forbidden_calls(job.function, job.cx)),
    Target(Point::BeforeSelecting),
    NAMES,
    pass!("select", |job| select::run(job.function, std::mem::take(&mut job.chains), job.target, job.body, job.cx)),
];

const ALLOCATE: &[Step] = &[
    // The stack map checker needs to know what each register holds, which only virtual ones say.
    When(checks_stack_maps, &[pass!("mark-references", |job| job.stack_maps.mark(job.function, job.body))]),
    When(optimizing, &[pass!("reuse", |job| machine::reuse::run(job.body))]),
    Target(Point::BeforeAllocating),
    #[cfg(feature = "dwarf")]
    When(has_variables, &[pass!("mark-values", |job| crate::debug::mark(job.function, job.body))]),
    pass!("allocate", |job| machine::allocate(job.function, job.target, job.body, job.cx)),
    Target(Point::AfterAllocating),
    pass!("jumps", |job| machine::jumps::thread(job.body)),
    pass!("layout", |job| machine::layout::run(job.body, job.target, job.cx)),
    pass!("check-prologue", |job| machine::shrink::check(job.body)),
    When(checks_stack_maps, &[pass!("check-stack-maps", |job| job.stack_maps.check(job.function, job.body))]),
];

const EMIT: &[Step] = &[
    Target(Point::BeforeEmitting),
    pass!("emit", |job| job.target.emit(job.function, job.body, job.cx).map(|code| job.code = Some(code))),
    #[cfg(feature = "dwarf")]
    When(
        has_variables,
        &[pass!("locate-variables", |job| {
            let code = job.code.as_mut().expect("it has just been made");
            crate::debug::describe(job.function, job.body, job.target, code, job.cx)
        })],
    ),
];

// The passes that stand in several places.
const UNREACHABLE: Step = pass!("unreachable", |job| prepare::remove_unreachable(job.function));
const TIDY: Step = pass!("tidy", |job| prepare::tidy(job.function));
const JOIN_BLOCKS: Step = pass!("join-blocks", |job| prepare::join_blocks(job.function));
const COMPACT: Step = pass!("compact", |job| job.function.compact());
const INDIRECT_JUMPS: Step = pass!("indirect-jumps", |job| prepare::funnel_indirect_jumps(job.function));
const PROMOTE_SLOTS: Step = pass!("promote-slots", |job| prepare::promote_slots(job.function, job.target.big_endian()));
const FOLD_VALUES: Step = All(&[NAMES, pass!("fold-values", |job| combine::simplify(job.function, job.cx))]);
const NAMES: Step = When(has_variables, &[pass!("settle-names", |job| job.function.settle_names())]);
const ANSWERS: Step = pass!("answers", |job| prepare::answer_queries(job.function, job.cx.module, false));
const STRINGS: Step = When(
    |job| !job.cx.target.has_c_library(),
    &[pass!("strings", |job| prepare::fold_string_calls(job.function, job.cx.module))],
);
const THREAD_JUMPS: Step = pass!("thread-jumps", |job| prepare::thread_jumps(job.function, job.cx));
const UNROLL: Step = pass!("unroll", |job| loops::unroll_loops(job.function, job.cx));
pub(crate) const SPLIT_CONDITIONS: Step = pass!("split-conditions", |job| prepare::split_conditions(job.function));
const LEGALIZE: Step = pass!("legalize", |job| legalize::run(job.function, job.target, job.cx));

pub(crate) fn optimizing(job: &Job) -> bool {
    job.cx.options.optimize()
}

fn looks_across_calls(job: &ModuleJob) -> bool {
    job.options.optimize() && job.target.looks_across_calls() && !is_light(job.options, job.target)
}

fn may_change(job: &Job) -> bool {
    !job.function.attributes.intersects(Attributes::NAKED | Attributes::OPT_NONE)
}

fn is_optimized(job: &Job) -> bool {
    prepare::optimizes(job.function, job.cx)
}

fn is_new_to_optimizers(job: &Job) -> bool {
    !job.function.came_optimized()
}

fn is_fully_optimized(job: &Job) -> bool {
    is_optimized(job) && !job.cx.is_light()
}

/// A call that returns twice has an edge that the graph does not show.
fn returns_once(job: &Job) -> bool {
    !job.function.calls_returns_twice()
}

fn has_variables(job: &Job) -> bool {
    job.function.tracker.is_some()
}

fn has_collector(job: &Job) -> bool {
    job.function.attributes.contains(Attributes::GC)
}

fn checks_stack_maps(job: &Job) -> bool {
    job.cx.options.verify && has_collector(job)
}

fn moves_code(job: &Job) -> bool {
    job.cx.target.moves_code()
}

fn moves_code_in_loops(job: &Job) -> bool {
    job.function.blocks.len() > 1 && reshapes_loops(job) && !has_collector(job) && returns_once(job)
}

fn reshapes_loops(job: &Job) -> bool {
    job.cx.target.reshapes_loops()
}
