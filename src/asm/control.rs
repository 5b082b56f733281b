//! The directives that decide which statements are assembled: conditions, repetitions and macros.
//!
//! An expansion is pushed back on the statements that are still to come, so nesting needs no recursion.

use std::rc::Rc;

use super::text::{Cursor, is_word_character, statements};
use super::{Assembler, Dialect, Outcome};
use crate::ir::hash::Map;
use crate::{Error, Result};

/// The most text that expansions may add in one pass, counting each statement as at least one byte, and how much more
/// for each statement that is written out.
const LEAST_EXPANSION_BYTES: usize = 1 << 22;
const EXPANSION_BYTES_PER_STATEMENT: usize = 1024;
/// A statement that is repeated as it stands is not copied, so it counts for this much less.
const UNCOPIED_DISCOUNT: usize = 16;

struct Macro {
    /// Each name, and its default.
    parameters: Vec<(String, String)>,
    /// Whether the last parameter takes all remaining arguments.
    variadic: bool,
    body: Vec<Rc<str>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Condition {
    Taking,
    /// No arm has been taken yet.
    Seeking,
    Done,
}

#[derive(Default)]
pub(super) struct Control {
    /// The last comes next.
    pending: Vec<Rc<str>>,
    conditions: Vec<Condition>,
    macros: Map<String, Rc<Macro>>,
    macros_run: usize,
    expanded_bytes: usize,
    max_expanded_bytes: usize,
    comment: &'static str,
}

fn arguments(text: &str) -> Vec<&str> {
    let parts: Vec<&str> =
        if text.contains(',') { text.split(',').collect() } else { text.split_whitespace().collect() };
    parts
        .into_iter()
        .map(|part| part.trim())
        .map(|part| part.strip_prefix('"').and_then(|inner| inner.strip_suffix('"')).unwrap_or(part))
        .collect()
}

/// The first word of a statement that is not a label.
fn keyword(statement: &str) -> &str {
    let mut cursor = Cursor::new(statement);
    while cursor.name_before(":").is_some() {}
    cursor.word()
}

impl Control {
    pub fn new(statements: &[Rc<str>], comment: &'static str) -> Control {
        let max_expanded_bytes = LEAST_EXPANSION_BYTES + EXPANSION_BYTES_PER_STATEMENT * statements.len();
        Control {
            pending: statements.iter().rev().cloned().collect(),
            max_expanded_bytes,
            comment,
            ..Control::default()
        }
    }

    pub fn next(&mut self) -> Result<Option<Rc<str>>> {
        if self.is_exhausted() {
            let limit = self.max_expanded_bytes >> 20;
            return Err(Error::limit(format!("assembly expands to more than {limit} MiB of statements")));
        }
        Ok(self.pending.pop())
    }

    fn is_exhausted(&self) -> bool {
        self.expanded_bytes > self.max_expanded_bytes
    }

    pub fn has_open_condition(&self) -> bool {
        !self.conditions.is_empty()
    }

    /// Whether the current statement is in no arm that is skipped. Conditions within such an arm are all `Done`.
    pub fn is_active(&self) -> bool {
        self.conditions.last().is_none_or(|&last| last == Condition::Taking)
    }

    /// Takes the statements up to the matching `close`.
    fn body(&mut self, open: &[&str], close: &str) -> Outcome<Vec<Rc<str>>> {
        let mut body = Vec::new();
        let mut depth = 1;
        loop {
            let statement = self.pending.pop().ok_or_else(|| format!("`{close}` is missing"))?;
            depth += i32::from(open.contains(&keyword(&statement))) - i32::from(keyword(&statement) == close);
            if depth == 0 {
                // Labels before the closing word belong to the body.
                body.extend(
                    statement.rfind(close).filter(|&labels| labels > 0).map(|labels| statement[..labels].into()),
                );
                return Ok(body);
            }
            body.push(statement);
        }
    }

    /// Makes a body come next, with `\name` replaced.
    fn expand(&mut self, body: &[Rc<str>], values: &[(&str, &str)]) {
        self.expanded_bytes += 1;
        for statement in body.iter().rev() {
            if !statement.contains('\\') {
                self.expanded_bytes += 1 + statement.len() / UNCOPIED_DISCOUNT;
                self.pending.push(statement.clone());
                continue;
            }
            let mut parts = statement.split('\\');
            let mut text = parts.next().unwrap_or_default().to_owned();
            for part in parts {
                let (name, rest) =
                    part.split_at(part.find(|character| !is_word_character(character)).unwrap_or(part.len()));
                match values.iter().find(|(known, _)| *known == name) {
                    _ if self.expanded_bytes + text.len() > self.max_expanded_bytes => break,
                    Some((_, value)) => text.extend([value, rest]),
                    // `\()` only ends a name, and `\@` counts the uses of macros.
                    None if part.starts_with("()") => text += &part[2..],
                    None if part.starts_with('@') => text.extend([&self.macros_run.to_string(), &part[1..]]),
                    None => text.extend(["\\", part]),
                }
            }
            self.expanded_bytes += 1 + text.len();
            // A value may have brought separators and comments with it.
            self.pending.extend(statements(&text, self.comment).into_iter().rev());
        }
    }

