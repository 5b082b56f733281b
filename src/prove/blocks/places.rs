//! Memory for a whole block. An address is a base and a number, so two with one base are compared here and not by the
//! solver, and two with different stems by holding one difference against a constant.

use fxhash::FxHashMap;

use crate::ir::SlotId;
use crate::prove::solver::{Bv, Query};

#[derive(Clone, PartialEq)]
pub struct Pointer {
    /// A slot shares no byte with anything else.
    pub slot: Option<SlotId>,
    pub base: Bv,
    pub offset: i64,
}

impl Pointer {
    pub fn plus(&self, bytes: i64) -> Pointer {
        Pointer { offset: self.offset.wrapping_add(bytes), ..self.clone() }
    }

    pub fn bits(&self) -> Bv {
        self.base.op("add", &self.base.like(self.offset))
    }
}

/// What the two runs of a block share.
#[derive(Default)]
pub struct Space {
    pub query: Query,
    /// If not, the distances between stems are unrelated unknowns, and so are the first contents of all places. That
    /// allows every real memory and more, so it can prove a claim, and far sooner, but not refute one.
    is_exact: bool,
    distances: FxHashMap<[String; 2], Bv>,
    /// The bytes that memory held at first, as far as they have been asked for.
    initial: Vec<(Pointer, Bv)>,
}

impl Space {
    pub fn new(is_exact: bool) -> Space {
        Space { is_exact, ..Space::default() }
    }

    /// Whether two different places are one byte, if they can be.
    fn meet(&mut self, a: &Pointer, b: &Pointer) -> Option<Bv> {
        if a.slot != b.slot || a.base == b.base {
            return None;
        }
        let (a, b) = if a.base.to_string() < b.base.to_string() { (a, b) } else { (b, a) };
        let distance = self.distances.entry([a, b].map(|place| place.base.to_string())).or_insert_with(|| {
            if self.is_exact { self.query.share(a.base.op("sub", &b.base)) } else { self.query.unknown("", 64) }
        });
        Some(self.query.share(distance.equals(&distance.like(b.offset.wrapping_sub(a.offset)))))
    }

    /// The value of the first entry that is at a place, or else `otherwise`.
    fn look_up<'a>(
        &mut self,
        entries: impl Iterator<Item = &'a (Pointer, Bv)>,
        place: &Pointer,
        otherwise: impl FnOnce(&mut Space) -> Bv,
    ) -> Bv {
        let mut possible = Vec::new();
        let mut certain = None;
        for (at, value) in entries {
            if at == place {
                certain = Some(value.clone());
                break;
            }
            possible.extend(self.meet(at, place).map(|meets| (meets, value)));
        }
        let last = certain.unwrap_or_else(|| otherwise(self));
        possible.into_iter().rev().fold(last, |rest, (meets, value)| self.query.share(meets.choose(value, &rest)))
    }

    fn initial_byte(&mut self, place: &Pointer) -> Bv {
        if let Some((_, byte)) = self.initial.iter().find(|(at, _)| at == place) {
            return byte.clone();
        }
        let others = if self.is_exact { self.initial.clone() } else { Vec::new() };
        let byte = self.look_up(others.iter(), place, |space| space.query.unknown("", 8));
        self.initial.push((place.clone(), byte.clone()));
        byte
    }
}

/// What one run of a block does to memory.
#[derive(Default)]
pub struct Trace {
    writes: Vec<(Pointer, Bv)>,
    reads: Vec<Pointer>,
}

impl Trace {
    fn byte(&self, space: &mut Space, place: &Pointer) -> Bv {
        space.look_up(self.writes.iter().rev(), place, |space| space.initial_byte(place))
    }

    pub fn read(&mut self, space: &mut Space, place: &Pointer, bits: u32) -> Bv {
        let places: Vec<Pointer> = (0..bits.div_ceil(8)).map(|at| place.plus(at.into())).collect();
        let bytes = Bv::join(places.iter().map(|place| self.byte(space, place)));
        self.reads.extend(places);
        bytes.slice(0, bits)
    }

    pub fn write(&mut self, query: &mut Query, place: &Pointer, value: &Bv) {
        let value = value.resize(value.width.next_multiple_of(8), false);
        for at in 0..value.width / 8 {
            let place = place.plus(at.into());
            self.writes.retain(|(earlier, _)| *earlier != place);
            self.writes.push((place, query.share(value.slice(8 * at, 8))));
        }
        // Where the order of writes cannot matter, both runs get the same one, and the solver has less to find out.
        self.writes.sort_by_key(|(place, _)| place.slot);
        for run in self.writes.chunk_by_mut(|(a, _), (b, _)| a.base == b.base) {
            run.sort_by_key(|(place, _)| (place.slot, place.offset));
        }
    }

    fn written(&self) -> impl Iterator<Item = &Pointer> {
        self.writes.iter().map(|(place, _)| place)
    }

    /// What must hold for this run to do in place of the original: it touches no more, and leaves the same bytes.
    pub fn claims(&self, space: &mut Space, original: &Trace) -> Vec<Bv> {
        let mut claims = Vec::new();
        let mut is_among = |place: &Pointer, others: Vec<&Pointer>| {
            if place.slot.is_none() && !others.contains(&place) {
                claims
                    .push(Bv::all(others.iter().filter_map(|other| space.meet(other, place)).map(|it| it.not())).not());
            }
        };
        self.written().for_each(|place| is_among(place, original.written().collect()));
        self.reads.iter().for_each(|place| is_among(place, original.written().chain(&original.reads).collect()));
        for place in original.written().filter(|place| place.slot.is_none()) {
            let [ours, theirs] = [self, original].map(|trace| trace.byte(space, place));
            let claim = ours.equals(&theirs);
            claims.extend((ours != theirs && !claims.contains(&claim)).then_some(claim));
        }
        claims
    }
}
