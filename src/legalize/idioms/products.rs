//! Products that take no wide multiplication: those by numbers next to a power of two, and sums of two narrow ones.

use crate::ir::Op::*;
use crate::ir::{Op, Type, Value, sort_by_key};
use crate::legalize::Legalizer;

/// The longest sum whose lanes are followed.
const MAX_LANES: u32 = 256;

/// Where a factor of one lane's product comes from. Numbers sort last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Factor {
    /// An extension of this lane of this vector.
    Lane(Op, Value, u32),
    Number(i64),
}

impl Legalizer<'_, '_> {
    pub fn multiply_by_shift(&mut self, value: Value, factor: Value) -> Option<Value> {
        let ty = self.ty(value);
        if !self.is_in_vector_registers(ty) {
            return None;
        }
        let factor = self.uniform(factor)?;
        let forms = [factor, factor.wrapping_sub(1), factor.wrapping_add(1), 1u64.wrapping_sub(factor), !factor];
        let (form, power) =
            forms.into_iter().map(|it| it & ty.lane_mask()).enumerate().find(|it| it.1.is_power_of_two())?;
        let shifted = self.binary_const(Shl, value, power.ilog2());
        Some(match form {
            0 => shifted,
            1 => self.binary(Add, shifted, value),
            2 => self.binary(Sub, shifted, value),
            3 => self.binary(Sub, value, shifted),
            _ => {
                let sum = self.binary(Add, shifted, value);
                self.negate(sum)
            }
        })
    }

    /// The vector and lane that a shuffle or two take a lane from.
    fn unshuffled(&self, mut vector: Value, mut lane: u32) -> Option<(Value, u32)> {
        for _ in 0..2 {
            let (Shuffle(mask), operands) = self.asked(vector) else { break };
            let from = u32::try_from(self.function.masks[mask][lane as usize]).ok()?;
            let length = self.ty(operands[0]).lanes();
            vector = operands[(from / length) as usize];
            lane = from % length;
        }
        Some((vector, lane))
    }

    fn factor(&self, vector: Value, lane: u32) -> Option<Factor> {
        let (vector, lane) = self.unshuffled(vector, lane)?;
        let ty = self.ty(vector);
        match self.asked(vector) {
            (op @ (ZExt | SExt), &[narrow]) => {
                let (narrow, lane) = self.unshuffled(narrow, lane)?;
                Some(Factor::Lane(op, narrow, lane))
            }
            _ => Some(Factor::Number(ty.signed(self.constant_lanes(vector)?[lane as usize]))),
        }
    }

    /// The factors of one lane of a product, in an order that does not depend on how it was written.
    fn factors(&self, product: Value, lane: u32) -> Option<[Factor; 2]> {
        let (product, lane) = self.unshuffled(product, lane)?;
        let mut factors = match self.asked(product) {
            (Mul, &[a, b]) => [self.factor(a, lane)?, self.factor(b, lane)?],
            // The combiner has made this of a product with powers of two.
            (Shl, &[a, count]) => match self.factor(count, lane)? {
                Factor::Number(count @ 0..15) => [self.factor(a, lane)?, Factor::Number(1 << count)],
                _ => return None,
            },
            _ => return None,
        };
        sort_by_key(&mut factors, Clone::clone);
        Some(factors)
    }

    /// Whether these factors all come from one vector, and are that extension of a value with lanes of this type.
    fn are_alike(&self, factors: &[Factor], extension: Op, lane: Type) -> bool {
        factors.iter().all(|&factor| match (factor, factors[0]) {
            (Factor::Number(number), Factor::Number(_)) if extension == SExt => lane.signed(number as u64) == number,
            (Factor::Number(number), Factor::Number(_)) => number as u64 <= lane.lane_mask(),
            (Factor::Lane(op, vector, _), Factor::Lane(first_op, first, _)) if (op, vector) == (first_op, first) => {
                let bits = self.ty(vector).lane_bits();
                bits >= 8 && if op == extension { bits <= lane.bits() } else { op == ZExt && bits < lane.bits() }
            }
            _ => false,
        })
    }

    fn gather_factors(&mut self, factors: &[Factor], lane: Type) -> Value {
        let numbers = factors.iter().map(|&factor| match factor {
            Factor::Lane(_, _, lane) => lane.into(),
            Factor::Number(number) => number,
        });
        let Factor::Lane(op, vector, _) = factors[0] else {
            return self.vector_constant(lane.by(factors.len() as u32), numbers.map(|number| number as u64));
        };
        let narrow = self.shuffle(vector, vector, &numbers.map(|number| number as i32).collect::<Vec<_>>());
        self.resize(op, narrow, lane)
    }

    /// For two vectors of products that are to be added: two of twice the length and with lanes of this type, such that
    /// each sum is that of the products of two neighbouring lanes, once they are extended in these ways.
    pub fn neighbouring_products(&mut self, terms: [Value; 2], extensions: [Op; 2], lane: Type) -> Option<[Value; 2]> {
        if self.ty(terms[0]).lanes() > MAX_LANES {
            return None;
        }
        let mut sides = [Vec::new(), Vec::new()];
        for at in 0..self.ty(terms[0]).lanes() {
            let mut products = [self.factors(terms[0], at)?, self.factors(terms[1], at)?];
            sort_by_key(&mut products, Clone::clone);
            for [a, b] in products {
                sides[0].push(a);
                sides[1].push(b);
            }
        }
        let suits = |order: &[usize; 2]| (0..2).all(|at| self.are_alike(&sides[order[at]], extensions[at], lane));
        let order = [[0, 1], [1, 0]].into_iter().find(suits)?;
        Some(order.map(|side| self.gather_factors(&sides[side], lane)))
    }
}
