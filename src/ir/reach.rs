//! Code models: how far from the code a symbol may lie.

use super::{Module, Setting, Symbol, SymbolKind};
use crate::{Error, Result};

/// GCC's, for input that states none.
const USUAL_THRESHOLD: u64 = 65536;

/// Where the linker may put code and data. Only x86-64 has other models than the small one.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
#[non_exhaustive]
pub enum CodeModel {
    /// All of the program lies within 2 GiB.
    #[default]
    Small,
    /// The same, in the highest 2 GiB of the address space, and with no global offset table.
    Kernel,
    /// Large variables may lie anywhere.
    Medium,
    /// Anything may lie anywhere.
    Large,
}

impl Module {
    /// The model that its flags ask for.
    pub(crate) fn stated_code_model(&self) -> Result<CodeModel> {
        match self.flags.number(Setting::CodeModel) {
            None | Some(1) => Ok(CodeModel::Small),
            Some(2) => Ok(CodeModel::Kernel),
            Some(3) => Ok(CodeModel::Medium),
            Some(4) => Ok(CodeModel::Large),
            Some(_) => Err(Error::unsupported("this value of the module flag `Code Model` is not supported")),
        }
    }

    /// Whether a variable is one of those that are kept apart, so that the rest stay near the code.
    pub(crate) fn is_large(&self, symbol: &Symbol) -> bool {
        let SymbolKind::Variable { size, .. } = symbol.kind else { return false };
        match (symbol.is_large, &symbol.section) {
            _ if symbol.tls.is_some() => false,
            (Some(stated), _) => stated,
            (_, Some(section)) => {
                let extends =
                    |start| section.strip_prefix(start).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
                [".ldata", ".lbss", ".lrodata"].into_iter().any(extends)
            }
            _ if !matches!(self.code_model, CodeModel::Medium | CodeModel::Large) => false,
            // The size of a declaration may be unknown, and the linker's own symbols may be anywhere.
            _ => {
                let is_the_linkers =
                    [&b"__start_"[..], b"__stop_", b"__ehdr_start"].iter().any(|start| symbol.name.starts_with(start));
                size == 0
                    || is_the_linkers
                    || size > self.flags.number(Setting::LargeDataThreshold).unwrap_or(USUAL_THRESHOLD)
            }
        }
    }

    /// Whether a symbol may be more than 2 GiB from the code.
    #[inline]
    pub(crate) fn is_far<'a>(&'a self, mut symbol: &'a Symbol) -> bool {
        // Aliases in a circle are refused later.
        for _ in 0..self.symbols.len() {
            let SymbolKind::Alias { target, .. } = symbol.kind else { break };
            symbol = &self.symbols[target];
        }
        self.code_model == CodeModel::Large && symbol.is_large != Some(false) || self.is_large(symbol)
    }
}
