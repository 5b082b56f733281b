//! Moves what a loop computes, loads or checks again on every trip to before it.
//!
//! An invariant load is safe before the loop if the first trip is sure to reach it, if its address can always be read,
//! or if it has just been read. For any other, the loop is [peeled](super::peel). That also takes out a branch that
//! leaves the loop on an invariant condition, since a check that has passed once always does.
//!
//! A hoisted value holds a register for the whole loop. So what the selector folds into its users stays, and out of a
//! loop that makes calls only dear things move.

use fxhash::FxHashMap;
use smallvec::SmallVec;

use super::form::SimpleForm;
use super::memory::{accesses_before, speculative, tags_across_trips};
use super::peel::{self, Certainty, Position};
use super::{Change, Outdated, rotate};
use crate::Context;
use crate::analysis::{Aliasing, Effect, Forest, Location, Loop, Verdicts, floats};
use crate::ir::{Attributes, Block, Function, Inst, Op, Promises, ScopesId, Value};
use crate::prepare::copy::Copier;
use crate::prepare::insert_last;

/// The most values that leave one loop, and the most that are looked at for that.
const MAX_HOISTED: usize = 16;
const MAX_CANDIDATES: usize = 64;
/// Only invariant memory is loaded before a loop that has more writes.
const MAX_WRITES: usize = 32;
/// In a larger loop, a block that some trips pass by may well run less often than the preheader.
const MAX_SPECULATING_SIZE: usize = 96;
/// The largest loop whose whole first trip is peeled, and the loads and checks that this must save.
const MAX_PEELED_SIZE: usize = 48;
const LEAST_PEELING_GAIN: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Scope {
    Everything,
    BeforeRotating,
    Vectors,
}

pub(crate) fn hoist_invariants(function: &mut Function, forest: &Forest, cx: &mut Context) -> Change {
    hoist(function, forest, cx, Scope::Everything)
}

/// Hoists what needs no peeling out of the loops that are about to be rotated. A load in such a loop's test is sure to
/// run now, and no longer once the test is at the bottom.
pub(crate) fn hoist_from_tests(function: &mut Function, forest: &Forest, cx: &mut Context) -> Change {
    hoist(function, forest, cx, Scope::BeforeRotating)
}

/// Hoists vector operations, with what they need, and changes nothing else.
pub(crate) fn hoist_vectors(function: &mut Function, cx: &mut Context) {
    if function.insts.items.iter().any(is_vector_operation)
        && let Some(form) = SimpleForm::new(function, |_, _, _| true)
    {
        hoist(function, &form.forest, cx, Scope::Vectors);
        form.undo(function);
    }
}

fn is_vector_operation(inst: &Inst) -> bool {
    inst.ty.is_vector() && inst.op.is_pure() && !inst.op.is_leaf()
}

fn hoist(function: &mut Function, forest: &Forest, cx: &mut Context, scope: Scope) -> Change {
    let only_vectors = scope == Scope::Vectors;
    let is_in_scope = |lp: &Loop| match scope {
        Scope::Everything => lp.is_innermost || !function.came_optimized(),
        Scope::BeforeRotating => rotate::test_length(function, *lp).is_some(),
        Scope::Vectors => !lp.has_calls,
    };
    let loops: Vec<Loop> = forest.loops().filter(is_in_scope).collect();
    if loops.is_empty() {
        return Change::Nothing;
    }
    let mut outdated = Outdated::new(function);
    let mut copier = Copier::default();
    cx.with_scratch(|cx, verdicts: &mut Verdicts| {
        let mut aliasing = Aliasing::on_demand(cx.module, verdicts);
        for lp in loops {
            if outdated.contains(lp) {
                continue;
            }
            let mut survey = Survey::new(lp, &mut aliasing, scope);
            peel::walk(function, lp, |value, position| survey.visit(function, value, position));
            let Survey { movable, blocked, .. } = survey;
            move_out(function, lp, movable, only_vectors, cx);
            if scope == Scope::Everything && peel_for(function, &mut copier, lp, &blocked, cx) {
                outdated.note_rewrite(lp);
            }
        }
    });
    if outdated.change == Change::Nothing {
        return Change::Nothing;
    }
    copier.finish(function);
    // What depends on the peeled loads can now follow them.
    Change::Unfinished
}

