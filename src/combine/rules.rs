//! The value rules as `build/rules.rs` compiles them, and the functions that they may call in brackets.

use std::ops::{BitAnd, BitOr, BitXor, Not};

use egg::Id;

use super::RuleKinds;
use super::graph::Graph;
use super::language::{Node, word};
#[cfg(test)]
use super::tests::Shape;
use crate::analysis::Known;
use crate::ir::{Op, Type};

include!(concat!(env!("OUT_DIR"), "/rules.rs"));

/// The type, if it is a vector of words that is as long as `root`.
fn words(ty: Type, root: Type) -> Option<Type> {
    (ty.is_int() && ty == root.with_lane(word(ty.lane())?)).then_some(ty)
}

fn lanes(node: Node) -> std::ops::Range<usize> {
    0..node.ty.lanes() as usize
}

fn maybe(known: Known) -> i64 {
    known.maybe() as i64
}

fn ones(known: Known) -> i64 {
    known.ones() as i64
}

fn signs(known: Known) -> i64 {
    known.signs().into()
}

fn shl(bits: i64, count: i64) -> i64 {
    bits.wrapping_shl(count as u32)
}

fn shr(bits: i64, count: i64) -> i64 {
    bits.wrapping_shr(count as u32)
}

fn mask(count: i64) -> i64 {
    if (0..64).contains(&count) { !(-1 << count) } else { -1 }
}

fn low(bits: i64, count: i64) -> i64 {
    bits & mask(count)
}

fn is_pow2(bits: i64) -> i64 {
    (bits as u64).is_power_of_two().into()
}

fn ctz(bits: i64) -> i64 {
    bits.trailing_zeros().into()
}

fn clz(bits: i64) -> i64 {
    bits.leading_zeros().into()
}

fn ult(a: i64, b: i64) -> i64 {
    ((a as u64) < b as u64).into()
}
