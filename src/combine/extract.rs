//! Extraction: which form of a class is to stand in place of some instructions.
//!
//! A class may hold forms from other paths, so each is drafted for the place at hand: from values that are available
//! there, with legal operations, trapping only as the input did, and writing only bytes that the input wrote. A draft
//! is priced against the program as it is. It pays for what it adds and is credited with all that would die, which is
//! where a rule's "has one use" went.

use egg::{Id, Language};
use smallvec::SmallVec;

use super::RuleKinds;
use super::graph::Node;
use super::ledger::SHARE_VALUE;
use super::program::{Combiner, Place, Spot};
use crate::dag::{self, Address, Location};
use crate::ir::{Access, Op, Origin, Promises, Type, Value};

/// How many classes one draft may visit, and how many counts one change may follow.
const MAX_VISITS: u32 = 48;
const MAX_COUNTED: usize = 96;
/// How many of an instruction's operands, and theirs, count as near it.
const MAX_CONE: usize = 16;
/// What it costs to keep a value in a register over a call, and over more than `FAR` positions.
const CALL_PENALTY: i32 = 9;
const DISTANCE_PENALTY: i32 = 5;
const FAR: u32 = 160;

/// Use counts as they were.
type Undo = SmallVec<[(Value, u32); 32]>;

/// What the stores of a draft may do.
#[derive(Clone, Copy)]
pub(super) struct Window {
    /// The contents of memory before them.
    pub state: Id,
    /// The bytes that the input writes, and what it states about them.
    pub location: Location,
    pub access: Access,
}

struct Draft<'o> {
    /// What is to be replaced. It takes the place of the last.
    old: &'o [Value],
    place: Place,
    origin: Origin,
    window: Option<Window>,
    visits: u32,
    made: SmallVec<[(Id, Value); 8]>,
    borrowed: SmallVec<[Value; 8]>,
}

