//! Extraction: which form of a class is to stand in place of some instructions.
//!
//! A class may hold forms from other paths, so each is drafted for the point at hand: from values that are available
//! there, with legal operations, trapping only as the input did, and writing only bytes that the input wrote. A draft
//! is priced against the program as it is. It pays for what it adds and is credited with all that would die, which is
//! where a rule's "has one use" went.
//!
//! `--trace extract` shows each draft with its price.

use egg::{Id, Language};
use log::trace;
use smallvec::SmallVec;

use super::analysis::Contest;
use super::language::Node;
use super::ledger::SHARE_VALUE;
use super::program::{Point, Program, Undo};
use super::promises::inherited;
use super::{RuleKinds, vectors};
use crate::analysis::{Address, Location};
use crate::ir::verify::op_name;
use crate::ir::{Access, Op, Origin, Promises, Type, Value};

const TRACE: &str = "chainsel::extract";

/// How many classes one draft may visit. A class can hold a form that leads back to itself, so this also ends cycles.
const MAX_VISITS: u32 = 48;
/// How many of an instruction's operands, and theirs, count as near it.
const MAX_NEAR: usize = 16;
/// What it costs to keep a value in a register over a call, and over more than `FAR` positions.
const CALL_PENALTY: i32 = 9;
const DISTANCE_PENALTY: i32 = 5;
const FAR: u32 = 160;

/// What the stores of a draft may do.
#[derive(Clone, Copy)]
pub(super) struct Window {
    /// The contents of memory before them.
    pub state: Id,
    /// The bytes that the input writes, and what it states about them.
    pub location: Location,
    pub access: Access,
}

/// Replaces a value with the cheapest form of a class other than `own`, if that pays. Gives the new value.
pub(super) fn replace_value(program: &mut Program, class: Id, old: Value, own: Option<Node>) -> Option<Value> {
    if let Some(twin) = near_twin(program, class, old)
        && program.graph.ledger.fire(SHARE_VALUE, RuleKinds::empty())
    {
        let kept = program.function[old].promises;
        program.function[twin].promises &= kept;
        program.remove(old, Some(twin));
        return Some(twin);
    }
    if !has_other_way(program, class, old, own) {
        return None;
    }
    let draft = Extractor::new(program, &[old], None).cheapest(class, own)?;
    let new = draft.result?;
    // To take a value from elsewhere and make nothing is value numbering, which has a name of its own.
    let is_shared = draft.made.is_empty()
        && !is_near(program, new)
        && program.function[old].op.is_pure()
        && !program.function[new].op.is_leaf();
    if is_shared && !program.graph.ledger.fire(SHARE_VALUE, RuleKinds::empty()) {
        return None;
    }
    // A promise holds only for the users that the input gave it. So a value that gains users keeps only those that the
    // old one made of the same operation.
    let is_same_op = program.function[new].op == program.function[old].op;
    let kept = if is_same_op { program.function[old].promises } else { Promises::empty() };
    let was_select = program.function[old].op == Op::Select;
    for &value in &draft.borrowed {
        // The select may have been what kept a count of zero bits from being used where its operand is zero.
        if was_select {
            program.function[value].promises.remove(Promises::NON_ZERO);
        }
        // A load has run, and so its range holds for any user.
        if !is_near(program, value) && program.function[value].op.is_pure() {
            program.function[value].promises &= if value == new { kept } else { Promises::empty() };
        }
    }
    if draft.made.last().is_some_and(|&(_, made)| made == new) {
        program.function[new].promises = kept & Promises::UNPREDICTABLE | inherited(program.function, old, new);
    }
    draft.accept(program);
    program.remove(old, Some(new));
    Some(new)
}

