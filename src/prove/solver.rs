//! Bit-vector formulas in SMT-LIB, and z3 as a process.

use std::borrow::Cow;
use std::fmt::{self, Write as _};
use std::io::{Seek, Write as _};
use std::process::Command;

/// How long the solver may try, in its own measure of work, which unlike time is the same on every machine.
#[derive(Clone, Copy)]
pub enum Effort {
    Quick = 1_000_000,
    Full = 15_000_000,
}

/// A bit-vector expression. A truth value is one bit.
#[derive(Clone, PartialEq, Debug)]
pub struct Bv {
    text: Cow<'static, str>,
    pub width: u32,
}

impl fmt::Display for Bv {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Bv {
    pub const TRUE: Bv = Bv { text: Cow::Borrowed("#b1"), width: 1 };

    pub fn new(width: u32, text: impl fmt::Display) -> Bv {
        Bv { text: text.to_string().into(), width }
    }

    /// A number, cut or sign-extended to the width.
    pub fn number(width: u32, number: i64) -> Bv {
        let kept = width.min(64);
        Bv::new(kept, format_args!("(_ bv{} {kept})", number as u64 & u64::MAX >> (64 - kept))).resize(width, true)
    }

    /// Little-endian bytes, cut to the width.
    pub fn bytes(width: u32, bytes: &[u8]) -> Bv {
        let digits: String = bytes.iter().rev().map(|byte| format!("{byte:02x}")).collect();
        Bv::new(8 * bytes.len() as u32, format_args!("#x{digits}")).resize(width, false)
    }

    /// A formula of sort `Bool`, as a bit.
    pub fn truth(formula: impl fmt::Display) -> Bv {
        Bv::new(1, format_args!("(ite {formula} #b1 #b0)"))
    }

    /// The pieces laid end to end, the least significant first.
    pub fn join(pieces: impl IntoIterator<Item = Bv>) -> Bv {
        let join = |low: Bv, high: Bv| Bv::new(low.width + high.width, format_args!("(concat {high} {low})"));
        pieces.into_iter().reduce(join).expect("a value has at least one piece")
    }

    pub fn all(truths: impl IntoIterator<Item = Bv>) -> Bv {
        truths.into_iter().fold(Bv::TRUE, |all, next| all.and(&next))
    }

    pub fn like(&self, number: i64) -> Bv {
        Bv::number(self.width, number)
    }

    pub fn slice(&self, start: u32, width: u32) -> Bv {
        if (start, width) == (0, self.width) {
            return self.clone();
        }
        Bv::new(width, format_args!("((_ extract {} {start}) {self})", start + width - 1))
    }

    pub fn sign(&self) -> Bv {
        self.slice(self.width - 1, 1)
    }

    pub fn resize(&self, width: u32, signed: bool) -> Bv {
        if width <= self.width {
            return self.slice(0, width);
        }
        let kind = if signed { "sign" } else { "zero" };
        Bv::new(width, format_args!("((_ {kind}_extend {}) {self})", width - self.width))
    }

    /// SMT-LIB's `bvNAME`.
    pub fn op(&self, name: &str, other: &Bv) -> Bv {
        Bv::new(self.width, format_args!("(bv{name} {self} {other})"))
    }

    /// SMT-LIB's comparison `bvNAME`.
    pub fn is(&self, name: &str, other: &Bv) -> Bv {
        Bv::truth(format_args!("(bv{name} {self} {other})"))
    }

    pub fn equals(&self, other: &Bv) -> Bv {
        Bv::truth(format_args!("(= {self} {other})"))
    }

    pub fn is_zero(&self) -> Bv {
        self.equals(&self.like(0))
    }

    pub fn not(&self) -> Bv {
        Bv::new(self.width, format_args!("(bvnot {self})"))
    }

    pub fn and(&self, other: &Bv) -> Bv {
        self.op("and", other)
    }

    pub fn or(&self, other: &Bv) -> Bv {
        self.op("or", other)
    }

    pub fn implies(&self, other: &Bv) -> Bv {
        self.not().or(other)
    }

    /// `then` unless this is zero.
    pub fn choose(&self, then: &Bv, otherwise: &Bv) -> Bv {
        Bv::new(then.width, format_args!("(ite (= {self} {}) {otherwise} {then})", self.like(0)))
    }
}

#[derive(PartialEq, Debug)]
pub enum Verdict {
    Proven,
    /// With the values of the labelled unknowns.
    Refuted(String),
    GaveUp,
}

/// Unknowns, and what is assumed of them.
#[derive(Clone, Default)]
pub struct Query {
    declarations: String,
    /// An open `let` for each shared expression. z3 takes far longer to expand as many `define-fun`s.
    bindings: String,
    assumptions: String,
    count: usize,
    shown: Vec<String>,
    shared: fxhash::FxHashMap<String, usize>,
}

impl Query {
    /// An unknown. A counterexample lists it unless the label is empty.
    pub fn unknown(&mut self, label: &str, width: u32) -> Bv {
        self.count += 1;
        let name = format!("|{label}.{}|", self.count);
        writeln!(self.declarations, "(declare-const {name} (_ BitVec {width}))").unwrap();
        self.shown.extend((!label.is_empty()).then(|| name.clone()));
        Bv::new(width, name)
    }

