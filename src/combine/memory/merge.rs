//! Merging stores: `store8(store8(s, p, a), p + 1, b) = store16(s, p, join(a, b))`.
//!
//! A block's stores are sorted by address, so their order, their widths and whatever lies between them do not matter.
//! A run merges where its last member stands, if the chains let all the others sink that far. Its bytes may be
//! constants, pieces of a value, lanes of vectors, or neighbours in memory that one load can fetch.

use egg::Id;
use smallvec::SmallVec;

use super::bytes::{Byte, Bytes, Depth, as_constant, integer, sources};
use super::is_plain;
use super::spine::Spine;
use crate::combine::extract::Window;
use crate::combine::ledger::{MERGE_CONSTANTS, MERGE_COPIES, MERGE_LANES, MERGE_PIECES};
use crate::combine::program::Combiner;
use crate::dag::{Effect, Location, Moment, Stem, Tags};
use crate::ir::{Access, AccessFlags, Attributes, Op, Type, Value};

/// How many stores from a run's first are looked at for its members.
const MAX_SCANNED: usize = 64;
const SIZES: [u32; 5] = [32, 16, 8, 4, 2];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    stem: Stem,
    /// The number of barriers before it.
    epoch: u32,
    offset: i64,
    moment: Moment,
    /// The first effect that must stay behind it.
    limit: Moment,
    size: u32,
    store: Value,
    is_taken: bool,
}

/// Indices of candidates that are neighbours in memory, from the lowest address.
type Run = SmallVec<[usize; 16]>;

