//! Merging stores: `store8(store8(s, p, a), p + 1, b) = store16(s, p, join(a, b))`.
//!
//! A block's stores are sorted by address, so their order, their widths and whatever lies between them do not matter.
//! A run merges where its last member stands, if the chains let all the others sink that far. Its bytes may be
//! constants, pieces of a value, lanes of vectors, or neighbours in memory that one load can fetch.

use egg::Id;
use smallvec::SmallVec;

use super::bytes::{Byte, Bytes, Depth, as_constant, assemble, integer, sources, trace};
use super::loads::{load_span, may_join, span};
use super::vectors::shuffle;
use super::{Memory, is_plain};
use crate::analysis::{Address, BaseIndex, Effect, Location, Tags};
use crate::combine::extract::{self, Window};
use crate::combine::ledger::{MERGE_CONSTANTS, MERGE_COPIES, MERGE_LANES, MERGE_PIECES};
use crate::combine::program::Program;
use crate::dag::{ChainBuilder, EffectId};
use crate::ir::{Access, AccessFlags, Attributes, Op, Type, Value, sort_by_key};

/// How many stores from a run's first are looked at for its members.
const MAX_SCANNED: usize = 64;
const SIZES: [u32; 5] = [32, 16, 8, 4, 2];

/// The order of the fields is that of the sort, which brings neighbours in memory together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    base_index: BaseIndex,
    /// The number of barriers before it.
    barriers: u32,
    offset: i64,
    id: EffectId,
    /// The first effect that must stay behind it.
    limit: EffectId,
    size: u32,
    store: Value,
    is_taken: bool,
}

/// Indices of candidates that are neighbours in memory, from the lowest address.
type Run = SmallVec<[usize; 16]>;

/// `is_ready` tells whether the e-graph has been started anew for merging, which few functions need.
pub(super) fn merge(program: &mut Program, memory: &mut Memory, chains: &ChainBuilder, is_ready: &mut bool) -> bool {
    let mut candidates = candidates(program, chains);
    let mut changed = false;
    for first in 0..candidates.len() {
        let run = gather_run(program, chains, &candidates, first);
        let mut total: u32 = run.iter().map(|&member| candidates[member].size).sum();
        // The longest beginning of the run is tried first. What it leaves starts a run of its own later.
        for length in (2..=run.len()).rev() {
            let mut members: SmallVec<[_; 16]> = run[..length].iter().map(|&member| candidates[member]).collect();
            if SIZES.contains(&total) && merge_run(program, memory, chains, &mut members, is_ready) {
                run[..length].iter().for_each(|&member| candidates[member].is_taken = true);
                changed = true;
                break;
            }
            total -= candidates[run[length - 1]].size;
        }
    }
    changed
}

fn candidates(program: &Program, chains: &ChainBuilder) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    let mut barriers = 0;
    for (id, &(store, ref effect)) in (0..).zip(&chains.effects) {
        match (effect, program.function[store].op) {
            (Effect::Barrier(_), _) => barriers += 1,
            (Effect::Write(location), Op::Store(access)) if is_plain(access) => {
                let ty = program.function[program.function[store].args[1]].ty;
                if program.target.has_bytes(ty) && program.target.may_reshape(location, ty) {
                    let Location { address: Address { base_index, offset }, size, .. } = *location;
                    let limit = chains.first_user(id);
                    candidates.push(Candidate {
                        base_index,
                        barriers,
                        offset,
                        id,
                        limit,
                        size,
                        store,
                        is_taken: false,
                    });
                }
            }
            _ => {}
        }
    }
    candidates.sort_unstable();
    candidates
}

/// The longest run from a candidate on whose members can all sink to the last.
fn gather_run(program: &mut Program, chains: &ChainBuilder, candidates: &[Candidate], first: usize) -> Run {
    let head = candidates[first];
    let mut run = Run::new();
    let mut total = 0;
    let mut last = 0;
    let mut limit = EffectId::MAX;
    for (index, next) in candidates.iter().enumerate().skip(first).take(MAX_SCANNED) {
        let ahead = next.offset.wrapping_sub(head.offset);
        if head.is_taken || (next.base_index, next.barriers) != (head.base_index, head.barriers) || ahead > total {
            break;
        }
        // A store that overlaps the run is no member, but a later one may still continue it.
        if next.is_taken || ahead != total || total + i64::from(next.size) > SIZES[0].into() {
            continue;
        }
        let new_last = last.max(next.id);
        let new_limit = limit.min(next.limit);
        // All members go to where the last stands, so nothing may hang on any of them before that.
        if new_last < new_limit {
            total += i64::from(next.size);
            last = new_last;
            limit = new_limit;
            run.push(index);
        } else {
            let line = |store: Value| program.function[store].origin.line;
            let other = line(head.store);
            let (obstacle, effect) = &chains.effects[new_limit as usize];
            let kind = if matches!(effect, Effect::Read(_)) { "load" } else { "store" };
            let at = line(*obstacle);
            let note = || format!("not merged with the store at line {other}: may alias the {kind} at line {at}");
            program.graph.ledger.note(program.function[next.store].origin, note);
        }
    }
    run
}

/// The type that stores this many bytes at once, if the target has one.
fn wide_type(program: &Program, size: u32, access: Access) -> Option<Type> {
    if size > 8 && program.function.attributes.contains(Attributes::NO_IMPLICIT_FLOAT) {
        return None;
    }
    let ty = if size > 8 { Type::I64.by(size / 8) } else { integer(size as usize) };
    (program.target.has_bytes(ty) && program.target.is_fast(ty, access)).then_some(ty)
}

