//! Moves what a loop computes or loads again on every trip to before it.
//!
//! A hoisted value holds a register for the whole loop, so only a few leave, and none leaves a loop that makes calls.

use crate::Context;
use crate::analysis::{Aliasing, Effect, Nest, Verdicts, floats};
use crate::ir::{Arena, Block, Function, Inst, Op, Value};
use crate::prepare::{has_plain_edges, insert_last, split_edge};

/// The most values that leave one loop.
const MAX_HOISTED: usize = 8;
/// No load leaves a loop that has more stores.
const MAX_STORES: usize = 16;

pub(crate) fn hoist_vectors(function: &mut Function, cx: &mut Context) {
    let is_vector = |inst: &Inst| inst.ty.is_vector() && inst.op.is_pure();
    if function.insts.items.iter().any(is_vector) {
        hoist_invariants(function, cx, is_vector);
    }
}

/// Hoists instructions that are `wanted`, with what they need.
pub(crate) fn hoist_invariants(function: &mut Function, cx: &mut Context, wanted: fn(&Inst) -> bool) {
    let Some(nest) = Nest::new(function) else { return };
    cx.with_scratch(|cx, verdicts: &mut Verdicts| {
        hoist(function, &mut Aliasing::new(cx.module, verdicts, function), &nest, wanted)
    });
}

fn hoist(function: &mut Function, aliasing: &mut Aliasing, nest: &Nest, wanted: fn(&Inst) -> bool) {
    let mut homes = function.homes();
    for header in nest.headers() {
        // A loop with several ways in has no one place before it.
        let mut entries = nest.entries(header);
        let (Some((before, edge)), None) = (entries.next(), entries.next()) else { continue };
        if !has_plain_edges(function, before) {
            continue;
        }
        let hoisted = choose(function, aliasing, nest, header, &homes, wanted);
        if hoisted.is_empty() {
            continue;
        }
        let preheader =
            if function.blocks[before].edges.len() > 1 { split_edge(function, before, edge) } else { before };
        for &block in nest.blocks(header) {
            function.blocks[block].insts.retain(|value| !hoisted.contains(value));
        }
        for value in hoisted {
            insert_last(function, preheader, value);
            // A new block is in the same loops as the one before it.
            homes[value] = before;
        }
    }
}

/// Whether instruction selection folds it into its users anyway.
fn is_free(function: &Function, value: Value) -> bool {
    let inst = &function[value];
    inst.op.is_int_compare() || inst.op == Op::PtrAdd && function.as_const(inst.args[1]).is_some()
}

/// The instructions to hoist, each after its operands.
fn choose(
    function: &Function,
    aliasing: &mut Aliasing,
    nest: &Nest,
    header: Block,
    homes: &Arena<Value, Block>,
    wanted: fn(&Inst) -> bool,
) -> Vec<Value> {
    let insts = || nest.blocks(header).iter().flat_map(|&block| &function.blocks[block].insts).copied();
    if insts().any(|value| function[value].op.call().is_some()) {
        return Vec::new();
    }
    let pays = |value| wanted(&function[value]) && !is_free(function, value);
    let writes: Vec<Effect> =
        insts().filter_map(|value| aliasing.write(function, value)).take(MAX_STORES + 1).collect();
    let mut chosen = Vec::new();
    let mut costly = 0;
    for &block in nest.blocks(header).iter().filter(|&&block| nest.loops.innermost(block) == Some(header)) {
        if !nest.is_on_every_trip(header, block) {
            continue;
        }
        for &value in &function.blocks[block].insts {
            let inst = &function[value];
            let is_invariant =
                |arg| homes.get(arg).is_none_or(|&home| !nest.contains(header, home)) || chosen.contains(&arg);
            if costly == MAX_HOISTED
                || chosen.len() == 4 * MAX_HOISTED
                || !inst.args.iter().all(|&arg| is_invariant(arg))
            {
                continue;
            }
            let moves = match inst.op {
                Op::Load(_) if writes.len() <= MAX_STORES => {
                    aliasing.plain_location(function, value).is_some_and(|read| {
                        // A loop may be left before a later block has run once, and so before its load was safe.
                        (block == header || read.is_dereferenceable(function, aliasing.module))
                            && !writes.iter().any(|write| aliasing.conflict(write, &Effect::Read(read)))
                    })
                }
                op => floats(function, value) && !op.may_trap(),
            };
            if moves {
                chosen.push(value);
                costly += usize::from(pays(value));
            }
        }
    }
    // What is free where it stands would only hold a register, unless something that leaves needs it.
    for index in (0..chosen.len()).rev() {
        let value = chosen[index];
        if !pays(value) && !chosen.iter().any(|&user| function[user].args.contains(&value)) {
            chosen.remove(index);
        }
    }
    chosen
}
