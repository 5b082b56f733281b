//! Which registers and spill slots hold a value, found on the final instructions.
//!
//! A value is where its instruction has put it, and wherever copies take it from there, until that is overwritten. At
//! a join, only what holds on every edge counts. A pass after allocation that rewrites an instruction drops its mark,
//! and then the value is simply nowhere.

use std::ops::Range;

use smallvec::SmallVec;

use super::spans::emitted;
use crate::ir::debug::Operand;
use crate::ir::hash::{Map, Set};
use crate::ir::{Arena, Function, Value, sort_by_key};
use crate::machine::{Anchor, ArgumentPlace, Body, Inst, Label, Reg, RegSet, Storage, Traits, liveness, row};

/// The most places that are followed at once.
const MAX_FACTS: usize = 192;

/// For each value, disjoint and rising ranges of spans, each with a place that holds the value throughout.
pub(super) type Held = Map<Value, Vec<(Range<u32>, Storage)>>;

/// Marks the instructions that make the values of variables and the arguments of calls. Registers must be virtual.
pub(crate) fn mark(function: &mut Function, body: &mut Body) {
    let Some(tracker) = &function.tracker else { return };
    let named = tracker.names.items.iter().filter_map(|named| match named.held {
        Operand::Value(value) => Some(value),
        _ => None,
    });
    let calls = function.instructions().filter(|&value| function[value].op.call().is_some());
    let wanted: Set<Value> = named.chain(calls.flat_map(|call| function[call].args.iter().copied())).collect();
    let mut values = std::mem::take(&mut body.holders.values);
    values.extend(body.virtuals.iter().enumerate().filter_map(|(at, reg)| Some((Reg::virtual_at(at), reg.value?))));
    values.retain(|(_, value)| wanted.contains(value));
    values.sort_unstable();
    values.dedup();
    body.holders.first_mark = function.insts.len() as u32;
    body.holders.blocks = body.blocks.len();
    for at in 0..body.insts.len() {
        let inst = body.insts[at];
        let numbered = (0..).zip(results(body, &inst));
        let made: SmallVec<_> =
            numbered.flat_map(|(number, reg)| values_of(&values, reg).map(move |value| (number, value))).collect();
        if !made.is_empty() {
            body.insts[at].blamed = function.insts.push(function[inst.blamed].clone());
            body.holders.marks.push((results(body, &inst).count(), made));
        }
    }
    body.holders.values = values;
}

fn values_of(values: &[(Reg, Value)], reg: Reg) -> impl Iterator<Item = Value> {
    let own = values[values.partition_point(|&(other, _)| other < reg)..].iter();
    own.take_while(move |&&(other, _)| other == reg).map(|&(_, value)| value)
}

fn results(body: &Body, inst: &Inst) -> impl Iterator<Item = Reg> {
    let own = body.row(inst).operands.iter().zip(inst.regs).map(|(spec, reg)| (spec.role, reg));
    let extra = body.extras.get(inst.extra as usize).into_iter().flat_map(|extra| &extra.operands);
    let all = own.chain(extra.map(|operand| (operand.role, operand.reg)));
    all.filter(|(role, _)| role.is_result()).map(|(_, reg)| reg).take(u8::MAX.into())
}

#[derive(Clone, Copy)]
struct Fact {
    storage: Storage,
    value: Value,
    /// The span from which it has held.
    since: u32,
}

struct Follower<'a> {
    function: &'a Function,
    body: &'a Body,
    params: Map<Reg, Storage>,
    live_in: Arena<Label, RegSet>,
    facts: Vec<Fact>,
    span: u32,
    /// Only on the last visit of the blocks.
    held: Option<Held>,
}

pub(super) fn follow(function: &Function, body: &Body, emitted: &[Label], places: &[ArgumentPlace]) -> Held {
    let mut follower = Follower {
        function,
        body,
        params: body.holders.params.iter().copied().collect(),
        live_in: liveness::solve(body, |inst| body.effects(inst)),
        facts: Vec::new(),
        span: 0,
        held: None,
    };
    let arrival = |(&value, place): (&Value, &ArgumentPlace)| match *place {
        ArgumentPlace::Register(reg) => Some((Storage::Register(reg), value)),
        _ => None,
    };
    let mut entries: Arena<Label, Option<Vec<(Storage, Value)>>> = Arena::filled(body.blocks.len(), None);
    entries[Body::ENTRY] =
        Some(function.blocks[Function::ENTRY].params.iter().zip(places).filter_map(arrival).collect());
    let order = body.cfg().order;
    let mut is_due = Arena::filled(body.blocks.len(), true);
    while order.iter().any(|&label| is_due[label]) {
        for &label in &order {
            if !std::mem::take(&mut is_due[label]) {
                continue;
            }
            follower.block(label, entries[label].as_deref().unwrap_or_default());
            let mut left: Vec<_> = follower.facts.iter().map(|fact| (fact.storage, fact.value)).collect();
            left.sort_unstable();
            for edge in &body.blocks[label].successors {
                let entry = entries[edge.to].get_or_insert_with(|| left.clone());
                let before = entry.len();
                entry.retain(|fact| left.binary_search(fact).is_ok());
                is_due[edge.to] |= entry.len() < before;
            }
        }
    }
    follower.span = 0;
    follower.held = Some(Held::default());
    for &label in emitted {
        follower.block(label, entries[label].as_deref().unwrap_or_default());
        follower.forget(|_| true);
    }
    let mut held = follower.held.unwrap_or_default();
    held.values_mut().for_each(choose_longest);
    held
}

