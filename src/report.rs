//! What a compilation has to say besides its output.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::Error;
use crate::ir::Function;

/// Warnings, and whatever else the options asked for.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub(crate) warnings: Vec<Error>,
    /// How often each rule or fallback was used.
    pub(crate) counts: BTreeMap<&'static str, u64>,
    pub(crate) order_complaints: u64,
    pub(crate) spent_budgets: BTreeMap<&'static str, u64>,
    /// Lines for `--explain` and `--frame-sizes`.
    pub(crate) notes: Vec<String>,
    /// Of stages, and of the passes in them, in the order in which they first ended.
    pub(crate) times: Vec<(&'static str, Option<&'static str>, Duration)>,
    /// A function after the named stage.
    pub(crate) snapshots: Vec<(&'static str, Function)>,
}

impl Report {
    /// What compiled, but may not do what was meant.
    pub fn warnings(&self) -> &[Error] {
        &self.warnings
    }

    /// The lines that [`Options::explain`](crate::Options::explain) and its kin ask for.
    pub fn notes(&self) -> impl Iterator<Item = &str> {
        self.notes.iter().map(String::as_str)
    }

    /// How often each rule or fallback was used, by name. The names may change from version to version.
    pub fn counts(&self) -> impl Iterator<Item = (&str, u64)> {
        self.counts.iter().map(|(&name, &count)| (name, count))
    }

    /// How often the order checker stopped an access from passing another that it may alias. The code is right, but
    /// each is a bug in chainsel, and an error under [`Options::verify`](crate::Options::verify).
    pub fn order_complaints(&self) -> u64 {
        self.order_complaints
    }

    /// The work that was cut short to keep compile time linear, and how often. The code is right, but may be worse.
    /// The names may change from version to version.
    pub fn spent_budgets(&self) -> impl Iterator<Item = (&str, u64)> {
        self.spent_budgets.iter().map(|(&name, &count)| (name, count))
    }

    /// The time that each stage took, summed over all threads, in the order of the stages.
    pub fn times(&self) -> impl Iterator<Item = (&str, Duration)> {
        self.times.iter().filter(|(_, pass, _)| pass.is_none()).map(|&(stage, _, time)| (stage, time))
    }

    /// Likewise, the time of each pass of a stage that ran. The names may change from version to version.
    pub fn pass_times(&self, stage: &str) -> impl Iterator<Item = (&str, Duration)> {
        let in_stage = self.times.iter().filter(move |(known, ..)| *known == stage);
        in_stage.filter_map(|&(_, pass, time)| Some((pass?, time)))
    }

    pub(crate) fn add_time(&mut self, stage: &'static str, pass: Option<&'static str>, time: Duration) {
        match self.times.iter_mut().find(|known| known.0 == stage && known.1 == pass) {
            Some((.., total)) => *total += time,
            None => self.times.push((stage, pass, time)),
        }
    }

    pub(crate) fn absorb(&mut self, other: Report) {
        self.warnings.extend(other.warnings);
        self.notes.extend(other.notes);
        self.snapshots.extend(other.snapshots);
        other.counts.into_iter().for_each(|(name, count)| *self.counts.entry(name).or_default() += count);
        self.order_complaints += other.order_complaints;
        other.spent_budgets.into_iter().for_each(|(name, count)| *self.spent_budgets.entry(name).or_default() += count);
        other.times.into_iter().for_each(|(stage, pass, time)| self.add_time(stage, pass, time));
    }
}
