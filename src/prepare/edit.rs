//! Small changes to the control-flow graph that many passes need.

use smallvec::SmallVec;

pub(crate) use crate::ir::edge_taken;
use crate::ir::{Arena, Args, Block, BlockData, Cfg, Cursor, Edge, Function, Op, Origin, Value};

/// Deletes the blocks that the entry does not reach, and renumbers the rest.
///
/// A labelled block stays, since its address is needed, but holds only `Unreachable`.
pub(crate) fn remove_unreachable(function: &mut Function) {
    let mut reached = Arena::filled(function.blocks.len(), false);
    let mut work = Vec::with_capacity(function.blocks.len());
    work.push(Function::ENTRY);
    let mut count = 1;
    reached[Function::ENTRY] = true;
    while let Some(block) = work.pop() {
        for to in function.successors(block) {
            if !std::mem::replace(&mut reached[to], true) {
                work.push(to);
                count += 1;
            }
        }
    }
    if count < function.blocks.len() {
        retain_blocks(function, |block| reached[block]);
    }
}

/// [`remove_unreachable`], for a caller that needs the graph afterwards.
pub(crate) fn reachable_graph(function: &mut Function) -> Cfg {
    let cfg = Cfg::new(function);
    if cfg.order.len() == function.blocks.len() {
        return cfg;
    }
    retain_blocks(function, |block| cfg.is_reachable(block));
    Cfg::new(function)
}

/// The second half of [`remove_unreachable`], for a caller that knows which blocks are reached.
fn retain_blocks(function: &mut Function, is_reached: impl Fn(Block) -> bool) {
    let mut renamed = Arena::filled(function.blocks.len(), Function::ENTRY);
    let mut next = Function::ENTRY;
    for block in function.blocks.keys() {
        let label = function.blocks[block].label;
        if !is_reached(block) {
            if label.is_none() {
                continue;
            }
            function.blocks[block] = BlockData { label, ..BlockData::default() };
            Cursor::new(function, block, Origin::NONE).terminate(Op::Unreachable, &[], []);
        }
        if next != block {
            function.blocks.items.swap(next.0 as usize, block.0 as usize);
        }
        renamed[block] = next;
        next.0 += 1;
    }
    function.blocks.items.truncate(next.0 as usize);
    function.blocks.items.iter_mut().flat_map(|data| &mut data.edges).for_each(|edge| edge.to = renamed[edge.to]);
}

/// Moves a block's instructions from position `at` on, and its edges, to a new block. The old one is left open.
pub(crate) fn split_block(function: &mut Function, block: Block, at: usize) -> Block {
    let data = &mut function.blocks[block];
    let rest = BlockData {
        insts: data.insts.split_off(at),
        edges: std::mem::take(&mut data.edges),
        loop_hints: data.loop_hints.take(),
        ..BlockData::default()
    };
    function.blocks.push(rest)
}

/// Puts a new block on an edge of a jump, a branch or a switch. The new block's own edge has the arguments.
pub(crate) fn split_edge(function: &mut Function, from: Block, edge: usize) -> Block {
    let middle = function.add_block();
    let origin = function[function.terminator(from)].origin;
    let edge = &mut function.blocks[from].edges[edge];
    let to = std::mem::replace(&mut edge.to, middle);
    let args = std::mem::take(&mut edge.args);
    Cursor::new(function, middle, origin).jump(to, &args);
    middle
}

/// The first position in a block that is past its landing pad and the results that open it.
pub(crate) fn first_free(function: &Function, block: Block) -> usize {
    let opens = |value: &&Value| matches!(function[**value].op, Op::LandingPad(_) | Op::Result(_));
    function.blocks[block].insts.iter().take_while(opens).count()
}

/// Adds an existing instruction just before a block's terminator.
pub(crate) fn insert_last(function: &mut Function, block: Block, value: Value) {
    let insts = &mut function.blocks[block].insts;
    insts.insert(insts.len() - 1, value);
}

/// Turns a block's terminator into a jump along `edge`.
pub(crate) fn set_jump(function: &mut Function, block: Block, edge: Edge) {
    let terminator = function.terminator(block);
    function[terminator].op = Op::Jump;
    function[terminator].args.clear();
    function.blocks[block].edges = [Edge { weight: 0, ..edge }].into_iter().collect();
}

/// Whether the block's edges can be split or led elsewhere.
pub(crate) fn has_plain_edges(function: &Function, block: Block) -> bool {
    matches!(function[function.terminator(block)].op, Op::Jump | Op::Branch | Op::Switch(_) | Op::JumpTable(_))
}

/// Turns a branch or switch whose outcome is known into a jump.
pub(crate) fn fold_branch(function: &mut Function, block: Block) -> bool {
    let inst = &function[function.terminator(block)];
    if !matches!(inst.op, Op::Branch | Op::Switch(_) | Op::JumpTable(_)) {
        return false;
    }
    let edges = &function.blocks[block].edges;
    let taken = match function[function.resolve(inst.args[0])].op {
        Op::Const(bits) => edge_taken(function, inst.op, bits),
        _ => edges[1..].iter().all(|edge| edge.to == edges[0].to && edge.args == edges[0].args).then_some(0),
    };
    taken.map(|taken| edges[taken].clone()).map(|edge| set_jump(function, block, edge)).is_some()
}