impl Combiner<'_, '_, '_> {
    /// Replaces a value with the cheapest form of a class other than `own`, if that pays. Gives the new value.
    pub fn extract(&mut self, class: Id, old: Value, own: Option<Node>) -> Option<Value> {
        let olds = [old];
        let (draft, Some(new)) = self.cheapest(class, &olds, own, None)? else { return None };
        let is_shared = draft.made.is_empty() && !self.is_near(new) && self.function[old].op.is_pure();
        if is_shared && !self.function[new].op.is_leaf() && !self.graph.ledger.fire(SHARE_VALUE, RuleKinds::empty()) {
            return None;
        }
        // A promise holds only for the users that the input gave it.
        let kept = if self.function[new].op == self.function[old].op {
            self.function[old].promises
        } else {
            Promises::empty()
        };
        for &value in &draft.borrowed {
            if !self.is_near(value) {
                self.function[value].promises &= if value == new { kept } else { Promises::empty() };
            }
        }
        if draft.made.last().is_some_and(|&(_, made)| made == new) {
            self.function[new].promises = kept & Promises::UNPREDICTABLE;
        }
        self.accept(&draft.made);
        self.remove(old, Some(new));
        Some(new)
    }

    /// Replaces stores with the cheapest way from the window's state to `class`, if that pays.
    pub fn extract_state(&mut self, class: Id, old: &[Value], own: Option<Node>, window: Window) -> bool {
        let Some((draft, _)) = self.cheapest(class, old, own, Some(window)) else { return false };
        for &value in &draft.borrowed {
            if !self.is_near(value) {
                self.function[value].promises = Promises::empty();
            }
        }
        self.accept(&draft.made);
        let operands = self.operands_of_stores(&draft.made);
        self.count(&operands, 1, None);
        old.iter().for_each(|&store| self.remove(store, None));
        true
    }

    /// Computes a class just before `anchor`, from what is near that. It stays dead unless something comes to use it.
    pub fn compute_before(&mut self, class: Id, anchor: Value) -> Option<Value> {
        let old = [anchor];
        let mut draft = self.start(&old, None);
        let value = self.draft_value(&mut draft, class)?;
        self.accept(&draft.made);
        Some(value)
    }

    fn accept(&mut self, made: &[(Id, Value)]) {
        for &(class, value) in made {
            self.inserted.push(value);
            self.has_shuffles |= matches!(self.function[value].op, Op::Shuffle(_));
            if self.function[value].ty != Type::VOID {
                self.stand_for(class, value);
            }
        }
    }

    fn is_near(&self, value: Value) -> bool {
        self.spots[value].cone == self.extractions
    }

    /// An empty draft. The operands of what it replaces come to stand for their classes.
    fn start<'o>(&mut self, old: &'o [Value], window: Option<Window>) -> Draft<'o> {
        self.extractions += 1;
        let last = old[old.len() - 1];
        let place = self.spots[last].place.before();
        let mut cone: SmallVec<[Value; MAX_CONE]> = SmallVec::new();
        old.iter().for_each(|&value| cone.extend(self.function[value].args.iter().copied()));
        let mut next = 0;
        while let Some(&value) = cone.get(next) {
            next += 1;
            let (spot, inst) = (&mut self.spots[value], &self.function[value]);
            if std::mem::replace(&mut spot.cone, self.extractions) == self.extractions {
                continue;
            }
            if let Some(class) = spot.class {
                self.graph.set_value(class, value);
            }
            if cone.len() < MAX_CONE && spot.place.era == place.era && inst.op.is_pure() {
                cone.extend(inst.args.iter().copied());
            }
        }
        let origin = self.function[last].origin;
        Draft { old, place, origin, window, visits: 0, made: SmallVec::new(), borrowed: SmallVec::new() }
    }

    fn cheapest<'o>(
        &mut self,
        class: Id,
        old: &'o [Value],
        own: Option<Node>,
        window: Option<Window>,
    ) -> Option<(Draft<'o>, Option<Value>)> {
        let empty = self.start(old, window);
        let forms: SmallVec<[Node; 4]> = self.graph.forms(class).filter(|&form| Some(form) != own).collect();
        let mut best = None;
        // The first candidate is to make nothing.
        for form in std::iter::once(None).chain(forms.into_iter().map(Some)) {
            let mut draft = Draft { made: SmallVec::new(), borrowed: SmallVec::new(), ..empty };
            let result = match (form, window) {
                (None, None) => self.borrow(&mut draft, class).map(Some),
                (None, Some(window)) => (self.graph.find(class) == self.graph.find(window.state)).then_some(None),
                (Some(form), None) => self.draft_form(&mut draft, class, form).map(Some),
                (Some(form), Some(_)) => self.draft_store(&mut draft, class, form).map(|()| None),
            };
            let Some(result) = result else { continue };
            let price = self.price(&draft, result);
            if price < best.as_ref().map_or(1, |(least, _, _)| *least) {
                let is_free = draft.made.is_empty() && price < 0;
                best = Some((price, draft, result));
                if is_free {
                    break;
                }
            }
        }
        best.map(|(_, draft, result)| (draft, result))
    }

    /// A value of the class that exists already.
    fn borrow(&mut self, draft: &mut Draft, class: Id) -> Option<Value> {
        if let Some(bits) = self.graph.as_constant(class) {
            let ty = self.graph.ty(class);
            return self.legal.has_type(ty).then(|| self.constant(ty, bits));
        }
        self.borrow_value(draft, self.graph.value(class)?)
    }

    fn borrow_value(&self, draft: &mut Draft, value: Value) -> Option<Value> {
        let value = self.function.resolve(value);
        if self.function[value].op.is_leaf() {
            return Some(value);
        }
        let (at, here) = (self.spots[value].place, draft.place);
        let is_before = if at.block == here.block {
            at.position <= here.position
        } else {
            let may_share =
                self.is_near(value) || self.target.shares_across_blocks() || !self.function[draft.old[0]].op.is_pure();
            may_share && self.dominators.dominates(at.block, here.block)
        };
        // The input may have told a collector which references live over a call.
        let may_be_stale = at.era != here.era && dag::is_reference(self.function, self.function[value].ty);
        if !is_before || draft.old.contains(&value) || (may_be_stale && !self.is_near(value)) {
            return None;
        }
        draft.borrowed.push(value);
        Some(value)
    }

    fn draft_value(&mut self, draft: &mut Draft, class: Id) -> Option<Value> {
        let class = self.graph.find(class);
        if let Some(&(_, made)) = draft.made.iter().find(|(known, _)| *known == class) {
            return Some(made);
        }
        if let Some(value) = self.borrow(draft, class) {
            return Some(value);
        }
        let (made, borrowed) = (draft.made.len(), draft.borrowed.len());
        let forms: SmallVec<[Node; 4]> = self.graph.forms(class).collect();
        forms.into_iter().find_map(|form| {
            draft.made.truncate(made);
            draft.borrowed.truncate(borrowed);
            self.draft_form(draft, class, form)
        })
    }

    fn draft_form(&mut self, draft: &mut Draft, class: Id, form: Node) -> Option<Value> {
        if let Some(value) = form.value() {
            return self.borrow_value(draft, value);
        }
        draft.visits += 1;
        if draft.visits > MAX_VISITS || !self.is_legal(form) || (form.op.may_trap() && !self.traps_alike(draft, form)) {
            return None;
        }
        let args = form.children().iter().map(|&arg| self.draft_value(draft, arg));
        let args = args.collect::<Option<SmallVec<[Value; 3]>>>()?;
        let value = self.make(form.op, form.ty, &args, draft.place, draft.origin);
        draft.made.push((self.graph.find(class), value));
        Some(value)
    }

    fn traps_alike(&self, draft: &Draft, form: Node) -> bool {
        let old = &self.function[draft.old[0]];
        let class_of = |&arg: &Value| self.spots[arg].class.map(|class| self.graph.find(class));
        old.op.may_trap() && old.args.iter().map(class_of).eq(form.children().iter().copied().map(Some))
    }

    fn is_legal(&self, form: Node) -> bool {
        let Some(&first) = form.children().first() else { return false };
        let (op, ty, from) = (form.op, form.ty, self.graph.ty(first));
        match op {
            Op::Bitcast | Op::ExtractLane | Op::InsertLane => self.legal.has_conversion(op, ty, from),
            Op::Shuffle(_) => self.target.has_shuffles() && self.legal.has_type(ty) && self.legal.has_type(from),
            _ if ty.is_vector() || from.is_vector() => false,
            Op::PtrAdd | Op::PtrToInt | Op::IntToPtr => true,
            Op::Select => self.legal.has_op(op, ty),
            _ if op.is_int_compare() || op.is_float_compare() => self.legal.has_op(op, from),
            // A rule's type variable may have matched a pointer.
            _ if ty.is_pointer() || from.is_pointer() => false,
            Op::UAddO | Op::SAddO | Op::USubO | Op::SSubO | Op::UMulO | Op::SMulO => self.legal.has_op(op, from),
            _ => self.legal.has_conversion(op, ty, from),
        }
    }

    fn draft_store(&mut self, draft: &mut Draft, class: Id, form: Node) -> Option<()> {
        let (window, [state, address, value]) = (draft.window?, form.args);
        draft.visits += 1;
        if !matches!(form.op, Op::Store(_)) || draft.visits > MAX_VISITS {
            return None;
        }
        if state != self.graph.find(window.state) {
            self.draft_store(draft, state, self.graph.forms(state).next()?)?;
        }
        let (ty, args) = (self.graph.ty(value), [self.draft_value(draft, address)?, self.draft_value(draft, value)?]);
        let address = Address::of(self.function, args[0]);
        let access = self.piece(window.access, window.location.holds(address, ty.bytes())?, address);
        if !self.is_fast(ty, access) || !self.legal.has_op(Op::Store(access), ty) {
            return None;
        }
        draft.made.push((class, self.make(Op::Store(access), Type::VOID, &args, draft.place, draft.origin)));
        Some(())
    }

    /// What can be stated of an access that starts `start` bytes into another, at this address.
    pub fn piece(&self, whole: Access, start: u32, address: Address) -> Access {
        let access = whole.at_offset(start.into());
        Access { align_log2: access.align_log2.max(address.align_log2(self.function, self.aliasing.module)), ..access }
    }

    pub fn is_fast(&self, ty: Type, access: Access) -> bool {
        self.legal.has_access(ty, access.align()) && self.target.is_fast(ty, access.align())
    }

    /// Whether an access of this type may change its width.
    pub fn may_reshape(&self, location: &Location, ty: Type) -> bool {
        location.size != 0
            && !dag::is_reference(self.function, ty)
            && self.target.may_reshape(location.object.into(), ty)
    }

    fn operands_of_stores(&self, made: &[(Id, Value)]) -> SmallVec<[Value; 8]> {
        let stores = made.iter().map(|&(_, value)| &self.function[value]).filter(|inst| inst.ty == Type::VOID);
        stores.flat_map(|store| store.args.iter().copied()).collect()
    }

    /// How much more the function would cost with the draft. An even trade that may lengthen a life counts as a loss.
    fn price(&mut self, draft: &Draft, result: Option<Value>) -> i32 {
        let mut price: i32 = draft.borrowed.iter().map(|&value| self.stretch(value, draft.place)).sum();
        let mut roots = self.operands_of_stores(&draft.made);
        roots.extend(result);
        let stores = draft.made.iter().filter(|&&(_, made)| self.function[made].ty == Type::VOID);
        price += stores.map(|&(_, store)| self.cost(store)).sum::<i32>();
        price -= draft.old.iter().map(|&old| self.cost(old)).sum::<i32>();
        let operands: SmallVec<[Value; 8]> =
            draft.old.iter().flat_map(|&old| self.function[old].args.clone()).collect();
        let mut undo = Undo::new();
        price += self.count(&roots, 1, Some(&mut undo)) - self.count(&operands, -1, Some(&mut undo));
        if price == 0 {
            let is_variable = |value: &&Value| !self.function[**value].op.is_leaf();
            let mut bypassed = operands.iter().filter(is_variable).filter(|operand| !draft.borrowed.contains(operand));
            let is_wider = draft.borrowed.len() > operands.iter().filter(is_variable).count();
            let is_kept = |spot: &Spot| spot.uses > 0 && (is_wider || spot.place.block != draft.place.block);
            price = bypassed.any(|&operand| is_kept(&self.spots[operand])).into();
        }
        undo.into_iter().rev().for_each(|(value, uses)| self.spots[value].uses = uses);
        price
    }

    fn stretch(&self, value: Value, to: Place) -> i32 {
        let spot = &self.spots[value];
        match () {
            () if self.is_near(value) => 0,
            () if spot.place.era != to.era => CALL_PENALTY,
            () if to.position.saturating_sub(spot.place.position) > FAR => DISTANCE_PENALTY,
            // To revive a value of another block is to compute it on more paths.
            () => (spot.uses == 0 && spot.place.block != to.block).into(),
        }
    }

    fn cost(&self, value: Value) -> i32 {
        let inst = &self.function[value];
        let operand = |index: usize| &self.function[inst.args[index]];
        (match inst.op {
            Op::Const(bits) => self.target.constant_cost(inst.ty, bits),
            Op::Bytes(_) => self.target.cost(Op::Splat, inst.ty),
            Op::Store(_) => self.target.cost(inst.op, operand(1).ty),
            // These two are part of a load or an address.
            Op::ZExt | Op::SExt if matches!(operand(0).op, Op::Load(_)) => 1,
            Op::PtrAdd if matches!(operand(1).op, Op::Const(bits) if i16::try_from(bits as i64).is_ok()) => 0,
            Op::Load(_) if self.spots[value].stalls => self.target.cost(inst.op, inst.ty) + self.target.stall_cost(),
            op if op.is_leaf() => 0,
            op => self.target.cost(op, inst.ty),
        }) as i32
    }

    /// Gives each value one use more or less, and so on for the operands of those that revive or die. Gives their cost.
    pub fn count(&mut self, values: &[Value], change: i32, mut undo: Option<&mut Undo>) -> i32 {
        let mut work: SmallVec<[Value; 16]> = SmallVec::from_slice(values);
        let mut cost = 0;
        for _ in 0..MAX_COUNTED + values.len() {
            let Some(value) = work.pop() else { break };
            let inst = &self.function[value];
            if inst.op.is_leaf() {
                cost += self.cost(value);
                continue;
            }
            let uses = self.spots[value].uses;
            undo.iter_mut().for_each(|undo| undo.push((value, uses)));
            self.spots[value].uses = uses.saturating_add_signed(change);
            let is_removable = inst.op.is_pure() || matches!(inst.op, Op::Load(access) if access.is_simple());
            if is_removable && uses == u32::from(change < 0) {
                cost += self.cost(value);
                work.extend_from_slice(&inst.args);
            }
        }
        cost
    }
}
