//! Moves a value that only one side of a branch uses to that side, and an increment that only later blocks use to
//! the end of its own, where it can overwrite the value that it is made of.

use super::memory::{can_move, may_write};
use super::{first_free, split_edge};
use crate::ir::{AccessFlags, Arena, Block, Cfg, Function, Op, Value};

/// How many branches a value may pass.
const MAX_DEPTH: usize = 4;

/// Where all uses of a value are.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Users {
    None,
    Block(Block),
    /// One edge of a branch.
    Edge(Block, u8),
    Scattered,
}

impl Users {
    fn add(&mut self, other: Users) {
        *self = match (*self, other) {
            (Users::None, _) => other,
            (Users::Block(a) | Users::Edge(a, _), Users::Block(b) | Users::Edge(b, _)) if a == b && *self != other => {
                Users::Block(a)
            }
            _ if *self == other => other,
            _ => Users::Scattered,
        };
    }
}

/// Also drops values without users.
pub(crate) fn sink_values(function: &mut Function) {
    let cfg = &Cfg::new(function);
    let mut users = Arena::filled(function.insts.len(), Users::None);
    for (block, data) in function.blocks.iter() {
        let is_branch = function[function.terminator(block)].op == Op::Branch;
        for (side, edge) in data.edges.iter().enumerate() {
            let place = if is_branch { Users::Edge(block, side as u8) } else { Users::Block(block) };
            edge.args.iter().for_each(|&arg| users[arg].add(place));
        }
    }
    let mut writes = Arena::filled(function.blocks.len(), false);
    let mut read_in = Arena::filled(function.insts.len(), None);
    let mut increments = Vec::new();
    let mut sunk: Vec<(Users, Value)> = Vec::new();
    // Users come before what they use, so a whole expression follows its root.
    for &block in cfg.order.iter().rev() {
        let mut insts = std::mem::take(&mut function.blocks[block].insts);
        let mut kept = insts.len();
        for at in (0..insts.len()).rev() {
            let value = insts[at];
            let (inst, here) = (&function[value], Users::Block(block));
            let is_load = matches!(inst.op, Op::Load(access) if access.is_simple() && !access.flags.contains(AccessFlags::PINNED));
            let place = match users[value] {
                place if place == here => here,
                Users::None if inst.op.is_pure() || is_load => continue,
                _ if !(is_load && !writes[block] || can_move(function, value)) => here,
                Users::Edge(from, side) if from == block => {
                    let edges = &function.blocks[block].edges;
                    let is_worth_a_block = edges[0].to == edges[1].to || is_slow(inst.op);
                    if is_worth_a_block { Users::Edge(block, side) } else { here }
                }
                Users::Block(user) | Users::Edge(user, _)
                    if follows_branch(function, cfg, block, user, |between| is_load && writes[between]) =>
                {
                    Users::Block(user)
                }
                _ => here,
            };
            writes[block] |= may_write(function, inst.op);
            inst.args.iter().for_each(|&arg| users[arg].add(place));
            if place != here {
                sunk.push((place, value));
                continue;
            }
            inst.args.iter().for_each(|&arg| read_in[arg] = Some(block));
            if is_increment(function, value) && read_in[value] != Some(block) {
                increments.push(value);
            } else {
                kept -= 1;
                insts[kept] = value;
            }
        }
        insts.drain(..kept);
        let end = insts.len() - 1;
        insts.splice(end..end, increments.drain(..).rev());
        function.blocks[block].insts = insts;
    }
    sunk.reverse();
    sunk.sort_by_key(|&(place, _)| match place {
        Users::Block(block) => (block, 2),
        Users::Edge(block, side) => (block, side),
        _ => (Function::ENTRY, 0),
    });
    for group in sunk.chunk_by(|a, b| a.0 == b.0) {
        let block = match group[0].0 {
            Users::Edge(from, side) => split_edge(function, from, side.into()),
            Users::Block(block) => block,
            _ => continue,
        };
        let at = first_free(function, block);
        function.blocks[block].insts.splice(at..at, group.iter().map(|&(_, value)| value));
    }
}

fn is_increment(function: &Function, value: Value) -> bool {
    let inst = &function[value];
    matches!(inst.op, Op::Add | Op::PtrAdd) && function.as_const(inst.args[1]).is_some()
}

fn is_slow(op: Op) -> bool {
    op.may_trap() || matches!(op, Op::FDiv | Op::Sqrt)
}

/// Whether `user` is reached only from `home`, by a few conditional steps through blocks that are not `blocked`.
fn follows_branch(
    function: &Function,
    cfg: &Cfg,
    home: Block,
    mut user: Block,
    blocked: impl Fn(Block) -> bool,
) -> bool {
    for _ in 0..MAX_DEPTH {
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
