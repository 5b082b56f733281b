//! The outputs of `asm goto` on its jumping edges.
//!
//! The results of a call that ends its block exist on its first edge alone. Assembly whose outputs are used elsewhere
//! becomes an ordinary call, which keeps its labels among its constraints and has one more output: the number of the edge
//! that it took. A switch on that number follows.

use std::sync::Arc;

use crate::ir::hash::Map;
use crate::ir::{Attributes, Block, Callee, Case, Cfg, Cursor, Dominators, Function, Op, Param, Type, Value};

pub(super) fn share_outputs(function: &mut Function) {
    let mut homes: Map<Value, (Block, Block)> = Map::default();
    for (block, data) in function.blocks.iter() {
        if matches!(function[function.terminator(block)].op, Op::AsmGoto(_)) {
            let after = data.edges[0].to;
            homes.extend(results(function, after).map(|result| (result, (block, after))));
        }
    }
    if homes.is_empty() {
        return;
    }
    let cfg = Cfg::new(function);
    let dominators = Dominators::new(&cfg);
    let mut shared = Vec::new();
    for &user in &cfg.order {
        let data = &function.blocks[user];
        let operands = data.insts.iter().flat_map(|&value| &function[value].args);
        let used = operands.chain(data.edges.iter().flat_map(|edge| &edge.args)).filter_map(|arg| homes.get(arg));
        shared.extend(used.filter(|(_, after)| !dominators.dominates(*after, user)));
    }
    shared.sort_unstable();
    shared.dedup();
    shared.into_iter().for_each(|(block, after)| switch_after(function, block, after));
}

fn results(function: &Function, block: Block) -> impl Iterator<Item = Value> {
    function.blocks[block].insts.iter().copied().take_while(|&value| matches!(function[value].op, Op::Result(_)))
}

fn switch_after(function: &mut Function, block: Block, after: Block) {
    let value = function.terminator(block);
    let Op::AsmGoto(id) = function[value].op else { return };
    let call = &mut function.calls[id];
    let (Callee::Asm(assembly), Ok(number)) = (&mut call.callee, u16::try_from(call.signature.results.len())) else {
        return;
    };
    let assembly = Arc::make_mut(assembly);
    assembly.constraints += ",=r";
    assembly.side_effects = true;
    Arc::make_mut(&mut call.signature).results.push(Param::new(Type::I32));
    call.attributes -= Attributes::MEMORY | Attributes::WILL_RETURN;
    function[value].op = Op::Call(id);

    let count = results(function, after).count();
    let outputs: Vec<Value> = function.blocks[after].insts.drain(..count).collect();
    function.blocks[block].insts.extend(outputs);
    let edges = std::mem::take(&mut function.blocks[block].edges);
    let cases = function.cases.push((1..edges.len() as u32).map(|edge| Case { value: edge.into(), edge }).collect());
    let mut at = Cursor::new(function, block, function[value].origin);
    let taken = at.op(Op::Result(number), Type::I32, &[value]);
    at.terminate(Op::Switch(cases), &[taken], edges);
}
