//! Chooses which paths are followed.
//!
//! The verifier follows all, and may take a million steps. Here paths advance side by side, so that all which meet in a
//! block can be compared, and only a few that differ go on. A path that is dropped can hide a warning, but never makes
//! one up. A loop is gone round as the verifier does for a while, and then what still changes in it is given up.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::Fault;
use super::callees::Callee;
use super::machine::Machine;
use super::program::{Step, is_jump};
use super::state::{Content, Locations, REGISTERS, Scalar, State, each};
use crate::ir::{Arena, Block};
use crate::targets::bpf::insn::EXIT;

/// How many paths go on from one block at a time, and how many are remembered at the head of a loop.
const MOST_PATHS: usize = 8;
/// How many may wait there, which the exit of a loop can reach.
const MOST_WAITING: usize = 32;
/// The steps for code outside loops: so many, and so many more for each instruction. They decide the number of paths.
const FREE_STEPS: usize = 4096;
const STEPS_PER_INSTRUCTION: usize = 3;
/// How often a loop is gone round at most, and how many steps all loops of a function get for that. One whose limit is
/// a variable gets more, since it may run past the end of an array.
const COUNTED_LOOP: (u32, usize) = (34, 1024);
const LIMITED_LOOP: (u32, usize) = (258, 6144);
/// The steps for all the callees of a function, and how many paths go on from a call.
const STEPS_IN_CALLEES: usize = 4096;
const MOST_EXITS: usize = 3;
/// What is live when a function ends.
const RESULT: Locations = 1;
/// After so many trips, fewer paths go round.
const FIRST_TRIPS: u32 = 2;
const PATHS_ROUND: usize = 2;

/// What is remembered at the head of a loop.
#[derive(Clone, Default)]
struct Head {
    trips: u32,
    states: Vec<State>,
}

pub(super) struct Walk<'m, 'a> {
    machine: &'m mut Machine<'a>,
    /// The paths that have come to each block. Inner loops are first, so that their exits gather.
    waiting: BTreeMap<(Reverse<u32>, u32), Vec<State>>,
    heads: Arena<Block, Head>,
    exits: Vec<State>,
    steps: usize,
    loop_steps: usize,
}

fn covers(state: &State, other: &State, live: Locations) -> bool {
    each(live).all(|location| state.covers_at(other, location))
}

impl<'m, 'a> Walk<'m, 'a> {
    /// Gives the states in which the function may end.
    pub fn run(machine: &'m mut Machine<'a>, entry: State) -> Vec<State> {
        let program = machine.program;
        let budget = FREE_STEPS + STEPS_PER_INSTRUCTION * program.steps.len();
        let heads = Arena::filled(program.blocks.len(), Head::default());
        let mut walk = Walk { machine, waiting: BTreeMap::new(), heads, exits: Vec::new(), steps: 0, loop_steps: 0 };
        walk.arrive(Block(0), entry);
        // Loops that have been given up settle within a few trips, unless they are nested very deeply.
        while let Some(((_, rank), states)) = walk.waiting.pop_first()
            && walk.steps + walk.loop_steps < 3 * budget + LIMITED_LOOP.1
        {
            let block = program.cfg.order[rank as usize];
            let node = &program.blocks[block];
            let incoming = program.cfg.incoming(block);
            let affordable = budget.saturating_sub(walk.steps) / (program.steps.len() - node.start);
            let is_repeated = walk.heads[block].trips >= FIRST_TRIPS;
            let most = affordable.clamp(1, if is_repeated { PATHS_ROUND } else { MOST_PATHS });
            let mut states =
                if incoming.len() > 1 || states.len() > most { choose(states, node.live, most) } else { states };
            if incoming.iter().any(|&(from, _)| program.cfg.rank(from) >= rank) {
                walk.enter_loop(block, &mut states);
            }
            states.into_iter().for_each(|state| walk.follow(block, state));
        }
        if walk.machine.caller.is_some() {
            walk.machine.findings.steps_in_callees += walk.steps + walk.loop_steps;
        }
        choose(walk.exits, RESULT, MOST_EXITS)
    }

    fn arrive(&mut self, block: Block, state: State) {
        let program = self.machine.program;
        let waiting = self.waiting.entry((Reverse(program.loops.depth(block)), program.cfg.rank(block))).or_default();
        waiting.truncate(MOST_WAITING - 1);
        waiting.push(state);
    }

    fn follow(&mut self, block: Block, mut state: State) {
        let program = self.machine.program;
        let node = &program.blocks[block];
        let depth = program.loops.depth(block);
        if depth > 0 {
            self.loop_steps += node.end - node.start;
        } else {
            self.steps += node.end - node.start;
            state.limit = None;
        }
        // The first trips have shown what is wrong with a loop. Now it is only gone through to reach what follows.
        state.given_up.take_if(|given_up| depth < *given_up);
        self.machine.is_silent = state.given_up.is_some();
        for at in program.slots(block) {
            let step = &program.steps[at];
            self.machine.source = step.source;
            match (&node.callee, &node.successors[..]) {
                (Some(callee), &[next]) if at + 1 == node.end => {
                    return self.call(state, step, callee, next);
                }
                _ if step.insn.code == EXIT && self.machine.caller.is_some() && self.exits.len() < MOST_WAITING => {
                    return self.exits.push(state);
                }
                _ if is_jump(step.insn) => {}
                _ => self.machine.step(&mut state, step),
            }
        }
        let [next, target] = node.successors[..] else {
            return node.successors.first().map_or((), |&next| self.arrive(next, state));
        };
        let jump = &program.steps[node.end - 1];
        if let Some(is_taken) = self.machine.decide(&state, jump.insn) {
            return self.arrive(if is_taken { target } else { next }, state);
        }
        for (mut state, to, is_taken) in [(state.clone(), next, false), (state, target, true)] {
            self.machine.follow(&mut state, jump, is_taken);
            self.arrive(to, state);
        }
    }

