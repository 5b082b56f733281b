//! Lists the operands, and finds where each virtual register is live.

use smallvec::SmallVec;

use super::operands::{self, Field, Operand};
use super::{Allocator, Bundle, Kind, NONE, Point, Segment, Segments, Use};
use crate::machine::{Backend, Body, Reg, RegSet, row};
use crate::{Context, Error, Result};

/// The edges that may be followed for each use of a value, and how many more all the values of a function share.
const STEPS_PER_USE: usize = 16;
const LEAST_SHARED_STEPS: usize = 1 << 20;
const SHARED_STEPS_PER_INDEX: usize = 8;

#[derive(Clone, Copy)]
struct Marks {
    live_in: u32,
    live_out: u32,
}

impl Use {
    fn new(index: u32, reg: Reg, kind: Kind) -> Use {
        Use { index, bundle: reg.index() as u32, partner: NONE, kind, reg: None, field: Field::NONE }
    }
}

impl Allocator {
    pub(super) fn collect_uses(&mut self, body: &Body, backend: &dyn Backend) {
        self.uses.clear();
        self.uses.reserve(3 * body.insts.len());
        self.reserved.clear();
        self.changed = RegSet(0);
        self.bundles.clear();
        self.bundles.extend(body.virtuals.iter().map(|reg| Bundle { bytes: reg.bytes, ..Bundle::default() }));
        for label in body.blocks.keys() {
            let header = self.numbering.headers[label.0 as usize];
            self.uses.extend(body.blocks[label].params.iter().map(|&param| Use::new(header, param, Kind::Param)));
            for (index, at) in (header + 1..).zip(body.blocks[label].range()) {
                if body.insts[at].row > row::JUMP {
                    self.collect_operands(body, at, index, backend);
                }
            }
            let jump = self.numbering.terminator(label.0);
            self.uses.extend(body.blocks[label].args.iter().map(|&arg| Use::new(jump, arg, Kind::Argument)));
        }
        self.group_uses();
    }

    fn collect_operands(&mut self, body: &Body, at: usize, index: u32, backend: &dyn Backend) {
        let inst = &body.insts[at];
        let first = self.uses.len();
        let mut ties = SmallVec::<[(usize, Field); 2]>::new();
        let reserved = operands::visit(
            body,
            inst,
            #[inline(always)]
            |Operand { value, kind, field, fixed, tied_to, bytes }| {
                // A move must carry all that an instruction reads, the zeros above a 32-bit result included.
                let bundle = &mut self.bundles[value as usize];
                bundle.bytes = bundle.bytes.max(bytes);
                if tied_to != Field::NONE {
                    ties.push((self.uses.len(), tied_to));
                }
                let reg = matches!(kind, Kind::ReadFixed | Kind::WriteFixed).then_some(fixed);
                self.uses.push(Use { index, bundle: value, partner: NONE, kind, reg, field });
            },
        );
        for &(result, tied_to) in &ties {
            let input = self.uses[first..].iter().position(|used| used.field == tied_to);
            self.uses[result].partner = (first + input.expect("a tied input is a virtual register")) as u32;
        }
        self.changed = self.changed.with(reserved.changed);
        if reserved.reading.meets(body.usable) {
            self.reserved.push((2 * index, reserved.reading));
        }
        if reserved.writing.meets(body.usable) {
            self.reserved.push((2 * index + 1, reserved.writing));
        }
        if let Some(reach) = body.reach {
            for used in self.uses[first..].iter().filter(|used| used.reg.is_none()) {
                let class = body.virtuals[used.bundle as usize].class;
                self.bundles[used.bundle as usize].barred |= !reach(inst.row).numbers(class);
            }
        }
        // Running an instruction again must not lengthen another value's range, so it may read none. It may then have to
        // write any register.
        if let [only] = self.uses[first..]
            && self.bundles[only.bundle as usize].barred == 0
            && only.kind == Kind::Write
            && backend.can_remake(inst, body.row(inst))
        {
            self.bundles[only.bundle as usize].remat = Some(at as u32);
        }
    }

