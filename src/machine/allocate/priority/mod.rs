//! Register allocation by priority, with live ranges split along the control flow.
//!
//! Values that a move would connect, and that are never live together, are coalesced into a *bundle*. A bundle's live
//! range is split into *intervals*, each of which gets one register; wherever it has none, the bundle is spilled to its
//! stack slot, or is a constant that is rematerialized. An interval's *weight* is what spilling it would cost, for each
//! unit of its length. Intervals that cross blocks choose first, the heaviest first. The rest then fill the holes in
//! program order, and may evict lighter ones. What finds no register is split.
//!
//! Each block has a header before its instructions, which defines its parameters. The header or instruction with
//! *index* `i` reads at *point* `2i` and writes at `2i + 1`. Moves go in the *gap* before an index and run in
//! parallel. An operand that must be in a certain register, or in its result's, is copied there in the gap, so no
//! interval is ever constrained. The classes of registers are allocated one after the other.
//!
//! ```text
//!   index    4                    5
//!   point  | 8: reads  9: writes | 10: reads  11: writes |
//!          ^ gap 4               ^ gap 5
//! ```
//!
//! All this takes time for each block that a value is live in, which is quadratic where thousands of values cross
//! thousands of blocks. Once a budget for that is spent, a value that lives far beyond its uses *stays on the stack*:
//! nobody asks where it is live, and each of its operands borrows a register.

/// Logs a decision. `--trace allocate` prints these.
macro_rules! trace {
    ($($message:tt)*) => { log::trace!(target: $crate::machine::allocate::priority::LOG_TARGET, $($message)*) };
}

mod assign;
mod bundles;
mod live;
mod moves;
mod occupancy;
mod rewrite;
mod split;
mod stores;

use smallvec::SmallVec;

use super::{Kind, NONE, Point, Segment, check, operands, parallel, spills};
use crate::machine::{Backend, Body, Class, Inst, Label, MachineBlock, Reg, RegSet, Registers};
use crate::{Context, Result};

const LOG_TARGET: &str = "chainsel::allocate";

/// Sorted and disjoint. Two that touch hold different values, or nothing is between them.
type Segments = SmallVec<[Segment; 2]>;

fn are_in_order(segments: &[Segment]) -> bool {
    segments.iter().all(|segment| segment.from < segment.to) && segments.is_sorted_by(|a, b| a.to <= b.from)
}

/// The segment that holds the point.
fn segment_at(segments: &[Segment], point: Point) -> Option<usize> {
    let at = segments.partition_point(|segment| segment.to <= point);
    segments.get(at).is_some_and(|segment| segment.from <= point).then_some(at)
}

/// Whether a mask of one class's registers has the register with this number.
fn has(mask: u32, reg: u8) -> bool {
    mask >> reg & 1 != 0
}

fn members(mut mask: u32) -> impl Iterator<Item = u8> {
    std::iter::from_fn(move || {
        let number = (mask != 0).then(|| mask.trailing_zeros() as u8)?;
        mask &= mask - 1;
        Some(number)
    })
}

/// One operand. They are listed in program order, and those of an instruction in the order of their fields.
#[derive(Clone, Copy, Debug)]
struct Use {
    index: u32,
    /// The virtual register; once bundles are formed, the first of its bundle.
    bundle: u32,
    /// For `ReadTied` and a tied result, the other one's use; for `Argument`, the parameter's.
    partner: u32,
    kind: Kind,
    /// The fixed register, or the one borrowed for this operand alone.
    reg: Option<u8>,
    field: operands::Field,
}

impl Use {
    /// The points at which the operand needs, or would like, its value in a register.
    fn window(&self) -> Segment {
        let at = 2 * self.index;
        let (from, to) = match self.kind {
            Kind::Read | Kind::ReadAnywhere | Kind::Argument => (at, at + 1),
            Kind::ReadLate | Kind::WriteEarly => (at, at + 2),
            Kind::ReadFixed | Kind::ReadTied => (at - 1, at),
            Kind::Write | Kind::Param => (at + 1, at + 2),
            Kind::WriteFixed => (at + 2, at + 3),
        };
        Segment { from, to }
    }

    fn is_write(&self) -> bool {
        self.kind.is_write()
    }

