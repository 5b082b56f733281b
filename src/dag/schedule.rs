//! The scheduler. The input's order is usually good, so it changes only where that frees a register or lets the
//! selector fold a load: a value with one use sinks to just before it, unless more operands would then live longer.
//!
//! Nothing passes a barrier, writes never move, and a load stops at the first effect that hangs on it.

use super::{Aliasing, Chains, Checker, Effect, floats};
use crate::ir::{AccessFlags, Arena, Block, Function, Op, Value};

const NONE: u32 = u32::MAX;
/// How deep a tree of operands is examined to see what would sink along.
const MAX_DEPTH: u32 = 3;

#[derive(Clone, Copy)]
struct Life {
    block: Block,
    /// Its place in the block; `NONE` for a parameter or leaf.
    index: u32,
    uses: u32,
    /// Its last user in its own block.
    user: u32,
    used_elsewhere: bool,
    /// The block that was last seen to use it, and the last place there, once its users have been scheduled.
    needed: (Block, u32),
}

struct Scheduler<'a, 'm> {
    function: &'a Function,
    aliasing: &'a mut Aliasing<'m>,
    checker: &'a mut Checker,
    lives: Arena<Value, Life>,
    block: Block,
    /// For each instruction, the one that stays in place and before which it now stands.
    anchors: Vec<u32>,
    /// For each, the place of the next barrier or the terminator, and how many writes and effects precede it.
    stops: Vec<u32>,
    counts: Vec<(u32, u32)>,
    /// These are filled only if a load wants to pass a write.
    effects: Vec<(Value, Effect)>,
    chains: Chains,
}

/// Reorders each block. `permit` is asked before each move.
pub(crate) fn schedule(
    function: &mut Function,
    aliasing: &mut Aliasing,
    checker: &mut Checker,
    mut permit: impl FnMut() -> bool,
) {
    let mut scheduler = Scheduler {
        function,
        aliasing,
        checker,
        lives: lives(function),
        block: Function::ENTRY,
        anchors: Vec::new(),
        stops: Vec::new(),
        counts: Vec::new(),
        effects: Vec::new(),
        chains: Chains::new(),
    };
    let mut orders = Vec::new();
    for block in function.blocks.keys().filter(|&block| function.blocks[block].insts.len() > 2) {
        if scheduler.sink(block, &mut permit) {
            orders.push((block, scheduler.order()));
        }
    }
    orders.into_iter().for_each(|(block, insts)| function.blocks[block].insts = insts);
}

fn lives(function: &Function) -> Arena<Value, Life> {
    let nowhere = Block(NONE);
    let unused = Life { block: nowhere, index: NONE, uses: 0, user: NONE, used_elsewhere: false, needed: (nowhere, 0) };
    let mut lives = Arena::filled(function.insts.len(), unused);
    for (block, data) in function.blocks.iter() {
        data.params.iter().for_each(|&param| lives[param].block = block);
        for (index, &value) in (0..).zip(&data.insts) {
            (lives[value].block, lives[value].index) = (block, index);
            let edges = if index as usize + 1 == data.insts.len() { &data.edges[..] } else { &[] };
            for &arg in function[value].args.iter().chain(edges.iter().flat_map(|edge| &edge.args)) {
                let life: &mut Life = &mut lives[arg];
                life.uses += 1;
                life.user = index;
                life.used_elsewhere |= life.block != block;
            }
        }
    }
    lives
}

impl Scheduler<'_, '_> {
    /// Chooses each instruction's anchor, from the last to the first. Tells whether any has moved.
    fn sink(&mut self, block: Block, permit: &mut impl FnMut() -> bool) -> bool {
        let (function, data) = (self.function, &self.function.blocks[block]);
        self.survey(block);
        let last = data.insts.len() as u32 - 1;
        data.edges.iter().flat_map(|edge| &edge.args).for_each(|&arg| self.lives[arg].needed = (block, last));
        let (mut moved, mut next_fixed) = (false, last);
        for (index, &value) in data.insts.iter().enumerate().rev() {
            if self.is_movable(value) {
                let target = self.anchors[self.lives[value].user as usize];
                if target == next_fixed {
                    self.anchors[index] = target;
                } else if self
                    .held(value, target, 0)
                    .is_some_and(|held| held <= u32::from(self.helps_folding(value, 0)))
                    && self.is_in_order(value, target)
                    && permit()
                {
                    self.anchors[index] = target;
                    moved = true;
                }
            }
            let anchor = self.anchors[index];
            if anchor == index as u32 {
                next_fixed = anchor;
            }
            for &arg in &function[value].args {
                let needed = &mut self.lives[arg].needed;
                *needed = (block, if needed.0 == block { needed.1.max(anchor) } else { anchor });
            }
        }
        moved
    }

