//! Rewrites of the operations between moves, so that fewer lanes move or are computed.
//!
//! An operation that is replaced becomes a shuffle of the new one, which then merges with the moves around it.

use smallvec::SmallVec;

use super::bytes::{BLOCK, Byte, Bytes, is_undefined, low_bits, run};
use super::emit::Emitter;
use super::table::Reads;
use super::trace::{Depth, Traces, has_bytes};
use crate::ir::{Args, Function, Inst, Op, Promises, Type, Value};
use crate::legalize::is_run;
use crate::target::{Action, Legal};

/// For each lane, the vector and the lane of it that it is, unless it does not matter.
type Lanes = SmallVec<[Option<(Value, usize)>; 16]>;

/// What becomes of an instruction.
enum Change {
    /// It is this shuffle, with lanes of so many bytes, of an operation on the given vectors as they are cast.
    Shuffled {
        op: Op,
        ty: Type,
        args: SmallVec<[(Value, Type); 3]>,
        lane: usize,
        mask: Vec<i32>,
    },
    /// It stores only this half of its vector.
    HalfStore(usize),
    Gone,
}

/// The block's new instructions, if anything changes.
pub(super) fn reshape(function: &mut Function, insts: &[Value], traces: &Traces, legal: Legal) -> Option<Vec<Value>> {
    let find = |&value: &Value| {
        let fact = traces.fact(value).filter(|fact| fact.is_live)?;
        let site = Site { function, traces, legal, value, inst: &function[value], demanded: fact.demanded };
        match site.inst.op {
            Op::Store(_) => site.partial_store(),
            _ if !site.inst.ty.is_vector() || traces.moved(value, Depth::Whole).is_some() => None,
            _ => site
                .horizontal()
                .or_else(|| site.unpermuted(false))
                .or_else(|| site.unpermuted(true))
                .or_else(|| site.narrowed()),
        }
    };
    let changes: Vec<Option<Change>> = insts.iter().map(find).collect();
    changes.iter().find(|change| change.is_some())?;
    let mut emitter = Emitter::new(function);
    for (&value, change) in insts.iter().zip(changes) {
        emitter.origin = emitter.function[value].origin;
        match change {
            None => {}
            Some(Change::Gone) => continue,
            Some(Change::HalfStore(half)) => store_half(&mut emitter, value, half),
            Some(Change::Shuffled { op, ty, args, lane, mask }) => {
                let args: Args = args.iter().map(|&(arg, ty)| emitter.cast(arg, ty)).collect();
                let new = emitter.op(op, ty, &args);
                let own = emitter.ty(value);
                let shuffled = shuffle(&mut emitter, new, lane, mask);
                let shuffled = emitter.cast(shuffled, own);
                let inst = &mut emitter.function[value];
                (inst.op, inst.args, inst.promises) = (Op::Bitcast, Args::from_slice(&[shuffled]), Promises::empty());
            }
        }
        emitter.keep(value);
    }
    Some(emitter.finish())
}

fn shuffle(emitter: &mut Emitter, vector: Value, lane: usize, mask: Vec<i32>) -> Value {
    let own = emitter.ty(vector);
    let lane = if own.lane().bytes() as usize == lane { own.lane() } else { Type::int(8 * lane as u32) };
    let vector = emitter.cast(vector, lane.by(own.bytes() / lane.bytes()));
    let ty = lane.by(mask.len() as u32);
    let op = Op::Shuffle(emitter.function.masks.push(mask.into()));
    emitter.op(op, ty, &[vector, vector])
}

fn store_half(emitter: &mut Emitter, store: Value, half: usize) {
    let Inst { op: Op::Store(access), ref args, .. } = emitter.function[store] else { return };
    let [mut address, vector] = [args[0], args[1]];
    let ty = emitter.ty(vector);
    let lanes = ty.lanes() as usize / 2;
    let mask = (half * lanes..(half + 1) * lanes).map(|lane| lane as i32).collect();
    let vector = shuffle(emitter, vector, ty.lane().bytes() as usize, mask);
    let offset = half as u64 * u64::from(ty.bytes() / 2);
    if offset > 0 {
        let offset = emitter.function.constant(Type::I64, offset);
        address = emitter.op(Op::PtrAdd, emitter.ty(address), &[address, offset]);
    }
    let inst = &mut emitter.function[store];
    (inst.op, inst.args) = (Op::Store(access.at_offset(offset)), Args::from_slice(&[address, vector]));
}

