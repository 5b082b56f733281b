//! Passes on natural loops.
//!
//! Most of them stand together in the list of passes, and share one [`Forest`] for as long as none changes anything.
//! They leave values unfolded, for the combiner.

mod checks;
mod delete;
mod exit_tests;
mod expand;
mod form;
mod hints;
mod hoist;
mod idioms;
mod increments;
mod memory;
mod partial;
mod peel;
mod promote;
mod reduce;
mod rotate;
mod unroll;
mod unswitch;
mod variables;
mod widen;

pub(crate) use checks::move_range_checks;
pub(crate) use delete::delete_idle_loops;
pub(crate) use exit_tests::replace_exit_tests;
pub(crate) use hoist::{hoist_from_tests, hoist_invariants, hoist_vectors};
pub(crate) use idioms::replace_idioms;
pub(crate) use increments::place_increments;
pub(crate) use partial::unroll_partly;
pub(crate) use promote::promote_locations;
pub(crate) use reduce::reduce_strength;
pub(crate) use rotate::rotate_loops;
pub(crate) use unroll::unroll_loops;
pub(crate) use unswitch::unswitch_loops;
pub(crate) use variables::remove_redundant_variables;
pub(crate) use widen::widen_variables;

use smallvec::SmallVec;

use crate::Context;
use crate::analysis::{Forest, Loop, becomes_call, is_cold};
use crate::ir::{Arena, Block, Cfg, Function};
use form::SimpleForm;

/// How often a pass runs in a row. Each time it can get one level further out in a nest.
const MAX_RUNS: usize = 4;
/// The most instructions of a loop in which anything is looked for after LLVM's optimizer.
const MAX_OPTIMIZED_SIZE: usize = 96;

pub(crate) type LoopPass = fn(&mut Function, &Forest, &mut Context) -> Change;

/// What a pass has done.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Change {
    /// At most, it has moved instructions, and told the forest.
    Nothing,
    /// It has changed instructions and parameters, and may have left copies and dead code.
    Values,
    /// It has also changed the graph, and may have left needless blocks.
    Graph,
    /// The same, and the pass may find more to do with a new forest.
    Unfinished,
}

impl Change {
    fn only_if(self, changed: bool) -> Change {
        if changed { self } else { Change::Nothing }
    }
}

/// What lasts from one loop pass to the next.
#[derive(Default)]
pub(crate) struct LoopPasses {
    form: Option<SimpleForm>,
    has_no_loops: bool,
}

impl LoopPasses {
    /// Tells whether the pass has changed the graph. Only then is it worth folding values at once: what the other passes
    /// leave decides no branch, and can wait for the combiner's last run.
    pub fn run(&mut self, pass: LoopPass, function: &mut Function, cx: &mut Context) -> bool {
        let mut made_work = false;
        for _ in 0..MAX_RUNS {
            if self.form.is_none() && !self.has_no_loops {
                self.form = SimpleForm::new(function, may_gain);
                self.has_no_loops = self.form.is_none();
            }
            let Some(form) = &self.form else { break };
            let change = pass(function, &form.forest, cx);
            if change != Change::Nothing {
                function.resolve_copies();
            }
            made_work |= change >= Change::Graph;
            match change {
                Change::Nothing => {}
                Change::Values => self.form = self.form.take().map(|form| form.refresh(function)),
                Change::Graph | Change::Unfinished => {
                    self.form = None;
                    super::tidy(function);
                }
            }
            if change != Change::Unfinished {
                break;
            }
        }
        made_work
    }

    pub fn is_done(&self) -> bool {
        self.has_no_loops
    }

    pub fn finish(self, function: &mut Function) {
        if let Some(form) = self.form {
            form.undo(function);
        }
    }
}

/// LLVM's optimizer leaves something to do only in small loops that count, have no other inside, and seldom call. To
/// tell that needs no dominators. `header` is the target of an edge that leads back.
fn may_gain(function: &Function, cfg: &Cfg, header: Block) -> bool {
    if !function.came_optimized() {
        return true;
    }
    let edge = |&(from, edge): &(Block, u32)| &function.blocks[from].edges[edge as usize];
    if !cfg.incoming(header).iter().any(|way| increments::passes_increment(function, edge(way))) {
        return false;
    }
    let often_calls = |block: Block| {
        function.blocks[block].insts.iter().any(|&value| becomes_call(function, value))
            && !is_cold(function, block)
            && cfg.incoming(block).iter().all(|way| edge(way).weight == 0)
    };
    let sources = |block| cfg.incoming(block).iter().map(|&(from, _)| from);
    let mut blocks: SmallVec<[Block; 16]> = smallvec::smallvec![header];
    let mut size = 0;
    let mut next = 0;
    while let Some(&block) = blocks.get(next) {
        next += 1;
        size += function.blocks[block].insts.len() + cfg.incoming(block).len() / 2;
        if size > MAX_OPTIMIZED_SIZE || often_calls(block) {
            return false;
        }
        for from in sources(block) {
            let leads_back = cfg.rank(from) >= cfg.rank(block);
            if leads_back && block != header {
                return false;
            }
            if (leads_back || block != header) && !blocks.contains(&from) {
                blocks.push(from);
            }
        }
    }
    true
}

/// The loops that the forest no longer describes, since a pass has added blocks to a loop inside them.
struct Outdated {
    headers: Arena<Block, bool>,
    change: Change,
}

impl Outdated {
    fn new(function: &Function) -> Outdated {
        Outdated { headers: Arena::filled(function.blocks.len(), false), change: Change::Nothing }
    }

    fn contains(&self, lp: Loop) -> bool {
        self.headers[lp.header]
    }

    fn note_rewrite(&mut self, lp: Loop) {
        self.change = self.change.max(Change::Graph);
        let mut inner = lp.header;
        while let Some(outer) = lp.forest.nest.loops.outer(inner).filter(|&outer| !self.headers[outer]) {
            self.headers[outer] = true;
            self.change = Change::Unfinished;
            inner = outer;
        }
    }
}
