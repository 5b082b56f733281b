//! Random programs over a few variables, and what they compute.
//!
//! *Objects* are variables that hold an object's start, and *cursors* variables that point at one of its words.
//! Everything that is read is mixed into a hash, which also steers the branches. Nothing depends on an address.

use quickcheck::{Arbitrary, Gen};

use crate::heap::{WORDS, initial_words, mix};

/// How many variables there are of each kind.
pub const VARIABLES: usize = 4;
pub const DEOPT_CONSTANT: u64 = 0x7654_3210_fedc;
const MAX_DEPTH: usize = 3;

/// In the comments, `a` and `b` are the two variable numbers that come with the action.
#[derive(Clone, Copy, Debug)]
pub enum Action {
    /// Object `a` is a new one.
    Allocate,
    /// Object `a` links to object `b`.
    Link,
    /// Object `a` is what object `b` links to.
    Follow,
    /// Cursor `a` points at word `b` of object `b`.
    Point,
    /// The same, at a word that the hash picks by three variable offsets.
    PointAnywhere,
    /// Cursor `a` goes on by a word, or round to the first.
    Advance,
    /// Cursor `a` may become cursor `b`, by a select.
    Choose,
    Read,
    Write,
    /// Cursor `a` is far outside its object during a safepoint.
    Detour,
    /// Object `a` is the base of cursor `b`, whose offset is mixed in.
    Query,
    Poll,
    /// A poll on a path that is marked unlikely.
    RarePoll,
    /// A safepoint whose deopt values are the hash, a constant, cursors `a` and `b`, and the vector.
    Inspect,
    /// The vector holds cursors `a` and `b`.
    Pack,
    SwapLanes,
    /// Cursor `a` is the lane of the vector that the hash picks.
    Unpack,
    /// Object `b` goes into the element that the hash picks of an array whose address escapes.
    Park,
    /// Object `a` is element `b` of that array.
    Unpark,
    /// A compiled function is called through a host function.
    CallBack,
}

#[rustfmt::skip]
const ACTIONS: &[Action] = {
    use Action::*;
    &[Allocate, Link, Follow, Point, PointAnywhere, Advance, Advance, Choose, Read, Read, Write, Detour, Query, Poll,
      RarePoll, RarePoll, Inspect, Pack, SwapLanes, Unpack, Park, Unpark, CallBack]
};

/// How two lists of steps are put together.
#[derive(Clone, Copy, Debug)]
pub enum Shape {
    /// One or the other.
    Either,
    /// Both, three times.
    Loop,
    /// The same, but entered at the first or at the second.
    TwoEntryLoop,
    /// The first runs between two invokes that share a landing pad, which runs the second.
    Try,
}

#[derive(Clone, Debug)]
pub enum Step {
    Do(Action, usize, usize),
    Nest(Shape, Vec<Step>, Vec<Step>),
}

fn steps(random: &mut Gen, depth: usize, most: usize) -> Vec<Step> {
    (0..usize::arbitrary(random) % (most + 1)).map(|_| step(random, depth)).collect()
}

fn step(random: &mut Gen, depth: usize) -> Step {
    let below = |random: &mut Gen, limit: usize| (u64::arbitrary(random) % 1009) as usize % limit;
    if depth < MAX_DEPTH && below(random, 4) == 0 {
        let shape = *random.choose(&[Shape::Either, Shape::Loop, Shape::TwoEntryLoop, Shape::Try]).unwrap();
        return Step::Nest(shape, steps(random, depth + 1, 4), steps(random, depth + 1, 3));
    }
    Step::Do(*random.choose(ACTIONS).unwrap(), below(random, VARIABLES), below(random, VARIABLES))
}

impl Arbitrary for Step {
    fn arbitrary(random: &mut Gen) -> Step {
        step(random, 0)
    }

    fn shrink(&self) -> Box<dyn Iterator<Item = Step>> {
        let Step::Nest(shape, first, second) = self.clone() else { return quickcheck::empty_shrinker() };
        let smaller =
            (first.clone(), second.clone()).shrink().map(move |(first, second)| Step::Nest(shape, first, second));
        Box::new(first.into_iter().chain(second).chain(smaller))
    }
}

/// An object's number and a word's.
type Cursor = (usize, usize);

