//! Turns the bytes of stack slots whose address does not escape into SSA values.
//!
//! A slot is cut wherever an access begins or ends, and each piece becomes a variable. An access that spans several
//! pieces is put together from them, and copies and fills first become loads and stores. The bytes that a variable
//! index or a long copy reaches stay in memory. A slot that has none left is named by no instruction, and has size 0.

mod bulk;
mod choices;
mod coalesce;
mod pieces;
mod survey;

use std::ops::Range;

use super::{SsaUpdater, remove_dead_code_in, remove_trivial_params};
use crate::ir::hash::Map;
use crate::ir::{Arena, Attributes, Block, Cfg, Cursor, Dominators, Function, Op, Slot, SlotId, Type, Value};
pub(crate) use coalesce::coalesce_slots;
use pieces::Piece;
use survey::{Bytes, Survey, Usage};

/// A slot whose address was kept in another slot is found in a later round.
const MAX_ROUNDS: usize = 5;
/// A function that came optimized still counts as such if it loses less than one access for so many values.
const VALUES_PER_ACCESS: usize = 32;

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
    let mut accesses = 0;
    for _ in 0..MAX_ROUNDS {
        let mut survey = Survey::new(function, &cfg);
        // Bytes that are copied as integers would hide references from a collector, which knows only whole slots.
        let may_split = wanted.is_none() && !function.attributes.contains(Attributes::GC);
        if may_split && choices::load_before_choosing(function, &cfg, &survey) {
            function.resolve_copies();
            remove_dead_code_in(function, &cfg);
            survey = Survey::new(function, &cfg);
            changed = true;
        }
        if may_split && bulk::expand(function, &survey) {
            survey = Survey::new(function, &cfg);
            changed = true;
        }
        let mut variables =
            Variables { ranges: Arena::default(), pieces: Vec::new(), log: Vec::new(), gathered: Map::default() };
        for (slot, usage) in survey.slots.iter() {
            let is_wanted = wanted.is_none_or(|wanted| usage.accesses.iter().any(|access| wanted(access.ty)));
            let is_candidate = usage.is_private() && is_wanted && function.slots[slot].size > 0;
            let range = if is_candidate { variables.add(&mut function.slots[slot], usage, may_split) } else { None };
            variables.ranges.push(range);
        }
        if variables.ranges.items.iter().all(Option::is_none) {
            break;
        }
        changed = true;
        let mut current = vec![None; variables.pieces.len()];
        for &block in &cfg.order {
            variables.rewrite(function, block, &survey, &mut current, big_endian);
        }
        accesses += variables.log.len();
        variables.connect(function, &mut SsaUpdater::new(function, &cfg, &dominators));
        if !remove_trivial_params(function, &cfg) {
            function.resolve_copies();
        }
        if !survey.slots.items.iter().any(|usage| usage.is_stored) {
            break;
        }
        remove_dead_code_in(function, &cfg);
    }
    if accesses * VALUES_PER_ACCESS > function.optimized_values {
        // No optimizer has seen what was in the slots.
        function.optimized_values = 0;
    }
    changed
}

#[derive(Clone, Copy)]
enum Event {
    Set(Value),
    /// Stands for the variable's value at the start of the block.
    Read(Value),
}

/// Each piece's latest value, with the block in which it had that.
type Current = [Option<(Block, Value)>];

type Parts = smallvec::SmallVec<[(Piece, Value); 4]>;

struct Variables {
    /// Which of the pieces are a slot's, if it is promoted.
    ranges: Arena<SlotId, Option<(usize, usize)>>,
    pieces: Vec<Piece>,
    log: Vec<(u32, Block, Event)>,
    /// What each load of several pieces was put together from, with the offsets in it. A copy takes it apart again.
    gathered: Map<Value, Parts>,
}

impl Variables {
    /// Makes the pieces of a private slot, and gives their range if there is anything to do.
    fn add(&mut self, slot: &mut Slot, usage: &Usage, may_split: bool) -> Option<(usize, usize)> {
        let start = self.pieces.len();
        let in_memory = Bytes::new(usage.copied.iter().chain(&usage.indexed));
        if pieces::cut(&usage.accesses, &in_memory, &mut self.pieces)
            && usage.copied.is_empty()
            && usage.indexed.is_empty()
        {
            *slot = Slot::new(0, 0);
            return Some((start, self.pieces.len()));
        }
        if !may_split {
            self.pieces.truncate(start);
        }
        (self.pieces.len() > start).then_some((start, self.pieces.len()))
    }

