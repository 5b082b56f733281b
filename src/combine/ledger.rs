//! Every rewrite has a name, and asks here before it does anything. That serves `--stats`, `--explain`,
//! `--disable-rule` and the cap on rewrites.

use super::{Phase, RuleKinds};
use crate::Context;
use crate::ir::{Function, Op, Origin};

macro_rules! rewrites {
    ($($constant:ident = $name:literal,)*) => {
        $(pub(super) const $constant: &str = $name;)*
        /// The rewrites that are written in Rust.
        pub(super) const REWRITES: &[&str] = &[$($name),*];
    };
}

rewrites! {
    FOLD_CONSTANT = "fold-constant",
    KNOWN_CONSTANT = "known-constant",
    DEMANDED_BITS = "demanded-bits",
    SHARE_VALUE = "share-value",
    KEEP_RIVALS = "keep-rivals",
    UNDO_EXACT = "undo-exact",
    SAME_ARGUMENT = "same-argument",
    KNOWN_OPERAND = "known-operand",
    DECIDE_CONDITION = "decide-condition",
    BOUNDED_OPERATION = "bounded-operation",
    UDIV_CONSTANT = "udiv-constant",
    SDIV_CONSTANT = "sdiv-constant",
    TEST_REMAINDER = "test-remainder",
    DIVIDE_EXACT = "divide-exact",
    QUOTIENT_FIRST = "quotient-first",
    OR_AS_ADD = "or-as-add",
    WIDEN_INDEX = "widen-index",
    BRANCH_NOT = "branch-not",
    INFER_ALIGNMENT = "infer-alignment",
    LOAD_CONSTANT = "load-constant",
    REPEATED_LOAD = "repeated-load",
    FORWARD_STORE = "forward-store",
    FORWARD_PIECE = "forward-piece",
    FORWARD_SEVERAL = "forward-several",
    FORWARD_AT_JOIN = "forward-at-join",
    LOAD_ON_ONE_PATH = "load-on-one-path",
    NARROW_LOAD = "narrow-load",
    NARROW_SIGNED_LOAD = "narrow-signed-load",
    NARROW_TEST = "narrow-test",
    COMBINE_LOADS = "combine-loads",
    LOAD_LANE = "load-lane",
    LOAD_INDEXED_LANE = "load-indexed-lane",
    LOAD_AS_CAST = "load-as-cast",
    GATHER_BYTES = "gather-bytes",
    STORE_UNDEF = "store-undef",
    STORE_UNCHANGED = "store-unchanged",
    STORE_CHANGED_BYTES = "store-changed-bytes",
    STORE_INDEXED_LANE = "store-indexed-lane",
    STORE_SELECTED = "store-selected",
    NARROW_UPDATE = "narrow-update",
    STORE_BEFORE_CAST = "store-before-cast",
    STORE_FLOAT_BITS = "store-float-bits",
    SPLIT_FLOAT_BITS = "split-float-bits",
    COPY_AS_INTEGER = "copy-as-integer",
    STORE_OVERWRITTEN = "store-overwritten",
    STORE_NEVER_READ = "store-never-read",
    STORE_DEAD_ON_ALL_PATHS = "store-dead-on-all-paths",
    FOLD_INTO_CONSTANT = "fold-into-constant",
    MERGE_CONSTANTS = "merge-constants",
    MERGE_COPIES = "merge-copies",
    MERGE_PIECES = "merge-pieces",
    MERGE_LANES = "merge-lanes",
    MASK_ALL_OFF = "mask-all-off",
    MASK_ALL_ON = "mask-all-on",
    MASK_ONE_LANE = "mask-one-lane",
}

/// How many of a line's notes a new one is compared with.
const MAX_COMPARED: usize = 32;

#[derive(Default)]
pub(super) struct Ledger<'a> {
    kinds: Option<RuleKinds>,
    disabled: &'a [String],
    phase: Phase,
    /// How many rewrites have fired in the function, over all runs, and how many may.
    count: u64,
    limit: u64,
    /// What has fired, if anybody wants to know.
    fired: Option<Vec<&'static str>>,
    /// What there is to say of each line, if the function is to be explained.
    notes: Option<Vec<(u32, String)>>,
    /// Whether some instruction has led to as many nodes as it may.
    pub has_spent_nodes: bool,
}

