//! Calls of functions that have the `error` or `warning` attribute. Only one that optimization has left counts.

use crate::ir::{Function, Setting};
use crate::{Context, Error, Result};

pub(crate) fn report_forbidden_calls(function: &Function, cx: &mut Context) -> Result<()> {
    if !cx.module.forbids_calls {
        return Ok(());
    }
    for site in function.instructions() {
        let Some(callee) = function.callee(site).map(|symbol| &cx.module.symbols[symbol]) else { continue };
        let complaint = |message: &str| {
            Error::invalid(format!("`{}` must not be called: {message}", callee.display_name()))
                .at(function[site].origin)
        };
        if let Some(message) = callee.settings.text(Setting::ErrorIfCalled) {
            return Err(complaint(message));
        }
        cx.report.warnings.extend(callee.settings.text(Setting::WarningIfCalled).map(complaint));
    }
    Ok(())
}
