//! Gives a variable that is set in several blocks the parameters that SSA form needs.
//!
//! A parameter may be needed in the iterated dominance frontier of the definitions, and is made only when a use asks
//! for it. A use finds the definition above it by a binary search, so the work for a variable does not grow with the
//! distance between the two. Nor does it grow with the depth of the nest round them, since the frontier is followed only
//! below the last definition that dominates all uses.

use crate::ir::{Arena, Block, Cfg, Dominators, Function, Op, Type, Value, sort_by_key};

/// A block where the current variable is set, or where its values meet.
struct Site {
    block: Block,
    /// Whether values meet here, and the parameter for that once it is made.
    join: bool,
    param: Option<Value>,
    /// What the block last sets the variable to.
    last: Option<Value>,
}

type Frontiers = Arena<Block, smallvec::SmallVec<[Block; 4]>>;

/// Enough of each block's dominance frontier to give the iterated one. A block in a loop leaves to the loop's header
/// what is in the frontier of both, or each block of a nest would list every header round it.
fn frontiers(function: &Function, cfg: &Cfg, dominators: &Dominators) -> Frontiers {
    let mut frontiers = Frontiers::filled(function.blocks.len(), smallvec::SmallVec::new());
    // The nearest block in each one's frontier that strictly dominates it. Inner headers come first.
    let mut headers: Arena<Block, Option<Block>> = Arena::filled(function.blocks.len(), None);
    for &join in cfg.order.iter().rev() {
        let top = dominators.parent(join);
        for &(mut above, _) in cfg.incoming(join) {
            while above != top && frontiers[above].last() != Some(&join) {
                if let Some(header) = headers[above].filter(|&header| !dominators.dominates(header, top)) {
                    above = header;
                    continue;
                }
                frontiers[above].push(join);
                if above != join && dominators.dominates(join, above) {
                    headers[above].get_or_insert(join);
                }
                above = dominators.parent(above);
            }
        }
    }
    frontiers
}

/// Works on one variable at a time. The graph must not change meanwhile, and the blocks given must be reachable.
pub(crate) struct SsaUpdater<'a> {
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    /// The positions of a block's subtree in a pre-order walk of the dominator tree.
    spans: Arena<Block, (u32, u32)>,
    frontiers: Frontiers,
    /// Valid where the site that it names is for the same block.
    site_of: Arena<Block, u32>,
    sites: Vec<Site>,
    /// From each position in the walk on, the nearest site that dominates.
    cover: Vec<(u32, Option<u32>)>,
    /// Parameters whose arguments are still missing.
    unfilled: Vec<(Block, usize)>,
    ty: Type,
}

impl<'a> SsaUpdater<'a> {
    pub fn new(function: &Function, cfg: &'a Cfg, dominators: &'a Dominators) -> Self {
        let count = function.blocks.len();
        let mut spans = Arena::filled(count, (0, 0));
        for (position, &block) in dominators.preorder(cfg).iter().enumerate().rev() {
            let end = spans[block].1.max(position as u32 + 1);
            spans[block] = (position as u32, end);
            let parent: &mut (u32, u32) = &mut spans[dominators.parent(block)];
            parent.1 = parent.1.max(end);
        }
        SsaUpdater {
            cfg,
            dominators,
            spans,
            frontiers: frontiers(function, cfg, dominators),
            site_of: Arena::filled(count, 0),
            sites: Vec::new(),
            cover: Vec::new(),
            unfilled: Vec::new(),
            ty: Type::VOID,
        }
    }

    fn existing_site(&self, block: Block) -> Option<usize> {
        let index = self.site_of[block] as usize;
        self.sites.get(index).is_some_and(|site| site.block == block).then_some(index)
    }

    fn site(&mut self, block: Block) -> &mut Site {
        let index = self.existing_site(block).unwrap_or_else(|| {
            self.site_of[block] = self.sites.len() as u32;
            self.sites.push(Site { block, join: false, param: None, last: None });
            self.sites.len() - 1
        });
        &mut self.sites[index]
    }

    /// Starts on a variable. Of several definitions in one block, the last counts. Before any, it is undefined.
    /// `readers` are the blocks at whose start it will be asked for.
    pub fn begin(
        &mut self,
        ty: Type,
        definitions: impl IntoIterator<Item = (Block, Value)>,
        readers: impl IntoIterator<Item = Block>,
    ) {
        self.ty = ty;
        self.sites.clear();
        for (block, value) in definitions {
            self.site(block).last = Some(value);
        }
        let scope = self.scope(readers);
        let mut next = 0;
        while let Some(block) = self.sites.get(next).map(|site| site.block) {
            for index in 0..self.frontiers[block].len() {
                let join = self.frontiers[block][index];
                if join != scope && self.dominators.dominates(scope, join) {
                    self.site(join).join = true;
                }
            }
            next += 1;
        }
        self.sites.sort_unstable_by_key(|site| self.spans[site.block].0);
        self.cover.clear();
        let mut open = smallvec::SmallVec::<[u32; 16]>::new();
        for index in 0..=self.sites.len() {
            let site = self.sites.get(index);
            let start = site.map_or(u32::MAX, |site| self.spans[site.block].0);
            let end_of = |&inner: &u32| self.spans[self.sites[inner as usize].block].1;
            while let Some(end) = open.last().map(end_of).filter(|&end| end <= start) {
                open.pop();
                self.cover.push((end, open.last().copied()));
            }
            if let Some(site) = site {
                self.site_of[site.block] = index as u32;
                self.cover.push((start, Some(index as u32)));
                open.push(index as u32);
            }
        }
    }

