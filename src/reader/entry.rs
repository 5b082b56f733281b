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
            into.checked_type = Some(self.node_number()?.ok_or_else(|| self.lex.expected("a metadata node"))?);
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
        self.skip_constant().map(|()| true)
    }

    /// No comma follows the constant here, so its end must be told from its form.
    fn skip_constant(&mut self) -> Result<()> {
        loop {
            match self.lex.peek() {
                b'@' => return self.lex.name(b'@').map(drop),
                b'"' => return self.lex.quoted().map(drop),
                b'(' | b'[' | b'{' | b'<' => return self.skip_brackets(),
                _ => {}
            }
            let length =
                self.lex.rest().iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"_.+-".contains(byte));
            let word = &self.lex.rest()[..length.count()];
            if word.is_empty() {
                return Err(self.lex.expected("a constant"));
            }
            self.lex.advance(word.len());
            let is_whole = !word[0].is_ascii_lowercase()
                || matches!(word, b"null" | b"true" | b"false" | b"undef" | b"poison" | b"zeroinitializer")
                || matches!(word, [b's' | b'u', b'0', b'x', ..]);
            if is_whole {
                return Ok(());
            }
        }
    }

    fn skip_brackets(&mut self) -> Result<()> {
        self.lex.advance(1);
        loop {
            self.lex.skip_item()?;
            match self.lex.peek() {
                b')' | b']' | b'}' | b'>' => break,
                _ if self.lex.at_end() => return Err(self.lex.expected("a closing bracket")),
                _ => _ = self.lex.eat(b','),
            }
        }
        self.lex.advance(1);
        Ok(())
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
        let size = self.types.layout(ty)?.size;
        if size > MAX_BYTES {
            return Err(Error::limit(format!("`prefix` and `prologue` data may have at most {MAX_BYTES} bytes")));
        }
        let mut contents = self.contents(ty)?;
        contents.bytes.resize(size as usize, 0);
        Ok(contents)
    }
}
