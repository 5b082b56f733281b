//! The driver: each instruction is entered once, after all that dominate it, and extracted on the spot.

use smallvec::SmallVec;

use super::RuleKinds;
use super::graph::word;
use super::known::Known;
use super::ledger::{BRANCH_CONSTANT, BRANCH_NOT, FOLD_CONSTANT, QUOTIENT_FIRST};
use super::program::{Combiner, Place};
use crate::ir::{Arena, Attributes, Block, Function, Op, Value, eval};
use crate::{dag, prepare};

/// How far after a remainder the division of the same operands is looked for.
const QUOTIENT_DISTANCE: usize = 16;
/// The most edges whose arguments are looked at to learn a parameter's bits.
const MAX_EDGES: usize = 8;

/// What is left to do to the edges. It waits until the control-flow graph, which numbers them, is no longer in use.
#[derive(Default)]
pub(super) struct Branches {
    /// The blocks whose condition has lost a negation.
    negated: Vec<Block>,
    any_is_constant: bool,
}

impl Branches {
    pub fn finish(self, function: &mut Function) {
        self.negated.into_iter().for_each(|block| function.blocks[block].edges.swap(0, 1));
        if self.any_is_constant {
            prepare::tidy(function);
        }
    }
}

impl Combiner<'_, '_, '_> {
    /// Rewrites values and loads, and each store by itself.
    pub fn walk(&mut self) -> Branches {
        // Where each block ends, and how many eras there had been by then.
        let mut ends: Arena<Block, Option<(Place, u32)>> = Arena::filled(self.function.blocks.len(), None);
        let (mut eras, mut branches) = (0, Branches::default());
        for block in self.dominators.preorder(self.cfg) {
            let (incoming, above) = (self.cfg.incoming(block), self.dominators.parent(block));
            let is_forward = incoming.iter().all(|&(source, _)| ends[source].is_some());
            let (mut place, eras_above) = ends[above].unwrap_or((Place::ENTRY, 0));
            place.block = block;
            if !is_forward || (incoming.len() > 1 && eras != eras_above) {
                eras += 1;
                place.era = eras;
            }
            self.history.start_block(incoming, above, is_forward);
            self.enter_params(place, is_forward && block != Function::ENTRY);
            for index in 0..self.function.blocks[block].insts.len() {
                self.put_quotient_first(block, index);
                let value = self.function.blocks[block].insts[index];
                if self.function[value].op.call().is_some() {
                    eras += 1;
                    place.era = eras;
                }
                place.position += 2;
                self.spots[value].place = place;
                self.make_room();
                self.visit(value);
            }
            self.finish_block(block, &mut branches);
            self.history.end_block(block);
            ends[block] = Some((place, eras));
        }
        self.commit();
        branches
    }

    fn enter_params(&mut self, place: Place, arguments_are_known: bool) {
        let incoming = self.cfg.incoming(place.block);
        for index in 0..self.function.blocks[place.block].params.len() {
            let param = self.function.blocks[place.block].params[index];
            self.spots[param].place = place;
            let ty = self.function[param].ty;
            if !arguments_are_known || !ty.is_int() || word(ty).is_none() || incoming.len() > MAX_EDGES {
                continue;
            }
            let argument =
                |&(source, edge): &(Block, u32)| self.function.blocks[source].edges[edge as usize].args[index];
            let known = incoming.iter().map(argument).map(|argument| self.known(argument)).reduce(Known::either);
            if let Some(known) = known.filter(|&known| known != Known::nothing(ty)) {
                let class = self.enter(param);
                self.graph.learn(class, known);
            }
        }
    }

    /// What is known of a value, without entering it.
    pub fn known(&self, value: Value) -> Known {
        let inst = &self.function[value];
        match (inst.op, self.spots[value].class) {
            (Op::Const(bits), _) => Known::constant(inst.ty, bits),
            (_, Some(class)) => self.graph.known(class),
            _ => Known::nothing(inst.ty),
        }
    }

    /// A remainder can be had from a quotient that comes before it. The two trap alike, so they can change places.
    fn put_quotient_first(&mut self, block: Block, index: usize) {
        let (function, insts) = (&*self.function, &self.function.blocks[block].insts);
        let remainder = &function[insts[index]];
        let wanted = match remainder.op {
            Op::URem => Op::UDiv,
            Op::SRem => Op::SDiv,
            _ => return,
        };
        let is_quotient = |&value: &Value| function[value].op == wanted && function[value].args == remainder.args;
        if let Some(distance) = insts[index..].iter().take(QUOTIENT_DISTANCE).position(is_quotient)
            && self.graph.ledger.fire(QUOTIENT_FIRST, RuleKinds::DIVIDE)
        {
            // The trap is the remainder's, so its position goes to the instruction that will now raise it.
            let quotient = insts[index + distance];
            self.function[quotient].origin.debug = remainder.origin.debug;
            self.function.blocks[block].insts[index..=index + distance].rotate_right(1);
        }
    }

    pub fn visit(&mut self, value: Value) {
        for index in 0..self.function[value].args.len() {
            self.function[value].args[index] = self.function.resolve(self.function[value].args[index]);
        }
        self.graph.start_instruction();
        let op = self.function[value].op;
        if op.is_pure() {
            if self.spots[value].uses == 0 {
                self.remove(value, None);
            } else if self.function[value].args.len() <= 3 && dag::floats(self.function, value) {
                self.visit_pure(value);
            }
        } else {
            self.visit_effect(value);
        }
    }

    fn visit_pure(&mut self, value: Value) {
        if let Some(folded) = self.fold_wide(value) {
            return self.remove(value, Some(folded));
        }
        let mut args: SmallVec<[_; 3]> = SmallVec::new();
        for index in 0..self.function[value].args.len() {
            let arg = &self.function[self.function[value].args[index]];
            // Each use of `undef` may see another value, which no class can.
            if arg.op == Op::Undef && !arg.ty.is_vector() {
                self.function[value].args[index] = self.constant(arg.ty, 0);
            }
            args.push(self.enter(self.function[value].args[index]));
        }
        // The e-graph would fold it as IEEE says, which a processor that flushes denormals does not always do.
        if self.function.attributes.contains(Attributes::FLUSHES_DENORMALS)
            && let Some(words) = args.iter().map(|&arg| self.graph.as_constant(arg)).collect::<Option<Vec<_>>>()
            && eval::fold_scalar(self.function, value, &words).is_none()
        {
            return;
        }
        let inst = &mut self.function[value];
        if (inst.op.is_commutative() || inst.op.is_int_compare()) && self.graph.as_constant(args[0]).is_some() {
            inst.args.swap(0, 1);
            args.swap(0, 1);
            inst.op = inst.op.swapped();
        }
        if self.use_promises(value) {
            return;
        }
        let node = self.graph.node(self.function[value].op, self.function[value].ty, &args);
        let (class, is_alone) = self.graph.add(node);
        let chosen = if is_alone { None } else { self.extract(class, value, Some(node)) }.unwrap_or(value);
        if chosen == value {
            self.stand_for(class, value);
        }
        if self.spots[chosen].place.before() == self.spots[value].place.before() {
            self.reshape_loads(chosen);
        }
    }

    /// Folds what the e-graph has no constants for.
    fn fold_wide(&mut self, value: Value) -> Option<Value> {
        let inst = &self.function[value];
        let is_wide = |&arg: &Value| matches!(self.function[arg].op, Op::Bytes(_));
        let is_constant = |arg: &Value| is_wide(arg) || self.function.as_const(*arg).is_some();
        let has_wide = inst.ty.is_vector() || inst.args.iter().any(is_wide);
        if !has_wide
            || !inst.args.iter().all(is_constant)
            || !self.graph.ledger.allows(FOLD_CONSTANT, RuleKinds::empty())
        {
            return None;
        }
        let inst = inst.clone();
        let folded = eval::fold(self.function, inst.op, inst.ty, &inst.args, self.target.big_endian())?;
        self.graph.ledger.fire(FOLD_CONSTANT, RuleKinds::empty());
        Some(self.adopt(folded))
    }

    fn finish_block(&mut self, block: Block, branches: &mut Branches) {
        let mut edges = std::mem::take(&mut self.function.blocks[block].edges);
        edges.iter_mut().flat_map(|edge| &mut edge.args).for_each(|arg| *arg = self.function.resolve(*arg));
        self.function.blocks[block].edges = edges;
        let branch = self.function.terminator(block);
        if self.function[branch].op != Op::Branch {
            return;
        }
        let condition = &self.function[self.function[branch].args[0]];
        match (condition.op, &condition.args[..]) {
            (Op::Const(_), _) => {
                branches.any_is_constant |= self.graph.ledger.fire(BRANCH_CONSTANT, RuleKinds::empty())
            }
            (Op::Xor, &[negated, one])
                if self.function.as_const(one) == Some(1) && self.graph.ledger.fire(BRANCH_NOT, RuleKinds::empty()) =>
            {
                self.set_operand(branch, 0, negated);
                branches.negated.push(block);
            }
            _ => {}
        }
    }
}