/// Runs a program on objects that never move.
#[derive(Default)]
pub struct Model {
    heap: Vec<(usize, [u64; WORDS])>,
    hash: u64,
    objects: [usize; VARIABLES],
    cursors: [Cursor; VARIABLES],
    vector: [Cursor; 2],
    parked: [usize; VARIABLES],
}

/// A program's steps, with those that give every variable a value before them and read some after them.
pub fn complete(steps: &[Step]) -> Vec<Step> {
    let each = |action| (0..VARIABLES).map(move |index| Step::Do(action, index, index));
    let start = each(Action::Allocate).chain(each(Action::Point)).chain([Step::Do(Action::Pack, 0, 1)]);
    start.chain(steps.iter().cloned()).chain(each(Action::Read).skip(1)).collect()
}

impl Model {
    pub fn result(steps: &[Step], seed: u64) -> u64 {
        let mut model = Model { hash: seed, ..Model::default() };
        model.run(steps);
        model.hash
    }

    fn mix(&mut self, value: u64) {
        self.hash = mix(self.hash, value);
    }

    /// Takes some bits of the hash, and stirs it so that the next ones differ.
    fn pick(&mut self, mask: u64) -> usize {
        self.mix(1);
        (self.hash >> 20 & mask) as usize
    }

    fn word(&self, (object, word): Cursor) -> u64 {
        self.heap[object].1[word]
    }

    fn run(&mut self, steps: &[Step]) {
        for step in steps {
            match step {
                &Step::Do(action, a, b) => self.act(action, a, b),
                Step::Nest(shape, first, second) => self.nest(*shape, first, second),
            }
        }
    }

    fn nest(&mut self, shape: Shape, first: &[Step], second: &[Step]) {
        match shape {
            Shape::Either => {
                let taken = if self.pick(1) == 0 { first } else { second };
                self.run(taken);
            }
            Shape::Loop | Shape::TwoEntryLoop => {
                let skipped = if matches!(shape, Shape::TwoEntryLoop) { self.pick(1) } else { 0 };
                [first, second].repeat(3).into_iter().skip(skipped).for_each(|steps| self.run(steps));
            }
            Shape::Try => {
                if self.pick(1) == 0 {
                    self.run(first);
                    if self.pick(1) == 0 {
                        return;
                    }
                }
                self.run(second);
            }
        }
    }

    fn act(&mut self, action: Action, a: usize, b: usize) {
        match action {
            Action::Allocate => {
                self.mix(2);
                self.objects[a] = self.heap.len();
                self.heap.push((self.heap.len(), initial_words(self.hash)));
            }
            Action::Link => self.heap[self.objects[a]].0 = self.objects[b],
            Action::Follow => self.objects[a] = self.heap[self.objects[b]].0,
            Action::Point => self.cursors[a] = (self.objects[b], b),
            Action::PointAnywhere => self.cursors[a] = (self.objects[b], self.pick(1) + self.pick(1) + self.pick(3)),
            Action::Advance => self.cursors[a].1 = (self.cursors[a].1 + 1) % WORDS,
            Action::Choose => self.cursors[a] = self.cursors[if self.pick(1) == 0 { a } else { b }],
            Action::Read => self.mix(self.word(self.cursors[a])),
            Action::Write => self.heap[self.cursors[a].0].1[self.cursors[a].1] = self.hash,
            Action::Query => {
                self.objects[a] = self.cursors[b].0;
                self.mix(8 + 8 * self.cursors[b].1 as u64);
            }
            Action::Detour | Action::Poll => {}
            Action::RarePoll => drop(self.pick(1)),
            Action::Inspect => {
                let words = [self.cursors[a], self.cursors[b], self.vector[0], self.vector[1]].map(|at| self.word(at));
                self.mix([self.hash, DEOPT_CONSTANT].into_iter().chain(words).fold(0, mix));
            }
            Action::Pack => self.vector = [self.cursors[a], self.cursors[b]],
            Action::SwapLanes => self.vector.reverse(),
            Action::Unpack => self.cursors[a] = self.vector[self.pick(1)],
            Action::Park => self.parked[self.pick(VARIABLES as u64 - 1)] = self.objects[b],
            Action::Unpark => self.objects[a] = self.parked[b],
            Action::CallBack => self.mix(!initial_words(self.hash)[2]),
        }
    }
}
