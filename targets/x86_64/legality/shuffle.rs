//! Shuffles of one or two registers.
//!
//! A mask is first restated with the widest lanes that it allows. Single instructions are tried, and what is left is
//! taken apart into simpler shuffles, so every mask has an answer on every CPU. Most instructions treat each 128-bit
//! half alike, so one search serves both register sizes.

use smallvec::SmallVec;

use super::{Vectors, features, form};
use crate::ir::{Op, Type, Value};
use crate::legalize::is_run;

const ANY: i32 = -1;

type Lanes = SmallVec<[i32; 32]>;

#[derive(Clone)]
struct Shuffle {
    /// The type of the result.
    ty: Type,
    /// If one is all zeros, it is the second.
    operands: [Value; 2],
    /// For each lane, its place in the operands laid end to end. It may describe only one of two like halves.
    lanes: Lanes,
    bits: u32,
    has_zeros: bool,
}

impl Shuffle {
    fn count(&self) -> i32 {
        self.lanes.len() as i32
    }

    fn is_unary(&self) -> bool {
        self.lanes.iter().all(|&lane| lane < self.count())
    }

    /// Whether the shuffle agrees with one that takes each lane from the place that `source` gives.
    fn matches(&self, source: impl Fn(i32) -> i32) -> bool {
        let is_zero = |place: i32| self.has_zeros && place >= self.count();
        (0..)
            .zip(&self.lanes)
            .all(|(at, &lane)| lane == ANY || lane == source(at) || is_zero(lane) && is_zero(source(at)))
    }

    /// The operands with which an instruction does the shuffle, given where it takes each lane from.
    fn operands_for(&self, source: impl Fn(i32) -> i32) -> Option<[Value; 2]> {
        let count = self.count();
        let fits =
            |order: &[i32; 2]| self.matches(|at| order[(source(at) / count) as usize] * count + source(at) % count);
        Some([[0, 0], [0, 1], [1, 0]].into_iter().find(fits)?.map(|operand| self.operands[operand as usize]))
    }

    fn with_lanes(&self, source: impl Fn(i32, i32) -> i32) -> Shuffle {
        Shuffle { lanes: (0..).zip(&self.lanes).map(|(at, &lane)| source(at, lane)).collect(), ..self.clone() }
    }

    /// The same with lanes of twice the width, if they move in pairs.
    fn widened(&self) -> Option<Shuffle> {
        let is_zero = |lane: i32| self.has_zeros && lane >= self.count();
        let pair = |pair: &[i32]| match *pair {
            [ANY, ANY] => Some(ANY),
            [low, high] if [low, high].iter().all(|&lane| lane == ANY || is_zero(lane)) => Some(self.count() / 2),
            [low, high] if (low == ANY || low % 2 == 0) && (high == ANY || high % 2 == 1) => {
                (low == ANY || high == ANY || high == low + 1).then_some(low.max(high) / 2)
            }
            _ => None,
        };
        Some(Shuffle {
            lanes: self.lanes.chunks(2).map(pair).collect::<Option<_>>()?,
            bits: 2 * self.bits,
            ..self.clone()
        })
    }

    /// The lanes, restated at a width that is no greater.
    fn lanes_at(&self, bits: u32) -> Lanes {
        let split = (self.bits / bits) as i32;
        self.lanes
            .iter()
            .flat_map(|&lane| (0..split).map(move |at| if lane == ANY { ANY } else { lane * split + at }))
            .collect()
    }

    /// One half of a 256-bit shuffle that does the same within each.
    fn repeated_half(&self) -> Option<Shuffle> {
        let count = self.count();
        let half = self.count() / 2;
        let mut lanes = Lanes::from_elem(ANY, half as usize);
        for (at, &lane) in (0..).zip(&self.lanes).filter(|(_, lane)| **lane != ANY) {
            let is_zero = self.has_zeros && lane >= count;
            let local = if is_zero { half } else { lane / count * half + lane % half };
            let before = std::mem::replace(&mut lanes[(at % half) as usize], local);
            if (!is_zero && lane % count / half != at / half) || (before != ANY && before != local) {
                return None;
            }
        }
        Some(Shuffle { lanes, ..self.clone() })
    }
}