    fn is_tied_result(&self) -> bool {
        self.kind == Kind::WriteEarly && self.partner != NONE
    }

    fn needs_register(&self) -> bool {
        matches!(self.kind, Kind::Read | Kind::ReadLate | Kind::Write | Kind::WriteEarly)
    }
}

/// A part of a bundle's life that is in one register.
#[derive(Clone, Copy, Debug)]
struct Assignment {
    from: Point,
    to: Point,
    reg: u8,
}

#[derive(Clone, Default, Debug)]
struct Bundle {
    segments: Segments,
    /// Its range of `Allocator::uses_by_bundle`.
    first_use: u32,
    end_use: u32,
    bytes: u8,
    /// A bit for each register that one of its instructions cannot name.
    barred: u32,
    /// The instruction that rematerializes it, if it is a constant.
    remat: Option<u32>,
    /// The register that a part of it was last given.
    last_reg: Option<u8>,
    /// Whether it is not simply in `last_reg` all its life. Then `assignments` says where it is.
    is_split: bool,
    assignments: Vec<Assignment>,
    /// Whether it is split, and will never have an assignment. Its one segment runs to the end of the function.
    stays_on_stack: bool,
}

/// Where the blocks lie among the indices.
#[derive(Default)]
struct Numbering {
    /// The index of each block's header, and then the number of indices.
    headers: Vec<u32>,
    block_at: Vec<u32>,
    frequencies: Vec<f32>,
    /// Each edge into a block, with its frequency; `incoming_starts` divides them.
    incoming: Vec<(u32, f32)>,
    incoming_starts: Vec<u32>,
}

impl Numbering {
    fn fill(&mut self, body: &Body) {
        self.headers.clear();
        self.block_at.clear();
        self.frequencies.clear();
        self.incoming_starts.clear();
        self.incoming_starts.resize(body.blocks.len() + 1, 0);
        for (label, block) in body.blocks.iter() {
            self.headers.push(self.block_at.len() as u32);
            self.block_at.extend(std::iter::repeat_n(label.0, block.range().len() + 1));
            self.frequencies.push(block.frequency);
            block.successors.iter().for_each(|edge| self.incoming_starts[edge.to.0 as usize] += 1);
        }
        self.headers.push(self.block_at.len() as u32);
        // A counting sort by target: each count becomes the end of its block's range, which is then filled backwards.
        let mut total = 0;
        for count in &mut self.incoming_starts {
            total += *count;
            *count = total;
        }
        self.incoming.clear();
        self.incoming.resize(total as usize, (0, 0.0));
        for (label, block) in body.blocks.iter().rev() {
            for edge in &block.successors {
                let start = &mut self.incoming_starts[edge.to.0 as usize];
                *start -= 1;
                self.incoming[*start as usize] = (label.0, block.frequency * edge.probability);
            }
        }
    }

    fn incoming(&self, block: u32) -> &[(u32, f32)] {
        &self.incoming[self.incoming_starts[block as usize] as usize..self.incoming_starts[block as usize + 1] as usize]
    }

    fn block_of(&self, point: Point) -> u32 {
        self.block_at[point as usize / 2]
    }

    fn start(&self, block: u32) -> Point {
        2 * self.headers[block as usize]
    }

    fn end(&self, block: u32) -> Point {
        2 * self.headers[block as usize + 1]
    }

    fn frequency_at(&self, index: u32) -> f32 {
        self.frequencies[self.block_at[index as usize] as usize]
    }

    fn terminator(&self, block: u32) -> u32 {
        self.headers[block as usize + 1] - 1
    }

    /// The position in `Body::insts` of the instruction with this index.
    fn inst(&self, index: u32) -> usize {
        debug_assert_ne!(index, self.headers[self.block_at[index as usize] as usize], "a header is no instruction");
        // Each block up to its own has added one header.
        (index - self.block_at[index as usize] - 1) as usize
    }
}

#[derive(Default)]
struct Allocator {
    numbering: Numbering,
    uses: Vec<Use>,
    /// Numbers of uses, those of each bundle together and in order.
    uses_by_bundle: Vec<u32>,
    /// By virtual register. One that has joined another's bundle has no segments.
    bundles: Vec<Bundle>,
    /// The points at which an instruction takes a register for itself.
    reserved: Vec<(Point, RegSet)>,
    /// What the instructions change besides their virtual results.
    changed: RegSet,
    moves: Vec<moves::Move>,
}

