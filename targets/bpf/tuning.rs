//! What the preparing passes may do on BPF. Their defaults move no code, which is what the verifier needs.

use super::passes::static_offset::is_marker;
use crate::Options;
use crate::ir::{Attributes, Block, Function, Module};
use crate::target::{Inline, Tuning};

impl Tuning for super::Bpf {
    /// The verifier loses track of much that goes through the stack, and there are only 512 bytes of it.
    fn always_promotes_slots(&self) -> bool {
        true
    }

    /// Any function but a static one is verified by itself, and may be replaced or traced once it is loaded.
    fn inlining(&self, module: &Module, callee: &Function, _options: &Options) -> Inline {
        let may = module.symbols[callee.symbol].is_local() && !callee.attributes.contains(Attributes::NAKED);
        if may { Inline::IfItPays } else { Inline::Never }
    }

    /// A search tree needs a further comparison at each fork.
    fn longest_case_chain(&self) -> usize {
        7
    }

    /// A context may be indexed only by constants.
    fn must_unroll(&self, function: &Function, blocks: &[Block]) -> bool {
        blocks.iter().flat_map(|&block| &function.blocks[block].insts).any(|&value| is_marker(function, value))
    }
}