/// Packs choices among `2^width` into an instruction's number.
fn selector(lanes: &[i32], width: u32) -> u64 {
    (0..)
        .zip(lanes)
        .map(|(at, &lane)| ((if lane == ANY { at } else { lane as u32 } % (1 << width)) as u64) << (at * width))
        .sum()
}

impl Vectors<'_, '_, '_> {
    /// Each of the operands and the result may have 128 or 256 bits.
    pub(super) fn lower_shuffle(&mut self, ty: Type, operands: [Value; 2], mask: &[i32]) -> Value {
        let from = self.ty(operands[0]);
        let half = 128 / ty.lane_bits() as usize;
        if ty.bits() == 128 && from.bits() == 256 {
            return self.gather_halves(ty, operands, mask);
        }
        if ty.bits() == 256 && from.bits() == 128 {
            let is_broadcast = self.has(features::AVX2) && mask.iter().all(|&lane| lane <= 0);
            if is_broadcast {
                return self.broadcast(ty, ty.lane_bits(), operands[0]);
            }
            let halves = [&mask[..half], &mask[half..]].map(|mask| self.lower_shuffle(from, operands, mask));
            return self.join(ty, halves);
        }
        self.lower(Shuffle { ty, operands, lanes: mask.into(), bits: ty.lane_bits(), has_zeros: false })
    }

    /// 128 bits, from among the halves of two 256-bit registers.
    fn gather_halves(&mut self, ty: Type, operands: [Value; 2], mask: &[i32]) -> Value {
        let count = ty.lanes() as i32;
        let half = |this: &mut Self, at: i32| match mask.iter().any(|&lane| lane != ANY && lane / count == at) {
            true => this.half(operands[at as usize / 2], at % 2 == 1),
            false => this.undef(ty),
        };
        let halves = [0, 1, 2, 3].map(|at| half(self, at));
        let places: Vec<_> = mask
            .iter()
            .map(|&lane| (lane != ANY).then(|| (halves[(lane / count) as usize], (lane % count) as u32)))
            .collect();
        self.gather_lanes(ty, &places)
    }

    fn lower(&mut self, mut s: Shuffle) -> Value {
        let count = s.count();
        let is_void = s.operands.map(|operand| self.is_undef(operand));
        let span = if s.operands[0] == s.operands[1] { count } else { 2 * count };
        s = s.with_lanes(|_, lane| if lane == ANY || is_void[(lane / count) as usize] { ANY } else { lane % span });
        if s.lanes.iter().all(|&lane| lane == ANY) {
            return self.undef(s.ty);
        }
        let uses_first = s.lanes.iter().any(|lane| (0..count).contains(lane));
        if !uses_first || (self.is_zero(s.operands[0]) && !s.is_unary()) {
            s = s.with_lanes(|_, lane| if lane == ANY { ANY } else { (lane + count) % (2 * count) });
            s.operands.reverse();
        }
        if is_run(&s.lanes, 0) || self.is_zero(s.operands[0]) {
            return self.bitcast(s.operands[0], s.ty);
        }
        s.has_zeros = self.is_zero(s.operands[1]);
        let is_whole = s.bits * count as u32 == 256;
        let widest = if is_whole { 128 } else { 64 };
        while s.bits < widest
            && let Some(wider) = s.widened()
        {
            s = wider;
        }
        if is_whole { self.lower_256(&s) } else { self.lower_128(&s) }
    }

    fn lower_256(&mut self, s: &Shuffle) -> Value {
        let ty = s.ty;
        let [a, b] = s.operands;
        let count = s.count();
        if s.bits == 128 && s.lanes.iter().all(|&lane| lane != ANY) && !s.is_unary() {
            let control = selector(&s.lanes, 4);
            return self.with_number(form::VPERM2F128, ty, &[a, b], control);
        }
        let upper_is_free = s.lanes[count as usize / 2..].iter().all(|&lane| lane == ANY);
        if !self.has(features::AVX2) || (upper_is_free && s.repeated_half().is_none()) {
            let lanes = s.lanes_at(s.bits.min(64));
            let half_ty = Type::int(s.bits.min(64)).by(128 / s.bits.min(64));
            let operands = s.operands.map(|operand| self.bitcast(operand, half_ty.by(2 * half_ty.lanes())));
            let (low, high) = lanes.split_at(lanes.len() / 2);
            let halves = [low, high].map(|lanes| self.gather_halves(half_ty, operands, lanes));
            return self.join(ty, halves);
        }
        if s.bits < 128 && s.matches(|_| 0) {
            let low = self.half(a, false);
            return self.broadcast(ty, s.bits, low);
        }
        if s.bits < 128
            && let Some(half) = s.repeated_half()
        {
            return self.lower_128(&half);
        }
        if !s.is_unary() {
            return self.blend(s).or_else(|| self.around_quarters(s)).unwrap_or_else(|| self.move_then_blend(s));
        }
        if s.bits >= 64 {
            return self.with_number(form::VPERMQ, ty, &[a], selector(&s.lanes_at(64), 2));
        }
        if s.bits == 32 {
            let places = self.vector_constant(Type::I32.by(8), s.lanes.iter().map(|&lane| lane.max(0) as u64));
            return self.machine(form::VPERMD, ty, &[a, places]);
        }
        // Bytes move only within a half, so those that cross come from a copy with the halves exchanged.
        let bytes = s.lanes_at(8);
        let crosses = |at: i32, lane: i32| lane != ANY && lane / 16 != at / 16;
        let picked = |this: &mut Self, source: Value, crossing: bool| {
            let places = (0..).zip(&bytes).map(|(at, &lane)| if crosses(at, lane) == crossing { lane } else { ANY });
            places.clone().any(|place| place != ANY).then(|| this.pick_bytes(ty, source, places))
        };
        let is_needed = (0..).zip(&bytes).any(|(at, &lane)| crosses(at, lane));
        let exchanged = if is_needed { self.with_number(form::VPERMQ, ty, &[a], 0x4e) } else { a };
        let parts = [picked(self, a, false), picked(self, exchanged, true)].into_iter().flatten();
        parts.reduce(|own, other| self.machine(form::POR, ty, &[own, other])).expect("some lane is wanted")
    }

    /// Taking every other lane, and interleaving, stay within halves once the middle quarters have changed places: those
    /// of the result for the first, and those of the operands for the second.
    fn around_quarters(&mut self, s: &Shuffle) -> Option<Value> {
        let quarter = Some(s.count() / 4).filter(|&quarter| quarter > 0 && !s.has_zeros)?;
        let moved = |lane: i32| lane + quarter * [0, 1, -1, 0][(lane / quarter % 4) as usize];
        if let Some(half) = s.with_lanes(|at, _| s.lanes[moved(at) as usize]).repeated_half() {
            let within = self.lower_128(&half);
            return Some(self.with_number(form::VPERMQ, s.ty, &[within], 0xd8));
        }
        let half = s.with_lanes(|_, lane| if lane == ANY { ANY } else { moved(lane) }).repeated_half()?;
        let operands = s.operands.map(|operand| self.with_number(form::VPERMQ, s.ty, &[operand], 0xd8));
        Some(self.lower_128(&Shuffle { operands, ..half }))
    }

    /// Takes each byte from its place in the same half, or makes it zero.
    fn pick_bytes(&mut self, ty: Type, source: Value, places: impl Iterator<Item = i32> + Clone) -> Value {
        let places =
            places.cycle().take(ty.bytes() as usize).map(|place| if place == ANY { 0x80 } else { place as u64 % 16 });
        let control = self.vector_constant(Type::I8.by(ty.bytes()), places);
        self.machine(form::PSHUFB, ty, &[source, control])
    }

    fn lower_128(&mut self, s: &Shuffle) -> Value {
        let ty = s.ty;
        let a = s.operands[0];
        let count = s.count();
        if s.is_unary() && s.bits >= 32 {
            let control = selector(&s.lanes_at(32), 2);
            return match ty.is_float() {
                true => self.with_number(form::SHUFPS, ty, &[a, a], control),
                false => self.with_number(form::PSHUFD, ty, &[a], control),
            };
        }
        if let Some(value) = self.interleave(s).or_else(|| self.shift_lanes(s)) {
            return value;
        }
        let has_cheap_blend = s.has_zeros || s.bits < 32 || self.has(features::SSE4_1);
        if let Some(value) = has_cheap_blend.then(|| self.blend(s)).flatten() {
            return value;
        }
        if s.bits >= 32 {
            return self.pair_doublewords(s);
        }
        let stays_in_half = (0..).zip(&s.lanes).all(|(at, &lane)| lane == ANY || lane / 4 == at / 4);
        if s.bits == 16 && stays_in_half && (is_run(&s.lanes[..4], 0) || is_run(&s.lanes[4..], 4)) {
            return self.move_words_in_halves(ty, a, &s.lanes);
        }
        if self.has(features::SSSE3) {
            if s.is_unary() || s.has_zeros {
                let bytes = s.lanes_at(8);
                return self.pick_bytes(ty, a, bytes.iter().map(|&lane| if lane < 16 { lane } else { ANY }));
            }
            for by in 1..count {
                if let Some([low, high]) = s.operands_for(|at| at + by) {
                    return self.with_number(form::PALIGNR, ty, &[high, low], u64::from(by as u32 * s.bits / 8));
                }
            }
        }
        if let Some(value) = self.pack(s) {
            return value;
        }
        if s.is_unary() {
            return if s.bits == 16 { self.move_words(s) } else { self.move_bytes(s) };
        }
        for (first, second) in [(0, 1), (1, 0)] {
            if (0..)
                .zip(&s.lanes)
                .all(|(at, &lane)| lane == ANY || lane / count == if at % 2 == 0 { first } else { second })
            {
                let operands = [0, 1].map(|odd| {
                    self.lower(s.with_lanes(|at, _| s.lanes.get((2 * at + odd) as usize).copied().unwrap_or(ANY)))
                });
                return self.machine(if s.bits == 8 { form::PUNPCKLBW } else { form::PUNPCKLWD }, ty, &operands);
            }
        }
        self.move_then_blend(s)
    }

    fn interleave(&mut self, s: &Shuffle) -> Option<Value> {
        let rows = match (s.bits, s.ty.is_float()) {
            (8, _) => [form::PUNPCKLBW, form::PUNPCKHBW],
            (16, _) => [form::PUNPCKLWD, form::PUNPCKHWD],
            (32, false) => [form::PUNPCKLDQ, form::PUNPCKHDQ],
            (32, true) => [form::UNPCKLPS, form::UNPCKHPS],
            (_, false) => [form::PUNPCKLQDQ, form::PUNPCKHQDQ],
            (_, true) => [form::UNPCKLPD, form::UNPCKHPD],
        };
        let count = s.count();
        let attempt = |(row, start)| Some((row, s.operands_for(|at| at % 2 * count + start + at / 2)?));
        let (row, operands) = rows.into_iter().zip([0, count / 2]).find_map(attempt)?;
        Some(self.machine(row, s.ty, &operands))
    }

    /// Shifts of the first operand by whole lanes, within groups of 16 to 128 bits.
    fn shift_lanes(&mut self, s: &Shuffle) -> Option<Value> {
        if !s.has_zeros && !s.is_unary() {
            return None;
        }
        let groups = [
            (16, form::PSLLW_I, form::PSRLW_I),
            (32, form::PSLLD_I, form::PSRLD_I),
            (64, form::PSLLQ_I, form::PSRLQ_I),
            (128, form::PSLLDQ_I, form::PSRLDQ_I),
        ];
        for (bits, left, right) in groups {
            let size = (bits / s.bits) as i32;
            for by in (1 - size..size).filter(|&by| by != 0) {
                if s.matches(|at| if (0..size).contains(&(at % size + by)) { at + by } else { s.count() }) {
                    let amount = by.unsigned_abs() * s.bits / if bits == 128 { 8 } else { 1 };
                    return Some(self.with_number(
                        if by < 0 { left } else { right },
                        s.ty,
                        &s.operands[..1],
                        amount.into(),
                    ));
                }
            }
        }
        None
    }

    /// A shuffle in which every lane keeps its place.
    fn blend(&mut self, s: &Shuffle) -> Option<Value> {
        let ty = s.ty;
        let [a, b] = s.operands;
        let count = s.count();
        let stays = |(at, &lane): (i32, &i32)| lane == ANY || lane % count == at || (s.has_zeros && lane >= count);
        if !(0..).zip(&s.lanes).all(stays) {
            return None;
        }
        let from_second = |bits: u32| {
            let lanes = s.lanes_at(bits);
            let count = lanes.len() as i32;
            lanes.into_iter().map(move |lane| i32::from(lane >= count)).cycle().take((ty.bits() / bits) as usize)
        };
        let has_blends = self.has(features::SSE4_1) && !s.has_zeros;
        if s.bits >= 32 && has_blends {
            return Some(self.with_number(
                form::BLENDPS,
                ty,
                &[a, b],
                selector(&from_second(32).collect::<Lanes>(), 1),
            ));
        }
        if s.bits == 16 && count == 8 && has_blends {
            return Some(self.with_number(
                form::PBLENDW,
                ty,
                &[a, b],
                selector(&from_second(16).take(8).collect::<Lanes>(), 1),
            ));
        }
        let bytes = Type::I8.by(ty.bytes());
        let keep = self.vector_constant(bytes, from_second(8).map(|second| if second == 1 { 0 } else { 0xff }));
        let [a, b] = [a, b].map(|operand| self.bitcast(operand, bytes));
        let blended = if s.has_zeros { self.binary(Op::And, a, keep) } else { self.select(keep, a, b) };
        Some(self.bitcast(blended, ty))
    }

    fn move_then_blend(&mut self, s: &Shuffle) -> Value {
        let count = s.count();
        let moved = |operand: i32| match operand == 1 && s.has_zeros {
            true => s.operands[1],
            false => {
                self.lower(s.with_lanes(|_, lane| if lane != ANY && lane / count == operand { lane } else { ANY }))
            }
        };
        let operands = [0, 1].map(moved);
        let in_place = s.with_lanes(|at, lane| if lane == ANY { ANY } else { lane / count * count + at });
        self.blend(&Shuffle { operands, ..in_place }).expect("every lane is in its place")
    }

    /// `shufps` fills each half from one register, so a half that mixes the operands is gathered first.
    fn pair_doublewords(&mut self, s: &Shuffle) -> Value {
        let mut lanes = s.lanes_at(32);
        if s.ty.bits() == 128
            && s.bits == 32
            && let Some(operands) = s.operands_for(|at| if at == 0 { 4 } else { at })
        {
            return self.machine(form::MERGE32, s.ty, &operands);
        }
        let sources = [0, 2].map(|start| {
            let first = lanes[start];
            let second = lanes[start + 1];
            if first == ANY || second == ANY || first / 4 == second / 4 {
                return s.operands[usize::from(first.max(second) >= 4)];
            }
            (lanes[start], lanes[start + 1]) = (0, 2);
            let operands = [first, second].map(|lane| s.operands[lane as usize / 4]);
            self.with_number(form::SHUFPS, s.ty, &operands, selector(&[first, first, second, second], 2))
        });
        self.with_number(form::SHUFPS, s.ty, &sources, selector(&lanes, 2))
    }

    /// Every other byte or word of the operands.
    fn pack(&mut self, s: &Shuffle) -> Option<Value> {
        let (is_odd, operands) =
            [false, true].into_iter().find_map(|odd| Some((odd, s.operands_for(|at| 2 * at + i32::from(odd))?)))?;
        let wide = Type::int(2 * s.bits).by(s.ty.bits() / (2 * s.bits));
        let mut in_range = |operand| {
            let pairs = self.bitcast(operand, wide);
            match (s.bits, is_odd) {
                (8, false) => self.binary_const(Op::And, pairs, 0xffu32),
                (8, true) => self.binary_const(Op::LShr, pairs, 8u32),
                _ => {
                    let upper = self.binary_const(Op::Shl, pairs, if is_odd { 0u32 } else { 16 });
                    self.binary_const(Op::AShr, upper, 16u32)
                }
            }
        };
        let first = in_range(operands[0]);
        let second = if operands[0] == operands[1] { first } else { in_range(operands[1]) };
        Some(self.machine(if s.bits == 8 { form::PACKUSWB } else { form::PACKSSDW }, s.ty, &[first, second]))
    }

    fn move_words_in_halves(&mut self, ty: Type, mut value: Value, lanes: &[i32]) -> Value {
        for (row, lanes) in [form::PSHUFLW, form::PSHUFHW].into_iter().zip(lanes.chunks(4)) {
            if selector(lanes, 2) != selector(&[ANY; 4], 2) {
                value = self.with_number(row, ty, &[value], selector(lanes, 2));
            }
        }
        self.bitcast(value, ty)
    }

    /// Words move only within a 64-bit half, so each half is first given the two doublewords that it needs.
    fn move_words(&mut self, s: &Shuffle) -> Value {
        let mut doublewords = [ANY; 4];
        let mut words = s.lanes.clone();
        for (at, word) in words.iter_mut().enumerate().filter(|(_, word)| **word != ANY) {
            let room = &mut doublewords[at / 4 * 2..][..2];
            let is_free = |place: usize| room[place] == ANY || room[place] == *word / 2;
            let holder = room.iter().position(|&known| known == *word / 2);
            let Some(place) = holder.or([*word as usize / 2 % 2, 0, 1].into_iter().find(|&place| is_free(place)))
            else {
                let halves = [0, 1]
                    .map(|half| self.move_words(&s.with_lanes(|_, lane| if lane / 4 == half { lane } else { ANY })));
                let in_place = s.with_lanes(|at, lane| if lane == ANY { ANY } else { lane / 4 * 8 + at });
                return self.lower(Shuffle { operands: halves, ..in_place });
            };
            room[place] = *word / 2;
            *word = 2 * place as i32 + *word % 2;
        }
        let gathered = self.lower(Shuffle { lanes: doublewords[..].into(), bits: 32, ..s.clone() });
        self.move_words_in_halves(s.ty, gathered, &words)
    }

    /// Without `pshufb`, bytes move as words.
    fn move_bytes(&mut self, s: &Shuffle) -> Value {
        let ty = s.ty;
        let a = s.operands[0];
        if let Some(words) = s.with_lanes(|_, lane| if lane == ANY { ANY } else { lane ^ 1 }).widened() {
            let moved = self.lower(words);
            let moved = self.bitcast(moved, Type::I16.by(8));
            let exchanged = self.binary_const(Op::RotL, moved, 8u32);
            return self.bitcast(exchanged, ty);
        }
        let is_doubled = s.lanes.chunks(2).all(|pair| pair[0] == pair[1] || pair.contains(&ANY));
        let filler = if is_doubled { a } else { self.constant(ty, 0) };
        let operands = [form::PUNPCKLBW, form::PUNPCKHBW].map(|row| self.machine(row, ty, &[a, filler]));
        let words = |lanes: Lanes| Shuffle { ty, operands, lanes, bits: 16, has_zeros: false };
        if is_doubled {
            return self.lower(words(s.lanes.chunks(2).map(|pair| pair[0].max(pair[1])).collect()));
        }
        let halves = [&s.lanes[..8], &s.lanes[8..]].map(|lanes| self.lower(words(lanes.into())));
        self.machine(form::PACKUSWB, ty, &halves)
    }
}
