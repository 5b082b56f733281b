//! The small functions that stand in for an indirect branch. Each goes on at the address in `r11`.

use super::super::X86;
use super::super::assembler::{Syntax, assemble};
use crate::output::{Image, SymbolValue};
use crate::{Options, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Thunk {
    /// Branches by a return. The CPU predicts that from its stack of calls, which no other program can train.
    Retpoline,
    /// Waits until the address has really been loaded.
    Fence,
    /// The program's own.
    External,
}

impl Thunk {
    /// The names are LLVM's, so that one copy serves the objects of both compilers.
    pub(super) fn name(self) -> &'static str {
        match self {
            Thunk::Retpoline => "__llvm_retpoline_r11",
            Thunk::Fence => "__llvm_lvi_thunk_r11",
            Thunk::External => "__x86_indirect_thunk_r11",
        }
    }
}

/// The return is predicted to go to the loop, where speculation is harmless.
const RETPOLINE: &str = "
    call 2f
1:  pause
    lfence
    jmp 1b
2:  .cfi_adjust_cfa_offset 8
    mov %r11, (%rsp)
    ret
    int3";

const FENCE: &str = "
    lfence
    jmp *%r11
    int3";

/// Defines the thunks that the code names, unless the module has its own.
pub(crate) fn define(image: &mut Image, options: &Options) -> Result<()> {
    for (thunk, body) in [(Thunk::Retpoline, RETPOLINE), (Thunk::Fence, FENCE)] {
        let name = thunk.name();
        if image.find(name.as_bytes()).is_none_or(|entry| image.entries[entry].value != SymbolValue::Undefined) {
            continue;
        }
        // In the JIT, a name that units share is reached through a stub, which is an indirect jump.
        let linkage = match options.jit {
            true => String::new(),
            false => format!(".section .text.{name},\"axG\",@progbits,{name},comdat; .weak {name}; .hidden {name}"),
        };
        let text = format!(
            "{linkage}
            .p2align 4; .type {name}, @function
            {name}: .cfi_startproc
            {body}
            .cfi_endproc; .size {name}, . - {name}"
        );
        assemble(&text, Syntax::Att)?.add_to(image, &X86)?;
    }
    Ok(())
}
