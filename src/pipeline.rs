//! The stages, in their order.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use rayon::prelude::*;

use crate::builder::c::CAbi;
use crate::context::Buffers;
use crate::ir::{self, Function, Linkage, Module};
use crate::machine::{self, Backend, Body, Code};
use crate::output::Format;
use crate::prepare::legalize::{self, Expansions};
use crate::select::Lowering;
use crate::target::Features;
use crate::{Context, Error, ErrorKind, Options, Report, Result, combine, gc, prepare, select};

/// A whole target: its part in every stage, and its own passes.
pub(crate) trait TargetMachine: Format + Expansions + Lowering + Backend {
    /// How C's structs are passed, if the builder can be told.
    fn c_abi(&self) -> Option<&'static dyn CAbi> {
        None
    }

    /// Runs first, on the whole module.
    fn prepare_module(&self, module: &mut Module, options: &Options, report: &mut Report) -> Result<()>;

    /// Runs on each function after it is simplified, and before it is made legal.
    fn prepare_function(&self, function: &mut Function, cx: &mut Context) -> Result<()>;

    /// Runs on each function just before selection.
    fn finish_function(&self, function: &mut Function, cx: &mut Context) -> Result<()>;
}

struct Stage {
    name: &'static str,
    /// Whether `-O0` runs it too.
    always: bool,
    run: fn(&mut Function, &dyn TargetMachine, &mut Context) -> Result<()>,
}

/// From `legalize` on, a stage makes only what the target can select.
const STAGES: &[Stage] = &[
    Stage { name: "simplify", always: true, run: |function, _, cx| prepare::simplify(function, cx) },
    Stage { name: "target", always: true, run: |function, target, cx| target.prepare_function(function, cx) },
    Stage { name: "references", always: true, run: |function, _, cx| gc::prepare(function, cx) },
    Stage { name: "legalize", always: true, run: |function, target, cx| legalize::run(function, target, cx) },
    Stage { name: "switches", always: true, run: |function, _, cx| prepare::lower_switches(function, cx) },
    Stage { name: "combine", always: false, run: combine_legally },
    Stage { name: "shape", always: false, run: |function, _, cx| prepare::shape(function, cx) },
    Stage { name: "safepoints", always: true, run: |function, _, cx| gc::insert_safepoints(function, cx) },
    Stage { name: "finish", always: true, run: |function, target, cx| target.finish_function(function, cx) },
];

fn combine_legally(function: &mut Function, target: &dyn TargetMachine, cx: &mut Context) -> Result<()> {
    let made_shuffles = combine::run(function, cx)?;
    if made_shuffles { legalize::run(function, target, cx) } else { Ok(()) }
}

/// Runs `work`, and adds its time to the report if that was asked for.
pub(crate) fn timed<R>(stage: &'static str, cx: &mut Context, work: impl FnOnce(&mut Context) -> R) -> R {
    let start = cx.options.time_stages.then(Instant::now);
    let result = work(cx);
    if let Some(start) = start {
        cx.report.add_time(stage, start.elapsed());
    }
    result
}

/// Functions seldom differ in their CPU and features, and a list of features is long.
#[derive(Default)]
struct LastFeatures(Option<([Option<Arc<str>>; 2], Features)>);

impl LastFeatures {
    fn of(&mut self, function: &Function, cx: &Context) -> Result<Features> {
        let asked = [function.cpu.clone(), function.features.clone()];
        match self.0 {
            Some((ref known, features)) if *known == asked => Ok(features),
            _ => Ok(self.0.insert((asked, cx.target.features(cx.options, function)?)).1),
        }
    }
}

/// Takes a function through the stages that work on IR.
pub(crate) fn transform(function: &mut Function, target: &dyn TargetMachine, cx: &mut Context) -> Result<()> {
    cx.features = cx.with_buffers(|cx, last: &mut LastFeatures| last.of(function, cx))?;
    let name = &*cx.module.symbols[function.symbol].name;
    log::trace!(target: "chainsel::function", "{}", cx.module.symbols[function.symbol].display_name());
    let watched = cx.options.snapshots.as_ref().is_some_and(|wanted| wanted.is_empty() || wanted.as_bytes() == name);
    if watched {
        cx.report.snapshots.push(("input", function.clone()));
    }
    for stage in STAGES.iter().filter(|stage| stage.always || cx.options.optimize()) {
        timed(stage.name, cx, |cx| (stage.run)(function, target, cx))?;
        if watched {
            cx.report.snapshots.push((stage.name, function.clone()));
        }
        if cx.options.verify {
            ir::verify::function(cx.module, function)
                .map_err(|error| Error::internal(format!("after `{}`: {error}", stage.name)).at(error.0.origin))?;
        }
    }
    Ok(())
}

