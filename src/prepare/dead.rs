//! Removes instructions and block parameters that nothing needs. Every block must be reachable.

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

/// [`remove_dead_code`], for a caller that has the graph at hand.
pub(crate) fn remove_dead_code_in(function: &mut Function, cfg: &Cfg) {
    let mut live = Arena::filled(function.insts.len(), false);
    let mut places: Arena<Value, (Block, u32)> = Arena::filled(function.insts.len(), (Function::ENTRY, 0));
    let mut work = Vec::new();
    for (block, data) in function.blocks.iter() {
        data.params.iter().zip(0..).for_each(|(&param, index)| places[param] = (block, index));
        work.extend(data.insts.iter().filter(|&&value| is_needed(function, &function[value])));
    }
    work.extend(&function.blocks[Function::ENTRY].params);
    work.iter().for_each(|&value: &Value| live[value] = true);
    while let Some(value) = work.pop() {
        let mut need = |arg: Value| {
            if !std::mem::replace(&mut live[arg], true) {
                work.push(arg);
            }
        };
        function[value].args.iter().for_each(|&arg| need(arg));
        // An argument is needed only if its parameter is, which is what lets a dead cycle go.
        if matches!(function[value].op, Op::Param) {
            let (block, index) = places[value];
            for &(from, edge) in cfg.incoming(block) {
                need(function.blocks[from].edges[edge as usize].args[index as usize]);
            }
        }
    }
    for block in function.blocks.keys() {
        function.blocks[block].insts.retain(|&value| live[value]);
        retain_params(function, cfg, block, |_, param| live[param]);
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
