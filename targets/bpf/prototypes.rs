//! What the kernel's helpers do with the memory that they are given.
//!
//! A helper is called by its number, so the input knows nothing of it. The kernel's own prototypes say which pointers
//! it only reads. None of those that are listed here keeps a pointer, or runs code of the program's with it.

use crate::ir::{Callee, Function, Module, Op, Symbol, Value};

pub(super) const LOOKUP: u64 = 1;
/// The helpers that hand a pointer on to a function of the program: for each element, find area, loop, and user ring
/// buffer.
pub(super) const WITH_CALLBACK: [u64; 4] = [164, 180, 181, 209];

/// What a helper does through one of its arguments.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    Reads,
    /// It may read and write.
    Updates,
    /// The same, within as many bytes as the next argument says.
    UpdatesBuffer,
    /// It writes as many bytes as the next argument says, even if it fails, and reads none.
    Fills,
}

/// The number of the helper that an instruction calls.
pub(super) fn helper(function: &Function, value: Value) -> Option<u64> {
    let inst = &function[value];
    let Callee::Pointer = function.calls[inst.op.call()?].callee else { return None };
    function.as_const(uncast(function, *inst.args.last()?))
}

/// A callee without the cast that makes a pointer of a helper's number.
pub(super) fn uncast(function: &Function, callee: Value) -> Value {
    if function[callee].op == Op::IntToPtr { function[callee].args[0] } else { callee }
}

/// The use of the argument at this position, if that is known.
pub(super) fn use_of(helper: u64, position: usize) -> Option<Use> {
    // A letter for each argument, in the order of `Use`: r, u, b, f.
    let letters = match helper {
        // Maps and storage.
        1 | 3 | 87 | 130 | 195 => ".r",
        2 => ".rr",
        88 | 89 => ".u",
        53 | 70..=72 | 82 | 107 | 145 | 156 | 210 => "..r",
        // Memory of the kernel and of processes. Some kernels pad a name or a string, and some do not.
        4 | 112 | 113 | 148 => "f.r",
        45 | 114 | 115 => "b.r",
        16 | 176 | 191 | 201 => "b",
        36 => ".r",
        56 | 67 | 119 | 141 | 147 => ".b",
        55 | 120 => "..b",
        183 => "..u",
        184 => ".u",
        // Output and text.
        6 => "r.rrr",
        177 | 182 => "r.r",
        25 | 111 | 121 => "...r",
        126 => ".r.r",
        127 | 150 => ".r",
        165 => "b.rr",
        105 | 106 => "r..u",
        101..=103 => ".b",
        // Packets and sockets.
        26 | 68 => "..f",
        66 | 189 => "..b",
        9 | 73 | 74 | 76 | 190 | 202 => "..r",
        28 => "r.r",
        20 | 29 | 69 | 142 => ".b",
        21 | 30 | 64 | 84 | 85 | 99 | 143 | 152 => ".r",
        49 => "...r",
        57 => "...b",
        163 => "..u",
        _ => "",
    };
    match letters.as_bytes().get(position)? {
        b'r' => Some(Use::Reads),
        b'u' => Some(Use::Updates),
        b'b' => Some(Use::UpdatesBuffer),
        b'f' => Some(Use::Fills),
        _ => None,
    }
}

/// Whether an instruction calls a function of the kernel by its name.
pub(super) fn calls_kfunc(function: &Function, module: &Module, value: Value) -> bool {
    function.callee(value).is_some_and(|callee| is_kfunc(&module.symbols[callee]))
}

pub(super) fn is_kfunc(function: &Symbol) -> bool {
    function.section.as_deref() == Some(".ksyms")
}

/// Whether it is the kernel that calls a function, with a context.
pub(super) fn is_program(function: &Symbol) -> bool {
    function.section.as_deref().is_some_and(|name| name != ".text") && !function.is_local()
}
