//! The scheduler's first half: moves a value past a branch if only one side uses it, so that the other is spared the
//! work, and a verifier need not follow it there.

use crate::analysis::{floats, may_write};
use crate::ir::{Arena, Block, Cfg, Function, Op, Value, sort_by_key};
use crate::prepare::{first_free, split_edge};

/// How many branches a value may pass.
const MAX_BRANCHES: usize = 8;

/// Where the uses of a value are.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Users {
    None,
    /// On one edge of a branch.
    Edge(Block, u8),
    Block(Block),
    Scattered,
}

impl Users {
    fn add(&mut self, other: Users) {
        *self = match (*self, other) {
            (own, _) if own == Users::None || own == other => other,
            (Users::Block(a) | Users::Edge(a, _), Users::Block(b) | Users::Edge(b, _)) if a == b => Users::Block(a),
            _ => Users::Scattered,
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
    let mut users = Arena::filled(function.insts.len(), Users::None);
    let mut obstacles = Arena::filled(function.blocks.len(), Obstacles::default());
    let mut sunk: Vec<(Users, Value)> = Vec::new();
    // Users come before what they use, so a whole expression follows its root.
    for &block in cfg.order.iter().rev() {
        let is_branch = function[function.terminator(block)].op == Op::Branch;
        for (side, edge) in (0..).zip(&function.blocks[block].edges) {
            let user = if is_branch { Users::Edge(block, side as u8) } else { Users::Block(block) };
            edge.args.iter().for_each(|&arg| users[arg].add(user));
        }
        let here = Users::Block(block);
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
                Users::None if inst.op.is_pure() || is_load => continue,
                _ if !may_move() || is_blocked(obstacles[block]) => here,
                Users::Edge(from, side) if from == block => {
                    // An edge that gets a block of its own costs a jump, unless both lead to the same block anyway.
                    let edges = &function.blocks[block].edges;
                    let pays = edges[0].to == edges[1].to || is_slow(inst.op);
                    if pays { Users::Edge(block, side) } else { here }
                }
                Users::Block(user) | Users::Edge(user, _)
                    if follows_branch(function, cfg, block, user, |between| is_blocked(obstacles[between])) =>
                {
                    Users::Block(user)
                }
                _ => here,
            };
            obstacles[block].writes |= may_write(function, inst.op);
            obstacles[block].effects |= inst.op.has_effect() && inst.op != Op::Branch;
            inst.args.iter().for_each(|&arg| users[arg].add(home));
            if home == here {
                kept -= 1;
                insts[kept] = value;
            } else {
                sunk.push((home, value));
            }
        }
        insts.drain(..kept);
        function.blocks[block].insts = insts;
    }
    // The sort is stable, so in each new home a value stays behind its operands.
    sunk.reverse();
    sort_by_key(&mut sunk, |&(home, _)| home);
    for group in sunk.chunk_by(|a, b| a.0 == b.0) {
        let block = match group[0].0 {
            Users::Edge(from, side) => split_edge(function, from, side.into()),
            Users::Block(block) => block,
            Users::None | Users::Scattered => unreachable!("a value sinks only to a place"),
        };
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
