//! The scheduler. The input's order is usually good, so a value only ever sinks, and only where that pays: first to a
//! later block (`sink.rs`), and then within its block, to just before its first use.
//!
//! Within a block, a value sinks if that frees a register, saves a copy or lets the selector fold a load. Writes never
//! move, and a load stops at the first effect that hangs on it. The chains start in source order. Only where a load
//! would gain by passing a write are better ones found for its block, and the selector gets those too.

use super::{ChainBuilder, Chains, Checker, sink};
use crate::analysis::{Aliasing, Verdicts, floats};
use crate::ir::{AccessFlags, Arena, Attributes, Block, Function, Module, Op, Type, Value};
use crate::{Context, Result};

const NONE: u32 = u32::MAX;
/// How deep a tree of operands is examined to see what would sink along. No pattern folds a load from further down.
const MAX_DEPTH: u32 = 3;

/// Puts the function in its last order, and gives the chains that hold in it.
pub(crate) fn schedule(function: &mut Function, cx: &mut Context) -> Result<Chains> {
    // Safepoints are in place by now, so no reference may come to live across another. And past a call that returns
    // twice, a value would be computed twice, from operands that may have changed in between.
    let passes_calls = !function.attributes.contains(Attributes::GC) && !function.calls_returns_twice();
    if function.blocks.len() > 1 {
        sink::across_blocks(function, passes_calls && cx.target.moves_code());
    }
    let mut chains = Chains::in_source_order(function);
    let mut checker = Checker::new(function, cx.options);
    let orders = cx.with_scratch(|cx, verdicts: &mut Verdicts| {
        let mut scheduler = Scheduler {
            function,
            passes_calls,
            lives: lives(function),
            chains: &mut chains,
            block: Function::ENTRY,
            places: Vec::new(),
            better: BetterChains {
                module: cx.module,
                verdicts: Some(verdicts),
                aliasing: None,
                builder: ChainBuilder::new(),
                ids: Vec::new(),
            },
            checker: &mut checker,
        };
        let blocks = function.blocks.keys().filter(|&block| function.blocks[block].insts.len() > 2);
        blocks.filter_map(|block| Some((block, scheduler.order(block)?))).collect::<Vec<_>>()
    });
    orders.into_iter().for_each(|(block, insts)| function.blocks[block].insts = insts);
    checker.finish(&mut cx.report)?;
    Ok(chains)
}

/// What an instruction may do to the order of its block.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// These two may sink.
    Floating,
    Load,
    /// It stays, and holds nothing back.
    Fixed,
    /// It may write memory.
    Write,
    /// A volatile or atomic load.
    OrderedLoad,
    /// A call, a fence, a terminator or the like.
    Barrier,
}

impl Kind {
    fn of(function: &Function, value: Value) -> Kind {
        match function[value].op {
            Op::Load(access) if access.is_simple() && !access.flags.contains(AccessFlags::PINNED) => Kind::Load,
            Op::Load(access) if access.is_simple() || access.only_faults() => Kind::Fixed,
            Op::Load(_) => Kind::OrderedLoad,
            Op::Store(access) if access.is_simple() || access.only_faults() => Kind::Write,
            Op::MaskedStore(access) if access.is_simple() => Kind::Write,
            Op::LifetimeStart(_) | Op::LifetimeEnd(_) => Kind::Write,
            op if op.has_effect() => Kind::Barrier,
            op if !op.may_trap() && floats(function, value) => Kind::Floating,
            _ => Kind::Fixed,
        }
    }
}

/// Where a value is defined and used. Places are indices into its block as that was before it was scheduled.
#[derive(Clone, Copy)]
struct Life {
    kind: Kind,
    block: Block,
    /// `NONE` for a parameter or leaf.
    index: u32,
    uses: u32,
    /// Its last user.
    user: u32,
    is_used_elsewhere: bool,
    /// The block whose scheduled instructions were last seen to use it, and the first and last of their anchors.
    needed_in: Block,
    first_need: u32,
    last_need: u32,
}

fn lives(function: &Function) -> Arena<Value, Life> {
    let nowhere = Block(NONE);
    let unused = Life {
        kind: Kind::Fixed,
        block: nowhere,
        index: NONE,
        uses: 0,
        user: NONE,
        is_used_elsewhere: false,
        needed_in: nowhere,
        first_need: 0,
        last_need: 0,
    };
    let mut lives = Arena::filled(function.insts.len(), unused);
    for (block, data) in function.blocks.iter() {
        data.params.iter().for_each(|&param| lives[param].block = block);
        let note_uses = |lives: &mut Arena<Value, Life>, args: &[Value], user: u32| {
            for &arg in args {
                let life = &mut lives[arg];
                life.uses += 1;
                life.user = user;
                life.is_used_elsewhere |= life.block != block;
            }
        };
        for (index, &value) in (0..).zip(&data.insts) {
            let life = &mut lives[value];
            life.kind = Kind::of(function, value);
            life.block = block;
            life.index = index;
            note_uses(&mut lives, &function[value].args, index);
        }
        data.edges.iter().for_each(|edge| note_uses(&mut lives, &edge.args, data.insts.len() as u32 - 1));
    }
    lives
}

