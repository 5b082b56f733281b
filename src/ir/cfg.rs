//! Order, predecessors, dominators and loops of a control-flow graph. Nothing here recurses.

use super::{Arena, Block, Entity, Function, Op};

const UNREACHED: u32 = u32::MAX;

/// The blocks that the entry reaches. Edges from other blocks are left out.
pub(crate) struct Cfg<B = Block> {
    /// Reverse post-order, the entry first.
    pub order: Vec<B>,
    rank: Arena<B, u32>,
    /// Where each block's predecessors start in `incoming`.
    starts: Vec<u32>,
    incoming: Vec<(B, u32)>,
}

impl Cfg {
    pub fn new(function: &Function) -> Cfg {
        Cfg::of_graph(function.blocks.len(), |block| &function.blocks[block].edges, |edges, number| edges[number].to)
    }
}

/// The number of the edge that a terminator takes when its operand is the constant `bits`.
pub(crate) fn edge_taken(function: &Function, terminator: Op, bits: u64) -> Option<usize> {
    match terminator {
        Op::Branch => Some(usize::from(bits == 0)),
        Op::Switch(cases) => {
            Some(function.cases[cases].iter().find(|case| case.value == bits).map_or(0, |case| case.edge as usize))
        }
        Op::JumpTable(cases) => function.cases[cases].get(bits as usize).map(|case| case.edge as usize),
        _ => None,
    }
}

impl<B: Entity> Cfg<B> {
    /// For any kind of block. The first is the entry, and `target` follows the edge with a given number.
    pub fn of_graph<'e, E: 'e>(
        count: usize,
        edges_of: impl Fn(B) -> &'e [E],
        target: impl Fn(&[E], usize) -> B,
    ) -> Self {
        let mut rank = Arena::filled(count, UNREACHED);
        let mut order = Vec::with_capacity(count);
        let mut starts = vec![0u32; count + 1];
        let mut path = Vec::with_capacity(count);
        let mut block = B::new(0);
        let mut edges = edges_of(block);
        let mut left = edges.len();
        rank[block] = 0;
        // Taking edges from the last puts a block's first successor first in the order.
        loop {
            if left == 0 {
                order.push(block);
                let Some(above) = path.pop() else { break };
                (block, edges, left) = above;
                continue;
            }
            left -= 1;
            let to = target(edges, left);
            starts[to.index()] += 1;
            if std::mem::replace(&mut rank[to], 0) == UNREACHED {
                path.push((block, edges, left));
                block = to;
                edges = edges_of(to);
                left = edges.len();
            }
        }
        order.reverse();
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut incoming = vec![(B::new(0), 0); total as usize];
        for (position, &block) in order.iter().enumerate().rev() {
            rank[block] = position as u32;
            let edges = edges_of(block);
            for edge in (0..edges.len()).rev() {
                let start = &mut starts[target(edges, edge).index()];
                *start -= 1;
                incoming[*start as usize] = (block, edge as u32);
            }
        }
        Cfg { order, rank, starts, incoming }
    }

    pub fn is_reachable(&self, block: B) -> bool {
        self.rank[block] != UNREACHED
    }

    /// The block's place in `order`.
    pub fn rank(&self, block: B) -> u32 {
        self.rank[block]
    }

    /// Each edge into the block, as its source and its number there, with the sources in `order`.
    pub fn incoming(&self, block: B) -> &[(B, u32)] {
        &self.incoming[self.starts[block.index()] as usize..self.starts[block.index() + 1] as usize]
    }
}

pub(crate) struct Dominators<B = Block> {
    nodes: Arena<B, TreeNode<B>>,
}

#[derive(Clone, Copy)]
struct TreeNode<B> {
    parent: B,
    /// A block's subtree is the range `first..first + size` of a pre-order walk.
    first: u32,
    size: u32,
}

/// The nearest common ancestor of two ranks. `climb` goes up from the first rank, but not above the second's ancestors.
fn meet(mut a: u32, mut b: u32, climb: impl Fn(u32, u32) -> u32) -> u32 {
    while a != b {
        if a > b {
            a = climb(a, b);
        } else {
            b = climb(b, a);
        }
    }
    a
}

/// Each block's immediate dominator if only the edges that lead forward in the order count, both by rank.
fn first_round<B: Entity>(cfg: &Cfg<B>) -> Vec<u32> {
    let mut above = vec![0; cfg.order.len()];
    // Each block's depth, and a further ancestor. Their distances are skew-binary, so a climb takes logarithmic time.
    let mut leaps = vec![(0u32, 0u32); cfg.order.len()];
    for (rank, &block) in cfg.order.iter().enumerate().skip(1) {
        let climb = |deeper: u32, other: u32| match leaps[deeper as usize] {
            (_, far) if far >= other => far,
            _ => above[deeper as usize],
        };
        let parent = match *cfg.incoming(block) {
            [(only, _)] => cfg.rank(only),
            ref several => {
                let sources = several.iter().rev().map(|&(source, _)| cfg.rank(source));
                sources.filter(|&source| source < rank as u32).reduce(|a, b| meet(a, b, climb)).unwrap_or(0)
            }
        };
        let (depth, far) = leaps[parent as usize];
        let (far_depth, further) = leaps[far as usize];
        leaps[rank] =
            (depth + 1, if depth - far_depth == far_depth - leaps[further as usize].0 { further } else { parent });
        above[rank] = parent;
    }
    above
}

