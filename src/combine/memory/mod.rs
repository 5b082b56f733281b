//! The memory rewrites. Each gathers what it needs from the program as it is, checks it, and offers an equal term to
//! extraction. An access that is volatile, atomic or pinned, or that may fault, keeps its width and its place.

mod bytes;
mod constant;
mod dead;
mod forward;
mod history;
mod joins;
mod lanes;
mod loads;
mod loops;
mod masked;
mod merge;
mod retype;
mod spine;
mod unread;
mod update;
mod vectors;

pub(super) use bytes::Bytes;
use history::History;
pub(super) use history::Version;
pub(super) use loads::{comes_from_load, reshape_loads};
pub(super) use loops::writes_of_loop;
pub(super) use spine::choose_stores;

use super::ledger::INFER_ALIGNMENT;
use super::program::Program;
use super::{Phase, RuleKinds, seen};
use crate::Options;
use crate::analysis::{Address, Aliasing, Effect, Location, may_write};
use crate::dag::Checker;
use crate::ir::{Access, AccessFlags, Arena, Block, Function, Intrinsic, Op, Ordering, Value};
use forward::{defer_load, enter_load, visit_load};
use masked::unmask;
use retype::retype_volatile;
use update::visit_store;

/// What the memory rewrites know beside the program.
pub(super) struct Memory<'a> {
    aliasing: Aliasing<'a>,
    pub history: History,
    pub checker: Checker,
    /// Whether a store has gone whose tags may have kept two other accesses in order.
    tags_are_stale: bool,
    /// The header of the last loop that each block was found in.
    last_loop: Arena<Block, Block>,
    /// How many accesses that may fault have been entered.
    faults: u32,
    /// Whether a store that no optimizer has seen has been entered since the last call.
    has_new_store: bool,
}

impl<'a> Memory<'a> {
    pub fn new(function: &Function, aliasing: Aliasing<'a>, options: &Options) -> Self {
        let checker = Checker::new(function, options);
        let last_loop = Arena::filled(function.blocks.len(), Function::ENTRY);
        Memory {
            last_loop,
            aliasing,
            history: History::new(function),
            checker,
            tags_are_stale: false,
            faults: 0,
            has_new_store: false,
        }
    }
}

fn is_plain(access: Access) -> bool {
    access.is_simple() && !access.flags.contains(AccessFlags::PINNED)
}

/// Whether a location is a field with `preserve_static_offset`, which need not give back what is stored in it.
fn is_below_marker(function: &Function, location: &Location) -> bool {
    let base = &function[location.address.base_index.parts()[0]];
    base.op == Op::Result(0) && function.intrinsic(base.args[0]) == Some(Intrinsic::StaticOffset)
}