/// The members come sorted by address.
fn merge_run(
    program: &mut Program,
    memory: &mut Memory,
    chains: &ChainBuilder,
    members: &mut [Candidate],
    is_ready: &mut bool,
) -> bool {
    if !members.iter().all(|member| may_join(program, member.store, members[0].store)) {
        return false;
    }
    let Some((window, ty)) = window_of(program, chains, members) else { return false };
    let traced = |member: &Candidate| {
        program.target.in_memory_order(trace(program, program.function[member.store].args[1], Depth::Pieces))
    };
    let bytes = program.target.in_memory_order(members.iter().flat_map(traced).collect());
    let names = kinds_of(program, &bytes).map(|name| program.graph.ledger.allowed(name?));
    if names == [None; 2] {
        return false;
    }
    let lowest = members[0].store;
    sort_by_key(members, |member| member.id);
    if !members.iter().all(|member| may_sink(program, memory, chains, member.id, members[members.len() - 1].id)) {
        return false;
    }
    if !std::mem::replace(is_ready, true) {
        program.restart();
    }
    program.make_room();
    let stores: SmallVec<[Value; 16]> = members.iter().map(|member| member.store).collect();
    names.into_iter().flatten().any(|name| {
        program.graph.start_instruction();
        let value = match name {
            MERGE_COPIES => {
                load_at_once(program, memory, chains, &bytes, ty).and_then(|bytes| assemble(program, &bytes, ty))
            }
            MERGE_LANES => shuffle(program, &bytes, ty),
            _ => assemble(program, &bytes, ty),
        };
        value.is_some_and(|value| offer_merged(program, name, &stores, (lowest, value), window))
    })
}

/// Offers one store of a value, at the address of the lowest, for several. Tells whether they have been replaced.
fn offer_merged(
    program: &mut Program,
    name: &'static str,
    stores: &[Value],
    (lowest, value): (Value, Id),
    (location, access): (Location, Access),
) -> bool {
    // Whatever memory holds there, the two ways to store give the same. So any state that is new will do.
    let state = program.graph.state(stores[stores.len() - 1].0);
    let one_by_one = stores.iter().fold(state, |state, &store| store_class(program, state, store, None));
    let own = program.graph.forms(one_by_one).next();
    let at_once = store_class(program, state, lowest, Some(value));
    let class = program.graph.unite(at_once, one_by_one);
    let origins: SmallVec<[_; 16]> = stores.iter().map(|&store| program.function[store].origin).collect();
    if !extract::replace_stores(program, class, stores, own, Window { state, location, access }) {
        return false;
    }
    let place = origins[origins.len() - 1];
    let others = &origins[..origins.len() - 1];
    others.iter().for_each(|&origin| program.graph.ledger.note(origin, || format!("merged into line {}", place.line)));
    program.graph.ledger.done(name, place);
    true
}

fn store_class(program: &mut Program, state: Id, store: Value, value: Option<Id>) -> Id {
    let address = program.enter(program.function[store].args[0]);
    let value = value.unwrap_or_else(|| program.enter(program.function[store].args[1]));
    program.graph.store(state, address, value)
}

/// All of a run's bytes, what is true of all its members, and the type that would store it.
fn window_of(program: &Program, chains: &ChainBuilder, members: &[Candidate]) -> Option<((Location, Access), Type)> {
    let Effect::Write(mut location) = chains.effects[members[0].id as usize].1 else { return None };
    location.size = members.iter().map(|member| member.size).sum();
    let mut access = program.piece(program.function[members[0].store].op.access()?, 0, location.address);
    for other in members.iter().filter_map(|member| program.function[member.store].op.access()) {
        if (other.flags ^ access.flags).contains(AccessFlags::NON_TEMPORAL) {
            return None;
        }
        // The one store stands for all, so it may state only what each of them does.
        access = Tags::of(other).restrict(access);
    }
    Some(((location, access), wide_type(program, location.size, access)?))
}

/// The rewrites that could store these bytes at once, in the order in which they are tried.
fn kinds_of(program: &Program, bytes: &[Byte]) -> [Option<&'static str>; 2] {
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
        all_are(&|source| matches!(program.function[source].op, Op::Load(access) if is_plain(access)))
            .then_some(MERGE_COPIES)
    };
    [name, all_are(&|source| program.function[source].ty.is_vector()).then_some(MERGE_LANES)]
}

fn may_sink(program: &mut Program, memory: &mut Memory, chains: &ChainBuilder, from: EffectId, to: EffectId) -> bool {
    let way = (from as usize, to as usize);
    chains.first_user(from) >= to
        && memory.checker.allows_sinking(program.function, &mut memory.aliasing, &chains.effects, way)
}

/// The bytes of a copy, from one load that stands by the last of those that it replaces.
fn load_at_once(
    program: &mut Program,
    memory: &mut Memory,
    chains: &ChainBuilder,
    bytes: &[Byte],
    ty: Type,
) -> Option<Bytes> {
    let span = span(program, bytes, |_| true)?;
    let key = |value: Value| program.values[value].point.position;
    let id_of = |&load: &Value| {
        let id = chains.effects.binary_search_by_key(&key(load), |&(value, _)| key(value)).ok()?;
        let (found, Effect::Read(location)) = &chains.effects[id] else { return None };
        (*found == load && program.target.may_reshape(location, program.function[load].ty)).then_some(id as EffectId)
    };
    let ids = span.loads.iter().map(id_of).collect::<Option<SmallVec<[_; 8]>>>()?;
    if !ids.iter().all(|&id| may_sink(program, memory, chains, id, ids[ids.len() - 1])) {
        return None;
    }
    load_span(program, &span, span.loads[span.loads.len() - 1], bytes, ty).map(|(_, bytes)| bytes)
}
