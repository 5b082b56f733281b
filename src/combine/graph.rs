//! The e-graph. egg does the hashing, the unions and congruence; rules are applied to each node once, as it is added.
//!
//! Two classes are united only if they are equal on every path, so no class depends on where it is used.

use std::mem::{Discriminant, discriminant};

use egg::{EGraph, Id, Language};

use super::analysis::{Contest, Row, Rows, op_bit};
use super::language::{ANY, Node};
use super::ledger::{FOLD_CONSTANT, KEEP_RIVALS, KNOWN_CONSTANT, Ledger};
use super::vectors::{self, Constants, Lanes};
use super::{RuleKinds, demanded, division, rules};
use crate::analysis::{Known, is_word};
use crate::ir::{Op, SymbolId, Type, Value, eval};

/// How deeply rewrites may nest, and how many nodes one instruction may lead to.
const MAX_DEPTH: u32 = 8;
const MAX_NEW_NODES: usize = 256;
/// The size from which a graph should give way to a new one. A larger one finds little more, and misses the cache.
const MAX_SIZE: usize = 8192;

pub(super) struct Graph<'a> {
    egraph: EGraph<Node, Rows>,
    pub ledger: Ledger<'a>,
    constants: Constants,
    depth: u32,
    /// The rivals of the node that is being added.
    offered: Vec<Id>,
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

    #[inline(always)]
    fn next(&mut self) -> Option<Node> {
        self.next?;
        self.search()
    }
}

impl Forms<'_> {
    fn search(&mut self) -> Option<Node> {
        loop {
            let id = self.next?;
            self.next = self.egraph.analysis.rows[usize::from(id)].next;
            let node = self.egraph.id_to_node(id);
            if self.op.is_none_or(|op| op == discriminant(&node.op)) {
                return Some(node.map_children(|child| self.egraph.find(child)));
            }
        }
    }
}

impl<'a> Graph<'a> {
    /// `room` is a guess at the number of nodes.
    pub fn new(ledger: Ledger<'a>, room: usize) -> Self {
        let egraph = EGraph::new(Rows { rows: Vec::with_capacity(room.min(MAX_SIZE)), has_learnt: false });
        Graph {
            egraph,
            ledger,
            constants: Constants::default(),
            depth: 0,
            offered: Vec::new(),
            limit: MAX_NEW_NODES,
            next_rebuild: 0,
            is_stale: false,
        }
    }

    fn size(&self) -> usize {
        self.egraph.analysis.rows.len()
    }

    pub fn is_full(&self) -> bool {
        self.size() >= MAX_SIZE
    }

    /// Renews the budget, and now and then unites the classes whose operands have become equal, and passes
    /// what has been learnt of a class on to its users.
    pub fn start_instruction(&mut self) {
        self.limit = self.size() + MAX_NEW_NODES;
        if self.is_stale && self.size() >= self.next_rebuild {
            // It visits every class, so it waits until the graph has grown by a fixed factor.
            // egg times it for its log, and to calibrate the real clock for that spins for up to 200 ms.
            quanta::with_clock(&quanta::Clock::mock().0, || self.egraph.rebuild());
            self.next_rebuild = 4 * self.size();
            self.is_stale = false;
        }
    }

    pub fn find(&self, class: Id) -> Id {
        self.egraph.find(class)
    }

    fn row(&self, class: Id) -> &Row {
        &self.egraph.analysis.rows[usize::from(self.find(class))]
    }

    fn row_mut(&mut self, class: Id) -> &mut Row {
        let class = self.find(class);
        &mut self.egraph.analysis.rows[usize::from(class)]
    }

    pub fn ty(&self, class: Id) -> Type {
        self.egraph.analysis.rows[usize::from(class)].ty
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
        self.egraph.analysis.rows[usize::from(class)].is_constant
    }

    pub fn as_constant(&self, class: Id) -> Option<u64> {
        Some(self.row(class)).filter(|row| row.is_constant).map(|row| row.known.ones())
    }

    /// The value of a constant.
    pub fn signed(&self, class: Id) -> i64 {
        let row = &self.egraph.analysis.rows[usize::from(class)];
        row.ty.signed(row.known.ones())
    }

    /// Whether a constant has the low bits of `number`.
    pub fn is_number(&self, class: Id, number: i64) -> bool {
        self.signed(class) == self.ty(class).signed(number as u64)
    }

    #[inline]
    pub fn is_vector_constant(&self, class: Id) -> bool {
        self.egraph.analysis.rows[usize::from(class)].is_vector_constant
    }

    /// The lanes of a vector that is a constant.
    pub fn lanes(&self, class: Id) -> Option<&[u64]> {
        if !self.row(class).is_vector_constant {
            return None;
        }
        self.forms(class)
            .find_map(|form| if let Op::Bytes(id) = form.op { Some(&*self.constants.lanes[id]) } else { None })
    }

    pub fn vector(&mut self, ty: Type, mut lanes: Lanes) -> Id {
        lanes.iter_mut().for_each(|lane| *lane &= ty.lane_mask());
        let known = Known::of_constants(ty, lanes.iter().copied());
        let class = self.egraph.add(Node::new(Op::Bytes(self.constants.number(lanes)), ty, &[]));
        self.learn(class, known);
        class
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

    /// False only if no form of the class has this operation.
    #[inline(always)]
    pub fn may_have(&self, class: Id, op: Op) -> bool {
        self.egraph.analysis.rows[usize::from(class)].ops & op_bit(op) != 0
    }

    #[inline(always)]
    pub fn forms_of(&self, class: Id, op: Op) -> Forms<'_> {
        let next = if self.may_have(class, op) { self.egraph.analysis.rows[usize::from(class)].first } else { None };
        Forms { egraph: &self.egraph, next, op: Some(discriminant(&op)) }
    }

