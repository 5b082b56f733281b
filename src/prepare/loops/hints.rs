//! Reads `llvm.loop` metadata.

use crate::Context;
use crate::ir::{Block, Function};

/// The operand of the hint `llvm.loop.NAME` on a block's terminator, or 1 if it has none.
pub(super) fn hint(function: &Function, latch: Block, name: &str, cx: &Context) -> Option<i128> {
    let metadata = &cx.module.metadata;
    let list = metadata.node(function.blocks[latch].loop_hints?)?;
    // The first item is the list itself.
    list.items().skip(1).find_map(|item| {
        let hint = metadata.follow(item)?;
        let is_wanted = hint.item(0).string()?.strip_prefix(b"llvm.loop.") == Some(name.as_bytes());
        is_wanted.then(|| hint.item(1).int().unwrap_or(1))
    })
}

pub(super) fn has_hint(function: &Function, latch: Block, name: &str, cx: &Context) -> bool {
    hint(function, latch, name, cx).is_some()
}
