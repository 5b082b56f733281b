//! Integers of several 64-bit words, lowest first. Each operation is a loop over the words, which no row can say.

use super::Legalizer;
use crate::ir::Op::*;
use crate::ir::{Args, Inst, Op, Type, Value};

/// The most words of a product that is written out; its code grows with their square.
const UNROLLED_WORDS: usize = 8;

impl Legalizer<'_, '_> {
    /// Does an operation word by word, if it is one that is not better written with others.
    pub(super) fn split_integer(&mut self, inst: &Inst) -> Option<Value> {
        let op = inst.op;
        let last = *inst.args.last()?;
        let a = self.parts(inst.args[usize::from(op == Select)]);
        let b = self.parts(last);
        let pairs = a.iter().copied().zip(b.iter().copied());
        let words: Args = match op {
            And | Or | Xor => pairs.map(|(a, b)| self.binary(op, a, b)).collect(),
            Select => pairs.map(|(a, b)| self.select(inst.args[0], a, b)).collect(),
            Bswap | BitReverse => a.iter().rev().map(|&word| self.unary(op, word)).collect(),
            Add | Sub => self.add_words(op, &a, &b),
            Mul => self.multiply_words(&a, &b),
            UMulHi => {
                let zeros = Args::from_elem(self.constant(Type::I64, 0), a.len());
                let product = self.multiply_words(&[&*a, &zeros].concat(), &[&*b, &zeros].concat());
                Args::from_slice(&product[a.len()..])
            }
            Shl | LShr | AShr => self.shift_words(op, &a, &b),
            Ctpop | Ctlz | Cttz => {
                let count = self.count_in_words(op, a);
                return Some(self.op(ZExt, inst.ty, &[count]));
            }
            Eq | Ne => {
                let differences: Args = pairs.map(|(a, b)| self.binary(Xor, a, b)).collect();
                let any = differences.into_iter().reduce(|any, word| self.binary(Or, any, word))?;
                return Some(self.compare_const(op, any, 0));
            }
            _ if op.is_int_compare() => return Some(self.order_words(op, &a, &b)),
            _ => return None,
        };
        Some(self.assemble(inst.ty, &words))
    }

    fn add_words(&mut self, op: Op, a: &[Value], b: &[Value]) -> Args {
        let test = if op == Add { UAddO } else { Ult };
        let mut carry = self.constant(Type::I1, 0);
        let mut words = Args::new();
        for (&x, &y) in a.iter().zip(b) {
            let partial = self.binary(op, x, y);
            let incoming = self.convert(ZExt, carry, Type::I64);
            let is_last = words.len() + 1 == a.len();
            if !is_last {
                let first = self.compare(test, x, y);
                let second = self.compare(test, partial, incoming);
                carry = self.binary(Or, first, second);
            }
            words.push(self.binary(op, partial, incoming));
        }
        words
    }

    /// The low half of the product.
    fn multiply_words(&mut self, a: &[Value], b: &[Value]) -> Args {
        if self.is_signed_word(a) && self.is_signed_word(b) {
            return [Mul, SMulHi].into_iter().map(|op| self.binary(op, a[0], b[0])).collect();
        }
        let zero = self.constant(Type::I64, 0);
        let mut sum = Args::from_elem(zero, a.len());
        if a.len() <= UNROLLED_WORDS {
            a.iter().enumerate().for_each(|(row, &x)| self.add_multiple(&mut sum[row..], x, b));
            return sum;
        }
        // Each round takes the lowest word of one factor, and moves the other up.
        let rounds = self.constant(Type::I64, a.len() as u64);
        let last = self.repeat(&[&sum, a, b, &[rounds]].concat(), |this, state| {
            let [sum, down, up] = [0, 1, 2].map(|list| &state[list * a.len()..][..a.len()]);
            let mut sum = Args::from_slice(sum);
            let left = this.binary_const(Sub, state[3 * a.len()], 1u32);
            this.add_multiple(&mut sum, down[0], up);
            let next = [&sum, &down[1..], &[zero, zero], &up[..a.len() - 1], &[left]].concat();
            (this.compare_const(Ne, left, 0), next.into())
        });
        Args::from_slice(&last[..a.len()])
    }