    /// The last definition that every path to a reader passes, or the entry. What happens outside the blocks that it
    /// strictly dominates cannot reach a reader.
    fn scope(&self, readers: impl IntoIterator<Item = Block>) -> Block {
        let places = readers.into_iter().map(|reader| self.spans[self.dominators.parent(reader)].0);
        let (first, last) = places.fold((u32::MAX, 0), |(first, last), place| (first.min(place), last.max(place)));
        let covers = |&block: &Block| self.spans[block].0 <= first && last < self.spans[block].1;
        let defining = self.sites.iter().map(|site| site.block);
        defining.filter(covers).max_by_key(|&block| self.spans[block].0).unwrap_or(Function::ENTRY)
    }

    /// The variable's value on entry to a block.
    pub fn value_at_start(&mut self, function: &mut Function, block: Block) -> Value {
        let value = match self.existing_site(block).filter(|&site| self.sites[site].join) {
            Some(site) => self.param(function, site),
            None if block == Function::ENTRY => function.leaf(Op::Undef, self.ty),
            None => self.reaching(function, self.dominators.parent(block)),
        };
        self.fill(function);
        value
    }

    /// The variable's value when a block ends.
    fn reaching(&mut self, function: &mut Function, block: Block) -> Value {
        let passed = self.cover.partition_point(|&(start, _)| start <= self.spans[block].0);
        match self.cover[..passed].last().and_then(|&(_, site)| site) {
            Some(site) => self.sites[site as usize].last.unwrap_or_else(|| self.param(function, site as usize)),
            None => function.leaf(Op::Undef, self.ty),
        }
    }

    fn param(&mut self, function: &mut Function, site: usize) -> Value {
        let Site { block, param, .. } = &mut self.sites[site];
        *param.get_or_insert_with(|| {
            self.unfilled.push((*block, function.blocks[*block].params.len()));
            function.add_param(*block, self.ty)
        })
    }

    fn fill(&mut self, function: &mut Function) {
        while let Some((block, index)) = self.unfilled.pop() {
            for &(from, edge) in self.cfg.incoming(block) {
                let arg = self.reaching(function, from);
                function.blocks[from].edges[edge as usize].args.insert(index, arg);
            }
        }
    }
}

/// Where a value is used.
#[derive(Clone, Copy)]
enum Use {
    Operand(Value, u32),
    Argument(u32, u32),
}

/// Restores SSA form after blocks were copied or edges moved.
///
/// Each of `twins` is a value, a block, and what stands for that value at the end of that block. A use outside the
/// value's own block gets whichever of them was defined last. So does any use that its definition no longer dominates.
pub(crate) fn repair_ssa(function: &mut Function, twins: &mut [(Value, Block, Value)]) {
    // A twin need not be the same value of the input, so a debugger is shown none.
    twins.iter().for_each(|&(value, ..)| function.forget_value(value));
    function.settle_names();
    redirect_uses(function, twins, &mut Vec::new());
}

/// As [`repair_ssa`], for twins that are copies: a variable that had the value has whichever of them ran last.
pub(super) fn repair_copies(function: &mut Function, twins: &mut [(Value, Block, Value)]) {
    function.settle_names();
    let mut all = Vec::new();
    redirect_uses(function, twins, &mut all);
    function.with_tracker(|tracker, function| {
        all.extend_from_slice(twins);
        sort_by_key(&mut all, |&(value, ..)| value);
        tracker.follow_copies(function, &all);
    });
}

/// If the function has a tracker, adds the parameters that it makes to `joins`, in the form of twins.
fn redirect_uses(function: &mut Function, twins: &mut [(Value, Block, Value)], joins: &mut Vec<(Value, Block, Value)>) {
    let cfg = Cfg::new(function);
    let dominators = Dominators::new(&cfg);
    let homes = function.homes();
    let mut has_twin = Arena::filled(function.insts.len(), false);
    twins.iter().for_each(|&(value, ..)| has_twin[value] = true);
    let mut uses = Vec::new();
    for &block in &cfg.order {
        let mut note = |arg: Value, place| {
            if homes[arg] != block && (has_twin[arg] || !dominators.dominates(homes[arg], block)) {
                uses.push((arg, block, place));
            }
        };
        for &value in &function.blocks[block].insts {
            function[value].args.iter().zip(0..).for_each(|(&arg, at)| note(arg, Use::Operand(value, at)));
        }
        for (edge, index) in function.blocks[block].edges.iter().zip(0..) {
            edge.args.iter().zip(0..).for_each(|(&arg, at)| note(arg, Use::Argument(index, at)));
        }
    }
    if uses.is_empty() {
        return;
    }
    sort_by_key(&mut uses, |&(value, ..)| value);
    sort_by_key(twins, |&(value, ..)| value);
    let mut updater = SsaUpdater::new(function, &cfg, &dominators);
    for group in uses.chunk_by(|a, b| a.0 == b.0) {
        let value = group[0].0;
        let others = twins[twins.partition_point(|twin| twin.0 < value)..].iter().take_while(|twin| twin.0 == value);
        let definitions = others.map(|&(_, block, twin)| (block, twin)).chain([(homes[value], value)]);
        let readers = group.iter().map(|&(_, block, _)| block);
        updater.begin(function[value].ty, definitions.filter(|&(block, _)| cfg.is_reachable(block)), readers);
        for &(_, block, place) in group {
            let current = updater.value_at_start(function, block);
            match place {
                Use::Operand(user, at) => function[user].args[at as usize] = current,
                Use::Argument(edge, at) => function.blocks[block].edges[edge as usize].args[at as usize] = current,
            }
        }
        if function.tracker.is_some() {
            joins.extend(updater.sites.iter().filter_map(|site| Some((value, site.block, site.param?))));
        }
    }
}