/// Numbers the blocks in the pre-order of a depth-first search. Gives the block and the parent of each number, and
/// the number of each block.
fn search<B: Entity>(cfg: &Cfg<B>) -> (Vec<(B, usize)>, Arena<B, usize>) {
    let mut successors = Arena::filled(cfg.rank.len(), Vec::new());
    for &block in &cfg.order {
        cfg.incoming(block).iter().for_each(|&(source, _)| successors[source].push(block));
    }
    let mut numbers = Arena::filled(cfg.rank.len(), usize::MAX);
    let mut tree = Vec::new();
    let mut work = vec![(B::new(0), 0)];
    while let Some((block, parent)) = work.pop() {
        if numbers[block] == usize::MAX {
            numbers[block] = tree.len();
            tree.push((block, parent));
            work.extend(successors[block].iter().map(|&to| (to, numbers[block])));
        }
    }
    (tree, numbers)
}

/// Each block's immediate dominator in any graph, both by rank. This is the simple form of Lengauer and Tarjan's
/// algorithm: iterating `first_round` would take a round for each rung of a ladder that can be entered at both ends.
fn by_semidominators<B: Entity>(cfg: &Cfg<B>) -> Vec<u32> {
    let (tree, numbers) = search(cfg);
    let mut semi: Vec<usize> = (0..tree.len()).collect();
    // For each node that is done, an ancestor, and the node of the least semidominator on the way there.
    let mut links: Vec<(usize, usize)> = tree.iter().zip(0..).map(|(&(_, parent), node)| (parent, node)).collect();
    let mut path = Vec::new();
    // The node of the least semidominator among `node` and its ancestors from `first_done` on.
    let mut least = |semi: &[usize], node: usize, first_done: usize| {
        let mut top = node;
        while links[top].0 >= first_done {
            path.push(top);
            top = links[top].0;
        }
        while let Some(below) = path.pop() {
            let (root, best) = links[links[below].0];
            links[below] = (root, std::cmp::min_by_key(links[below].1, best, |&node| semi[node]));
        }
        links[node].1
    };
    let mut waiting = vec![Vec::new(); tree.len()];
    let mut above = vec![0; tree.len()];
    for (node, &(block, parent)) in tree.iter().enumerate().skip(1).rev() {
        for &(source, _) in cfg.incoming(block) {
            semi[node] = semi[node].min(semi[least(&semi, numbers[source], node + 1)]);
        }
        waiting[semi[node]].push(node);
        for below in std::mem::take(&mut waiting[parent]) {
            let best = least(&semi, below, node);
            above[below] = if semi[best] < semi[below] { best } else { parent };
        }
    }
    // A node that its semidominator does not dominate shares the dominator of the node that was noted for it.
    for node in 1..tree.len() {
        if above[node] != semi[node] {
            above[node] = above[above[node]];
        }
    }
    cfg.order.iter().map(|&block| cfg.rank(tree[above[numbers[block]]].0)).collect()
}

impl<B: Entity> Dominators<B> {
    /// The first round of the iteration of Cooper, Harvey and Kennedy is exact if every cycle has one entry.
    pub fn new(cfg: &Cfg<B>) -> Self {
        let tree = Dominators::from_parents(cfg, &first_round(cfg));
        for &block in &cfg.order {
            // Only a block with several edges into it can have one that leads back.
            let [_, later @ ..] = cfg.incoming(block) else { continue };
            if later.iter().any(|&(source, _)| cfg.rank(source) >= cfg.rank(block) && !tree.dominates(block, source)) {
                return Dominators::from_parents(cfg, &by_semidominators(cfg));
            }
        }
        tree
    }

    /// `above` gives the rank of each block's parent, by its own rank.
    fn from_parents(cfg: &Cfg<B>, above: &[u32]) -> Self {
        let mut nodes = Arena::filled(cfg.rank.len(), TreeNode { parent: B::new(0), first: 0, size: 0 });
        // Going backwards, `first` counts for now how much of the parent's range lies after the block's.
        for (&block, &above) in cfg.order.iter().zip(above).skip(1).rev() {
            let parent = cfg.order[above as usize];
            let size = nodes[block].size + 1;
            nodes[block] = TreeNode { parent, first: nodes[parent].size, size };
            nodes[parent].size += size;
        }
        nodes[B::new(0)].size += 1;
        for &block in &cfg.order[1..] {
            let own = nodes[block];
            let parent = nodes[own.parent];
            nodes[block].first = parent.first + parent.size - own.first - own.size;
        }
        Dominators { nodes }
    }

