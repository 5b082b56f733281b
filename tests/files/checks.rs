//! Expectations about what the compiler writes: `; x86-64 after combine @f: one "store", fires merge-stores`.

use std::collections::HashMap;
use std::process::Output;

use crate::common::{Target, succeeded};

/// Holds the compiler's output for each command line, since many lines ask about the same.
pub struct Checker<'a> {
    text: &'a str,
    flags: &'a [&'a str],
    outputs: HashMap<(&'a str, Vec<&'a str>), Output>,
}

impl<'a> Checker<'a> {
    pub fn new(text: &'a str, flags: &'a [&'a str]) -> Self {
        Checker { text, flags, outputs: HashMap::new() }
    }

    pub fn check(&mut self, head: &'a str, expectations: &str) -> Result<(), String> {
        let mut words = head.split_whitespace();
        let target = words.next().unwrap_or_default();
        let (mut args, mut function) = (self.flags.to_vec(), None);
        while let Some(word) = words.next() {
            match word {
                "after" => args.extend(["--emit=llvm", "--stop-after", words.next().ok_or("after which stage?")?]),
                _ if word.starts_with('@') => function = Some(&word[1..]),
                _ if word.starts_with('-') => args.push(word),
                _ => return Err(format!("`{word}` is no stage, function or flag")),
            }
        }
        for (start, default) in [("--emit", "--emit=asm"), ("-O", "-O2"), ("--stats", "--stats")] {
            if !args.iter().any(|arg| arg.starts_with(start)) {
                args.push(default);
            }
        }
        args.extend(["-o", "-"]);
        let output = self.outputs.entry((target, args));
        let output = output.or_insert_with_key(|(_, args)| Target(target).chainsel(args, self.text));
        let messages = String::from_utf8_lossy(&output.stderr);

        let expectations = split(expectations);
        let listing = if expectations.iter().any(|words| words.first() == Some(&"error")) {
            if output.status.code() != Some(1) {
                return Err(format!("expected an error, got {}\n{messages}", output.status));
            }
            String::new()
        } else {
            String::from_utf8_lossy(&succeeded(output.clone())?).into_owned()
        };
        let lines = lines_of(&listing, function)?;
        let places = |text: &str| (0..lines.len()).filter(|&at| matches(&lines[at], text)).collect::<Vec<_>>();
        let fired = |rule| messages.lines().any(|line| line.split_whitespace().any(|word| word == rule));
        for words in expectations {
            let holds = match words[..] {
                ["fires", rule] => fired(rule),
                ["never", rule] => !fired(rule),
                ["error" | "says", text] => messages.lines().any(|line| matches(line, text)),
                ["has", text] => !places(text).is_empty(),
                ["no", text] => places(text).is_empty(),
                ["one", text] => places(text).len() == 1,
                ["two", text] => places(text).len() == 2,
                [count, text] if let Ok(count) = count.parse() => places(text).len() == count,
                [first, "before", second] => {
                    places(first).last().zip(places(second).first()).is_some_and(|(a, b)| a < b)
                }
                _ => return Err(format!("{words:?} is no expectation")),
            };
            if !holds {
                return Err(format!("{words:?} does not hold for {head}:\n    {}\n{messages}", lines.join("\n    ")));
            }
        }
        Ok(())
    }
}

/// The words and quoted texts of each expectation. A text that holds double quotes goes between backticks.
fn split(mut line: &str) -> Vec<Vec<&str>> {
    let mut expectations = vec![Vec::new()];
    while let Some(first) = line.chars().next() {
        let word;
        (word, line) = match first {
            '"' | '`' => line[1..].split_once(first).unwrap_or((&line[1..], "")),
            ' ' | ',' => {
                expectations.extend((first == ',').then(Vec::new));
                line = &line[1..];
                continue;
            }
            _ => line.split_at(line.find([' ', ',']).unwrap_or(line.len())),
        };
        expectations.last_mut().expect("it starts with one").push(word);
    }
    expectations
}

/// The lines of the listing or of one function's body, with each run of blanks as one space.
fn lines_of(listing: &str, function: Option<&str>) -> Result<Vec<String>, String> {
    let lines = listing.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    let Some(name) = function else { return Ok(lines.collect()) };
    let (label, definition) = (format!("{name}:"), format!("@{name}("));
    let opens = |line: &String| {
        line.trim_start_matches(".L") == label || line.starts_with("define ") && line.contains(&definition)
    };
    let mut lines = lines.skip_while(|line| !opens(line));
    lines.next().ok_or_else(|| format!("the output has no `{name}`"))?;
    Ok(lines.take_while(|line| line != "}" && !line.starts_with(".size ")).collect())
}

/// Whether the line holds the text, in which `...` stands for anything.
fn matches(line: &str, text: &str) -> bool {
    text.split("...").try_fold(line, |rest, piece| Some(rest.split_once(piece)?.1)).is_some()
}