impl Combiner<'_, '_, '_> {
    /// `is_ready` tells whether the e-graph has been started anew for merging, which few functions need.
    pub(super) fn merge(&mut self, spine: &Spine, is_ready: &mut bool) -> bool {
        let mut candidates = self.candidates(spine);
        let mut changed = false;
        for first in 0..candidates.len() {
            let run = self.gather_run(spine, &candidates, first);
            let mut total: u32 = run.iter().map(|&member| candidates[member].size).sum();
            for length in (2..=run.len()).rev() {
                let mut members: SmallVec<[_; 16]> = run[..length].iter().map(|&member| candidates[member]).collect();
                if SIZES.contains(&total) && self.merge_run(spine, &mut members, is_ready) {
                    run[..length].iter().for_each(|&member| candidates[member].is_taken = true);
                    changed = true;
                    break;
                }
                total -= candidates[run[length - 1]].size;
            }
        }
        changed
    }

    fn candidates(&self, spine: &Spine) -> Vec<Candidate> {
        let (mut candidates, mut epoch) = (Vec::new(), 0);
        for (moment, &(store, ref effect)) in (0..).zip(&spine.effects) {
            match (effect, self.function[store].op) {
                (Effect::Barrier, _) => epoch += 1,
                (Effect::Write(location), Op::Store(access)) if is_plain(access) => {
                    let ty = self.function[self.function[store].args[1]].ty;
                    if self.has_bytes(ty) && self.may_reshape(location, ty) {
                        let (stem, offset, size) = (location.address.stem, location.address.offset, location.size);
                        let limit = spine.chains.first_user(moment);
                        candidates.push(Candidate { stem, epoch, offset, moment, limit, size, store, is_taken: false });
                    }
                }
                _ => {}
            }
        }
        candidates.sort_unstable();
        candidates
    }

    /// The longest run from a candidate on whose members can all sink to the last.
    fn gather_run(&mut self, spine: &Spine, candidates: &[Candidate], first: usize) -> Run {
        let (head, mut run) = (candidates[first], Run::new());
        let (mut total, mut last, mut limit) = (0, 0, Moment::MAX);
        for (index, next) in candidates.iter().enumerate().skip(first).take(MAX_SCANNED) {
            let ahead = next.offset.wrapping_sub(head.offset);
            if head.is_taken || (next.stem, next.epoch) != (head.stem, head.epoch) || ahead > total {
                break;
            }
            if next.is_taken || ahead != total || total + i64::from(next.size) > SIZES[0].into() {
                continue;
            }
            let (new_last, new_limit) = (last.max(next.moment), limit.min(next.limit));
            if new_last < new_limit {
                (total, last, limit) = (total + i64::from(next.size), new_last, new_limit);
                run.push(index);
            } else {
                let line = |store: Value| self.function[store].origin.line;
                let (other, (obstacle, effect)) = (line(head.store), &spine.effects[new_limit as usize]);
                let (kind, at) = (if matches!(effect, Effect::Read(_)) { "load" } else { "store" }, line(*obstacle));
                let note = || format!("not merged with the store at line {other}: may alias the {kind} at line {at}");
                self.graph.ledger.note(self.function[next.store].origin, note);
            }
        }
        run
    }

    /// The type that stores this many bytes at once, if the target has one.
    fn wide_type(&self, size: u32, access: Access) -> Option<Type> {
        if size > 8 && self.function.attributes.contains(Attributes::NO_IMPLICIT_FLOAT) {
            return None;
        }
        let ty = if size > 8 { Type::I64.by(size / 8) } else { integer(size as usize) };
        (self.has_bytes(ty) && self.is_fast(ty, access)).then_some(ty)
    }

    /// The members come sorted by address.
    fn merge_run(&mut self, spine: &Spine, members: &mut [Candidate], is_ready: &mut bool) -> bool {
        if !members.iter().all(|member| self.may_join(member.store, members[0].store)) {
            return false;
        }
        let Some((window, ty)) = self.window_of(spine, members) else { return false };
        let traced =
            |member: &Candidate| self.in_memory_order(self.trace(self.function[member.store].args[1], Depth::Pieces));
        let bytes = self.in_memory_order(members.iter().flat_map(traced).collect());
        let names = self.kinds_of(&bytes).map(|name| self.graph.ledger.allowed(name?));
        if names == [None; 2] {
            return false;
        }
        let lowest = members[0].store;
        members.sort_unstable_by_key(|member| member.moment);
        if !members.iter().all(|member| self.may_sink(spine, member.moment, members[members.len() - 1].moment)) {
            return false;
        }
        if !std::mem::replace(is_ready, true) {
            self.restart();
        }
        self.make_room();
        let stores: SmallVec<[Value; 16]> = members.iter().map(|member| member.store).collect();
        names.into_iter().flatten().any(|name| {
            self.graph.start_instruction();
            let value = match name {
                MERGE_COPIES => self.load_at_once(spine, &bytes, ty).and_then(|bytes| self.assemble(&bytes, ty)),
                MERGE_LANES => self.shuffle(&bytes, ty),
                _ => self.assemble(&bytes, ty),
            };
            value.is_some_and(|value| self.offer_merged(name, &stores, (lowest, value), window))
        })
    }

    /// Offers one store of a value, at the address of the lowest, for several. Tells whether they have been replaced.
    fn offer_merged(
        &mut self,
        name: &'static str,
        stores: &[Value],
        (lowest, value): (Value, Id),
        (location, access): (Location, Access),
    ) -> bool {
        let state = self.graph.state(stores[stores.len() - 1].0);
        let one_by_one = stores.iter().fold(state, |state, &store| self.store_class(state, store, None));
        let own = self.graph.forms(one_by_one).next();
        let at_once = self.store_class(state, lowest, Some(value));
        let class = self.graph.unite(at_once, one_by_one);
        let origins: SmallVec<[_; 16]> = stores.iter().map(|&store| self.function[store].origin).collect();
        if !self.extract_state(class, stores, own, Window { state, location, access }) {
            return false;
        }
        let (place, others) = (origins[origins.len() - 1], &origins[..origins.len() - 1]);
        others.iter().for_each(|&origin| self.graph.ledger.note(origin, || format!("merged into line {}", place.line)));
        self.graph.ledger.done(name, place);
        true
    }

    fn store_class(&mut self, state: Id, store: Value, value: Option<Id>) -> Id {
        let address = self.enter(self.function[store].args[0]);
        let value = value.unwrap_or_else(|| self.enter(self.function[store].args[1]));
        self.graph.store(state, address, value)
    }

    /// All of a run's bytes, what is true of all its members, and the type that would store it.
    fn window_of(&self, spine: &Spine, members: &[Candidate]) -> Option<((Location, Access), Type)> {
        let Effect::Write(mut location) = spine.effects[members[0].moment as usize].1 else { return None };
        location.size = members.iter().map(|member| member.size).sum();
        let mut access = self.piece(self.function[members[0].store].op.access()?, 0, location.address);
        for other in members.iter().filter_map(|member| self.function[member.store].op.access()) {
            if (other.flags ^ access.flags).contains(AccessFlags::NON_TEMPORAL) {
                return None;
            }
            access = Tags::of(other).restrict(access);
        }
        Some(((location, access), self.wide_type(location.size, access)?))
    }

    /// The rewrites that could store these bytes at once, in the order in which they are tried.
    fn kinds_of(&self, bytes: &[Byte]) -> [Option<&'static str>; 2] {
        if let Some(bits) = as_constant(bytes) {
            // Any other vector would be loaded from memory, which saves no access.
            let is_cheap = bits.len() <= 8 || bits.iter().all(|&byte| byte == bits[0] && matches!(byte, 0 | 0xff));
            return [is_cheap.then_some(MERGE_CONSTANTS), None];
        }
        let all_are = |test: &dyn Fn(Value) -> bool| sources(bytes).all(test);
        let first = sources(bytes).next();
        let name = if all_are(&|source| Some(source) == first) {
            Some(MERGE_PIECES)
        } else {
            all_are(&|source| matches!(self.function[source].op, Op::Load(access) if is_plain(access)))
                .then_some(MERGE_COPIES)
        };
        [name, all_are(&|source| self.function[source].ty.is_vector()).then_some(MERGE_LANES)]
    }

    fn may_sink(&mut self, spine: &Spine, from: Moment, to: Moment) -> bool {
        spine.chains.first_user(from) >= to
            && self.checker.allows_sinking(self.function, self.aliasing, &spine.effects, (from as usize, to as usize))
    }

    /// The bytes of a copy, from one load that stands by the last of those that it replaces.
    fn load_at_once(&mut self, spine: &Spine, bytes: &[Byte], ty: Type) -> Option<Bytes> {
        let span = self.span(bytes, |_| true)?;
        let key = |value: Value| self.spots[value].place.position;
        let moment_of = |&load: &Value| {
            let moment = spine.effects.binary_search_by_key(&key(load), |&(value, _)| key(value)).ok()?;
            let (found, Effect::Read(location)) = &spine.effects[moment] else { return None };
            (*found == load && self.may_reshape(location, self.function[load].ty)).then_some(moment as Moment)
        };
        let moments = span.loads.iter().map(moment_of).collect::<Option<SmallVec<[_; 8]>>>()?;
        if !moments.iter().all(|&moment| self.may_sink(spine, moment, moments[moments.len() - 1])) {
            return None;
        }
        self.load_span(&span, span.loads[span.loads.len() - 1], bytes, ty).map(|(_, bytes)| bytes)
    }
}
