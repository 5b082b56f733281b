//! What stands round a function's entry, for tools that trace, patch or check it.
//!
//! ```text
//! `prefix` data          <- aligned as the function asks
//! no-ops                 <- the patch site, if there are any here
//! `!func_sanitize` words
//! `prologue` data        <- the function's address
//! endbr64
//! no-ops                 <- else the patch site
//! call __fentry__
//! ```

use super::assembler::fill_with_nops;
use super::emit::{CALL, Emitter};
use crate::ir::{Attributes, Setting};
use crate::machine::PatchSite;
use crate::{Error, Result};

const MAX_NOPS: u64 = 1 << 16;
const NOP: u8 = 0x90;
/// A patcher writes a short jump over a function's first instruction.
const SHORT_JUMP_BYTES: usize = 2;

impl Emitter<'_> {
    fn count_of_nops(&self, setting: Setting) -> Result<usize> {
        match self.function.settings.number(setting).unwrap_or(0) {
            count @ ..=MAX_NOPS => Ok(count as usize),
            _ => Err(Error::limit(format!("a patchable entry may have at most {MAX_NOPS} no-ops"))),
        }
    }

    pub fn nops(&mut self, length: usize) {
        let mut nops = vec![0; length];
        fill_with_nops(&mut nops);
        self.bytes(&nops);
    }

    /// All that comes before the first block.
    pub fn entry(&mut self) -> Result<()> {
        let function = self.function;
        let nops_before = self.count_of_nops(Setting::PatchablePrefix)?;
        let nops_after = self.count_of_nops(Setting::PatchableEntry)?;
        let mut type_words = Vec::new();
        if let Some(data) = &function.entry_data {
            type_words = data.type_words(self.cx.module)?.into_iter().flat_map(u32::to_le_bytes).collect();
            let is_exported = !self.cx.module.symbols[function.symbol].is_local();
            if self.cx.options.jit && is_exported && data.prefix.bytes.len() + type_words.len() > 0 {
                return Err(Error::unsupported(
                    "in the JIT, only a local function can have `prefix` data or `!func_sanitize`, since the address \
                     of any other is a stub's",
                ));
            }
            self.code.prefix = data.prefix.clone();
            self.code.prologue = data.prologue.clone();
            self.bytes(&data.prologue.bytes);
        }
        // A patcher may jump to any of these, so each is an instruction of its own.
        self.code.prefix.bytes.extend(std::iter::repeat_n(NOP, nops_before).chain(type_words.iter().copied()));
        if !function.attributes.contains(Attributes::NO_CF_CHECK) {
            self.mark_landing();
        }
        if nops_before + nops_after > 0 {
            let offset =
                if nops_before > 0 { -((nops_before + type_words.len()) as i64) } else { self.offset().into() };
            let list = function.settings.text(Setting::PatchableSection).filter(|name| !name.is_empty());
            self.code.patch_site =
                Some(PatchSite { offset, list: list.unwrap_or("__patchable_function_entries").into() });
        }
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
