//! Order, predecessors, dominators and loops of a control-flow graph. Nothing here recurses.

use super::{Arena, Block, Function};

const UNREACHED: u32 = u32::MAX;

/// The blocks that the entry reaches. Edges from other blocks are left out.
pub(crate) struct Cfg {
    /// Reverse post-order, the entry first.
    pub order: Vec<Block>,
    rank: Arena<Block, u32>,
    /// Where each block's predecessors start in `incoming`.
    starts: Vec<u32>,
    incoming: Vec<(Block, u32)>,
}

impl Cfg {
    pub fn new(function: &Function) -> Cfg {
        let count = function.blocks.len();
        let mut rank = Arena::filled(count, UNREACHED);
        let mut order = Vec::with_capacity(count);
        let mut starts = vec![0u32; count + 1];
        let mut path = vec![(Function::ENTRY, function.blocks[Function::ENTRY].edges.len())];
        rank[Function::ENTRY] = 0;
        // Taking edges from the last puts a block's first successor first in the order.
        while let Some((block, left)) = path.last_mut() {
            if *left == 0 {
                order.push(*block);
                path.pop();
                continue;
            }
            *left -= 1;
            let to = function.blocks[*block].edges[*left].to;
            starts[to.0 as usize] += 1;
            if std::mem::replace(&mut rank[to], 0) == UNREACHED {
                path.push((to, function.blocks[to].edges.len()));
            }
        }
        order.reverse();
        for index in 0..count {
            starts[index + 1] += starts[index];
        }
        let mut incoming = vec![(Function::ENTRY, 0); starts[count] as usize];
        for (position, &block) in order.iter().enumerate().rev() {
            rank[block] = position as u32;
            for (edge, to) in function.successors(block).enumerate().rev() {
                starts[to.0 as usize] -= 1;
                incoming[starts[to.0 as usize] as usize] = (block, edge as u32);
            }
        }
        Cfg { order, rank, starts, incoming }
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.rank[block] != UNREACHED
    }

    /// The block's place in `order`.
    pub fn rank(&self, block: Block) -> u32 {
        self.rank[block]
    }

    /// Each edge into the block, as its source and its number there, with the sources in `order`.
    pub fn incoming(&self, block: Block) -> &[(Block, u32)] {
        &self.incoming[self.starts[block.0 as usize] as usize..self.starts[block.0 as usize + 1] as usize]
    }
}

pub(crate) struct Dominators {
    parent: Arena<Block, Block>,
    /// A block's subtree is the range `first..first + size` of a pre-order walk.
    first: Arena<Block, u32>,
    size: Arena<Block, u32>,
}

impl Dominators {
    /// The iteration of Cooper, Harvey and Kennedy.
    pub fn new(cfg: &Cfg) -> Dominators {
        let count = cfg.rank.len();
        let mut above = vec![UNREACHED; cfg.order.len()];
        above[0] = 0;
        let mut changed = true;
        while std::mem::take(&mut changed) {
            let mut has_cycle = false;
            for (rank, &block) in cfg.order.iter().enumerate().skip(1) {
                let mut common = UNREACHED;
                // From the last source up, a chain of tests that all lead here costs one step each.
                for &(source, _) in cfg.incoming(block).iter().rev() {
                    let mut other = cfg.rank(source);
                    has_cycle |= other >= rank as u32;
                    if above[other as usize] == UNREACHED {
                        continue;
                    }
                    while common != UNREACHED && other != common {
                        let deeper = if other > common { &mut other } else { &mut common };
                        *deeper = above[*deeper as usize];
                    }
                    common = other;
                }
                changed |= std::mem::replace(&mut above[rank], common) != common;
            }
            changed &= has_cycle;
        }
        let mut tree = Dominators {
            parent: Arena::filled(count, Function::ENTRY),
            first: Arena::filled(count, 0),
            size: Arena::filled(count, 0),
        };
        for (rank, &block) in cfg.order.iter().enumerate().rev() {
            tree.size[block] += 1;
            if rank > 0 {
                let parent = cfg.order[above[rank] as usize];
                tree.parent[block] = parent;
                tree.size[parent] += tree.size[block];
            }
        }
        let mut next = Arena::filled(count, 1);
        for &block in &cfg.order[1..] {
            let parent = tree.parent[block];
            tree.first[block] = next[parent];
            next[parent] += tree.size[block];
            next[block] = tree.first[block] + 1;
        }
        tree
    }

    /// The immediate dominator; the entry is its own.
    pub fn parent(&self, block: Block) -> Block {
        self.parent[block]
    }

    /// For reachable blocks. A block dominates itself.
    pub fn dominates(&self, above: Block, below: Block) -> bool {
        self.first[below].wrapping_sub(self.first[above]) < self.size[above]
    }

    /// The reachable blocks, each directly followed by those that it dominates.
    pub fn preorder(&self, cfg: &Cfg) -> Vec<Block> {
        let mut order = cfg.order.clone();
        for &block in &cfg.order {
            order[self.first[block] as usize] = block;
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
