//! The calls that a profiler wants at a function's entry and before its returns: `-pg` and `-finstrument-functions`.

use std::sync::Arc;

use crate::ir::{
    Attributes, Block, Call, Callee, Cursor, Function, Intrinsic, Module, Op, Setting, Signature, Tail, Type, Value,
};
use crate::{Error, Result};

/// For every call of the source, so that they are copied along with the function's body.
pub(crate) fn add_hooks_before_inlining(module: &mut Module) -> Result<()> {
    let [on_entry, on_exit] = [Setting::EntryHook, Setting::ExitHook];
    let mut functions = module.functions.take_heads();
    for function in &mut functions {
        if function.settings.text(on_entry).or(function.settings.text(on_exit)).is_some() {
            function
                .edit(|function| add(function, on_entry, on_exit).map_err(|error| error.within(module, function)))?;
        }
    }
    module.functions = functions.into();
    Ok(())
}

/// For the calls that remain.
pub(crate) fn add_hooks_after_inlining(function: &mut Function) -> Result<()> {
    add(function, Setting::EntryHookAfterInlining, Setting::ExitHookAfterInlining)
}

fn add(function: &mut Function, on_entry: Setting, on_exit: Setting) -> Result<()> {
    let [on_entry, on_exit] = [on_entry, on_exit].map(|hook| function.settings.remove(hook));
    // A naked function has no frame to call from.
    if function.attributes.contains(Attributes::NAKED) {
        return Ok(());
    }
    if let Some(hook) = on_entry {
        insert_call(function, Function::ENTRY, 0, &hook)?;
    }
    let Some(hook) = on_exit else { return Ok(()) };
    for block in function.blocks.keys() {
        let insts = &function.blocks[block].insts;
        if function[function.terminator(block)].op == Op::Return {
            // Nothing may stand between a `musttail` call and its return.
            let is_jump =
                |&value: &Value| function[value].op.call().is_some_and(|call| function.calls[call].tail == Tail::Must);
            let at = insts.iter().position(is_jump).unwrap_or(insts.len() - 1);
            insert_call(function, block, at, &hook)?;
        }
    }
    Ok(())
}

fn insert_call(function: &mut Function, block: Block, at: usize, hook: &str) -> Result<()> {
    let rest = function.blocks[block].insts.split_off(at);
    let origin = function[rest[0]].origin;
    let mut cursor = Cursor::new(function, block, origin);
    let hook = hook.trim_start_matches('\x01');
    match hook {
        "mcount" | ".mcount" | "_mcount" | "__mcount" | "__cyg_profile_func_enter_bare" => {
            cursor.call_runtime(hook, &[], &[]);
        }
        "__cyg_profile_func_enter" | "__cyg_profile_func_exit" => {
            let own = cursor.function.leaf(Op::Symbol(cursor.function.symbol), Type::PTR);
            let signature = Arc::new(Signature::new(&[Type::I32], &[Type::PTR]));
            let mut call = Call::new(Callee::intrinsic(Intrinsic::Returnaddress, ""), signature);
            call.attributes = Attributes::NO_UNWIND | Attributes::GC_LEAF;
            let depth = cursor.constant(Type::I32, 0);
            let call_site = cursor.call(call, &[depth])[0];
            cursor.call_runtime(hook, &[own, call_site], &[]);
        }
        _ => return Err(Error::unsupported(format!("the arguments of the profiler's hook `{hook}` are not known"))),
    }
    function.blocks[block].insts.extend(rest);
    Ok(())
}
