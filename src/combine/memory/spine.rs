//! Choosing each block's spine, the stores that lead from its first state to its last.
//!
//! This comes after the loads are settled, since a store is needed or held in place only by loads that are left. Here
//! accesses only ever sink, each no further than the first effect that hangs on it, so the moves cannot cross.

use super::Memory;
use super::dead::prune;
use super::merge::merge;
use super::unread::drop_dead_across_blocks;
use crate::analysis::{Address, Object, Tags};
use crate::combine::program::Program;
use crate::dag::ChainBuilder;
use crate::ir::{Block, Function, Op, Value};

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
        changed |= !program.target.has_verifier && drop_dead_across_blocks(program, memory, block);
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

/// What a store must have in common with its neighbour to become one with it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Constant,
    /// A load, or what may be a piece of another value.
    Part,
    Whole,
}

#[derive(Clone, Copy)]
struct Stored {
    address: Address,
    size: u32,
    source: Source,
}

impl Stored {
    fn of(function: &Function, store: Value) -> Stored {
        let args = &function[store].args;
        let value = &function[args[1]];
        let source = match value.op {
            Op::Const(_) | Op::Bytes(_) => Source::Constant,
            _ if value.ty.is_vector() => Source::Part,
            Op::Load(_) | Op::Trunc | Op::LShr | Op::AShr | Op::ZExt | Op::SExt | Op::Bitcast | Op::ExtractLane => {
                Source::Part
            }
            _ => Source::Whole,
        };
        Stored { address: Address::of(function, args[0]), size: value.ty.bytes(), source }
    }

    /// Whether one of the two may overwrite the other, or both may merge.
    fn meets(&self, other: &Stored) -> bool {
        let Some(ahead) = other.address.after(self.address) else { return false };
        if ahead != self.size.into() && ahead != -i64::from(other.size) {
            return ahead < self.size.into() && ahead > -i64::from(other.size);
        }
        match (self.source, other.source) {
            (Source::Constant, Source::Constant) | (Source::Part, Source::Part) => true,
            (Source::Whole, Source::Whole) => false,
            _ => self.size + other.size <= 8,
        }
    }
}

/// Whether the block has two stores that meet, or one to a slot that may never be read again. Chains take long to build.
fn has_stores_to_choose(program: &mut Program, memory: &mut Memory, block: Block) -> bool {
    const MAX_COMPARED: usize = 24;
    let function = &*program.function;
    let mut seen = smallvec::SmallVec::<[Stored; MAX_COMPARED]>::new();
    let mut writes_slot = false;
    for &value in &function.blocks[block].insts {
        match function[value].op {
            Op::Store(_) | Op::MaskedStore(_) => {
                let stored = Stored::of(function, value);
                if seen.len() == MAX_COMPARED || seen.iter().any(|earlier| earlier.meets(&stored)) {
                    return true;
                }
                seen.push(stored);
                if let Object::Slot(slot) = memory.aliasing.object(function, function[value].args[0]) {
                    if !memory.aliasing.is_read(slot) {
                        return true;
                    }
                    writes_slot = true;
                }
            }
            Op::LifetimeEnd(_) | Op::Return if writes_slot => return true,
            _ => {}
        }
    }
    false
}
