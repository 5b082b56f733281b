//! Shares the functions of a module out among threads, and gathers their code in the module's order.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use super::{TargetMachine, compile_function, prepare_module};
use crate::context::Buffers;
use crate::ir::{self, Function, Module};
use crate::machine::Code;
use crate::{Context, Options, Report, Result, threads};

/// Buffers that compilations with one target and the same options hand on, since setting them up takes as long as
/// compiling a small function.
#[derive(Default)]
pub(crate) struct Workspace(Mutex<Vec<Buffers>>);

/// The code of so few does not wait long, and keeps the room that it has to spare.
const FEW_FUNCTIONS: usize = 16;

/// The buffers that a function of more values has grown are freed. At `-O0` they are smaller, and dearer to grow again.
fn max_kept_values(options: &Options) -> usize {
    if options.optimize() { 4096 } else { 16384 }
}

/// Gives a function its values and blocks.
type Open<'a> = &'a (dyn Fn(&mut Function, &mut Context) -> Result<()> + Sync);

/// Compiles every function of a module that has been verified, and takes the bodies out of it.
pub(crate) fn compile(
    workspace: &Workspace,
    module: &mut Module,
    options: &Options,
    target: &dyn TargetMachine,
    report: &mut Report,
) -> Result<Vec<Code>> {
    prepare_module(module, options, target, report, None)?;
    let unpack = |function: &mut Function, _: &mut Context| {
        function.unpack();
        Ok(())
    };
    compile_functions(workspace, module, &unpack, options, target, report)
}

/// The same for a module that has only the heads of its functions. An error means only that this way is closed.
#[cfg(feature = "reader")]
pub(crate) fn compile_on_demand(
    module: &mut Module,
    unread: &crate::reader::Unread,
    options: &Options,
    target: &dyn TargetMachine,
    report: &mut Report,
) -> Result<Vec<Code>> {
    let closed = || crate::Error::internal("the module must be read as a whole");
    let count = module.functions.heads().len();
    prepare_module(module, options, target, report, None)?;
    // No pass may have wanted a body, and each must still be checked.
    if module.functions.heads_mut().iter().filter(|function| function.is_unread()).count() != count {
        return Err(closed());
    }
    let read = |function: &mut Function, cx: &mut Context| unread.read(function, cx).ok_or_else(closed);
    compile_functions(&Workspace::default(), module, &read, options, target, report)
}

/// The functions with their places. Those that one thread could still be busy with after the others come first,
/// which is also when the others have least memory in use.
fn longest_first(mut functions: Vec<Function>, threads: usize) -> Vec<(usize, Box<Function>)> {
    let long = functions.iter().map(Function::value_count).sum::<usize>() / threads / 16;
    // In boxes, each leaves room for its code.
    let mut queue: Vec<_> = functions.drain(..).map(Box::new).enumerate().collect();
    ir::sort_by_key(&mut queue, |(_, function)| Reverse(function.value_count().max(long)));
    queue
}

fn compile_functions(
    workspace: &Workspace,
    module: &mut Module,
    open: Open,
    options: &Options,
    target: &dyn TargetMachine,
    report: &mut Report,
) -> Result<Vec<Code>> {
    let waves = target.mender().map(|mender| mender.waves(module));
    let functions = module.functions.take_heads();
    let module = &*module;
    let done = AtomicUsize::new(0);
    let total = functions.len();
    let context = || Context::new(module, options, target);
    let one = |cx: &mut Context, mut function: Function| {
        let mut code = open(&mut function, cx).and_then(|()| compile_function(&mut function, target, cx));
        if function.insts.len() > max_kept_values(options) {
            cx.buffers.free_room();
        }
        if total > FEW_FUNCTIONS {
            code.iter_mut().for_each(Code::shrink);
        }
        let mut report = cx.take_report();
        report.warnings = report.warnings.into_iter().map(|warning| warning.within(module, &function)).collect();
        options.progress(done.fetch_add(1, Ordering::Relaxed) + 1, total);
        (code.map_err(|error| error.within(module, &function)), report)
    };
    let mut gather = |(code, part)| {
        report.absorb(part);
        code
    };
    let mut all = |functions: Vec<Function>| -> Result<Vec<Code>> {
        if options.threads > 1 && functions.len() > 1 {
            let queue = longest_first(functions, options.threads).into_iter();
            let work = |cx: &mut Context, (place, function): (_, Box<_>)| (place, Box::new(one(cx, *function)));
            let mut outcomes: Vec<_> = threads::map(options.threads, queue, context, work)?.collect();
            ir::sort_by_key(&mut outcomes, |&(place, _)| place);
            return outcomes.into_iter().map(|(_, outcome)| gather(*outcome)).collect();
        }
        let idle = || workspace.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut cx = context();
        cx.buffers = idle().pop().unwrap_or_default();
        let mut codes = Vec::with_capacity(functions.len());
        for function in functions {
            codes.push(gather(one(&mut cx, function))?);
        }
        idle().push(cx.buffers);
        Ok(codes)
    };
    let Some(waves) = waves else { return all(functions) };
    let mut by_wave: BTreeMap<u32, Vec<Function>> = BTreeMap::new();
    waves.iter().zip(functions).for_each(|(&wave, function)| by_wave.entry(wave).or_default().push(function));
    let compiled = by_wave.into_iter().map(|(wave, functions)| Ok((wave, all(functions)?.into_iter())));
    let mut compiled = compiled.collect::<Result<BTreeMap<_, _>>>()?;
    Ok(waves.iter().filter_map(|wave| compiled.get_mut(wave)?.next()).collect())
}
