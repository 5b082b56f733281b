//! Tells whether LLVM's optimizer has been over the input, since most of ours would then search in vain.
//!
//! The IR does not say so, but shows it: no front end calls a definition `local_unnamed_addr`, and the optimizer calls
//! nearly all that. A wrong guess costs some speed, of the compiler or of its code, and is never a fault.

use super::globals::Header;
use crate::ir::{Function, Inst, Module, Promises, Tail};

/// Until the reader is done, `Symbol::was_optimized` is set for the symbols that are `local_unnamed_addr`.
pub(super) fn has_sign(module: &Module, definitions: &[Header]) -> bool {
    // A variable proves nothing. rustc joins raw code with the optimized data of its library, and calls every function
    // `unnamed_addr`.
    definitions.iter().any(|header| module.symbols[header.symbol()].was_optimized)
}

/// `llvm-link` may have joined optimized modules with others, so each function needs a sign of its own.
pub(super) fn recognize(function: &mut Function, module: &Module, was_optimized: bool) {
    let symbol = &module.symbols[function.symbol];
    let has_tail_call = || function.calls.items.iter().any(|call| call.tail == Tail::May);
    let has_inference = || function.insts.items.iter().any(|inst| inst.promises.contains(Promises::NON_NEGATIVE));
    let has_sign = || symbol.was_optimized || symbol.unnamed_addr || has_tail_call() || has_inference();
    // The rules for vectors find most before the legalizer has split them.
    let has_vectors = || function.insts.items.iter().any(computes_vector);
    if was_optimized && has_sign() && !has_vectors() {
        function.optimized_values = function.insts.len();
    }
}

fn computes_vector(inst: &Inst) -> bool {
    inst.ty.is_vector() && inst.op.is_pure() && !inst.op.is_leaf()
}