/// Takes a transformed function to bytes.
fn lower(function: &mut Function, target: &dyn TargetMachine, cx: &mut Context) -> Result<Code> {
    prepare::report_forbidden_calls(function, cx)?;
    cx.with_buffers(|cx, body: &mut Body| {
        timed("select", cx, |cx| select::run(function, target, body, cx))?;
        let stack_maps = gc::Checker::new(function, body, cx);
        timed("allocate", cx, |cx| machine::allocate(function, target, body, cx))?;
        stack_maps.check(function, body)?;
        let code = timed("emit", cx, |cx| target.emit(function, body, cx))?;
        let bytes = code.frame.fixed_bytes;
        if cx.options.frame_sizes {
            let name = cx.module.symbols[function.symbol].display_name();
            cx.report.notes.push(format!("{name}: {bytes} bytes of stack{}", code.frame.contents));
        }
        if let Some(limit) = function.settings.number(ir::Setting::WarnStackSize).filter(|&limit| bytes > limit) {
            let warning =
                Error::limit(format!("the stack frame has {bytes} bytes, which is over the limit of {limit}"));
            cx.report.warnings.push(warning.at(function.origin));
        }
        Ok(code)
    })
}

/// The passes that see the whole module. Leaves the functions that are to be emitted.
pub(crate) fn prepare_module(
    module: &mut Module,
    options: &Options,
    target: &dyn TargetMachine,
    report: &mut Report,
) -> Result<()> {
    let start = options.time_stages.then(Instant::now);
    target.prepare_module(module, options, report)?;
    prepare::whole_module(module, options, target, report)?;
    module.functions.retain(|function| module.symbols[function.symbol].linkage != Linkage::AvailableExternally);
    if let Some(start) = start {
        report.add_time("module", start.elapsed());
    }
    Ok(())
}

/// Buffers that compilations with one target and the same options hand on, since setting them up takes as long as
/// compiling a small function.
#[derive(Default)]
pub(crate) struct Workspace(Mutex<Vec<Buffers>>);

/// The buffers that a function of more instructions has grown are freed.
const MAX_KEPT_INSTRUCTIONS: usize = 4096;

/// Compiles every function of a module that has been verified, and takes the bodies out of it.
pub(crate) fn compile(
    workspace: &Workspace,
    module: &mut Module,
    options: &Options,
    target: &dyn TargetMachine,
    report: &mut Report,
) -> Result<Vec<Code>> {
    prepare_module(module, options, target, report)?;
    let functions = std::mem::take(&mut module.functions);
    let module = &*module;
    let (done, total) = (std::sync::atomic::AtomicUsize::new(0), functions.len());
    let context = || Context::new(module, options, target);
    let one = |cx: &mut Context, mut function: Function| {
        let code = transform(&mut function, target, cx).and_then(|()| lower(&mut function, target, cx));
        let mut report = cx.take_report();
        report.warnings = report.warnings.into_iter().map(|warning| warning.within(module, &function)).collect();
        options.progress(done.fetch_add(1, std::sync::atomic::Ordering::Relaxed) + 1, total);
        (code.map_err(|error| error.within(module, &function)), report)
    };
    let gather = |(code, part)| {
        report.absorb(part);
        code
    };
    if options.threads <= 1 || total <= 1 {
        let idle = || workspace.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_small = functions.iter().all(|function| function.insts.len() <= MAX_KEPT_INSTRUCTIONS);
        let mut cx = context();
        cx.buffers = idle().pop().unwrap_or_default();
        let codes = functions.into_iter().map(|function| one(&mut cx, function)).map(gather).collect();
        idle().extend(is_small.then_some(cx.buffers));
        return codes;
    }
    let work = || functions.into_par_iter().map_init(context, one).collect();
    let results: Vec<_> = on_threads(options.threads.min(total), work)?;
    results.into_iter().map(gather).collect()
}

/// Runs parallel work on new threads, and waits until they are gone. One that lingered could end up the last thread of a
/// program that the JIT runs, and exit in that program's place.
fn on_threads<R: Send>(count: usize, work: impl FnOnce() -> R + Send) -> Result<R> {
    let mut threads = Vec::new();
    let spawn = |worker: rayon::ThreadBuilder| {
        threads.push(std::thread::Builder::new().spawn(|| worker.run())?);
        Ok(())
    };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(count).spawn_handler(spawn).build();
    // Dropping the pool tells its threads to end.
    let result = pool.map(|pool| pool.install(work));
    threads.into_iter().for_each(|thread| _ = thread.join());
    result.map_err(|error| Error::new(ErrorKind::System, format!("cannot start threads: {error}")))
}
