//! Which instructions may become one, as far as the verifier is concerned.
//!
//! The kernel rewrites an access by the kind of its pointer, and some calls by their map, their callback or the types of
//! their arguments. It keeps one such note for each instruction, whatever path it came by. So two paths may share an
//! instruction only if they use it alike, and that is known from the values that its operands are made of.

use fxhash::FxHashMap;
use smallvec::SmallVec;

use super::data::plain_section;
use super::passes::addresses::split;
use super::table::row;
use crate::ir::{Function, Module, Op, Value};

/// `bpf_map_lookup_elem`, which is specialized for its map alone.
pub(super) const LOOKUP: u64 = 1;
/// The other helpers that are specialized for a call site: tail call, for each element, timer callback, find area,
/// loop, pointer exchange, and user ring buffer.
const SPECIALIZED_HELPERS: [u64; 7] = [12, 164, 170, 180, 181, 194, 209];
/// How many additions and copies are looked through.
const LONGEST_CHAIN: usize = 8;

/// Equal for instructions that are used alike. The default is for those of which the verifier notes nothing.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub(super) struct Usage(u32);

/// Values, each with an offset.
type Operands = SmallVec<[(Value, i64); 2]>;

#[derive(Default)]
pub(super) struct Usages(FxHashMap<Operands, Usage>);

impl Usages {
    /// For an access that was selected for `source`.
    pub fn of_access(&mut self, function: &Function, module: &Module, source: Value) -> Usage {
        let address = if function[source].op.access().is_some() { function[source].args[0] } else { source };
        let above = |&value: &Value| {
            matches!(function[value].op, Op::PtrAdd | Op::Machine(row::MOV64)).then(|| function[value].args[0])
        };
        let root = std::iter::successors(Some(address), above).take(LONGEST_CHAIN).last().unwrap_or(address);
        match function[root].op {
            Op::Slot(_) => Usage::default(),
            Op::Symbol(symbol) if plain_section(&module.symbols[symbol]).is_some() => Usage::default(),
            _ => self.number([(root, 0)].into_iter().collect()),
        }
    }

    pub fn of_call(&mut self, function: &Function, module: &Module, call: Value) -> Usage {
        if function.must_stay_apart(call) {
            // No other call has this one for an operand.
            return self.number([(call, 0)].into_iter().collect());
        }
        let Some((&callee, args)) = function[call].args.split_last() else { return Usage::default() };
        let callee = if function[callee].op == Op::IntToPtr { function[callee].args[0] } else { callee };
        let noted = match function[callee].op {
            Op::Const(LOOKUP) => 1,
            Op::Const(helper) if !SPECIALIZED_HELPERS.contains(&helper) => return Usage::default(),
            Op::Symbol(symbol) if module.symbols[symbol].is_defined() => return Usage::default(),
            _ => args.len(),
        };
        let original =
            |&arg: &Value| if function[arg].op == Op::Machine(row::MOV64) { function[arg].args[0] } else { arg };
        self.number(args.iter().take(noted).map(|arg| split(function, original(arg))).collect())
    }

    fn number(&mut self, operands: Operands) -> Usage {
        let next = Usage(self.0.len() as u32 + 1);
        *self.0.entry(operands).or_insert(next)
    }
}
