//! The token chains of a finished function, as the scheduler and the selector read them.
//!
//! By then no write moves any more. So all that matters of a chain is how far it lets a load go: up to the first effect
//! that hangs on the load's token.

use crate::ir::{Arena, Function, Op, Value};

#[derive(Default)]
pub(crate) struct Chains(Arena<Value, Value>);

impl Chains {
    /// Hangs on each load the next instruction that may write anything, or else the terminator. On one that is meant
    /// to fault hangs any effect, except a load whose fault nobody could tell from its own.
    pub fn in_source_order(function: &Function) -> Chains {
        let mut first_users = Arena::filled(function.insts.len(), Value(0));
        for block in function.blocks.keys() {
            let mut next_write = function.terminator(block);
            let mut next_effect = next_write;
            for &value in function.blocks[block].insts.iter().rev() {
                let op = function[value].op;
                if orders_loads(op) {
                    next_write = value;
                }
                first_users[value] = if !is_faulting_load(op) {
                    next_write
                } else if is_faulting_load(function[next_effect].op) && function.fault_alike(value, next_effect) {
                    first_users[next_effect]
                } else {
                    next_effect
                };
                if op.has_effect() {
                    next_effect = value;
                }
            }
        }
        Chains(first_users)
    }

    /// The first instruction of its block that must stay behind a load. The load may be done there at the latest.
    pub fn first_user(&self, load: Value) -> Value {
        self.0[load]
    }

    /// Takes a load off the chains of the writes before `first_user`, which are known not to alias it.
    pub(super) fn relax(&mut self, load: Value, first_user: Value) {
        self.0[load] = first_user;
    }
}

fn is_faulting_load(op: Op) -> bool {
    matches!(op, Op::Load(access) if access.only_faults())
}

/// A plain load may pass a volatile or atomic one, even one that acquires: that only holds back what follows it.
fn orders_loads(op: Op) -> bool {
    op.has_effect() && !matches!(op, Op::Load(_))
}
