//! What every stage is given beside the function that it works on.

use std::any::Any;

use crate::ir::{Function, Module};
use crate::target::{Features, Target};
use crate::{Options, Report};

pub(crate) struct Context<'a> {
    pub module: &'a Module,
    pub options: &'a Options,
    pub target: &'a dyn Target,
    /// What the CPU has, for the current function.
    pub features: Features,
    pub report: Report,
    scratch: Vec<Box<dyn Any + Send>>,
}

impl<'a> Context<'a> {
    pub fn new(module: &'a Module, options: &'a Options, target: &'a dyn Target) -> Self {
        Context {
            module,
            options,
            target,
            features: Features::default(),
            report: Report::default(),
            scratch: Vec::new(),
        }
    }

    /// Counts one use of a rule or fallback, for `--stats`.
    pub fn count(&mut self, name: &'static str) {
        if self.options.stats {
            *self.report.counts.entry(name).or_default() += 1;
        }
    }

    pub fn explains(&self, function: &Function) -> bool {
        self.options.explain.as_ref().is_some_and(|name| name.as_bytes() == &*self.module.symbols[function.symbol].name)
    }

    /// Lends buffers that last from one function of the module to the next. Output must not depend on what they held.
    pub fn with_scratch<T: Any + Send + Default, R>(&mut self, work: impl FnOnce(&mut Self, &mut T) -> R) -> R {
        let kept = self.scratch.iter().position(|scratch| scratch.is::<T>());
        let mut scratch: Box<T> = kept.and_then(|at| self.scratch.swap_remove(at).downcast().ok()).unwrap_or_default();
        let result = work(self, &mut scratch);
        self.scratch.push(scratch);
        result
    }
}
