//! The e-class analysis: each class's type, its known bits, its forms in the order of preference, and an instruction
//! that computes it.

use egg::{Analysis, DidMerge, EGraph, Id};

use super::language::{Node, word};
use crate::analysis::Known;
use crate::ir::{Op, Type, Value};

/// The most forms of a class that are matched and priced.
const MAX_FORMS: usize = 6;

/// egg numbers a node and the class that it starts in alike, so one row serves both.
#[derive(Clone, Copy)]
pub(super) struct Row {
    pub known: Known,
    pub ty: Type,
    pub is_constant: bool,
    /// The class's best form, and the form that follows the node with this row's number.
    pub first: Option<Id>,
    pub next: Option<Id>,
    /// An instruction that computes the class, at the last place where one was seen.
    pub value: Option<Value>,
}

/// egg finds a class's datum by hashing, which is slow. So that datum is only an index into these rows.
pub(super) struct Rows(pub Vec<Row>);

impl Analysis<Node> for Rows {
    type Data = usize;

    fn make(egraph: &mut EGraph<Node, Rows>, node: &Node, id: Id) -> usize {
        let row = |index: usize| &egraph.analysis.0[usize::from(node.args[index])];
        let known = match node.op {
            Op::Const(bits) => Known::constant(node.ty, bits),
            _ if node.arity > 0 && word(node.ty).is_some() && word(row(0).ty).is_some() => {
                Known::of(node.op, node.ty, row(0).ty, [0, 1, 2].map(|index| row(index).known))
            }
            _ => Known::nothing(node.ty),
        };
        let is_constant = matches!(node.op, Op::Const(_));
        debug_assert_eq!(egraph.analysis.0.len(), usize::from(id), "a node's number is that of its row");
        egraph.analysis.0.push(Row { known, ty: node.ty, is_constant, first: Some(id), next: None, value: None });
        id.into()
    }

    /// Nodes are added after their operands are complete, so there is nothing to pass upwards.
    fn remake(_: &mut EGraph<Node, Rows>, _: &Node, id: Id) -> usize {
        id.into()
    }

    fn merge(&mut self, kept: &mut usize, gone: usize) -> DidMerge {
        if *kept != gone {
            let own = self.0[*kept];
            let other = self.0[gone];
            // The other's forms follow the last of its own, unless there are enough of those.
            let mut forms = std::iter::successors(own.first, |&form| self.0[usize::from(form)].next);
            if let Some(last) = forms.by_ref().take(MAX_FORMS).last()
                && forms.next().is_none()
            {
                self.0[usize::from(last)].next = other.first;
            }
            self.0[*kept] = Row {
                known: own.known.both(other.known),
                is_constant: own.is_constant || other.is_constant,
                first: own.first.or(other.first),
                value: own.value.or(other.value),
                ..self.0[*kept]
            };
        }
        DidMerge(false, false)
    }
}
