//! Finds cheap instructions that fill a register with wanted bytes.
//!
//! The search goes backwards: it picks the last instruction, works out what that needs in its operands, and goes on
//! with those. It is a branch and bound over steps that bring a want nearer to its sources, and one of them always
//! applies: at worst a want is split until all its bytes move the same way. Some good answers lead through a step that
//! gets no nearer, such as a detour through another arrangement. A path may take as many of those as it has *freedom*.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::bytes::{BLOCK, Byte, Distance, Want, is_undefined, require, run, sourced};
use super::plan::{LEAST, Node, Plan, Request, STEP, Source};
use super::table::{Choices, Control, Mover, Use};
use super::{detours, fit};
use crate::ir::hash::Map;
use crate::machine::{Class, Traits};

/// A bound that any answer meets.
pub(super) const UNBOUNDED: u32 = 1 << 30;
/// How many wants a round may take apart before it settles for what it has: the only round of a quick search, the first
/// of a thorough one, and each later one.
const BUDGETS: [u32; 3] = [40, 400, 120];
/// How many of those one part of a crowded want may take, so that the others get their turn.
const PART_BUDGET: u32 = 24;
/// How many steps past the budget a search may take to find any answer at all. Splitting takes far fewer.
const OVERDRAFT: u32 = 4000;
/// How many of the likeliest instructions are tried for a crowded want.
const LIKELIEST: usize = 3;
/// What one, two and three instructions cost at most. Looking for so few is quick, and often enough.
const SHORT: [u32; 3] = [STEP + LEAST, 3 * STEP - 1, 4 * STEP];

/// The cheapest plan found, if it costs less than `bound`.
pub(super) fn search(movers: &[Mover], request: &Request, bound: u32) -> Option<Arc<Plan>> {
    let has_byte_table = movers.iter().any(|mover| mover.lane == 1 && matches!(mover.control, Control::Places));
    let is_crowded = detours::is_crowded(&request.want);
    let mut search = Search { movers, request, has_byte_table, is_crowded, known: Map::default(), steps: 0, budget: 0 };
    let mut best: Option<Arc<Plan>> = None;
    let is_awkward = !has_byte_table || (!is_crowded && Distance::of(&request.want).alignment >= 4);
    for freedom in 0..=u8::from(request.is_thorough) * (1 + u8::from(is_awkward)) {
        let bound = best.as_ref().map_or(bound, |plan| plan.cost);
        if freedom == 0 || bound > (1 + u32::from(freedom)) * STEP {
            search.steps = 0;
            search.budget = BUDGETS[usize::from(request.is_thorough) + usize::from(freedom > 0)];
            best = search.solve(&request.want, bound, freedom).or(best);
        }
    }
    best
}

struct Search<'a> {
    movers: &'a [Mover],
    request: &'a Request,
    has_byte_table: bool,
    is_crowded: bool,
    /// For a want and a freedom: the best plan, or a bound that none has met.
    known: Map<(Want, u8), Result<Arc<Plan>, u32>>,
    steps: u32,
    budget: u32,
}

/// A want that is being solved.
struct Goal<'w> {
    want: &'w Want,
    distance: Distance,
    is_crowded: bool,
    freedom: u8,
    /// What the next plan must cost less than.
    bound: u32,
    best: Option<Arc<Plan>>,
}

impl Goal<'_> {
    fn accept(&mut self, cost: u32, node: Node) {
        self.bound = cost;
        self.best = Some(Arc::new(Plan { cost, node }));
    }
}

