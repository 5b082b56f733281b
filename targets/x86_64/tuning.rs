//! What the preparing passes should aim for on x86-64.

impl crate::prepare::Tuning for super::X86 {}
