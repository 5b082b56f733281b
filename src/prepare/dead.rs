//! Removes instructions and block parameters that nothing needs. Every block must be reachable.

use crate::ir::hash::Map;
use crate::ir::{Arena, Attributes, Block, Callee, Cfg, Function, Inst, Op, Value};

/// A parameter that is trivial only once one of a later block has gone takes another sweep.
const MAX_SWEEPS: usize = 8;

/// Whether an instruction must run even if its value is unused.
fn is_needed(function: &Function, inst: &Inst) -> bool {
    let harmless = Attributes::NO_WRITE | Attributes::WILL_RETURN | Attributes::NO_UNWIND;
    match inst.op {
        Op::Call(id) => {
            let call = &function.calls[id];
            !(matches!(call.callee, Callee::Pointer) && call.details.is_none() && call.attributes.contains(harmless))
        }
        op => op.has_effect(),
    }
}

/// Removes what no effect depends on, cycles through parameters included.
pub(crate) fn remove_dead_code(function: &mut Function) {
    remove_dead_code_in(function, &Cfg::new(function));
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mark {
    Unseen,
    Live,
    /// The sweep has passed it, and nothing had needed it by then.
    Passed,
}

struct Marks {
    marks: Arena<Value, Mark>,
    /// Those that came to be needed after the sweep had passed them.
    revived: Vec<Value>,
}

impl Marks {
    #[inline]
    fn need(&mut self, value: Value) {
        if std::mem::replace(&mut self.marks[value], Mark::Live) == Mark::Passed {
            self.revived.push(value);
        }
    }

    /// An argument is needed only if its parameter is, which is what lets a dead cycle go.
    fn need_arguments(&mut self, function: &Function, cfg: &Cfg, block: Block, index: usize) {
        for &(from, edge) in cfg.incoming(block) {
            self.need(function.blocks[from].edges[edge as usize].args[index]);
        }
    }
}

/// [`remove_dead_code`], for a caller that has the graph at hand. One sweep backwards sees each user before its
/// operands, save for what goes round a loop.
pub(crate) fn remove_dead_code_in(function: &mut Function, cfg: &Cfg) {
    let mut live = Marks { marks: Arena::filled(function.insts.len(), Mark::Unseen), revived: Vec::new() };
    let mut passed_params = Map::default();
    function.blocks[Function::ENTRY].params.iter().for_each(|&param| live.need(param));
    let unreached = function.blocks.keys().filter(|&block| !cfg.is_reachable(block));
    let mut suspects = Vec::new();
    for block in unreached.chain(cfg.order.iter().rev().copied()) {
        let data = &function.blocks[block];
        let mut has_passed = false;
        for &value in data.insts.iter().rev() {
            let inst = &function[value];
            if live.marks[value] == Mark::Live || is_needed(function, inst) {
                live.marks[value] = Mark::Live;
                inst.args.iter().for_each(|&arg| live.need(arg));
            } else {
                live.marks[value] = Mark::Passed;
                has_passed = true;
            }
        }
        for (index, &param) in data.params.iter().enumerate() {
            if live.marks[param] == Mark::Live {
                live.need_arguments(function, cfg, block, index);
            } else {
                live.marks[param] = Mark::Passed;
                passed_params.insert(param, (block, index));
                has_passed = true;
            }
        }
        if has_passed {
            suspects.push(block);
        }
    }
    while let Some(value) = live.revived.pop() {
        function[value].args.iter().for_each(|&arg| live.need(arg));
        if function[value].op == Op::Param {
            let (block, index) = passed_params[&value];
            live.need_arguments(function, cfg, block, index);
        }
    }
    for block in suspects {
        function.blocks[block].insts.retain(|&value| live.marks[value] == Mark::Live);
        retain_params(function, cfg, block, |_, param| live.marks[param] == Mark::Live);
    }
}

/// Drops the parameters of a block that fail the test, and their arguments.
pub(crate) fn retain_params(function: &mut Function, cfg: &Cfg, block: Block, keep: impl Fn(&Function, Value) -> bool) {
    let params = &function.blocks[block].params;
    if params.iter().all(|&param| keep(function, param)) {
        return;
    }
    let kept: Vec<bool> = params.iter().map(|&param| keep(function, param)).collect();
    for &(from, edge) in cfg.incoming(block) {
        let mut flags = kept.iter();
        function.blocks[from].edges[edge as usize].args.retain(|_| flags.next() == Some(&true));
    }
    let mut flags = kept.iter();
    function.blocks[block].params.retain(|_| flags.next() == Some(&true));
}

/// The one value other than itself that a parameter ever has.
fn sole_argument(function: &Function, cfg: &Cfg, block: Block, index: usize) -> Option<Value> {
    let param = function.blocks[block].params[index];
    let mut args = (cfg.incoming(block).iter())
        .map(|&(from, edge)| function.resolve(function.blocks[from].edges[edge as usize].args[index]))
        .filter(|&arg| arg != param);
    let first = args.next()?;
    args.all(|arg| arg == first).then_some(first)
}

/// Replaces the parameters of one block that always get the same value. Leaves copies.
pub(crate) fn replace_trivial_params(function: &mut Function, cfg: &Cfg, block: Block) -> bool {
    let mut changed = false;
    for index in 0..function.blocks[block].params.len() {
        if let Some(arg) = sole_argument(function, cfg, block, index) {
            function.replace(function.blocks[block].params[index], arg);
            changed = true;
        }
    }
    if changed {
        retain_params(function, cfg, block, |function, param| function[param].op == Op::Param);
    }
    changed
}

/// Replaces each parameter that always gets the same value by that value.
pub(crate) fn remove_trivial_params(function: &mut Function, cfg: &Cfg) -> bool {
    let mut sweep = || cfg.order.iter().fold(false, |any, &block| replace_trivial_params(function, cfg, block) | any);
    let changed = (0..MAX_SWEEPS).take_while(|_| sweep()).count() > 0;
    if changed {
        function.resolve_copies();
    }
    changed
}
