//! The e-graph's language: the IR's operations, over classes in place of values.
//!
//! Values and states of memory are classes alike: `load(state, address)` is a value and `store(state, address, value)`
//! a state.

use std::hash::{Hash, Hasher};
use std::mem::{Discriminant, discriminant};

use egg::{Id, Language};

use crate::analysis::is_word;
use crate::ir::{Access, Op, Type, Value};

/// What is stated about an access holds only where it runs, so nodes say nothing.
pub(super) const ANY: Access = Access::aligned(1);

/// A state has the type `VOID`. `Op::Param` stands for whatever is opaque, with its number in place of an operand.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub(super) struct Node {
    pub op: Op,
    pub ty: Type,
    pub args: [Id; 3],
    pub arity: u8,
}

impl Node {
    pub fn new(op: Op, ty: Type, operands: &[Id]) -> Node {
        let arg = |index| operands.get(index).copied().unwrap_or_default();
        Node { op, ty, args: [arg(0), arg(1), arg(2)], arity: operands.len() as u8 }
    }

    pub fn opaque(ty: Type, number: u32) -> Node {
        Node { arity: 0, ..Node::new(Op::Param, ty, &[Id::from(number as usize)]) }
    }

    pub fn both_ways(self) -> [[Id; 2]; 2] {
        [[self.args[0], self.args[1]], [self.args[1], self.args[0]]]
    }

    /// The value that an opaque node stands for.
    pub fn value(self) -> Option<Value> {
        (matches!(self.op, Op::Param) && self.ty != Type::VOID).then(|| Value(usize::from(self.args[0]) as u32))
    }
}

/// Hashing is most of the cost of adding a node, so this leaves out what seldom tells two nodes apart.
impl Hash for Node {
    fn hash<H: Hasher>(&self, state: &mut H) {
        discriminant(&self.op).hash(state);
        self.ty.hash(state);
        let [a, b, c] = self.args.map(|arg| usize::from(arg) as u64);
        state.write_u64(if let Op::Const(bits) = self.op { bits } else { a ^ b << 21 ^ c << 42 });
        if !matches!(self.op, Op::Const(_) | Op::Param) && (self.arity == 0 || self.ty.is_vector()) {
            self.op.hash(state);
        }
    }
}

impl Language for Node {
    type Discriminant = Discriminant<Op>;

    fn discriminant(&self) -> Discriminant<Op> {
        discriminant(&self.op)
    }

    fn matches(&self, other: &Node) -> bool {
        self.op == other.op && self.ty == other.ty && self.arity == other.arity
    }

    fn children(&self) -> &[Id] {
        &self.args[..self.arity.into()]
    }

    fn children_mut(&mut self) -> &mut [Id] {
        &mut self.args[..self.arity.into()]
    }
}

/// The type, if it is a scalar integer or pointer of a width that the rules are proven for.
pub(super) fn word(ty: Type) -> Option<Type> {
    (is_word(ty) && matches!(ty.lane_bits(), 1 | 8 | 16 | 32 | 64)).then_some(ty)
}
