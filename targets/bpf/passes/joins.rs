//! Where all paths to a block end by storing to one place, the block stores what they pass it.
//!
//! The verifier walks each path by itself, so it knows as much of the value as before. The pointer is the same for all.

use super::addresses::split;
use crate::analysis::Tags;
use crate::ir::{Access, Block, Cfg, Cursor, Function, Op, Type, Value};

/// How many instructions without an effect may follow a store.
const DISTANCE: usize = 8;

/// All of a store but its value.
#[derive(Clone, Copy, PartialEq)]
struct Place {
    base: Value,
    offset: i64,
    ty: Type,
    access: Access,
}

/// The position of the store that is a block's last effect before it jumps.
fn last_store(function: &Function, block: Block) -> Option<(usize, Place)> {
    let (&jump, rest) = function.blocks[block].insts.split_last()?;
    let is_idle = |op: Op| op.is_pure() && !op.may_trap();
    let (at, &store) =
        rest.iter().enumerate().rev().take(DISTANCE).find(|&(_, &value)| !is_idle(function[value].op))?;
    let (Op::Jump, Op::Store(access), &[address, value]) =
        (function[jump].op, function[store].op, &function[store].args[..])
    else {
        return None;
    };
    let (base, offset) = split(function, address);
    access
        .is_simple()
        .then(|| (at, Place { base, offset, ty: function[value].ty, access: Tags::NONE.restrict(access) }))
}

pub(super) fn sink_stores(function: &mut Function) {
    let cfg = Cfg::new(function);
    for &join in &cfg.order {
        let incoming = cfg.incoming(join);
        // A loop's header has an edge from a later block.
        if incoming.len() < 2 || incoming.iter().any(|&(from, _)| cfg.rank(from) >= cfg.rank(join)) {
            continue;
        }
        while let Some(stores) =
            incoming.iter().map(|&(from, _)| last_store(function, from)).collect::<Option<Vec<_>>>()
        {
            let place = stores[0].1;
            let paths = || incoming.iter().zip(&stores).map(|(&(from, _), &(at, _))| (from, at));
            let is_number = |(from, at): (Block, usize)| {
                function.as_const(function[function.blocks[from].insts[at]].args[1]).is_some()
            };
            // A number takes no more to store than to pass.
            if stores.iter().any(|&(_, other)| other != place) || paths().all(is_number) {
                break;
            }
            let mut origin = function.origin;
            for (from, at) in paths() {
                let store = function.blocks[from].insts.remove(at);
                let stored = function[store].args[1];
                origin = function[store].origin;
                function.blocks[from].edges[0].args.push(stored);
            }
            let param = function.add_param(join, place.ty);
            let rest = std::mem::take(&mut function.blocks[join].insts);
            let mut cursor = Cursor::new(function, join, origin);
            let address = cursor.offset(place.base, place.offset);
            cursor.store(address, param, place.access);
            function.blocks[join].insts.extend(rest);
        }
    }
}