    fn survey(&mut self, block: Block) {
        let insts = &self.function.blocks[block].insts;
        self.block = block;
        self.effects.clear();
        self.anchors.clear();
        self.anchors.extend(0..insts.len() as u32);
        self.stops.clear();
        self.counts.clear();
        let (mut writes, mut effects) = (0, 0);
        for (index, &value) in insts.iter().enumerate() {
            self.counts.push((writes, effects));
            match self.function[value].op {
                Op::Load(access) | Op::MaskedLoad(access) if access.is_simple() => effects += 1,
                Op::Store(access) | Op::MaskedStore(access) if access.is_simple() => {
                    (writes, effects) = (writes + 1, effects + 1);
                }
                Op::LifetimeStart(_) | Op::LifetimeEnd(_) => (writes, effects) = (writes + 1, effects + 1),
                op if op.has_effect() => {
                    effects += 1;
                    self.stops.resize(index + 1, index as u32);
                }
                _ => {}
            }
        }
    }

    fn is_movable(&self, value: Value) -> bool {
        let life = &self.lives[value];
        (life.uses == 1 && life.block == self.block && !life.used_elsewhere)
            && match self.function[value].op {
                Op::Load(access) => access.is_simple() && !access.flags.contains(AccessFlags::PINNED),
                op => !op.may_trap() && floats(self.function, value),
            }
    }

    /// Whether a load would come along with this value.
    fn helps_folding(&self, value: Value, depth: u32) -> bool {
        let inst = &self.function[value];
        let through = |&arg: &Value| self.is_movable(arg) && self.helps_folding(arg, depth + 1);
        matches!(inst.op, Op::Load(_)) || (depth < MAX_DEPTH && inst.args.iter().any(through))
    }

    /// How many registers would be held for a value until `target`, were it computed there. None if it cannot be.
    fn held(&mut self, value: Value, target: u32, depth: u32) -> Option<u32> {
        let (function, index) = (self.function, self.lives[value].index as usize);
        if target > self.stops[index] {
            return None;
        }
        if let Some((from, to)) = self.passes_writes(value, target)
            && (self.chains.first_user(from as u32) as usize) < to
        {
            return None;
        }
        let mut held = 0;
        for &arg in function[value].args.iter().filter(|&&arg| !function[arg].op.is_leaf()) {
            held += if depth < MAX_DEPTH && self.is_movable(arg) {
                self.held(arg, target, depth + 1).map_or(1, |held| held.min(1))
            } else {
                u32::from(!self.lives_until(arg, target))
            };
        }
        Some(held)
    }

    /// A value that is used in other blocks than this one is taken to outlive it.
    fn lives_until(&self, value: Value, target: u32) -> bool {
        let life = &self.lives[value];
        (life.needed.0 == self.block && life.needed.1 >= target) || (life.used_elsewhere && life.uses > 1)
    }

    /// For a load with a write before its target, the two places among the block's effects.
    fn passes_writes(&mut self, value: Value, target: u32) -> Option<(usize, usize)> {
        let (from, to) = (self.counts[self.lives[value].index as usize], self.counts[target as usize]);
        if from.0 == to.0 || !matches!(self.function[value].op, Op::Load(_)) {
            return None;
        }
        if self.effects.is_empty() {
            self.chains.start_block();
            for &value in &self.function.blocks[self.block].insts {
                if let Some(effect) = self.aliasing.effect(self.function, value) {
                    self.chains.push(self.aliasing, &effect);
                    self.effects.push((value, effect));
                }
            }
        }
        Some((from.1 as usize, to.1 as usize))
    }

    fn is_in_order(&mut self, value: Value, target: u32) -> bool {
        let Some(places) = self.passes_writes(value, target) else { return true };
        self.checker.allows_sinking(self.function, self.aliasing, &self.effects, places)
    }

    /// The block with each instruction before its anchor. Those with one anchor keep their order.
    fn order(&self) -> Vec<Value> {
        let mut insts = self.function.blocks[self.block].insts.clone();
        insts.sort_by_key(|&value| self.anchors[self.lives[value].index as usize]);
        insts
    }
}
