//! The e-class analysis: each class's type, its known bits and range, its forms in the order of preference, and an instruction
//! that computes it.

use egg::{Analysis, DidMerge, EGraph, Id, Language};

use super::language::Node;
use crate::analysis::{Known, is_word};
use crate::ir::{Op, Type, Value};

/// The most forms of a class that are matched and priced.
const MAX_FORMS: usize = 6;

/// On what terms another form may take an instruction's place.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Contest {
    /// The rules have led downhill, so it may if it costs no more.
    None,
    /// The forms are rivals, so it must cost less.
    Open,
    /// It may at any price. This is to measure what keeping rivals gains.
    FirstMatch,
}

/// egg numbers a node and the class that it starts in alike, so one row serves both.
#[derive(Clone, Copy)]
pub(super) struct Row {
    pub known: Known,
    pub ty: Type,
    /// Whether it is a constant that is a scalar, and one that is a vector.
    pub is_constant: bool,
    pub is_vector_constant: bool,
    pub contest: Contest,
    /// A bit for each form's operation, which turns most rules away without a look at the forms.
    pub ops: u32,
    /// The class's best form, and the form that follows the node with this row's number.
    pub first: Option<Id>,
    pub next: Option<Id>,
    /// An instruction that computes the class, at the last place where one was seen.
    pub value: Option<Value>,
}

/// egg finds a class's datum by hashing, which is slow. So the data are kept here.
#[derive(Default)]
pub(super) struct Rows {
    pub rows: Vec<Row>,
    /// Whether more has become known of a class that was there before.
    pub has_learnt: bool,
}

#[derive(Debug)]
pub(super) enum Datum {
    /// A class, by the number of its row.
    Row(Id),
    /// What one of a class's nodes says of it, now that more is known of that node's operands.
    Update(Box<Known>),
}

/// Several operations share each bit.
#[inline(always)]
pub(super) fn op_bit(op: Op) -> u32 {
    1 << (fxhash::hash64(&std::mem::discriminant(&op)) >> 59)
}

fn known(egraph: &EGraph<Node, Rows>, node: &Node) -> Known {
    let row = |index: usize| &egraph.analysis.rows[usize::from(node.args[index])];
    match node.op {
        Op::Const(bits) => Known::constant(node.ty, bits),
        Op::Param | Op::PtrAdd | Op::Load(_) | Op::Store(_) => Known::nothing(node.ty),
        _ if node.arity > 0 && is_word(node.ty) && is_word(row(0).ty) => {
            Known::of(node.op, node.ty, row(0).ty, [row(0).known, row(1).known, row(2).known])
        }
        _ if node.arity > 0 && row(0).ty.is_vector() || node.op == Op::Splat => {
            Known::of_lanes(node.op, node.ty, row(0).ty, [0, 1, 2].map(|index| row(index).known))
        }
        _ => Known::nothing(node.ty),
    }
}

impl Analysis<Node> for Rows {
    type Data = Datum;

    fn make(egraph: &mut EGraph<Node, Rows>, node: &Node, id: Id) -> Datum {
        let known = known(egraph, node);
        let is_constant = matches!(node.op, Op::Const(_));
        debug_assert_eq!(egraph.analysis.rows.len(), usize::from(id), "a node's number is that of its row");
        let row = Row {
            known,
            ty: node.ty,
            is_constant,
            is_vector_constant: matches!(node.op, Op::Bytes(_)),
            contest: Contest::None,
            ops: op_bit(node.op),
            first: Some(id),
            next: None,
            value: None,
        };
        egraph.analysis.rows.push(row);
        Datum::Row(id)
    }

    fn remake(egraph: &mut EGraph<Node, Rows>, node: &Node, _: Id) -> Datum {
        Datum::Update(Box::new(known(egraph, &node.map_children(|child| egraph.find(child)))))
    }

    /// Tells egg which side has learnt something, so that it passes that on to the users.
    fn merge(&mut self, kept: &mut Datum, other: Datum) -> DidMerge {
        let Datum::Row(kept) = *kept else { unreachable!("a class's own datum is a row") };
        let mut own = self.rows[usize::from(kept)];
        let other = match other {
            Datum::Row(other) => self.rows[usize::from(other)],
            Datum::Update(known) => Row { known: *known, first: None, ..own },
        };
        // A vector's lanes are found among its forms, so they are all that is kept.
        if other.is_vector_constant && !own.is_vector_constant {
            own.first = None;
        }
        // The other's forms follow the last of its own, unless there are enough of those.
        let mut forms = std::iter::successors(own.first, |&form| self.rows[usize::from(form)].next);
        if let Some(last) = forms.by_ref().take(MAX_FORMS).last()
            && forms.next().is_none()
        {
            self.rows[usize::from(last)].next = other.first;
        }
        let known = own.known.both(other.known);
        self.rows[usize::from(kept)] = Row {
            known,
            is_constant: own.is_constant || other.is_constant,
            is_vector_constant: own.is_vector_constant || other.is_vector_constant,
            ops: own.ops | other.ops,
            first: own.first.or(other.first),
            value: own.value.or(other.value),
            ..self.rows[usize::from(kept)]
        };
        self.has_learnt |= known != own.known;
        DidMerge(known != own.known, known != other.known)
    }
}
