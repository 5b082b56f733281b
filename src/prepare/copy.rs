//! Copies blocks within a function, and restores SSA form once all copies are wired in.

use fxhash::FxHashMap;

use super::ssa::repair_copies;
use crate::ir::{Block, BlockData, Function, Op, ScopesId, Value};

/// An operation as a copy of it must be: alias scopes hold for one run of the original only.
pub(super) fn without_scopes(mut op: Op) -> Op {
    if let Op::Load(access)
    | Op::Store(access)
    | Op::MaskedLoad(access)
    | Op::MaskedStore(access)
    | Op::AtomicRmw(_, access)
    | Op::CmpXchg(access) = &mut op
    {
        access.scopes = ScopesId::NONE;
    }
    op
}

/// Whether a block may be copied.
pub(super) fn can_copy(function: &Function, block: Block) -> bool {
    let data = &function.blocks[block];
    let is_single = |&value: &Value| matches!(function[value].op, Op::IndirectJump | Op::AsmGoto(_));
    // No parameter can join two tokens.
    let is_token = |&value: &Value| function[value].ty == crate::ir::Type::TOKEN;
    data.label.is_none() && !data.insts.last().is_some_and(is_single) && !data.insts.iter().any(is_token)
}

#[derive(Default)]
pub(super) struct Copier {
    twins: Vec<(Value, Block, Value)>,
    values: FxHashMap<Value, Value>,
}

impl Copier {
    /// Copies blocks, given with dominators first. Edges to the first block, and those that leave, keep their targets.
    /// The copies are numbered in order from the one that is returned.
    pub fn copy(&mut self, function: &mut Function, blocks: &[Block]) -> Block {
        let first = function.blocks.len() as u32;
        let inner: FxHashMap<Block, Block> = blocks.iter().copied().zip((first..).map(Block)).skip(1).collect();
        self.values.clear();
        for (&block, copy) in blocks.iter().zip((first..).map(Block)) {
            let mut data: BlockData = function.blocks[block].clone();
            for value in data.params.iter_mut().chain(&mut data.insts) {
                let twin = self.copy_inst(function, *value);
                if function[twin].ty != crate::ir::Type::VOID {
                    self.twins.push((*value, copy, twin));
                }
                *value = twin;
            }
            for edge in &mut data.edges {
                edge.to = inner.get(&edge.to).copied().unwrap_or(edge.to);
                edge.args.iter_mut().for_each(|arg| *arg = self.values.get(arg).copied().unwrap_or(*arg));
            }
            function.blocks.push(data);
        }
        Block(first)
    }

    /// What the latest copy has in place of one of its values.
    pub fn twin(&self, value: Value) -> Value {
        self.values[&value]
    }

    fn copy_inst(&mut self, function: &mut Function, value: Value) -> Value {
        function[value].op = without_scopes(function[value].op);
        let mut inst = function[value].clone();
        inst.args.iter_mut().for_each(|arg| *arg = self.values.get(arg).copied().unwrap_or(*arg));
        match &mut inst.op {
            Op::Call(call) | Op::Invoke(call) => *call = function.calls.push(function.calls[*call].clone()),
            Op::Switch(cases) => *cases = function.cases.push(function.cases[*cases].clone()),
            _ => {}
        }
        let twin = function.insts.push(inst);
        self.values.insert(value, twin);
        twin
    }

    /// Lets each use see the original or the copy, whichever ran last.
    pub fn finish(mut self, function: &mut Function) {
        if self.values.is_empty() {
            return;
        }
        repair_copies(function, &mut self.twins);
        // An original that no edge leads to any more has not been given the arguments for the new parameters.
        super::remove_unreachable(function);
    }
}
