//! Splits text into labels and statements, and deals with comments, conditions and repeats.

use super::scan::{Scanner, is_name_char, string_length};
use crate::{Error, Result};

/// The most statements that repeats may add to one text. The kernel takes a million instructions.
const MOST_STATEMENTS: usize = 1 << 20;

#[derive(Clone, Copy)]
pub(super) enum Statement<'a> {
    Label(&'a str),
    Other(&'a str),
}

pub(super) fn for_each(text: &str, mut visit: impl FnMut(Statement) -> Result<()>) -> Result<()> {
    let text = without_comments(text);
    let lines = split(&text, &[';', '\n']);
    // Whether each open `.if` holds, and for each open `.rept` its first line and the rounds left.
    let (mut conditions, mut repeats) = (Vec::new(), Vec::new());
    let mut next = 0;
    for _ in 0..lines.len() + MOST_STATEMENTS {
        let Some(mut line) = lines.get(next).map(|line| line.trim()) else {
            return match conditions.is_empty() {
                true => Ok(()),
                false => Err(Error::invalid("in assembly: an `.if` or `.rept` is not closed")),
            };
        };
        next += 1;
        let active = conditions.last() != Some(&false);
        while let Some((name, rest)) =
            line.split_once(':').filter(|(name, _)| name.trim_end().chars().all(is_name_char))
        {
            if active {
                visit(Statement::Label(name.trim_end()))?;
            }
            line = rest.trim_start();
        }
        let (word, rest) = first_word(line);
        let number = || Scanner::new(rest).number().map_err(|error| within(line, &error));
        let equal = || rest.split_once(',').is_some_and(|(a, b)| a.trim() == b.trim());
        match word {
            ".if" => conditions.push(active && number()? != 0),
            ".ifc" | ".ifnc" => conditions.push(active && equal() == (word == ".ifc")),
            ".rept" => {
                let rounds = if active { number()? } else { 0 };
                conditions.push(rounds > 0);
                repeats.push((next, rounds));
            }
            ".else" | ".endif" | ".endr" => {
                let held = conditions.pop().ok_or_else(|| within(line, &Error::invalid("nothing is open")))?;
                if word == ".else" {
                    conditions.push(!held && conditions.last() != Some(&false));
                } else if word == ".endr"
                    && let Some((first, rounds @ 2..)) = repeats.pop()
                {
                    conditions.push(true);
                    repeats.push((first, rounds - 1));
                    next = first;
                }
            }
            _ if line.is_empty() || !active => {}
            _ => visit(Statement::Other(line))?,
        }
    }
    Err(Error::limit(format!("assembly expands to more than {MOST_STATEMENTS} statements")))
}

pub(super) fn within(statement: &str, error: &Error) -> Error {
    Error::new(error.kind(), format!("in assembly `{statement}`: {error}"))
}

pub(super) fn first_word(statement: &str) -> (&str, &str) {
    statement.split_at(statement.find(|c| !is_name_char(c)).unwrap_or(statement.len()))
}

/// The first of these characters that is not in a string.
fn find(text: &str, wanted: &[char]) -> Option<usize> {
    let mut at = 0;
    loop {
        at += text[at..].find(|c| c == '"' || wanted.contains(&c))?;
        if !text[at..].starts_with('"') {
            return Some(at);
        }
        // A string that is not closed takes the rest of its line.
        at += string_length(&text[at..]).or_else(|| text[at..].find('\n'))?;
    }
}

/// The parts between the separators that are not in a string.
pub(super) fn split<'a>(mut text: &'a str, separators: &[char]) -> Vec<&'a str> {
    let mut parts = Vec::new();
    while let Some(at) = find(text, separators) {
        parts.push(&text[..at]);
        text = &text[at + 1..];
    }
    parts.push(text);
    parts
}

fn without_comments(mut text: &str) -> String {
    let mut kept = String::with_capacity(text.len());
    while let Some(at) = find(text, &['#', '/']) {
        let (before, rest) = text.split_at(at);
        kept.push_str(before);
        text = if let Some(comment) = rest.strip_prefix("/*") {
            kept.push(' ');
            comment.split_once("*/").map_or("", |(_, after)| after)
        } else if rest.starts_with('#') || rest.starts_with("//") {
            &rest[rest.find('\n').unwrap_or(rest.len())..]
        } else {
            kept.push('/');
            &rest[1..]
        };
    }
    kept + text
}
