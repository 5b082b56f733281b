//! `prefix` and `prologue` data, and `!func_sanitize`.

use std::sync::Arc;

use super::Reader;
use super::lexer::{Lexer, Name};
use crate::ir::{Contents, EntryData, MdId};
use crate::{Error, Result};

const MAX_BYTES: u64 = 1 << 24;

/// Where a function's header has them. The data may name any symbol, so it is read in the second pass.
#[derive(Default)]
pub(super) struct EntryClauses<'a> {
    prefix: Option<Lexer<'a>>,
    prologue: Option<Lexer<'a>>,
    checked_type: Option<MdId>,
}

impl<'a> Reader<'a> {
    /// Steps over one such clause, if one comes next.
    pub(super) fn entry_clause(&mut self, into: &mut EntryClauses<'a>) -> Result<bool> {
        let start = self.lex;
        if self.at_attachment() && matches!(self.lex.name(b'!')?, Name::Text(b"func_sanitize")) {
            into.checked_type = Some(self.early_node()?);
            return Ok(true);
        }
        self.lex = start;
        let place = match self.lex.word() {
            b"prefix" => &mut into.prefix,
            b"prologue" => &mut into.prologue,
            _ => {
                self.lex = start;
                return Ok(false);
            }
        };
        *place = Some(self.lex);
        self.ty()?;
        self.lex.skip_constant().map(|()| true)
    }

    pub(super) fn entry_data(&mut self, clauses: &EntryClauses<'a>) -> Result<Option<Arc<EntryData>>> {
        if clauses.prefix.is_none() && clauses.prologue.is_none() && clauses.checked_type.is_none() {
            return Ok(None);
        }
        let prefix = self.data_in_code(clauses.prefix)?;
        let prologue = self.data_in_code(clauses.prologue)?;
        Ok(Some(Arc::new(EntryData { prefix, prologue, checked_type: clauses.checked_type })))
    }

    fn data_in_code(&mut self, at: Option<Lexer<'a>>) -> Result<Contents> {
        let Some(at) = at else { return Ok(Contents::default()) };
        self.lex = at;
        let ty = self.ty()?;
        let size = self.caches.types.layout(ty)?.size;
        if size > MAX_BYTES {
            return Err(Error::limit(format!("`prefix` and `prologue` data may have at most {MAX_BYTES} bytes")));
        }
        let mut contents = self.contents(ty)?;
        contents.bytes.resize(size as usize, 0);
        Ok(contents)
    }
}