    fn define_macro(&mut self, mut cursor: Cursor) -> Outcome {
        let name = cursor.word().to_ascii_lowercase();
        let mut parameters = Vec::new();
        let mut variadic = false;
        for parameter in cursor.rest().split([',', ' ', '\t']).filter(|parameter| !parameter.is_empty()) {
            let (name, default) = parameter.split_once('=').unwrap_or((parameter, ""));
            let (name, qualifier) = name.split_once(':').unwrap_or((name, ""));
            parameters.push((name.to_owned(), default.to_owned()));
            variadic = qualifier == "vararg";
        }
        let body = self.body(&[".macro"], ".endm")?;
        self.macros.insert(name, Rc::new(Macro { parameters, variadic, body }));
        Ok(())
    }

    fn run_macro(&mut self, definition: &Macro, text: &str) -> Outcome {
        let mut values: Vec<(&str, &str)> =
            definition.parameters.iter().map(|(name, default)| (&**name, &**default)).collect();
        let mut given = arguments(text);
        let last = values.len().saturating_sub(1);
        let joined;
        if definition.variadic && last <= given.len() {
            joined = given.split_off(last).join(",");
            given.push(&joined);
        }
        for (position, argument) in given.into_iter().enumerate().filter(|(_, argument)| !argument.is_empty()) {
            let named = argument
                .split_once('=')
                .and_then(|(name, value)| Some((values.iter().position(|(known, _)| *known == name.trim())?, value)));
            let (position, value) = named.unwrap_or((position, argument));
            values.get_mut(position).ok_or("too many arguments")?.1 = value;
        }
        self.expand(&definition.body, &values);
        self.macros_run += 1;
        Ok(())
    }
}

impl<D: Dialect> Assembler<D> {
    /// Whether the statement is a condition, which this handles, or lies in an arm that is not taken.
    pub(super) fn skips(&mut self, mut cursor: Cursor) -> Outcome<bool> {
        let active = self.state.control.is_active();
        let conditions = &mut self.state.control.conditions;
        let test = match cursor.word() {
            word if word.starts_with(".if") => {
                conditions.push(if active { Condition::Seeking } else { Condition::Done });
                &word[3..]
            }
            ".endif" => return conditions.pop().map(|_| true).ok_or_else(|| "no `.if` comes before".into()),
            ".else" => "else",
            ".elseif" => "",
            _ => return Ok(!active),
        };
        let state = match conditions.last().copied().ok_or("no `.if` comes before")? {
            Condition::Seeking if self.holds(test, cursor)? => Condition::Taking,
            Condition::Seeking => Condition::Seeking,
            _ => Condition::Done,
        };
        self.state.control.conditions.pop();
        self.state.control.conditions.push(state);
        Ok(true)
    }

    /// `test` is what follows `.if` in the directive's name.
    fn holds(&mut self, test: &str, mut cursor: Cursor) -> Outcome<bool> {
        Ok(match test {
            "else" => true,
            "b" | "nb" => cursor.is_empty() == (test == "b"),
            "c" | "nc" | "eqs" | "nes" => {
                matches!(arguments(cursor.rest())[..], [first, second] if first == second) != test.starts_with('n')
            }
            "def" | "ndef" | "notdef" => self.is_name_defined(&cursor.name()?) == (test == "def"),
            "" | "ne" => self.constant(&mut cursor)? != 0,
            "eq" => self.constant(&mut cursor)? == 0,
            "lt" => self.constant(&mut cursor)? < 0,
            "le" => self.constant(&mut cursor)? <= 0,
            "gt" => self.constant(&mut cursor)? > 0,
            "ge" => self.constant(&mut cursor)? >= 0,
            _ => return Err("unknown condition".into()),
        })
    }

    /// Whether the statement is a repetition, or defines or uses a macro, all of which this handles.
    pub(super) fn expands(&mut self, mut cursor: Cursor) -> Outcome<bool> {
        const REPETITIONS: [&str; 4] = [".rept", ".rep", ".irp", ".irpc"];
        match cursor.word() {
            ".macro" => self.state.control.define_macro(cursor)?,
            ".purgem" => _ = self.state.control.macros.remove(&cursor.word().to_ascii_lowercase()),
            ".rept" | ".rep" => {
                let body = self.state.control.body(&REPETITIONS, ".endr")?;
                for _ in 0..self.constant(&mut cursor)? {
                    self.state.control.expand(&body, &[]);
                    if self.state.control.is_exhausted() {
                        break;
                    }
                }
            }
            word @ (".irp" | ".irpc") => {
                let body = self.state.control.body(&REPETITIONS, ".endr")?;
                let name = cursor.word();
                cursor.eat(",");
                let values =
                    if word == ".irp" { arguments(cursor.rest()) } else { cursor.rest().matches(|_| true).collect() };
                for value in values.into_iter().rev() {
                    if !self.state.control.is_exhausted() {
                        self.state.control.expand(&body, &[(name, value)]);
                    }
                }
            }
            _ if self.state.control.macros.is_empty() => return Ok(false),
            word => match self.state.control.macros.get(&word.to_ascii_lowercase()).cloned() {
                Some(definition) => self.state.control.run_macro(&definition, cursor.rest())?,
                None => return Ok(false),
            },
        }
        Ok(true)
    }
}
