//! What the search is asked and what it answers, and the prices of what takes no search.

use std::sync::Arc;

use smallvec::SmallVec;

use super::bytes::{BLOCK, Distance, Want, constant, extent, run, sourced};
use super::detours;
use super::table::{Choices, Control, Mover, Use};
use crate::machine::{Class, Traits};

/// What a simple instruction costs.
pub(super) const STEP: u32 = 8;
/// No instruction costs less.
pub(super) const LEAST: u32 = 6;
/// The source that stands for the first result of a `Node::Detour`.
pub(super) const INTERMEDIATE: u8 = 0;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Source {
    /// A vector register, or a float in one. If other shuffles read it, they may have use for the same instructions.
    Vector { is_shared: bool },
    /// An integer register.
    Integer,
    /// So many readable bytes. It `folds` if an instruction can still read it where the shuffle stands.
    Memory { size: usize, is_aligned: bool, folds: bool, is_shared: bool },
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Request {
    pub want: Want,
    pub sources: SmallVec<[Source; 4]>,
    pub is_float: bool,
    /// The size of the largest register that is in use anyway.
    pub widest: usize,
    /// Whether the search gets any freedom, and a larger budget.
    pub is_thorough: bool,
}

pub(super) struct Plan {
    pub cost: u32,
    pub node: Node,
}

pub(super) enum Node {
    Constant(Want),
    Source(u8),
    Load {
        source: u8,
        offset: usize,
        size: usize,
        class: Class,
        is_folded: bool,
    },
    /// A mover, by its place in the table.
    Step {
        mover: usize,
        choices: Choices,
        operands: SmallVec<[Arc<Plan>; 2]>,
    },
    /// The second plan, with the result of the first as its source.
    Detour([Arc<Plan>; 2]),
}

impl Request {
    pub fn source(&self, source: u8) -> Source {
        self.sources[usize::from(source)]
    }

    /// A constant, a register as it is, or one load.
    pub fn at_hand(&self, want: &Want) -> Option<Plan> {
        let Some((source, start)) = run(want) else {
            let is_zero = constant(want)?.iter().all(|&bits| bits == 0);
            return Some(Plan { cost: if is_zero { LEAST } else { STEP + 1 }, node: Node::Constant(want.clone()) });
        };
        match self.source(source) {
            Source::Vector { .. } if start == 0 => Some(Plan { cost: 0, node: Node::Source(source) }),
            _ => [want.len(), 8, 4].into_iter().find_map(|size| self.load(want, size, Class::Float, None)),
        }
    }

    /// A load of this size that gives all that is wanted, as an operand of the mover if that is possible.
    fn load(&self, want: &Want, size: usize, class: Class, user: Option<&Mover>) -> Option<Plan> {
        let (source, start) = run(want)?;
        let Source::Memory { size: readable, is_aligned, folds, is_shared } = self.source(source) else { return None };
        let offset = usize::try_from(start).ok()?;
        if extent(want) > size || offset + size > readable || size > self.widest {
            return None;
        }
        let is_aligned = is_aligned && offset.is_multiple_of(BLOCK);
        let is_folded = folds && user.is_some_and(|mover| is_aligned || !mover.row.is(Traits::ALIGNED));
        let cost = match () {
            // Repeating a lane is then all the load's work.
            () if is_folded => u32::from(user.is_some_and(|mover| mover.usage != Use::Splat)),
            () if is_shared && size >= BLOCK && offset.is_multiple_of(size) => STEP / 2,
            () => STEP,
        };
        // It may lie across two cache lines, or two stores.
        let cost = cost + if size >= BLOCK && !offset.is_multiple_of(BLOCK) { 3 } else { 0 };
        Some(Plan { cost, node: Node::Load { source, offset, size, class, is_folded } })
    }

    /// An operand that takes no search: one in memory or in an integer register.
    pub fn direct_operand(&self, mover: &Mover, index: usize, want: &Want) -> Option<Plan> {
        let spec = mover.input(index);
        let size = if mover.usage == Use::Splat { mover.lane } else { usize::from(spec.memory_bits / 8) };
        let class = if mover.usage == Use::Splat && size < 4 { Class::Int } else { spec.class };
        match run(want) {
            Some((source, 0)) if self.source(source) == Source::Integer && spec.class == Class::Int => {
                Some(Plan { cost: 0, node: Node::Source(source) })
            }
            // No float is that short.
            Some(_) if class == Class::Float && size < 4 => None,
            Some(_) => self.load(want, size, class, Some(mover)),
            None if size >= want.len() && constant(want)?.iter().any(|&bits| bits != 0) => {
                Some(Plan { cost: 2, node: Node::Constant(want.clone()) })
            }
            None => None,
        }
    }

    pub fn is_shared_register(&self, want: &Want) -> bool {
        matches!(run(want), Some((source, 0)) if self.source(source) == Source::Vector { is_shared: true })
    }

    /// A guess at the cost of a step with its operands. Among equals, the one that leaves them in better order comes
    /// first, since other shuffles are more likely to need the same of them.
    pub fn estimate(&self, mover: &Mover, wants: &[Want; 2]) -> (u32, u32) {
        let mut cost = self.own_cost(mover);
        let mut disorder = 0;
        for (index, want) in wants.iter().enumerate().take(mover.arity) {
            let distance = Distance::of(want);
            let crosses = sourced(want).any(|(at, _, offset)| (at ^ offset) & BLOCK != 0);
            let moves = u32::from(distance.alignment < BLOCK) + u32::from(crosses);
            let at_hand = self.direct_operand(mover, index, want).or_else(|| self.at_hand(want));
            cost +=
                at_hand.map_or_else(|| STEP * (detours::depth(want) as u32 * moves.max(1)).max(1), |plan| plan.cost);
            disorder += distance.disorder;
        }
        (cost, disorder)
    }

    pub fn own_cost(&self, mover: &Mover) -> u32 {
        let control = match mover.control {
            Control::Mask | Control::Places if mover.input(mover.arity).memory_bits == 0 => STEP,
            Control::Mask | Control::Places => 2,
            _ => 0,
        };
        mover.cost + control + u32::from(mover.is_float == Some(!self.is_float))
    }
}
