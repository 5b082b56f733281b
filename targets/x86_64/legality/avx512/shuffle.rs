//! Shuffles to or from 512 bits. A permute by a vector of indices does any of them, so the search is only for the
//! instructions that need no such constant or that stay within each 128 bits, which is faster.

use super::{Form, Vectors, by_width, features, form};
use crate::ir::Op::Or;
use crate::ir::{Type, Value};
use crate::legalize::is_run;

const ANY: i32 = -1;

/// By the width of the lanes, from 8 bits to 64.
const BROADCASTS: [Form; 4] = [form::VPBROADCASTB, form::VPBROADCASTW, form::VPBROADCASTD, form::VPBROADCASTQ];
const PERMUTES: [Form; 4] = [form::PERMUTEB, form::PERMUTEW, form::PERMUTED, form::PERMUTEQ];
const PERMUTES_OF_TWO: [Form; 4] = [form::PERMUTE_INTOB, form::PERMUTE_INTOW, form::PERMUTE_INTOD, form::PERMUTE_INTOQ];
const UNPACKS: [[Form; 2]; 4] = [
    [form::PUNPCKLBW, form::PUNPCKHBW],
    [form::PUNPCKLWD, form::PUNPCKHWD],
    [form::PUNPCKLDQ, form::PUNPCKHDQ],
    [form::PUNPCKLQDQ, form::PUNPCKHQDQ],
];

/// For each lane of 512 bits, its place in two such registers laid end to end.
#[derive(Clone)]
struct Lanes(Vec<i32>);

impl Lanes {
    fn count(&self) -> i32 {
        self.0.len() as i32
    }

    fn ty(&self) -> Type {
        Type::int(512 / self.count() as u32).by(self.count() as u32)
    }

    fn wanted(&self) -> impl Iterator<Item = (i32, i32)> {
        (0..).zip(self.0.iter().copied()).filter(|&(_, lane)| lane != ANY)
    }

    fn is_unary(&self) -> bool {
        self.0.iter().all(|&lane| lane < self.count())
    }

    /// The same with this many lanes, if those that make one of them move together.
    fn with_count(&self, count: i32) -> Option<Lanes> {
        if count >= self.count() {
            let split = count / self.count();
            let parts = |&lane: &i32| (0..split).map(move |at| if lane == ANY { ANY } else { lane * split + at });
            return Some(Lanes(self.0.iter().flat_map(parts).collect()));
        }
        let size = self.count() / count;
        let joined = |run: &[i32]| {
            let Some(&last) = run.iter().max().filter(|&&lane| lane != ANY) else { return Some(ANY) };
            is_run(run, last / size * size).then_some(last / size)
        };
        self.0.chunks(size as usize).map(joined).collect::<Option<_>>().map(Lanes)
    }

    /// The order of the operands in which an instruction does this shuffle, given where it takes each lane from.
    fn order_for(&self, source: impl Fn(i32) -> i32) -> Option<[usize; 2]> {
        let count = self.count();
        let fits = |order: &[usize; 2]| {
            self.wanted()
                .all(|(at, lane)| lane == order[(source(at) / count) as usize] as i32 * count + source(at) % count)
        };
        [[0, 0], [0, 1], [1, 0]].into_iter().find(fits)
    }

    /// The number of an instruction that has two bits for each of four choices. `choice` says which one a lane is up to,
    /// and what it must be.
    fn selector(&self, choice: impl Fn(i32, i32) -> (i32, i32)) -> i32 {
        self.wanted().map(|(at, lane)| choice(at, lane)).fold(0, |number, (field, value)| number | value << (2 * field))
    }
}

