//! Vectors that the input builds lane by lane, seen whole before the legalizer cuts them up.
//!
//! Such a vector may be a constant or a splat, which the operations on it are lowered better for. Or its lanes are all
//! computed alike from lanes of other vectors, and one vector operation does it.

use smallvec::SmallVec;

use super::table::{Control, Use, VectorTable};
use super::trace::has_bytes;
use crate::ir::{Arena, Block, Cursor, Function, Op, Type, Value, eval};
use crate::legalize::is_run;
use crate::target::Legal;

/// A chain of insertions: what it starts from, and the scalar that it leaves in each lane, if any.
struct Chain {
    base: Value,
    lanes: Vec<Option<Value>>,
}

struct Builder<'a> {
    ir: Cursor<'a>,
    uses: &'a Arena<Value, u32>,
    homes: &'a Arena<Value, Block>,
}

pub(super) fn build_vectors(function: &mut Function, table: &VectorTable, legal: Legal) {
    let uses = function.use_counts();
    let homes = function.homes();
    let mut is_link = Arena::filled(function.insts.len(), false);
    for value in function.instructions().filter(|&value| inserted_lane(function, value).is_some()) {
        let before = function[value].args[0];
        is_link[before] = uses[before] == 1 && homes[before] == homes[value];
    }
    let mut replaced = Vec::new();
    for block in function.blocks.keys() {
        for value in std::mem::take(&mut function.blocks[block].insts) {
            let ty = function[value].ty;
            if inserted_lane(function, value).is_some() && !is_link[value] && !ty.is_pointer() {
                let chain = chain(function, value, &is_link);
                let ir = Cursor::new(function, block, function[value].origin);
                let mut builder = Builder { ir, uses: &uses, homes: &homes };
                let has_registers = has_bytes(ty.lane()) && legal.has_type(ty.by(16 / ty.lane().bytes()));
                let new = builder.constant(&chain, ty).or_else(|| builder.splat(&chain, ty)).or_else(|| {
                    has_registers
                        .then(|| builder.operation(&chain, ty).or_else(|| builder.lookup(&chain, ty, table)))?
                });
                replaced.extend(new.map(|new| (value, new)));
            }
            function.blocks[block].insts.push(value);
        }
    }
    if !replaced.is_empty() {
        replaced.into_iter().for_each(|(old, new)| function.replace(old, new));
        function.resolve_copies();
        crate::prepare::remove_dead_code(function);
    }
}

fn inserted_lane(function: &Function, value: Value) -> Option<usize> {
    let inst = &function[value];
    let (Op::InsertLane, &[_, _, lane]) = (inst.op, &*inst.args) else { return None };
    Some((function.as_const(lane)? % u64::from(inst.ty.lanes())) as usize)
}

/// The vector and the lane of an extraction at a constant lane.
fn extracted_lane(function: &Function, value: Value) -> Option<(Value, i32)> {
    let (Op::ExtractLane, &[vector, lane]) = (function[value].op, &*function[value].args) else { return None };
    Some((vector, (function.as_const(lane)? % u64::from(function[vector].ty.lanes())) as i32))
}

fn chain(function: &Function, end: Value, is_link: &Arena<Value, bool>) -> Chain {
    let mut chain = Chain { base: end, lanes: vec![None; function[end].ty.lanes() as usize] };
    while let Some(lane) = inserted_lane(function, chain.base)
        && (chain.base == end || is_link[chain.base])
    {
        chain.lanes[lane].get_or_insert(function[chain.base].args[1]);
        chain.base = function[chain.base].args[0];
    }
    chain
}

