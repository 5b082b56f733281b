//! Whether a function needs a stack protector. LLVM decides by the types of its variables, which only the reader sees.

use super::attributes::FunctionAttributes;
use super::types::Layout;
use crate::ir::{Attributes, Exposure, Function};

/// The size from which an array counts as large, unless the function states another.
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

/// Judges a function's `alloca`s by the rule that it asks for.
pub(super) struct Protector {
    protection: Protection,
    buffer_size: u64,
    worst: Exposure,
}

impl Protector {
    pub fn new(attributes: &FunctionAttributes) -> Protector {
        let buffer_size = attributes.buffer_size.unwrap_or(DEFAULT_BUFFER_SIZE);
        Protector { protection: attributes.protection, buffer_size, worst: Exposure::None }
    }

    /// Notes an `alloca` of `count` things, where `None` is a count that is known only at run time.
    pub fn judge(&mut self, layout: &Layout, count: Option<u64>) -> Exposure {
        // Plain `ssp` fears only arrays of bytes.
        let size = match (count, self.protection) {
            (Some(1), Protection::Buffers) => layout.largest_array.map(|_| layout.longest_buffer),
            (Some(1), _) => layout.largest_array,
            _ => Some(count.unwrap_or(u64::MAX)),
        };
        let exposure = match size {
            None => Exposure::None,
            Some(size) if size < self.buffer_size => Exposure::SmallArray,
            Some(_) => Exposure::LargeArray,
        };
        self.worst = self.worst.max(exposure);
        exposure
    }

    /// Gives the whole function its verdict.
    pub fn decide(&self, function: &mut Function) {
        let is_needed = match self.protection {
            Protection::None => return,
            Protection::Buffers => self.worst == Exposure::LargeArray,
            Protection::Strong if self.worst == Exposure::None => function.find_addressed_slots(),
            Protection::Strong | Protection::Always => true,
        };
        function.attributes |= if is_needed { Attributes::STACK_PROTECTOR } else { Attributes::PROTECTABLE };
    }
}
