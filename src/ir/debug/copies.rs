//! Keeps names right when blocks are copied.
//!
//! A value then has twins, and which of them a variable holds depends on where one asks. So each block gets the
//! *renaming* that a use in it would have got from the repair of SSA form, and its instructions get points of their own
//! that carry it. Where twins meet and the program has no parameter for them, the value is lost.

use std::sync::Arc;

use super::tracker::Renaming;
use super::{Name, Operand, Point, Tracker};
use crate::ir::hash::Map;
use crate::ir::{Arena, Block, Cfg, Function, Value};

/// The blocks that may be visited for each instruction of the function. The names that are left over are lost.
const STEPS_PER_INSTRUCTION: usize = 64;

/// The twin that was defined last.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Latest {
    None,
    Is(Value),
    Varies,
}

/// For each block, the twin that its instructions see: its own, or the one that reaches it.
fn latest_twins(cfg: &Cfg, blocks: usize, twins: impl Iterator<Item = (Block, Value)>) -> Arena<Block, Latest> {
    let mut latest = Arena::filled(blocks, Latest::None);
    let mut has_own = Arena::filled(blocks, false);
    for (block, twin) in twins {
        latest[block] = Latest::Is(twin);
        has_own[block] = true;
    }
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in cfg.order.iter().filter(|&&block| !has_own[block]) {
            let met = cfg.incoming(block).iter().fold(Latest::None, |met, &(from, _)| match (met, latest[from]) {
                (Latest::None, other) | (other, Latest::None) => other,
                (first, second) if first == second => first,
                _ => Latest::Varies,
            });
            changed |= std::mem::replace(&mut latest[block], met) != met;
        }
    }
    latest
}

impl Tracker {
    /// Each of `twins` is a value, a block, and what stands for the value there. They are sorted by their values, and
    /// include the parameters that join others. The names must have been settled before operands were changed.
    pub fn follow_copies(&mut self, function: &mut Function, twins: &[(Value, Block, Value)]) {
        let twins_of = |value: Value| {
            twins[twins.partition_point(|twin| twin.0 < value)..].iter().take_while(move |twin| twin.0 == value)
        };
        let copied: Vec<(Name, Value)> = (self.names.iter())
            .filter_map(|(name, named)| match named.held {
                Operand::Value(value) if twins_of(value).next().is_some() => Some((name, value)),
                _ => None,
            })
            .collect();
        if copied.is_empty() {
            return;
        }
        let cfg = Cfg::new(function);
        let homes = function.homes();
        let mut pairs: Arena<Block, Vec<(Name, Name)>> = Arena::filled(function.blocks.len(), Vec::new());
        let has_room = self.names.len() < STEPS_PER_INSTRUCTION * function.insts.len();
        let affordable = if has_room { STEPS_PER_INSTRUCTION * function.insts.len() / cfg.order.len() } else { 0 };
        for (count, (name, value)) in copied.into_iter().enumerate() {
            if count >= affordable {
                self.names[name].held = Operand::Unknown;
                continue;
            }
            let definitions = twins_of(value).map(|&(_, block, twin)| (block, twin)).chain([(homes[value], value)]);
            let definitions = definitions.filter(|&(block, _)| cfg.is_reachable(block));
            let mut new_names = Map::default();
            for (block, &latest) in latest_twins(&cfg, function.blocks.len(), definitions).iter() {
                let mut named = || {
                    let mut named = self.names[name].clone();
                    named.held = if let Latest::Is(twin) = latest { Operand::Value(twin) } else { Operand::Unknown };
                    self.names.push(named)
                };
                if latest != Latest::None && latest != Latest::Is(value) {
                    pairs[block].push((name, *new_names.entry(latest).or_insert_with(&mut named)));
                }
            }
        }
        self.rename_points(function, pairs);
    }

    fn rename_points(&mut self, function: &mut Function, pairs: Arena<Block, Vec<(Name, Name)>>) {
        let mut lists: Map<Arc<[(Name, Name)]>, usize> = Map::default();
        let mut renamings = Map::default();
        let mut points = Map::default();
        for (block, pairs) in pairs.iter().filter(|(_, pairs)| !pairs.is_empty()) {
            let pairs: Arc<[_]> = pairs[..].into();
            let count = lists.len();
            let list = *lists.entry(pairs.clone()).or_insert(count);
            for &value in &function.blocks[block].insts {
                let debug = &mut function.insts[value].origin.debug;
                let Some(point) = self.point(*debug) else { continue };
                let renaming = *renamings.entry((list, point.renaming)).or_insert_with(|| {
                    self.renamings.push(Renaming { earlier: point.renaming, pairs: pairs.clone(), first_name: 0 })
                });
                let point = Point { renaming: Some(renaming), ..point };
                *debug = *points.entry((list, *debug)).or_insert_with(|| self.add_point(point));
            }
        }
    }
}
