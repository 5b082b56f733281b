//! Spares the verifier the functions that are plainly well-formed.
//!
//! The reader makes blocks, phis and the usual instructions right by construction. It has the other instructions checked
//! as they are made, and lists each use of a value. What is left is to see that definitions dominate those uses. The
//! screen only ever says that all is well or that it has a doubt, and then the verifier decides.

use super::body::Body;
use crate::ir::{Arena, Block, Cfg, Dominators, Function, Inst, Module, Op, Value, verify};

#[derive(Default)]
pub(super) struct Screen {
    pub has_doubt: bool,
    uses: Vec<(Value, Block)>,
    /// The block that was being read when each value was made.
    homes: Arena<Value, Block>,
}

impl Screen {
    pub fn clear(&mut self) {
        self.has_doubt = false;
        self.uses.clear();
        self.homes.items.clear();
    }

    #[inline(always)]
    pub fn note_use(&mut self, value: Value, block: Block) {
        self.uses.push((value, block));
    }

    /// The values that have been made since the last block are this one's.
    pub fn close_block(&mut self, block: Block, function: &Function) {
        self.homes.items.resize(function.insts.len(), block);
    }

    /// An instruction that computes a phi's constant has gone to the end of a predecessor.
    pub fn note_move(&mut self, value: Value, block: Block, module: &Module, function: &Function) {
        self.homes[value] = block;
        self.check(&function[value], block, module, function);
        let mut leaves = function[value].args.iter().map(|&arg| &function[arg]).filter(|arg| arg.op.is_leaf());
        self.has_doubt |= !leaves.all(|leaf| verify::is_well_formed_leaf(module, function, leaf));
    }

    fn check(&mut self, inst: &Inst, block: Block, module: &Module, function: &Function) {
        self.has_doubt |= match inst.op {
            Op::LandingPad(_) => true,
            Op::Param => inst.ty.bits() == 0,
            // A stand-in for the statement's own value.
            Op::Copy => true,
            op if op.is_leaf() => !verify::is_well_formed_leaf(module, function, inst),
            _ => verify::instruction(module, function, inst).is_err(),
        };
        inst.args.iter().for_each(|&arg| self.note_use(arg, block));
    }

    /// The function's blocks and copies are still as they were read.
    pub fn passes(&self, function: &Function, uses_stand_ins: bool) -> bool {
        if self.has_doubt || verify::signature(&function.signature).is_err() {
            return false;
        }
        if function.blocks.len() == 1 {
            return !uses_stand_ins;
        }
        let cfg = Cfg::new(function);
        let dominators = Dominators::new(&cfg);
        let reaches = |value: Value, block| dominators.dominates(self.homes[value], block);
        self.uses.iter().all(|&(value, block)| {
            let is_available = if uses_stand_ins && function[value].op == Op::Copy {
                // It was used before its definition, which so must be in another block.
                let source = function[value].args[0];
                function[source].op != Op::Copy && self.homes[source] != block && reaches(source, block)
            } else {
                reaches(value, block) || function[value].op.is_leaf()
            };
            is_available || !cfg.is_reachable(block)
        })
    }
}

impl Body<'_, '_> {
    /// Checks the values from `first` on, which one statement has made.
    pub fn screen_since(&mut self, first: Value) {
        for inst in &self.ir.function.insts.items[first.0 as usize..] {
            self.buffers.screen.check(inst, self.ir.block, &self.reader.module, self.ir.function);
        }
    }
}
