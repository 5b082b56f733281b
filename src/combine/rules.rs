//! The value rules as `build/rules.rs` compiles them, and the functions that they may call in brackets.

use std::ops::{BitAnd, BitOr, BitXor, Not};

use egg::Id;

use super::RuleKinds;
use super::graph::{Forms, Graph};
use super::language::{self, Node};
#[cfg(test)]
use super::tests::Shape;
use crate::ir::{Op, Type};

include!(concat!(env!("OUT_DIR"), "/rules.rs"));

/// Functions of which each rule would otherwise get its own copy. That would double the size of the rules' code.
macro_rules! out_of_line {
    ($($function:item)*) => { $(#[inline(never)] $function)* };
}

out_of_line! {
    fn word(ty: Type) -> Option<Type> {
        language::word(ty)
    }

    /// The type, if it is a vector of words that is as long as `root`.
    fn words(ty: Type, root: Type) -> Option<Type> {
        (ty.is_int() && ty == root.with_lane(language::word(ty.lane())?)).then_some(ty)
    }

    fn type_of(g: &Graph, class: Id) -> Type {
        g.ty(class)
    }

    fn forms_of<'g>(g: &'g Graph, class: Id, op: Op) -> Forms<'g> {
        g.forms_of(class, op)
    }

    fn is_vector_constant(g: &Graph, class: Id) -> bool {
        g.is_vector_constant(class)
    }

    fn signed(g: &Graph, class: Id) -> i64 {
        g.signed(class)
    }

    fn is_number(g: &Graph, class: Id, number: i64) -> bool {
        g.is_number(class, number)
    }

    /// One lane of a constant, sign-extended.
    fn lane(g: &Graph, class: Id, at: usize) -> i64 {
        g.ty(class).signed(g.lanes(class).expect("the class is a constant")[at])
    }

    /// Whether that lane has the low bits of `number`.
    fn has_lane(g: &Graph, class: Id, at: usize, number: i64) -> bool {
        lane(g, class, at) == g.ty(class).signed(number as u64)
    }

    fn maybe(g: &Graph, class: Id) -> i64 {
        g.known(class).maybe() as i64
    }

    fn ones(g: &Graph, class: Id) -> i64 {
        g.known(class).ones() as i64
    }

    fn signs(g: &Graph, class: Id) -> i64 {
        g.known(class).signs().into()
    }

    fn allows(g: &Graph, name: &str, kind: RuleKinds) -> bool {
        g.ledger.allows(name, kind)
    }

    fn count(g: &mut Graph, name: &'static str) {
        g.ledger.count(name)
    }

    fn constant(g: &mut Graph, ty: Type, number: i64) -> Id {
        g.constant(ty, number as u64)
    }

    fn vector(g: &mut Graph, ty: Type, lane: &dyn Fn(&Graph, usize) -> i64) -> Id {
        let lanes = (0..ty.lanes() as usize).map(|at| lane(g, at) as u64).collect();
        g.vector(ty, lanes)
    }

    fn operation(g: &mut Graph, op: Op, ty: Type, args: &[Id]) -> Id {
        g.op(op, ty, args)
    }
}

/// As `Node::both_ways`, but the compiler cannot see that they are two, and so does not write the rule out twice.
struct BothWays {
    args: [Id; 2],
    left: u32,
}

impl BothWays {
    fn of(node: Node) -> BothWays {
        BothWays { args: [node.args[1], node.args[0]], left: 2 }
    }
}

impl Iterator for BothWays {
    type Item = [Id; 2];

    #[inline(never)]
    fn next(&mut self) -> Option<[Id; 2]> {
        self.left = self.left.checked_sub(1)?;
        self.args.reverse();
        Some(self.args)
    }
}

fn lanes(node: Node) -> std::ops::Range<usize> {
    0..node.ty.lanes() as usize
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
