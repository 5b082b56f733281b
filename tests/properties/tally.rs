//! Counts what a property did not check, so that it cannot pass by checking nothing.

use std::fmt;

/// Fewer runs than this say nothing about shares.
const LEAST_RUNS: u64 = 40;

/// A run is one program in one setting: a target, a CPU and a level.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub runs: u64,
    /// The runs that outgrew one of BPF's limits.
    pub discarded: u64,
    /// The runs that were only compiled, since this machine lacks the CPU.
    pub not_executed: u64,
    pub stages: u64,
    /// The stages that left something that the interpreter does not have.
    pub skipped_stages: u64,
    /// A bit for each of the property's rewrites that has fired.
    pub fired: u64,
}

impl Tally {
    /// The first of a property's rewrites that no run has led to, if there were enough runs to expect all.
    pub fn never_fired(&self, rewrites: &[&'static str]) -> Option<&'static str> {
        if self.runs < LEAST_RUNS / 2 { None } else { rewrites.get(self.fired.trailing_ones() as usize).copied() }
    }

    /// Runs that were not executed do not count against a property, since they depend on the machine.
    pub fn is_enough(&self, skippable_percent: u64) -> Result<(), &'static str> {
        if self.runs < LEAST_RUNS {
            Ok(())
        } else if 10 * self.discarded > self.runs {
            Err("more than a tenth of the runs were discarded")
        } else if 100 * self.skipped_stages > skippable_percent * self.stages {
            Err("too many stages were skipped")
        } else {
            Ok(())
        }
    }
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Tally) {
        self.runs += other.runs;
        self.discarded += other.discarded;
        self.not_executed += other.not_executed;
        self.stages += other.stages;
        self.skipped_stages += other.skipped_stages;
        self.fired |= other.fired;
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Tally { runs, discarded, not_executed, stages, skipped_stages, .. } = self;
        write!(f, "{runs} runs, {discarded} discarded, {not_executed} not executed, ")?;
        write!(f, "{skipped_stages} of {stages} stages skipped")
    }
}
