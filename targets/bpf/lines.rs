//! The source line of each instruction number in a verifier's log.
//!
//! The kernel numbers the instructions of a program together with the functions that it reaches. libbpf appends each
//! of those when it first meets a reference to it, and goes on inside it before it goes on in the referrer.

use std::fmt::Write;

use super::insn::SLOT;
use super::sources::Sources;
use crate::ir::{Arena, Module, SymbolId};
use crate::machine::{Code, Referent};
use crate::output::Image;
use crate::{Options, Report};

pub(super) fn report(image: &Image, module: &Module, codes: &[Code], options: &Options, report: &mut Report) {
    let mut subprograms: Arena<SymbolId, Option<&Code>> = Arena::filled(module.symbols.len(), None);
    let is_program = |code: &&Code| module.symbols[code.symbol].section.as_deref().is_some_and(|name| name != ".text");
    codes.iter().filter(|code| !is_program(code)).for_each(|code| subprograms[code.symbol] = Some(code));
    let mut sources = Sources::new(&module.metadata, options);
    for program in codes.iter().filter(is_program) {
        let mut note = format!("instructions of `{}`:", module.symbols[program.symbol].display_name());
        let mut unseen = subprograms.clone();
        let mut work = Vec::new();
        let mut start = 0;
        let mut next = Some(program);
        while let Some(code) = next {
            let name = module.symbols[code.symbol].display_name();
            let slots = code.bytes.len() / SLOT;
            let lines = sources.lines(code);
            let ends = lines.iter().skip(1).map(|&(offset, _)| offset as usize / SLOT).chain([slots]);
            for (&(offset, line), end) in lines.iter().zip(ends) {
                let numbers = format!("{}-{}", start + offset as usize / SLOT, (start + end).saturating_sub(1));
                let _ = write!(note, "\n{numbers:>13}  {name}");
                if line.number != 0 {
                    let _ = write!(
                        note,
                        "  {}:{}:{}",
                        String::from_utf8_lossy(sources.path(line)),
                        line.number,
                        line.column
                    );
                }
            }
            start += slots;
            work.extend(code.relocations.iter().rev().filter_map(|relocation| match &relocation.to {
                Referent::Symbol(symbol) => Some(*symbol),
                Referent::Named(name) => image.find(name.as_bytes()).map(|entry| SymbolId(entry.0)),
                _ => None,
            }));
            next = std::iter::from_fn(|| work.pop()).find_map(|symbol| unseen.items.get_mut(symbol.0 as usize)?.take());
        }
        report.notes.push(note);
    }
}
