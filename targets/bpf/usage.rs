//! Which instructions may become one, as far as the verifier is concerned.
//!
//! The kernel rewrites an access by the kind of its pointer, and some calls by their map, their callback or the types of
//! their arguments. It keeps one such note for each instruction, whatever path it came by. So two paths may share an
//! instruction only if they use it alike, and that is known from the values that its operands are made of.

use super::data::plain_section;
use super::passes::addresses::split;
use super::prototypes::{LOOKUP, WITH_CALLBACK};
use super::table::{TABLES, row};
use crate::ir::{Function, Module, Op, Value};
use crate::machine::{Inst, Usage, row as shared};

/// A lookup is specialized for its map alone. Beside those with a callback, these are specialized for all of a call
/// site: tail call, timer callback and pointer exchange.
const SPECIALIZED_HELPERS: [u64; 3] = [12, 170, 194];
/// How many additions and copies are looked through.
const LONGEST_CHAIN: usize = 8;

/// Equal for instructions that are used alike, and empty for those of which the verifier notes nothing.
pub(super) fn of(inst: &Inst, function: &Function, module: &Module) -> Usage {
    match inst.row {
        row::CALL | row::CALL_HELPER => of_call(function, module, inst.source),
        shared::SPILL | shared::RELOAD => Usage::new(),
        row if inst.accesses_memory(&TABLES.rows[usize::from(row)]) => of_access(function, module, inst.source),
        _ => Usage::new(),
    }
}

/// For an access that was selected for `source`.
fn of_access(function: &Function, module: &Module, source: Value) -> Usage {
    let address = if function[source].op.access().is_some() { function[source].args[0] } else { source };
    let above = |&value: &Value| {
        matches!(function[value].op, Op::PtrAdd | Op::Machine(row::MOV64)).then(|| function[value].args[0])
    };
    let root = std::iter::successors(Some(address), above).take(LONGEST_CHAIN).last().unwrap_or(address);
    match function[root].op {
        Op::Slot(_) => Usage::new(),
        Op::Symbol(symbol) if plain_section(&module.symbols[symbol]).is_some() => Usage::new(),
        _ => vec![(root, 0)],
    }
}

fn of_call(function: &Function, module: &Module, call: Value) -> Usage {
    let Some((&callee, args)) = function[call].args.split_last() else { return Usage::new() };
    let callee = super::prototypes::uncast(function, callee);
    let noted = match function[callee].op {
        Op::Const(LOOKUP) => 1,
        Op::Const(helper) if !SPECIALIZED_HELPERS.contains(&helper) && !WITH_CALLBACK.contains(&helper) => 0,
        Op::Symbol(symbol) if module.symbols[symbol].is_defined() => 0,
        _ => args.len(),
    };
    let original = |&arg: &Value| if function[arg].op == Op::Machine(row::MOV64) { function[arg].args[0] } else { arg };
    args.iter().take(noted).map(|arg| split(function, original(arg))).collect()
}
