//! Calls of functions that have the `error` or `warning` attribute. Only one that optimization has left counts.

use crate::ir::{Callee, Function, Op, Setting};
use crate::{Context, Error, Result};

pub(crate) fn report_forbidden_calls(function: &Function, cx: &mut Context) -> Result<()> {
    if !cx.module.forbids_calls {
        return Ok(());
    }
    for inst in function.blocks.items.iter().flat_map(|data| &data.insts).map(|&value| &function[value]) {
        let is_named = inst.op.call().is_some_and(|call| matches!(function.calls[call].callee, Callee::Pointer));
        let callee = match inst.args.last().map(|&callee| function[callee].op) {
            Some(Op::Symbol(callee)) if is_named => &cx.module.symbols[callee],
            _ => continue,
        };
        let complaint = |message: &str| {
            Error::invalid(format!("`{}` must not be called: {message}", callee.display_name())).at(inst.origin)
        };
        if let Some(message) = callee.settings.text(Setting::ErrorIfCalled) {
            return Err(complaint(message));
        }
        cx.report.warnings.extend(callee.settings.text(Setting::WarningIfCalled).map(complaint));
    }
    Ok(())
}