impl Vectors<'_, '_, '_> {
    pub(super) fn shuffle_wide(&mut self, ty: Type, operands: [Value; 2], mask: &[i32]) -> Value {
        let from = self.ty(operands[0]);
        let count = from.lanes() as i32;
        let span = if operands[0] == operands[1] { count } else { 2 * count };
        let place = |&lane: &i32| {
            if lane == ANY || self.is_undef(operands[(lane / count) as usize]) { ANY } else { lane % span }
        };
        let mask: Vec<i32> = mask.iter().map(place).collect();
        if mask.iter().all(|&lane| lane == ANY) {
            return self.undef(ty);
        }
        if mask.iter().all(|&lane| lane == ANY || lane >= count) {
            let mask: Vec<i32> = mask.iter().map(|&lane| (lane - count).max(ANY)).collect();
            return self.shuffle_wide(ty, [operands[1]; 2], &mask);
        }
        if ty.bits() < 512 {
            return self.narrowing_shuffle(ty, operands, &mask);
        }
        if mask.iter().all(|&lane| lane <= 0) {
            let low = self.slice(operands[0], 0, 128 / ty.lane_bits());
            return self.machine(BROADCASTS[by_width(ty)], ty, &[low]);
        }
        if from.bits() < 512 {
            return self.widening_shuffle(ty, operands, &mask);
        }
        let shuffled = self.permute(operands, Lanes(mask));
        self.bitcast(shuffled, ty)
    }

    /// What comes from one piece of the operands is a shuffle of that piece, and so is what comes from two that lie low.
    fn narrowing_shuffle(&mut self, ty: Type, operands: [Value; 2], mask: &[i32]) -> Value {
        let count = ty.lanes() as i32;
        let each = (512 / ty.bits()) as i32;
        let mut pieces: Vec<i32> = mask.iter().filter(|&&lane| lane != ANY).map(|lane| lane / count).collect();
        pieces.sort_unstable();
        pieces.dedup();
        if pieces.len() == 1 || pieces == [0, each] {
            let [a, b] = [pieces[0], pieces[pieces.len() - 1]]
                .map(|at| self.piece(operands[(at / each) as usize], ty.bits(), (at % each) as u32));
            let place = |&lane: &i32| {
                if lane == ANY { ANY } else { i32::from(lane / count != pieces[0]) * count + lane % count }
            };
            return self.shuffle(a, b, &mask.iter().map(place).collect::<Vec<_>>());
        }
        let mut padded = mask.to_vec();
        padded.resize((count * each) as usize, ANY);
        let whole = self.shuffle(operands[0], operands[1], &padded);
        self.piece(whole, ty.bits(), 0)
    }

    /// The operands are laid end to end in one register.
    fn widening_shuffle(&mut self, ty: Type, operands: [Value; 2], mask: &[i32]) -> Value {
        let count = self.ty(operands[0]).lanes() as i32;
        let mut whole = self.undef(ty);
        let (low, high) = mask.split_at(count as usize);
        let is_repeated =
            is_run(low, 0) && is_run(high, 0) && high.len() == low.len() && high.iter().any(|&lane| lane != ANY);
        whole = self.with_piece(whole, operands[0], 0);
        if is_repeated {
            return self.with_piece(whole, operands[0], 1);
        }
        if mask.iter().any(|&lane| lane >= count) {
            whole = self.with_piece(whole, operands[1], 1);
        }
        self.shuffle(whole, whole, mask)
    }

    /// A shuffle of whole registers, of which the first is used. The result may have any lanes.
    fn permute(&mut self, operands: [Value; 2], lanes: Lanes) -> Value {
        if is_run(&lanes.0, 0) {
            return operands[0];
        }
        let widest = [8, 16, 32].into_iter().find_map(|count| lanes.with_count(count)).unwrap_or(lanes);
        let ty = widest.ty();
        let [a, b] = operands.map(|operand| self.bitcast(operand, ty));
        if let Some(done) = self.permute_by_number([a, b], &widest) {
            return done;
        }
        let count = widest.count();
        if widest.wanted().all(|(at, lane)| lane % count == at) {
            let from_second =
                self.vector_constant(ty, widest.0.iter().map(|&lane| u64::from(lane >= count) * ty.lane_mask()));
            return self.select(from_second, b, a);
        }
        let block = count / 4;
        let stays_in_blocks = widest.wanted().all(|(at, lane)| lane % count / block == at / block);
        let has_byte_permutes = self.has(features::AVX512VBMI);
        let has_one_source = widest.is_unary() || self.is_zero(b);
        if stays_in_blocks && (has_one_source && count >= 32 || count == 64 && !has_byte_permutes) {
            let bytes = widest.with_count(64).expect("any lanes can be split");
            let [first, second] = [(a, 0), (b, 1)].map(|(source, operand)| {
                let is_used = !self.is_zero(source) && bytes.wanted().any(|(_, lane)| lane / 64 == operand);
                let place = |&lane: &i32| (lane != ANY && lane / 64 == operand).then_some(lane % 16);
                if is_used {
                    self.bytes_within_blocks(source, bytes.0.iter().map(place))
                } else {
                    self.constant(Type::I8.by(64), 0)
                }
            });
            return self.binary(Or, first, second);
        }
        if count == 64 && !has_byte_permutes {
            return self.permute_bytes_as_words([a, b], &widest);
        }
        let indices = self.vector_constant(ty, widest.0.iter().map(|&lane| lane.max(0) as u64));
        if widest.is_unary() {
            return self.machine(PERMUTES[by_width(ty)], ty, &[a, indices]);
        }
        self.machine(PERMUTES_OF_TWO[by_width(ty)], ty, &[a, indices, b])
    }

    /// The instructions that need no vector of indices.
    fn permute_by_number(&mut self, operands: [Value; 2], lanes: &Lanes) -> Option<Value> {
        let ty = lanes.ty();
        let count = lanes.count();
        let block = count / 4;
        let ordered = |order: [usize; 2]| order.map(|at| operands[at]);
        for (high, form) in (0..).zip(UNPACKS[by_width(ty)]) {
            if let Some(order) =
                lanes.order_for(|at| at % 2 * count + at / block * block + (at % block + high * block) / 2)
            {
                return Some(self.machine(form, ty, &ordered(order)));
            }
        }
        if let Some(words) = lanes.with_count(16) {
            let number = words.selector(|at, lane| (at % 4, lane % 4));
            match words.order_for(|at| at % 4 / 2 * 16 + at / 4 * 4 + (number >> (at % 4 * 2) & 3)) {
                Some([0, 0]) => return Some(self.with_number(form::PSHUFD, ty, &operands[..1], number as u64)),
                Some(order) => return Some(self.with_number(form::SHUFPS, ty, &ordered(order), number as u64)),
                None => {}
            }
            let (at, lane) = words.wanted().next()?;
            let start = (lane - at).rem_euclid(16);
            if let Some([low, high]) = words.order_for(|at| start + at) {
                return Some(self.with_number(form::VALIGND, ty, &ordered([high, low]), start as u64));
            }
        }
        if let Some(blocks) = lanes.with_count(4) {
            let number = blocks.selector(|at, lane| (at, lane % 4));
            if let Some(order) = blocks.order_for(|at| at / 2 * 4 + (number >> (at * 2) & 3)) {
                return Some(self.with_number(form::VSHUFI64X2, ty, &ordered(order), number as u64));
            }
        }
        let bytes = lanes.with_count(64)?;
        let (at, lane) = bytes.wanted().next()?;
        let start = (lane - at).rem_euclid(16);
        let [low, high] = bytes.order_for(|at| (at % 16 + start) / 16 * 64 + at / 16 * 16 + (at + start) % 16)?;
        Some(self.with_number(form::PALIGNR, ty, &ordered([high, low]), start as u64))
    }

    /// Takes each byte from its place in the same 128 bits, or makes it zero.
    fn bytes_within_blocks(&mut self, source: Value, places: impl Iterator<Item = Option<i32>>) -> Value {
        let ty = Type::I8.by(64);
        let control = self.vector_constant(ty, places.map(|place| place.map_or(0x80, |place| place as u64)));
        self.machine(form::PSHUFB, ty, &[source, control])
    }

    /// Each word of the result takes the word that holds its low byte, and then likewise for its high byte.
    fn permute_bytes_as_words(&mut self, operands: [Value; 2], bytes: &Lanes) -> Value {
        let words = operands.map(|operand| self.bitcast(operand, Type::I16.by(32)));
        let [low, high] = [0, 1].map(|parity| {
            let holders: Vec<i32> = bytes.0.iter().skip(parity).step_by(2).map(|&lane| lane.div_euclid(2)).collect();
            let moved = self.shuffle(words[0], words[1], &holders);
            let place = |(at, &lane): (i32, &i32)| {
                (lane != ANY && at % 2 == parity as i32).then_some(at % 16 / 2 * 2 + lane % 2)
            };
            self.bytes_within_blocks(moved, (0..).zip(&bytes.0).map(place))
        });
        self.binary(Or, low, high)
    }
}
