//! The syntax of LLVM's inline assembly. What a constraint's letters and an operand's modifier mean is the target's.

use super::Dialect;
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Direction {
    Output,
    Input,
    /// A block that the assembly may jump to.
    Exit,
    /// No operand, so the template's numbers do not count it.
    Clobber,
}

/// One item of a string such as `=&r,={ax},0,*m,!i,~{memory}`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Constraint<'a> {
    pub text: &'a str,
    pub direction: Direction,
    /// Whether the output is written before all inputs are read.
    pub early: bool,
    /// Whether the call passes the operand's address.
    pub indirect: bool,
    /// What follows the marks that say those things.
    pub codes: &'a str,
}

pub(crate) fn constraints(list: &str) -> impl Iterator<Item = Constraint<'_>> {
    list.split(',').filter(|text| !text.is_empty()).map(|text| {
        let codes = text.trim_start_matches(['=', '~', '!', '&', '*', '%']);
        let marks = &text[..text.len() - codes.len()];
        let direction = match marks.chars().next() {
            Some('=') => Direction::Output,
            Some('!') => Direction::Exit,
            Some('~') => Direction::Clobber,
            _ => Direction::Input,
        };
        // With several alternatives, the `&` may stand in any of them.
        Constraint { text, direction, early: text.contains('&'), indirect: marks.contains('*'), codes }
    })
}

/// Fills in a template: `$0`, `${1:k}`, `$$`, `${:uid}`, and `$(first$|second$)`, of which number `variant` is kept.
///
/// `print` is given an operand, its modifier and the rest of the template.
pub(crate) fn expand<D: Dialect, T>(
    template: &str,
    operands: &[T],
    uid: &str,
    variant: usize,
    mut print: impl FnMut(&T, Option<char>, &str) -> Result<String>,
) -> Result<String> {
    let mut text = String::new();
    let mut rest = template;
    let mut current_variant = None;
    loop {
        let plain = rest.find('$').unwrap_or(rest.len());
        let shown = current_variant.is_none_or(|current| current == variant);
        if shown {
            text += &rest[..plain];
        }
        let Some(after) = rest[plain..].strip_prefix('$') else { return Ok(text) };
        let length = match after.chars().next() {
            Some('{') => after.find('}').map_or(after.len(), |end| end + 1),
            Some('0'..='9') => after.bytes().take_while(u8::is_ascii_digit).count(),
            first => first.map_or(0, char::len_utf8),
        };
        let escape = &after[..length];
        rest = &after[length..];
        match escape {
            "(" => current_variant = Some(0),
            ")" if current_variant.is_some() => current_variant = None,
            "|" if current_variant.is_some() => current_variant = current_variant.map(|number| number + 1),
            _ if !shown => {}
            // Outside a choice, these stand for the characters that GCC writes a choice with.
            "$" | "|" => text += escape,
            ")" => text += "}",
            "{:uid}" => text += uid,
            "{:comment}" => text += D::COMMENT,
            "{:private}" => text += ".L",
            _ => {
                let inner = escape.strip_prefix('{').and_then(|inner| inner.strip_suffix('}')).unwrap_or(escape);
                let (number, modifier) = inner.split_once(':').unwrap_or((inner, ""));
                let Some(operand) = number.parse().ok().and_then(|number: usize| operands.get(number)) else {
                    return Err(Error::invalid(format!("inline assembly has no operand `${escape}`")));
                };
                text += &print(operand, modifier.chars().next(), rest)?;
            }
        }
    }
}
