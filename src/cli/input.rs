//! The input files, and messages that point into them.
//!
//! A module's text takes more memory than its functions, and is needed again only if there is something to
//! say. So it is not kept where it can be had again: from its file, or from bitcode.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use chainsel::{Error, ErrorKind, Linker, Module, Options, Output};
use rayon::prelude::*;

use crate::args::Names;
use crate::files::{self, File};

/// How many characters of a long line are shown on each side of the caret.
const EXCERPT_RADIUS: usize = 100;
const TEXT_PER_BITCODE: usize = 5;

/// All that becomes one module.
pub struct Input {
    sources: Vec<Source>,
    /// If there are any, all other definitions become internal.
    pub exports: Option<Names>,
}

/// A file or an archive's member.
pub struct Source {
    name: String,
    /// Text or bitcode. `None` if they are left to `file`.
    bytes: Option<Vec<u8>>,
    /// The regular file that holds just those bytes, and when that was written.
    file: Option<(PathBuf, SystemTime)>,
    /// The text for messages, once one has needed it.
    recovered: OnceLock<Option<Vec<u8>>>,
    /// Then the text is in no file, and the numbers of its lines would not help.
    is_bitcode: bool,
    is_on_demand: bool,
}

impl Input {
    /// Members of archives are linked only where they are needed, if `on_demand`.
    pub fn read(paths: &[PathBuf], on_demand: bool) -> Result<Input, String> {
        let mut sources = Vec::new();
        for path in paths {
            let stamp = last_written(path).map(|time| (path.clone(), time));
            if paths.len() == 1 && stamp.is_some() && files::holds_text(path) {
                let name = path.display().to_string();
                sources.push(Source { bytes: None, file: stamp, ..Source::new(name, Vec::new(), false) });
                continue;
            }
            let file = File::read(path)?;
            if !file.is_container() {
                sources.push(Source { file: stamp, ..Source::new(file.name, file.bytes, false) });
                continue;
            }
            for part in file.parts()? {
                sources.extend(part.ir()?.map(|ir| Source::new(part.name, ir, on_demand && part.is_member)));
            }
        }
        Ok(Input::new(sources))
    }

    pub fn new(sources: Vec<Source>) -> Input {
        Input { sources, exports: None }
    }

    /// About how many bytes it has as text.
    pub fn weight(&self) -> usize {
        let of_source = |source: &Source| match (&source.bytes, &source.file) {
            (Some(bytes), _) => bytes.len() * if source.is_bitcode { TEXT_PER_BITCODE } else { 1 },
            (None, file) => file.as_ref().and_then(|(path, _)| path.metadata().ok()).map_or(0, |it| it.len() as usize),
        };
        self.sources.iter().map(of_source).sum()
    }

    /// What a message about all of it starts with.
    #[cfg(feature = "jit")]
    pub fn name(&self) -> &str {
        if let [only] = &self.sources[..] { &only.name } else { "chainsel" }
    }

    pub fn parse(&self, options: &Options) -> Result<Module, String> {
        let mut linker = Linker::new();
        let linked = match (&self.sources[..], &self.exports) {
            ([only], None) => return only.parse(options),
            (_, None) => self.fill(linker, options)?.finish(),
            (_, Some(exports)) => {
                exports.iter().for_each(|name| linker.require(name));
                self.fill(linker, options)?.finish_exporting(|name| exports.contains(name))
            }
        };
        linked.map_err(|error| self.error(&error))
    }

    /// The object, if the input is one that is best left in its file until then.
    pub fn compile_file(&self, options: &Options) -> Option<Result<Output<Vec<u8>>, String>> {
        let ([only @ Source { bytes: None, .. }], None) = (&self.sources[..], &self.exports) else { return None };
        Some(only.with_file(|file| chainsel::compile_file(file, options)))
    }

    /// Reads each source, and adds it to the linker.
    pub fn fill(&self, mut linker: Linker, options: &Options) -> Result<Linker, String> {
        let options = &options.clone().threads(1);
        let modules: Vec<_> = self.sources.par_iter().map(|source| source.parse(options)).collect();
        for (source, module) in self.sources.iter().zip(modules) {
            let add = if source.is_on_demand { Linker::add_on_demand } else { Linker::add };
            add(&mut linker, &source.name, module?);
        }
        Ok(linker)
    }

