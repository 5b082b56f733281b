//! Folds constants, and reuses what a dominating instruction has computed, loaded or stored.
//!
//! The combiner does far more with values, but it never changes the graph. This pass is for what the passes round it
//! need: it shows them constant branches, equal addresses and bare conditions.

use fxhash::FxHashMap;

use super::{fold_branch, replace_trivial_params};
use crate::Context;
use crate::analysis::{Aliasing, Effect, Location, Tags, Verdicts, floats};
use crate::ir::{Arena, Block, Cfg, Dominators, Function, Op, Type, Value, eval};
use crate::target::Target;

/// How many locations' contents are remembered.
const MAX_CONTENTS: usize = 24;
/// How many instructions between a join and its dominator are searched for stores.
const MAX_SEARCH: usize = 120;

type Contents = Vec<(Location, Value)>;

struct Numbering<'a> {
    target: &'a dyn Target,
    aliasing: Aliasing<'a>,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    computed: FxHashMap<(Op, Type, [Value; 3]), (Value, Block)>,
    /// A condition's value in the blocks that a block dominates.
    decided: FxHashMap<Value, (bool, Block)>,
    /// What memory holds at the end of each block.
    contents: Arena<Block, Contents>,
}

/// Every block must be reachable. Some may not be afterwards, and there is dead code.
pub(crate) fn number_values(function: &mut Function, cx: &mut Context) {
    let cfg = &Cfg::new(function);
    let dominators = &Dominators::new(cfg);
    let contents = Arena::filled(function.blocks.len(), Vec::new());
    let computed = FxHashMap::with_capacity_and_hasher(function.insts.len() / 4, Default::default());
    cx.with_scratch(|cx, verdicts: &mut Verdicts| {
        let aliasing = Aliasing::new(cx.module, verdicts, function);
        let decided = FxHashMap::default();
        let mut numbering = Numbering { target: cx.target, aliasing, cfg, dominators, computed, decided, contents };
        for block in dominators.preorder(cfg) {
            replace_trivial_params(function, cfg, block);
            numbering.visit(function, block);
        }
    });
    function.resolve_copies();
    function.blocks.keys().for_each(|block| _ = fold_branch(function, block));
}

impl Numbering<'_> {
    fn visit(&mut self, function: &mut Function, block: Block) {
        let shares = self.target.moves_code();
        let mut contents = if shares { self.inherit(function, block) } else { Vec::new() };
        for index in 0..function.blocks[block].insts.len() {
            let value = function.blocks[block].insts[index];
            for at in 0..function[value].args.len() {
                function[value].args[at] = function.resolve(function[value].args[at]);
            }
            let same = match function[value].op {
                Op::Branch => {
                    self.simplify_branch(function, block, value);
                    None
                }
                _ if floats(function, value) => simplify(function, value, self.target.big_endian())
                    .or_else(|| shares.then(|| self.share(function, block, value)).flatten()),
                _ if shares => self.access(function, value, &mut contents),
                _ => None,
            };
            if let Some(same) = same {
                function.replace(value, same);
            }
        }
        self.contents[block] = contents;
    }

    /// Notes what the way into a block says about conditions, and gives what is known of memory there.
    fn inherit(&mut self, function: &Function, block: Block) -> Contents {
        let above = self.dominators.parent(block);
        let mut contents = self.contents[above].clone();
        if let &[(from, edge)] = self.cfg.incoming(block) {
            let terminator = &function[function.terminator(from)];
            if terminator.op == Op::Branch && function.as_const(terminator.args[0]).is_none() {
                self.decided.insert(terminator.args[0], (edge == 0, block));
            }
            return contents;
        }
        // At a join, what the dominator knew holds unless a block on some path from there writes it. Those blocks are
        // found by going backwards.
        let mut between = smallvec::SmallVec::<[Block; 16]>::new();
        let mut next = 0;
        let mut steps = 0;
        let mut current = Some(block);
        while let Some(below) = current
            && !contents.is_empty()
        {
            for &(from, _) in self.cfg.incoming(below) {
                let is_new = from != above && !between.contains(&from);
                steps += if is_new { function.blocks[from].insts.len() } else { 1 };
                if steps > MAX_SEARCH {
                    return Vec::new();
                }
                if is_new {
                    between.push(from);
                    function.blocks[from].insts.iter().for_each(|&value| self.forget(function, value, &mut contents));
                }
            }
            current = between.get(next).copied();
            next += 1;
        }
        contents
    }

    fn forget(&mut self, function: &Function, value: Value, contents: &mut Contents) {
        if !contents.is_empty()
            && let Some(write) = self.aliasing.write(function, value)
        {
            contents.retain(|&(location, _)| !self.aliasing.conflict(&write, &Effect::Read(location)));
        }
    }

    /// Follows what an instruction does to memory. For a load, gives its value if that is known.
    fn access(&mut self, function: &Function, value: Value, contents: &mut Contents) -> Option<Value> {
        self.forget(function, value, contents);
        let mut location = self.aliasing.plain_location(function, value)?;
        // What this access states of itself need not be true of a later one at the same address.
        location.tags = Tags::NONE;
        location.invariant = false;
        let inst = &function[value];
        let known =
            contents.iter().find(|&&(known, held)| known.address == location.address && function[held].ty == inst.ty);
        if let Some(&(_, held)) = known {
            return Some(held);
        }
        if contents.len() == MAX_CONTENTS {
            contents.remove(0);
        }
        contents.push((location, inst.args.get(1).copied().unwrap_or(value)));
        None
    }

    fn share(&mut self, function: &mut Function, block: Block, value: Value) -> Option<Value> {
        let inst = &function[value];
        let mut operands = [Value(u32::MAX); 3];
        operands.get_mut(..inst.args.len())?.copy_from_slice(&inst.args);
        let entry = self.computed.entry((inst.op, inst.ty, operands)).or_insert((value, block));
        // The walk has left the earlier one's subtree for good.
        if !self.dominators.dominates(entry.1, block) {
            *entry = (value, block);
        }
        let earlier = entry.0;
        let promises = inst.promises;
        function[earlier].promises &= promises;
        (earlier != value).then_some(earlier)
    }

    fn simplify_branch(&self, function: &mut Function, block: Block, branch: Value) {
        let condition = function[branch].args[0];
        if let Some(&(truth, _)) =
            self.decided.get(&condition).filter(|known| self.dominators.dominates(known.1, block))
        {
            function[branch].args[0] = function.constant(Type::I1, truth.into());
        }
    }
}