    /// Finds each value's live range. In SSA form that needs no fixed point: the value is live on each path from a use
    /// back to its one definition. A tied input counts as an ordinary one until `form_bundles`.
    pub(super) fn find_segments(&mut self, body: &Body, cx: &Context) -> Result<()> {
        let numbering = &self.numbering;
        // For each block, the last value found to be live there, so that nothing is cleared between values.
        let mut marks = vec![Marks { live_in: NONE, live_out: NONE }; body.blocks.len()];
        let mut work = Vec::new();
        let mut ends = Vec::new();
        // The blocks at whose end the value is live.
        let mut left = Vec::new();
        let mut shared_steps = LEAST_SHARED_STEPS + SHARED_STEPS_PER_INDEX * numbering.block_at.len();
        for reg in 0..self.bundles.len() as u32 {
            let uses = self.uses_of(reg).iter().map(|&at| &self.uses[at as usize]);
            let Some(definition) = uses.clone().next() else { continue };
            if !definition.is_write() {
                return Err(Error::internal(format!("v{reg} is read before it is written\n{body}")));
            }
            let defining_block = numbering.block_at[definition.index as usize];
            // A fixed result counts from its instruction for now, so that it joins no bundle that still holds another value.
            let start = definition.window().from.min(2 * definition.index + 1);
            let written = 2 * definition.index + 2;
            // Most values die in the block that makes them.
            let last = uses.clone().next_back().unwrap_or(definition);
            if numbering.block_at[last.index as usize] == defining_block {
                let to = uses.skip(1).map(|used| used.window().to).fold(written, u32::max);
                self.bundles[reg as usize].segments.push(Segment { from: start, to });
                continue;
            }
            ends.clear();
            ends.push(written);
            left.clear();
            let mut last_left = defining_block;
            let mut steps = shared_steps + STEPS_PER_USE * uses.len();
            for used in uses.skip(1) {
                ends.push(used.window().to);
                work.push(numbering.block_at[used.index as usize]);
                while let Some(block) = work.pop()
                    && steps > 0
                {
                    if block == defining_block || std::mem::replace(&mut marks[block as usize].live_in, reg) == reg {
                        continue;
                    }
                    steps = steps.saturating_sub(numbering.incoming(block).len());
                    for &(source, _) in numbering.incoming(block) {
                        if std::mem::replace(&mut marks[source as usize].live_out, reg) != reg {
                            // Placing the stores will look at each edge of a block that the value leaves.
                            steps = steps.saturating_sub(super::block(body, source).successors.len() / 2);
                            last_left = last_left.max(source);
                            left.push(source);
                            work.push(source);
                        }
                    }
                }
            }
            shared_steps = shared_steps.min(steps);
            if steps == 0 {
                trace!("spill v{reg} everywhere: its live range is too costly to find");
                work.clear();
                let bundle = &mut self.bundles[reg as usize];
                // The blocks that a definition dominates come after it, so this covers all of its life.
                bundle.segments.push(Segment { from: start, to: 2 * numbering.block_at.len() as u32 });
                bundle.is_split = true;
                bundle.stays_on_stack = true;
                continue;
            }
            // Where they lie close together, going through the marks puts them in order faster than a sort does.
            if (last_left - defining_block) as usize <= 8 * left.len() {
                left.clear();
                left.extend((defining_block..=last_left).filter(|&block| marks[block as usize].live_out == reg));
            } else {
                left.sort_unstable();
            }
            self.bundles[reg as usize].segments = self.segments_up_to(&mut ends, &left, start);
        }
        if shared_steps == 0 {
            cx.note_spent("keeping values in registers");
        }
        Ok(())
    }

    /// The range of a value that is live at each end, and at the end of each block that it has `left`, which are in
    /// order. It is then live from the start of that block, or from its own.
    fn segments_up_to(&self, ends: &mut [Point], left: &[u32], start: Point) -> Segments {
        let numbering = &self.numbering;
        let mut segments = Segments::new();
        let mut add = |block: u32, to: Point| {
            let from = numbering.start(block).max(start);
            match segments.last_mut() {
                _ if to <= start => {}
                Some(last) if last.to >= from => last.to = last.to.max(to),
                _ => segments.push(Segment { from, to }),
            }
        };
        ends.sort_unstable();
        let mut runs = left.chunk_by(|&a, &b| a + 1 == b).peekable();
        for &to in &*ends {
            let block = numbering.block_of(to - 1);
            while let Some(run) = runs.next_if(|run| run[0] <= block) {
                add(run[0], numbering.end(run[run.len() - 1]));
            }
            add(block, to);
        }
        runs.for_each(|run| add(run[0], numbering.end(run[run.len() - 1])));
        segments
    }
}
