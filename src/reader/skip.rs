//! Stepping over text without understanding it: what the second pass will read, and what nothing needs.

use super::lexer::Lexer;
use crate::Result;

impl<'a> Lexer<'a> {
    /// Steps over text up to a comma, a line break or a closing bracket that is outside all brackets, and returns it.
    pub fn skip_item(&mut self) -> Result<&'a [u8]> {
        self.skip(false)
    }

    /// As `skip_item`, but stops once its first bracket is closed, as that of `!DIFile(...)`.
    pub fn skip_group(&mut self) -> Result<&'a [u8]> {
        self.skip(true)
    }

    fn skip(&mut self, ends_with_group: bool) -> Result<&'a [u8]> {
        let start = self.at;
        let mut at = start;
        let mut depth = 0usize;
        loop {
            match self.text.get(at) {
                None | Some(b',' | b'\n' | b'\r' | b';' | b')' | b']' | b'}' | b'>') if depth == 0 => break,
                None => return Err(self.invalid_at(start, "the file ends before this is closed")),
                Some(b'"') => at = self.closing_quote(at)?,
                Some(b';') => at = self.end_of_line(at) - 1,
                Some(b'(' | b'[' | b'{' | b'<') => depth += 1,
                Some(b')' | b']' | b'}' | b'>') if depth == 1 && ends_with_group => {
                    at += 1;
                    break;
                }
                Some(b')' | b']' | b'}' | b'>') => depth -= 1,
                Some(_) => {}
            }
            at += 1;
        }
        self.jump(at);
        Ok(self.text[start..at].trim_ascii_end())
    }

    /// Steps over `( ... )` and returns its inside, which holds no strings.
    pub fn parenthesized(&mut self) -> Result<&'a [u8]> {
        let rest = self.rest();
        let mut depth = 0isize;
        if self.peek() != b'(' {
            return Err(self.expected_byte(b'('));
        }
        let closes = |&byte: &u8| {
            depth += isize::from(byte == b'(') - isize::from(byte == b')');
            depth == 0
        };
        let close = rest.iter().position(closes).ok_or_else(|| self.invalid("the file ends before this is closed"))?;
        self.jump(self.at + close + 1);
        Ok(&rest[1..close])
    }

    /// Steps over a function's `{ ... }`, looking only at braces and quotes.
    pub fn skip_body(&mut self) -> Result<()> {
        let mut at = self.at + 1;
        let mut depth = 1usize;
        while depth > 0 {
            let Some(distance) = memchr::memchr3(b'{', b'}', b'"', &self.text[at..]) else {
                return Err(self.invalid_at(self.text.trim_ascii_end().len(), "the file ends inside a function"));
            };
            let before = &self.text[at..at + distance];
            let found = at + distance;
            let in_comment = memchr::memrchr3(b';', b'\n', b'\r', before).is_some_and(|last| before[last] == b';');
            at = found + 1;
            match self.text[found] {
                _ if in_comment => at = self.end_of_line(found),
                b'"' => at = self.closing_quote(found)? + 1,
                b'{' => depth += 1,
                _ => depth -= 1,
            }
        }
        self.jump(at);
        Ok(())
    }

    /// Steps over a constant after its type. Anything may follow it, so its end is told from its form.
    pub fn skip_constant(&mut self) -> Result<()> {
        loop {
            match self.peek() {
                b'@' => return self.name(b'@').map(drop),
                b'"' => return self.quoted().map(drop),
                b'(' | b'[' | b'{' | b'<' => return self.skip_group().map(drop),
                _ => {}
            }
            let token = self.peek_literal();
            if token.is_empty() {
                return Err(self.expected("a constant"));
            }
            self.advance(token.len());
            match token {
                b"inrange" if self.peek() == b'(' => drop(self.skip_group()?),
                b"null" | b"none" | b"true" | b"false" | b"undef" | b"poison" | b"zeroinitializer" => return Ok(()),
                [b's' | b'u', b'0', b'x', ..] => return Ok(()),
                // An operation or one of its flags.
                [b'a'..=b'z', ..] => {}
                _ => return Ok(()),
            }
        }
    }
}
