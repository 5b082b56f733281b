//! Compiles a function until the verifier would take it.
//!
//! Any rewrite, placement or choice of a register may hide a bound from the verifier, and so may the input's own form.
//! No pass has to know when. The model reads the finished code, and only if it objects is the function's IR mended where
//! the objection comes from, and compiled again. The best attempt is kept, and what is still wrong with it is a warning.

mod bounds;
mod sums;
mod truth;

use std::time::Instant;

use super::Bpf;
use super::verifier::{self, Fault, Verdict};
use crate::ir::{Attributes, Cursor, Function, Op, Type, Value};
use crate::machine::Code;
use crate::pipeline::{Finish, Mender};
use crate::{Context, Error, Report, Result};

/// How often a function is compiled again.
const MOST_REPAIRS: usize = 5;

struct Attempt {
    /// As it was selected.
    function: Function,
    code: Code,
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
        let [old, new] = verifier::judge(target, &function, &code, cx);
        start.inspect(|start| cx.report.add_time("verifier", None, start.elapsed()));
        Ok(Attempt { function, code, report, old, new })
    }

    /// The lower the better.
    fn score(&self) -> [usize; 3] {
        [self.new.sure().count(), self.old.sure().count(), self.old.objections.len()]
    }
}

impl Mender for Bpf {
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
            let is_mended = has(Fault::Counter) && hide_counters(function, verdict)
                || bounds::restate(function, verdict, cx.features)
                || has(Fault::Unchecked) && !std::mem::replace(&mut has_shared, true) && sums::share(function);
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
                Err(error) if error.kind() == crate::ErrorKind::Limit => break,
                Err(error) => return Err(error),
            }
        }
        cx.report.absorb(best.report);
        for (source, fault) in best.new.sure() {
            let origin = best.function[source].origin;
            if !cx.report.warnings.iter().any(|warning| warning.0.origin == origin) {
                cx.report
                    .warnings
                    .push(Error::unsupported(format!("the verifier will probably refuse this: {fault}")).at(origin));
            }
        }
        Ok(best.code)
    }
}

/// Moves each narrow variable that the verifier would count with to the high half of a word, where it follows no value.
fn hide_counters(function: &mut Function, verdict: &Verdict) -> bool {
    let stores = verdict.objections.iter().filter(|(_, objection)| objection.fault == Fault::Counter);
    let address = |store: &Value| {
        function.insts.get(*store).filter(|inst| matches!(inst.op, Op::Store(_))).map(|inst| inst.args[0])
    };
    let mut changed = false;
    for address in stores.filter_map(|(store, _)| address(store)).collect::<Vec<_>>() {
        let Op::Slot(slot) = function[address].op else { continue };
        if function.slots[slot].size > 4 || function.slots[slot].align_log2 > 2 {
            continue;
        }
        function.slots[slot].size = 8;
        function.slots[slot].align_log2 = 3;
        let users: Vec<Value> = function.instructions().collect();
        let rest = std::mem::take(&mut function.blocks[Function::ENTRY].insts);
        let mut cursor = Cursor::new(function, Function::ENTRY, function.origin);
        let half = cursor.constant(Type::I64, 4);
        let moved = cursor.binary(Op::PtrAdd, address, half);
        function.blocks[Function::ENTRY].insts.extend(rest);
        let replace = |arg: &mut Value| *arg = if *arg == address { moved } else { *arg };
        users.into_iter().for_each(|user| function[user].args.iter_mut().for_each(replace));
        function
            .blocks
            .items
            .iter_mut()
            .flat_map(|block| &mut block.edges)
            .flat_map(|edge| &mut edge.args)
            .for_each(replace);
        changed = true;
    }
    changed
}
