//! The order that memory imposes on a block's instructions, and the scheduler that uses what freedom it leaves.
//!
//! The DAG shares the IR's arena: operands are its value edges, and the token chains are a side structure that is built
//! from what may alias. Whatever moves an access asks the chains how far, and the order checker whether it was right.

mod chains;
mod order;
mod schedule;
mod sink;
mod tokens;

pub(crate) use chains::Chains;
pub(crate) use order::Checker;
pub(crate) use schedule::schedule;
pub(crate) use tokens::{ChainBuilder, EffectId, token_factors};