/// Whether there is anything to draft. Often a class is known only because another path has the same instruction.
fn has_other_way(program: &Program, class: Id, old: Value, own: Option<Node>) -> bool {
    let graph = &program.graph;
    let class = graph.find(class);
    // A leaf counts as the entry's.
    let block_of = |value: Value| program.values[program.function.resolve(value)].point.block;
    graph.is_constant(class)
        || graph.is_vector_constant(class)
        || graph.value(class).is_some_and(|value| program.dominators.dominates(block_of(value), block_of(old)))
        || graph.forms(class).ne(own)
}

/// The same pure instruction, if it is live a little way up. No form is cheaper, and in raw IR that is the usual case,
/// so it is found without a draft.
fn near_twin(program: &Program, class: Id, old: Value) -> Option<Value> {
    let twin = program.graph.value(class)?;
    let [earlier, later] = [twin, old].map(|value| &program.function[value]);
    if twin == old || earlier.op != later.op || earlier.args != later.args || !later.op.is_pure() {
        return None;
    }
    let defined = program.values[twin].point;
    let here = program.values[old].point.before();
    let is_close = defined.call_region == here.call_region && here.position.wrapping_sub(defined.position) <= FAR;
    let dominates = defined.block == here.block
        || program.target.policy.shares_across_blocks() && program.dominators.dominates(defined.block, here.block);
    let is_free = is_close && program.values[twin].uses > 0 && !program.graph.is_constant(program.graph.find(class));
    (is_free && dominates && program.cost(old) > 0).then_some(twin)
}

/// Replaces stores with the cheapest way from the window's state to `class`, if that pays.
pub(super) fn replace_stores(
    program: &mut Program,
    class: Id,
    old: &[Value],
    own: Option<Node>,
    window: Window,
) -> bool {
    let Some(draft) = Extractor::new(program, old, Some(window)).cheapest(class, own) else { return false };
    for &value in &draft.borrowed {
        if !is_near(program, value) {
            program.function[value].promises = Promises::empty();
        }
    }
    draft.accept(program);
    // The new uses are counted first, so that an operand of both old and new stores never seems to die.
    program.count(&draft.operands_of_stores(program), 1, None);
    old.iter().for_each(|&store| program.remove(store, None));
    true
}

/// Computes a class just before `anchor`, from what is near that. It stays dead unless something comes to use it.
pub(super) fn compute_before(program: &mut Program, class: Id, anchor: Value) -> Option<Value> {
    let mut draft = Draft::default();
    let value = Extractor::new(program, &[anchor], None).draft_value(&mut draft, class)?;
    draft.accept(program);
    Some(value)
}

/// Whether a value is in the operand tree of what the latest extraction was to replace. Such a value is live there
/// anyway, so to use it costs no register.
fn is_near(program: &Program, value: Value) -> bool {
    program.values[value].near_in == program.extractions
}

/// One way to compute a class. Its instructions exist, but are in no block and count as no use until it is accepted.
#[derive(Default)]
struct Draft {
    /// Each after its operands.
    made: SmallVec<[(Id, Value); 8]>,
    /// The values of the program that it uses.
    borrowed: SmallVec<[Value; 8]>,
    /// `None` for a draft of stores.
    result: Option<Value>,
    visits: u32,
}

impl Draft {
    fn accept(&self, program: &mut Program) {
        for &(class, value) in &self.made {
            program.inserted.push(value);
            if program.function[value].ty != Type::VOID {
                program.stand_for(class, value);
            }
        }
    }

    fn stores(&self, program: &Program) -> impl Iterator<Item = Value> {
        self.made.iter().map(|&(_, value)| value).filter(|&value| program.function[value].ty == Type::VOID)
    }

    fn operands_of_stores(&self, program: &Program) -> SmallVec<[Value; 8]> {
        self.stores(program).flat_map(|store| program.function[store].args.iter().copied()).collect()
    }
}

/// Drafts and prices the forms of a class, for one point of the program.
struct Extractor<'e, 'a> {
    program: &'e mut Program<'a>,
    /// What is to be replaced. A draft takes the place of the last.
    old: &'e [Value],
    point: Point,
    origin: Origin,
    window: Option<Window>,
}

