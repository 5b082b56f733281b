//! Where a function's variables are, at each byte of its finished code.
//!
//! Three facts meet here. An instruction's point says where in the input it came from (`spans`). The input says which
//! value a variable has there, and whether its memory can be trusted (`flow`). And the final instructions say which
//! registers and spill slots hold that value (`holders`). If any of them is silent, the variable has no location.

mod flow;
mod holders;
mod spans;
mod words;

use std::sync::Arc;

pub(crate) use holders::mark;

use crate::ir::debug::{Expression, Fragment, Gives, Site, Tracker, Variable, Word};
use crate::ir::metadata::Node;
use crate::ir::{Function, Metadata};
use crate::machine::{Backend, Body, Code, DescribedCall, Description, Located, Whereabouts};
use crate::output::{Nesting, Sources};
use crate::{Context, Result};
use flow::{Budget, Memory, Track};
use spans::Span;
use words::{Here, Speller};

/// Typedefs and qualifiers that nest more deeply than this are taken to be a cycle.
const MAX_TYPE_DEPTH: usize = 64;

/// Gives the code its description, and its origins their plain locations back.
pub(crate) fn describe(
    function: &Function,
    body: &Body,
    backend: &dyn Backend,
    code: &mut Code,
    cx: &Context,
) -> Result<()> {
    let Some(tracker) = function.tracker.as_deref() else { return Ok(()) };
    code.origins.iter_mut().for_each(|(_, origin)| origin.debug = function.location(origin.debug));
    if code.subprogram().is_none() {
        return Ok(());
    }
    let steps = code.steps.take().unwrap_or_default();
    let spans = spans::of(function, tracker, body, &steps)?;
    let places = backend.argument_places(&function.signature);
    let held = holders::follow(function, body, &steps.blocks, &places);
    let mut locator = Locator {
        tracker,
        spans: &spans,
        speller: Speller {
            function,
            tracker,
            backend,
            frame: &code.frame,
            spill_offset: steps.spill_offset,
            places: &places,
            held: &held,
        },
        memory: Memory::new(function, tracker),
        budget: Budget::new(spans.len() + function.insts.len()),
        plain_home: Arc::new(Expression::plain(Gives::Address)),
    };
    let variables = locator.variables(&cx.module.metadata);
    let mut calls = locator.speller.calls(&spans);
    if steps.blocks.len() < body.order.len() {
        // A block that the emitter has folded into a branch may be a tail call. No other call ends at this offset.
        calls.push(DescribedCall { end: 1, callee: None, is_tail: true, arguments: Vec::new() });
    }
    if locator.budget.is_spent() {
        cx.note_spent("locating variables");
    }
    code.description = Some(Box::new(Description { variables, calls }));
    Ok(())
}

/// The bits of a variable, if its type says.
fn size_of<'a>(metadata: &'a Metadata, variable: &Node<'a>) -> Option<u32> {
    let first = metadata.follow(variable.field("type"));
    let types = std::iter::successors(first, |ty| metadata.follow(ty.field("baseType")));
    let sized =
        types.take(MAX_TYPE_DEPTH).find(|ty| ty.kind != b"DIDerivedType" || ty.field("size").int().is_some())?;
    // LLVM leaves out a size of 0, but also one that it does not know.
    let is_unknown = sized.field("tag").has("DW_TAG_array_type") || sized.field("flags").has("DIFlagFwdDecl");
    sized.field("size").int().or((!is_unknown).then_some(0))?.try_into().ok()
}

struct Locator<'a> {
    tracker: &'a Tracker,
    spans: &'a [Span],
    speller: Speller<'a>,
    memory: Memory<'a>,
    budget: Budget,
    plain_home: Arc<Expression>,
}

/// A variable, and what is known of it on the way through the input.
struct Subject<'a> {
    instance: usize,
    variable: &'a Variable,
    is_inlined: bool,
    size: Option<u32>,
    tracks: Vec<Track<'a>>,
}

impl<'a> Locator<'a> {
    fn variables(&mut self, metadata: &Metadata) -> Vec<Located> {
        let mut sources = Sources::new(metadata);
        let mut nesting = Nesting::default();
        // The spans in each scope and in those within it.
        let mut members: Vec<Vec<usize>> = Vec::new();
        for (index, span) in self.spans.iter().enumerate().filter(|(_, span)| !span.bytes.is_empty()) {
            let scope = sources.location(span.location).map_or(Nesting::ROOT, |at| nesting.enter(&mut sources, at));
            members.resize(nesting.scopes.len(), Vec::new());
            nesting.outwards(scope).for_each(|scope| members[scope].push(index));
        }
        let mut located = Vec::new();
        for (instance, data) in self.tracker.instances.iter().enumerate() {
            for (variable, &location) in data.input.variables.iter().zip(&data.locations) {
                let (Some(node), Some(at)) = (metadata.node(variable.node), sources.location(location)) else {
                    continue;
                };
                let scope = node.field("scope").id().and_then(|id| nesting.find(&mut sources, id, at.inlined_at));
                if let Some(spans) = scope.and_then(|scope| members.get(scope)) {
                    let subject = Subject {
                        instance,
                        variable,
                        is_inlined: at.inlined_at.is_some(),
                        size: size_of(metadata, &node),
                        tracks: Vec::new(),
                    };
                    let place = self.locate(subject, spans);
                    located.push(Located { node: variable.node, inlined_at: at.inlined_at, place });
                }
            }
        }
        located
    }