    /// The immediate dominator; the entry is its own.
    pub fn parent(&self, block: B) -> B {
        self.nodes[block].parent
    }

    /// For reachable blocks. A block dominates itself.
    pub fn dominates(&self, above: B, below: B) -> bool {
        let above = self.nodes[above];
        self.nodes[below].first.wrapping_sub(above.first) < above.size
    }

    /// The reachable blocks, each directly followed by those that it dominates.
    pub fn preorder(&self, cfg: &Cfg<B>) -> Vec<B> {
        let mut order = cfg.order.clone();
        for &block in &cfg.order {
            order[self.nodes[block].first as usize] = block;
        }
        order
    }
}

/// Natural loops, each named by its header. A cycle with several entries is no loop.
pub(crate) struct Loops {
    innermost: Arena<Block, Option<Block>>,
    outer: Arena<Block, Option<Block>>,
    depth: Arena<Block, u32>,
}

impl Loops {
    pub fn new(cfg: &Cfg, dominators: &Dominators) -> Loops {
        let count = cfg.rank.len();
        let mut loops = Loops {
            innermost: Arena::filled(count, None),
            outer: Arena::filled(count, None),
            depth: Arena::filled(count, 0),
        };
        // Leads from a block towards the header of the outermost loop found round it so far.
        let mut owner: Arena<Block, Block> = cfg.rank.keys().collect();
        let mut work = Vec::new();
        for &header in cfg.order.iter().rev() {
            let sources = |block| cfg.incoming(block).iter().map(|&(source, _)| source);
            if cfg.incoming(header).last().is_none_or(|&(last, _)| cfg.rank(last) < cfg.rank(header)) {
                continue;
            }
            work.extend(sources(header).filter(|&source| dominators.dominates(header, source)));
            if !work.is_empty() {
                loops.innermost[header] = Some(header);
            }
            while let Some(mut block) = work.pop() {
                while owner[block] != block {
                    owner[block] = owner[owner[block]];
                    block = owner[block];
                }
                if block != header {
                    owner[block] = header;
                    let link = if loops.is_header(block) { &mut loops.outer } else { &mut loops.innermost };
                    link[block] = Some(header);
                    work.extend(sources(block));
                }
            }
        }
        for &block in &cfg.order {
            loops.depth[block] = match loops.innermost[block] {
                Some(header) if header == block => 1 + loops.outer[block].map_or(0, |outer| loops.depth[outer]),
                Some(header) => loops.depth[header],
                None => 0,
            };
        }
        loops
    }

    pub fn is_header(&self, block: Block) -> bool {
        self.innermost[block] == Some(block)
    }

    /// The header of the innermost loop that holds the block.
    pub fn innermost(&self, block: Block) -> Option<Block> {
        self.innermost[block]
    }

    /// The header of the loop round this one.
    pub fn outer(&self, header: Block) -> Option<Block> {
        self.outer[header]
    }

    pub fn depth(&self, block: Block) -> u32 {
        self.depth[block]
    }

    pub fn contains(&self, header: Block, block: Block) -> bool {
        std::iter::successors(self.innermost[block], |&inner| self.outer[inner])
            .take_while(|&inner| self.depth[inner] >= self.depth[header])
            .any(|inner| inner == header)
    }
}

#[cfg(test)]
mod tests {
    use quickcheck::{Arbitrary, Gen};

    use super::*;
    use crate::ir::{Edge, SymbolId};

    #[test]
    fn a_block_dominates_what_cannot_be_reached_without_it() {
        for seed in 0..3000 {
            let mut random = Gen::from_size_and_seed(100, seed);
            let mut function = Function::new(SymbolId(0), Default::default());
            let count = 2 + seed as u32 % 24;
            (1..count).for_each(|_| _ = function.add_block());
            for from in 0..count {
                let [near, any] = [from + u32::arbitrary(&mut random) % 2, u32::arbitrary(&mut random)];
                let targets = [near, any]
                    .into_iter()
                    .take(1 + usize::from(u8::arbitrary(&mut random) % (2 + seed as u8 % 3) == 0));
                function.blocks[Block(from)].edges =
                    targets.map(|to| Edge::new(Block(1 + to % (count - 1)), &[])).collect();
            }
            let cfg = Cfg::new(&function);
            let dominators = Dominators::new(&cfg);
            let parents = cfg.order.iter().map(|&block| cfg.rank(dominators.parent(block)));
            assert_eq!(by_semidominators(&cfg), parents.collect::<Vec<_>>(), "seed {seed}");
            for &above in &cfg.order {
                let mut cut = function.clone();
                cut.blocks[above].edges.clear();
                let rest = Cfg::new(&cut);
                for &below in &cfg.order {
                    let expected = above == below || !rest.is_reachable(below);
                    assert_eq!(dominators.dominates(above, below), expected, "seed {seed}: {above:?}, {below:?}");
                }
            }
        }
    }
}