struct Site<'a> {
    function: &'a Function,
    traces: &'a Traces<'a>,
    legal: Legal,
    value: Value,
    inst: &'a Inst,
    demanded: u64,
}

impl Site<'_> {
    fn ty(&self, value: Value) -> Type {
        self.function[value].ty
    }

    /// Whether this is a move that only the instruction uses.
    fn dies(&self, operand: Value) -> bool {
        let operand = self.traces.uncast(self.function, operand);
        self.traces.moved(operand, Depth::Whole).is_some()
            && self.traces.fact(operand).is_some_and(|fact| fact.uses == 1)
    }

    /// Where the demanded lanes of an operand come from, if all are whole lanes of vectors.
    fn lanes(&self, operand: Value, size: usize) -> Option<Lanes> {
        let bytes = self.traces.whole(self.function, operand);
        let lane = |(at, bytes): (usize, &[Byte<Value>])| {
            if self.demanded >> (at * size) & low_bits(size) == 0 || is_undefined(bytes) {
                return Some(None);
            }
            let (source, start) = run(bytes)?;
            let start = usize::try_from(start).ok().filter(|start| start.is_multiple_of(size))?;
            self.ty(source).is_vector().then_some(Some((source, start / size)))
        };
        bytes.chunks(size).enumerate().map(lane).collect()
    }

    /// What is undefined need not be stored, and a sum with it may be anything as well.
    fn partial_store(&self) -> Option<Change> {
        let Op::Store(access) = self.inst.op else { return None };
        let ty = self.ty(self.inst.args[1]);
        if !ty.is_vector()
            || !has_bytes(ty)
            || !access.is_simple()
            || !access.flags.is_empty()
            || !self.traces.reshapes_loads
        {
            return None;
        }
        let stored = &self.function[self.traces.uncast(self.function, self.inst.args[1])];
        let is_sum = matches!(stored.op, Op::Add | Op::Sub | Op::Xor) && stored.args[0] != stored.args[1];
        let terms: SmallVec<[Bytes; 2]> = match is_sum {
            true => stored.args.iter().map(|&arg| self.traces.whole(self.function, arg)).collect(),
            false => SmallVec::from_elem(self.traces.whole(self.function, self.inst.args[1]), 1),
        };
        let size = ty.bytes() as usize / 2;
        match [0, size].map(|start| terms.iter().any(|bytes| is_undefined(&bytes[start..][..size]))) {
            [true, true] => Some(Change::Gone),
            [low, high] if low != high && size >= BLOCK => Some(Change::HalfStore(low.into())),
            _ => None,
        }
    }

    /// An operation on neighbouring lanes. The instruction for that shuffles both operands itself, and takes as long as
    /// two shuffles would.
    fn horizontal(&self) -> Option<Change> {
        let Inst { op, ty, ref args, .. } = *self.inst;
        let rows = self.traces.table.arithmetic.iter().filter(|known| known.horizontal == Some((op, ty.lane())));
        rows.clone().next()?;
        let size = self.traces.lane_size(self.function, self.inst)?;
        let [first, second] = [self.lanes(args[0], size)?, self.lanes(args[1], size)?];
        let mut sources: SmallVec<[Value; 2]> = SmallVec::new();
        let mut pairs = Lanes::new();
        for (&a, &b) in first.iter().zip(&second) {
            let pair = a.zip(b);
            if let Some(((source, x), (other, y))) = pair {
                if source != other || x ^ y != 1 || (x > y && !op.is_commutative()) {
                    return None;
                }
                sources.extend((!sources.contains(&source)).then_some(source));
            }
            pairs.push(pair.map(|((source, lane), _)| (source, lane / 2)));
        }
        let is_in_place =
            |lanes: &Lanes| lanes.iter().enumerate().all(|(at, lane)| lane.is_none_or(|lane| lane == (sources[0], at)));
        if !matches!(sources.len(), 1 | 2) || is_in_place(&first) || is_in_place(&second) {
            return None;
        }
        let widest = sources.iter().map(|&source| self.ty(source).bytes()).max()?;
        let known = rows.into_iter().find(|known| u32::from(known.row.operands[0].bits) == 8 * widest)?;
        let half = BLOCK / size / 2;
        let mask_for = |order: [Value; 2]| -> Vec<i32> {
            let place = |(at, pair): (usize, &Option<(Value, usize)>)| {
                let Some((source, number)) = *pair else { return -1 };
                let side = if order[0] == order[1] { at / half % 2 } else { usize::from(source == order[1]) };
                (number / half * 2 * half + side * half + number % half) as i32
            };
            pairs.iter().enumerate().map(place).collect()
        };
        let mut order = [sources[0], sources[sources.len() - 1]];
        if is_run(&mask_for([order[1], order[0]]), 0) {
            order.reverse();
        }
        let mask = mask_for(order);
        let takes_more_shuffles = size < 4 || widest as usize > BLOCK;
        let whole = ty.by(widest / size as u32);
        (args.iter().all(|&arg| self.dies(arg)) && (is_run(&mask, 0) || takes_more_shuffles)).then(|| {
            Change::Shuffled {
                op: Op::Machine(known.number),
                ty: whole,
                args: order.into_iter().map(|source| (source, whole)).collect(),
                lane: size,
                mask,
            }
        })
    }

    /// Operands that are all shuffled alike, or that are the same in each lane, can be shuffled after the operation.
    fn unpermuted(&self, keeps_splats: bool) -> Option<Change> {
        let Inst { op, ty, ref args, .. } = *self.inst;
        // These can take long over lanes that nobody asked for.
        if matches!(op, Op::FDiv | Op::Sqrt) || !args.iter().any(|&arg| self.dies(arg)) {
            return None;
        }
        let size = self.traces.lane_size(self.function, self.inst)?;
        let mut mask = vec![-1; ty.bytes() as usize / size];
        let mut originals = SmallVec::new();
        let mut saved = 0;
        for &arg in args {
            let is_uniform = |bytes: Bytes| !bytes.contains(&Byte::Any) && bytes[size..] == bytes[..bytes.len() - size];
            let may_stay = self.function[arg].op.is_leaf() || keeps_splats;
            if !self.ty(arg).is_vector() || (may_stay && is_uniform(self.traces.whole(self.function, arg))) {
                originals.push((arg, self.ty(arg)));
                continue;
            }
            let lanes = self.lanes(arg, size)?;
            let (source, _) = *lanes.iter().flatten().next()?;
            for (place, &(own, lane)) in
                mask.iter_mut().zip(&lanes).filter_map(|(place, lane)| Some((place, lane.as_ref()?)))
            {
                if own != source || self.ty(own).bytes() != ty.bytes() || ![-1, lane as i32].contains(place) {
                    return None;
                }
                *place = lane as i32;
            }
            saved += u32::from(self.dies(arg) && !self.traces.is_memory(self.function, source));
            originals.push((source, self.ty(arg)));
        }
        let fact = self.traces.fact(self.value)?;
        let merges = fact.uses == 1 && fact.user.is_some_and(|user| matches!(self.function[user].op, Op::Shuffle(_)));
        (saved + u32::from(merges) >= 2 && !is_run(&mask, 0)).then_some(Change::Shuffled {
            op,
            ty,
            args: originals,
            lane: size,
            mask,
        })
    }

    /// An operation of which only the lower half is looked at.
    fn narrowed(&self) -> Option<Change> {
        let Inst { op, ty, ref args, .. } = *self.inst;
        let size = ty.bytes() as usize;
        if size <= BLOCK || !has_bytes(ty) || self.demanded & low_bits(size) > low_bits(size / 2) {
            return None;
        }
        let halved =
            |own: Type| if own.is_vector() && own.bytes() as usize == size { own.by(own.lanes() / 2) } else { own };
        let op = match self.traces.arithmetic(op) {
            Some(known) if size > 2 * BLOCK && matches!(known.reads, Reads::Narrow(_) | Reads::Extended(_)) => {
                return None;
            }
            Some(known) => Op::Machine(known.narrower?),
            None => {
                self.traces.lane_size(self.function, self.inst)?;
                let from = halved(self.ty(args[0]));
                let listed = if op.is_float_compare() { from } else { halved(ty) };
                (self.legal.action(op, listed, from) == Action::Legal).then_some(op)?
            }
        };
        let lanes = ty.lanes() as i32;
        Some(Change::Shuffled {
            op,
            ty: halved(ty),
            args: args.iter().map(|&arg| (arg, halved(self.ty(arg)))).collect(),
            lane: ty.lane().bytes() as usize,
            mask: (0..lanes).map(|lane| if lane < lanes / 2 { lane } else { -1 }).collect(),
        })
    }
}
