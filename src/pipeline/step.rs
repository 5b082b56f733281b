//! What the list of passes is made of, and the loop that runs it. That loop gives every pass its timing, its check
//! and a place to stop.

use std::any::Any;
use std::time::Instant;

use super::TargetMachine;
use crate::dag::Chains;
use crate::ir::Attributes;
use crate::ir::{self, Function, Module};
use crate::machine::{Body, Code, Goal};
use crate::prepare::loops::{LoopPass, LoopPasses};
use crate::{Context, Error, Options, Report, Result, gc};

/// A run of steps under a name that the manual knows.
pub(super) struct Stage {
    pub name: &'static str,
    pub steps: &'static [Step],
    runs_at_every_level: bool,
}

impl Stage {
    pub const fn always(name: &'static str, steps: &'static [Step]) -> Stage {
        Stage { name, steps, runs_at_every_level: true }
    }

    pub const fn optimizing(name: &'static str, steps: &'static [Step]) -> Stage {
        Stage { name, steps, runs_at_every_level: false }
    }

    pub fn runs(&self, options: &Options) -> bool {
        self.runs_at_every_level || options.optimize()
    }
}

/// A line of the list. Each tells whether it has *made work* for the steps that depend on that.
pub(crate) enum Step {
    Pass(&'static str, fn(&mut Job) -> Result<bool>),
    All(&'static [Step]),
    When(fn(&Job) -> bool, &'static [Step]),
    /// Runs the second list if any of the first has made work. Only the first counts for the outcome.
    Then(&'static [Step], &'static [Step]),
    /// Runs until no step makes work, or this many times.
    Repeat(usize, &'static [Step]),
    /// Runs the steps in turn until one makes no work, or this many times.
    Alternate(usize, &'static [Step]),
    /// Runs each step on a copy of the machine code, and keeps the last of those that measure least. A step after the
    /// first counts only if it has made work.
    Smallest(fn(&Job) -> usize, &'static [Step]),
    /// Passes that share what is known of the loops. If there is none, they do not run.
    Loops(&'static [(&'static str, LoopPass)]),
    /// The target's own steps.
    Target(Point),
}

/// Where a target adds steps.
#[derive(Clone, Copy)]
pub(crate) enum Point {
    /// The function is simplified, and may still have any type and operation.
    BeforeLegalizing,
    /// The last changes to what the function computes and to its blocks, which must leave it legal.
    BeforeScheduling,
    /// The token chains are built, so a pass here may add no effect and move none. In return, nothing but the selector
    /// reads what it leaves.
    BeforeSelecting,
    /// Instructions are selected, and each virtual register has one definition.
    BeforeAllocating,
    /// Registers are physical, and the blocks are in no order yet.
    AfterAllocating,
    /// `Body::order` is filled.
    BeforeEmitting,
}

/// What a pass may return. One that gives no `bool` never makes work.
pub(crate) trait Outcome {
    fn made_work(self) -> Result<bool>;
}

impl Outcome for () {
    fn made_work(self) -> Result<bool> {
        Ok(false)
    }
}

impl Outcome for bool {
    fn made_work(self) -> Result<bool> {
        Ok(self)
    }
}

impl<T: Outcome> Outcome for Result<T> {
    fn made_work(self) -> Result<bool> {
        self?.made_work()
    }
}

/// A [`Step::Pass`], from its name and a function of the [`Job`] that gives any [`Outcome`].
macro_rules! pass {
    ($name:literal, |$job:ident| $work:expr) => {
        $crate::pipeline::Step::Pass($name, |$job| $crate::pipeline::Outcome::made_work($work))
    };
}

/// A [`ModulePass`], likewise.
macro_rules! module_pass {
    ($name:literal, |$job:ident| $work:expr) => {
        $crate::pipeline::ModulePass { name: $name, run: |$job| $crate::pipeline::Outcome::made_work($work) }
    };
}

pub(crate) use {module_pass, pass};

/// The names of the passes among some steps, in order, whether they would run or not.
pub(super) fn pass_names(steps: &[Step], target: &dyn TargetMachine) -> Vec<&'static str> {
    let names = |steps| pass_names(steps, target);
    let of_step = |step: &Step| match *step {
        Step::Pass(name, _) => vec![name],
        Step::All(steps)
        | Step::When(_, steps)
        | Step::Repeat(_, steps)
        | Step::Alternate(_, steps)
        | Step::Smallest(_, steps) => names(steps),
        Step::Then(first, second) => [names(first), names(second)].concat(),
        Step::Loops(passes) => passes.iter().map(|&(name, _)| name).collect(),
        Step::Target(point) => names(target.steps(point)),
    };
    steps.iter().flat_map(of_step).collect()
}

/// One function on its way through the list.
pub(crate) struct Job<'a, 'cx> {
    pub function: &'a mut Function,
    pub target: &'a dyn TargetMachine,
    pub cx: &'a mut Context<'cx>,
    /// Empty until `select`.
    pub body: &'a mut Body,
    /// Empty until `schedule`.
    pub(super) chains: Chains,
    pub(super) stack_maps: gc::Checker,
    pub(super) code: Option<Code>,
    /// The stage that passes are timed under, if they are.
    timed_stage: Option<&'static str>,
    verifies: bool,
    last_pass: Option<&'static str>,
    is_stopped: bool,
}

impl<'a, 'cx> Job<'a, 'cx> {
    pub fn goal(&self) -> Goal {
        if self.function.attributes.contains(Attributes::OPT_SIZE) { Goal::Size } else { Goal::Speed }
    }

    /// The stack map checker, and a second return, need each path to keep its own instructions.
    pub fn may_share_code(&self) -> bool {
        !self.function.attributes.contains(Attributes::GC) && !self.body.returns_twice
    }

    pub(super) fn new(
        function: &'a mut Function,
        target: &'a dyn TargetMachine,
        cx: &'a mut Context<'cx>,
        body: &'a mut Body,
    ) -> Self {
        Job {
            function,
            target,
            cx,
            body,
            chains: Chains::default(),
            stack_maps: gc::Checker::default(),
            code: None,
            timed_stage: None,
            verifies: false,
            last_pass: None,
            is_stopped: false,
        }
    }

    /// The target as its own type, for its own passes.
    pub fn own_target<T: TargetMachine>(&self) -> &'a T {
        (self.target as &dyn Any).downcast_ref().expect("a target's passes run for no other target")
    }

    /// Runs steps on behalf of a pass over the module, which their time then counts for.
    pub(super) fn run_within_pass(
        steps: &[Step],
        function: &mut Function,
        target: &dyn TargetMachine,
        cx: &mut Context,
    ) -> Result<bool> {
        super::choose_features(function, cx)?;
        Job::new(function, target, cx, &mut Body::default()).run(steps)
    }

    /// Runs a stage, or only until `last_pass` has run once.
    pub(super) fn run_stage(&mut self, stage: &Stage, last_pass: Option<&'static str>) -> Result<()> {
        let start = self.cx.options.time_stages.then(Instant::now);
        self.timed_stage = start.map(|_| stage.name);
        self.verifies = self.cx.options.verify;
        self.last_pass = last_pass;
        self.run(stage.steps)?;
        if let Some(start) = start {
            self.cx.report.add_time(stage.name, None, start.elapsed());
        }
        Ok(())
    }

    fn run(&mut self, steps: &[Step]) -> Result<bool> {
        let mut made_work = false;
        for step in steps {
            // Most steps are one of these two, and most of them have nothing to do.
            made_work |= match *step {
                _ if self.is_stopped => false,
                Step::Pass(name, run) => self.pass(name, run)?,
                Step::When(holds, steps) => holds(self) && self.run(steps)?,
                _ => self.step(step)?,
            };
        }
        Ok(made_work)
    }

    fn step(&mut self, step: &Step) -> Result<bool> {
        match *step {
            _ if self.is_stopped => Ok(false),
            Step::Pass(..) | Step::When(..) => self.run(std::slice::from_ref(step)),
            Step::All(steps) => self.run(steps),
            Step::Then(first, second) => {
                let made_work = self.run(first)?;
                if made_work {
                    self.run(second)?;
                }
                Ok(made_work)
            }
            Step::Repeat(most, steps) => {
                let mut rounds = 0;
                while rounds < most && self.run(steps)? {
                    rounds += 1;
                }
                Ok(rounds > 0)
            }
            Step::Alternate(most, steps) => {
                for (count, step) in steps.iter().cycle().take(most * steps.len()).enumerate() {
                    if !self.step(step)? {
                        return Ok(count > 0);
                    }
                }
                Ok(true)
            }
            Step::Smallest(measure, steps) => {
                let start = self.body.clone();
                self.step(&steps[0])?;
                for step in &steps[1..] {
                    let size = measure(self);
                    let best = std::mem::replace(self.body, start.clone());
                    if !self.step(step)? || measure(self) > size {
                        *self.body = best;
                    }
                }
                Ok(false)
            }
            Step::Loops(passes) => {
                let mut shared = LoopPasses::default();
                let mut made_work = false;
                for &(name, run) in passes {
                    if !self.is_stopped && (!shared.is_done() || self.last_pass == Some(name)) {
                        made_work |= self.pass(name, |job| Ok(shared.run(run, job.function, job.cx)))?;
                    }
                }
                shared.finish(self.function);
                Ok(made_work)
            }
            Step::Target(point) => self.run(self.target.steps(point)),
        }
    }

    #[inline]
    fn pass(&mut self, name: &'static str, run: impl FnOnce(&mut Job) -> Result<bool>) -> Result<bool> {
        if self.timed_stage.is_none() && !self.verifies && self.last_pass.is_none() {
            return run(self);
        }
        self.watched_pass(name, run)
    }

    #[cold]
    fn watched_pass(&mut self, name: &'static str, run: impl FnOnce(&mut Job) -> Result<bool>) -> Result<bool> {
        let timer = self.timed_stage.map(|stage| (stage, Instant::now()));
        let made_work = run(self)?;
        if let Some((stage, start)) = timer {
            self.cx.report.add_time(stage, Some(name), start.elapsed());
        }
        // The IR is done with once there are machine instructions.
        if self.verifies && self.body.insts.is_empty() {
            ir::verify::function(self.cx.module, self.function)
                .map_err(|error| Error::internal(format!("after `{name}`: {error}")).at(error.0.origin))?;
        }
        self.is_stopped = self.last_pass == Some(name);
        Ok(made_work)
    }
}

/// A pass that sees all functions at once.
pub(crate) struct ModulePass {
    pub name: &'static str,
    pub run: fn(&mut ModuleJob) -> Result<bool>,
}

pub(crate) struct ModuleJob<'a> {
    pub module: &'a mut Module,
    pub target: &'a dyn TargetMachine,
    pub options: &'a Options,
    pub report: &'a mut Report,
}

impl<'a> ModuleJob<'a> {
    /// As [`Job::own_target`].
    pub fn own_target<T: TargetMachine>(&self) -> &'a T {
        (self.target as &dyn Any).downcast_ref().expect("a target's passes run for no other target")
    }

    /// Visits each function beside the rest of the module, which holds no function meanwhile.
    pub fn each_function<T: Outcome>(&mut self, mut visit: impl FnMut(&mut Function, &mut Module) -> T) -> Result<()> {
        let mut functions = std::mem::take(&mut self.module.functions);
        for function in &mut functions {
            visit(function, self.module).made_work().map_err(|error| error.within(self.module, function))?;
        }
        self.module.functions = functions;
        Ok(())
    }
}
