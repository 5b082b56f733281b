//! The e-graph. egg does the hashing, the unions and congruence; rules are applied to each node once, as it is added.
//!
//! Values and states of memory are classes alike: `load(state, address)` is a value and `store(state, address, value)`
//! a state. Two classes are united only if they are equal on every path, so no class depends on where it is used.

use std::hash::{Hash, Hasher};
use std::mem::{Discriminant, discriminant};

use egg::{Analysis, DidMerge, EGraph, Id, Language};

use super::known::Known;
use super::ledger::{FOLD_CONSTANT, KNOWN_CONSTANT, Ledger};
use super::{RuleKinds, division, rules};
use crate::ir::{Access, AccessFlags, MdId, Op, Ordering, ScopesId, Type, Value, eval};

/// How deeply rewrites may nest, and how many nodes one instruction may lead to.
const MAX_DEPTH: u32 = 8;
const MAX_NEW_NODES: usize = 256;
/// The size from which a graph should give way to a new one. A larger one finds little more, and misses the cache.
const MAX_SIZE: usize = 8192;
/// The most forms of a class that are matched and priced.
const MAX_FORMS: usize = 6;

/// What is stated about an access holds only where it runs, so nodes say nothing.
const ANY: Access = Access {
    align_log2: 0,
    flags: AccessFlags::empty(),
    order: Ordering::NotAtomic,
    tbaa: MdId::NONE,
    scopes: ScopesId::NONE,
};

/// A state has the type `VOID`. `Op::Param` stands for whatever is opaque, with its number in place of an operand.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub(super) struct Node {
    pub op: Op,
    pub ty: Type,
    pub args: [Id; 3],
    arity: u8,
}

impl Node {
    fn new(op: Op, ty: Type, operands: &[Id]) -> Node {
        let arg = |index| operands.get(index).copied().unwrap_or_default();
        Node { op, ty, args: [arg(0), arg(1), arg(2)], arity: operands.len() as u8 }
    }

    fn opaque(ty: Type, number: u32) -> Node {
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

/// The type, if it is a scalar integer or pointer that rules and known bits can speak of.
pub(super) fn word(ty: Type) -> Option<Type> {
    ((ty.is_int() || ty.is_pointer()) && !ty.is_vector() && ty.lane_bits() <= 64).then_some(ty)
}

#[derive(Clone, Copy)]
struct Row {
    known: Known,
    ty: Type,
    is_constant: bool,
    /// The class's best form, and the form that follows the node with this row's number.
    first: Option<Id>,
    next: Option<Id>,
    /// An instruction that computes the class, at the last place where one was seen.
    value: Option<Value>,
}

/// The analysis. egg finds a class by hashing, so a class's datum is only its index into these rows.
struct Rows(Vec<Row>);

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
        egraph.analysis.0.push(Row { known, ty: node.ty, is_constant, first: Some(id), next: None, value: None });
        id.into()
    }

    /// Nodes are added after their operands are complete, so there is nothing to pass upwards.
    fn remake(_: &mut EGraph<Node, Rows>, _: &Node, id: Id) -> usize {
        id.into()
    }

    fn merge(&mut self, kept: &mut usize, gone: usize) -> DidMerge {
        if *kept != gone {
            let (a, b) = (self.0[*kept], self.0[gone]);
            let mut forms = std::iter::successors(a.first, |&form| self.0[usize::from(form)].next);
            if let Some(last) = forms.by_ref().take(MAX_FORMS).last().filter(|_| forms.next().is_none()) {
                self.0[usize::from(last)].next = b.first;
            }
            let row = &mut self.0[*kept];
            (row.first, row.value) = (a.first.or(b.first), a.value.or(b.value));
            (row.known, row.is_constant) = (a.known.both(b.known), a.is_constant || b.is_constant);
        }
        DidMerge(false, false)
    }
}

pub(super) struct Graph<'a> {
    egraph: EGraph<Node, Rows>,
    pub ledger: Ledger<'a>,
    depth: u32,
    /// The size at which rules stop being tried for the current instruction.
    limit: usize,
    /// The size from which congruence is next restored, and whether that could find anything.
    next_rebuild: usize,
    is_stale: bool,
}

/// The forms of a class, the most rewritten first.
pub(super) struct Forms<'g> {
    egraph: &'g EGraph<Node, Rows>,
    next: Option<Id>,
    op: Option<Discriminant<Op>>,
}

