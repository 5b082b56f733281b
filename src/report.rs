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
    /// Lines for `--explain` and `--frame-sizes`.
    pub(crate) notes: Vec<String>,
    /// In the order of the stages.
    pub(crate) times: Vec<(&'static str, Duration)>,
    /// A function after the named stage.
    pub(crate) snapshots: Vec<(&'static str, Function)>,
}

impl Report {
    pub(crate) fn add_time(&mut self, stage: &'static str, time: Duration) {
        match self.times.iter_mut().find(|(known, _)| *known == stage) {
            Some((_, total)) => *total += time,
            None => self.times.push((stage, time)),
        }
    }

    pub(crate) fn absorb(&mut self, other: Report) {
        self.warnings.extend(other.warnings);
        self.notes.extend(other.notes);
        self.snapshots.extend(other.snapshots);
        other.counts.into_iter().for_each(|(name, count)| *self.counts.entry(name).or_default() += count);
        other.times.into_iter().for_each(|(stage, time)| self.add_time(stage, time));
    }
}
