//! Chooses which moves of a block are made, and from what.
//!
//! A move can be made from its operands, or from what lies behind them. The first may waste instructions, and the
//! second may undo a clever network whose parts are shared. So each is priced, and a move that several others use
//! charges each its share.

use std::sync::Arc;

use smallvec::SmallVec;

use super::bytes::{BLOCK, Byte, Bytes, constant, is_undefined, run, sourced};
use super::emit::Emitter;
use super::plan::{Plan, Request, STEP};
use super::request::{Origin, Origins};
use super::search::{UNBOUNDED, search};
use super::table::Reads;
use super::trace::{Depth, Traces, has_bytes, lane_range, own_bytes};
use crate::ir::hash::Map;
use crate::ir::{Function, Op, Type, Value};
use crate::machine::Class;
use crate::{Error, Result};

/// The answers so far. With no plan, nothing was found below the bound.
pub(super) type Answers = Map<(Request, u32), Option<Arc<Plan>>>;

#[derive(Default)]
struct Choice {
    /// With its share of the moves that it needs.
    cost: u32,
    /// Without one, the instruction stays.
    plan: Option<(Arc<Plan>, Origins)>,
    is_needed: bool,
}

struct Cover<'a> {
    traces: &'a Traces<'a>,
    answers: &'a mut Answers,
    choices: Vec<Choice>,
}

/// The block's instructions, old and new. Some of the old ones are to be `replaced`, and others are then dead.
pub(super) fn cover(
    function: &mut Function,
    insts: &[Value],
    traces: &Traces,
    answers: &mut Answers,
    replaced: &mut Vec<(Value, Value)>,
) -> Result<Vec<Value>> {
    let mut cover = Cover { traces, answers, choices: Vec::with_capacity(insts.len()) };
    for &value in insts {
        let choice = cover.choose(function, value)?;
        cover.choices.push(choice);
    }
    for (position, &value) in insts.iter().enumerate().rev() {
        cover.mark_needs(function, position, value);
    }
    let mut emitter = Emitter::new(function);
    for (position, &value) in insts.iter().enumerate() {
        emitter.origin = emitter.function[value].origin;
        let choice = &cover.choices[position];
        match &choice.plan {
            _ if !choice.is_needed => {}
            _ if emitter.function[value].op == Op::ExtractLane => {
                replaced.extend(cover.extract(&mut emitter, value).map(|new| (value, new)));
            }
            Some((plan, origins)) => {
                let new = emitter.vector(&traces.table.movers, plan, origins, emitter.ty(value));
                replaced.push((value, new));
            }
            None => cover.read_memory(&mut emitter, value),
        }
        emitter.keep(value);
    }
    Ok(emitter.finish())
}

