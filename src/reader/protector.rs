//! Whether a function needs a stack protector. LLVM decides by the types of its variables, which only the reader sees.

use super::attributes::FunctionAttributes;
use crate::ir::{Function, Op, Value};

/// The length from which `ssp` protects an array of bytes, unless the function states another.
const DEFAULT_BUFFER_SIZE: u64 = 8;

/// `ssp`, `sspstrong` or `sspreq`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default)]
pub(super) enum Protection {
    #[default]
    None,
    Buffers,
    Strong,
    Always,
}

/// What the function's `alloca`s hold.
#[derive(Default)]
pub(super) struct Exposure {
    pub has_array: bool,
    pub longest_buffer: u64,
}

impl Exposure {
    pub fn needs_protector(&self, function: &Function, attributes: &FunctionAttributes) -> bool {
        match attributes.protection {
            Protection::None => false,
            Protection::Buffers => self.longest_buffer >= attributes.buffer_size.unwrap_or(DEFAULT_BUFFER_SIZE),
            Protection::Strong => self.has_array || takes_slot_address(function),
            Protection::Always => true,
        }
    }
}

/// Whether a slot is used for anything but loads and stores at fixed places in it.
fn takes_slot_address(function: &Function) -> bool {
    let is_slot = |value: Value| matches!(function[value].op, Op::Slot(_));
    let is_field = |value: Value| {
        let inst = &function[value];
        inst.op == Op::PtrAdd && is_slot(inst.args[0]) && function.as_const(inst.args[1]).is_some()
    };
    function.blocks.items.iter().any(|block| {
        let operands = block.insts.iter().flat_map(|&value| {
            let harmless = is_field(value) || matches!(function[value].op, Op::Load(_) | Op::Store(_));
            &function[value].args[usize::from(harmless)..]
        });
        operands.chain(block.edges.iter().flat_map(|edge| &edge.args)).any(|&arg| is_slot(arg) || is_field(arg))
    })
}
