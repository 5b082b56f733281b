//! Tells the shared passes what helpers do with a slot, so that they need not take every call to read and write it.

use std::sync::Arc;

use super::super::prototypes::{self, Use};
use crate::ir::{Function, Op, PointerFacts};

pub(super) fn declare(function: &mut Function) {
    for value in function.instructions().collect::<Vec<_>>() {
        let (Op::Call(id), Some(helper)) = (function[value].op, prototypes::helper(function, value)) else { continue };
        // Copies of a call share its record, and may have come to call different helpers.
        let mut call = function.calls[id].clone();
        // `bpf_trace_printk` may print an address.
        let lent =
            PointerFacts::NO_CAPTURE | if helper == 6 { PointerFacts::empty() } else { PointerFacts::ANY_ADDRESS };
        for (position, param) in Arc::make_mut(&mut call.signature).params.iter_mut().enumerate() {
            param.facts |= match prototypes::use_of(helper, position) {
                Some(Use::Reads) if param.ty.is_pointer() => lent | PointerFacts::NO_WRITE,
                Some(_) if param.ty.is_pointer() => lent,
                _ => PointerFacts::empty(),
            };
        }
        function[value].op = Op::Call(function.calls.push(call));
    }
}
