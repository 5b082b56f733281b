//! Shuffles of one or two registers. One is taken as a list of bytes, so an instruction for lanes of any size may do it.
//! The last resort is a table lookup, which does them all but needs a constant.

use super::vector::{machine, row_for};
use super::{Form, form};
use crate::ir::{Inst, Op, Type, Value};
use crate::legalize::Legalizer;
use crate::targets::aarch64::table::TABLES;

/// The vector and the place in it that each byte of the result comes from, if it matters.
type Bytes = [Option<(Value, usize)>];

/// The operand and its lane that go to lane `i` of `n`. `k` is the instruction's number, or else the size of a lane.
type Pick = fn(usize, usize, usize) -> (usize, usize);

/// Each with the number of its vector operands.
const PERMUTES: [(Form, usize, Pick); 11] = [
    (form::DUP, 1, |_, _, k| (0, k)),
    (form::UZP1, 2, |i, n, _| (2 * i / n, 2 * i % n)),
    (form::UZP2, 2, |i, n, _| (2 * i / n, 2 * i % n + 1)),
    (form::ZIP1, 2, |i, _, _| (i % 2, i / 2)),
    (form::ZIP2, 2, |i, n, _| (i % 2, (i + n) / 2)),
    (form::TRN1, 2, |i, _, _| (i % 2, i & !1)),
    (form::TRN2, 2, |i, _, _| (i % 2, i | 1)),
    (form::REV16, 1, |i, _, k| (0, i ^ (2 / k - 1))),
    (form::REV32, 1, |i, _, k| (0, i ^ (4 / k - 1))),
    (form::REV64, 1, |i, _, k| (0, i ^ (8 / k - 1))),
    (form::EXT, 2, |i, n, k| ((i + k) / n, (i + k) % n)),
];
const LANE_SIZES: [usize; 4] = [8, 4, 2, 1];
/// With more, a lookup is shorter.
const MAX_INSERTIONS: usize = 2;

fn lanes_of(size: usize, lane: usize) -> Type {
    Type::int(8 * lane as u32).by((size / lane) as u32)
}

pub(super) fn lower(l: &mut Legalizer, inst: &Inst, mask: &[i32]) -> Option<Value> {
    let from = l.ty(inst.args[0]);
    if !l.legal.has_type(from) || !l.legal.has_type(inst.ty) {
        return by_fours(l, inst, mask);
    }
    let lane = from.lane().bytes() as usize;
    let source = |at: usize| {
        let picked = usize::try_from(mask[at / lane]).ok()?;
        let vector = inst.args[picked / from.lanes() as usize];
        (!l.is_undef(vector)).then_some((vector, picked % from.lanes() as usize * lane + at % lane))
    };
    let bytes: Vec<_> = (0..mask.len() * lane).map(source).collect();
    let ty = inst.ty;
    if bytes.iter().all(Option::is_none) {
        return Some(l.undef(ty));
    }
    let simple = resize(l, &bytes, ty).or_else(|| permute(l, &bytes, ty)).or_else(|| insert(l, &bytes, ty));
    Some(simple.or_else(|| permute_and_turn(l, &bytes, ty)).unwrap_or_else(|| look_up(l, &bytes, ty)))
}

/// To take every fourth lane, or to interleave four vectors, is to do so with every second, twice. Those steps take one
/// instruction for each register.
fn by_fours(l: &mut Legalizer, inst: &Inst, mask: &[i32]) -> Option<Value> {
    let length = mask.len() as i32;
    if length < 4 || !l.converts_in_registers(inst) {
        return None;
    }
    let available = 2 * l.ty(inst.args[0]).lanes() as i32;
    let start = mask[0];
    let is = |place: &dyn Fn(i32) -> i32| (0..).zip(mask).all(|(i, &lane)| lane == place(i));
    let [first, second]: [Vec<i32>; 2] = if (0..4).contains(&start) && 4 * length <= available && is(&|i| 4 * i + start)
    {
        [(0..2 * length).map(|i| 2 * i + start % 2).collect(), (0..length).map(|i| 2 * i + start / 2).collect()]
    } else if length == available && length > 4 && length % 4 == 0 && is(&|i| i / 4 + i % 4 * (length / 4)) {
        [(); 2].map(|()| (0..length).map(|i| i / 2 + i % 2 * (length / 2)).collect())
    } else {
        return None;
    };
    let between = l.shuffle(inst.args[0], inst.args[1], &first);
    Some(l.shuffle(between, between, &second))
}

/// The operands with which an instruction that picks so gives these bytes.
fn operands(bytes: &Bytes, lane: usize, pick: impl Fn(usize) -> (usize, usize)) -> Option<[Value; 2]> {
    let mut found = [None; 2];
    for (at, &byte) in bytes.iter().enumerate() {
        let Some((vector, place)) = byte else { continue };
        let (operand, picked) = pick(at / lane);
        if picked * lane + at % lane != place || *found[operand].get_or_insert(vector) != vector {
            return None;
        }
    }
    Some([found[0].or(found[1])?, found[1].or(found[0])?])
}