    /// Frees what can be read again, once it has been parsed.
    pub fn release(&mut self) {
        self.sources.iter_mut().filter(|source| source.file.is_some()).for_each(|source| source.bytes = None);
    }

    pub fn error(&self, error: &Error) -> String {
        with_blame(self.diagnostic("error", error), error)
    }

    pub fn diagnostic(&self, severity: &str, error: &Error) -> String {
        match (&self.sources[..], error.input()) {
            ([only], _) => only.diagnostic(severity, error),
            (sources, Some(index)) => sources[index].diagnostic(severity, error),
            _ => format!("chainsel: {severity}: {}", printable(&error.to_string())),
        }
    }
}

fn last_written(path: &Path) -> Option<SystemTime> {
    let metadata = path.metadata().ok()?;
    if path != "-" && metadata.is_file() { metadata.modified().ok() } else { None }
}

fn with_blame(message: String, error: &Error) -> String {
    if error.kind() == ErrorKind::Internal { message + "\nnote: this is a bug in chainsel" } else { message }
}

impl Source {
    pub fn new(name: String, bytes: Vec<u8>, is_on_demand: bool) -> Source {
        let is_bitcode = chainsel::is_bitcode(&bytes);
        Source { name, bytes: Some(bytes), file: None, recovered: OnceLock::new(), is_bitcode, is_on_demand }
    }

    fn failure(&self, text: &[u8], error: &Error) -> String {
        let advice = if error.function().is_none() { self.advice(text) } else { None };
        advice.unwrap_or_else(|| with_blame(self.diagnostic("error", error), error))
    }

    fn with_file<T>(&self, read: impl FnOnce(std::fs::File) -> chainsel::Result<T>) -> Result<T, String> {
        let (path, _) = self.file.as_ref().expect("an input is in memory or in a file");
        let file = std::fs::File::open(path).map_err(|error| files::unreadable(&self.name, &error))?;
        read(file).map_err(|error| self.failure(self.line(1).unwrap_or_default(), &error))
    }

    fn parse(&self, options: &Options) -> Result<Module, String> {
        let Some(bytes) = &self.bytes else { return self.with_file(|file| Module::parse_file(file, options)) };
        let decoded = self.is_bitcode.then(|| chainsel::bitcode_to_text(bytes)).transpose();
        let decoded = decoded.map_err(|error| format!("{}: error: {error}", self.name))?;
        let text = decoded.as_ref().map_or(&bytes[..], String::as_bytes);
        Module::parse_with(text, options).map_err(|error| self.failure(text, &error))
    }

    /// The text that was parsed, unless its file has changed since.
    fn recover(&self) -> Option<Vec<u8>> {
        let bytes = self.bytes.clone().or_else(|| {
            let (path, time) = self.file.as_ref()?;
            if last_written(path)? == *time { std::fs::read(path).ok() } else { None }
        })?;
        if self.is_bitcode { chainsel::bitcode_to_text(&bytes).ok().map(String::into_bytes) } else { Some(bytes) }
    }

    fn line(&self, number: u32) -> Option<&[u8]> {
        let text = match &self.bytes {
            Some(text) if !self.is_bitcode => text,
            _ => self.recovered.get_or_init(|| self.recover()).as_ref()?,
        };
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        text.split(|&byte| byte == b'\n').nth(number as usize - 1)
    }

    /// What to do with a file that is no IR text at all.
    fn advice(&self, text: &[u8]) -> Option<String> {
        let name = &self.name;
        let extension = Path::new(name).extension().and_then(|extension| extension.to_str());
        let (kind, command) = match (text, extension) {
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

    fn diagnostic(&self, severity: &str, error: &Error) -> String {
        let line = error.line().map(|number| (number, self.line(number)));
        let message = printable(&error.to_string());
        let mut report = match line {
            Some((number, None)) if !self.is_bitcode => format!("{}:{number}: {severity}: {message}", self.name),
            None | Some((_, None)) => format!("{}: {severity}: {message}", self.name),
            Some((number, Some(line))) => {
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
