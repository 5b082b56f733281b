//! The second pass: all bodies, one after another or side by side.
//!
//! Those of a large module are read side by side, and packed while they are still in the cache. They then share the
//! module, and cannot change it. The few that need to, and those that have an error, make us start again in turn.

use std::sync::atomic::{AtomicBool, Ordering};

use super::annex::Adopted;
use super::body::{self, Buffers};
use super::globals::Header;
use super::index::Index;
use super::lexer::Lexer;
use super::{Caches, Held, Reader, comments, optimized};
use crate::ir::hash::Set;
use crate::ir::{Function, Module, SymbolId, verify};
use crate::{OptLevel, Options, Result, threads};

/// Less text is not worth a thread.
const BYTES_PER_THREAD: usize = 1 << 18;

/// What a thread keeps from one body to the next.
pub(super) struct Worker {
    caches: Caches,
    pub buffers: Buffers,
    text: Vec<u8>,
}

impl Worker {
    pub fn new(caches: &Caches) -> Worker {
        Worker { caches: caches.clone(), buffers: Buffers::default(), text: Vec::new() }
    }
}

/// What the threads share, beside the module.
pub(super) struct Source<'a> {
    first_pass: &'a Reader<'a>,
    index: Option<&'a Index<'a>>,
}

fn labels_in(function: &Function) -> impl Iterator<Item = SymbolId> {
    function.blocks.items.iter().filter_map(|block| block.label)
}

impl<'a> Reader<'a> {
    /// Reads a body, and gives the verifier's verdict.
    fn body(
        &mut self,
        header: &Header<'a>,
        opening: Lexer<'a>,
        function: &mut Function,
        buffers: &mut Buffers,
    ) -> Result<Result<()>> {
        body::read(self, header, opening, function, buffers)?;
        let check = || verify::function(&self.module, function).map_err(|error| error.within(&self.module, function));
        let verdict = if buffers.screen.has_doubt { check() } else { Ok(()) };
        debug_assert!(verdict.is_err() || check().is_ok(), "the screen has missed a fault");
        Ok(verdict)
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
            let mut function = body::head(&reader.module, header);
            let verdict = reader.body(header, header.opening(), &mut function, &mut buffers)?;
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
        let source = Source::new(self, headers, index)?;
        let was_optimized = optimized::has_sign(&self.module, headers);
        // The passes over raw IR need all of it at once.
        let packs = was_optimized || matches!(options.level, OptLevel::None | OptLevel::Light);
        let has_failed = AtomicBool::new(false);
        let read = |worker: &mut Worker, header| {
            let mut function = Box::new(body::head(&self.module, header));
            if has_failed.load(Ordering::Relaxed) || source.read(&self.module, header, &mut function, worker).is_none()
            {
                has_failed.store(true, Ordering::Relaxed);
                return None;
            }
            optimized::recognize(&mut function, &self.module, was_optimized);
            let buffers = &mut worker.buffers;
            if packs {
                buffers.pack(&mut function, options.optimize());
            } else {
                buffers.move_out_of(&mut function);
            }
            Some((function, (!buffers.annex.is_empty()).then(|| Box::new(std::mem::take(&mut buffers.annex)))))
        };
        let threads = options.threads.min(self.text_length / BYTES_PER_THREAD);
        let read = threads::map(threads, headers.iter(), || Worker::new(&self.caches), read).ok()?;
        let read: Vec<_> = read.collect::<Option<_>>()?;
        let mut adopted = Adopted::default();
        let mut functions = Vec::with_capacity(headers.len());
        for (mut function, annex) in read {
            annex.into_iter().for_each(|annex| adopted.adopt(*annex, &mut function, &mut self.module));
            functions.push(*function);
        }
        self.module.functions = functions.into();
        Some(())
    }
}

impl<'a> Source<'a> {
    /// `None` if a body was cut out that is none, or if the address of a block is taken in a declaration.
    pub fn new(first_pass: &'a Reader<'a>, headers: &[Header], index: Option<&'a Index<'a>>) -> Option<Source<'a>> {
        let labels = &first_pass.names.labels;
        let cut_out = headers.iter().filter_map(|header| index?.find(header.opening())).count();
        let with_labels = headers.iter().filter(|header| labels.contains_key(&header.symbol())).count();
        let is_sound = cut_out == index.map_or(0, |index| index.bodies.len()) && with_labels == labels.len();
        is_sound.then_some(Source { first_pass, index })
    }

    /// Gives a head its body, verified, and leaves its annex with the worker.
    pub fn read(&self, module: &Module, header: &Header, function: &mut Function, worker: &mut Worker) -> Option<()> {
        let Worker { caches, buffers, text } = worker;
        let mut opening = header.opening();
        let piece = match self.index.and_then(|index| Some((index, index.find(opening)?))) {
            Some((index, range)) => Some(comments::blank_out(index.read(range, text).ok()?).ok()?),
            None => None,
        };
        if let Some(text) = &piece {
            opening = Lexer { text, at: 0, ..opening };
        }
        let mut reader = Reader {
            module: Held::Shared(module),
            names: Held::Shared(&self.first_pass.names),
            caches: std::mem::take(caches),
            ..*self.first_pass
        };
        let is_sound = matches!(reader.body(header, opening, function, buffers), Ok(Ok(())))
            && (piece.is_none() || reader.lex.at_end())
            && !reader.lacks_labels(function);
        *caches = reader.caches;
        is_sound.then_some(())
    }
}