/// Enters an instruction that is not pure.
pub(super) fn visit_effect(program: &mut Program, memory: &mut Memory, value: Value) {
    let is_late = program.target.phase == Phase::Late;
    let has_verifier = program.target.has_verifier;
    let op = program.function[value].op;
    match op {
        Op::Load(access) if is_plain(access) && defer_load(program, memory, value) => return,
        Op::Store(_) => memory.has_new_store |= !seen::is_old(program, value),
        Op::Call(_) => memory.has_new_store = false,
        _ => {}
    }
    program.graph.start_instruction();
    if is_late
        && matches!(program.function[value].op, Op::MaskedLoad(access) | Op::MaskedStore(access) if is_plain(access))
        && unmask(program, value)
    {
        return;
    }
    if let Op::Load(access) | Op::Store(access) = program.function[value].op
        && access.only_faults()
    {
        return visit_faulting(program, memory, value, access);
    }
    let Some(effect) = memory.aliasing.effect(program.function, value) else { return };
    infer_alignment(program, value, &effect);
    match (program.function[value].op, effect) {
        (Op::Load(_), Effect::Read(_)) if program.values[value].uses == 0 => program.remove(value, None),
        (Op::Load(access), Effect::Read(location)) if is_plain(access) => {
            program.values[value].is_in_small_frame = has_verifier && location.is_private();
            visit_load(program, memory, value, &location);
        }
        // Such a store is pinned later if it was inlined, and no load may take its value until then.
        (Op::Store(_), Effect::Write(location)) if has_verifier && is_below_marker(program.function, &location) => {
            memory.history.write(effect, None, program.function[value].origin);
        }
        (Op::Store(access), Effect::Write(location)) if is_plain(access) => {
            visit_store(program, memory, value, access, location);
        }
        // A verifier knows nothing of a value that is loaded again, so there it pays to look closer at what writes.
        (Op::Load(_), Effect::Read(location)) if has_verifier => {
            let version = earliest(program, memory, value, &location);
            enter_load(program, memory, value, &location, version);
        }
        (Op::Load(access), _) if has_verifier && access.order == Ordering::NotAtomic => memory.faults += 1,
        (Op::Store(access), Effect::Barrier(_)) if has_verifier && access.order == Ordering::NotAtomic => {
            memory.faults += 1;
            let location = memory.aliasing.location(program.function, value);
            memory.history.write(Effect::Write(location), None, program.function[value].origin);
        }
        (op @ Op::Call(_), _) if has_verifier && !may_write(program.function, op) => memory.faults += 1,
        (Op::Store(access), Effect::Barrier(_)) if is_late && access.order == Ordering::NotAtomic => {
            retype_volatile(program, value, access);
            memory.history.write(effect, None, program.function[value].origin);
        }
        (_, Effect::Read(_)) => {}
        _ => memory.history.write(effect, None, program.function[value].origin),
    }
}

/// Where the program goes on after an access that may fault, memory is as a plain one would have left it. A load whose
/// value is known goes, since an access that has given that value has also shown that the bytes can be read.
fn visit_faulting(program: &mut Program, memory: &mut Memory, value: Value, access: Access) {
    memory.faults += 1;
    let mut location = memory.aliasing.location(program.function, value);
    // Memory that never changes may still be unmapped by a call.
    location.invariant = false;
    let inst = &program.function[value];
    let origin = inst.origin;
    let [address, stored] = inst.args[..] else {
        let version = earliest(program, memory, value, &location);
        enter_load(program, memory, value, &location, version);
        return;
    };
    if program.target.phase == Phase::Late {
        retype_volatile(program, value, access);
    }
    memory.history.write(Effect::Write(location), Some([address, stored]), origin);
}

/// The earliest state on which an access can be entered.
fn earliest(program: &mut Program, memory: &mut Memory, access: Value, location: &Location) -> Version {
    let version = memory.history.earliest(&mut memory.aliasing, location);
    if program.options.verify {
        let moved = (program.function[access].origin, &Effect::Read(*location));
        memory.checker.allows(&mut memory.aliasing, moved, memory.history.since(version));
    }
    version
}

/// The earliest state that a load reads, if it may change its shape. That of a deferred one is only now looked for.
fn version_read(program: &mut Program, memory: &mut Memory, load: Value) -> Option<Version> {
    let info = &mut program.values[load];
    let mut version = info.reads?;
    if info.is_deferred {
        let location = memory.aliasing.location(program.function, load);
        version = memory.history.earliest_from(&mut memory.aliasing, &location, version);
        info.reads = Some(version);
    }
    Some(version)
}

fn infer_alignment(program: &mut Program, value: Value, effect: &Effect) {
    let inst = &program.function[value];
    let (Op::Load(access) | Op::Store(access)) = inst.op else { return };
    let (known, size) = match effect {
        _ if access.order != Ordering::NotAtomic || access.flags.contains(AccessFlags::PINNED) => return,
        Effect::Read(location) | Effect::Write(location) => (location.known_align_log2(), location.size),
        Effect::Barrier(_) => (
            Address::of(program.function, inst.args[0]).align_log2(program.function, program.module),
            inst.args.get(1).map_or(inst.ty, |&stored| program.function[stored].ty).bytes(),
        ),
    };
    if let Op::Load(access) | Op::Store(access) = &mut program.function[value].op
        && access.align_log2 < known.min(size.trailing_zeros() as u8)
        && program.graph.ledger.fire(INFER_ALIGNMENT, RuleKinds::empty())
    {
        access.align_log2 = known;
    }
}
