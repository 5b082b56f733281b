//! Lets a value that is passed from block to block stay in one register.

use crate::ir::{Block, Cfg, Function, Op, Type, Value};
use crate::prepare::remove_dead_code;

/// The most parameters of a block that are compared in pairs.
const MOST_PARAMS: usize = 12;

/// Makes a block's parameter the operand that is overwritten, since the result is likely to be passed for it again.
pub(super) fn update_in_place(function: &mut Function) {
    for value in function.instructions().collect::<Vec<_>>() {
        let inst = &function[value];
        let is_param = |index: usize| function[inst.args[index]].op == Op::Param;
        if matches!(inst.op, Op::Add | Op::Mul | Op::And | Op::Or | Op::Xor) && is_param(1) && !is_param(0) {
            function[value].args.swap(0, 1);
        }
    }
}

/// Drops a parameter that is always the low part of another. An optimizer passes a counter and its extension side by
/// side, which takes two of the four registers that outlive a call.
pub(super) fn drop_low_parts(function: &mut Function) {
    if function.blocks.items[1..].iter().all(|block| block.params.len() < 2) {
        return;
    }
    let cfg = Cfg::new(function);
    let mut changed = false;
    for &block in &cfg.order[1..] {
        let count = Some(function.blocks[block].params.len()).filter(|&count| count <= MOST_PARAMS).unwrap_or(0);
        for narrow in (0..count).rev() {
            if let Some(wide) = whole_of(function, &cfg, block, narrow) {
                for &(from, edge) in cfg.incoming(block) {
                    function.blocks[from].edges[edge as usize].args.remove(narrow);
                }
                let param = function.blocks[block].params.remove(narrow);
                let origin = function[wide].origin;
                let inst = &mut function[param];
                inst.op = Op::Trunc;
                inst.args = [wide][..].into();
                inst.origin = origin;
                function.blocks[block].insts.insert(0, param);
                changed = true;
            }
        }
    }
    if changed {
        remove_dead_code(function);
    }
}

/// The parameter whose low part the one at this position is.
fn whole_of(function: &Function, cfg: &Cfg, block: Block, narrow: usize) -> Option<Value> {
    let params = &function.blocks[block].params;
    let ty = Some(function[params[narrow]].ty).filter(|ty| ty.is_int() && ty.bits() >= 8)?;
    let is_low_part = |low: Value, whole: Value| match (function[low].op, function[whole].op) {
        (Op::Const(low), Op::Const(whole)) => ty.signed(low) == ty.signed(whole),
        (Op::Trunc, _) if function[low].args[0] == whole => true,
        (_, Op::ZExt | Op::SExt) => function[whole].args[0] == low,
        _ => false,
    };
    let holds = |wide: usize| {
        let mut edges = cfg.incoming(block).iter().map(|&(from, edge)| &function.blocks[from].edges[edge as usize]);
        edges.all(|edge| is_low_part(edge.args[narrow], edge.args[wide]))
    };
    let is_wider = |param: Value| function[param].ty == Type::I64 && ty != Type::I64;
    params.iter().enumerate().find(|&(wide, &param)| is_wider(param) && holds(wide)).map(|(_, &param)| param)
}
