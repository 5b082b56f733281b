//! The scheduler's first half: moves a value past a branch if only one side uses it, so that the other is spared the
//! work, and a verifier need not follow it there.

use crate::analysis::{floats, may_write};
use crate::ir::{Arena, Block, Cfg, Function, Op, Value, sort_by_key};
use crate::prepare::{first_free, split_edge};

/// How many branches a value may pass.
const MAX_BRANCHES: usize = 8;

/// Where the uses of a value are: a block, and in the two low bits an edge of its branch or `WITHIN`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Users(u32);

impl Users {
    const WITHIN: u32 = 2;
    const NONE: Users = Users(u32::MAX);
    const SCATTERED: Users = Users(u32::MAX - 4);

    fn within(block: Block) -> Users {
        Users::on_edge(block, Users::WITHIN)
    }

    fn on_edge(block: Block, side: u32) -> Users {
        Users(block.0 << 2 | side)
    }

    fn block(self) -> Block {
        Block(self.0 >> 2)
    }

    fn edge(self) -> Option<usize> {
        (self.0 & 3 < Users::WITHIN).then_some(self.0 as usize & 1)
    }

    fn add(&mut self, other: Users) {
        *self = if *self == Users::NONE || *self == other {
            other
        } else if self.block() == other.block() {
            Users::within(other.block())
        } else {
            Users::SCATTERED
        };
    }
}

/// What stands between a place in a block and the block's end.
#[derive(Clone, Copy, Default)]
struct Obstacles {
    writes: bool,
    effects: bool,
}

/// Also drops values without users. No load passes a write, and without `passes_effects` nothing passes any effect.
pub(super) fn across_blocks(function: &mut Function, passes_effects: bool) {
    let cfg = &Cfg::new(function);
    let mut users = Arena::filled(function.insts.len(), Users::NONE);
    let mut obstacles = Arena::filled(function.blocks.len(), Obstacles::default());
    let mut sunk: Vec<(Users, Value)> = Vec::new();
    // Users come before what they use, so a whole expression follows its root.
    for &block in cfg.order.iter().rev() {
        let is_branch = function[function.terminator(block)].op == Op::Branch;
        for (side, edge) in (0..).zip(&function.blocks[block].edges) {
            let user = if is_branch { Users::on_edge(block, side) } else { Users::within(block) };
            edge.args.iter().for_each(|&arg| users[arg].add(user));
        }
        let here = Users::within(block);
        let mut below = Obstacles::default();
        let mut insts = std::mem::take(&mut function.blocks[block].insts);
        let mut kept = insts.len();
        for at in (0..insts.len()).rev() {
            let value = insts[at];
            let inst = &function[value];
            let is_load = matches!(inst.op, Op::Load(access) if access.is_simple());
            let is_blocked = |by: Obstacles| is_load && by.writes || !passes_effects && by.effects;
            let may_move = || is_load || floats(function, value) || matches!(inst.op, Op::Patched(_));
            let home = match users[value] {
                home if home == here => here,
                Users::NONE if inst.op.is_pure() || is_load => continue,
                Users::NONE | Users::SCATTERED => here,
                _ if !may_move() || is_blocked(below) => here,
                edge if edge.block() == block => {
                    // An edge that gets a block of its own costs a jump, unless both lead to the same block anyway.
                    let edges = &function.blocks[block].edges;
                    let pays = edges[0].to == edges[1].to || is_slow(inst.op);
                    if pays { edge } else { here }
                }
                user if follows_branch(function, cfg, block, user.block(), |between| {
                    is_blocked(obstacles[between])
                }) =>
                {
                    Users::within(user.block())
                }
                _ => here,
            };
            if inst.op.has_effect() {
                below.writes |= may_write(function, inst.op);
                below.effects |= inst.op != Op::Branch;
            }
            inst.args.iter().for_each(|&arg| users[arg].add(home));
            if home == here {
                kept -= 1;
                insts[kept] = value;
            } else {
                sunk.push((home, value));
            }
        }
        obstacles[block] = below;
        if kept > 0 {
            insts.drain(..kept);
        }
        function.blocks[block].insts = insts;
    }
    // The sort is stable, so in each new home a value stays behind its operands.
    sunk.reverse();
    sort_by_key(&mut sunk, |&(home, _)| home);
    for group in sunk.chunk_by(|a, b| a.0 == b.0) {
        let home = group[0].0;
        let block = home.edge().map_or(home.block(), |side| split_edge(function, home.block(), side));
        let at = first_free(function, block);
        function.blocks[block].insts.splice(at..at, group.iter().map(|&(_, value)| value));
    }
}

fn is_slow(op: Op) -> bool {
    op.may_trap() || matches!(op, Op::FDiv | Op::Sqrt)
}

/// Whether `user` is reached only from `home`, by a few conditional steps through blocks that are not `blocked`. Such a
/// block runs no more often than `home`, and no write can come from the side.
fn follows_branch(
    function: &Function,
    cfg: &Cfg,
    home: Block,
    mut user: Block,
    blocked: impl Fn(Block) -> bool,
) -> bool {
    for _ in 0..MAX_BRANCHES {
        let &[(from, _)] = cfg.incoming(user) else { return false };
        if from == home {
            return function.blocks[home].edges.len() > 1;
        }
        if blocked(from) || function[function.terminator(from)].op != Op::Branch {
            return false;
        }
        user = from;
    }
    false
}
