//! Rewrites the arguments of edges so that fewer of them need a register or a move.

use super::dead::retain_params;
use super::first_free;
use crate::ir::{Block, Cfg, Function, Op, Value};

/// Pairs of parameters are compared, so a block with more is left alone.
const MAX_PARAMS: usize = 16;

pub(crate) fn simplify_arguments(function: &mut Function) {
    let mut may_derive = false;
    for block in function.blocks.keys() {
        if function.blocks[block].edges.iter().any(|edge| !edge.args.is_empty()) {
            pass_tested_values(function, block);
            may_derive |= function.blocks[block].edges.iter().any(|edge| passes_sum_and_operand(function, &edge.args));
        }
    }
    if may_derive {
        let cfg = Cfg::new(function);
        cfg.order.iter().for_each(|&block| derive_params(function, &cfg, block));
    }
}

fn passes_sum_and_operand(function: &Function, args: &[Value]) -> bool {
    let is_derived =
        |&arg: &Value| matches!(function[arg].op, Op::Add | Op::PtrAdd) && args.contains(&function[arg].args[0]);
    (2..=MAX_PARAMS).contains(&args.len()) && args.iter().any(is_derived)
}

/// On an edge where a variable has just been found equal to a constant, passes the variable in place of the constant.
///
/// Optimizers do the opposite, which costs an instruction to put a value where it already is.
fn pass_tested_values(function: &mut Function, block: Block) {
    let branch = &function[function.terminator(block)];
    if branch.op != Op::Branch {
        return;
    }
    let test = &function[branch.args[0]];
    if let (Op::Eq | Op::Ne, &[variable, constant]) = (test.op, &test.args[..])
        && matches!(function[variable].op, Op::Param | Op::Result(_))
        && function.as_const(constant).is_some()
    {
        let side = usize::from(test.op == Op::Ne);
        if let Some(arg) = function.blocks[block].edges[side].args.iter_mut().find(|arg| **arg == constant) {
            *arg = variable;
        }
    }
}

/// Computes a parameter from another in the block itself, if every edge passes that other plus the same constant.
fn derive_params(function: &mut Function, cfg: &Cfg, block: Block) {
    let params = &function.blocks[block].params;
    if block == Function::ENTRY || !(2..=MAX_PARAMS).contains(&params.len()) {
        return;
    }
    let mut changed = false;
    for index in 0..params.len() {
        let Some((op, base, step)) = derivation(function, cfg, block, index) else { continue };
        let param = function.blocks[block].params[index];
        let at = first_free(function, block);
        function[param].op = op;
        function[param].args = [base, step].into_iter().collect();
        function.blocks[block].insts.insert(at, param);
        changed = true;
    }
    if changed {
        retain_params(function, cfg, block, |function, param| function[param].op == Op::Param);
    }
}

/// The addition, the other parameter and the constant that give parameter `index`.
fn derivation(function: &Function, cfg: &Cfg, block: Block, index: usize) -> Option<(Op, Value, Value)> {
    let mut edges = cfg.incoming(block).iter().map(|&(from, edge)| &function.blocks[from].edges[edge as usize].args);
    let first = edges.next()?;
    let sum = Some(&function[first[index]]).filter(|sum| matches!(sum.op, Op::Add | Op::PtrAdd))?;
    let other = first.iter().position(|&arg| arg == sum.args[0])?;
    let step = sum.args[1];
    let base = function.blocks[block].params[other];
    let agrees =
        edges.all(|args| function[args[index]].op == sum.op && function[args[index]].args[..] == [args[other], step]);
    (agrees && function.as_const(step).is_some() && function[base].op == Op::Param).then_some((sum.op, base, step))
}