/// The chains of the current block by what may alias. Most blocks need none, and many functions no alias analysis.
struct BetterChains<'a> {
    module: &'a Module,
    verdicts: Option<&'a mut Verdicts>,
    aliasing: Option<Aliasing<'a>>,
    builder: ChainBuilder,
    /// For each instruction, the number of effects before it. Empty until the block is built.
    ids: Vec<u32>,
}

impl BetterChains<'_> {
    fn build(&mut self, function: &Function, block: Block) {
        if !self.ids.is_empty() {
            return;
        }
        if let Some(verdicts) = self.verdicts.take() {
            self.aliasing = Some(Aliasing::new(self.module, verdicts, function));
        }
        self.builder.build(self.aliasing.as_mut().expect("it has just been made"), function, block);
        let mut id = 0;
        for &value in &function.blocks[block].insts {
            self.ids.push(id);
            id += u32::from(self.builder.effects.get(id as usize).is_some_and(|&(next, _)| next == value));
        }
    }
}

struct Scheduler<'a, 'm> {
    function: &'a Function,
    passes_calls: bool,
    lives: Arena<Value, Life>,
    chains: &'a mut Chains,
    better: BetterChains<'m>,
    checker: &'a mut Checker,
    block: Block,
    places: Vec<Place>,
}

/// What lies ahead of an instruction in its block.
#[derive(Clone, Copy, Default)]
struct Place {
    /// The instruction that stays in place, and before which it now stands.
    anchor: u32,
    /// The next that may write memory, and the next call, fence or the like. The terminator counts as both.
    write: u32,
    barrier: u32,
}

impl Scheduler<'_, '_> {
    /// The block's new order, if it has one. Anchors are chosen from the last instruction to the first, so that a whole
    /// expression follows its root.
    fn order(&mut self, block: Block) -> Option<Vec<Value>> {
        let function = self.function;
        let data = &function.blocks[block];
        let last = data.insts.len() as u32 - 1;
        self.start_block(block);
        for edge in &data.edges {
            edge.args.iter().for_each(|&arg| self.note_need(arg, last));
        }
        let mut has_moved = false;
        let mut next_fixed = last;
        for (index, &value) in data.insts.iter().enumerate().rev() {
            let is_movable = self.is_movable(value);
            let is_early_update = self.is_early_update(value);
            if is_movable && self.lives[value].kind == Kind::Load {
                self.find_better_chain(value);
            }
            let life = &self.lives[value];
            let target = if life.needed_in == block { life.first_need } else { last };
            if (is_movable || is_early_update) && target == next_fixed {
                // It stays where it is, but its operands may now sink past what stands between.
                self.places[index].anchor = target;
            } else if is_early_update && (self.passes_calls || target <= self.places[index].barrier)
                || is_movable && self.pays(value, target)
            {
                self.places[index].anchor = target;
                has_moved = true;
            } else {
                next_fixed = index as u32;
            }
            let anchor = self.places[index].anchor;
            function[value].args.iter().for_each(|&arg| self.note_need(arg, anchor));
        }
        has_moved.then(|| {
            // The sort is stable, so those with one anchor keep their order, and each stays behind its operands.
            let mut insts = data.insts.clone();
            insts.sort_by_key(|&value| self.places[self.lives[value].index as usize].anchor);
            insts
        })
    }

    fn start_block(&mut self, block: Block) {
        let insts = &self.function.blocks[block].insts;
        self.block = block;
        self.better.ids.clear();
        self.places.resize(insts.len(), Place::default());
        let mut write = NONE;
        let mut barrier = NONE;
        for (index, (place, &value)) in self.places.iter_mut().zip(insts).enumerate().rev() {
            let anchor = index as u32;
            match self.lives[value].kind {
                Kind::Write => write = anchor,
                Kind::OrderedLoad => barrier = anchor,
                Kind::Barrier => (write, barrier) = (anchor, anchor),
                Kind::Floating | Kind::Load | Kind::Fixed => {}
            }
            *place = Place { anchor, write, barrier };
        }
    }

    #[inline]
    fn note_need(&mut self, value: Value, anchor: u32) {
        let life = &mut self.lives[value];
        let is_first = std::mem::replace(&mut life.needed_in, self.block) != self.block;
        life.first_need = if is_first { anchor } else { life.first_need.min(anchor) };
        life.last_need = if is_first { anchor } else { life.last_need.max(anchor) };
    }