/// Finds the invariants of one loop.
struct Survey<'a, 'b> {
    lp: Loop<'a>,
    aliasing: &'a mut Aliasing<'b>,
    scope: Scope,
    /// Found when the first load asks. At most one more than `MAX_WRITES`.
    writes: Option<Vec<Effect>>,
    /// For each invariant instruction, whether it has to wait for peeling.
    invariants: FxHashMap<Value, bool>,
    /// What can leave now, each after its operands.
    movable: Vec<(Value, Position)>,
    /// The loads, divisions and branches that peeling would take out.
    blocked: Vec<(Value, Position)>,
}

impl<'a, 'b> Survey<'a, 'b> {
    fn new(lp: Loop<'a>, aliasing: &'a mut Aliasing<'b>, scope: Scope) -> Self {
        let invariants = FxHashMap::default();
        Survey { lp, aliasing, scope, writes: None, invariants, movable: Vec::new(), blocked: Vec::new() }
    }

    fn visit(&mut self, function: &Function, value: Value, position: Position) {
        let lp = self.lp;
        let inst = &function[value];
        let is_conditional = position.certainty == Certainty::Sometimes;
        let may_speculate = lp.size <= MAX_SPECULATING_SIZE && !lp.has_calls && self.scope == Scope::Everything;
        if is_conditional && !(may_speculate && lp.is_own(position.block) && !lp.is_rare(position.block)) {
            return;
        }
        // What is behind the test would run in vain if the loop made no trip, and would lose its promises.
        if self.scope == Scope::BeforeRotating && position.certainty != Certainty::Always {
            return;
        }
        let mut waits = false;
        for arg in &inst.args {
            if !lp.is_outside(function, *arg) {
                let Some(&arg_waits) = self.invariants.get(arg) else { return };
                waits |= arg_waits;
            }
        }
        if self.invariants.len() == MAX_CANDIDATES || self.blocked.len() == MAX_CANDIDATES {
            return;
        }
        let is_reached = position.certainty == Certainty::Always;
        let is_safe = match inst.op {
            Op::Branch | Op::Switch(_) => {
                if !is_conditional && function.successors(position.block).filter(|&to| lp.contains(to)).count() == 1 {
                    self.blocked.push((value, position));
                }
                return;
            }
            // A reference that lived across a safepoint would have to be spilled and relocated.
            _ if lp.has_barriers && function.attributes.contains(Attributes::GC) && inst.ty.is_pointer() => return,
            Op::Load(_) => {
                let Some(read) = self.unchanged_location(function, value, is_conditional) else { return };
                is_reached
                    || read.is_dereferenceable(function, self.aliasing.module)
                    || !accesses_before(function, lp, &read).is_empty()
            }
            _ if !floats(function, value) => return,
            // A trap must not come before an effect that it followed.
            op if op.may_trap() => {
                is_reached && !position.follows_effect
                    || function.as_signed_const(inst.args[1]).is_some_and(|divisor| !matches!(divisor, 0 | -1))
            }
            _ => true,
        };
        if is_safe && !waits {
            self.movable.push((value, position));
        } else if is_conditional {
            return;
        } else if inst.op.may_trap() || !inst.op.is_pure() {
            self.blocked.push((value, position));
        }
        self.invariants.insert(value, waits || !is_safe);
    }

    /// What a load reads, if the loop does not write that.
    fn unchanged_location(&mut self, function: &Function, load: Value, is_conditional: bool) -> Option<Location> {
        self.aliasing.survey_once(function);
        let mut read = self.aliasing.plain_location(function, load)?;
        if is_conditional {
            read.tags = tags_across_trips(function[load].op.access()?);
        }
        let writes = self.writes.get_or_insert_with(|| {
            let write = |value: Value| match function[value].op {
                // If one of these faults, the loop has ended.
                Op::Load(access) if access.only_faults() => None,
                Op::Store(access) if access.only_faults() => {
                    Some(Effect::Write(self.aliasing.location(function, value)))
                }
                _ => self.aliasing.write(function, value),
            };
            self.lp.instructions(function).filter_map(write).take(MAX_WRITES + 1).collect()
        });
        let is_unchanged = read.invariant
            || writes.len() <= MAX_WRITES
                && !writes.iter().any(|write| self.aliasing.conflict(write, &Effect::Read(read)));
        is_unchanged.then_some(read)
    }
}

