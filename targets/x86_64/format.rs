//! What an x86-64 object file looks like.

impl crate::output::Format for super::X86 {}