    /// Whether a value has one use, in this block, and could be computed there.
    fn is_movable(&self, value: Value) -> bool {
        let life = &self.lives[value];
        life.uses == 1
            && life.block == self.block
            && !life.is_used_elsewhere
            && matches!(life.kind, Kind::Floating | Kind::Load)
    }

    /// Whether a value is an update, such as `x + 1`, of an integer that is still read further down. Past the last of
    /// those readers it can take that one's register without a copy, and on the way it holds no register more.
    fn is_early_update(&self, value: Value) -> bool {
        if self.lives[value].kind != Kind::Floating {
            return false;
        }
        let function = self.function;
        let inst = &function[value];
        let Some((&variable, rest)) = inst.args.split_first() else { return false };
        let is_word = |ty: Type| !ty.is_float() && !ty.is_vector();
        self.lives[variable].needed_in == self.block
            && self.lives[value].uses > 0
            && rest.iter().all(|&arg| function[arg].op.is_leaf())
            && is_word(inst.ty)
            && is_word(function[variable].ty)
    }

    /// Whether a value with one use can sink to `target`, and should. A load that may then fold is worth one register.
    fn pays(&mut self, value: Value, target: u32) -> bool {
        let is_load = matches!(self.function[value].op, Op::Load(_));
        (!is_load || target <= self.lives[self.chains.first_user(value)].index)
            && self.held(value, target, 0).is_some_and(|held| held <= u32::from(self.helps_folding(value, 0)))
    }

    /// Whether a load would come along with this value.
    fn helps_folding(&self, value: Value, depth: u32) -> bool {
        let inst = &self.function[value];
        let through = |&arg: &Value| self.is_movable(arg) && self.helps_folding(arg, depth + 1);
        matches!(inst.op, Op::Load(_)) || (depth < MAX_DEPTH && inst.args.iter().any(through))
    }

    /// How many registers would be held for a value until `target`, were it computed there. None if it cannot be.
    fn held(&mut self, value: Value, target: u32, depth: u32) -> Option<u32> {
        let function = self.function;
        // Its operands would have to outlive a call, and there are few registers that do.
        if target > self.places[self.lives[value].index as usize].barrier {
            return None;
        }
        if matches!(function[value].op, Op::Load(_)) && self.furthest(value, target) < target {
            return None;
        }
        let mut held = 0;
        for &arg in function[value].args.iter().filter(|&&arg| !function[arg].op.is_leaf()) {
            held += if depth < MAX_DEPTH && self.is_movable(arg) {
                // If the operand came along it would hold its own operands, and else it is held itself.
                match self.held(arg, target, depth + 1) {
                    // A vector operation would rather stay, and read the memory itself.
                    None if function[value].ty.is_vector() && matches!(function[arg].op, Op::Load(_)) => return None,
                    held => held.map_or(1, |held| held.min(1)),
                }
            } else {
                u32::from(!self.lives_until(arg, target))
            };
        }
        Some(held)
    }

    /// A value that is used in other blocks than this one is taken to outlive it.
    fn lives_until(&self, value: Value, target: u32) -> bool {
        let life = &self.lives[value];
        (life.needed_in == self.block && life.last_need >= target) || (life.is_used_elsewhere && life.uses > 1)
    }

    /// How far towards `target` a load can go before it meets what may write its bytes.
    fn furthest(&mut self, load: Value, target: u32) -> u32 {
        let index = self.lives[load].index as usize;
        let by_source = self.places[index].write;
        // Only a slot's load could pass a barrier, and to find that out seldom pays.
        if target <= by_source || by_source == self.places[index].barrier {
            return target.min(by_source);
        }
        self.better.build(self.function, self.block);
        let first_user = self.better.builder.first_user(self.better.ids[index]);
        let obstacle =
            self.better.builder.effects.get(first_user as usize).map_or(NONE, |&(user, _)| self.lives[user].index);
        obstacle.clamp(by_source, target)
    }

    /// Takes a load off the chains of the writes that cannot alias it, as far as an instruction that might fold it.
    fn find_better_chain(&mut self, load: Value) {
        let Place { write, barrier, .. } = self.places[self.lives[load].index as usize];
        if write == barrier {
            return;
        }
        let insts = &self.function.blocks[self.block].insts;
        let mut root = self.lives[load].user;
        for _ in 0..MAX_DEPTH {
            let user = insts[root as usize];
            if !self.is_movable(user) {
                break;
            }
            root = self.lives[user].user;
        }
        let furthest = self.furthest(load, self.places[root as usize].anchor);
        if furthest <= write {
            return;
        }
        let BetterChains { aliasing: Some(aliasing), builder, ids, .. } = &mut self.better else { return };
        let way = [self.lives[load].index, furthest].map(|index| ids[index as usize] as usize);
        if self.checker.allows_sinking(self.function, aliasing, &builder.effects, way.into()) {
            self.chains.relax(load, insts[self.places[furthest as usize].write as usize]);
        }
    }
}
