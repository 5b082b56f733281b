//! The passes over the IR that only BPF needs, in their order.

mod access_index;
pub(super) mod addresses;
mod alignment;
mod arenas;
mod bounds;
mod choices;
mod conditions;
mod copies;
mod helpers;
mod initializers;
mod intrinsics;
mod limits;
mod memcmp;
mod params;
pub(super) mod placeholders;
mod reuse;
mod schedule;
mod signatures;
pub(super) mod static_offset;

use super::data::Places;
use crate::ir::{Cfg, Cursor, Function, Module, Op, Value};
use crate::{Context, Result, prepare};

pub(super) fn prepare_module(module: &mut Module) -> Result<()> {
    arenas::place_variables(module);
    helpers::make_constant(module);
    let mut functions = std::mem::take(&mut module.functions);
    let mut placeholders = placeholders::Placeholders::new(module);
    for function in &mut functions {
        prepare::remove_unreachable(function);
        let lowered = access_index::lower(function, module, &mut placeholders);
        lowered.and_then(|()| placeholders::load(function, module)).map_err(|error| error.within(module, function))?;
        static_offset::pin_early(function);
        intrinsics::store_outputs(function);
        intrinsics::lower(function, module).map_err(|error| error.within(module, function))?;
    }
    module.functions = functions;
    limits::refuse_recursion(module)
}

pub(super) fn prepare_function(function: &mut Function, places: &Places, cx: &mut Context) -> Result<()> {
    limits::refuse_impossible(function, cx.module, cx.features)?;
    static_offset::fold_late(function, &mut cx.report)?;
    signatures::copy_by_value(function)?;
    arenas::cast_addresses(function, places)?;
    bounds::split_hoisted_limits(function)?;
    bounds::add_to_pointers(function);
    bounds::subtract_first(function)?;
    memcmp::expand(function, cx.module);
    alignment::raise(function);
    conditions::compare_bools(function);
    conditions::widen_switches(function, cx.features);
    // The stack must be accessed at natural alignment, so this is what lets narrow accesses merge.
    for slot in function.slots.items.iter_mut() {
        slot.align_log2 = slot.align_log2.max(slot.size.clamp(1, 8).ilog2() as u8);
    }
    initializers::store_numbers(function, cx.module)
}

pub(super) fn finish_function(function: &mut Function, places: &Places, cx: &mut Context) -> Result<()> {
    signatures::fit_registers(function, cx.module)?;
    intrinsics::finish(function)?;
    bounds::extend_once(function, cx.features)?;
    if cx.options.optimize() {
        reuse::fields(function, cx);
        params::drop_low_parts(function);
    }
    conditions::pass_answers(function, cx.module)?;
    conditions::into_branches(function);
    choices::split_accesses(function);
    addresses::settle(function, places, cx)?;
    params::update_in_place(function);
    schedule::delay(function);
    copies::insert(function);
    Ok(())
}

/// What becomes of an instruction.
enum Fate {
    Stays,
    /// For a call, the value stands for its result.
    Becomes(Value),
}

/// Visits each instruction after its operands, with a cursor just before it. Every block must be reachable.
fn rewrite(function: &mut Function, mut visit: impl FnMut(&mut Cursor, Value) -> Result<Fate>) -> Result<()> {
    for block in Cfg::new(function).order {
        for value in std::mem::take(&mut function.blocks[block].insts) {
            for index in 0..function[value].args.len() {
                function[value].args[index] = function.resolve(function[value].args[index]);
            }
            let inst = &function[value];
            let origin = inst.origin;
            let fate = match inst.op {
                Op::Result(_) if function[inst.args[0]].op.call().is_none() => Fate::Becomes(inst.args[0]),
                _ => visit(&mut Cursor::new(function, block, origin), value).map_err(|error| error.at(origin))?,
            };
            match fate {
                Fate::Stays => function.blocks[block].insts.push(value),
                Fate::Becomes(new) => function.replace(value, new),
            }
        }
    }
    function.resolve_copies();
    Ok(())
}

/// The name of the intrinsic that an instruction calls, without `llvm.`.
fn intrinsic(function: &Function, value: Value) -> Option<&str> {
    function.calls[function[value].op.call()?].intrinsic()?.strip_prefix("llvm.")
}

fn calls_intrinsic(function: &Function, prefixes: &[&str]) -> bool {
    let names = function.calls.items.iter().filter_map(|call| call.intrinsic()?.strip_prefix("llvm."));
    names.into_iter().any(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)))
}

/// Every instruction that is in a block.
fn instructions(function: &Function) -> impl Iterator<Item = Value> {
    function.blocks.items.iter().flat_map(|block| &block.insts).copied()
}
