//! Hands claims to the solver, and reports on them.
//!
//! A case on which the solver gives up is no proof. It fails the test unless `unproven.txt` lists it, and every run
//! prints that list with the cases that were proven. `CHAINSEL_PROVE=NAME,FILE.tbl` takes only the entries
//! with those names or in those files, listed cases too.

use std::io::Write;

use rayon::prelude::*;

use super::solver::{Bv, Effort, Query, Script, Verdict, solve};

const UNPROVEN: &str = include_str!("unproven.txt");

/// Starting the solver takes longer than most proofs, so this many entries share a process.
const BATCH: usize = 24;

/// The number of cases proven, and a line about those that are excused.
type Outcome = Result<(usize, Option<String>), String>;

/// What must hold of one entry of a table.
pub struct Obligation {
    name: String,
    position: String,
    cases: Result<Vec<Case>, String>,
}

/// The claim at one choice of types.
pub struct Case {
    pub label: String,
    pub query: Query,
    pub claim: Bv,
    /// The entry's constants and shift counts, by which a hard claim may be split into easy ones.
    pub constants: Vec<Bv>,
}

impl Case {
    pub fn new(label: impl ToString, query: Query, claim: Bv) -> Case {
        Case { label: label.to_string(), query, claim, constants: Vec::new() }
    }

    /// Contradictory assumptions would prove anything, even this.
    fn can_apply(&self) -> Script {
        self.query.claim(&Bv::TRUE.not())
    }

    /// Tries each value of a constant that can only be a small number or a power of two of either sign, if there is
    /// one, and else the whole claim.
    fn try_harder(&self) -> Verdict {
        for constant in &self.constants {
            // The solver sees that two products are the same only if their factors are spelled alike.
            let half = constant.resize(constant.width.div_ceil(2), true);
            let mut narrowed = self.query.clone();
            let number = narrowed.unknown("", half.width).resize(constant.width, true);
            narrowed.assume(&constant.equals(&number));
            let fits = self.query.claim(&half.resize(constant.width, true).equals(constant));
            if solve(Effort::Quick, &[fits, narrowed.claim(&self.claim)]) == [Verdict::Proven, Verdict::Proven] {
                return Verdict::Proven;
            }
            let small = (0..=i64::from(constant.width)).collect();
            let powers = |sign: i64| (0..constant.width.min(64)).map(|bit| sign << bit).collect();
            for values in [small, powers(1), powers(-1)] as [Vec<i64>; 3] {
                let choices: Vec<Bv> = values.iter().map(|&value| constant.equals(&constant.like(value))).collect();
                if solve(Effort::Quick, &[self.query.claim(&Bv::join(choices.clone()).is_zero().not())])
                    != [Verdict::Proven]
                {
                    continue;
                }
                let one_value = |choice: &Bv| {
                    let mut query = self.query.clone();
                    query.assume(choice);
                    query.claim(&self.claim)
                };
                let mut failures = choices
                    .chunks(8)
                    .flat_map(|some| solve(Effort::Full, &some.iter().map(one_value).collect::<Vec<_>>()));
                return failures.find(|verdict| *verdict != Verdict::Proven).unwrap_or(Verdict::Proven);
            }
        }
        solve(Effort::Full, &[self.query.claim(&self.claim)]).remove(0)
    }
}

impl Obligation {
    pub fn new(name: &str, position: impl ToString, cases: Result<Vec<Case>, String>) -> Obligation {
        Obligation { name: name.into(), position: position.to_string(), cases }
    }

    /// A script for each case that is not excused, and a last one that shows that the assumptions can hold.
    fn scripts(&self, excused: &[&str]) -> Vec<Script> {
        let cases = self.cases.as_deref().unwrap_or_default();
        let tried = cases.iter().filter(|case| !excused.contains(&&*case.label));
        tried.map(|case| case.query.claim(&case.claim)).chain(cases.last().map(Case::can_apply)).collect()
    }

    pub fn discharge(&self) -> Outcome {
        self.conclude(&[], solve(Effort::Quick, &self.scripts(&[])))
    }

