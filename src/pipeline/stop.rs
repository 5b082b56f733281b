//! The list by its names: to show it, and to find the place that `--stop-after` means.

use super::TargetMachine;
use super::list::{IR_STAGES, MACHINE_STAGES, MODULE};
use super::step::pass_names;
use crate::{Error, Options, Result};

/// The stages that run, each with the names of its passes in the order of their first lines.
pub(crate) fn outline(target: &dyn TargetMachine, options: &Options) -> Vec<(&'static str, Vec<&'static str>)> {
    let on_module = target.module_passes().iter().chain(MODULE).map(|pass| pass.name).collect();
    let mut stages = vec![("read", Vec::new()), ("module", on_module)];
    for stage in IR_STAGES.iter().chain(MACHINE_STAGES).filter(|stage| stage.runs(options)) {
        let mut names = Vec::new();
        for name in pass_names(stage.steps, target) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        stages.push((stage.name, names));
    }
    stages
}

/// A place in the list: after the first run of a pass in a stage, or at the stage's end if it does not run.
#[derive(Clone, Copy)]
pub(crate) struct Stop {
    pub stage: &'static str,
    pub pass: Option<&'static str>,
}

impl Stop {
    /// Takes `STAGE`, `STAGE/PASS` or `PASS`, which means the first stage that has it.
    pub fn named(name: &str, target: &dyn TargetMachine, options: &Options) -> Result<Stop> {
        let stages = outline(target, options);
        let ends = stages.iter().map(|&(stage, _)| Stop { stage, pass: None });
        let passes =
            stages.iter().flat_map(|(stage, passes)| passes.iter().map(|&pass| Stop { stage, pass: Some(pass) }));
        let is_meant = |stop: &Stop| match name.split_once('/') {
            Some((stage, pass)) => stop.stage == stage && stop.pass == Some(pass),
            None => stop.pass.unwrap_or(stop.stage) == name,
        };
        ends.chain(passes).find(is_meant).ok_or_else(|| {
            let names: Vec<_> = stages.iter().map(|&(stage, _)| stage).collect();
            Error::invalid(format!("no stage `{name}` runs, and no such pass; the stages are {}", names.join(", ")))
        })
    }

    /// Whether functions have come to their own stages there.
    pub fn is_past_module(self) -> bool {
        !matches!(self.stage, "read" | "module")
    }

    /// Whether a function is in machine instructions there.
    pub fn is_past_selection(self) -> bool {
        MACHINE_STAGES.iter().any(|stage| stage.name == self.stage)
    }
}
