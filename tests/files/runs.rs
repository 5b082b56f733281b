//! Calls with their results: `; run: @pack(0x11, 0x22) -> 0x2211`.
//!
//! Each becomes a function that makes the call and stores its result. The expected value is stored likewise, by a
//! second program that only the interpreter runs, and the bytes are compared.

use std::fmt::Write;

use crate::LEVELS;
use crate::common::{Program, Target};

const RESULT_BYTES: usize = 256;
const NOT_PART_OF_A_CALL: &str = "internal private weak weak_odr linkonce linkonce_odr external available_externally \
                                  dso_local dso_preemptable default hidden protected";

pub struct Runs {
    lines: Vec<String>,
    actual: Program,
    expected: Program,
}

impl Runs {
    pub fn new(text: &str, lines: &[(usize, &str)]) -> Result<Runs, String> {
        let types: String = text.lines().filter(|line| line.contains(" = type ")).flat_map(|it| [it, "\n"]).collect();
        let (mut actual, mut expected) = (text.to_owned(), types);
        for &(number, line) in lines {
            let (call, result) = bodies(text, line).ok_or_else(|| format!("line {number}: cannot make this call"))?;
            for (text, body) in [(&mut actual, call), (&mut expected, result)] {
                write!(text, "\ndefine void @run.{number}(ptr %to) {{\n{body}\nret void\n}}\n").unwrap();
            }
        }
        let calls = || lines.iter().map(|(number, _)| (format!("run.{number}"), vec![0; RESULT_BYTES])).collect();
        Ok(Runs {
            lines: lines.iter().map(|(number, line)| format!("line {number}: {line}")).collect(),
            actual: Program { text: actual, calls: calls() },
            expected: Program { text: expected, calls: calls() },
        })
    }

    pub fn check_on(&self, targets: &[Target], interpreted: bool, flags: &[&str]) -> Result<(), String> {
        for &target in if targets.is_empty() { &[Target("x86-64")] } else { targets } {
            let expected = self.expected.interpret(target).map_err(|error| format!("an expected value: {error}"))?;
            let check = |actual: &[Vec<u8>]| self.compare(actual, &expected);
            if interpreted {
                let actual = self.actual.interpret(target).map_err(|error| error.to_string());
                actual.and_then(|actual| check(&actual)).map_err(|error| format!("interpreted as read: {error}"))?;
                self.actual.check_stages(target, "-O2", check).map_err(|error| format!("{}: {error}", target.0))?;
            }
            for level in LEVELS.into_iter().filter(|_| !targets.is_empty() && target.runs_here()) {
                let actual = self.actual.execute(target, &[&[level], flags].concat());
                actual.and_then(|actual| check(&actual)).map_err(|error| format!("{} {level}: {error}", target.0))?;
            }
        }
        Ok(())
    }

    fn compare(&self, actual: &[Vec<u8>], expected: &[Vec<u8>]) -> Result<(), String> {
        let hex = |bytes: &[u8]| {
            let digits: String = bytes.iter().rev().map(|byte| format!("{byte:02x}")).collect();
            format!("0x{:0>1}", digits.trim_start_matches('0'))
        };
        let wrong = self.lines.iter().zip(actual).zip(expected).filter(|((_, actual), expected)| actual != expected);
        let complaints: String =
            wrong.map(|((line, a), b)| format!("\n{line}: got {}, not {}", hex(a), hex(b))).collect();
        if complaints.is_empty() { Ok(()) } else { Err(complaints) }
    }
}

/// The code that stores the call's result, and the code that stores the expected one.
fn bodies(text: &str, line: &str) -> Option<(String, String)> {
    let (call, expected) = line.split_once("->").map_or((line, None), |(call, value)| (call, Some(value.trim())));
    let (name, args) = call.trim().split_once('(')?;
    let mut definitions = text.lines().filter_map(|line| line.strip_prefix("define "));
    let (before, params) = definitions.find_map(|line| line.split_once(&format!("{name}(")))?;
    let (params, args) = (items(params, ','), items(args, ','));
    if params.len() != args.len() {
        return None;
    }
    let typed = params.iter().zip(args).map(|(param, arg)| {
        let mut words = items(param, ' ');
        words.truncate(words.len() - usize::from(words.len() > 1 && words[words.len() - 1].starts_with('%')));
        format!("{} {}", words.join(" "), constant(words[0], arg))
    });
    let mut result = items(before, ' ');
    result.retain(|word| !NOT_PART_OF_A_CALL.split_whitespace().any(|known| known == *word));
    let call = format!("call {} {name}({}) noinline", result.join(" "), typed.collect::<Vec<_>>().join(", "));
    let ty = result.last()?;
    Some(match expected {
        None => (call, String::new()),
        Some("nan") => (
            format!("%r = {call}\n%nan = fcmp uno {ty} %r, %r\nstore i1 %nan, ptr %to"),
            "store i1 true, ptr %to".into(),
        ),
        Some(value) => (
            format!("%r = {call}\nstore {ty} %r, ptr %to, align 8"),
            format!("store {ty} {}, ptr %to, align 8", constant(ty, value)),
        ),
    })
}

/// LLVM's spelling of a value.
fn constant(ty: &str, value: &str) -> String {
    if value.starts_with(['<', '[', '{']) && ty.starts_with(['<', '[', '{']) {
        let (open, close) = (&ty[..1], &ty[ty.len() - 1..]);
        let types = items(&ty[1..], ',').into_iter().map(|ty| match ty.split_once(" x ") {
            Some((_, element)) if open != "{" => element,
            _ => ty,
        });
        let typed = types
            .cycle()
            .zip(items(&value[1..], ','))
            .map(|(ty, item)| format!("{ty} {}", constant(ty, item.strip_prefix(ty).unwrap_or(item).trim_start())));
        return format!("{open}{}{close}", typed.collect::<Vec<_>>().join(", "));
    }
    match (ty, value.parse::<f64>()) {
        ("double", Ok(number)) => format!("0x{:016X}", number.to_bits()),
        ("float", Ok(number)) => format!("0x{:016X}", f64::from(number as f32).to_bits()),
        _ if let (true, Some(digits)) = (ty.starts_with('i'), value.strip_prefix("0x")) => {
            num_bigint::BigUint::parse_bytes(digits.as_bytes(), 16).map_or(value.to_owned(), |it| it.to_string())
        }
        _ => value.to_owned(),
    }
}

/// Splits at the separators that no bracket encloses, and stops at a bracket that closes what the text did not open.
fn items(text: &str, separator: char) -> Vec<&str> {
    let (mut items, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, c) in text.char_indices().chain([(text.len(), ')')]) {
        depth += i32::from("([{<".contains(c)) - i32::from(")]}>".contains(c));
        if depth < 0 || depth == 0 && c == separator {
            items.extend(Some(text[start..at].trim()).filter(|item| !item.is_empty()));
            start = at + 1;
        }
        if depth < 0 {
            break;
        }
    }
    items
}
