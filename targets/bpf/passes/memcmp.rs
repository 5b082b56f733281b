//! Compares memory in place, a byte at a time: there is no library to call, and nothing is known of the alignment.

use crate::ir::{Access, Callee, Cursor, Edge, Function, Module, Op, Type, Value};
use crate::prepare::split_block;

/// A longer comparison is left as a call, for a static linker to resolve.
const MOST_BYTES: u64 = 512;

/// The number of bytes that a call of the C library's `memcmp` or `bcmp` compares.
fn length(function: &Function, module: &Module, value: Value) -> Option<u64> {
    let (Op::Call(call), &[a, b, length, callee]) = (function[value].op, &function[value].args[..]) else {
        return None;
    };
    let (Op::Symbol(callee), Callee::Pointer) = (function[callee].op, &function.calls[call].callee) else {
        return None;
    };
    let (symbol, results) = (&module.symbols[callee], &function.calls[call].signature.results);
    let is_library = matches!(&*symbol.name, b"memcmp" | b"bcmp") && !symbol.is_defined() && symbol.section.is_none();
    let fits = [a, b].iter().all(|&side| function[side].ty == Type::PTR)
        && matches!(results[..], [result] if result.ty == Type::I32);
    function.as_const(length).filter(|&length| is_library && fits && length <= MOST_BYTES)
}

pub(super) fn expand(function: &mut Function, module: &Module) {
    let mut changed = false;
    for block in function.blocks.keys() {
        // From the last, so that each split moves only what has been seen.
        for at in (0..function.blocks[block].insts.len()).rev() {
            let call = function.blocks[block].insts[at];
            let Some(length) = length(function, module, call) else { continue };
            let join = split_block(function, block, at + 1);
            function.blocks[block].insts.pop();
            let (order, next) = (function.add_param(join, Type::I32), function.blocks[join].insts[0]);
            if matches!(function[next].op, Op::Result(_)) {
                function.replace(next, order);
            }
            let (sides, origin) = ([0, 1].map(|side| function[call].args[side]), function[call].origin);
            let mut cursor = Cursor::new(function, block, origin);
            let zero = cursor.constant(Type::I32, 0);
            let mut difference = zero;
            for offset in 0..length as i64 {
                if offset > 0 {
                    let (differs, onward) = (cursor.compare(Op::Ne, difference, zero), cursor.function.add_block());
                    cursor.branch(differs, Edge::new(join, &[difference]), Edge::new(onward, &[]));
                    cursor.block = onward;
                }
                let [a, b] = sides.map(|side| {
                    let address = cursor.offset(side, offset);
                    let byte = cursor.load(Type::I8, address, Access::aligned(1));
                    cursor.op(Op::ZExt, Type::I32, &[byte])
                });
                difference = cursor.binary(Op::Sub, a, b);
            }
            cursor.jump(join, &[difference]);
            changed = true;
        }
    }
    if changed {
        function.resolve_copies();
    }
}
