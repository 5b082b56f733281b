//! The input file, and messages that point into it.

use std::io::Read;
use std::path::Path;

use chainsel::{Error, ErrorKind, Module, Options};

/// How many characters of a long line are shown on each side of the caret.
const EXCERPT_RADIUS: usize = 100;

pub struct Input {
    pub name: String,
    text: Vec<u8>,
    /// Then the text is in no file, and the numbers of its lines would not help.
    is_bitcode: bool,
}

impl Input {
    pub fn read(path: &Path) -> Result<Input, String> {
        let name = if path == "-" { "<stdin>".to_owned() } else { path.display().to_string() };
        let mut text = Vec::new();
        let read =
            if path == "-" { std::io::stdin().read_to_end(&mut text).map(|_| text) } else { std::fs::read(path) };
        let text = read.map_err(|error| format!("chainsel: error: cannot read {name}: {error}"))?;
        let is_bitcode = chainsel::is_bitcode(&text);
        #[cfg(feature = "bitcode")]
        let text = match is_bitcode {
            true => chainsel::bitcode_to_text(&text).map_err(|error| format!("{name}: error: {error}"))?.into_bytes(),
            false => text,
        };
        Ok(Input { name, text, is_bitcode })
    }

    pub fn parse(&self, options: &Options) -> Result<Module, String> {
        Module::parse_with(&self.text, options).map_err(|error| self.advice().unwrap_or_else(|| self.error(&error)))
    }

    /// What to do with a file that is no IR text at all.
    fn advice(&self) -> Option<String> {
        let name = &self.name;
        let extension = Path::new(name).extension().and_then(|extension| extension.to_str());
        let (kind, command) = match (&self.text[..], extension) {
            _ if self.is_bitcode => return None,
            (_, Some("c" | "h" | "i")) => ("C source", "clang -O2 -S -emit-llvm"),
            (_, Some("cc" | "cpp" | "cxx")) => ("C++ source", "clang++ -O2 -S -emit-llvm"),
            (_, Some("rs")) => ("Rust source", "rustc -O --emit=llvm-ir"),
            ([0xff, 0xfe, ..] | [0xfe, 0xff, ..], _) => ("UTF-16", "iconv -f UTF-16 -t UTF-8"),
            (text, _) if text.starts_with(b"#include") => ("C source", "clang -O2 -S -emit-llvm -x c"),
            _ => return None,
        };
        let word = shlex::try_quote(name).ok()?;
        Some(format!(
            "{name}: error: this is {kind}, not LLVM IR text\nnote: to convert it, run: {command} {word} -o input.ll"
        ))
    }

    pub fn error(&self, error: &Error) -> String {
        let message = self.diagnostic("error", error);
        if error.kind() == ErrorKind::Internal { message + "\nnote: this is a bug in chainsel" } else { message }
    }

    pub fn diagnostic(&self, severity: &str, error: &Error) -> String {
        let text = self.text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.text);
        let line =
            error.line().and_then(|number| Some((number, text.split(|&byte| byte == b'\n').nth(number as usize - 1)?)));
        let message = printable(&error.to_string());
        let mut report = match line {
            None => format!("{}: {severity}: {message}", self.name),
            Some((number, line)) => {
                let line = String::from_utf8_lossy(line.trim_ascii_end());
                let indent = line.chars().take_while(|c| c.is_whitespace()).count();
                let before = error.column().map_or(indent, |column| column as usize - 1);
                let place = if self.is_bitcode { String::new() } else { format!(":{number}:{}", before + 1) };
                format!("{}{place}: {severity}: {message}\n{}", self.name, excerpt(&line, before))
            }
        };
        if let Some(position) = error.source_position() {
            report += &format!("\n{}: note: in the source, this is here", printable(&position.to_string()));
        }
        report
    }
}

/// Control characters in the input must not reach the terminal.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\t' && c != '\n', "\u{fffd}")
}

/// The line, and under it a caret after this many characters.
fn excerpt(line: &str, before: usize) -> String {
    let skipped = before.saturating_sub(EXCERPT_RADIUS);
    let shown: String = line.chars().skip(skipped).take(2 * EXCERPT_RADIUS).collect();
    let margin: String = shown.chars().take(before - skipped).map(|c| if c == '\t' { c } else { ' ' }).collect();
    format!("{}\n{margin}^", printable(&shown))
}