    fn conclude(&self, excused: &[&str], mut verdicts: Vec<Verdict>) -> Outcome {
        let cases = self.cases.as_ref().map_err(String::clone)?;
        let (skipped, tried): (Vec<&Case>, Vec<&Case>) = cases.iter().partition(|case| excused.contains(&&*case.label));
        if skipped.len() < excused.len() {
            return Err("`unproven.txt` lists a case that it does not have".into());
        }
        let applies = |verdict: &Verdict| matches!(verdict, Verdict::Refuted(_));
        if !verdicts.pop().is_some_and(|it| applies(&it))
            && !solve(Effort::Full, &cases.iter().map(Case::can_apply).collect::<Vec<_>>()).iter().any(applies)
        {
            return Err("it can never apply".into());
        }
        let mut proven = Vec::new();
        let mut given_up = Vec::new();
        for (case, verdict) in tried.into_iter().zip(verdicts) {
            match if verdict == Verdict::GaveUp { case.try_harder() } else { verdict } {
                Verdict::Proven => proven.push(&*case.label),
                Verdict::GaveUp => given_up.push(&*case.label),
                Verdict::Refuted(values) => return Err(format!("wrong at {} for {values}", case.label)),
            }
        }
        if !given_up.is_empty() {
            return Err(format!("the solver gave up at {}, and proved [{}]", given_up.join(" "), proven.join(" ")));
        }
        let note = format!("{}: not proven at {}; proven at [{}]", self.name, excused.join(" "), proven.join(" "));
        Ok((proven.len(), (!excused.is_empty()).then_some(note)))
    }
}

/// The test harness would swallow `eprintln!`, and what is not proven must be seen.
pub fn announce(lines: &str) {
    std::io::stderr().write_all(format!("\n{lines}").as_bytes()).unwrap();
}

/// Panics unless every obligation holds. `subject` names them in the report, and is the first word of their lines in
/// `unproven.txt`.
pub fn discharge_all(subject: &str, obligations: Vec<Obligation>) {
    discharge(subject, std::env::var("CHAINSEL_PROVE").ok(), obligations);
}

/// The same for the obligations that are `wanted`, if only some are.
pub fn discharge(subject: &str, wanted: Option<String>, mut obligations: Vec<Obligation>) {
    if let Some(wanted) = &wanted {
        let is_named = |it: &Obligation, word: &str| word == it.name || it.position.contains(&format!("/{word}:"));
        obligations.retain(|it| wanted.split(',').any(|word| is_named(it, word)));
    }
    let listed = UNPROVEN.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let listed: Vec<_> = listed.filter(|words| wanted.is_none() && words.first() == Some(&subject)).collect();
    let excused = |name: &str| listed.iter().find(|words| words[1] == name).map_or(&[][..], |words| &words[2..]);
    let batch = |batch: &[Obligation]| {
        let scripts: Vec<_> = batch.iter().map(|it| it.scripts(excused(&it.name))).collect();
        let counts: Vec<usize> = scripts.iter().map(Vec::len).collect();
        let mut verdicts = solve(Effort::Quick, &scripts.into_iter().flatten().collect::<Vec<_>>()).into_iter();
        let conclude =
            |(it, count): (&Obligation, _)| it.conclude(excused(&it.name), verdicts.by_ref().take(count).collect());
        batch.iter().zip(counts).map(conclude).collect::<Vec<_>>()
    };
    let results: Vec<Outcome> = obligations.par_chunks(BATCH).flat_map_iter(batch).collect();

    let mut report = String::new();
    let mut failures = Vec::new();
    let mut cases = 0;
    for (obligation, result) in obligations.iter().zip(results) {
        match result {
            Ok((proven, note)) => {
                cases += proven;
                report.extend(note.map(|note| format!("  {note}\n")));
            }
            Err(complaint) => failures.push(format!("{}: `{}`: {complaint}", obligation.position, obligation.name)),
        }
    }
    let stale = listed.iter().filter(|words| obligations.iter().all(|it| it.name != words[1]));
    failures.extend(stale.map(|words| format!("`unproven.txt` lists `{}`, which does not exist", words[1])));
    announce(&format!("{subject}: {} entries, {cases} cases proven\n{report}", obligations.len()));
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}
