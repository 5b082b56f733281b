//! The syntax that all tables share; `docs/tables.md` describes it.
//!
//! A file is a list of entries. Each starts a line, and goes on over the lines that are indented further. `for` blocks
//! repeat their lines with names replaced, before anything else is read.

use std::fmt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

#[derive(Clone, Debug)]
pub struct Position {
    pub file: Rc<str>,
    pub line: usize,
}

#[derive(Debug)]
pub struct Error {
    pub position: Position,
    pub message: String,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Position {
    pub fn fail<T>(&self, message: impl Into<String>) -> Result<T> {
        Err(Error { position: self.clone(), message: message.into() })
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.position, self.message)
    }
}

#[derive(Clone, PartialEq, Debug)]
pub enum Token {
    /// Letters, digits, `_`, `.`, and outside brackets `-`. It starts with a letter or `_`.
    Word(String),
    Number(i64),
    Text(String),
    Mark(&'static str),
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Token::Word(word) => write!(f, "`{word}`"),
            Token::Number(number) => write!(f, "`{number}`"),
            Token::Text(text) => write!(f, "{text:?}"),
            Token::Mark(mark) => write!(f, "`{mark}`"),
        }
    }
}

const MARKS: [&str; 32] = [
    "=>", "==", "!=", "<=", ">=", "<<", ">>", "&&", "||", "(", ")", "[", "]", "<", ">", "=", ":", ",", ";", "#", "@",
    "+", "-", "*", "/", "%", "&", "|", "^", "~", "!", "?",
];

/// Bounds on what a mistaken table can cost.
const MAX_LINES: usize = 200_000;
const MAX_DEPTH: usize = 64;

/// One entry, and a cursor over its tokens.
#[derive(Clone, Debug)]
pub struct Entry {
    pub position: Position,
    tokens: Vec<Token>,
    next: usize,
    depth: usize,
}

/// The `.tbl` files of a folder, by name.
pub fn files_in(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut files: Vec<_> = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<_>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "tbl"));
    files.sort();
    Ok(files)
}

/// The entries of all `.tbl` files in a folder.
pub fn read_folder(folder: &Path) -> Result<Vec<Entry>> {
    let unreadable = |path: &Path, error: std::io::Error| Error {
        position: Position { file: path.to_string_lossy().into(), line: 1 },
        message: error.to_string(),
    };
    let mut entries = Vec::new();
    for file in files_in(folder).map_err(|error| unreadable(folder, error))? {
        let text = std::fs::read_to_string(&file).map_err(|error| unreadable(&file, error))?;
        entries.extend(parse(&file.to_string_lossy(), &text)?);
    }
    Ok(entries)
}

pub fn parse(file: &str, text: &str) -> Result<Vec<Entry>> {
    let file: Rc<str> = file.into();
    let lines: Vec<_> = (1..)
        .zip(text.trim_start_matches('\u{feff}').lines())
        .map(|(line, text)| (Position { file: file.clone(), line }, text.split("//").next().unwrap_or("").to_owned()))
        .filter(|(_, text)| !text.trim().is_empty())
        .collect();
    let mut expanded = Vec::new();
    expand(&lines, 0, &mut expanded, &mut 0)?;

    let mut entries: Vec<Entry> = Vec::new();
    let mut entry_indent = usize::MAX;
    for (position, text) in expanded {
        let Some(text) = text else {
            entry_indent = usize::MAX;
            continue;
        };
        let indent = text.chars().map_while(|c| c.is_whitespace().then_some(if c == '\t' { 4 } else { 1 })).sum();
        let tokens = tokenize(&text, &position)?;
        match entries.last_mut() {
            Some(entry) if indent > entry_indent => entry.tokens.extend(tokens),
            _ => {
                entry_indent = indent;
                entries.push(Entry { position, tokens, next: 0, depth: 0 });
            }
        }
    }
    Ok(entries)
}

/// Unrolls `for A B in (a1 b1) (a2 b2) {` ... `}`. A line of `None` marks the edge of a block, which ends an entry.
fn expand(
    lines: &[(Position, String)],
    depth: usize,
    out: &mut Vec<(Position, Option<String>)>,
    steps: &mut usize,
) -> Result<()> {
    let is_head = |text: &str| text.trim_start().starts_with("for ");
    let mut at = 0;
    while let Some((position, text)) = lines.get(at) {
        at += 1;
        if !is_head(text) {
            out.push((position.clone(), Some(text.clone())));
            continue;
        }
        let mut head = text.trim().to_owned();
        while !head.ends_with('{') {
            let Some((_, more)) = lines.get(at) else { return position.fail("this `for` has no `{`") };
            head = format!("{head} {}", more.trim());
            at += 1;
        }
        let mut open = 1;
        let length = lines[at..].iter().position(|(_, text)| {
            open += i32::from(is_head(text)) - i32::from(text.trim() == "}");
            open == 0
        });
        let Some(length) = length else { return position.fail("this `for` has no `}`") };
        let Some((names, values)) = head["for".len()..head.len() - 1].split_once(" in ") else {
            return position.fail("expected `for NAMES in VALUES {`");
        };
        let names: Vec<_> = names.split_whitespace().collect();
        let rows: Vec<Vec<_>> = if names.len() == 1 {
            values.split_whitespace().map(|value| vec![value]).collect()
        } else {
            let groups = values.trim_end().split_terminator(')');
            groups.map(|group| group.trim_start().trim_start_matches('(').split_whitespace().collect()).collect()
        };
        for row in rows {
            if row.len() != names.len() {
                return position.fail(format!("({}) does not have {} values", row.join(" "), names.len()));
            }
            let body: Vec<_> =
                lines[at..at + length].iter().map(|(at, text)| (at.clone(), substitute(text, &names, &row))).collect();
            *steps += 1 + body.iter().map(|(_, text)| 1 + text.len() / 128).sum::<usize>();
            if *steps > MAX_LINES || depth > MAX_DEPTH {
                return position.fail(format!("`for` gives over {MAX_LINES} lines or nests over {MAX_DEPTH} deep"));
            }
            out.push((position.clone(), None));
            expand(&body, depth + 1, out, steps)?;
        }
        out.push((position.clone(), None));
        at += length + 1;
    }
    Ok(())
}