impl<'e, 'a> Extractor<'e, 'a> {
    fn new(program: &'e mut Program<'a>, old: &'e [Value], window: Option<Window>) -> Self {
        let last = old[old.len() - 1];
        let point = program.values[last].point.before();
        program.extractions += 1;
        // A class remembers one value, which may be from another path. So the operand tree is walked breadth first,
        // and each value in it comes to stand for its class.
        let mut near: SmallVec<[Value; MAX_NEAR]> = SmallVec::new();
        old.iter().for_each(|&value| near.extend(program.function[value].args.iter().copied()));
        let mut next = 0;
        while let Some(&value) = near.get(next) {
            next += 1;
            let info = &mut program.values[value];
            if std::mem::replace(&mut info.near_in, program.extractions) == program.extractions {
                continue;
            }
            if let Some(class) = info.class {
                program.graph.set_value(class, value);
            }
            // The operands of what was computed before a call did not have to outlive that call.
            let inst = &program.function[value];
            if near.len() < MAX_NEAR && info.point.call_region == point.call_region && inst.op.is_pure() {
                near.extend(inst.args.iter().copied());
            }
        }
        Extractor { origin: program.function[last].origin, program, old, point, window }
    }

    /// The best draft, if it costs no more than what is there.
    fn cheapest(&mut self, class: Id, own: Option<Node>) -> Option<Draft> {
        let forms: SmallVec<[Node; 4]> = self.program.graph.forms(class).filter(|&form| Some(form) != own).collect();
        let mut best = None;
        let contest = self.program.graph.contest(class);
        let mut price_to_beat = 1;
        // The first candidate is to make nothing.
        for form in std::iter::once(None).chain(forms.into_iter().map(Some)) {
            let Some(draft) = self.draft(class, form) else {
                if let Some(form) = form {
                    trace!(target: TRACE, "{}: `{}` cannot be made here", self.subject(), op_name(form.op));
                }
                continue;
            };
            let mut price = self.price(&draft);
            trace!(target: TRACE, "{}: {} changes the cost by {price}", self.subject(), self.describe(&draft));
            if contest != Contest::None && !draft.made.is_empty() {
                self.explain_rival(&draft, price);
                price = if contest == Contest::Open { price + 1 } else { price.min(0) };
            }
            if price < price_to_beat {
                // No form can do better than to gain something and make nothing.
                let is_unbeatable = draft.made.is_empty() && price < 0;
                price_to_beat = price;
                best = Some(draft);
                if is_unbeatable {
                    break;
                }
            }
        }
        best.inspect(|draft| trace!(target: TRACE, "{}: takes {}", self.subject(), self.describe(draft)))
    }

    fn draft(&mut self, class: Id, form: Option<Node>) -> Option<Draft> {
        let mut draft = Draft::default();
        match (form, self.window) {
            (None, None) => draft.result = Some(self.borrow(&mut draft, class)?),
            (Some(form), None) => draft.result = Some(self.draft_form(&mut draft, class, form)?),
            // No store at all will do if memory is to end as it starts.
            (None, Some(window)) if self.program.graph.find(class) == self.program.graph.find(window.state) => {}
            (None, Some(_)) => return None,
            (Some(form), Some(window)) => self.draft_store(&mut draft, class, form, window)?,
        }
        Some(draft)
    }

    /// A value of the class that exists already.
    fn borrow(&mut self, draft: &mut Draft, class: Id) -> Option<Value> {
        let program = &mut *self.program;
        if let Some(bits) = program.graph.as_constant(class) {
            let ty = program.graph.ty(class);
            return program.target.has_constants(ty).then(|| program.constant(ty, bits));
        }
        if let Some(lanes) = program.graph.lanes(class) {
            let ty = program.graph.ty(class);
            let constant = vectors::constant(program.function, ty, lanes);
            program.adopt(constant);
            return program.target.has_constants(ty).then_some(constant);
        }
        self.borrow_value(draft, self.program.graph.value(class)?)
    }