impl Iterator for Forms<'_> {
    type Item = Node;

    #[inline]
    fn next(&mut self) -> Option<Node> {
        loop {
            let id = self.next?;
            self.next = self.egraph.analysis.0[usize::from(id)].next;
            let node = self.egraph.id_to_node(id);
            if self.op.is_none_or(|op| op == discriminant(&node.op)) {
                return Some(node.map_children(|child| self.egraph.find(child)));
            }
        }
    }
}

impl<'a> Graph<'a> {
    pub fn new(ledger: Ledger<'a>) -> Self {
        let egraph = EGraph::new(Rows(Vec::with_capacity(64)));
        Graph { egraph, ledger, depth: 0, limit: MAX_NEW_NODES, next_rebuild: 0, is_stale: false }
    }

    fn size(&self) -> usize {
        self.egraph.analysis.0.len()
    }

    pub fn is_full(&self) -> bool {
        self.size() >= MAX_SIZE
    }

    /// Renews the budget, and now and then unites the classes whose operands have become equal.
    pub fn start_instruction(&mut self) {
        self.limit = self.size() + MAX_NEW_NODES;
        if self.is_stale && self.size() >= self.next_rebuild {
            // It visits every class, so it waits until the graph has grown by a fixed factor.
            self.egraph.rebuild();
            (self.next_rebuild, self.is_stale) = (4 * self.size(), false);
        }
    }

    pub fn find(&self, class: Id) -> Id {
        self.egraph.find(class)
    }

    fn row(&self, class: Id) -> &Row {
        &self.egraph.analysis.0[usize::from(self.find(class))]
    }

    fn row_mut(&mut self, class: Id) -> &mut Row {
        let class = self.find(class);
        &mut self.egraph.analysis.0[usize::from(class)]
    }

    pub fn ty(&self, class: Id) -> Type {
        self.egraph.analysis.0[usize::from(class)].ty
    }

    pub fn known(&self, class: Id) -> Known {
        self.row(class).known
    }

    /// States what holds of an opaque value by the way it is defined.
    pub fn learn(&mut self, class: Id, known: Known) {
        self.row_mut(class).known = known;
    }

    #[inline]
    pub fn is_constant(&self, class: Id) -> bool {
        self.egraph.analysis.0[usize::from(class)].is_constant
    }

    pub fn as_constant(&self, class: Id) -> Option<u64> {
        Some(self.row(class)).filter(|row| row.is_constant).map(|row| row.known.ones())
    }

    /// The value of a constant.
    pub fn signed(&self, class: Id) -> i64 {
        let row = &self.egraph.analysis.0[usize::from(class)];
        row.ty.signed(row.known.ones())
    }

    /// Whether a constant has the low bits of `number`.
    pub fn is_number(&self, class: Id, number: i64) -> bool {
        self.signed(class) == self.ty(class).signed(number as u64)
    }

    pub fn value(&self, class: Id) -> Option<Value> {
        self.row(class).value
    }

    pub fn set_value(&mut self, class: Id, value: Value) {
        self.row_mut(class).value = Some(value);
    }