impl Search<'_> {
    /// Past the budget, the search goes on only where it has no answer at all, and not for ever.
    fn gives_up(&self, bound: u32) -> bool {
        self.steps > self.budget + if bound > UNBOUNDED / 2 { OVERDRAFT } else { 0 }
    }

    fn solve(&mut self, want: &Want, bound: u32, freedom: u8) -> Option<Arc<Plan>> {
        if let Some(plan) = self.request.at_hand(want) {
            return (plan.cost < bound).then(|| Arc::new(plan));
        }
        // Each instruction takes in at most one more source.
        let sources = sourced(want).fold(0u128, |set, (_, source, _)| set | 1 << source).count_ones();
        if bound <= LEAST * (sources - 1).max(1) {
            return None;
        }
        let key = (want.clone(), freedom);
        let tried = match self.known.get(&key) {
            Some(Ok(plan)) => return (plan.cost < bound).then(|| plan.clone()),
            Some(&Err(tried)) if bound <= tried => return None,
            Some(&Err(tried)) => tried,
            None => 0,
        };
        let is_crowded = detours::is_crowded(want);
        let mut goal = Goal { want, distance: Distance::of(want), is_crowded, freedom, bound, best: None };
        let short = SHORT.into_iter().filter(|&short| !is_crowded && tried < short && short < bound);
        let budget = self.budget;
        if !is_crowded && self.is_crowded {
            self.budget = budget.min(self.steps + PART_BUDGET);
        }
        for bound in short.chain([bound]) {
            if goal.best.is_none() && !self.gives_up(bound) {
                goal.bound = bound;
                self.try_steps(&mut goal);
            }
        }
        self.budget = budget;
        if goal.best.is_some() || !self.gives_up(bound) {
            self.known.insert(key, goal.best.clone().ok_or(bound));
        }
        goal.best
    }

    fn try_steps(&mut self, goal: &mut Goal) {
        self.steps += 1;
        // The likeliest steps come first, since what they find bounds the others.
        let is_scalars = sourced(goal.want).all(|(_, source, _)| self.request.source(source) == Source::Integer);
        if is_scalars && goal.is_crowded {
            self.insert(goal);
            self.join(goal);
            if goal.best.is_some()
                && sourced(goal.want).filter(|byte| byte.2 == 0).count() <= detours::blocks(goal.want).len()
            {
                return;
            }
        }
        if goal.distance.alignment >= BLOCK {
            self.split(goal);
        }
        self.permute(goal);
        self.insert(goal);
        if goal.distance.alignment < BLOCK && goal.bound > SHORT[0] {
            self.split(goal);
        }
        self.join(goal);
        if goal.freedom > 0 {
            self.detour(goal);
        }
    }

    /// Tries a mover as the last instruction. An operand that is no nearer to its sources uses up freedom, if the step
    /// `may_stray` at all.
    fn attempt(&mut self, goal: &mut Goal, number: usize, choices: Choices, mut wants: [Want; 2], may_stray: bool) {
        let mover = &self.movers[number];
        let arity = mover.arity;
        let mut cost = self.request.own_cost(mover);
        let is_merged = arity == 2 && mover.input(1).class == Class::Float && merge(&mut wants);
        let mut operands: SmallVec<[Arc<Plan>; 2]> = SmallVec::new();
        let wants = &wants[..if is_merged { 1 } else { arity }];
        if goal.want.len() > BLOCK && wants.iter().all(|want| self.request.is_shared_register(want)) {
            cost = (cost - 2).max(LEAST);
        }
        // The second operand is the one that may be hopeless.
        for (index, want) in wants.iter().enumerate().rev() {
            let Some(bound) = goal.bound.checked_sub(cost).filter(|&bound| bound > 0) else { return };
            let direct = if is_merged { None } else { self.request.direct_operand(mover, index, want) };
            let plan = match direct {
                Some(plan) => Some(Arc::new(plan)),
                None if mover.input(index).class == Class::Int => None,
                None if Distance::of(want) < goal.distance => self.solve(want, bound, goal.freedom),
                None if goal.freedom > 0 && (may_stray || want.len() > goal.want.len()) => {
                    self.solve(want, bound, goal.freedom - 1)
                }
                None => self.request.at_hand(want).map(Arc::new),
            };
            let Some(plan) = plan else { return };
            cost += plan.cost;
            operands.insert(0, plan);
        }
        if is_merged {
            operands.push(operands[0].clone());
        }
        if cost < goal.bound {
            goal.accept(cost, Node::Step { mover: number, choices, operands });
        }
    }

    /// Whether a mover is worth a look.
    fn may_help(&self, mover: &Mover, goal: &Goal) -> bool {
        mover.cost < goal.bound + 2 && (mover.lane <= goal.distance.alignment || matches!(mover.control, Control::None))
    }

    /// Instructions that take the bytes from their homes, or that treat any operands alike.
    fn permute(&mut self, goal: &mut Goal) {
        let want = goal.want;
        let mut candidates = Vec::new();
        let reaches_up = sourced(want).any(|(_, _, offset)| offset % self.request.widest >= want.len());
        for (number, mover) in self.movers.iter().enumerate() {
            let is_wider = mover.size > want.len() && mover.size <= self.request.widest && mover.reach == mover.size;
            if !(mover.size == want.len() || is_wider && reaches_up)
                || !matches!(mover.usage, Use::Permute | Use::Splat | Use::Pack)
                || !self.may_help(mover, goal)
            {
                continue;
            }
            let choices = match mover.control {
                Control::None => Some(smallvec![0; mover.lanes()]),
                Control::Mask if goal.distance.constants == 0 => None,
                // A table of bytes gives zeros for nothing.
                Control::Mask if self.has_byte_table && goal.distance.alignment < BLOCK && goal.bound > SHORT[2] => {
                    None
                }
                Control::Mask => fit::from_home(mover, want),
                _ if goal.distance.alignment >= mover.reach && mover.arity == 1 => None,
                _ if goal.is_crowded && mover.arity == 2 => None,
                _ => fit::from_home(mover, want),
            };
            let Some(choices) = choices else { continue };
            let Some(wants) = fit::pull_back(mover, &choices, want) else { continue };
            let may_stray = mover.usage == Use::Pack && (!self.has_byte_table || goal.distance.sourced == want.len());
            if !matches!(mover.control, Control::None)
                || self.is_promising(mover, goal, &wants)
                || (may_stray && goal.freedom > 0)
            {
                candidates.push((self.request.estimate(mover, &wants), number, choices, wants, may_stray));
            }
        }
        candidates.sort_by_key(|candidate| candidate.0);
        if goal.is_crowded {
            candidates.dedup_by(|later, earlier| later.3 == earlier.3);
            candidates.truncate(LIKELIEST);
        }
        for (_, number, choices, wants, may_stray) in candidates {
            if !self.gives_up(goal.bound) {
                self.attempt(goal, number, choices, wants, may_stray);
            }
        }
    }

    /// Whether an instruction without a control fits by more than chance: it leaves all bytes at home, or gets rid of
    /// some, or keeps the sources apart.
    fn is_promising(&self, mover: &Mover, goal: &Goal, wants: &[Want; 2]) -> bool {
        let is_settled = |want: &Want| Distance::of(want).alignment >= BLOCK || self.request.at_hand(want).is_some();
        if mover.arity == 1 {
            let own = Distance::of(&wants[0]);
            return own.sourced < goal.distance.sourced
                || own.constants < goal.distance.constants
                || is_settled(&wants[0])
                || self.request.direct_operand(mover, 0, &wants[0]).is_some();
        }
        let [first, second] = wants.each_ref().map(|want| detours::blocks(want));
        let is_apart = !wants.iter().any(|want| is_undefined(want)) && !first.iter().any(|one| second.contains(one));
        is_apart || wants[0] == wants[1] || wants.iter().all(is_settled)
    }

    /// Puts in the last of the pieces that are no part of a vector, with the first instruction that takes the most of it.
    fn insert(&mut self, goal: &mut Goal) {
        let want = goal.want;
        let is_piece = |&(_, source, offset): &(usize, u8, usize)| match self.request.source(source) {
            Source::Vector { .. } => false,
            Source::Integer => true,
            Source::Memory { .. } => {
                sourced(want).filter(|other| (other.1, other.2 / BLOCK) == (source, offset / BLOCK)).count() < BLOCK
            }
        };
        if want.len() > BLOCK {
            return;
        }
        let Some((at, ..)) = sourced(want).rfind(is_piece) else { return };
        let fit = |(number, mover): (usize, &Mover)| {
            let choices: Choices = smallvec![(at / mover.lane) as u8; mover.lanes()];
            let wants = fit::pull_back(mover, &choices, want)?;
            self.request.direct_operand(mover, 1, &wants[1]).map(|_| (number, choices, wants))
        };
        let inserts =
            self.movers.iter().enumerate().filter(|(_, own)| own.usage == Use::Insert && own.size == want.len());
        if let Some((number, choices, wants)) =
            inserts.filter_map(fit).min_by_key(|(.., wants)| sourced(&wants[0]).count())
        {
            self.attempt(goal, number, choices, wants, false);
        }
    }

    /// Solves two parts of the want, and blends them.
    fn split(&mut self, goal: &mut Goal) {
        let want = goal.want;
        let reads_memory = self.request.sources.iter().any(|source| matches!(source, Source::Memory { .. }));
        for second in detours::partitions(want, self.has_byte_table, goal.freedom > 0) {
            for (number, mover) in self.movers.iter().enumerate() {
                if mover.usage != Use::Blend || mover.size != want.len() || self.gives_up(goal.bound) {
                    continue;
                }
                // Only the second operand can be in memory.
                let is_symmetric = mover.row.is(Traits::COMMUTES) || (!reads_memory && mover.is_float.is_none());
                let mut fits = false;
                for second in [second, !second].into_iter().take(if is_symmetric { 1 } else { 2 }) {
                    let Some(choices) = fit::by_sides(mover, want, second) else { continue };
                    if let Some(wants) = fit::pull_back(mover, &choices, want) {
                        self.attempt(goal, number, choices, wants, false);
                        fits = true;
                    }
                }
                // No later blend is cheaper.
                if fits && matches!(mover.control, Control::Number { .. }) {
                    break;
                }
            }
        }
    }

    fn join(&mut self, goal: &mut Goal) {
        for (number, mover) in self.movers.iter().enumerate() {
            if let (Use::Join, Control::Number { base, .. }) = (mover.usage, mover.control)
                && mover.size == goal.want.len()
                && let Some(wants) = fit::pull_back(mover, &[base; 4], goal.want)
            {
                self.attempt(goal, number, smallvec![base; mover.lanes()], wants, false);
            }
        }
    }

    fn detour(&mut self, goal: &mut Goal) {
        if goal.bound <= 2 * STEP {
            return;
        }
        let freedom = goal.freedom - 1;
        for [inner, outer] in detours::arrangements(goal.want, self.request.widest, self.has_byte_table) {
            if let Some(then) = self.solve(&outer, goal.bound - LEAST, freedom)
                && let Some(first) = self.solve(&inner, goal.bound - then.cost, freedom)
            {
                goal.accept(first.cost + then.cost, Node::Detour([first, then]));
            }
        }
    }
}

/// Makes the first want serve as both, if that is no harder to meet than each.
fn merge(wants: &mut [Want; 2]) -> bool {
    let [first, second] = wants.each_ref().map(|want| Distance::of(want));
    let mut both = wants[0].clone();
    both.resize(first.size.max(second.size), Byte::Any);
    if !both.iter_mut().zip(&wants[1]).all(|(place, &byte)| require(place, byte)) {
        return false;
    }
    let is_one_block = first.alignment.min(second.alignment) >= BLOCK
        && detours::blocks(&wants[0]) == detours::blocks(&wants[1])
        && first.constants + second.constants == 0;
    let is_free = wants.contains(&both) || is_one_block || run(&both).is_some();
    if is_free {
        wants[0] = both;
    }
    is_free
}
