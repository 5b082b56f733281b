//! Objects, assembly text and the JIT.

pub(crate) trait Format {}