    /// A scalar, or a vector with these bits in each lane.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Id {
        if ty.is_vector() {
            return self.vector(ty, vec![bits; ty.lanes() as usize].into());
        }
        self.egraph.add(Node::new(Op::Const(bits & ty.lane_mask()), ty, &[]))
    }

    /// A number that the loader fills in, alike wherever it is asked for.
    pub fn patched(&mut self, symbol: SymbolId, ty: Type) -> Id {
        self.egraph.add(Node::new(Op::Patched(symbol), ty, &[]))
    }

    pub fn opaque(&mut self, value: Value, ty: Type) -> Id {
        self.egraph.add(Node::opaque(ty, value.0))
    }

    /// Contents of memory of which nothing is known but this number.
    pub fn state(&mut self, number: u32) -> Id {
        self.egraph.add(Node::opaque(Type::VOID, number))
    }

    pub fn load(&mut self, state: Id, address: Id, ty: Type) -> Id {
        let size = self.size();
        let class = self.egraph.add(Node::new(Op::Load(ANY), ty, &[state, address]));
        if self.size() > size {
            // Where a load may be made is for the memory rewrites to say, so it is no form to choose.
            self.row_mut(class).first = None;
        }
        class
    }

    /// The class of a load on the state with this number, if there has been one.
    pub fn find_load(&self, state: u32, address: Id, ty: Type) -> Option<Id> {
        let state = self.egraph.lookup(Node::opaque(Type::VOID, state))?;
        self.egraph.lookup(Node::new(Op::Load(ANY), ty, &[state, address]))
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
        let rank = |class| (self.is_constant(class) | self.is_vector_constant(class), class);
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
        let is_vector = vectors::has_rules(node.ty);
        if is_vector
            && let Some(lanes) = vectors::fold(self, node)
            && self.ledger.fire(FOLD_CONSTANT, RuleKinds::empty())
        {
            return (self.vector(node.ty, lanes), false);
        }
        let size = self.size();
        let class = self.egraph.add(node);
        if self.size() == size {
            // The rules have seen this node before.
            return (class, false);
        }
        if self.depth == MAX_DEPTH || size > self.limit {
            self.ledger.has_spent_nodes |= size > self.limit;
            return (class, true);
        }
        self.depth += 1;
        let rewritten = if is_vector { self.rewrite_vector(node, class) } else { self.rewrite(node, class) };
        // Only the input's own nodes get rivals. A rival's rivals would soon be all ways to write a sum.
        if rewritten.is_none() && self.depth == 1 {
            _ = if is_vector { rules::vector_rivals(self, node) } else { rules::rivals(self, node) };
        }
        self.depth -= 1;
        let Some(rewritten) = rewritten.map(|class| self.find(class)) else { return self.admit_rivals(class) };
        if usize::from(rewritten) < size || self.is_constant(rewritten) || self.is_vector_constant(rewritten) {
            // Nobody wants `x + 0` as a form of `x`.
            self.egraph.analysis.rows[usize::from(class)].first = None;
        }
        self.egraph.analysis.has_learnt = false;
        self.egraph.union(rewritten, class);
        self.is_stale |= self.egraph.analysis.has_learnt && usize::from(rewritten) < size;
        (self.find(class), false)
    }

    /// For a node that the rules have been tried on in an earlier run.
    pub fn add_as_it_is(&mut self, node: Node) -> Id {
        self.egraph.add(node)
    }

    /// For the rules: another form of the node that is being added.
    pub fn offer(&mut self, rival: Id) {
        self.offered.push(rival);
    }

    fn admit_rivals(&mut self, mut class: Id) -> (Id, bool) {
        if self.depth > 0 || self.offered.is_empty() {
            return (class, true);
        }
        let keeps_all = self.ledger.fire(KEEP_RIVALS, RuleKinds::empty());
        if !keeps_all {
            self.offered.truncate(1);
        }
        while let Some(rival) = self.offered.pop() {
            class = self.unite(rival, class);
        }
        self.row_mut(class).contest = if keeps_all { Contest::Open } else { Contest::FirstMatch };
        (class, false)
    }

    pub fn contest(&self, class: Id) -> Contest {
        self.row(class).contest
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
        // The rules would take apart the difference that a remainder has become.
        division::test_remainder(self, node)
            .or_else(|| rules::rewrite(self, node))
            .or_else(|| division::rewrite(self, node))
            .or_else(|| self.known_constant(node.ty, class))
            .or_else(|| demanded::rewrite(self, node))
    }

    fn known_constant(&mut self, ty: Type, class: Id) -> Option<Id> {
        let has_words = is_word(ty) || vectors::has_rules(ty) && ty.is_int();
        let bits = if has_words { self.known(class).value()? } else { return None };
        self.ledger.fire(KNOWN_CONSTANT, RuleKinds::MASK).then(|| self.constant(ty, bits))
    }

    fn rewrite_vector(&mut self, node: Node, class: Id) -> Option<Id> {
        rules::vector_rewrite(self, node)
            .or_else(|| self.known_constant(node.ty, class))
            .or_else(|| demanded::rewrite(self, node))
    }

    /// States that two classes are equal on every path.
    pub fn unite(&mut self, a: Id, b: Id) -> Id {
        let a = self.find(a);
        let b = self.find(b);
        let has_users = |class: Id| self.egraph[class].parents().len() > 0;
        self.is_stale |= a != b && has_users(a) && has_users(b);
        self.egraph.union(a, b);
        self.find(a)
    }
}
