//! A body that is inlined at an `invoke` must unwind to that call's landing pad.
//!
//! Its calls become invokes. Its own pads now lie in the caller's frame, which the unwinder visits only once, so they
//! take on the outer pad's clauses, and jump to its code where they used to resume unwinding.

use crate::ir::hash::Map;
use crate::ir::{Args, Attributes, Block, Callee, Cursor, Edge, Function, Op, SymbolId, Tail, Value};
use crate::prepare::calls::{pad_of, resumed};
use crate::prepare::{first_free, set_jump, split_block};

/// For some landing pads, the block that has their code. It takes the pad's parameters, and then the exception if the
/// code uses that.
pub(super) type Handlers = Map<Block, Block>;

pub(super) fn resumes(function: &Function) -> bool {
    !function.pads.is_empty() && function.instructions().any(|value| resumed(function, value).is_some())
}

/// What all landing pads of one function share. Selectors are numbered by the list of types.
pub(super) struct Tables {
    personality: Option<SymbolId>,
    type_infos: Vec<Option<SymbolId>>,
}

impl Tables {
    pub fn of(function: &Function) -> Tables {
        Tables { personality: function.personality, type_infos: function.type_infos.clone() }
    }

    /// Makes room for the landing pads of a callee, unless they clash with those that are there.
    pub fn admit(&mut self, callee: &Function) -> bool {
        if !has_pads(callee) {
            return true;
        }
        let agrees = self.personality.is_none_or(|own| callee.personality == Some(own))
            && self.type_infos.iter().zip(&callee.type_infos).all(|(a, b)| a == b);
        if agrees {
            self.personality = callee.personality;
            self.type_infos.extend(callee.type_infos.iter().skip(self.type_infos.len()));
        }
        agrees
    }

    pub fn give_to(self, function: &mut Function) {
        function.personality = self.personality;
        function.type_infos = self.type_infos;
    }
}

pub(super) fn has_pads(function: &Function) -> bool {
    !function.pads.is_empty() && function.blocks.keys().any(|block| pad_of(function, block).is_some())
}

/// Whether the callee's landing pads can lead on to that of `site`, a call in `block`.
pub(super) fn pads_fit(caller: &Function, block: Block, site: Value, callee: &Function) -> bool {
    if matches!(caller[site].op, Op::Call(_)) || callee.pads.is_empty() {
        return true;
    }
    let mut pads = callee.blocks.keys().filter_map(|block| pad_of(callee, block));
    // Code that tells types apart need not be ready for the outer pad's. And a `resume` has only the exception, so it
    // cannot give the outer code a selector.
    let is_ready = |pad| callee.pads[pad].clauses.is_empty() || callee.catches_everything(pad);
    let outer = caller.blocks[block].edges[1].to;
    let opening = &caller.blocks[outer].insts[..first_free(caller, outer)];
    let needs_selector = opening.iter().any(|&value| caller[value].op == Op::Result(1));
    pads.all(is_ready) && !(needs_selector && resumes(callee))
}

/// Gives the code of some invokes' landing pads a block of its own, which a jump can lead to.
pub(super) fn open_pads(function: &mut Function, is_wanted: impl Fn(&Function, Value) -> bool) -> Handlers {
    let mut handlers = Handlers::default();
    for block in function.blocks.keys() {
        let site = function.terminator(block);
        if matches!(function[site].op, Op::Invoke(_)) && is_wanted(function, site) {
            handlers.insert(function.blocks[block].edges[1].to, block);
        }
    }
    // Opening a pad moves its block's terminator, so all are found first.
    let mut pads: Vec<Block> = handlers.keys().copied().collect();
    pads.sort_unstable();
    handlers.extend(pads.into_iter().map(|pad| (pad, open(function, pad))));
    handlers
}

fn open(function: &mut Function, pad: Block) -> Block {
    let handler = split_block(function, pad, first_free(function, pad));
    // The old values become the handler's parameters, so that their users need no change.
    let mut params = std::mem::take(&mut function.blocks[pad].params);
    let mut args: Args = params.iter().map(|&param| function.add_param(pad, function[param].ty)).collect();
    let landing = function.blocks[pad].insts[0];
    let origin = function[landing].origin;
    let mut exception = None;
    for result in function.blocks[pad].insts.split_off(1) {
        debug_assert_eq!(function[result].op, Op::Result(0), "`pads_fit` has seen to it");
        if let Some(first) = exception {
            function.replace(result, first);
            continue;
        }
        args.push(function.append(pad, Op::Result(0), function[result].ty, &[landing], origin));
        function[result].op = Op::Param;
        function[result].args.clear();
        params.push(result);
        exception = Some(result);
    }
    function.blocks[handler].params = params;
    Cursor::new(function, pad, origin).jump(handler, &args);
    handler
}

/// Makes the blocks from `first` on unwind along the edge `outer`.
pub(super) fn lead_to(function: &mut Function, first: Block, outer: &Edge, handlers: &Handlers) {
    let outer_pad = pad_of(function, outer.to).map(|pad| function.pads[pad].clone()).unwrap_or_default();
    for block in function.blocks.keys().skip(first.0 as usize) {
        if let Some(pad) = pad_of(function, block).filter(|&pad| !function.catches_everything(pad)) {
            debug_assert!(function.pads[pad].clauses.is_empty(), "`pads_fit` has seen to it");
            function.pads[pad].clauses = outer_pad.clauses.clone();
            function.pads[pad].cleanup = true;
        }
        for at in (0..function.blocks[block].insts.len()).rev() {
            let value = function.blocks[block].insts[at];
            let Op::Call(id) = function[value].op else { continue };
            if let Some((exception, &handler)) = resumed(function, value).zip(handlers.get(&outer.to)) {
                let mut args = outer.args.clone();
                if function.blocks[handler].params.len() > args.len() {
                    args.push(exception);
                }
                // What came after the call cannot be reached.
                split_block(function, block, at + 1);
                set_jump(function, block, Edge { to: handler, args, weight: 0 });
                continue;
            }
            let call = &mut function.calls[id];
            if matches!(call.callee, Callee::Pointer) && !call.attributes.contains(Attributes::NO_UNWIND) {
                call.tail = Tail::No;
                function[value].op = Op::Invoke(id);
                let normal = split_block(function, block, at + 1);
                function.blocks[block].edges = [Edge::new(normal, &[]), Edge { weight: 0, ..outer.clone() }].into();
            }
        }
    }
}
