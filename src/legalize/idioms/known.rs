//! What is known of a vector while it is legalized. The e-graph's classes are gone by then, so this asks the same
//! analysis about the last few operations.

use crate::analysis::Known;
use crate::ir::Op::*;
use crate::ir::{Op, Value};
use crate::legalize::Legalizer;

/// How many operations are looked through.
const DEPTH: u32 = 5;

impl Legalizer<'_, '_> {
    /// What holds of each lane. Nothing is known of lanes that have more than 64 bits.
    pub fn known(&self, value: Value) -> Known {
        self.known_within(value, DEPTH)
    }

    fn known_within(&self, value: Value, depth: u32) -> Known {
        let inst = self.source(value);
        let ty = inst.ty;
        if !ty.is_int() || ty.lane_bits() > 64 {
            return Known::nothing(ty);
        }
        if self.small_count == Some(value) {
            return Known::of_constants(ty, [0, u64::from(ty.lane_bits()) - 1].into_iter());
        }
        if let Some(lanes) = self.constant_lanes(value) {
            return Known::of_constants(ty, lanes.into_iter());
        }
        let operand = |index: usize| match inst.args.get(index) {
            Some(&arg) => self.known_within(arg, depth - 1),
            None => Known::nothing(ty),
        };
        match (inst.op, inst.args.first()) {
            (op, Some(_)) if depth == 0 || !op.is_pure() || matches!(op, Machine(_)) => Known::nothing(ty),
            (Shuffle(mask), Some(&first)) => {
                Known::of_shuffle(ty, &self.function.masks[mask], self.ty(first).lanes(), operand)
            }
            (op, Some(&first)) => Known::of_lanes(op, ty, self.ty(first), [0, 1, 2].map(operand)),
            _ => Known::nothing(ty),
        }
    }

    /// Whether each lane is known to be this extension of its low `bits`.
    pub fn fits(&self, value: Value, extension: Op, bits: u32) -> bool {
        let width = self.ty(value).lane_bits();
        if width > 64 {
            let (op @ (ZExt | SExt), &[narrow]) = self.asked(value) else { return false };
            let own = self.ty(narrow).lane_bits();
            return if op == extension { own <= bits } else { op == ZExt && own < bits };
        }
        let known = self.known(value);
        if extension == ZExt { known.maybe().checked_shr(bits).unwrap_or(0) == 0 } else { known.signs() + bits > width }
    }
}
