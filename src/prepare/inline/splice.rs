//! Copies a callee's body in place of a call.

use super::locations::Locations;
use super::unwind::{self, Handlers};
use crate::ir::{
    Arena, Args, Attributes, Block, Bulk, Cursor, Edge, Function, Inst, MdId, Op, Origin, Passing, Setting, Slot,
    SlotId, Tail, Type, Value,
};
use crate::prepare::copy::without_scopes;
use crate::prepare::{first_free, split_block};

/// What a caller takes on from the code that is copied into it.
const INHERITED: Attributes = Attributes::NO_JUMP_TABLES
    .union(Attributes::FLUSHES_DENORMALS)
    .union(Attributes::NO_IMPLICIT_FLOAT)
    .union(Attributes::NO_RED_ZONE);

/// What each call in the copied code takes on from the call that it replaces.
const PASSED_ON: Attributes = Attributes::GC_LEAF.union(Attributes::NO_MERGE);

/// Inlines the call at position `at` of `block`. What came before the call keeps its place. Leaves copies.
/// The caller must have admitted the callee to its `unwind::Tables`.
pub(super) fn splice(
    caller: &mut Function,
    block: Block,
    at: usize,
    callee: &Function,
    handlers: &Handlers,
    locations: &mut Locations,
) {
    let call = caller.blocks[block].insts[at];
    let site = caller[call].clone();
    let after = split_block(caller, block, at + 1);
    caller.blocks[block].insts.pop();
    let mut unwind = None;
    let mut results_in = after;
    if let Op::Invoke(_) = site.op {
        unwind = caller.blocks[after].edges.pop();
        results_in = caller.blocks[after].edges[0].to;
        caller.append(after, Op::Jump, Type::VOID, &[], site.origin);
    }
    let results: Args = callee.signature.results.iter().map(|result| caller.add_param(after, result.ty)).collect();
    for index in 0..first_free(caller, results_in) {
        let result = caller.blocks[results_in].insts[index];
        if let Op::Result(number) = caller[result].op {
            caller.replace(result, results[usize::from(number)]);
        }
    }
    caller.attributes |= callee.attributes & INHERITED;
    super::protections::inherit(caller, callee);
    // The callee's vectors, and the calls that pass them, need registers as wide as they had. No setting means any width.
    let widths = [&*caller, callee].map(|function| function.settings.number(Setting::MinLegalVectorWidth));
    match widths {
        [Some(own), Some(needed)] if own < needed => {
            caller.settings.set(Setting::MinLegalVectorWidth, &needed.to_string())
        }
        [Some(_), None] => _ = caller.settings.remove(Setting::MinLegalVectorWidth),
        _ => {}
    }

    let first_slot = caller.slots.len();
    let live_slot = |slot: &Slot| (slot.size > 0).then(|| caller.slots.push(slot.clone()));
    let slots = callee.slots.items.iter().map(live_slot).collect();
    let mut cursor = Cursor::new(caller, block, site.origin);
    let mut unmarked = unmarked_slots(callee, &slots);
    unmarked.iter().for_each(|&slot| _ = cursor.op(Op::LifetimeStart(slot), Type::VOID, &[]));
    let args = pass_arguments(&mut cursor, callee, &site, &mut unmarked);
    let entry = Block(cursor.function.blocks.len() as u32);
    cursor.jump(entry, &args);
    let ends: Vec<Value> =
        unmarked.iter().map(|&slot| caller.make(Op::LifetimeEnd(slot), Type::VOID, &[], site.origin)).collect();
    caller.blocks[after].insts.splice(0..0, ends);

    let site_call = &caller.calls[site.op.call().expect("the site is a call")];
    locations.enter(caller.location(site.origin.debug));
    let mut import = Import {
        locations,
        values: Arena::filled(callee.insts.len(), None),
        may_tail_call: site_call.tail == Tail::May && caller.slots.len() == first_slot,
        added: (site_call.attributes | callee.attributes)
            & if unwind::has_pads(callee) { PASSED_ON } else { PASSED_ON | Attributes::NO_UNWIND },
        mixes_types: site_call.mixes_types,
        origin: site.origin,
        caller,
        callee,
        slots,
    };
    import.blocks(entry, after);
    let Import { values, slots, .. } = import;
    caller.with_tracker(|tracker, caller| {
        tracker.inline(caller, site.origin.debug, callee, (&values, &slots), |location| locations.inlined(location));
    });
    if let Some(unwind) = unwind {
        unwind::lead_to(caller, entry, &unwind, handlers);
    }
}

/// The copies of those slots of the callee that have no lifetime markers. With markers, they can share frame space.
fn unmarked_slots(callee: &Function, slots: &Arena<SlotId, Option<SlotId>>) -> Vec<SlotId> {
    let mut unmarked = slots.clone();
    for &value in callee.blocks.items.iter().flat_map(|data| &data.insts) {
        if let Op::LifetimeStart(slot) = callee[value].op {
            unmarked[slot] = None;
        }
    }
    unmarked.items.into_iter().flatten().collect()
}