    pub fn forms(&self, class: Id) -> Forms<'_> {
        Forms { egraph: &self.egraph, next: self.row(class).first, op: None }
    }

    #[inline]
    pub fn forms_of(&self, class: Id, op: Op) -> Forms<'_> {
        let next = self.egraph.analysis.0[usize::from(class)].first;
        Forms { egraph: &self.egraph, next, op: Some(discriminant(&op)) }
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Id {
        self.egraph.add(Node::new(Op::Const(bits & ty.lane_mask()), ty, &[]))
    }

    pub fn opaque(&mut self, value: Value, ty: Type) -> Id {
        self.egraph.add(Node::opaque(ty, value.0))
    }

    /// Contents of memory of which nothing is known but this number.
    pub fn state(&mut self, number: u32) -> Id {
        self.egraph.add(Node::opaque(Type::VOID, number))
    }

    pub fn load(&mut self, state: Id, address: Id, ty: Type) -> Id {
        let (size, class) = (self.size(), self.egraph.add(Node::new(Op::Load(ANY), ty, &[state, address])));
        if self.size() > size {
            // Where a load may be made is for the memory rewrites to say, so it is no form to choose.
            self.row_mut(class).first = None;
        }
        class
    }

    pub fn store(&mut self, state: Id, address: Id, value: Id) -> Id {
        self.egraph.add(self.store_node(state, address, value))
    }

    pub fn store_node(&self, state: Id, address: Id, value: Id) -> Node {
        self.node(Op::Store(ANY), Type::VOID, &[state, address, value])
    }

    /// The node with its operands in the one order that stands for both.
    pub fn node(&self, op: Op, ty: Type, args: &[Id]) -> Node {
        let mut node = Node::new(op, ty, args).map_children(|child| self.find(child));
        let rank = |class| (self.is_constant(class), class);
        if node.arity == 2 && (op.is_commutative() || op.is_int_compare()) && rank(node.args[0]) > rank(node.args[1]) {
            node.args.swap(0, 1);
            node.op = op.swapped();
        }
        node
    }

    /// Adds a pure operation, and all that the rules make of it.
    pub fn op(&mut self, op: Op, ty: Type, args: &[Id]) -> Id {
        self.add(self.node(op, ty, args)).0
    }

    /// An operation on a class and a number of its type.
    pub fn with_number(&mut self, op: Op, class: Id, number: u64) -> Id {
        let ty = self.ty(class);
        let number = self.constant(if op == Op::PtrAdd { Type::I64 } else { ty }, number);
        let is_identity = self.signed(number) == 0 && matches!(op, Op::PtrAdd | Op::Shl | Op::LShr | Op::AShr | Op::Or);
        if is_identity { class } else { self.op(op, ty, &[class, number]) }
    }

    /// Brings an integer to `ty`, by `extension` if that is wider.
    pub fn resize(&mut self, extension: Op, class: Id, ty: Type) -> Id {
        match self.ty(class).bits().cmp(&ty.bits()) {
            std::cmp::Ordering::Less => self.op(extension, ty, &[class]),
            std::cmp::Ordering::Equal => class,
            std::cmp::Ordering::Greater => self.op(Op::Trunc, ty, &[class]),
        }
    }

    /// The node's class, and whether the node is new and the only form of it.
    pub fn add(&mut self, node: Node) -> (Id, bool) {
        if let Some(bits) = self.fold(node) {
            return (self.constant(node.ty, bits), false);
        }
        let size = self.size();
        let class = self.egraph.add(node);
        if self.size() == size {
            return (class, false);
        }
        if self.depth == MAX_DEPTH || size > self.limit {
            self.ledger.has_spent_nodes |= size > self.limit;
            return (class, true);
        }
        self.depth += 1;
        let rewritten = self.rewrite(node, class);
        self.depth -= 1;
        let Some(rewritten) = rewritten.map(|class| self.find(class)) else { return (class, true) };
        if usize::from(rewritten) < size || self.is_constant(rewritten) {
            // Nobody wants `x + 0` as a form of `x`.
            self.egraph.analysis.0[usize::from(class)].first = None;
        }
        self.egraph.union(rewritten, class);
        (self.find(class), false)
    }

    fn fold(&mut self, node: Node) -> Option<u64> {
        if node.arity == 0 || !node.all(|arg| self.is_constant(arg)) {
            return None;
        }
        let args = node.args.map(|arg| self.known(arg).ones());
        let bits = eval::scalar(node.op, node.ty, self.ty(node.args[0]), &args[..node.arity.into()])?;
        self.ledger.fire(FOLD_CONSTANT, RuleKinds::empty()).then_some(bits)
    }

    fn rewrite(&mut self, node: Node, class: Id) -> Option<Id> {
        rules::rewrite(self, node).or_else(|| division::rewrite(self, node)).or_else(|| {
            let bits = word(node.ty).and(self.known(class).value())?;
            self.ledger.fire(KNOWN_CONSTANT, RuleKinds::MASK).then(|| self.constant(node.ty, bits))
        })
    }

    /// States that two classes are equal on every path.
    pub fn unite(&mut self, a: Id, b: Id) -> Id {
        let (a, b) = (self.find(a), self.find(b));
        let has_users = |class: Id| self.egraph[class].parents().len() > 0;
        self.is_stale |= a != b && has_users(a) && has_users(b);
        self.egraph.union(a, b);
        self.find(a)
    }
}
