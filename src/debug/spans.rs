//! Cuts the finished code into the runs of bytes within which a debugger is told the same.
//!
//! A block has one span for whatever the emitter puts at its start, and two for each instruction: its first byte, and
//! the rest. A debugger sees the rest of a call from the callee, and of a sequence by stepping into it. By then the
//! instruction may have overwritten registers, or taken down the frame.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use crate::ir::debug::{Point, Tracker};
use crate::ir::{Arena, Callee, Function, MdId, Value};
use crate::machine::{Body, Inst, Label, Steps, row};
use crate::{Error, Result};

/// The most places of the input that one block may stand for, and still show variables.
const MAX_POINTS: usize = 8;

type Points = SmallVec<[Point; 1]>;

pub(super) struct Span {
    pub bytes: Range<u32>,
    /// The `DILocation`, or `MdId::NONE`.
    pub location: MdId,
    /// The places of the input that it stands for. Without one, nothing is known.
    pub points: Points,
    pub has_frame: bool,
    /// If it is the rest of a call: that, and whether the function ends with it.
    pub call: Option<(Value, bool)>,
}

/// The instructions that the emitter has noted a step for.
pub(super) fn emitted(body: &Body, label: Label) -> impl DoubleEndedIterator<Item = &Inst> {
    body.insts_of(label).iter().filter(|inst| inst.row != row::NOTHING)
}

/// An instruction's `Origin::debug`, if that leads to a location.
fn place_of(function: &Function, inst: &Inst) -> Option<MdId> {
    let debug = function[inst.blamed].origin.debug;
    function.location(debug).present().map(|_| debug)
}

/// For each block that was made after allocation, the points at which the blocks before it end. Such a block may be
/// the common end of several paths, and have the points of only one.
fn merged_points(function: &Function, tracker: &Tracker, body: &Body) -> Arena<Label, Option<Points>> {
    let mut merged = Arena::filled(body.blocks.len(), Some(Points::new()));
    if body.blocks.len() > body.holders.blocks {
        let cfg = body.cfg();
        for &label in cfg.order.iter().filter(|label| label.0 as usize >= body.holders.blocks) {
            let mut sources = cfg.incoming(label).iter().filter(|&&(from, _)| cfg.is_reachable(from));
            merged[label] = sources.try_fold(Points::new(), |mut points, &(from, _)| {
                points.push(tracker.point(function[body.terminator(from).blamed].origin.debug)?);
                points.extend(merged[from].clone()?);
                (points.len() <= MAX_POINTS).then_some(points)
            });
        }
    }
    merged
}

/// In the order of the code.
pub(super) fn of(function: &Function, tracker: &Tracker, body: &Body, steps: &Steps) -> Result<Vec<Span>> {
    let Steps { blocks, offsets: steps, .. } = steps;
    let expected = blocks.iter().map(|&label| 1 + emitted(body, label).count()).sum::<usize>() + 1;
    if steps.len() != expected {
        return Err(Error::internal("the emitter has not noted a step for each block and instruction"));
    }
    let mut steps = steps.windows(2).map(|pair| pair[0]..pair[1]);
    let mut step = || steps.next().expect("they have been counted");
    let merged = merged_points(function, tracker, body);
    let mut spans = Vec::with_capacity(2 * expected);
    for &label in blocks {
        let block = &body.blocks[label];
        let points_of = |debug: MdId| match tracker.point(debug).zip(merged[label].as_ref()) {
            Some((own, others)) => [own].into_iter().chain(others.iter().copied()).collect(),
            None => Points::new(),
        };
        // An instruction without a place goes on with the last one.
        let first = emitted(body, label).find_map(|inst| place_of(function, inst)).unwrap_or(MdId::NONE);
        let mut location = function.location(first);
        let mut points = points_of(first);
        let mut head = step();
        if label == Body::ENTRY {
            head.start = 0;
            location = MdId::NONE;
            points = smallvec![Point { location, site: tracker.entry.unwrap_or(0), renaming: None }];
        }
        let has_frame = block.has_frame && !block.opens_frame;
        spans.push(Span { bytes: head, location, points: points.clone(), has_frame, call: None });
        let mut insts = emitted(body, label).enumerate().peekable();
        while let Some((index, inst)) = insts.next() {
            // The function's first instruction only receives the arguments.
            if let Some(debug) = place_of(function, inst).filter(|_| (label, index) != (Body::ENTRY, 0)) {
                location = function.location(debug);
                points = points_of(debug);
            }
            let Range { start, end } = step();
            let leaves = insts.peek().is_none() && block.successors.is_empty();
            let is_single = inst.row <= row::RELOAD || body.row(inst).steps.len() == 1;
            let middle = if is_single { end } else { end.min(start + 1) };
            let call = function[inst.source].op.call().map(|call| &function.calls[call].callee);
            let is_call = matches!(call, Some(Callee::Pointer)) && inst.extra != Inst::NO_EXTRA && start < end;
            let call = (is_call && (label, index) != (Body::ENTRY, 0)).then_some((inst.source, leaves));
            let has_frame = block.has_frame;
            spans.push(Span { bytes: start..middle, location, points: points.clone(), has_frame, call: None });
            let has_frame = has_frame && !leaves;
            spans.push(Span { bytes: middle..end, location, points: points.clone(), has_frame, call });
        }
    }
    Ok(spans)
}