    /// Walks through a static function, for as long as there are steps for that.
    fn call(&mut self, mut state: State, step: &Step, callee: &Callee, next: Block) {
        let machine = &mut *self.machine;
        let arguments = &state.registers[1..=step.arguments];
        let mut exits = Vec::new();
        if machine.findings.steps_in_callees + callee.program.steps.len() < STEPS_IN_CALLEES {
            let terms = arguments.iter().enumerate().fold(None, |earlier, (position, argument)| match argument {
                Content::Scalar(Scalar { number, .. }) if number.value().is_none() => {
                    machine.new_term(*number, Some(position), earlier)
                }
                _ => earlier,
            });
            let mut inner = Machine {
                function: &callee.function,
                program: &callee.program,
                caller: machine.caller.or(Some((step.source, terms))),
                findings: &mut *machine.findings,
                lowest_escaped: 0,
                ..*machine
            };
            exits = Walk::run(&mut inner, state.in_callee(step.arguments));
        }
        let is_seen_whole = !exits.is_empty() && !arguments.iter().any(Content::is_in_stack);
        machine.step(&mut state, step);
        for exit in exits.iter().map(Some).chain(exits.is_empty().then_some(None)) {
            let mut state = state.clone();
            exit.inspect(|exit| state.resume(exit));
            if !is_seen_whole {
                state.doubt_copies();
            }
            self.arrive(next, state);
        }
    }

    /// Leaves the paths that bring something new to the head of a loop.
    fn enter_loop(&mut self, block: Block, states: &mut Vec<State>) {
        let live = self.machine.program.blocks[block].live;
        let mut head = std::mem::take(&mut self.heads[block]);
        head.trips += 1;
        states.retain_mut(|state| {
            let (trips, steps) = if state.limit.is_some() { LIMITED_LOOP } else { COUNTED_LOOP };
            let is_spent = head.trips > trips || self.loop_steps > steps || state.given_up.is_some();
            if is_spent
                && head.trips > FIRST_TRIPS
                && let Some(last) = head.states.last()
            {
                self.give_up(state, last, live);
                state.given_up = state.given_up.or(Some(self.machine.program.loops.depth(block)));
            }
            let is_new = !head.states.iter().any(|seen| covers(seen, state, live));
            if is_new {
                head.states.drain(..head.states.len().saturating_sub(MOST_PATHS - 1));
                head.states.push(state.clone());
            }
            is_new
        });
        self.heads[block] = head;
    }

    /// Forgets what differs from the last time round, and objects if the verifier might go on for ever.
    fn give_up(&mut self, state: &mut State, last: &State, live: Locations) {
        let machine = &mut *self.machine;
        machine.is_silent = state.given_up.is_some();
        let changes = |&location: &usize| !last.covers_at(state, location) || !state.covers_at(last, location);
        let changed: Locations = each(live).filter(changes).fold(0, |set, location| set | 1 << location);
        if let Some(limit) = state.limit.take() {
            machine.source = machine.findings.terms[limit as usize].reader.map_or(machine.source, |(source, _)| source);
            machine.object(Fault::Endless, false, Some(limit));
        }
        for spill in state.spills.iter().filter(|spill| state.has_iterated && spill.bits < 64) {
            let is_exact = matches!(spill.content, Content::Scalar(scalar) if scalar.number.value().is_some());
            if is_exact && changed >> (REGISTERS + spill.word) & 1 != 0 {
                machine.source = spill.store;
                machine.object(Fault::Counter, false, None);
            }
        }
        state.update(|location, _| (changed >> location & 1 != 0).then(Content::vague));
    }
}

/// At most so many of the paths that meet in a block, none within another. The first to be dropped is one that has
/// nothing in any location that no other has there.
fn choose(states: Vec<State>, live: Locations, most: usize) -> Vec<State> {
    let mut chosen: Vec<State> = Vec::new();
    for state in states {
        if chosen.iter().any(|other| covers(other, &state, live)) {
            continue;
        }
        chosen.retain(|other| !covers(&state, other, live));
        chosen.push(state);
        if chosen.len() > most {
            let adds_nothing = |&at: &usize| {
                let others = || chosen[..at].iter().chain(&chosen[at + 1..]);
                each(live).all(|location| others().any(|other| other.covers_at(&chosen[at], location)))
            };
            let dropped = (0..chosen.len()).rev().find(adds_nothing).unwrap_or(most);
            let dropped = chosen.remove(dropped);
            absorb(&mut chosen, &dropped, live);
        }
    }
    chosen
}

/// Lets the last path that goes on take the numbers that only a dropped one had. No real path may have that mixture, so
/// it is not sure, but a bound that was lost on the dropped path is still repaired.
fn absorb(chosen: &mut [State], dropped: &State, live: Locations) {
    let is_new = |&location: &usize| !chosen.iter().any(|state| state.covers_at(dropped, location));
    let new: Locations = each(live).filter(is_new).fold(0, |set, location| set | 1 << location);
    let Some(last) = chosen.last_mut() else { return };
    last.update(|location, own| match (own, dropped.at(location)?) {
        (Content::Scalar(own), Content::Scalar(other)) if new >> location & 1 != 0 => {
            Some(Content::Scalar(Scalar { number: own.number.either(other.number), link: other.link, is_sure: false }))
        }
        _ => None,
    });
}
