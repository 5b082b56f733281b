//! Stores that nothing can observe: `store(store(s, p, a), p, b) = store(s, p, b)` where no load is left on the state
//! between, and stores to a slot that is not read again. Also a constant that is stored into a wider one.

use super::bytes::{Depth, as_constant, trace};
use super::{Memory, is_plain};
use crate::analysis::{Effect, Location, Object, Tags};
use crate::combine::ledger::{FOLD_INTO_CONSTANT, STORE_NEVER_READ, STORE_OVERWRITTEN};
use crate::combine::program::Program;
use crate::dag::{ChainBuilder, EffectId};
use crate::ir::{Block, Op, Value};

/// Builds a block's chains, and takes out the stores that it does not need. Tells whether there were any.
pub(super) fn prune(program: &mut Program, memory: &mut Memory, block: Block, chains: &mut ChainBuilder) -> bool {
    chains.start_block();
    // For each effect, how many of its bytes have been overwritten unseen.
    let mut overwritten: Vec<u32> = Vec::new();
    let mut changed = false;
    for index in 0..program.function.blocks[block].insts.len() {
        let value = program.function.blocks[block].insts[index];
        let Some(effect) = memory.aliasing.effect(program.function, value) else { continue };
        if let Effect::Write(location) = &effect
            && location.size != 0
        {
            let writers = chains.writers(location);
            if fold_into_constant(program, memory, value, location, &writers, chains) {
                changed = true;
                continue;
            }
            // An earlier store is dead once all its bytes are overwritten, by one store or several, with no read since
            // it.
            for run in writers.chunk_by(|a, b| a == b) {
                let (earlier, Effect::Write(at)) = &chains.effects[run[0] as usize] else { continue };
                let is_unseen = chains.last_read(&mut memory.aliasing, at).is_none_or(|read| read < run[0]);
                if is_unseen && overwrites(program, value, location, *earlier, at) {
                    overwritten[run[0] as usize] += run.len() as u32;
                    changed |=
                        overwritten[run[0] as usize] == at.size && drop_store(program, *earlier, STORE_OVERWRITTEN);
                }
            }
        }
        chains.push(&mut memory.aliasing, value, &effect);
        overwritten.push(0);
    }
    changed | drop_unread(program, memory, block, chains)
}

/// Whether a store is sure to write those of another's bytes that its location has.
fn overwrites(program: &Program, later: Value, location: &Location, earlier: Value, at: &Location) -> bool {
    let later = &program.function[later];
    let earlier = &program.function[earlier];
    match (later.op, earlier.op) {
        (Op::MaskedStore(_), Op::MaskedStore(_)) => {
            later.args[2] == earlier.args[2] && location.address == at.address && location.size == at.size
        }
        (op, _) => matches!(op, Op::Store(_)),
    }
}

pub(super) fn drop_store(program: &mut Program, store: Value, name: &'static str) -> bool {
    let inst = &mut program.function[store];
    let goes = matches!(inst.op, Op::Store(access) | Op::MaskedStore(access) if is_plain(access))
        && program.graph.ledger.apply(name, inst.origin);
    if goes {
        inst.op = Op::Undef;
        inst.args = Default::default();
    }
    goes
}

/// Drops the stores to slots that nothing reads at all, or before the slot's life ends.
fn drop_unread(program: &mut Program, memory: &mut Memory, block: Block, chains: &ChainBuilder) -> bool {
    let returns = program.function[program.function.terminator(block)].op == Op::Return;
    let mut changed = false;
    for (id, (store, effect)) in (0..).zip(&chains.effects) {
        let Effect::Write(Location { object: Object::Slot(slot), .. }) = *effect else { continue };
        let is_last = match chains.effects.get(chains.first_user(id) as usize) {
            Some(&(user, _)) => program.function[user].op == Op::LifetimeEnd(slot),
            None => returns,
        };
        if is_last || !memory.aliasing.is_read(slot) {
            changed |= drop_store(program, *store, STORE_NEVER_READ);
        }
    }
    changed
}

/// Writes a constant's bytes into the wider constant that was just stored round them. Tells whether it did.
fn fold_into_constant(
    program: &mut Program,
    memory: &mut Memory,
    store: Value,
    location: &Location,
    writers: &[EffectId],
    chains: &ChainBuilder,
) -> bool {
    let Some(&id) = writers.first() else { return false };
    if writers.len() != location.size as usize {
        return false;
    }
    let (wide, Effect::Write(outer)) = chains.effects[id as usize] else { return false };
    let constant_of = |store: Value, location| {
        let inst = Some(&program.function[store]).filter(|inst| matches!(inst.op, Op::Store(_)))?;
        let ty = program.function.as_const(inst.args[1]).map(|_| program.function[inst.args[1]].ty)?;
        let is_fit = program.target.has_bytes(ty) && program.target.may_reshape(location, ty);
        is_fit.then(|| (ty, program.target.in_memory_order(trace(program, inst.args[1], Depth::Pieces))))
    };
    let (Some((_, inner)), Some((ty, mut bytes))) = (constant_of(store, location), constant_of(wide, &outer)) else {
        return false;
    };
    let Some(start) = outer.holds(location.address, location.size) else {
        return false;
    };
    if location.size >= outer.size {
        return false;
    }
    // The narrow store moves up, and the wide one's tags come to stand for both.
    let mut piece = *location;
    piece.tags = outer.tags;
    let is_free = (outer.tags == Tags::NONE || outer.tags == location.tags)
        && chains.last_write(&mut memory.aliasing, &piece) == Some(id)
        && chains.last_read(&mut memory.aliasing, &piece).is_none_or(|read| read < id);
    bytes[start as usize..][..inner.len()].copy_from_slice(&inner);
    let Some(bits) = as_constant(&program.target.in_memory_order(bytes)) else { return false };
    if !is_free {
        return false;
    }
    let dropped = drop_store(program, store, FOLD_INTO_CONSTANT);
    if dropped {
        let constant = program.function.constant_from_bytes(ty, &bits);
        program.function[wide].args[1] = program.adopt(constant);
    }
    dropped
}
