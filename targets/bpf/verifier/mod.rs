//! A model of the kernel's verifier, which reads a function's finished code and says what would be refused.
//!
//! It knows what the verifier knows, and above all forgets what the verifier forgets: the bits and ranges of numbers,
//! which registers are copies of each other, what a spill keeps, what each pointer leads into, and how much of a packet
//! has been checked. It judges bounds and null pointers, and no locks, references or kernel types.
//!
//! It sees a function and its static callees, and so not all that the verifier will. What rests on a caller's arguments
//! or on a loader's constants is *not sure*: it is worth a repair, but no warning. The code is right whatever the model
//! says.

mod branches;
mod callees;
mod calls;
mod machine;
mod number;
mod objects;
mod program;
mod state;
mod walk;

use std::collections::BTreeMap;
use std::fmt;

pub(super) use callees::Callees;
pub(super) use machine::FARTHEST;
pub(super) use number::Number;
pub(super) use program::Program;

use super::data::Places;
use crate::ir::{Function, Module, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kernel {
    /// Linux 6.1, for which code is repaired.
    Old,
    /// Linux 6.12, for which warnings are given.
    New,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fault {
    Unbounded,
    Outside {
        byte: i64,
        size: u32,
    },
    OutsideFrame,
    Unchecked,
    UnboundedSize,
    Empty,
    Null,
    NoPointer,
    Arithmetic,
    MovedContext,
    /// A loop with a variable for its limit has been gone round many times, and has not ended.
    Endless,
    /// A variable in the stack is followed exactly through a loop that must come back to an earlier state.
    Counter,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Fault::Outside { byte, size } => return write!(f, "it may reach byte {byte} of memory that has {size}"),
            Fault::Unbounded => "the offset needs a test against a lower and an upper bound",
            Fault::OutsideFrame => "it may reach outside the stack frame",
            Fault::Unchecked => "no comparison of this pointer with the packet's end covers these bytes",
            Fault::UnboundedSize => "the size needs a test against a lower and an upper bound",
            Fault::Empty => "the size may be zero",
            Fault::Null => "the pointer may be null",
            Fault::NoPointer => "the address is a plain number, or points into a packet that a helper may have moved",
            Fault::Arithmetic => "this arithmetic is not allowed on such a pointer",
            Fault::MovedContext => "a context may be accessed only at a constant offset from its start",
            Fault::Endless | Fault::Counter => "it cannot see that the loop ends",
        })
    }
}

#[derive(Clone, Copy)]
pub(super) struct Objection {
    pub fault: Fault,
    pub is_sure: bool,
    /// Whether it is to what a static function does when it is called here.
    pub is_in_callee: bool,
}

impl fmt::Display for Objection {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let what = if self.is_in_callee { "an access in the function that this calls" } else { "this" };
        write!(f, "the verifier will probably refuse {what}: {}", self.fault)
    }
}

/// A sum, a loop's test, or a call with the position of an argument.
pub(super) type Reader = (Value, Option<usize>);

/// What one kernel has against a function, by the IR instructions that the code was made for.
#[derive(Default)]
pub(super) struct Verdict {
    pub objections: BTreeMap<Value, Objection>,
    /// The readers of the variables that led to those, with what was known of each.
    pub suspects: BTreeMap<Reader, Number>,
}

impl Verdict {
    fn object(&mut self, source: Value, new: Objection) {
        let objection = self.objections.entry(source).or_insert(new);
        if new.is_sure && !objection.is_sure {
            *objection = new;
        }
    }

    pub fn sure(&self) -> impl Iterator<Item = (&Value, &Objection)> {
        self.objections.iter().filter(|(_, objection)| objection.is_sure)
    }
}

/// The verdicts of an old kernel and of a new one, which is asked only if the old one is sure of an objection.
pub(super) fn judge(function: &Function, program: &Program, module: &Module, places: &Places) -> [Verdict; 2] {
    let objects = objects::Objects::new(module, places);
    let ask = |kernel| {
        let mut findings = machine::Findings::default();
        let mut machine = machine::Machine {
            function,
            program,
            objects: &objects,
            kernel,
            findings: &mut findings,
            caller: None,
            source: program.steps[0].source,
            is_silent: false,
            lowest_escaped: 0,
        };
        walk::Walk::run(&mut machine, objects.entry(function));
        findings.verdict
    };
    let old = ask(Kernel::Old);
    let new = if old.sure().next().is_some() { ask(Kernel::New) } else { Verdict::default() };
    [old, new]
}
