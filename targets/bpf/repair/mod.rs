//! Compiles a function until the verifier would take it.
//!
//! Any rewrite, placement or choice of a register may hide a bound from the verifier, and so may the input's own form.
//! No pass has to know when. The model reads the finished code, and only if it objects is the function's IR mended
//! where the objection comes from, and compiled again. The best attempt is kept, and what is still wrong with it is a
//! warning.

mod bounds;
mod loops;
mod packets;
mod truth;

use std::time::Instant;

use super::Bpf;
use super::verifier::{self, FARTHEST, Fault, Program, Verdict};
use crate::ir::{Attributes, Function, Module};
use crate::machine::Code;
use crate::pipeline::{Finish, Mender};
use crate::{Context, Error, ErrorKind, Report, Result};

/// How often a function is compiled again.
const MOST_REPAIRS: usize = 6;

struct Attempt {
    /// As it was selected.
    function: Function,
    code: Code,
    program: Option<Program>,
    report: Report,
    old: Verdict,
    new: Verdict,
}

impl Attempt {
    fn new(target: &Bpf, mut function: Function, cx: &mut Context, finish: Finish) -> Result<Attempt> {
        let earlier = std::mem::take(&mut cx.report);
        let code = finish(&mut function, cx);
        let report = std::mem::replace(&mut cx.report, earlier);
        let code = code?;
        let start = cx.options.time_stages.then(Instant::now);
        let program = Program::decode(&function, &code, target.order, &target.callees);
        let judge = |program| verifier::judge(&function, program, cx.module, target.places(cx));
        let [old, new] = program.as_ref().map(judge).unwrap_or_default();
        start.inspect(|start| cx.report.add_time("verifier", None, start.elapsed()));
        Ok(Attempt { function, code, program, report, old, new })
    }

    /// The lower the better.
    fn score(&self) -> [usize; 4] {
        let unbounded = self.old.suspects.values().filter(|reading| reading.least() <= -FARTHEST);
        [self.new.sure().count(), self.old.sure().count(), self.old.objections.len(), unbounded.count()]
    }
}

impl Mender for Bpf {
    fn waves(&self, module: &Module) -> Vec<u32> {
        self.callees.plan(module)
    }

    fn compile(&self, function: &mut Function, cx: &mut Context, finish: Finish) -> Result<Code> {
        if function.attributes.contains(Attributes::NAKED) {
            return finish(function, cx);
        }
        let mut best = Attempt::new(self, function.clone(), cx, finish)?;
        let mut latest = None;
        let mut has_shared = false;
        for _ in 0..MOST_REPAIRS {
            let verdict = &latest.as_ref().unwrap_or(&best).old;
            let has = |fault| verdict.objections.values().any(|objection| objection.fault == fault);
            let is_mended = loops::hide_counters(function, verdict)
                | loops::order_exit_tests(function, verdict, &self.callees)
                | bounds::restate(function, verdict, &self.callees, cx.features)
                || has(Fault::Unchecked)
                    && (!std::mem::replace(&mut has_shared, true) && packets::share(function, &self.callees)
                        || packets::check_again(function, verdict, &self.callees));
            if !is_mended {
                break;
            }
            cx.count("repair-attempt");
            match Attempt::new(self, function.clone(), cx, finish) {
                Ok(attempt) if attempt.score() < best.score() => {
                    cx.count("repair");
                    best = attempt;
                    latest = None;
                }
                Ok(attempt) => latest = Some(attempt),
                // A repair may need a register too many for the frame.
                Err(error) if error.kind() == ErrorKind::Limit => break,
                Err(error) => return Err(error),
            }
        }
        cx.report.absorb(best.report);
        for (&source, objection) in best.new.sure() {
            let origin = best.function[source].origin;
            if !cx.report.warnings.iter().any(|warning| warning.0.origin == origin) {
                cx.report.warnings.push(Error::unsupported(objection.to_string()).at(origin));
            }
        }
        if cx.module.symbols[function.symbol].is_local()
            && let Some(program) = best.program
        {
            self.callees.add(best.function, program);
        }
        Ok(best.code)
    }
}