/// Of the places that hold a value at once, keeps to the one that lasts longest, so that lists are short.
fn choose_longest(ranges: &mut Vec<(Range<u32>, Storage)>) {
    sort_by_key(ranges, |(range, storage)| (*storage, range.start));
    ranges.dedup_by(|later, earlier| {
        let touches = later.1 == earlier.1 && later.0.start <= earlier.0.end;
        earlier.0.end = if touches { earlier.0.end.max(later.0.end) } else { earlier.0.end };
        touches
    });
    sort_by_key(ranges, |(range, _)| range.start);
    let mut rest = std::mem::take(ranges).into_iter().peekable();
    let mut done = 0;
    while let Some(first) = rest.peek() {
        done = first.0.start.max(done);
        let begun = std::iter::from_fn(|| rest.next_if(|(range, _)| range.start <= done));
        if let Some((range, storage)) = begun.max_by_key(|(range, _)| range.end).filter(|(range, _)| range.end > done) {
            ranges.push((done..range.end, storage));
            done = range.end;
        }
    }
}

impl Follower<'_> {
    fn learn(&mut self, storage: Storage, value: Value) {
        if self.facts.len() < MAX_FACTS {
            self.facts.push(Fact { storage, value, since: self.span });
        }
    }

    fn forget(&mut self, is_lost: impl Fn(&Fact) -> bool) {
        self.facts.retain(|fact| {
            let is_lost = is_lost(fact);
            if let Some(held) = self.held.as_mut().filter(|_| is_lost && fact.since < self.span) {
                held.entry(fact.value).or_default().push((fact.since..self.span, fact.storage));
            }
            !is_lost
        });
    }

    /// The values have been computed anew, so whatever else holds them has an older run's.
    fn define(&mut self, made: &[(Storage, Value)]) {
        if !made.is_empty() {
            self.forget(|fact| made.iter().any(|&(_, value)| value == fact.value));
            made.iter().for_each(|&(storage, value)| self.learn(storage, value));
        }
    }

    fn block(&mut self, label: Label, entry: &[(Storage, Value)]) {
        let body = self.body;
        let block = &body.blocks[label];
        // What a later block makes may be another value on each path to it.
        let is_original = (label.0 as usize) < body.holders.blocks;
        self.facts.clear();
        entry.iter().for_each(|&(storage, value)| self.learn(storage, value));
        let mut made = SmallVec::<[(Storage, Value); 4]>::new();
        for param in block.params.iter().filter(|_| is_original) {
            // If nothing reads the register any more, the copies into it may have gone.
            match self.params.get(param) {
                Some(&Storage::Register(reg)) if !self.live_in[label].contains(reg) => {}
                Some(&storage) => made.extend(values_of(&body.holders.values, *param).map(|value| (storage, value))),
                None => {}
            }
        }
        self.define(&made);
        self.span += 1;
        let mut insts = emitted(body, label).peekable();
        while let Some(inst) = insts.next() {
            let moved = self.moved_by(inst);
            self.span += 1;
            self.overwrite(inst, insts.peek().is_none() && block.successors.is_empty());
            self.span += 1;
            moved.into_iter().for_each(|(storage, value)| self.learn(storage, value));
            let mark = body.holders.marks.get(inst.blamed.0.wrapping_sub(body.holders.first_mark) as usize);
            made.clear();
            // An instruction that has taken on the work of another may have its results in another order.
            let mark = mark.filter(|(count, _)| is_original && *count == results(body, inst).count());
            for &(number, value) in mark.into_iter().flat_map(|(_, values)| values) {
                made.extend(results(body, inst).nth(number.into()).map(|reg| (Storage::Register(reg), value)));
            }
            self.define(&made);
        }
    }

    /// What a copy, a spill or a reload puts where.
    fn moved_by(&self, inst: &Inst) -> SmallVec<[(Storage, Value); 4]> {
        let [to, from] = [0, 1].map(|operand| Storage::Register(inst.regs[operand]));
        let slot = Storage::Spill(inst.address.offset);
        let (to, from) = match (inst.row, inst.address.anchor) {
            (row::COPY, _) => (to, from),
            (row::SPILL, Anchor::Spills) => (slot, from),
            (row::RELOAD, Anchor::Spills) => (to, slot),
            _ => return SmallVec::new(),
        };
        let fits =
            |fact: &&Fact| fact.storage == from && i64::from(self.function[fact.value].ty.bytes()) <= inst.number;
        self.facts.iter().filter(fits).map(|fact| (to, fact.value)).collect()
    }

    fn overwrite(&mut self, inst: &Inst, leaves: bool) {
        let function = self.function;
        let written = self.body.effects(inst).writes;
        let row = self.body.row(inst);
        let stores = inst.address.anchor == Anchor::Spills && row.is(Traits::EFFECT);
        let start = inst.address.offset;
        let widest = row.operands.iter().map(|spec| i32::from(spec.memory_bits) / 8).max().unwrap_or(0);
        let end = start + if inst.row == row::SPILL { inst.number as i32 } else { widest.max(1) };
        self.forget(|fact| match fact.storage {
            _ if leaves => true,
            // A callee may preserve only the low part of a vector register.
            Storage::Register(_) if inst.extra != Inst::NO_EXTRA && function[fact.value].ty.bytes() > 8 => true,
            Storage::Register(reg) => written.contains(reg),
            Storage::Spill(offset) => stores && offset < end && start < offset + function[fact.value].ty.bytes() as i32,
        });
    }
}