impl Builder<'_> {
    /// The scalars that matter, by their lanes.
    fn scalars<'c>(&'c self, chain: &'c Chain) -> impl Iterator<Item = (usize, Value)> + Clone + 'c {
        let inserted = chain.lanes.iter().enumerate().filter_map(|(lane, scalar)| Some((lane, (*scalar)?)));
        inserted.filter(|&(_, scalar)| self.ir.function[scalar].op != Op::Undef)
    }

    fn ignores_base(&self, chain: &Chain) -> bool {
        self.ir.function[chain.base].op == Op::Undef || !chain.lanes.contains(&None)
    }

    fn constant(&mut self, chain: &Chain, ty: Type) -> Option<Value> {
        let function = &*self.ir.function;
        let first = eval::constant(function, self.scalars(chain).next()?.1)?;
        let mut bytes = match self.ignores_base(chain) {
            true => first.repeat(chain.lanes.len()),
            false => eval::constant(function, chain.base)?.to_vec(),
        };
        for (lane, scalar) in self.scalars(chain) {
            bytes[lane * first.len()..][..first.len()].copy_from_slice(&eval::constant(function, scalar)?);
        }
        Some(self.ir.function.constant_from_bytes(ty, &bytes))
    }

    fn splat(&mut self, chain: &Chain, ty: Type) -> Option<Value> {
        let (_, scalar) = self.scalars(chain).nth(1)?;
        let is_splat = self.ignores_base(chain) && self.scalars(chain).all(|(_, other)| other == scalar);
        is_splat.then(|| self.ir.op(Op::Splat, ty, &[scalar]))
    }

    fn shuffle(&mut self, operands: [Value; 2], mask: Vec<i32>) -> Value {
        let ty = self.ir.ty(operands[0]).by(mask.len() as u32);
        if ty == self.ir.ty(operands[0]) && is_run(&mask, 0) {
            return operands[0];
        }
        let op = Op::Shuffle(self.ir.function.masks.push(mask.into()));
        self.ir.op(op, ty, &operands)
    }

    /// The operands and the mask of one shuffle that gives these lanes, if one does.
    fn gather(&self, lanes: &[Option<(Value, i32)>]) -> Option<([Value; 2], Vec<i32>)> {
        let mut vectors = lanes.iter().flatten().map(|&(vector, _)| vector);
        let first = vectors.next()?;
        let second = vectors.find(|&other| other != first).unwrap_or(first);
        let ty = self.ir.ty(first);
        let place = |&(vector, lane): &(Value, i32)| if vector == first { lane } else { lane + ty.lanes() as i32 };
        (self.ir.ty(second) == ty && vectors.all(|other| other == first || other == second))
            .then(|| ([first, second], lanes.iter().map(|lane| lane.as_ref().map_or(-1, place)).collect()))
    }

    /// Lanes that are each one operation on two lanes of vectors. Sums and differences may be mixed.
    fn operation(&mut self, chain: &Chain, ty: Type) -> Option<Value> {
        use Op::*;
        let function = &*self.ir.function;
        self.scalars(chain).nth(1)?;
        let mut ops: SmallVec<[Op; 2]> = SmallVec::new();
        let mut sides = [(); 2].map(|()| vec![None; chain.lanes.len()]);
        let mut blend = vec![-1; chain.lanes.len()];
        // The operands of a difference cannot be exchanged, so they set the order.
        let (_, model) = self.scalars(chain).min_by_key(|&(_, scalar)| function[scalar].op.is_commutative())?;
        let (left, _) = extracted_lane(function, *function[model].args.first()?)?;
        ops.push(function[model].op);
        for (lane, scalar) in self.scalars(chain) {
            let op = function[scalar].op;
            let is_own = self.uses[scalar] == 1 && self.homes[scalar] == self.ir.block;
            if !matches!(op, Add | Sub | And | Or | Xor | FAdd | FSub | FMul) || !is_own || function.is_watched(op) {
                return None;
            }
            let [a, b] = [0, 1].map(|index| extracted_lane(function, function[scalar].args[index]));
            let is_exchanged = op.is_commutative() && a?.0 != left && b?.0 == left;
            [sides[0][lane], sides[1][lane]] = if is_exchanged { [Some(b?), Some(a?)] } else { [Some(a?), Some(b?)] };
            ops.extend((!ops.contains(&op)).then_some(op));
            blend[lane] = (lane + usize::from(op != ops[0]) * chain.lanes.len()) as i32;
        }
        if ops.len() > 2 || (ops.len() == 2 && ops[..] != [FSub, FAdd]) {
            return None;
        }
        let operands = [self.gather(&sides[0])?, self.gather(&sides[1])?];
        let operands = operands.map(|(vectors, mask)| self.shuffle(vectors, mask));
        let results: SmallVec<[Value; 2]> = ops.iter().map(|&op| self.ir.op(op, ty, &operands)).collect();
        let undef = self.ir.function.leaf(Undef, ty);
        // The shuffle also tells later passes which lanes are open.
        let op = Shuffle(self.ir.function.masks.push(blend.into()));
        let computed = self.ir.op(op, ty, &[results[0], results.get(1).copied().unwrap_or(undef)]);
        if self.ignores_base(chain) {
            return Some(computed);
        }
        let count = chain.lanes.len() as i32;
        let mask = (0..).zip(&chain.lanes).map(|(lane, scalar)| if scalar.is_some() { lane } else { count + lane });
        Some(self.shuffle([computed, chain.base], mask.collect()))
    }

    /// Each lane is the one of a vector that the same lane of another names.
    fn lookup(&mut self, chain: &Chain, ty: Type, table: &VectorTable) -> Option<Value> {
        let function = &*self.ir.function;
        let count = ty.lanes();
        let read = |(lane, scalar): (usize, &Option<Value>)| {
            let inst = &function[(*scalar)?];
            let (Op::ExtractLane, &[vector, mut index]) = (inst.op, &*inst.args) else { return None };
            // Only the low bits count.
            while let (Op::ZExt | Op::SExt | Op::And, &[inner, ref rest @ ..]) =
                (function[index].op, &*function[index].args)
                && rest.iter().all(|&mask| function.as_const(mask).is_some_and(|mask| !mask % u64::from(count) == 0))
            {
                index = inner;
            }
            extracted_lane(function, index).filter(|&(_, own)| own as usize == lane).map(|(places, _)| (vector, places))
        };
        let mut reads = chain.lanes.iter().enumerate().map(read);
        let (vector, mut places) = reads.next()??;
        let is_alike = self.ir.ty(vector) == ty && self.ir.ty(places).lane_bits() >= 8;
        let size = ty.lane().bytes() as usize;
        let fitting = table.movers.iter().filter(|mover| {
            let is_lookup = matches!((mover.control, mover.usage), (Control::Places, Use::Permute)) && mover.arity == 1;
            is_lookup && mover.size == ty.bytes() as usize && mover.reach == mover.size && mover.lane <= size
        });
        let mover = fitting.max_by_key(|mover| mover.lane)?;
        if !is_alike || !reads.all(|other| other == Some((vector, places))) {
            return None;
        }
        let own_lanes = self.shuffle([places; 2], (0..count as i32).collect());
        places = self.ir.resize(Op::ZExt, own_lanes, ty.as_int());
        let wraps = (0..=u8::MAX).all(|place| mover.pick(place, 0) == mover.pick(place % mover.lanes() as u8, 0));
        if !wraps {
            places = self.ir.binary_const(Op::And, places, (count - 1).into());
        }
        // A lane that the instruction takes for several gives each of them its place.
        let pieces = size / mover.lane;
        if pieces > 1 {
            let narrow = Type::int(8 * mover.lane as u32).by(mover.lanes() as u32);
            let scaled = self.ir.binary_const(Op::Shl, places, pieces.ilog2().into());
            let scaled = self.ir.op(Op::Bitcast, narrow, &[scaled]);
            let firsts = self.shuffle([scaled; 2], (0..mover.lanes()).map(|at| (at - at % pieces) as i32).collect());
            let step = |at: usize| if at.is_multiple_of(mover.lane) { (at / mover.lane % pieces) as u8 } else { 0 };
            let steps = self.ir.function.constant_from_bytes(narrow, &(0..mover.size).map(step).collect::<Vec<_>>());
            places = self.ir.binary(Op::Or, firsts, steps);
        }
        Some(self.ir.op(Op::Machine(mover.number), ty, &[vector, places]))
    }
}
