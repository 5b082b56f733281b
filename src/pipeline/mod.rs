//! Takes a module through the passes, which `list.rs` has in their order.

mod driver;
mod list;
mod step;
mod stop;
#[cfg(all(test, feature = "reader", feature = "x86-64"))]
mod tests;

use std::any::Any;
use std::sync::Arc;
use std::time::Instant;

#[cfg(feature = "reader")]
pub(crate) use driver::compile_on_demand;
pub(crate) use driver::{Workspace, compile};
pub(crate) use list::{SPLIT_CONDITIONS, optimizing};
pub(crate) use step::{Job, ModuleJob, ModulePass, Outcome, Point, Step, module_pass, pass};
pub(crate) use stop::{Stop, outline};

use crate::builder::c::CAbi;
use crate::ir::{self, Function, Module, Setting};
use crate::legalize::Expansions;
use crate::machine::{Backend, Body, Code};
use crate::output::Format;
use crate::select::Lowering;
use crate::shuffle::VectorTable;
use crate::target::Features;
use crate::{Context, Error, Options, Report, Result};
use step::Stage;

/// A whole target: its part in every shared pass, and its own passes.
pub(crate) trait TargetMachine: Format + Expansions + Lowering + Backend + Any {
    /// How C's structs are passed, if the builder can be told.
    fn c_abi(&self) -> Option<&'static dyn CAbi> {
        None
    }

    /// The instructions that the search for shuffles may use. They are needed if `shuffle` is `legal` at any type.
    fn vector_table(&self, _features: Features) -> VectorTable {
        VectorTable::default()
    }

    /// These run first of all.
    fn module_passes(&self) -> &'static [ModulePass];

    /// What runs on each function at a point of the list.
    fn steps(&self, point: Point) -> &'static [Step];

    fn mender(&self) -> Option<&dyn Mender> {
        None
    }
}

/// Takes a function from `schedule` to its code.
pub(crate) type Finish<'a> = &'a dyn Fn(&mut Function, &mut Context) -> Result<Code>;

/// The part of a target that looks at finished code, and may change the function and have it made again.
pub(crate) trait Mender {
    /// A number for each function. It is compiled after all that have a lower one, whose code it may then look at.
    fn waves(&self, module: &Module) -> Vec<u32>;

    fn compile(&self, function: &mut Function, cx: &mut Context, finish: Finish) -> Result<Code>;
}

/// Functions seldom differ in their CPU, features and widths of vectors, and a list of features is long.
#[derive(Default)]
struct LastFeatures(Option<(Asked, Features)>);

type Asked = ([Option<Arc<str>>; 2], [Option<u64>; 2]);

impl LastFeatures {
    fn of(&mut self, function: &Function, cx: &Context) -> Result<Features> {
        let widths =
            [Setting::PreferVectorWidth, Setting::MinLegalVectorWidth].map(|width| function.settings.number(width));
        let asked = ([function.cpu.clone(), function.features.clone()], widths);
        match self.0 {
            Some((ref known, features)) if *known == asked => Ok(features),
            _ => Ok(self.0.insert((asked, cx.target.features(cx.options, function)?)).1),
        }
    }
}

fn choose_features(function: &Function, cx: &mut Context) -> Result<()> {
    cx.features = cx.with_buffers(|cx, last: &mut LastFeatures| last.of(function, cx))?;
    Ok(())
}

/// Takes a function through the stages that work on IR, or up to a stop among them.
pub(crate) fn transform(
    function: &mut Function,
    target: &dyn TargetMachine,
    cx: &mut Context,
    stop: Option<Stop>,
) -> Result<()> {
    run_ir_stages(&mut Job::new(function, target, cx, &mut Body::default()), stop)
}

fn run_ir_stages(job: &mut Job, stop: Option<Stop>) -> Result<()> {
    choose_features(job.function, job.cx)?;
    log::trace!(target: "chainsel::function", "{}", job.cx.module.symbols[job.function.symbol].display_name());
    if is_watched(job) {
        job.cx.report.snapshots.push(("input", job.function.clone()));
    }
    run_watched(job, list::IR_STAGES, stop)
}

fn is_watched(job: &Job) -> bool {
    let name = &*job.cx.module.symbols[job.function.symbol].name;
    job.cx.options.snapshots.as_ref().is_some_and(|wanted| wanted.is_empty() || wanted.as_bytes() == name)
}

