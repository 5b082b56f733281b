//! A store at the end of its block is dead if every path from there overwrites it, or ends its slot's life, unread.

use smallvec::SmallVec;

use super::Memory;
use super::dead::drop_store;
use crate::analysis::{Effect, Location, Object};
use crate::combine::ledger::STORE_DEAD_ON_ALL_PATHS;
use crate::combine::program::Program;
use crate::ir::{Block, Function, Op, Value};

/// How many of a block's last stores are asked about, and how many instructions are searched for each.
const MAX_STORES: usize = 6;
const MAX_STEPS: usize = 64;

/// Tells whether a store has gone.
pub(super) fn drop_dead_across_blocks(program: &mut Program, memory: &mut Memory, block: Block) -> bool {
    let data = &program.function.blocks[block];
    if data.edges.is_empty() {
        return false;
    }
    let mut places = SmallVec::<[usize; MAX_STORES]>::new();
    for (index, &value) in data.insts.iter().enumerate().rev() {
        match program.function[value].op {
            Op::Store(_) if places.len() < MAX_STORES => places.push(index),
            Op::Store(_) | Op::Call(_) | Op::Invoke(_) | Op::AsmGoto(_) => break,
            _ => {}
        }
    }
    let mut changed = false;
    for index in places {
        let store = program.function.blocks[block].insts[index];
        if is_promising(program.function, block, store)
            && let Some(location) = memory.aliasing.plain_location(program.function, store)
            && is_dead(program, memory, &location, (block, index + 1), &mut MAX_STEPS.clone())
        {
            changed |= drop_store(program, store, STORE_DEAD_ON_ALL_PATHS);
        }
    }
    changed
}

/// Few stores are dead. So the search is only for one to a slot, or to an address that each next block stores to.
fn is_promising(function: &Function, block: Block, store: Value) -> bool {
    let address = function[store].args[0];
    let base = if function[address].op == Op::PtrAdd { function[address].args[0] } else { address };
    let is_again = |&later: &Value| matches!(function[later].op, Op::Store(_)) && function[later].args[0] == address;
    matches!(function[base].op, Op::Slot(_))
        || function.successors(block).all(|to| function.blocks[to].insts.iter().take(MAX_STEPS).any(is_again))
}

fn is_dead(
    program: &Program,
    memory: &mut Memory,
    location: &Location,
    (block, start): (Block, usize),
    steps: &mut usize,
) -> bool {
    let function = &*program.function;
    let rest = &function.blocks[block].insts[start..];
    let Some(left) = steps.checked_sub(rest.len()) else { return false };
    *steps = left;
    for &value in rest {
        match (function[value].op, memory.aliasing.effect(function, value)) {
            (Op::Return, _) => return matches!(location.object, Object::Slot(_)),
            (Op::LifetimeEnd(slot), _) if location.object == Object::Slot(slot) => return true,
            (Op::Store(_), Some(Effect::Write(later))) if later.holds(location.address, location.size).is_some() => {
                return true;
            }
            (_, None | Some(Effect::Write(_))) => {}
            (_, Some(effect)) if memory.aliasing.conflict(&effect, &Effect::Write(*location)) => return false,
            _ => {}
        }
    }
    // On another trip of a loop, the same address may mean other bytes.
    let mut is_dead_in =
        |to| program.cfg.rank(to) > program.cfg.rank(block) && is_dead(program, memory, location, (to, 0), steps);
    function.successors(block).len() > 0 && function.successors(block).all(&mut is_dead_in)
}
