//! What every stage is given beside the function that it works on.

use std::any::Any;
use std::cell::RefCell;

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
    pub buffers: Buffers,
    scratch: Shelf,
    /// For the report. It is apart, so that a pass that only reads the context can add to it.
    spent_budgets: RefCell<Vec<&'static str>>,
}

/// Whether the work is that of `-O1`. A target that needs its slots promoted at every level needs all of `-O2` as well.
pub(crate) fn is_light(options: &Options, target: &dyn Target) -> bool {
    options.level == crate::OptLevel::Light && !target.always_promotes_slots()
}

/// At most one value of each type.
type Shelf = Vec<Box<dyn Any + Send>>;

#[derive(Default)]
pub(crate) struct Buffers {
    room: Shelf,
    tables: Shelf,
}

impl Buffers {
    pub fn free_room(&mut self) {
        self.room.clear();
    }
}

impl<'a> Context<'a> {
    pub fn new(module: &'a Module, options: &'a Options, target: &'a dyn Target) -> Self {
        Context {
            module,
            options,
            target,
            features: Features::default(),
            report: Report::default(),
            buffers: Buffers::default(),
            scratch: Shelf::new(),
            spent_budgets: RefCell::default(),
        }
    }

    pub fn is_light(&self) -> bool {
        is_light(self.options, self.target)
    }

    /// Counts one use of a rule or fallback, for `--stats`.
    pub fn count(&mut self, name: &'static str) {
        if self.options.stats {
            *self.report.counts.entry(name).or_default() += 1;
        }
    }

    /// Notes that the named work was cut short, since it has had all the steps that the size of its input allows.
    pub fn note_spent(&self, budget: &'static str) {
        self.spent_budgets.borrow_mut().push(budget);
    }

    /// All that has been reported since the last call.
    pub fn take_report(&mut self) -> Report {
        for budget in self.spent_budgets.take() {
            *self.report.spent_budgets.entry(budget).or_default() += 1;
        }
        std::mem::take(&mut self.report)
    }

    pub fn explains(&self, function: &Function) -> bool {
        self.options.explain.as_ref().is_some_and(|name| name.as_bytes() == &*self.module.symbols[function.symbol].name)
    }

    /// Lends what lasts from one function of the module to the next. Output must not depend on what it held.
    pub fn with_scratch<T: Any + Send + Default, R>(&mut self, work: impl FnOnce(&mut Self, &mut T) -> R) -> R {
        self.lend(|cx| &mut cx.scratch, work)
    }

    /// As `with_scratch`, for what may serve other modules too, if they have the same target and options.
    pub fn with_buffers<T: Any + Send + Default, R>(&mut self, work: impl FnOnce(&mut Self, &mut T) -> R) -> R {
        self.lend(|cx| &mut cx.buffers.room, work)
    }

    /// As `with_buffers`, for what is dear to set up and does not grow with a function.
    pub fn with_tables<T: Any + Send + Default, R>(&mut self, work: impl FnOnce(&mut Self, &mut T) -> R) -> R {
        self.lend(|cx| &mut cx.buffers.tables, work)
    }

    fn lend<T: Any + Send + Default, R>(
        &mut self,
        shelf: fn(&mut Self) -> &mut Shelf,
        work: impl FnOnce(&mut Self, &mut T) -> R,
    ) -> R {
        let all = shelf(self);
        let kept = all.iter().position(|each| each.is::<T>());
        let mut lent: Box<T> = kept.and_then(|at| all.swap_remove(at).downcast().ok()).unwrap_or_default();
        let result = work(self, &mut lent);
        shelf(self).push(lent);
        result
    }
}