/// A value that an instruction always equals. It may also rewrite the instruction in place.
fn simplify(function: &mut Function, value: Value, big_endian: bool) -> Option<Value> {
    let op = function[value].op;
    let ty = function[value].ty;
    let is_constant = |&arg: &Value| matches!(function[arg].op, Op::Const(_) | Op::Bytes(_));
    if function[value].args.iter().all(is_constant) {
        let args = function[value].args.clone();
        return eval::fold(function, op, ty, &args, big_endian);
    }
    if (op.is_commutative() && ty.is_int() || op.is_int_compare()) && is_constant(&function[value].args[0]) {
        function[value].args.swap(0, 1);
        function[value].op = op.swapped();
    }
    let inst = &function[value];
    let first = inst.args[0];
    let constant = inst.args.get(1).and_then(|&arg| function.as_const(arg));
    let widened = matches!(function[first].op, Op::ZExt | Op::SExt).then(|| function[first].args[0]);
    match (inst.op, constant) {
        (Op::Select, _) => function.as_const(first).map(|truth| inst.args[2 - truth as usize]),
        (Op::Add | Op::Sub | Op::Or | Op::Xor | Op::Shl | Op::LShr | Op::AShr | Op::PtrAdd, Some(0))
        | (Op::Mul, Some(1)) => Some(first),
        (Op::Trunc, _) => widened.filter(|&narrow| function[narrow].ty == ty),
        (Op::ZExt | Op::SExt, _) if function[first].op == Op::ZExt || function[first].op == op => {
            (function[value].op, function[value].args[0]) = (function[first].op, widened?);
            None
        }
        (Op::Ne | Op::Eq, Some(0)) => {
            let truth = widened.filter(|&narrow| function[narrow].ty == Type::I1)?;
            if inst.op == Op::Ne { Some(truth) } else { negate(function, value, truth) }
        }
        (Op::Xor, Some(1)) if ty == Type::I1 => negate(function, value, first),
        _ => None,
    }
}

/// Rewrites `value` as the opposite of `truth`.
fn negate(function: &mut Function, value: Value, truth: Value) -> Option<Value> {
    let (op, args) = match function[truth].op.negated().filter(|op| op.is_int_compare()) {
        Some(op) => (op, function[truth].args.clone()),
        None if function[truth].op == Op::Xor && function.as_const(function[truth].args[1]) == Some(1) => {
            return Some(function[truth].args[0]);
        }
        None => (Op::Xor, [truth, function.constant(Type::I1, 1)].into_iter().collect()),
    };
    function[value].op = op;
    function[value].args = args;
    None
}
