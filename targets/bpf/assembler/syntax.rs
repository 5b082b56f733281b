//! The operators of the C-like syntax, which the parser and the printer share. A longer spelling comes before its prefix.

use super::super::insn::*;

/// The spelling, the operation, and the offset that marks it as signed.
pub(super) const ARITHMETIC: [(&str, u8, i16); 13] = [
    ("+=", ADD, 0),
    ("-=", SUB, 0),
    ("*=", MUL, 0),
    ("/=", DIV, 0),
    ("s/=", DIV, 1),
    ("%=", MOD, 0),
    ("s%=", MOD, 1),
    ("|=", OR, 0),
    ("&=", AND, 0),
    ("^=", XOR, 0),
    ("<<=", LSH, 0),
    (">>=", RSH, 0),
    ("s>>=", ARSH, 0),
];

pub(super) const COMPARISONS: [(&str, u8); 11] = [
    ("==", JEQ),
    ("!=", JNE),
    (">=", JGE),
    (">", JGT),
    ("<=", JLE),
    ("<", JLT),
    ("s>=", JSGE),
    ("s>", JSGT),
    ("s<=", JSLE),
    ("s<", JSLT),
    ("&", JSET),
];

/// The spelling after `lock`, the name of the form that fetches, and the operation.
pub(super) const ATOMICS: [(&str, &str, u8); 4] = [
    ("+=", "atomic_fetch_add", ADD),
    ("|=", "atomic_fetch_or", OR),
    ("&=", "atomic_fetch_and", AND),
    ("^=", "atomic_fetch_xor", XOR),
];

/// The name, the opcode and the immediate.
pub(super) const EXCHANGES: [(&str, u8, i64); 4] = [
    ("xchg_64", 0xdb, XCHG),
    ("xchg32_32", 0xc3, XCHG),
    ("cmpxchg_64", 0xdb, CMPXCHG),
    ("cmpxchg32_32", 0xc3, CMPXCHG),
];

/// The name before the width, and the opcode.
pub(super) const SWAPS: [(&str, u8); 3] = [("be", ALU32 | END | X), ("le", ALU32 | END), ("bswap", ALU64 | END)];
