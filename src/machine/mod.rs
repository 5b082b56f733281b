//! Machine instructions, from selection to bytes.

mod code;

pub(crate) use code::*;
