//! What stands round a function's entry, for tools that trace, patch or check it. `Code::begin` has the picture.

use super::assembler::fill_with_nops;
use super::emit::{CALL, Emitter};
use crate::ir::{Attributes, Setting};
use crate::{Error, Result};

const NOP: u8 = 0x90;
/// A patcher writes a short jump over a function's first instruction.
const SHORT_JUMP_BYTES: usize = 2;

impl Emitter<'_> {
    pub fn nops(&mut self, length: usize) {
        let mut nops = vec![0; length];
        fill_with_nops(&mut nops);
        self.bytes(&nops);
    }

    /// All that comes before the first block.
    pub fn entry(&mut self) -> Result<()> {
        let function = self.function;
        let nops_after = self.code.begin(function, &[NOP], self.cx)?;
        self.bytes(&self.code.prologue.bytes.clone());
        if !function.attributes.contains(Attributes::NO_CF_CHECK) {
            self.mark_landing();
        }
        self.code.note_patch_site(self.offset());
        self.nops(nops_after);
        match function.settings.text(Setting::Patchable) {
            None => {}
            Some("prologue-short-redirect") => {
                self.code.align_log2 = self.code.align_log2.max(4);
                self.nops(if nops_after == 0 { SHORT_JUMP_BYTES } else { 0 });
            }
            Some(other) => {
                return Err(Error::unsupported(format!("`\"patchable-function\"=\"{other}\"` is not supported")));
            }
        }
        if function.attributes.contains(Attributes::FENTRY) {
            self.go_to_named(CALL, "__fentry__");
        }
        Ok(())
    }
}
