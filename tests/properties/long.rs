//! A run on fresh seeds, which goes on after a failure.

use std::hash::{BuildHasher, RandomState};
use std::process::ExitCode;
use std::time::Instant;

use crate::properties::{Family, Property};
use crate::seeded;
use crate::tally::Tally;

#[derive(clap::Args)]
#[group(id = "long_run")]
pub struct Arguments {
    /// Try fresh seeds on the properties of this target
    #[arg(long, value_name = "TARGET", requires = "length")]
    long: Option<Family>,
    /// End the long run after this many minutes
    #[arg(long, group = "length", requires = "long")]
    minutes: Option<u64>,
    /// End the long run after this many seeds, each of which is one case of every property
    #[arg(long, group = "length", requires = "long")]
    cases: Option<u64>,
}

impl Arguments {
    /// Gives nothing if no long run was asked for.
    pub fn run(&self, all: &[Property], filter: Option<&str>) -> Option<ExitCode> {
        let family = self.long?;
        let is_wanted =
            |property: &&Property| property.family == family && property.name.contains(filter.unwrap_or(""));
        let mut tallies: Vec<_> = all.iter().filter(is_wanted).map(|property| (property, Tally::default())).collect();
        if tallies.is_empty() {
            println!("the target has no such property");
            return Some(ExitCode::FAILURE);
        }
        let first = seeded::setting("CHAINSEL_SEED").unwrap_or_else(|| RandomState::new().hash_one(()) >> 16);
        let start = Instant::now();
        let has_time = |_: &u64| self.minutes.is_none_or(|minutes| start.elapsed().as_secs() / 60 < minutes);
        let mut cases = 0;
        let mut failures = Vec::new();
        for seed in (first..).take(self.cases.unwrap_or(u64::MAX) as usize).take_while(has_time) {
            // It comes first, in case the process does not survive it.
            println!("seed {seed}");
            for (property, tally) in &mut tallies {
                cases += 1;
                match (property.attempt)(seed) {
                    Ok(counted) => *tally += counted,
                    Err(report) => {
                        println!("FAILED {}: {report}", property.name);
                        failures.push(format!("{} with seed {seed}", property.name));
                    }
                }
            }
        }
        let mut total = Tally::default();
        for (property, tally) in tallies {
            println!("{}: {tally}", property.name);
            let complaint = tally.is_enough(property.skippable_percent).err();
            failures.extend(complaint.map(|complaint| format!("{}: {complaint}", property.name)));
            total += tally;
        }
        failures.iter().for_each(|failure| println!("failed: {failure}"));
        println!("{cases} cases: {total}, {} failures", failures.len());
        Some(if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
