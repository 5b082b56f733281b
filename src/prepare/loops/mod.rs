//! Passes on natural loops.

mod hoist;
mod increments;
mod rotate;
mod unroll;

pub(crate) use hoist::{hoist_invariants, hoist_vectors};
pub(crate) use increments::place_increments;
pub(crate) use rotate::rotate_loops;
pub(crate) use unroll::{asks_to_unroll, unroll_loops};
