//! What the passes that move accesses out of a loop have in common.

use smallvec::SmallVec;

use crate::analysis::{Address, Location, Loop, Tags, is_barrier};
use crate::ir::{Access, AccessFlags, Function, MdId, Op, ScopesId, Type, Value};

/// How many instructions before a loop are searched for an access to the same location.
const MAX_SEARCH: usize = 64;

/// An alias scope that begins inside a loop says nothing of the accesses of another trip.
pub(super) fn tags_across_trips(access: Access) -> Tags {
    Tags::of(Access { scopes: ScopesId::NONE, ..access })
}

/// An access for a place where the input had none, and where nothing that the input stated of it need hold.
pub(super) fn speculative(access: Access) -> Access {
    let flags = access.flags - AccessFlags::INVARIANT;
    Access { align_log2: 0, flags, tbaa: MdId::NONE, scopes: ScopesId::NONE, ..access }
}

/// The accesses to a location that run shortly before the loop, with nothing in between that could free it or hand it
/// to another thread.
pub(super) fn accesses_before(function: &Function, lp: Loop, location: &Location) -> SmallVec<[Value; 2]> {
    let blocks = std::iter::successors(Some(lp.preheader), |&block| match *lp.forest.nest.cfg.incoming(block) {
        [(from, _)] => Some(from),
        _ => None,
    });
    let backwards = blocks.flat_map(|block| function.blocks[block].insts.iter().rev().copied());
    let is_same = |&value: &Value| {
        matches!(function[value].op, Op::Load(_) | Op::Store(_))
            && Address::of(function, function[value].args[0]) == location.address
            && accessed_type(function, value).bytes() >= location.size
    };
    backwards.take(MAX_SEARCH).take_while(|&value| !is_barrier(function[value].op)).filter(is_same).collect()
}

/// The type that a load gives, or that a store writes.
pub(super) fn accessed_type(function: &Function, access: Value) -> Type {
    function[function[access].args.get(1).copied().unwrap_or(access)].ty
}