impl Cover<'_> {
    fn demanded(&self, value: Value, bytes: &Bytes) -> Bytes {
        let demanded = self.traces.fact(value).map_or(u64::MAX, |fact| fact.demanded);
        (0..).zip(bytes).map(|(at, &byte)| if demanded >> at & 1 != 0 { byte } else { Byte::Any }).collect()
    }

    /// What one user pays for having this value in a register.
    fn share(&self, function: &Function, value: Value) -> u32 {
        let Some(&position) = self.traces.positions.get(&value) else { return 0 };
        let fact = &self.traces.facts[position];
        match function[value].op {
            _ if fact.is_pinned => 0,
            Op::ExtractLane | Op::ZExt | Op::LShr | Op::And | Op::Trunc | Op::Bitcast
                if !function[value].ty.is_vector() =>
            {
                STEP
            }
            _ => self.choices[position].cost / fact.uses.max(1),
        }
    }

    fn answer(&mut self, request: Request, bound: u32) -> Option<Arc<Plan>> {
        let movers = &self.traces.table.movers;
        self.answers.entry((request, bound)).or_insert_with_key(|(request, _)| search(movers, request, bound)).clone()
    }

    /// What a move costs as it is, if it is one instruction.
    fn present_cost(&self, function: &Function, value: Value) -> Option<u32> {
        let inst = &function[value];
        let operands = inst.args.iter().map(|&arg| self.traces.uncast(function, arg));
        let operand_cost = |operand: Value| match function[operand].op {
            Op::Bytes(_) => 2,
            Op::Load(_) => 1,
            _ => self.share(function, operand),
        };
        let own = match inst.op {
            Op::Shuffle(_) | Op::InsertLane => return None,
            Op::Splat if inst.ty.is_int() && !matches!(function[inst.args[0]].op, Op::Load(_)) => 2 * STEP,
            Op::Select => 2 * STEP,
            Op::Machine(row) => {
                let mover = self.traces.table.movers.iter().find(|mover| mover.number == row)?;
                let is_held = |(index, &arg): (usize, &Value)| {
                    matches!(function[arg].op, Op::Bytes(_) | Op::Load(_))
                        && u32::from(mover.input(index).memory_bits) != function[arg].ty.bits()
                };
                mover.cost + STEP * inst.args.iter().enumerate().filter(|&arg| is_held(arg)).count() as u32
            }
            _ => STEP,
        };
        Some(own - 1 + operands.map(operand_cost).sum::<u32>())
    }

    /// The bytes of the first operand, if it has already what is demanded of a move.
    fn equal_operand(&self, function: &Function, value: Value) -> Option<Bytes> {
        let operand = self.traces.uncast(function, function[value].args[0]);
        let has = self.demanded(operand, self.traces.moved(operand, Depth::Whole)?);
        let wanted = self.demanded(value, self.traces.moved(value, Depth::Whole)?);
        let is_equal = has.len() == wanted.len() && wanted.iter().zip(&has).all(|(&a, &b)| a == Byte::Any || a == b);
        (is_equal && self.traces.optimizes).then(|| own_bytes(function, operand))
    }

    fn choose(&mut self, function: &Function, value: Value) -> Result<Choice> {
        let traces = self.traces;
        let is_live = traces.fact(value).is_some_and(|fact| fact.is_live);
        if !is_live || traces.moved(value, Depth::Whole).is_none() || traces.is_link(function, value) {
            return Ok(Choice::default());
        }
        let mut best = Choice { cost: self.present_cost(function, value).unwrap_or(UNBOUNDED), ..Choice::default() };
        let mut tried: SmallVec<[(Bytes, Request); 3]> = SmallVec::new();
        // The bytes of an inner move are priced again as part of its user's.
        let depths = [Depth::Whole, Depth::Private, Depth::Operands];
        for depth in depths.into_iter().skip(if traces.optimizes && !traces.is_inner(value) { 0 } else { 2 }) {
            let twin = if depth == Depth::Operands { self.equal_operand(function, value) } else { None };
            let bytes = self.demanded(value, twin.as_ref().or(traces.moved(value, depth)).expect("it is a move"));
            let (request, origins) = traces.request(function, value, &bytes, depth == Depth::Whole);
            let tried_now = (bytes, request.clone());
            if tried.contains(&tried_now) {
                continue;
            }
            tried.push(tried_now);
            let shares: u32 = origins.iter().filter_map(Origin::register).map(|own| self.share(function, own)).sum();
            if shares < best.cost
                && let Some(plan) =
                    self.answer(request, if best.cost == UNBOUNDED { UNBOUNDED } else { best.cost - shares })
            {
                best = Choice { cost: plan.cost + shares, plan: Some((plan, origins)), is_needed: false };
            }
        }
        if best.plan.is_none() && matches!(function[value].op, Op::Shuffle(_)) {
            // Memory may be of no use to a CPU that cannot insert single bytes.
            let bytes = self.demanded(value, traces.moved(value, Depth::Operands).expect("it is a move"));
            let (request, origins) = traces.request_in_registers(function, value, &bytes);
            let plan = self.answer(request, UNBOUNDED);
            let plan = plan.ok_or_else(|| Error::internal("no instructions were found for a shuffle"))?;
            best = Choice { cost: plan.cost, plan: Some((plan, origins)), is_needed: false };
        }
        best.cost = best.cost.min(UNBOUNDED >> 12);
        Ok(best)
    }

    fn mark_needs(&mut self, function: &Function, position: usize, value: Value) {
        let traces = self.traces;
        let fact = &traces.facts[position];
        let choice = &mut self.choices[position];
        choice.is_needed |= fact.is_live && (fact.is_pinned || traces.moved(value, Depth::Whole).is_none());
        let needs: SmallVec<[Value; 4]> = match &choice.plan {
            _ if !choice.is_needed => return,
            Some((_, origins)) => origins.iter().filter_map(Origin::register).collect(),
            None => function[value].args.iter().map(|&arg| traces.uncast(function, arg)).collect(),
        };
        for position in needs.iter().filter_map(|need| traces.positions.get(need)) {
            self.choices[*position].is_needed = true;
        }
    }

    /// A lane, from where it was before any move.
    fn extract(&mut self, emitter: &mut Emitter, value: Value) -> Option<Value> {
        let traces = self.traces;
        let function = &*emitter.function;
        let ty = function[value].ty;
        let size = ty.bytes() as usize;
        lane_range(function, &function[value]).filter(|_| traces.optimizes)?;
        let bytes = traces.whole(function, value);
        if is_undefined(&bytes) {
            return Some(emitter.function.leaf(Op::Undef, ty));
        }
        if let Some(bits) = constant(&bytes) {
            return Some(emitter.function.constant_from_bytes(ty, &bits));
        }
        let (request, origins) = traces.request(function, value, &bytes, true);
        let (source, start) = run(&request.want)?;
        let start = usize::try_from(start).ok()?;
        let source = match &origins[usize::from(source)] {
            Origin::Memory(region) => {
                return (start + size <= region.size).then(|| emitter.private_load(region, start, ty));
            }
            origin => origin.register()?,
        };
        let from = emitter.ty(source);
        if !from.is_vector() {
            let op = if from.bits() == ty.bits() { Op::Bitcast } else { Op::Trunc };
            let is_direct =
                start == 0 && (op == Op::Bitcast || from.is_int() && ty.is_int() && from.bits() > ty.bits());
            return is_direct.then(|| if from == ty { source } else { emitter.op(op, ty, &[source]) });
        }
        if !start.is_multiple_of(size) {
            return None;
        }
        // The lane's block is brought down whole, so that this serves its other lanes too.
        let block: Bytes = (0..BLOCK).map(|at| Byte::Of(source, (start / BLOCK * BLOCK + at) as u16)).collect();
        let (request, origins) = traces.request_in_registers(emitter.function, value, &block);
        let plan = self.answer(request, UNBOUNDED)?;
        let vector = emitter.vector(&traces.table.movers, &plan, &origins, ty.by((BLOCK / size) as u32));
        let lane = emitter.function.constant(Type::I64, (start % BLOCK / size) as u64);
        Some(emitter.op(Op::ExtractLane, ty, &[vector, lane]))
    }

    /// Lets an instruction that stays read its operand from memory, which it can only if the load has the right size.
    fn read_memory(&self, emitter: &mut Emitter, value: Value) {
        let traces = self.traces;
        let Some(known) = traces.arithmetic(emitter.function[value].op).filter(|_| traces.optimizes) else { return };
        if let (Reads::Pair, &[a, b]) = (known.reads, &*emitter.function[value].args) {
            // An operand that nobody looks at need not be made.
            let is_unread =
                |arg| traces.fact(traces.uncast(emitter.function, arg)).is_some_and(|fact| fact.demanded == 0);
            let [a, b] = [(a, b), (b, a)].map(|(own, other)| if is_unread(own) { other } else { own });
            emitter.function[value].args.copy_from_slice(&[a, b]);
            if traces.uncast(emitter.function, a) == traces.uncast(emitter.function, b) {
                return;
            }
        }
        for (index, (_, spec)) in known.row.inputs().enumerate() {
            let function = &*emitter.function;
            let size = usize::from(spec.memory_bits / 8);
            let operand = traces.uncast(function, function[value].args[index]);
            if spec.class != Class::Float
                || size < 4
                || !has_bytes(function[operand].ty)
                || traces.fact(operand).is_none_or(|fact| fact.uses > 1)
            {
                continue;
            }
            let mut bytes = traces.whole(function, operand);
            bytes.truncate(size);
            if sourced(&bytes).next().is_none() {
                continue;
            }
            let (request, origins) = traces.request(function, value, &bytes, true);
            if let Some((source, start)) = run(&request.want)
                && let Origin::Memory(region) = &origins[usize::from(source)]
                && let Ok(start) = usize::try_from(start)
                && start + size <= region.size
            {
                let ty = if size == 4 { Type::F32 } else { Type::F64.by(if size == 8 { 0 } else { size as u32 / 8 }) };
                emitter.function[value].args[index] = emitter.private_load(region, start, ty);
            }
        }
    }
}
