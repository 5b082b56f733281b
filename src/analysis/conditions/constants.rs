//! A loop's parameter that starts as a constant, and that only code behind a test of it would change.
//!
//! That takes optimism, as in sparse conditional constant propagation: suppose that it is the constant, and see whether
//! the edges which can then be taken bring anything else.

use smallvec::SmallVec;

use crate::ir::{Arena, Block, Cfg, Function, Op, Value, edge_taken, eval};

/// How many values and edges are looked at for one parameter.
const MAX_STEPS: u32 = 48;

pub(super) struct Optimist<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    homes: &'a Arena<Value, Block>,
    supposed: SmallVec<[(Value, u64); 4]>,
    steps: u32,
}

impl<'a> Optimist<'a> {
    pub fn new(function: &'a Function, cfg: &'a Cfg, homes: &'a Arena<Value, Block>) -> Self {
        Optimist { function, cfg, homes, supposed: SmallVec::new(), steps: MAX_STEPS }
    }

    /// The number that a value always is.
    pub fn constant(&mut self, value: Value) -> Option<u64> {
        let function = self.function;
        let value = function.resolve(value);
        let inst = &function[value];
        if let Op::Const(bits) = inst.op {
            return Some(bits);
        }
        self.steps = self.steps.checked_sub(1)?;
        match inst.op {
            Op::Param => {
                let supposed = self.supposed.iter().find(|&&(param, _)| param == value).map(|&(_, bits)| bits);
                supposed.or_else(|| {
                    let count = self.supposed.len();
                    let found = self.only_argument(value);
                    self.supposed.truncate(count);
                    found
                })
            }
            Op::Select => {
                let Some(truth) = self.constant(inst.args[0]) else {
                    let then = self.constant(inst.args[1])?;
                    return (self.constant(inst.args[2])? == then).then_some(then);
                };
                self.constant(inst.args[2 - truth as usize])
            }
            op if op.is_pure() && inst.ty.is_int() && !inst.args.is_empty() => {
                let args = inst.args.iter().map(|&arg| self.constant(arg)).collect::<Option<SmallVec<[u64; 3]>>>()?;
                eval::fold_scalar(function, value, &args)
            }
            _ => None,
        }
    }

    /// The edges come in the order of their blocks, so the first argument is from outside any loop that starts here.
    fn only_argument(&mut self, param: Value) -> Option<u64> {
        let function = self.function;
        let block = *self.homes.get(param)?;
        let index = function.blocks[block].params.iter().position(|&known| known == param)?;
        let mut only = None;
        for &(from, edge) in self.cfg.incoming(block) {
            self.steps = self.steps.checked_sub(1)?;
            if self.is_never_taken(from, edge) {
                continue;
            }
            let bits = self.constant(function.blocks[from].edges[edge as usize].args[index])?;
            if only.is_none() {
                self.supposed.push((param, bits));
            }
            if *only.get_or_insert(bits) != bits {
                return None;
            }
        }
        only
    }

    fn is_never_taken(&mut self, from: Block, edge: u32) -> bool {
        // The way into the loop is taken for granted.
        if self.supposed.is_empty() || self.steps == 0 {
            return false;
        }
        self.steps -= 1;
        let terminator = &self.function[self.function.terminator(from)];
        let taken = match terminator.op {
            Op::Branch | Op::Switch(_) => {
                self.constant(terminator.args[0]).and_then(|bits| edge_taken(self.function, terminator.op, bits))
            }
            _ => None,
        };
        taken.is_some_and(|taken| taken != edge as usize)
            || matches!(self.cfg.incoming(from), &[(above, edge)] if self.is_never_taken(above, edge))
    }
}