    fn borrow_value(&self, draft: &mut Draft, value: Value) -> Option<Value> {
        let value = self.program.function.resolve(value);
        if self.program.function[value].op.is_leaf() {
            return Some(value);
        }
        if !self.is_available(value) {
            return None;
        }
        draft.borrowed.push(value);
        Some(value)
    }

    fn is_available(&self, value: Value) -> bool {
        let program = &*self.program;
        let defined = program.values[value].point;
        let dominates = if defined.block == self.point.block {
            defined.position <= self.point.position
        } else {
            // A verifier may know more of the value that is computed here than of an equal one from before a branch,
            // unless the branch was on that one.
            let may_share = is_near(program, value)
                || program.values[value].is_tested
                || program.target.policy.shares_across_blocks()
                || !program.function[self.old[0]].op.is_pure();
            may_share && program.dominators.dominates(defined.block, self.point.block)
        };
        // The input may have told a collector which references live over a call.
        let may_be_stale = defined.call_region != self.point.call_region
            && program.target.is_reference(program.function[value].ty)
            && !is_near(program, value);
        dominates && !may_be_stale && !self.old.contains(&value)
    }

    /// Any way to have an operand's class. Only the root's forms compete by price: below it the first that works is
    /// taken, since the forms come with the most rewritten first.
    fn draft_value(&mut self, draft: &mut Draft, class: Id) -> Option<Value> {
        let class = self.program.graph.find(class);
        if let Some(&(_, made)) = draft.made.iter().find(|(known, _)| *known == class) {
            return Some(made);
        }
        if let Some(value) = self.borrow(draft, class) {
            return Some(value);
        }
        let made = draft.made.len();
        let borrowed = draft.borrowed.len();
        let forms: SmallVec<[Node; 4]> = self.program.graph.forms(class).collect();
        forms.into_iter().find_map(|form| {
            // A form that has failed may have left some of its operands.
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
        let adds_trap = form.op.may_trap() && !self.traps_alike(form);
        if draft.visits > MAX_VISITS || adds_trap || !self.program.target.is_legal(&self.program.graph, form) {
            return None;
        }
        let mut args = SmallVec::<[Value; 3]>::new();
        for &arg in form.children() {
            args.push(self.draft_value(draft, arg)?);
        }
        let value = self.program.make(form.op, form.ty, &args, self.point, self.origin);
        draft.made.push((self.program.graph.find(class), value));
        Some(value)
    }

    /// Whether a division traps just when the one that it replaces does.
    fn traps_alike(&self, form: Node) -> bool {
        let program = &*self.program;
        let old = &program.function[self.old[0]];
        let class_of = |&arg: &Value| program.values[arg].class.map(|class| program.graph.find(class));
        old.op.may_trap() && old.args.iter().map(class_of).eq(form.children().iter().copied().map(Some))
    }

    /// Drafts the stores that lead from the window's state to this one, the earliest first.
    fn draft_store(&mut self, draft: &mut Draft, class: Id, form: Node, window: Window) -> Option<()> {
        let [state, address, value] = form.args;
        draft.visits += 1;
        if !matches!(form.op, Op::Store(_)) || draft.visits > MAX_VISITS {
            return None;
        }
        if state != self.program.graph.find(window.state) {
            self.draft_store(draft, state, self.program.graph.forms(state).next()?, window)?;
        }
        let args = [self.draft_value(draft, address)?, self.draft_value(draft, value)?];
        let program = &mut *self.program;
        let ty = program.graph.ty(value);
        let address = Address::of(program.function, args[0]);
        // A byte outside the window may be another thread's, or unmapped, even if the store would leave it as it is.
        let start = window.location.holds(address, ty.bytes())?;
        let access = program.piece(window.access, start, address);
        if !program.target.is_fast(ty, access) || !program.target.legal.has_op(Op::Store(access), ty) {
            return None;
        }
        draft.made.push((class, program.make(Op::Store(access), Type::VOID, &args, self.point, self.origin)));
        Some(())
    }

    /// How much more the function would cost with the draft.
    fn price(&mut self, draft: &Draft) -> i32 {
        let mut price: i32 = draft.borrowed.iter().map(|&value| self.price_of_keeping(value)).sum();
        let program = &mut *self.program;
        price += draft.stores(program).map(|store| program.cost(store)).sum::<i32>();
        price -= self.old.iter().map(|&old| program.cost(old)).sum::<i32>();
        // The change is made to the use counts alone, and taken back. That finds what would revive and what would die.
        let roots =
            draft.result.map_or_else(|| draft.operands_of_stores(program), |result| smallvec::smallvec![result]);
        let mut operands = SmallVec::<[Value; 8]>::new();
        self.old.iter().for_each(|&old| operands.extend_from_slice(&program.function[old].args));
        let mut undo = Undo::new();
        price += program.count(&roots, 1, Some(&mut undo));
        price -= program.count(&operands, -1, Some(&mut undo));
        if price == 0 && self.may_lengthen_a_life(draft, &operands) {
            price = 1;
        }
        undo.into_iter().rev().for_each(|(value, uses)| self.program.values[value].uses = uses);
        price
    }

    /// Breaks a tie: a draft that goes round an operand which stays alive holds that operand's inputs as well.
    fn may_lengthen_a_life(&self, draft: &Draft, operands: &[Value]) -> bool {
        let variables = || operands.iter().filter(|&&value| !self.program.function[value].op.is_leaf());
        let reads_more = draft.borrowed.len() > variables().count();
        variables().filter(|operand| !draft.borrowed.contains(operand)).any(|&bypassed| {
            let info = &self.program.values[bypassed];
            info.uses > 0 && (reads_more || info.point.block != self.point.block)
        })
    }

    /// What it costs to keep a value in a register until here.
    fn price_of_keeping(&self, value: Value) -> i32 {
        let info = &self.program.values[value];
        let keeps_bound = info.is_tested && self.program.function[self.old[0]].op.is_pure();
        if is_near(self.program, value) || keeps_bound || self.program.values[self.old[0]].is_in_small_frame {
            0
        } else if info.point.call_region != self.point.call_region {
            CALL_PENALTY
        } else if self.point.position.saturating_sub(info.point.position) > FAR {
            DISTANCE_PENALTY
        } else {
            // To revive a value of another block is to compute it on more paths.
            (info.uses == 0 && info.point.block != self.point.block).into()
        }
    }

    fn explain_rival(&mut self, draft: &Draft, price: i32) {
        if self.program.graph.ledger.explains() {
            let own = op_name(self.program.function[self.old[0]].op);
            let verdict = if price < 0 { format!("saves {}", -price) } else { format!("costs {price} more") };
            let text = format!("the rival {} of `{own}` {verdict}", self.describe(draft));
            self.program.graph.ledger.write(self.origin, || text);
        }
    }

    /// What is to be replaced, for the trace.
    fn subject(&self) -> String {
        let names: Vec<_> = self.old.iter().map(|&old| op_name(self.program.function[old].op)).collect();
        format!("line {}, `{}`", self.origin.line, names.join(", "))
    }

    fn describe(&self, draft: &Draft) -> String {
        let function = &*self.program.function;
        let names: Vec<_> = draft.made.iter().map(|&(_, made)| op_name(function[made].op)).collect();
        match draft.result.map(|result| &function[result]) {
            _ if !names.is_empty() => format!("`{}`", names.join(", ")),
            Some(inst) if inst.op.is_leaf() || inst.op == Op::Param => format!("a `{}`", op_name(inst.op)),
            Some(inst) => format!("the `{}` of line {}", op_name(inst.op), inst.origin.line),
            None => "no store".to_owned(),
        }
    }
}
