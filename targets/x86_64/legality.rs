//! What x86-64 can select.

impl crate::prepare::legalize::Legality for super::X86 {}