/// Whether it costs less to hold the value in a register than to compute it in each trip.
fn pays(function: &Function, lp: Loop, value: Value) -> bool {
    let inst = &function[value];
    let constant = inst.args.get(1).and_then(|&arg| function.as_const(arg));
    match inst.op {
        _ if inst.ty.is_vector() => true,
        Op::Load(_) | Op::FDiv | Op::Sqrt => true,
        op if op.may_trap() => true,
        // The value would wait in the frame, and loading it costs as much.
        _ if lp.has_calls => false,
        // These become part of a branch or an address.
        op if op.is_int_compare() || op.is_float_compare() => false,
        Op::PtrAdd => constant.is_none(),
        Op::Shl => !matches!(constant, Some(1..=3)) || inst.ty.bits() < 64,
        Op::Trunc | Op::PtrToInt | Op::IntToPtr => false,
        _ => true,
    }
}

fn move_out(
    function: &mut Function,
    lp: Loop,
    mut movable: Vec<(Value, Position)>,
    only_vectors: bool,
    cx: &mut Context,
) {
    let is_wanted = |value| pays(function, lp, value) && (!only_vectors || is_vector_operation(&function[value]));
    let mut needed: SmallVec<[Value; 32]> =
        movable.iter().map(|&(value, _)| value).filter(|&value| is_wanted(value)).take(MAX_HOISTED).collect();
    for &(value, _) in movable.iter().rev() {
        if needed.contains(&value) {
            needed.extend_from_slice(&function[value].args);
        }
    }
    movable.retain(|(value, _)| needed.contains(value));
    for &(value, position) in &movable {
        let inst = &mut function[value];
        if let Op::Load(access) = &mut inst.op {
            // It now runs outside any scope that begins in the loop.
            access.scopes = ScopesId::NONE;
            if position.certainty != Certainty::Always {
                *access = speculative(*access);
            }
            cx.count("hoist-load");
        } else {
            cx.count("hoist-value");
        }
        if position.certainty != Certainty::Always {
            inst.promises = Promises::empty();
        }
        insert_last(function, lp.preheader, value);
        lp.forest.note_move(value, lp.preheader);
    }
    for group in movable.chunk_by(|a, b| a.1.block == b.1.block) {
        let block = group[0].1.block;
        function.blocks[block].insts.retain(|&value| lp.forest.home(value) != Some(lp.preheader));
    }
}

/// Peels as much of the first trip as pays, and lets the loop use what that has found.
fn peel_for(
    function: &mut Function,
    copier: &mut Copier,
    lp: Loop,
    blocked: &[(Value, Position)],
    cx: &mut Context,
) -> bool {
    let can_run_ahead = |&&(value, position): &&(Value, Position)| {
        position.certainty <= Certainty::AfterChecks
            && (!position.follows_effect || matches!(function[value].op, Op::Load(_)))
    };
    let mut ahead = &blocked[..blocked.iter().take_while(can_run_ahead).count()];
    let is_hot = lp.may_grow && !lp.has_calls && lp.is_innermost;
    if is_hot
        && blocked.len() >= ahead.len() + LEAST_PEELING_GAIN
        && lp.size <= MAX_PEELED_SIZE
        && peel::can_duplicate(function, lp, lp.blocks())
    {
        peel::peel_trip(function, copier, lp);
        reuse(function, copier, lp, blocked);
        cx.count("peel-trip");
        return true;
    }
    if !is_hot {
        // Checks that leave the loop for good are moved and not copied, so the code does not grow.
        let is_moved = |block: Block| ahead.iter().any(|&(value, _)| value == function.terminator(block));
        let moved = lp.blocks().iter().take_while(|&&block| is_moved(block)).count();
        ahead = &ahead[..ahead.partition_point(|(_, position)| position.index <= moved)];
    }
    let Some(&(last, position)) = ahead.last() else { return false };
    if !peel::can_run_ahead(function, lp, position.index) {
        return false;
    }
    peel::run_ahead(function, copier, lp, position.index, function[last].op.is_terminator());
    reuse(function, copier, lp, ahead);
    cx.count("peel-checks");
    true
}

/// Replaces instructions by the copies that have just been put before the loop.
fn reuse(function: &mut Function, copier: &Copier, lp: Loop, invariants: &[(Value, Position)]) {
    for &(value, position) in invariants {
        if function[value].op.is_terminator() {
            let staying = function.successors(position.block).position(|to| lp.contains(to));
            peel::always_take(function, position.block, staying.expect("a block of a loop leads on in it"));
        } else {
            function.replace(value, copier.twin(value));
        }
    }
}
