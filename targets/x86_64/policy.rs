//! What the combiner may do on x86-64, and what pays.

impl crate::combine::Policy for super::X86 {}
