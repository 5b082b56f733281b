//! Lists the operands, and finds where each virtual register is live.

use super::{Allocator, Bundle, Kind, NONE, Segment, Use};
use crate::machine::{Backend, Body, Class, Place, Reg, RegSet, Role, Traits, row};
use crate::{Context, Error, Result};

/// The edges that may be followed for each use of a value, and how many more all the values of a function share.
const STEPS_PER_USE: usize = 16;
const LEAST_SHARED_STEPS: usize = 1 << 20;
const SHARED_STEPS_PER_INDEX: usize = 8;

impl Allocator {
    pub(super) fn collect_uses(&mut self, body: &mut Body, backend: &dyn Backend) {
        self.uses.clear();
        self.uses.reserve(3 * body.insts.len());
        self.reserved.clear();
        self.bundles.clear();
        self.bundles.extend(body.virtuals.iter().map(|reg| Bundle { bytes: reg.bytes, ..Bundle::default() }));
        let plain = |index, reg: Reg, kind| Use { index, bundle: reg.index() as u32, partner: NONE, kind, reg: None };
        for (label, block) in body.blocks.iter() {
            let header = self.numbering.headers[label.0 as usize];
            self.uses.extend(block.params.iter().map(|&param| plain(header, param, Kind::Param)));
            for (index, inst) in
                (header + 1..).zip(&mut body.insts[block.range()]).filter(|(_, inst)| inst.row != row::NOTHING)
            {
                let row = &body.rows[usize::from(inst.row)];
                let (mut before, mut after) = (RegSet(0), inst.clobbers(row, &body.extras));
                let first = self.uses.len();
                let may_be_memory = row.operands.iter().zip(inst.regs).filter(|(_, reg)| reg.is_some()).enumerate();
                let may_be_memory = may_be_memory.into_iter().find(|(_, (spec, reg))| {
                    let fits = || {
                        reg.is_virtual()
                            && (spec.class == Class::Int
                                || spec.memory_bits <= 8 * u16::from(body.virtuals[reg.index()].bytes))
                    };
                    spec.memory_bits != 0 && spec.role == Role::Use && !row.is(Traits::ALIGNED) && fits()
                });
                let may_be_memory = may_be_memory.map(|(position, _)| position);
                // A move must carry all that an instruction reads, the zeros above a 32-bit result included.
                for (spec, reg) in row
                    .operands
                    .iter()
                    .zip(inst.regs)
                    .filter(|(spec, reg)| reg.is_virtual() && spec.class == Class::Int)
                {
                    let bytes = &mut self.bundles[reg.index()].bytes;
                    *bytes = (spec.bits as u8 / 8).max(*bytes);
                }
                let mut ties = smallvec::SmallVec::<[(usize, u8); 2]>::new();
                let mut numbers = smallvec::SmallVec::<[u32; 16]>::new();
                inst.visit_regs(row, &mut body.extras, |&mut reg, role, place| {
                    numbers.push(self.uses.len() as u32);
                    if !reg.is_virtual() {
                        return;
                    }
                    let mut used = plain(index, reg, Kind::Read);
                    used.kind = match (role, place) {
                        (_, Place::Fixed(fixed)) => {
                            used.reg = Some(fixed.number());
                            if role != Role::Def {
                                before.insert(fixed);
                            }
                            if role != Role::Use {
                                after.insert(fixed);
                            }
                            if role.is_result() { Kind::WriteFixed } else { Kind::ReadFixed }
                        }
                        (_, Place::Tied(input)) => {
                            ties.push((self.uses.len(), input));
                            Kind::WriteEarly
                        }
                        (Role::Def, _) => Kind::Write,
                        (Role::Early, _) => Kind::WriteEarly,
                        (Role::Late, _) => Kind::ReadLate,
                        _ if may_be_memory == Some(numbers.len() - 1) => Kind::ReadAnywhere,
                        _ => Kind::Read,
                    };
                    self.uses.push(used);
                });
                for (result, input) in ties {
                    self.uses[result].partner = numbers[usize::from(input)];
                }
                self.reserved.extend(
                    [(2 * index, before), (2 * index + 1, after)].into_iter().filter(|(_, set)| !set.is_empty()),
                );
                if let [only] = self.uses[first..]
                    && only.kind == Kind::Write
                    && backend.can_remake(inst, row)
                {
                    self.bundles[only.bundle as usize].remake = Some(self.numbering.inst(index) as u32);
                }
            }
            let last = self.numbering.headers[label.0 as usize + 1] - 1;
            self.uses.extend(block.args.iter().map(|&arg| plain(last, arg, Kind::Pass)));
        }
        self.group_uses();
    }