#[derive(Default)]
struct Scratch {
    allocator: Allocator,
    assigners: [assign::Assigner; Class::ALL.len()],
    insts: Vec<Inst>,
    provenance: Vec<check::Provenance>,
}

impl Allocator {
    fn uses_of(&self, bundle: u32) -> &[u32] {
        let bundle = &self.bundles[bundle as usize];
        &self.uses_by_bundle[bundle.first_use as usize..bundle.end_use as usize]
    }

    /// A range of the bundle's uses that holds all those whose windows start in `from..to`.
    fn uses_near(&self, bundle: u32, from: Point, to: Point) -> &[u32] {
        let uses = self.uses_of(bundle);
        // A window starts between one point before its instruction's first and two points after it.
        let later = &uses[uses.partition_point(|&at| 2 * self.uses[at as usize].index + 2 < from)..];
        &later[..later.partition_point(|&at| 2 * self.uses[at as usize].index <= to)]
    }

    /// The bundle's uses whose windows start in `from..to`.
    fn uses_in(&self, bundle: u32, from: Point, to: Point) -> impl Iterator<Item = &Use> {
        let near = self.uses_near(bundle, from, to).iter().map(|&at| &self.uses[at as usize]);
        near.filter(move |used| (from..to).contains(&used.window().from))
    }

    /// Lists the uses by `Use::bundle`, with a counting sort, which keeps each bundle's in program order.
    fn group_uses(&mut self) {
        self.bundles.iter_mut().for_each(|bundle| bundle.end_use = 0);
        self.uses.iter().for_each(|used| self.bundles[used.bundle as usize].end_use += 1);
        let mut total = 0;
        for bundle in &mut self.bundles {
            let count = std::mem::replace(&mut bundle.end_use, total);
            bundle.first_use = total;
            total += count;
        }
        self.uses_by_bundle.resize(self.uses.len(), 0);
        for (at, used) in (0..).zip(&self.uses) {
            let bundle = &mut self.bundles[used.bundle as usize];
            bundle.end_use += 1;
            let listed = &mut self.uses_by_bundle[bundle.first_use as usize..bundle.end_use as usize];
            listed[listed.len() - 1] = at;
            // An instruction lists its result first, but reads before it writes.
            if let [.., earlier, latest] = listed
                && self.uses[*earlier as usize].index == used.index
                && self.uses[*earlier as usize].is_write()
            {
                std::mem::swap(earlier, latest);
            }
        }
    }
}

fn class_of(body: &Body, bundle: u32) -> Class {
    body.virtuals[bundle as usize].class
}

fn physical(body: &Body, bundle: u32, number: u8) -> Reg {
    Reg::physical(class_of(body, bundle), number)
}

fn block(body: &Body, block: u32) -> &MachineBlock {
    &body.blocks[Label(block)]
}

pub(super) fn run(body: &mut Body, registers: &Registers, backend: &dyn Backend, cx: &mut Context) -> Result<()> {
    cx.with_buffers(|cx, Scratch { allocator, assigners, insts, provenance }| {
        allocator.numbering.fill(body);
        if log::log_enabled!(target: LOG_TARGET, log::Level::Trace) {
            for block in 0..body.blocks.len() as u32 {
                trace!("L{block} has points {}..{}", allocator.numbering.start(block), allocator.numbering.end(block));
            }
        }
        allocator.collect_uses(body, backend);
        allocator.find_segments(body, cx)?;
        allocator.form_bundles(body);
        let region_rounds = if !cx.options.optimize() {
            0
        } else if cx.is_light() {
            1
        } else {
            assign::MAX_REGION_ROUNDS
        };
        for (class, assigner) in Class::ALL.into_iter().zip(&mut *assigners) {
            assigner.run(allocator, body, class, registers, region_rounds)?;
            assigner.occupancy.forget_owners();
            if assigner.has_evicted_too_much() {
                cx.note_spent("evicting from registers");
            }
        }
        allocator.find_moves(body);
        let original = cx.options.verify.then(|| check::Original::of(body));
        allocator.rewrite(body, backend, assigners, insts, provenance);
        original.map_or(Ok(()), |original| check::check(body, original, provenance))
    })
}
