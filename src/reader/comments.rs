//! `/* ... */` comments. No compiler writes them, so they are blanked out beforehand and cost the lexer nothing.

use std::borrow::Cow;

use super::lexer::Lexer;
use crate::Result;

/// The text with a blank for each byte of such a comment, except its line breaks.
pub(super) fn blank_out(text: &[u8]) -> Result<Cow<'_, [u8]>> {
    let mut result = Cow::Borrowed(text);
    // Mostly the only `/*` is in a string near the top, and the rest of the file needs no look.
    let Some(last) = memchr::memmem::find_iter(text, b"/*").last() else { return Ok(result) };
    let after = |from: usize, distance: Option<usize>| distance.map_or(text.len(), |distance| from + distance + 1);
    let mut at = 0;
    while let Some(distance) = text.get(at..=last).and_then(|rest| memchr::memchr3(b'"', b';', b'/', rest)) {
        let start = at + distance;
        let rest = &text[start + 1..];
        at = match (text[start], rest.first()) {
            (b'"', _) => after(start + 1, memchr::memchr(b'"', rest)),
            (b';', _) => after(start + 1, memchr::memchr2(b'\n', b'\r', rest)),
            (_, Some(b'*')) => {
                let Some(length) = memchr::memmem::find(&rest[1..], b"*/") else {
                    return Err(Lexer { text, at: 0, line: 1 }.invalid_at(start, "this comment never ends"));
                };
                let end = start + length + "/**/".len();
                result.to_mut()[start..end].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
                end
            }
            _ => start + 1,
        };
    }
    Ok(result)
}