    /// The pieces that a part of a slot touches.
    fn touched(&self, slot: SlotId, part: Piece) -> Range<usize> {
        let (first, end) = self.ranges[slot].unwrap_or_default();
        let pieces = &self.pieces[first..end];
        let before = pieces.partition_point(|piece| piece.end() <= part.offset);
        first + before..first + pieces.partition_point(|piece| piece.offset < part.end())
    }

    /// Takes the accesses of promoted pieces out of a block.
    fn rewrite(
        &mut self,
        function: &mut Function,
        block: Block,
        survey: &Survey,
        current: &mut Current,
        big_endian: bool,
    ) {
        let insts = std::mem::take(&mut function.blocks[block].insts);
        function.blocks[block].insts.reserve(insts.len());
        for value in insts {
            let mut cursor = Cursor::new(function, block, function[value].origin);
            let inst = &cursor.function[value];
            let is_gone = |function: &Function, slot| self.ranges[slot].is_some() && function.slots[slot].size == 0;
            let stays = match inst.op {
                Op::Load(_) | Op::Store(_) => match survey.place(inst.args[0]) {
                    Some((slot, offset)) => !self.access(&mut cursor, value, slot, offset, current, big_endian),
                    None => true,
                },
                Op::LifetimeStart(slot) => {
                    let stays = !is_gone(cursor.function, slot);
                    let (first, end) = self.ranges[slot].unwrap_or_default();
                    for index in first..end {
                        let unknown = cursor.function.leaf(Op::Undef, self.pieces[index].ty);
                        self.set(block, index, unknown, current);
                    }
                    stays
                }
                Op::LifetimeEnd(slot) => !is_gone(cursor.function, slot),
                Op::PtrAdd => !survey.slot_of(value).is_some_and(|slot| is_gone(cursor.function, slot)),
                _ => true,
            };
            if stays {
                cursor.keep(value);
            }
        }
    }

    /// Does what a load or store does to the variables, unless its bytes stay in memory.
    fn access(
        &mut self,
        cursor: &mut Cursor,
        value: Value,
        slot: SlotId,
        offset: u64,
        current: &mut Current,
        big_endian: bool,
    ) -> bool {
        let stored = cursor.function[value].args.get(1).map(|&stored| cursor.function.resolve(stored));
        let access = Piece { offset, ty: cursor.ty(stored.unwrap_or(value)) };
        let touched = self.touched(slot, access);
        if touched.is_empty() {
            return false;
        }
        let Some(stored) = stored else {
            let loaded = self.load(cursor, access, touched, current, big_endian);
            cursor.function.replace(value, loaded);
            return true;
        };
        for index in touched {
            let piece = self.pieces[index];
            let new = if piece.size() <= access.size() {
                let part = Piece { offset: piece.offset - offset, ..piece };
                let known =
                    self.gathered.get(&stored).and_then(|parts| pieces::regroup(cursor, parts, part, big_endian));
                known.unwrap_or_else(|| pieces::extract(cursor, stored, access, piece, big_endian))
            } else {
                let old = self.get(cursor, index, current);
                pieces::overwrite(cursor, old, piece, stored, access, big_endian)
            };
            self.set(cursor.block, index, new, current);
        }
        true
    }

    fn load(
        &mut self,
        cursor: &mut Cursor,
        access: Piece,
        touched: Range<usize>,
        current: &mut Current,
        big_endian: bool,
    ) -> Value {
        if touched.len() == 1 {
            let held = self.get(cursor, touched.start, current);
            return pieces::extract(cursor, held, self.pieces[touched.start], access, big_endian);
        }
        let part = |index: usize| {
            let piece = self.pieces[index];
            (Piece { offset: piece.offset - access.offset, ..piece }, self.get(cursor, index, current))
        };
        let parts: Parts = touched.map(part).collect();
        let whole = Piece { offset: 0, ..access };
        let loaded = pieces::regroup(cursor, &parts, whole, big_endian).expect("an access is made of whole pieces");
        if !cursor.function[loaded].op.is_leaf() {
            self.gathered.insert(loaded, parts);
        }
        loaded
    }

    fn set(&mut self, block: Block, index: usize, value: Value, current: &mut Current) {
        current[index] = Some((block, value));
        self.log.push((index as u32, block, Event::Set(value)));
    }

    fn get(&mut self, cursor: &mut Cursor, index: usize, current: &mut Current) -> Value {
        if let Some((block, value)) = current[index]
            && block == cursor.block
        {
            return value;
        }
        let read = cursor.function.make(Op::Param, self.pieces[index].ty, &[], cursor.origin);
        current[index] = Some((cursor.block, read));
        self.log.push((index as u32, cursor.block, Event::Read(read)));
        read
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
