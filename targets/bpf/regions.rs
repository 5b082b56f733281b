//! What kind of memory a pointer leads into, as far as the values that it is made of tell.

use smallvec::{SmallVec, smallvec};

use super::data::plain_section;
use super::prototypes::{self, LOOKUP};
use super::table::row;
use crate::ir::{Arena, Block, Cfg, Function, Module, Op, Type, Value};

/// How many values are looked at for one answer.
const MOST_TRACED: usize = 48;

/// A context's packet fields are the only 32 bits that the verifier lets a program use as an address.
pub(super) fn is_packet(function: &Function, pointer: Value) -> bool {
    let below = |value: Value, op: Op| (function[value].op == op).then(|| function[value].args[0]);
    let field = below(pointer, Op::IntToPtr).and_then(|number| below(number, Op::ZExt));
    function[pointer].ty == Type::PTR
        && field.is_some_and(|field| matches!(function[field].op, Op::Load(_)) && function[field].ty == Type::I32)
}

pub(super) fn is_lookup(function: &Function, pointer: Value) -> bool {
    let inst = &function[pointer];
    inst.op == Op::Result(0) && prototypes::helper(function, inst.args[0]) == Some(LOOKUP)
}

pub(super) struct Regions<'a> {
    function: &'a Function,
    module: &'a Module,
    cfg: Cfg,
    homes: Arena<Value, Block>,
}

impl<'a> Regions<'a> {
    pub fn new(function: &'a Function, module: &'a Module) -> Self {
        Regions { function, module, cfg: Cfg::new(function), homes: function.homes() }
    }

    /// Whether a pointer is sure to be neither the context nor in a stack frame. Those two come only from parameters,
    /// from slots, from functions of the program, and from the stack: the verifier follows no pointer through any other
    /// memory.
    pub fn is_plain(&self, pointer: Value) -> bool {
        let function = self.function;
        let is_program = prototypes::is_program(&self.module.symbols[function.symbol]);
        // Each value, and whether it may be the context: it may if the pointer was only loaded from it.
        let mut traced: SmallVec<[(Value, bool); 8]> = smallvec![(pointer, false)];
        let mut next = 0;
        while let Some(&(value, is_loaded)) = traced.get(next) {
            next += 1;
            let inst = &function[value];
            let sources: SmallVec<[(Value, bool); 2]> = match inst.op {
                _ if next > MOST_TRACED => return false,
                Op::Const(_) => continue,
                Op::Symbol(symbol) if plain_section(&self.module.symbols[symbol]).is_some() => continue,
                _ if is_packet(function, value) => continue,
                Op::Result(_) if self.is_kernels(inst.args[0]) => continue,
                Op::PtrAdd | Op::IntToPtr | Op::PtrToInt | Op::Opaque | Op::Machine(row::MOV64) => {
                    smallvec![(inst.args[0], is_loaded)]
                }
                Op::Load(_) => smallvec![(inst.args[0], true)],
                Op::Param if self.homes[value] == Function::ENTRY && is_program && is_loaded => continue,
                Op::Param if self.homes[value] != Function::ENTRY => {
                    let block = self.homes[value];
                    let Some(at) = function.blocks[block].params.iter().position(|&param| param == value) else {
                        return false;
                    };
                    let edges = self.cfg.incoming(block).iter().take(MOST_TRACED + 1);
                    if edges.len() > MOST_TRACED {
                        return false;
                    }
                    edges
                        .map(|&(from, edge)| (function.blocks[from].edges[edge as usize].args[at], is_loaded))
                        .collect()
                }
                _ => return false,
            };
            for source in sources {
                if !traced.contains(&source) {
                    traced.push(source);
                }
            }
        }
        true
    }

    fn is_kernels(&self, call: Value) -> bool {
        prototypes::helper(self.function, call).is_some() || prototypes::calls_kfunc(self.function, self.module, call)
    }
}
