//! Gives invokes landing pads of their own.
//!
//! The argument of an unwind edge is a use after the call, but there is no room for code on such an edge. A pad of its
//! own makes that room: it lands, and then jumps to the shared code.

use crate::ir::{Args, Block, Cfg, Cursor, Function, Op, Type};
use crate::prepare::first_free;

/// Splits each landing pad that `wanted` picks, and says whether there was one.
pub(super) fn separate(function: &mut Function, cfg: &Cfg, wanted: impl Fn(&Function, Block) -> bool) -> bool {
    let mut changed = false;
    for &shared in &cfg.order {
        let landing = function.blocks[shared].insts[0];
        if !matches!(function[landing].op, Op::LandingPad(_)) || !wanted(function, shared) {
            continue;
        }
        changed = true;
        let opening = first_free(function, shared);
        let mut results: Args = function.blocks[shared].insts.drain(..opening).skip(1).collect();
        results.retain(|result| function[*result].ty != Type::TOKEN);
        for &(from, edge) in cfg.incoming(shared) {
            let own = function.add_block();
            let edge = &mut function.blocks[from].edges[edge as usize];
            let mut args = std::mem::take(&mut edge.args);
            edge.to = own;
            let op = function[landing].op;
            let origin = function[landing].origin;
            let mut cursor = Cursor::new(function, own, origin);
            let landed = cursor.op(op, Type::VOID, &[]);
            args.extend(
                results.iter().map(|&result| cursor.op(cursor.function[result].op, cursor.ty(result), &[landed])),
            );
            cursor.jump(shared, &args);
        }
        for result in results {
            function[result].op = Op::Param;
            function[result].args.clear();
            function.blocks[shared].params.push(result);
        }
    }
    changed
}
