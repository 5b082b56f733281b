//! Mutable variables. A read that its own block cannot answer gets a stand-in, which is resolved when the graph is whole.

use super::{Builder, NO_VALUE, Operand};
use crate::Error;
use crate::ir::debug::RecordKind;
use crate::ir::hash::Map;
use crate::ir::{Arena, Block, Cfg, Dominators, Entity, Function, Op, Origin, Type, Value, entities};
use crate::prepare::SsaUpdater;

entities! {
    /// A variable that can be set any number of times, in any block.
    pub Variable;
}

struct History {
    ty: Type,
    /// In the order in which they were made.
    writes: Vec<(Block, Value)>,
    stand_ins: Vec<(Block, Value)>,
    /// The block in which it was last set or read, and its value there.
    last: (Block, Value),
}

#[derive(Default)]
pub(super) struct Variables {
    histories: Arena<Variable, History>,
    /// The value at the end of each block that is not a variable's `last`, as far as that has been built. Only a
    /// block that is taken up again asks for it, which most front ends never do, so it is filed only then.
    left: Map<(Variable, Block), Value>,
    unfiled: Vec<((Variable, Block), Value)>,
    /// For each block, whether a variable has been left with a value in it.
    has_left: Vec<bool>,
}

/// Variables.
impl Builder<'_> {
    /// A new variable, which is zero until it is set.
    #[track_caller]
    pub fn variable(&mut self, ty: Type) -> Variable {
        let allowed = self.require("variable", ty.bits() > 0, "`void` has no values");
        let zero = if allowed { self.function.constant(ty, 0) } else { NO_VALUE };
        let last = (Function::ENTRY, zero);
        let variable = self.variables.histories.push(History { ty, writes: vec![last], stand_ins: Vec::new(), last });
        self.tag.handle(variable)
    }

    #[track_caller]
    pub(super) fn variable_type(&mut self, method: &'static str, variable: Variable) -> Option<Type> {
        let ty = self.variables.histories.get(self.tag.index(variable)).map(|history| history.ty);
        self.accept(method, ty.ok_or_else(|| Error::invalid("that is no variable of this function")))
    }

    /// Sets a variable, from here on.
    #[track_caller]
    pub fn set(&mut self, variable: Variable, value: impl Into<Operand>) {
        let Some(ty) = self.variable_type("set", variable) else { return };
        let value = self.operand("set", ty, value.into());
        let given = self.type_of(value);
        self.are_values("set", &[value]);
        if given != ty {
            self.accept::<()>("set", Err(Error::invalid(format!("the variable has type `{ty}`, not `{given}`"))));
        } else if self.require("set", !self.is_terminated(), "the block has already ended") {
            let variable = self.tag.index(variable);
            let value = self.tag.index(value);
            self.variables.histories[variable].writes.push((self.block, value));
            self.variables.note(variable, self.block, value);
            self.note_variable(RecordKind::Value, variable, value);
        }
    }

    /// What a variable holds here.
    #[track_caller]
    pub fn get(&mut self, variable: Variable) -> Value {
        let Some(ty) = self.variable_type("get", variable) else { return NO_VALUE };
        let variable = self.tag.index(variable);
        let value = self.variables.latest(variable, self.block).unwrap_or_else(|| {
            let stand_in = self.function.make(Op::Param, ty, &[], Origin::NONE);
            self.variables.histories[variable].stand_ins.push((self.block, stand_in));
            self.note_variable(RecordKind::Read, variable, stand_in);
            stand_in
        });
        self.variables.note(variable, self.block, value);
        self.tag.handle(value)
    }
}

impl Variables {
    fn note(&mut self, variable: Variable, block: Block, value: Value) {
        let (earlier, left) = std::mem::replace(&mut self.histories[variable].last, (block, value));
        if earlier != block {
            self.unfiled.push(((variable, earlier), left));
            self.has_left.resize(self.has_left.len().max(earlier.index() + 1), false);
            self.has_left[earlier.index()] = true;
        }
    }

    /// The value at the end of the block so far, if the block has set or read the variable.
    fn latest(&mut self, variable: Variable, block: Block) -> Option<Value> {
        match self.histories[variable].last {
            (last, value) if last == block => Some(value),
            _ if self.has_left.get(block.index()) == Some(&true) => {
                self.left.extend(self.unfiled.drain(..));
                self.left.get(&(variable, block)).copied()
            }
            _ => None,
        }
    }

    pub fn resolve(&self, function: &mut Function, cfg: &Cfg, dominators: &Dominators) {
        let mut wanted = self.histories.items.iter().filter(|history| !history.stand_ins.is_empty()).peekable();
        if wanted.peek().is_none() {
            return;
        }
        let mut updater = SsaUpdater::new(function, cfg, dominators);
        let declared: Arena<Block, usize> = function.blocks.items.iter().map(|block| block.params.len()).collect();
        for history in wanted {
            let writes = history.writes.iter().copied().filter(|&(block, _)| cfg.is_reachable(block));
            let readers = history.stand_ins.iter().map(|&(block, _)| block).filter(|&block| cfg.is_reachable(block));
            updater.begin(history.ty, writes, readers);
            for &(block, stand_in) in &history.stand_ins {
                let value = cfg.is_reachable(block).then(|| updater.value_at_start(function, block));
                // Only a write of a value that does not dominate it can lead back to the stand-in.
                let value = value.map(|value| function.resolve(value)).filter(|&value| value != stand_in);
                let value = value.unwrap_or_else(|| function.leaf(Op::Undef, history.ty));
                function.replace(stand_in, value);
            }
        }
        // The updater leaves out the edges of blocks that never run.
        for block in function.blocks.keys().filter(|&block| !cfg.is_reachable(block)) {
            for edge in 0..function.blocks[block].edges.len() {
                let to = function.blocks[block].edges[edge].to;
                for index in declared[to]..function.blocks[to].params.len() {
                    let any = function.leaf(Op::Undef, function[function.blocks[to].params[index]].ty);
                    function.blocks[block].edges[edge].args.push(any);
                }
            }
        }
        function.resolve_copies();
    }
}