/// Runs stages that work on IR, and keeps the function after each if that is asked for.
fn run_watched(job: &mut Job, stages: &'static [Stage], stop: Option<Stop>) -> Result<()> {
    let is_watched = is_watched(job);
    for (stage, last_pass) in stages_up_to(stages, job.cx.options, stop) {
        job.run_stage(stage, last_pass)?;
        if is_watched {
            job.cx.report.snapshots.push((stage.name, job.function.clone()));
        }
    }
    Ok(())
}

/// The stages that run before a stop, each with the pass that ends it early, if any.
fn stages_up_to(
    stages: &'static [Stage],
    options: &Options,
    stop: Option<Stop>,
) -> impl Iterator<Item = (&'static Stage, Option<&'static str>)> {
    let stop_in = move |stage: &Stage| stop.filter(|stop| stop.stage == stage.name);
    let count = stages.iter().position(|stage| stop_in(stage).is_some()).map_or(stages.len(), |last| last + 1);
    let running = stages[..count].iter().filter(|stage| stage.runs(options));
    running.map(move |stage| (stage, stop_in(stage).and_then(|stop| stop.pass)))
}

/// Takes a function through all its stages, or up to a stop that is past selection, and gives its code if it has some.
pub(crate) fn lower(
    function: &mut Function,
    target: &dyn TargetMachine,
    cx: &mut Context,
    body: &mut Body,
    stop: Option<Stop>,
) -> Result<Option<Code>> {
    let options = cx.options;
    body.clear();
    let mut job = Job::new(function, target, cx, body);
    run_ir_stages(&mut job, None)?;
    for (stage, last_pass) in stages_up_to(list::MACHINE_STAGES, options, stop) {
        job.run_stage(stage, last_pass)?;
    }
    Ok(job.code)
}

/// As `lower`, but the stages from the last that works on IR run as often as the target wants.
fn lower_and_mend(
    function: &mut Function,
    target: &dyn TargetMachine,
    mender: &dyn Mender,
    cx: &mut Context,
) -> Result<Code> {
    let (once, again) = list::IR_STAGES.split_at(list::IR_STAGES.len() - 1);
    transform(function, target, cx, once.last().map(|stage| Stop { stage: stage.name, pass: None }))?;
    mender.compile(function, cx, &|function, cx| {
        cx.with_buffers(|cx, body: &mut Body| {
            body.clear();
            let mut job = Job::new(function, target, cx, body);
            run_watched(&mut job, again, None)?;
            list::MACHINE_STAGES.iter().try_for_each(|stage| job.run_stage(stage, None))?;
            Ok(job.code.expect("the last pass makes the code"))
        })
    })
}

fn compile_function(function: &mut Function, target: &dyn TargetMachine, cx: &mut Context) -> Result<Code> {
    let code = match target.mender() {
        Some(mender) => lower_and_mend(function, target, mender, cx)?,
        None => {
            let code = cx.with_buffers(|cx, body: &mut Body| lower(function, target, cx, body, None))?;
            code.expect("the last pass makes the code")
        }
    };
    let bytes = code.frame.fixed_bytes;
    if cx.options.frame_sizes {
        let name = cx.module.symbols[function.symbol].display_name();
        cx.report.notes.push(format!("{name}: {bytes} bytes of stack{}", code.frame.contents));
    }
    if let Some(limit) = function.settings.number(ir::Setting::WarnStackSize).filter(|&limit| bytes > limit) {
        let warning = Error::limit(format!("the stack frame has {bytes} bytes, which is over the limit of {limit}"));
        cx.report.warnings.push(warning.at(function.origin));
    }
    Ok(code)
}

/// Runs the stage `module`, or only up to one of its passes. Leaves the functions that are to be emitted.
pub(crate) fn prepare_module(
    module: &mut Module,
    options: &Options,
    target: &dyn TargetMachine,
    report: &mut Report,
    last_pass: Option<&str>,
) -> Result<()> {
    let mut job = ModuleJob { module, target, options, report };
    for pass in target.module_passes().iter().chain(list::MODULE) {
        let start = options.time_stages.then(Instant::now);
        (pass.run)(&mut job)?;
        if let Some(time) = start.map(|start| start.elapsed()) {
            job.report.add_time("module", Some(pass.name), time);
            job.report.add_time("module", None, time);
        }
        if last_pass == Some(pass.name) {
            break;
        }
    }
    Ok(())
}