impl<'a> Ledger<'a> {
    pub fn new(function: &mut Function, cx: &Context<'a>, phase: Phase) -> Self {
        let explains = cx.explains(function);
        // What a division becomes would only hide its meaning from the passes that are still to come.
        let deferred = if phase == Phase::Early { RuleKinds::DIVIDE } else { RuleKinds::empty() };
        Ledger {
            kinds: Some(cx.target.rule_kinds() - deferred),
            disabled: &cx.options.disabled_rules,
            phase,
            count: function.rewrites,
            limit: cx.options.rewrite_limit.unwrap_or(u64::MAX),
            fired: (cx.options.stats || explains).then(Vec::new),
            notes: explains.then(|| std::mem::take(&mut function.notes)),
            has_spent_nodes: false,
        }
    }

    pub fn allows(&self, name: &str, kind: RuleKinds) -> bool {
        self.count < self.limit
            && self.kinds.is_some_and(|kinds| kinds.contains(kind))
            && !self.disabled.iter().any(|disabled| disabled == name)
    }

    /// Counts a rewrite, if it is allowed.
    pub fn fire(&mut self, name: &'static str, kind: RuleKinds) -> bool {
        let allowed = self.allows(name, kind);
        if allowed {
            self.count(name);
        }
        allowed
    }

    /// Counts a rewrite that was allowed when it started.
    pub fn count(&mut self, name: &'static str) {
        self.count += 1;
        self.fired.iter_mut().for_each(|fired| fired.push(name));
    }

    /// The name of a rewrite of no kind, if it is allowed.
    pub fn allowed(&self, name: &'static str) -> Option<&'static str> {
        self.allows(name, RuleKinds::empty()).then_some(name)
    }

    /// Counts such a rewrite once it is done, and notes it at the instruction that it changed.
    pub fn done(&mut self, name: &'static str, origin: Origin) {
        self.count(name);
        self.write(origin, || name.to_owned());
    }

    /// Both steps, for a rewrite that cannot fail.
    pub fn apply(&mut self, name: &'static str, origin: Origin) -> bool {
        self.allowed(name).inspect(|name| self.done(name, origin)).is_some()
    }

    /// Says why something was not done. Only the last run's reasons are final.
    pub fn note(&mut self, origin: Origin, text: impl FnOnce() -> String) {
        if self.phase == Phase::Late {
            self.write(origin, text);
        }
    }

    pub fn explains(&self) -> bool {
        self.notes.is_some()
    }

    pub fn write(&mut self, origin: Origin, text: impl FnOnce() -> String) {
        if let Some(notes) = &mut self.notes {
            notes.push((origin.line, text()));
        }
    }

    pub fn report(self, function: &mut Function, cx: &mut Context) {
        self.fired.into_iter().flatten().for_each(|name| cx.count(name));
        if self.has_spent_nodes {
            cx.note_spent("rewriting one instruction");
        }
        function.rewrites = self.count;
        let Some(notes) = self.notes else { return };
        if self.phase == Phase::Early {
            return function.notes = notes;
        }
        let mut lines = std::collections::BTreeMap::<u32, (Vec<String>, Vec<String>)>::new();
        for inst in function.instructions().map(|value| &function[value]) {
            let access = match inst.op {
                Op::Load(_) | Op::MaskedLoad(_) => format!("load {}", inst.ty),
                Op::Store(_) | Op::MaskedStore(_) => format!("store {}", function[inst.args[1]].ty),
                _ => continue,
            };
            lines.entry(inst.origin.line).or_default().0.push(access);
        }
        for (line, text) in notes {
            // Each run may have said the same.
            let texts = &mut lines.entry(line).or_default().1;
            if !texts.iter().take(MAX_COMPARED).any(|earlier| *earlier == text) {
                texts.push(text);
            }
        }
        for (line, (accesses, notes)) in lines {
            let what = if accesses.is_empty() { "no access".to_owned() } else { accesses.join(", ") };
            let why = if notes.is_empty() { "as written".to_owned() } else { notes.join("; ") };
            cx.report.notes.push(format!("line {line}: {what}: {why}"));
        }
    }
}