    /// Walks up from each use to the definition. A tied input counts as an ordinary one until `form_bundles`.
    pub(super) fn find_segments(&mut self, body: &Body, cx: &Context) -> Result<()> {
        let numbering = &self.numbering;
        // For each block, the last register found to be live at its end, and at its start.
        let mut marks = vec![(NONE, NONE); body.blocks.len()];
        let (mut work, mut ends) = (Vec::new(), Vec::new());
        let mut shared_steps = LEAST_SHARED_STEPS + SHARED_STEPS_PER_INDEX * numbering.block_at.len();
        for reg in 0..self.bundles.len() as u32 {
            let uses = self.uses_of(reg).iter().map(|&at| &self.uses[at as usize]);
            let Some(definition) = uses.clone().next() else { continue };
            if !definition.is_write() {
                return Err(Error::internal(format!("v{reg} is read before it is written\n{body}")));
            }
            let home = numbering.block_at[definition.index as usize];
            // A fixed result counts from its instruction for now, so that it joins no bundle that still holds another value.
            let born = definition.window().from.min(2 * definition.index + 1);
            let written = 2 * definition.index + 2;
            // Most values die in the block that makes them.
            let last = uses.clone().next_back().unwrap_or(definition);
            if numbering.block_at[last.index as usize] == home {
                let to = uses.skip(1).map(|used| used.window().to).fold(written, u32::max);
                self.bundles[reg as usize].segments.push(Segment { from: born, to });
                continue;
            }
            ends.clear();
            ends.push(written);
            let mut steps = shared_steps + STEPS_PER_USE * uses.len();
            for used in uses.skip(1) {
                ends.push(used.window().to);
                work.push(numbering.block_at[used.index as usize]);
                while let Some(block) = work.pop()
                    && steps > 0
                {
                    if block == home || std::mem::replace(&mut marks[block as usize].1, reg) == reg {
                        continue;
                    }
                    steps = steps.saturating_sub(numbering.incoming(block).len());
                    for &(source, _) in numbering.incoming(block) {
                        if std::mem::replace(&mut marks[source as usize].0, reg) != reg {
                            // Placing the stores will look at each edge of a block that the value leaves.
                            steps = steps.saturating_sub(super::block(body, source).successors.len() / 2);
                            ends.push(numbering.end(source));
                            work.push(source);
                        }
                    }
                }
            }
            shared_steps = shared_steps.min(steps);
            if steps == 0 {
                work.clear();
                let bundle = &mut self.bundles[reg as usize];
                // The blocks that a definition dominates come after it, so this covers all of its life.
                bundle.segments.push(Segment { from: born, to: 2 * numbering.block_at.len() as u32 });
                bundle.is_split = true;
                bundle.stays_on_stack = true;
                continue;
            }
            ends.sort_unstable();
            let mut segments = super::Segments::new();
            for &to in ends.iter().filter(|&&to| to > born) {
                let from = numbering.start(numbering.block_of(to - 1)).max(born);
                match segments.last_mut() {
                    Some(last) if last.to >= from => last.to = to,
                    _ => segments.push(Segment { from, to }),
                }
            }
            self.bundles[reg as usize].segments = segments;
        }
        if shared_steps == 0 {
            cx.note_spent("keeping values in registers");
        }
        Ok(())
    }
}