/// A half of a register is moved as a `double`, which the combiner and the patterns see through.
fn resize(l: &mut Legalizer, bytes: &Bytes, ty: Type) -> Option<Value> {
    let pair = Type::F64.by(2);
    let run = |half: usize| Some((half, operands(bytes, 8, |i| (0, i + half))?[0]));
    let (half, vector) = run(0).or_else(|| if ty.bits() == 64 { run(1) } else { None })?;
    let resized = match (l.ty(vector).bits(), ty.bits()) {
        (128, 64) => {
            let halves = l.bitcast(vector, pair);
            l.extract(halves, half as u32)
        }
        (64, 128) => {
            let low = l.bitcast(vector, Type::F64);
            let rest = l.undef(pair);
            l.insert(rest, low, 0)
        }
        _ => vector,
    };
    Some(l.bitcast(resized, ty))
}

/// A short result may be the low half of what an instruction for whole registers gives.
fn permute(l: &mut Legalizer, bytes: &Bytes, ty: Type) -> Option<Value> {
    for (size, lane) in (bytes.len()..=16).step_by(8).flat_map(|size| LANE_SIZES.map(|lane| (size, lane))) {
        for (form, count, pick) in PERMUTES {
            let Some(row) = row_for(form, lanes_of(size, lane)) else { continue };
            let has_number = TABLES.rows[usize::from(row)].inputs().count() > count;
            let numbers = if has_number { 0..(if count == 1 { 16 } else { size }) / lane } else { lane..lane + 1 };
            for k in numbers {
                let Some([a, b]) = operands(bytes, lane, |i| pick(i, size / lane, k)) else { continue };
                let mut args = vec![a, b];
                args.truncate(count);
                args.extend(has_number.then(|| l.constant(Type::I32, k as u64)));
                return Some(l.op(Op::Machine(row), ty, &args));
            }
        }
    }
    None
}

/// One instruction, and then the halves change places. That is how a vector is reversed.
fn permute_and_turn(l: &mut Legalizer, bytes: &Bytes, ty: Type) -> Option<Value> {
    let half = bytes.len() / 2;
    let turned = permute(l, &[&bytes[half..], &bytes[..half]].concat(), ty)?;
    let by = l.constant(Type::I32, half as u64);
    Some(machine(l, form::EXT, lanes_of(bytes.len(), 1), ty, &[turned, turned, by]))
}

/// One operand has nearly all lanes in their places.
fn insert(l: &mut Legalizer, bytes: &Bytes, ty: Type) -> Option<Value> {
    let plan = |(lane, base): (usize, Value)| {
        let mut moves = Vec::new();
        for (to, wanted) in bytes.chunks(lane).enumerate() {
            let Some(&(vector, place)) = wanted.iter().flatten().next() else { continue };
            operands(wanted, lane, |_| (0, place / lane))?;
            moves.extend(((vector, place / lane) != (base, to)).then_some((vector, to | (place / lane) << 16)));
        }
        (moves.len() <= MAX_INSERTIONS).then_some((lane, base, moves))
    };
    let choices = LANE_SIZES.into_iter().flat_map(|lane| sources(bytes).map(|base| (lane, base)));
    let (lane, base, moves) = choices.filter_map(plan).min_by_key(|(.., moves)| moves.len())?;
    Some(moves.into_iter().fold(base, |before, (vector, lanes)| {
        let lanes = l.constant(Type::I32, lanes as u64);
        machine(l, form::INS, lanes_of(16, lane), ty, &[before, vector, lanes])
    }))
}

/// The two vectors that are drawn on, or the one twice.
fn sources(bytes: &Bytes) -> [Value; 2] {
    let mut vectors = bytes.iter().flatten().map(|&(vector, _)| vector);
    let first = vectors.next().expect("some byte matters");
    [first, vectors.find(|&vector| vector != first).unwrap_or(first)]
}

fn look_up(l: &mut Legalizer, bytes: &Bytes, ty: Type) -> Value {
    let [a, b] = sources(bytes);
    let size = l.ty(a).bytes() as usize;
    let like = lanes_of(bytes.len(), 1);
    let place =
        |byte: &Option<(Value, usize)>| byte.map_or(255, |(from, at)| at + usize::from(from != a) * size) as u64;
    let places = l.vector_constant(like, bytes.iter().map(place));
    if a != b && size == 16 {
        return machine(l, form::TBL2, like, ty, &[a, b, places]);
    }
    let table = if a == b { a } else { machine(l, form::ZIP1, lanes_of(16, 8), lanes_of(16, 1), &[a, b]) };
    machine(l, form::TBL1, like, ty, &[table, places])
}