/// Replaces `$NAME` and `${NAME}`. A name is letters alone, and a value of `-` stands for nothing.
fn substitute(text: &str, names: &[&str], values: &[&str]) -> String {
    let mut pieces = text.split('$');
    let mut out = pieces.next().unwrap_or("").to_owned();
    for piece in pieces {
        let (name, rest) = match piece.strip_prefix('{').and_then(|inner| inner.split_once('}')) {
            Some(braced) => braced,
            None => piece.split_at(piece.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(piece.len())),
        };
        match names.iter().position(|&known| known == name) {
            Some(index) => out.extend([if values[index] == "-" { "" } else { values[index] }, rest]),
            // Braces keep an inner block's name apart from what is put behind it.
            None => out.extend(["${", name, "}", rest]),
        }
    }
    out
}

fn tokenize(mut text: &str, position: &Position) -> Result<Vec<Token>> {
    let mut tokens = Vec::new();
    let mut brackets = 0;
    while let Some(first) = text.trim_start().chars().next() {
        text = text.trim_start();
        let in_word = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '.' || (c == '-' && brackets == 0);
        let (word, rest) = text.split_at(text.find(|c| !in_word(c)).unwrap_or(text.len()));
        let token;
        (token, text) = if first.is_ascii_digit() {
            let digits = word.replace('_', "");
            let number = digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| u64::from_str_radix(hex, 16));
            let Ok(number) = number else { return position.fail(format!("`{word}` is no number")) };
            (Token::Number(number as i64), rest)
        } else if first.is_ascii_alphabetic() || first == '_' {
            (Token::Word(word.to_owned()), rest)
        } else if first == '"' {
            let Some((inner, rest)) = text[1..].split_once('"') else { return position.fail("this text has no end") };
            (Token::Text(inner.to_owned()), rest)
        } else if let Some(&mark) = MARKS.iter().find(|&mark| text.starts_with(mark)) {
            brackets += i32::from(mark == "[") - i32::from(mark == "]");
            (Token::Mark(mark), &text[mark.len()..])
        } else if first == '$' {
            return position.fail("no `for` gives a value to this `$` name");
        } else {
            return position.fail(format!("unexpected `{first}`"));
        };
        tokens.push(token);
    }
    Ok(tokens)
}

impl Entry {
    pub fn fail<T>(&self, message: impl Into<String>) -> Result<T> {
        self.position.fail(message)
    }

    pub fn expected<T>(&self, what: &str) -> Result<T> {
        let found = self.peek().map_or("the end of the entry".to_owned(), Token::to_string);
        self.fail(format!("expected {what}, found {found}"))
    }

    pub fn peek(&self) -> Option<&Token> {
        self.tokens.get(self.next)
    }

    pub fn at_end(&self) -> bool {
        self.peek().is_none()
    }

    /// Whether the next token is this word or mark.
    pub fn at(&self, text: &str) -> bool {
        match self.peek() {
            Some(Token::Word(word)) => word == text,
            Some(Token::Mark(mark)) => *mark == text,
            _ => false,
        }
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.at(text);
        self.next += usize::from(found);
        found
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { self.expected(&format!("`{text}`")) }
    }

    pub fn word(&mut self) -> Result<String> {
        let Some(Token::Word(word)) = self.peek().cloned() else { return self.expected("a name") };
        self.next += 1;
        Ok(word)
    }

    pub fn text(&mut self) -> Result<String> {
        let Some(Token::Text(text)) = self.peek().cloned() else { return self.expected("quoted text") };
        self.next += 1;
        Ok(text)
    }

    pub fn number(&mut self) -> Result<i64> {
        let negative = self.eat("-");
        let Some(&Token::Number(number)) = self.peek() else { return self.expected("a number") };
        self.next += 1;
        Ok(if negative { number.wrapping_neg() } else { number })
    }

    pub fn finish(&self) -> Result<()> {
        if self.at_end() { Ok(()) } else { self.expected("the end of the entry") }
    }

    /// Runs a parser one level deeper.
    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Entry) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return self.fail(format!("nested over {MAX_DEPTH} deep"));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }
}
impl std::error::Error for Error {}