    /// Adds `factor` times `words` to `sum`, as far as that reaches.
    fn add_multiple(&mut self, sum: &mut [Value], factor: Value, words: &[Value]) {
        let zero = self.constant(Type::I64, 0);
        let mut carry = zero;
        for place in 0..sum.len() {
            let mut product = Args::from_slice(&[self.binary(Mul, factor, words[place])]);
            if place + 1 < sum.len() {
                product.push(self.binary(UMulHi, factor, words[place]));
            }
            // A product of two words leaves room for two more.
            for addend in [sum[place], carry] {
                product = self.add_words(Add, &product, &[addend, zero]);
            }
            sum[place] = product[0];
            carry = product[product.len() - 1];
        }
    }

    /// Whether these are two words, of which the upper only repeats the lower's sign.
    fn is_signed_word(&self, words: &[Value]) -> bool {
        let &[low, high] = words else { return false };
        match (self.function.as_const(low), &self.function[high]) {
            (Some(low), &Inst { op: Const(high), .. }) => low as i64 >> 63 == high as i64,
            (_, Inst { op: AShr, args, .. }) => args[0] == low && self.function.as_const(args[1]) == Some(63),
            _ => false,
        }
    }

    /// Shifts within words, then moves whole words by each power of two that the count holds.
    fn shift_words(&mut self, op: Op, value: &[Value], count: &[Value]) -> Args {
        let width = 64 * value.len() as u64;
        let count = if width.is_power_of_two() { count[0] } else { self.remainder_of_words(count, width) };
        // From here on, bits move towards the end of the list.
        let mut words = Args::from_slice(value);
        if op != Shl {
            words.reverse();
        }
        let fill = if op == AShr { self.sign_fill(words[0]) } else { self.constant(Type::I64, 0) };
        let within = self.function.as_const(count).map_or(count, |count| self.constant(Type::I64, count % 64));
        if !self.is_zero(within) {
            for at in (1..words.len()).rev() {
                let own = words[at];
                let next = words[at - 1];
                words[at] = match op {
                    Shl => self.op(FShl, Type::I64, &[own, next, within]),
                    _ => self.op(FShr, Type::I64, &[next, own, within]),
                };
            }
            words[0] = self.binary(op, words[0], within);
        }
        for step in (0..words.len().next_power_of_two().ilog2()).map(|power| 1 << power) {
            let bit = self.binary_const(And, count, 64 * step as u64);
            let moves = self.compare_const(Ne, bit, 0);
            for at in (0..words.len()).rev() {
                words[at] = self.select(moves, at.checked_sub(step).map_or(fill, |from| words[from]), words[at]);
            }
        }
        if op != Shl {
            words.reverse();
        }
        words
    }

    /// The remainder by a divisor of at most 32 bits.
    fn remainder_of_words(&mut self, words: &[Value], divisor: u64) -> Value {
        let word_weight = ((1u128 << 64) % u128::from(divisor)) as u64;
        words.iter().rev().fold(self.constant(Type::I64, 0), |above, &word| {
            let above = self.binary_const(Mul, above, word_weight);
            let own = self.binary_const(URem, word, divisor);
            let sum = self.binary(Add, above, own);
            if sum == own { own } else { self.binary_const(URem, sum, divisor) }
        })
    }

    fn count_in_words(&mut self, op: Op, mut words: Args) -> Value {
        if op == Cttz {
            words.reverse();
        }
        words[1..].iter().fold(self.unary(op, words[0]), |rest, &word| {
            let own = self.unary(op, word);
            if op == Ctpop {
                return self.binary(Add, rest, own);
            }
            let is_empty = self.compare_const(Eq, word, 0);
            let further = self.binary_const(Add, rest, 64u32);
            self.select(is_empty, further, own)
        })
    }

    fn order_words(&mut self, op: Op, a: &[Value], b: &[Value]) -> Value {
        let unsigned = match op {
            Slt => Ult,
            Sle => Ule,
            Sgt => Ugt,
            Sge => Uge,
            _ => op,
        };
        let top = a.len() - 1;
        // Against the least or greatest lower words, the top word decides.
        let is_bound =
            |&word: &Value| if matches!(unsigned, Ult | Uge) { self.is_zero(word) } else { self.is_ones(word) };
        let first = b[..top].iter().take_while(|word| is_bound(word)).count();
        let test = |this: &mut Self, at: usize| this.compare(if at == top { op } else { unsigned }, a[at], b[at]);
        (first + 1..=top).fold(test(self, first), |lower, at| {
            let same = self.compare(Eq, a[at], b[at]);
            let own = test(self, at);
            self.select(same, lower, own)
        })
    }
}