    fn site_in(&self, instance: usize, site: Site) -> Option<Site> {
        self.tracker.stack(site).find(|&(within, _)| within == instance).map(|(_, site)| site)
    }

    fn locate(&mut self, mut subject: Subject<'a>, spans: &[usize]) -> Whereabouts {
        let instance = &self.tracker.instances[subject.instance];
        let is_plain = !instance.input.is_optimized && instance.input.writes.is_empty();
        // A variable without bytes is anywhere.
        if subject.size == Some(0) && subject.variable.homes.iter().all(|home| home.expression == self.plain_home) {
            return Whereabouts::Fixed(vec![Word::Frame(0)]);
        }
        if is_plain
            && subject.variable.changes.is_empty()
            && let Some(words) = self.words_at(&subject, Here::ANYWHERE)
        {
            return Whereabouts::Fixed(words);
        }
        if !self.budget.take(spans.len()) {
            return Whereabouts::Ranges(Vec::new());
        }
        let points = spans.iter().flat_map(|&span| &self.spans[span].points);
        let sites = points.filter_map(|point| self.site_in(subject.instance, point.site));
        let asked = sites.fold((Site::MAX, 0), |(first, last), site| (first.min(site), last.max(site)));
        subject.tracks = Track::all(&instance.input, subject.variable, subject.size, asked, &mut self.budget);

        let mut ranges: Vec<(u32, u32, Vec<Word>)> = Vec::new();
        let mut has_gap = false;
        for &index in spans {
            let span = &self.spans[index];
            let here = |point| Here {
                span: Some(index as u32),
                has_frame: span.has_frame,
                point: Some(point),
                has_entry_values: !subject.is_inlined,
            };
            let mut answers = span.points.iter().map(|&point| self.words_at(&subject, here(point)));
            let agreed = answers.next().flatten().filter(|first| answers.all(|other| other.as_ref() == Some(first)));
            match (agreed, ranges.last_mut()) {
                (Some(words), Some((_, end, last))) if *end == span.bytes.start && *last == words => {
                    *end = span.bytes.end;
                }
                (Some(words), _) => ranges.push((span.bytes.start, span.bytes.end, words)),
                // A home in the frame needs no list just for the prologue.
                (None, _) => has_gap |= span.has_frame || subject.variable.homes.is_empty(),
            }
        }
        match &ranges[..] {
            [(.., first), rest @ ..] if !has_gap && rest.iter().all(|(.., other)| other == first) => {
                Whereabouts::Fixed(first.clone())
            }
            _ => Whereabouts::Ranges(ranges),
        }
    }

    /// Memory comes first, since a debugger can also write it and take its address.
    fn words_at(&mut self, subject: &Subject, here: Here) -> Option<Vec<Word>> {
        let site = match here.point {
            Some(point) => self.site_in(subject.instance, point.site)?,
            None => 0,
        };
        let first_name = self.tracker.instances[subject.instance].first_name;
        let homes = subject.variable.homes.iter().map(|home| (&home.expression.fragment, home));
        let values = subject.tracks.iter().flat_map(|track| track.at(site).map(move |value| (&track.fragment, value)));
        let mut pieces: Vec<(Fragment, Vec<Word>)> = Vec::new();
        for (fragment, binding) in homes.chain(values) {
            let fragment = fragment.start..fragment.end.min(subject.size.unwrap_or(u32::MAX));
            if fragment.is_empty() || pieces.iter().any(|(known, _)| crate::ir::debug::overlap(known, &fragment)) {
                continue;
            }
            let names = self.speller.names(binding, first_name, here);
            let is_stale = |&name| here.point.is_some_and(|at| self.memory.is_stale(name, at.site, &mut self.budget));
            if binding.expression.reads_memory() && names.iter().any(is_stale) {
                continue;
            }
            let bits = (fragment.end != u32::MAX).then_some(fragment.end - fragment.start);
            pieces
                .extend(self.speller.location(&binding.expression, &names, bits, here).map(|words| (fragment, words)));
        }
        words::join(pieces, subject.size)
    }
}
