//! Turns stack slots whose address does not escape into SSA values.
//!
//! A slot is cut wherever an access begins or ends, and each piece becomes a variable. An access that spans several
//! pieces is put together from them, and short copies and fills first become loads and stores. A slot that has been
//! promoted is named by no instruction, and has size 0.

mod bulk;
mod pieces;
mod survey;

use super::{SsaUpdater, remove_dead_code_in, remove_trivial_params};
use crate::ir::{Arena, Attributes, Block, Cfg, Cursor, Dominators, Function, Op, Slot, SlotId, Type, Value};
use pieces::Piece;
use survey::Survey;

/// A slot whose address was kept in another slot is found in a later round.
const MAX_ROUNDS: usize = 3;

/// Promotes every slot that it can, and says whether there was one. Every block must be reachable.
pub(crate) fn promote_slots(function: &mut Function, big_endian: bool) -> bool {
    // After a second return a slot holds what was last stored, which no edge says.
    !function.calls_returns_twice() && promote(function, big_endian, None)
}

/// Promotes only slots that hold a value of a wanted type.
pub(crate) fn promote_slots_holding(function: &mut Function, big_endian: bool, wanted: &dyn Fn(Type) -> bool) -> bool {
    promote(function, big_endian, Some(wanted))
}

fn promote(function: &mut Function, big_endian: bool, wanted: Option<&dyn Fn(Type) -> bool>) -> bool {
    if function.slots.items.iter().all(|slot| slot.size == 0) {
        return false;
    }
    let cfg = Cfg::new(function);
    let dominators = std::cell::LazyCell::new(|| Dominators::new(&cfg));
    let mut changed = false;
    for _ in 0..MAX_ROUNDS {
        let mut survey = Survey::new(function, &cfg);
        // Bytes that are copied as integers would hide references from a collector.
        if wanted.is_none() && !function.attributes.contains(Attributes::GC) && bulk::expand(function, &survey) {
            survey = Survey::new(function, &cfg);
        }
        let mut variables = Variables { ranges: Arena::default(), pieces: Vec::new(), log: Vec::new() };
        let mut any = false;
        for (slot, usage) in survey.slots.iter() {
            let is_wanted = wanted.is_none_or(|wanted| usage.accesses.iter().any(|access| wanted(access.ty)));
            let is_candidate = usage.is_private() && usage.bulk.is_empty() && function.slots[slot].size > 0;
            let start = variables.pieces.len();
            let promoted = is_candidate && is_wanted && pieces::cut(&usage.accesses, &mut variables.pieces);
            variables.ranges.push(promoted.then_some((start, variables.pieces.len())));
            if promoted {
                function.slots[slot] = Slot::new(0, 0);
                any = true;
            }
        }
        if !any {
            break;
        }
        changed = true;
        let mut current = vec![None; variables.pieces.len()];
        for &block in &cfg.order {
            variables.rewrite(function, block, &survey, &mut current, big_endian);
        }
        variables.connect(function, &mut SsaUpdater::new(function, &cfg, &dominators));
        if !remove_trivial_params(function, &cfg) {
            function.resolve_copies();
        }
        if !survey.slots.items.iter().any(|usage| usage.stored) {
            break;
        }
        remove_dead_code_in(function, &cfg);
    }
    changed
}

#[derive(Clone, Copy)]
enum Event {
    Set(Value),
    /// Stands for the variable's value at the start of the block.
    Read(Value),
}

struct Variables {
    /// Which of the pieces are a slot's, if it is promoted.
    ranges: Arena<SlotId, Option<(usize, usize)>>,
    pieces: Vec<Piece>,
    log: Vec<(u32, Block, Event)>,
}

impl Variables {
    /// The pieces that lie in `size` bytes from `offset`.
    fn within(&self, slot: SlotId, offset: u64, size: u64) -> Option<std::ops::Range<usize>> {
        let (first, end) = self.ranges[slot]?;
        let before = |limit| first + self.pieces[first..end].partition_point(|piece| piece.offset < limit);
        Some(before(offset)..before(offset + size))
    }

    /// Takes the accesses of promoted slots out of a block. `current` has each piece's latest value, with its block.
    fn rewrite(
        &mut self,
        function: &mut Function,
        block: Block,
        survey: &Survey,
        current: &mut [Option<(Block, Value)>],
        big_endian: bool,
    ) {
        let insts = std::mem::take(&mut function.blocks[block].insts);
        function.blocks[block].insts.reserve(insts.len());
        for value in insts {
            let inst = &function[value];
            let op = inst.op;
            let ty = if let Op::Store(_) = inst.op { function[inst.args[1]].ty } else { inst.ty };
            let place = match op {
                Op::Load(_) | Op::Store(_) => {
                    survey.place(inst.args[0]).map(|(slot, at)| (slot, at, ty.bytes().into()))
                }
                Op::LifetimeStart(slot) | Op::LifetimeEnd(slot) => Some((slot, 0, u64::MAX)),
                Op::PtrAdd => survey.place(value).map(|(slot, _)| (slot, 0, 0)),
                _ => None,
            };
            let Some((offset, range)) = place.and_then(|(slot, at, size)| Some((at, self.within(slot, at, size)?)))
            else {
                function.blocks[block].insts.push(value);
                continue;
            };
            let whole = Piece { offset, ty };
            let origin = inst.origin;
            let mut cursor = Cursor::new(function, block, origin);
            let mut loaded = None;
            for index in range {
                let piece = self.pieces[index];
                let event = match (op, current[index]) {
                    (Op::Load(_), Some((known_in, known))) if known_in == block => {
                        loaded = Some(pieces::insert(&mut cursor, loaded, whole, known, piece, big_endian));
                        continue;
                    }
                    (Op::Load(_), _) => {
                        let read = cursor.function.make(Op::Param, piece.ty, &[], origin);
                        loaded = Some(pieces::insert(&mut cursor, loaded, whole, read, piece, big_endian));
                        Event::Read(read)
                    }
                    (Op::Store(_), _) => {
                        let stored = cursor.function.resolve(cursor.function[value].args[1]);
                        Event::Set(pieces::extract(&mut cursor, stored, whole, piece, big_endian))
                    }
                    (Op::LifetimeStart(_), _) => Event::Set(cursor.function.leaf(Op::Undef, piece.ty)),
                    _ => continue,
                };
                let (Event::Set(latest) | Event::Read(latest)) = event;
                current[index] = Some((block, latest));
                self.log.push((index as u32, block, event));
            }
            if let Some(loaded) = loaded {
                let loaded = pieces::reinterpret(&mut cursor, loaded, ty);
                function.replace(value, loaded);
            }
        }
    }

    /// Gives each read at the start of a block its value.
    fn connect(mut self, function: &mut Function, updater: &mut SsaUpdater) {
        self.log.sort_by_key(|&(piece, ..)| piece);
        for events in self.log.chunk_by(|a, b| a.0 == b.0) {
            if events.iter().all(|(.., event)| matches!(event, Event::Set(_))) {
                continue;
            }
            let definitions = events.iter().filter_map(|&(_, block, event)| match event {
                Event::Set(value) => Some((block, value)),
                Event::Read(_) => None,
            });
            let readers =
                events.iter().filter(|(.., event)| matches!(event, Event::Read(_))).map(|&(_, block, _)| block);
            updater.begin(self.pieces[events[0].0 as usize].ty, definitions, readers);
            for &(_, block, event) in events {
                if let Event::Read(read) = event {
                    let value = updater.value_at_start(function, block);
                    function.replace(read, function.resolve(value));
                }
            }
        }
    }
}
