//! Choosing each block's spine, the stores that lead from its first state to its last.
//!
//! This comes after the loads are settled, since a store is needed or held in place only by loads that are left. Here
//! accesses only ever sink, each no further than the first effect that hangs on it, so the moves cannot cross.

use super::Memory;
use super::dead::prune;
use super::merge::merge;
use super::unread::drop_dead_across_blocks;
use crate::analysis::{Object, Tags};
use crate::combine::program::Program;
use crate::dag::ChainBuilder;
use crate::ir::{Block, Op};

pub(in crate::combine) fn choose_stores(program: &mut Program, memory: &mut Memory) {
    if memory.tags_are_stale {
        forget_tags(program);
    }
    // Forwarding may have taken away the last load from a slot, or the last copy of its address.
    if program.has_news || memory.tags_are_stale {
        memory.aliasing.survey(program.function);
    }
    let mut chains = ChainBuilder::new();
    let mut changed = false;
    let mut is_ready = false;
    for block in program.function.blocks.keys() {
        // A verifier may insist that the stack is written on paths which never read it.
        changed |= !program.target.policy.has_verifier() && drop_dead_across_blocks(program, memory, block);
        if !has_stores_to_choose(program, memory, block) {
            continue;
        }
        if prune(program, memory, block, &mut chains) {
            changed = true;
            // The stores that have gone hold nothing back any more.
            chains.build(&mut memory.aliasing, program.function, block);
        }
        changed |= merge(program, memory, &chains, &mut is_ready);
    }
    if changed {
        program.commit();
    }
}

/// A store that changed nothing may still have changed the type of its bytes, which ordered the accesses round it.
fn forget_tags(program: &mut Program) {
    for inst in &mut program.function.insts.items {
        if let Op::Load(access) | Op::Store(access) | Op::MaskedLoad(access) | Op::MaskedStore(access) = &mut inst.op {
            *access = Tags::NONE.restrict(*access);
        }
    }
}

/// Whether the block has a store to a slot, or two stores at a known distance.
fn has_stores_to_choose(program: &mut Program, memory: &mut Memory, block: Block) -> bool {
    const MAX_COMPARED: usize = 8;
    let mut seen = smallvec::SmallVec::<[_; MAX_COMPARED]>::new();
    for &value in &program.function.blocks[block].insts {
        if matches!(program.function[value].op, Op::Store(_) | Op::MaskedStore(_)) {
            let location = memory.aliasing.location(program.function, value);
            let base_index = location.address.base_index;
            if matches!(location.object, Object::Slot(_)) || seen.contains(&base_index) || seen.len() == MAX_COMPARED {
                return true;
            }
            seen.push(base_index);
        }
    }
    false
}
