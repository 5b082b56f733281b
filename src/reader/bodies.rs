//! The second pass: all bodies, one after another or side by side.
//!
//! Those of a large module are read side by side, and packed while they are still in the cache. They then share the
//! module, and cannot change it. The few that need to, and those that have an error, make us start again in turn.

use std::sync::atomic::{AtomicBool, Ordering};

use super::annex::{Adopted, Annex};
use super::body::{self, Buffers};
use super::globals::Header;
use super::index::Index;
use super::lexer::Lexer;
use super::{Caches, Held, Reader, comments, optimized};
use crate::ir::hash::Set;
use crate::ir::{Function, SymbolId, verify};
use crate::{OptLevel, Options, Result, threads};

/// Less text is not worth a thread.
const BYTES_PER_THREAD: usize = 1 << 18;

/// What a thread keeps from one body to the next.
struct Worker {
    caches: Caches,
    buffers: Buffers,
    text: Vec<u8>,
}

/// What becomes of a body once it is read.
#[derive(Clone, Copy)]
struct Plan {
    module_was_optimized: bool,
    packs: bool,
    keeps_mentions: bool,
}

fn labels_in(function: &Function) -> impl Iterator<Item = SymbolId> {
    function.blocks.items.iter().filter_map(|block| block.label)
}

impl<'a> Reader<'a> {
    /// Reads a body, and gives the verifier's verdict too.
    fn body(
        &mut self,
        header: &Header<'a>,
        opening: Lexer<'a>,
        buffers: &mut Buffers,
    ) -> Result<(Function, Result<()>)> {
        let function = body::read(self, header, opening, buffers)?;
        let check = || verify::function(&self.module, &function).map_err(|error| error.within(&self.module, &function));
        let verdict = if buffers.screen.has_doubt { check() } else { Ok(()) };
        debug_assert!(verdict.is_err() || check().is_ok(), "the screen has missed a fault");
        Ok((function, verdict))
    }

    fn lacks_labels(&self, function: &Function) -> bool {
        self.names.labels.get(&function.symbol).is_some_and(|labels| labels_in(function).count() < labels.len())
    }

    /// Gives the verifier's first complaint, which counts only if nothing else is wrong with the text.
    pub(super) fn bodies_in_turn(&mut self, headers: &[Header<'a>]) -> Result<Result<()>> {
        let was_optimized = optimized::has_sign(&self.module, headers);
        let mut buffers = Buffers::default();
        let mut adopted = Adopted::default();
        let mut read = |reader: &mut Self, header: &Header<'a>| {
            let (mut function, verdict) = reader.body(header, header.opening(), &mut buffers)?;
            buffers.move_out_of(&mut function);
            optimized::recognize(&mut function, &reader.module, was_optimized);
            adopted.adopt(std::mem::take(&mut buffers.annex), &mut function, &mut reader.module);
            Ok((function, verdict))
        };
        let (mut functions, mut verdicts): (Vec<_>, Vec<_>) =
            headers.iter().map(|header| read(self, header)).collect::<Result<_>>()?;
        // A function may take the address of a block of an earlier one, which is then read again.
        for (index, header) in headers.iter().enumerate() {
            if self.lacks_labels(&functions[index]) {
                (functions[index], verdicts[index]) = read(self, header)?;
            }
        }
        if !self.names.labels.is_empty() {
            let placed: Set<SymbolId> = functions.iter().flat_map(labels_in).collect();
            let missing = self.names.labels.values().flatten().filter(|label| !placed.contains(&label.symbol));
            if let Some(label) = missing.min_by_key(|label| label.symbol) {
                let message = format!("that function has no block `%{}`", label.block);
                return Err(self.lex.invalid_at(label.mentioned_at, message));
            }
        }
        self.module.functions = functions.into();
        Ok(verdicts.into_iter().collect())
    }

    /// Changes nothing if it gives `None`.
    pub(super) fn bodies_side_by_side(
        &mut self,
        headers: &[Header<'a>],
        index: Option<&Index>,
        options: &Options,
    ) -> Option<()> {
        let cut_out = headers.iter().filter_map(|header| index?.find(header.opening())).count();
        let with_labels = headers.iter().filter(|header| self.names.labels.contains_key(&header.symbol())).count();
        if cut_out != index.map_or(0, |index| index.bodies.len()) || with_labels != self.names.labels.len() {
            return None;
        }
        let module_was_optimized = optimized::has_sign(&self.module, headers);
        let looks_across_calls = !matches!(options.level, OptLevel::None | OptLevel::Light);
        // The passes over raw IR need all of it at once.
        let packs = module_was_optimized || !looks_across_calls;
        let plan = Plan { module_was_optimized, packs, keeps_mentions: options.optimize() };
        let has_failed = AtomicBool::new(false);
        let new_worker = || Worker { caches: self.caches.clone(), buffers: Buffers::default(), text: Vec::new() };
        let read = |worker: &mut Worker, header| {
            let read =
                if has_failed.load(Ordering::Relaxed) { None } else { self.body_apart(header, index, plan, worker) };
            read.or_else(|| {
                has_failed.store(true, Ordering::Relaxed);
                None
            })
        };
        let threads = options.threads.min(self.text_length / BYTES_PER_THREAD);
        let read: Vec<_> = threads::map(threads, headers.iter(), new_worker, read).ok()?.collect::<Option<_>>()?;
        let mut adopted = Adopted::default();
        let mut functions = Vec::with_capacity(headers.len());
        for (mut function, annex) in read {
            annex.into_iter().for_each(|annex| adopted.adopt(*annex, &mut function, &mut self.module));
            functions.push(*function);
        }
        self.module.functions = functions.into();
        Some(())
    }

    fn body_apart(
        &self,
        header: &Header<'a>,
        index: Option<&Index>,
        plan: Plan,
        worker: &mut Worker,
    ) -> Option<(Box<Function>, Option<Box<Annex>>)> {
        let Worker { caches, buffers, text } = worker;
        let mut opening = header.opening();
        let piece = match index.and_then(|index| Some((index, index.find(opening)?))) {
            Some((index, range)) => Some(comments::blank_out(index.read(range, text).ok()?).ok()?),
            None => None,
        };
        if let Some(text) = &piece {
            opening = Lexer { text, at: 0, ..opening };
        }
        let mut reader = Reader {
            module: Held::Shared(&self.module),
            names: Held::Shared(&self.names),
            caches: std::mem::take(caches),
            ..*self
        };
        let read = reader.body(header, opening, buffers);
        let is_whole = piece.is_none() || reader.lex.at_end();
        *caches = reader.caches;
        let (mut function, verdict) = read.ok()?;
        if verdict.is_err() || !is_whole || self.lacks_labels(&function) {
            return None;
        }
        optimized::recognize(&mut function, &self.module, plan.module_was_optimized);
        if plan.packs {
            buffers.pack(&mut function, plan.keeps_mentions);
        } else {
            buffers.move_out_of(&mut function);
        }
        let annex = (!buffers.annex.is_empty()).then(|| Box::new(std::mem::take(&mut buffers.annex)));
        Some((Box::new(function), annex))
    }
}