/// [`fold_branch`] for every block, and then [`remove_unreachable`] if there was one to fold.
pub(crate) fn fold_branches(function: &mut Function) -> bool {
    let changed = function.blocks.keys().fold(false, |changed, block| fold_branch(function, block) | changed);
    if changed {
        remove_unreachable(function);
    }
    changed
}

/// How many edges lead to each block.
pub(crate) fn incoming_counts(function: &Function) -> Arena<Block, u32> {
    let mut counts = Arena::filled(function.blocks.len(), 0);
    function.blocks.items.iter().flat_map(|data| &data.edges).for_each(|edge| counts[edge.to] += 1);
    counts
}

/// Joins each block that only one jump leads to with the block of that jump. Every block must be reachable.
pub(crate) fn merge_blocks(function: &mut Function) -> bool {
    let counts = incoming_counts(function);
    let mut absorbed = Arena::filled(function.blocks.len(), false);
    let jump = |function: &Function, block| {
        (function[function.terminator(block)].op == Op::Jump).then(|| function.blocks[block].edges[0].to)
    };
    for to in function.blocks.keys().filter_map(|block| jump(function, block)) {
        absorbed[to] = counts[to] == 1 && function.blocks[to].label.is_none();
    }
    let mut changed = false;
    let mut made_copies = false;
    for block in function.blocks.keys().filter(|&block| !absorbed[block]) {
        while let Some(next) = jump(function, block).filter(|&next| absorbed[next]) {
            let next = std::mem::take(&mut function.blocks[next]);
            let data = &mut function.blocks[block];
            let edge = std::mem::replace(&mut data.edges, next.edges).swap_remove(0);
            data.insts.pop();
            data.insts.extend(next.insts);
            data.loop_hints = next.loop_hints;
            for (param, arg) in next.params.into_iter().zip(edge.args) {
                function.replace(param, arg);
                made_copies = true;
            }
            changed = true;
        }
    }
    if changed {
        retain_blocks(function, |block| !absorbed[block]);
    }
    if made_copies {
        function.resolve_copies();
    }
    changed
}

/// Leads edges past blocks that only jump on.
pub(crate) fn skip_empty_blocks(function: &mut Function) -> bool {
    function.blocks.items.iter().any(|data| only_jumps(function, data))
        && skip_empty_blocks_in(function, &Cfg::new(function))
}

fn only_jumps(function: &Function, data: &BlockData) -> bool {
    matches!(data.insts[..], [last] if function[last].op == Op::Jump) && data.label.is_none()
}

/// The same, for a caller that has the graph at hand.
pub(super) fn skip_empty_blocks_in(function: &mut Function, cfg: &Cfg) -> bool {
    let mut empty: Arena<Block, bool> = function.blocks.items.iter().map(|data| only_jumps(function, data)).collect();
    if !empty.items.contains(&true) {
        return false;
    }
    // A parameter that a later block uses needs its own block to be defined in.
    if function.blocks.iter().any(|(block, data)| empty[block] && !data.params.is_empty()) {
        let mut uses = function.use_counts();
        for (block, data) in function.blocks.iter() {
            if empty[block] && !data.params.is_empty() {
                data.edges[0].args.iter().for_each(|&arg| uses[arg] -= 1);
                empty[block] = data.params.iter().all(|&param| uses[param] == 0);
                data.edges[0].args.iter().for_each(|&arg| uses[arg] += 1);
            }
        }
    }
    let mut changed = false;
    // Later blocks first, so that a whole chain of empty blocks is passed in one step.
    for &block in cfg.order.iter().rev() {
        if !has_plain_edges(function, block) {
            continue;
        }
        for index in 0..function.blocks[block].edges.len() {
            let edge = &function.blocks[block].edges[index];
            let through = &function.blocks[edge.to];
            if !empty[edge.to] || through.edges[0].to == edge.to {
                continue;
            }
            let onward = Edge { weight: edge.weight, ..edge_through(function, edge, 0) };
            let hints = function.blocks[block].loop_hints.or(through.loop_hints);
            function.blocks[block].edges[index] = onward;
            function.blocks[block].loop_hints = hints;
            changed = true;
        }
    }
    if changed {
        remove_unreachable(function);
    }
    changed
}

/// Edge number `index` of the block that `edge` leads to, with that block's parameters filled in.
pub(crate) fn edge_through(function: &Function, edge: &Edge, index: usize) -> Edge {
    let through = &function.blocks[edge.to];
    let mut passed: SmallVec<[_; 8]> = through.params.iter().zip(&edge.args).collect();
    passed.sort_unstable();
    let fill = |&arg: &Value| passed.binary_search_by_key(&arg, |&(&param, _)| param).map_or(arg, |at| *passed[at].1);
    let onward = &through.edges[index];
    Edge { to: onward.to, args: onward.args.iter().map(fill).collect::<Args>(), weight: onward.weight }
}