/// The values of the callee's parameters. One that is passed by value gets a slot of its own.
fn pass_arguments(cursor: &mut Cursor, callee: &Function, site: &Inst, slots: &mut Vec<SlotId>) -> Args {
    let pass = |(param, &arg): (&crate::ir::Param, &Value)| {
        let Passing::ByVal { size, align_log2 } = param.passing else { return arg };
        let slot = cursor.function.slots.push(Slot::new(size.into(), align_log2));
        let copy = cursor.function.leaf(Op::Slot(slot), param.ty);
        let size = cursor.constant(Type::I64, size.into());
        cursor.op(Op::LifetimeStart(slot), Type::VOID, &[]);
        cursor.op(Op::MemCopy(Bulk { to_align_log2: align_log2, ..Bulk::default() }), Type::VOID, &[copy, arg, size]);
        slots.push(slot);
        copy
    };
    callee.signature.params.iter().zip(&site.args).map(pass).collect()
}

struct Import<'a, 'm> {
    locations: &'a mut Locations<'m>,
    caller: &'a mut Function,
    callee: &'a Function,
    values: Arena<Value, Option<Value>>,
    slots: Arena<SlotId, Option<SlotId>>,
    may_tail_call: bool,
    /// What the site promises of every call that it makes.
    added: Attributes,
    mixes_types: bool,
    origin: Origin,
}

impl Import<'_, '_> {
    fn blocks(&mut self, entry: Block, after: Block) {
        let callee = self.callee;
        self.caller.insts.items.reserve(callee.insts.len());
        for data in &callee.blocks.items {
            let mut copy = data.clone();
            copy.params.iter_mut().chain(&mut copy.insts).for_each(|value| *value = self.value(*value));
            for edge in &mut copy.edges {
                edge.to.0 += entry.0;
                edge.args.iter_mut().for_each(|arg| *arg = self.value(*arg));
            }
            for (&original, &value) in data.insts.iter().zip(&copy.insts) {
                let mut args = Args::from_slice(&callee[original].args);
                args.iter_mut().for_each(|arg| *arg = self.value(*arg));
                if callee[original].op == Op::Return {
                    self.caller[value].op = Op::Jump;
                    copy.edges.push(Edge { to: after, args, weight: 0 });
                } else {
                    self.caller[value].args = args;
                }
            }
            self.caller.blocks.push(copy);
        }
    }

    /// The caller's value for one of the callee's. A new instruction has no operands yet.
    #[inline]
    fn value(&mut self, value: Value) -> Value {
        self.values[value].unwrap_or_else(|| self.copy(value))
    }

    fn copy(&mut self, value: Value) -> Value {
        let inst = &self.callee[value];
        let copy = match inst.op {
            Op::Bytes(bytes) => self.caller.constant_from_bytes(inst.ty, &self.callee.bytes[bytes]),
            Op::Runtime(name) => self.caller.runtime(&self.callee.names[name]),
            op if op.is_leaf() => {
                let op = self.op(op);
                self.caller.leaf(op, inst.ty)
            }
            op => {
                let location = self.callee.location(inst.origin.debug);
                let has_own = location != MdId::NONE && self.caller.origin.debug != MdId::NONE;
                let debug = if has_own { self.locations.inlined(location) } else { self.origin.debug };
                let origin = Origin { debug, ..inst.origin };
                let op = self.op(op);
                self.caller.insts.push(Inst { op, args: Args::new(), origin, ..*inst })
            }
        };
        *self.values[value].insert(copy)
    }

    fn op(&mut self, op: Op) -> Op {
        let caller = &mut *self.caller;
        let callee = self.callee;
        let mut op = without_scopes(op);
        match &mut op {
            Op::Slot(slot) | Op::LifetimeStart(slot) | Op::LifetimeEnd(slot) => {
                *slot = *self.slots[*slot].get_or_insert_with(|| caller.slots.push(callee.slots[*slot].clone()));
            }
            Op::Call(id) | Op::Invoke(id) | Op::AsmGoto(id) => {
                let mut call = callee.calls[*id].clone();
                call.attributes |= self.added;
                call.mixes_types |= self.mixes_types;
                if !self.may_tail_call {
                    call.tail = Tail::No;
                }
                *id = caller.calls.push(call);
            }
            Op::Load(access) | Op::Store(access) | Op::MaskedLoad(access) | Op::MaskedStore(access)
                if self.mixes_types =>
            {
                access.tbaa = MdId::NONE;
            }
            Op::Switch(cases) | Op::JumpTable(cases) => *cases = caller.cases.push(callee.cases[*cases].clone()),
            Op::Shuffle(mask) => *mask = caller.masks.push(callee.masks[*mask].clone()),
            Op::LandingPad(pad) => *pad = caller.pads.push(callee.pads[*pad].clone()),
            _ => {}
        }
        op
    }
}