    /// Names an expression, so that it is written once.
    pub fn share(&mut self, value: Bv) -> Bv {
        if !value.text.starts_with('(') {
            return value;
        }
        let number = *self.shared.entry(value.to_string()).or_insert_with(|| {
            self.count += 1;
            writeln!(self.bindings, "(let ((t{} {value}))", self.count).unwrap();
            self.count
        });
        Bv::new(value.width, format_args!("t{number}"))
    }

    /// The number of the first unknown that a formula depends on. Unlike its spelling, that is the same for a value and
    /// for the register that holds it.
    pub fn first_unknown(&self, value: &Bv) -> Option<usize> {
        let mut pending = vec![&*value.text];
        let mut seen = fxhash::FxHashSet::default();
        let mut first = None;
        while let Some(text) = pending.pop() {
            for word in text.split([' ', '(', ')']).filter(|&word| seen.insert(word)) {
                let unknown = word.strip_suffix('|').and_then(|name| name.rsplit_once('.')?.1.parse().ok());
                first = first.into_iter().chain(unknown).min();
                if let Some(shared) = word.strip_prefix('t').and_then(|digits| digits.parse::<usize>().ok()) {
                    pending.extend(self.shared.iter().find(|(_, number)| **number == shared).map(|(text, _)| &**text));
                }
            }
        }
        first
    }

    /// A function from addresses to bytes: an unknown one, or a formula in `address` that uses nothing shared.
    pub fn memory(&mut self, byte: Option<Bv>) -> String {
        self.count += 1;
        let name = format!("memory{}", self.count);
        self.declarations += &match byte {
            Some(byte) => format!("(define-fun {name} ((address (_ BitVec 64))) (_ BitVec 8) {byte})\n"),
            None => format!("(declare-fun {name} ((_ BitVec 64)) (_ BitVec 8))\n"),
        };
        name
    }

    /// The result of a function of which only its name is known.
    pub fn uninterpreted(&mut self, name: &str, args: &[Bv], width: u32) -> Bv {
        let operands = Bv::join(args.iter().cloned());
        let name = format!("|{name} {} {width}|", operands.width);
        let declaration = format!("(declare-fun {name} ((_ BitVec {})) (_ BitVec {width}))\n", operands.width);
        if !self.declarations.contains(&declaration) {
            self.declarations += &declaration;
        }
        self.share(Bv::new(width, format_args!("({name} {operands})")))
    }

    pub fn assume(&mut self, truth: &Bv) {
        writeln!(self.assumptions, "(= {truth} #b1)").unwrap();
    }

    /// The script that looks for a case in which the claim is false.
    pub fn claim(&self, claim: &Bv) -> Script {
        let values =
            if self.shown.is_empty() { String::new() } else { format!("(get-value ({}))", self.shown.join(" ")) };
        let (Query { declarations, bindings, assumptions, .. }, ends) = (self, ")".repeat(self.shared.len()));
        let script = format!("{declarations}(assert {bindings}(and {assumptions}(= {claim} #b0)){ends})");
        // The default tactic takes far longer to set up than most claims take to prove.
        let tactic = match (script.contains("to_fp"), script.contains("declare-fun")) {
            _ if !script.contains("(declare-") => "(then simplify smt)",
            (true, _) => "(then simplify solve-eqs simplify qffp)",
            (_, true) => "qfufbv",
            _ => "qfbv",
        };
        Script(format!("{script}\n(check-sat-using {tactic})\n{values}"))
    }
}

pub struct Script(String);

impl Script {
    /// The script that looks for numbers, of the sort `Int` or `Real`, of which a formula of sort `Bool` is false.
    pub fn for_numbers(sort: &str, names: &[&str], claim: &str) -> Script {
        let unknowns: String = names.iter().map(|name| format!("(declare-const {name} {sort})\n")).collect();
        let tactic = if sort == "Real" { "qfnra-nlsat" } else { "smt" };
        let values = names.join(" ");
        Script(format!("{unknowns}(assert (not {claim}))\n(check-sat-using {tactic})\n(get-value ({values}))"))
    }
}

/// Runs the scripts in one process, each from a clean state.
pub fn solve(effort: Effort, scripts: &[Script]) -> Vec<Verdict> {
    const END: &str = "end of script";
    let mut input = tempfile::tempfile().unwrap();
    for Script(script) in scripts {
        let limited = format!("(set-option :rlimit {})\n(check-sat-using", effort as u32);
        let script = script.replace("(check-sat-using", &limited);
        writeln!(input, "(push)\n{script}\n(set-option :rlimit 0)\n(echo \"{END}\")\n(pop)").unwrap();
    }
    input.rewind().unwrap();
    let output = Command::new("z3").arg("-in").stdin(input).output().expect("the proofs need `z3` on the path");
    let output = String::from_utf8_lossy(&output.stdout);
    let verdict = |(answer, Script(script)): (&str, &Script)| match answer.trim_start().split_once('\n') {
        Some(("unsat", _)) => Verdict::Proven,
        Some(("sat", values)) => {
            let values = values.lines().map(|line| line.replace(['(', ')', '|'], "").trim().replacen(' ', " = ", 1));
            Verdict::Refuted(values.collect::<Vec<_>>().join(", "))
        }
        Some(("unknown", _)) => Verdict::GaveUp,
        _ if answer.contains("resource limit") => Verdict::GaveUp,
        _ => panic!("z3 answers {answer}\nto {script}"),
    };
    let verdicts: Vec<Verdict> = output.split(END).zip(scripts).map(verdict).collect();
    assert_eq!(verdicts.len(), scripts.len(), "z3 stopped early: {output}");
    verdicts
}
