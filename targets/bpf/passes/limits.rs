//! Refuses what no BPF program can do, at the place where the input does it.

use super::super::features::V4;
use crate::ir::{Arena, Attributes, CallConv, Function, Intrinsic, Module, Op, Ordering, Origin, Setting, SymbolId};
use crate::target::Features;
use crate::{Error, Result};

pub(super) fn refuse_impossible(function: &Function, module: &Module, features: Features) -> Result<()> {
    if function.attributes.contains(Attributes::GC) {
        return Err(Error::unsupported("BPF has no garbage collector: remove the gc strategy"));
    }
    if function.signature.fixed_params.is_some() {
        return Err(Error::unsupported("BPF has no variadic functions"));
    }
    let settings = &function.settings;
    let asked = [
        (function.entry_data.is_some(), "`prefix` or `prologue` data, nor `!func_sanitize`"),
        (settings.is_on(Setting::PatchableEntry) || settings.is_on(Setting::PatchablePrefix), "patchable entries"),
        (settings.text(Setting::Patchable).is_some(), "patchable entries"),
        (settings.text(Setting::StackLimit).is_some(), "stack limits"),
        (settings.text(Setting::ZeroRegisters).is_some(), "`\"zero-call-used-regs\"`"),
        (function.attributes.contains(Attributes::NO_CALLER_SAVED), "`\"no_caller_saved_registers\"`"),
        (function.attributes.contains(Attributes::NO_CALLEE_SAVED), "`\"no_callee_saved_registers\"`"),
        (function.signature.conv == CallConv::PreserveNone, "`preserve_nonecc`"),
        (function.attributes.contains(Attributes::FENTRY), "`\"fentry-call\"`"),
        (function.attributes.contains(Attributes::RETURN_THUNK), "`fn_ret_thunk_extern`"),
    ];
    if let Some((_, lacking)) = asked.into_iter().find(|&(is_asked, _)| is_asked) {
        return Err(Error::unsupported(format!("BPF has no {lacking}")));
    }
    for value in function.instructions() {
        let inst = &function[value];
        let lacking = match inst.op {
            Op::Call(_) if function.intrinsic(value) == Some(Intrinsic::VaArg) => "variadic arguments",
            Op::Alloca { .. } | Op::StackSave | Op::StackRestore => "stack allocation of a size that is not constant",
            Op::Fence { single_thread: false, .. } => "fence; use an atomic exchange",
            Op::Load(access) | Op::Store(access) if access.order == Ordering::SeqCst => {
                "sequentially consistent load or store; use acquire and release, or an atomic exchange"
            }
            Op::Load(access) | Op::Store(access) if access.order > Ordering::Relaxed && !features.has(V4) => {
                "load-acquire or store-release below level v4"
            }
            Op::Load(access) | Op::Store(access) if access.trap_code().is_some() => "accesses that may fault",
            Op::Invoke(_) | Op::LandingPad(_) => "exceptions",
            Op::IndirectJump => "computed goto",
            Op::TlsAddress(_) => "thread-local variables; use a per-CPU map",
            _ if inst
                .args
                .iter()
                .any(|&arg| matches!(function[arg].op, Op::Symbol(id) if module.symbols[id].tls.is_some())) =>
            {
                "thread-local variables; use a per-CPU map"
            }
            _ => continue,
        };
        return Err(Error::unsupported(format!("BPF has no {lacking}")).at(inst.origin));
    }
    Ok(())
}

fn direct_calls(function: &Function) -> Vec<(SymbolId, Origin)> {
    function.instructions().filter_map(|site| Some((function.callee(site)?, function[site].origin))).collect()
}

/// Walks the call graph depth first, and names the first cycle that it meets.
pub(super) fn refuse_recursion(module: &Module) -> Result<()> {
    let mut unvisited: Arena<SymbolId, Vec<(SymbolId, Origin)>> = Arena::filled(module.symbols.len(), Vec::new());
    module.functions.iter().for_each(|function| unvisited[function.symbol] = direct_calls(function));
    let mut on_path = Arena::filled(module.symbols.len(), false);
    for function in &module.functions {
        let mut path = vec![function.symbol];
        while let Some(&caller) = path.last() {
            let next = unvisited[caller].pop();
            on_path[caller] = next.is_some();
            match next {
                None => drop(path.pop()),
                Some((callee, _)) if !on_path[callee] => path.push(callee),
                Some((callee, origin)) => {
                    let cycle = path.iter().skip_while(|&&symbol| symbol != callee).chain([&callee]);
                    let names: Vec<_> = cycle.map(|&symbol| module.symbols[symbol].display_name()).collect();
                    let error = Error::unsupported(format!("BPF has no recursion: {}", names.join(" -> "))).at(origin);
                    let caller = module.functions.iter().find(|function| function.symbol == caller).unwrap_or(function);
                    return Err(error.within(module, caller));
                }
            }
        }
    }
    Ok(())
}
