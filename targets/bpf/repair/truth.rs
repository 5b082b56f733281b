//! The true range of an integer in a block, by the branches above it. It rests on no promise of the input.
//!
//! An optimizer tests one form of a number and uses another: its low byte, a sum with it, or the same sum made again.
//! So facts are about the low 8, 16, 32 or 64 bits of an expression, and are pushed down to its operands. That is more
//! than `analysis::Conditions` can afford for every branch of every function.

use smallvec::SmallVec;

use crate::analysis::{Known, Orders, Range, Sign};
use crate::ir::hash::Map;
use crate::ir::{Arena, Args, Block, Cfg, Dominators, Function, Loops, Op, SymbolId, Type, Value};
use crate::targets::bpf::table::row;
use crate::targets::bpf::verifier::Callees;

const WIDTHS: [u32; 4] = [8, 16, 32, 64];
/// How many levels of operands are looked at, and how many more one counts for that has two variables.
const DEPTH: u32 = 24;
const FORK: u32 = 3;
/// How many of the latest facts about one value are.
const MOST_FACTS: usize = 16;
const MOST_BLOCKS_ABOVE: usize = 256;

/// What holds of the low bits of a value in a block, and in all that it dominates.
#[derive(Clone, Copy)]
struct Fact {
    block: Block,
    known: Known,
}

pub(super) struct Truth<'a> {
    function: &'a Function,
    pub cfg: Cfg,
    pub dominators: Dominators,
    pub loops: Loops,
    pub homes: Arena<Value, Block>,
    /// The first value that is computed in the same way as each.
    twins: Arena<Value, Value>,
    facts: Map<Value, Vec<Fact>>,
    /// The values of the facts, in the order of their filing.
    filed: Vec<Value>,
}

/// The operand of an instruction that only states a bound again.
pub(super) fn restated(function: &Function, value: Value) -> Option<Value> {
    use row::*;
    let is_restatement = matches!(
        function[value].op,
        Op::Machine(
            RESTATE_BITS64 | RESTATE_BITS32 | RESTATE_MOST | RESTATE_MOST_SIGNED | RESTATE_LEAST | RESTATE_NOT_ZERO
        )
    );
    is_restatement.then(|| function[value].args[0])
}

pub(super) fn is_number(ty: Type) -> bool {
    ty.is_int() && WIDTHS.contains(&ty.bits())
}

impl<'a> Truth<'a> {
    /// With the callees, it also knows the ranges of their results.
    pub fn new(function: &'a Function, callees: Option<&Callees>) -> Self {
        let cfg = Cfg::new(function);
        let dominators = Dominators::new(&cfg);
        let loops = Loops::new(&cfg, &dominators);
        let mut twins: Arena<Value, Value> = function.insts.keys().collect();
        let mut firsts: Map<(Op, Type, Args), Value> = Map::default();
        for &value in cfg.order.iter().flat_map(|&block| &function.blocks[block].insts) {
            let inst = &function[value];
            if let Some(operand) = restated(function, value) {
                twins[value] = twins[operand];
            } else if inst.op.is_pure()
                && !inst.args.is_empty()
                && inst.args.iter().all(|&arg| function[arg].op != Op::Undef)
            {
                let args = inst.args.iter().map(|&arg| twins[arg]).collect();
                twins[value] = *firsts.entry((inst.op, inst.ty, args)).or_insert(value);
            }
        }
        let mut truth = Truth {
            function,
            cfg,
            dominators,
            loops,
            homes: function.homes(),
            twins,
            facts: Map::default(),
            filed: Vec::new(),
        };
        callees.inspect(|callees| truth.ask_callees(callees));
        // In the second sweep, something is known on the edges that lead back.
        for _ in 0..2 {
            truth.cfg.order.clone().into_iter().skip(1).for_each(|block| truth.enter(block));
        }
        truth
    }

    fn ask_callees(&mut self, callees: &Callees) {
        let function = self.function;
        let mut results: Map<SymbolId, Option<Known>> = Map::default();
        for value in function.instructions().filter(|&value| function[value].op == Op::Result(0)) {
            let Some(symbol) = function.callee(function[value].args[0]) else { continue };
            let ask = || Truth::new(&callees.get(function, symbol)?.function, None).result();
            if let Some(known) = *results.entry(symbol).or_insert_with(ask)
                && Type::int(known.width()) == function[value].ty
            {
                self.file(value, known, self.homes[value]);
            }
        }
    }

    /// What is known of the number that the function returns.
    fn result(&self) -> Option<Known> {
        let function = self.function;
        let mut result = None;
        for &block in self.cfg.order.iter().filter(|&&block| function[function.terminator(block)].op == Op::Return) {
            let value =
                *function[function.terminator(block)].args.first().filter(|&&value| is_number(function[value].ty))?;
            let known = self.known(value, block);
            result = Some(known.either(result.unwrap_or(known)));
        }
        result
    }

    pub fn twin(&self, value: Value) -> Value {
        self.twins[value]
    }

    /// The one edge into the loop round a block, if the value is made before that loop.
    pub fn entry_edge(&self, block: Block, value: Value) -> Option<(Block, u32)> {
        let header = self.loops.innermost(block)?;
        let mut entries = self.cfg.incoming(header).iter().filter(|&&(from, _)| !self.loops.contains(header, from));
        let entry = *entries.next()?;
        (entries.next().is_none() && !self.loops.contains(header, self.homes[value])).then_some(entry)
    }

    /// Of a value that `is_number`, in a block that its definition dominates.
    pub fn known(&self, value: Value, block: Block) -> Known {
        self.low(value, self.function[value].ty.bits(), block, DEPTH)
    }

    /// The same along an edge.
    pub fn known_along(&mut self, value: Value, from: Block, edge: u32) -> Known {
        self.along(from, edge, |truth| truth.known(value, from))
    }

    fn along<T>(&mut self, from: Block, edge: u32, ask: impl FnOnce(&Self) -> T) -> T {
        let count = self.filed.len();
        self.take_edge(from, edge, from, DEPTH);
        let answer = ask(self);
        for value in self.filed.drain(count..) {
            self.facts.get_mut(&value).map(Vec::pop);
        }
        answer
    }

    fn enter(&mut self, block: Block) {
        let function = self.function;
        let incoming: SmallVec<[_; 4]> = self.cfg.incoming(block).into();
        for (index, &param) in function.blocks[block].params.iter().enumerate() {
            let ty = function[param].ty;
            // Below v3 the high bits of a parameter are often rubbish, and its low ones are bounded.
            for width in WIDTHS.into_iter().filter(|&width| is_number(ty) && width <= ty.bits()) {
                let passed = |&(from, edge): &(Block, u32)| {
                    let arg = function.blocks[from].edges[edge as usize].args[index];
                    self.along(from, edge, |truth| truth.low(arg, width, from, DEPTH))
                };
                if let Some(known) = incoming.iter().map(passed).reduce(Known::either) {
                    self.file(param, known, block);
                }
            }
        }
        if let Some((from, edge)) = self.only_entry(block) {
            self.take_edge(from, edge, block, DEPTH);
        }
    }

    /// The two values that a block's branch compares, and the orders that they stand in on an edge.
    fn condition(&self, from: Block, edge: u32) -> Option<(Value, Orders, Value)> {
        let function = self.function;
        let branch = &function[function.terminator(from)];
        let (Op::Branch, &[test]) = (branch.op, &branch.args[..]) else { return None };
        let orders = Orders::of(function[test].op)?;
        let &[a, b] = &function[test].args[..] else { return None };
        Some((a, if edge == 0 { orders } else { !orders }, b))
    }

    /// The one edge by which a block is first entered, if there is only one.
    fn only_entry(&self, block: Block) -> Option<(Block, u32)> {
        let mut entries = self.cfg.incoming(block).iter().filter(|&&(from, _)| !self.dominators.dominates(block, from));
        let first = *entries.next()?;
        entries.next().is_none().then_some(first)
    }

    /// The comparisons that hold in a block, from the nearest.
    pub fn conditions_above(&self, block: Block) -> impl Iterator<Item = (Value, Orders, Value)> {
        let above = std::iter::successors(Some(block), |&block| {
            (block != Function::ENTRY).then(|| self.dominators.parent(block))
        });
        above
            .take(MOST_BLOCKS_ABOVE)
            .filter_map(|block| self.only_entry(block).and_then(|(from, edge)| self.condition(from, edge)))
    }

    /// Files under a block what holds on an edge.
    fn take_edge(&mut self, from: Block, edge: u32, block: Block, depth: u32) {
        let branch = &self.function[self.function.terminator(from)];
        if let Some((a, orders, b)) = self.condition(from, edge)
            && is_number(self.function[a].ty)
        {
            let [first, second] = [a, b].map(|side| self.known(side, from));
            self.assume(a, first.given(orders, second), block, depth);
            self.assume(b, second.given(orders.swapped(), first), block, depth);
        } else if branch.op == Op::Branch {
            self.assume_flag(branch.args[0], Known::constant(Type::I1, (edge == 0).into()), block, depth);
        }
    }

    /// The edges into the block of a parameter, unless one leads back: there a value is that of the trip before.
    fn choices(&self, param: Value) -> Option<impl Iterator<Item = (Block, u32, Value)>> {
        let function = self.function;
        let join = self.homes[param];
        let position = function.blocks[join].params.iter().position(|&other| other == param)?;
        let edges = self.cfg.incoming(join);
        let passed =
            move |&(from, edge): &(Block, u32)| (from, edge, function.blocks[from].edges[edge as usize].args[position]);
        edges.iter().all(|&(from, _)| self.cfg.rank(from) < self.cfg.rank(join)).then(|| edges.iter().map(passed))
    }

    /// If a value is a flag that only one way to its block can have set like this, the last tests on that way hold.
    fn assume_flag(&mut self, flag: Value, known: Known, block: Block, depth: u32) {
        let function = self.function;
        if function[flag].op != Op::Param || depth < 3 * FORK {
            return;
        }
        let depth = depth - 3 * FORK;
        let ty = Type::int(known.width());
        let may_be = |arg| {
            function.as_const(arg).is_none_or(|bits| known.orders(Known::constant(ty, bits)).contains(Orders::EQUAL))
        };
        let possible: SmallVec<[_; 2]> =
            self.choices(flag).into_iter().flatten().filter(|&(.., arg)| may_be(arg)).collect();
        let [(from, edge, arg)] = possible[..] else { return };
        let before = |&(from, _): &(Block, u32)| self.only_entry(from);
        let way: SmallVec<[_; 4]> = std::iter::successors(Some((from, edge)), before).take(4).collect();
        way.into_iter().rev().for_each(|(from, edge)| self.take_edge(from, edge, block, depth));
        self.assume_flag(arg, known, block, depth);
    }

    fn file(&mut self, value: Value, known: Known, block: Block) {
        if known != Known::nothing(Type::int(known.width())) {
            self.facts.entry(value).or_default().push(Fact { block, known });
            self.filed.push(value);
        }
    }

    /// If a value is the low bits of another, extended: that one, how many bits, and the extension.
    pub fn extension(&self, value: Value) -> Option<(Value, u32, Op)> {
        let function = self.function;
        let inst = &function[value];
        let operand = *inst.args.first()?;
        let constant = inst.args.get(1).and_then(|&arg| function.as_const(arg));
        let (source, bits, op) = match inst.op {
            Op::ZExt | Op::SExt => (operand, function[operand].ty.bits(), inst.op),
            Op::And if constant?.wrapping_add(1).is_power_of_two() => (operand, constant?.count_ones(), Op::ZExt),
            _ => return None,
        };
        WIDTHS.contains(&bits).then_some((source, bits, op))
    }

    /// Files what is known of the low bits of a value, and what follows for its operands.
    fn assume(&mut self, value: Value, known: Known, block: Block, depth: u32) {
        let function = self.function;
        let value = self.twins[value];
        let inst = &function[value];
        let width = known.width();
        let ty = Type::int(width);
        if inst.op.is_leaf() || depth == 0 || known == Known::nothing(ty) {
            return;
        }
        self.file(value, known, block);
        if let Some((source, bits, _)) = self.extension(value) {
            return self.assume(source, known.resized(Op::Trunc, bits.min(width)), block, depth - 1);
        }
        let constant = inst.args.get(1).and_then(|&arg| function.as_const(arg));
        let of_operand = match (inst.op, constant) {
            (Op::Param, _) => return self.assume_flag(value, known, block, depth),
            (Op::Trunc, _) if is_number(function[inst.args[0]].ty) => known,
            (Op::Add | Op::Sub, _) => {
                let inverse = if inst.op == Op::Add { Op::Sub } else { Op::Add };
                let other = self.low(inst.args[1], width, block, depth - 1);
                Known::of(inverse, ty, ty, [known, other, other])
            }
            (Op::And, Some(mask)) => {
                // With only low bits masked off, the rest keep their range.
                let dropped = mask.wrapping_sub(1) & !mask;
                let bits = (mask | dropped).trailing_ones().min(inst.ty.bits());
                if mask.checked_shr(bits).unwrap_or(0) == 0 && bits <= width && WIDTHS.contains(&bits) {
                    let (least, greatest) = known.resized(Op::Trunc, bits).range().unsigned;
                    let range = Range::wrapping(bits, (least.into(), (greatest | dropped).into()));
                    Known::nothing(Type::int(bits)).within(range)
                } else {
                    Known::nothing(ty).with_bits(known.maybe() | !mask, known.ones())
                }
            }
            (Op::Or, _) => {
                let part = Known::nothing(ty).with_bits(known.maybe(), 0);
                return inst.args.iter().for_each(|&arg| self.assume(arg, part, block, depth.saturating_sub(1 + FORK)));
            }
            (Op::LShr | Op::AShr, Some(count)) if count < inst.ty.bits().into() => {
                let sign = if inst.op == Op::AShr { Sign::Signed } else { Sign::Unsigned };
                let (least, greatest) = self.low(value, inst.ty.bits(), block, depth).range().bounds(sign);
                let bounds = (least << count, ((greatest + 1) << count) - 1);
                Known::nothing(inst.ty).within(Range::wrapping(inst.ty.bits(), bounds))
            }
            (Op::Shl, Some(count))
                if let Some(kept) =
                    WIDTHS.into_iter().find(|&kept| count.checked_add(kept.into()) == Some(width.into())) =>
            {
                let count = Known::constant(ty, count);
                let [unsigned, signed] = [Op::LShr, Op::AShr]
                    .map(|op| Known::of(op, ty, ty, [known, count, count]).resized(Op::Trunc, kept));
                unsigned.both(signed)
            }
            _ => return,
        };
        self.assume(inst.args[0], of_operand, block, depth - 1);
    }

    /// What is known of so many low bits of a value.
    fn low(&self, value: Value, width: u32, block: Block, depth: u32) -> Known {
        let value = self.twins[value];
        let ty = Type::int(width);
        if let Some(bits) = self.function.as_const(value) {
            return Known::constant(ty, bits);
        }
        let computed = if depth > 0 { self.compute(value, width, block, depth - 1) } else { None };
        let latest = self.facts.get(&value).into_iter().flat_map(|facts| facts.iter().rev().take(MOST_FACTS));
        let holding = latest.filter(|fact| self.dominators.dominates(fact.block, block));
        holding.fold(computed.unwrap_or(Known::nothing(ty)), |known, fact| match fact.known.width() {
            bits if bits >= width => known.both(fact.known.resized(Op::Trunc, width)),
            bits if known.maybe() >> bits == 0 => known.both(fact.known.resized(Op::ZExt, width)),
            bits if known.signs() > width - bits => known.both(fact.known.resized(Op::SExt, width)),
            _ => known,
        })
    }

    /// What follows for those bits from the value's operation.
    fn compute(&self, value: Value, width: u32, block: Block, depth: u32) -> Option<Known> {
        let function = self.function;
        let inst = &function[value];
        if let Some((source, bits, op)) = self.extension(value) {
            return Some(self.low(source, bits.min(width), block, depth).resized(op, width));
        }
        if inst.op == Op::Param {
            return self.chosen(value, width, block, depth.checked_sub(2 * FORK)?);
        }
        let from = function[*inst.args.first()?].ty;
        if from == Type::I1 && matches!(inst.op, Op::ZExt | Op::SExt) {
            return Some(Known::nothing(from).resized(inst.op, width));
        }
        if !is_number(from) {
            return None;
        }
        let count = inst.args.get(1).and_then(|&count| function.as_const(count));
        let needed = match inst.op {
            Op::Trunc => return Some(self.low(inst.args[0], width, block, depth)),
            Op::Shl if let Some(count) = count.filter(|&count| count < width.into()).map(|count| count as u32) => {
                return Some(self.shifted(inst.args[0], count, width - count, width, block, depth));
            }
            Op::And if let Some(known) = self.masked_product(value, width, block, depth) => return Some(known),
            // A mask needs no more bits than it keeps.
            Op::And if let Some(mask) = count => WIDTHS.into_iter().find(|&bits| bits == width || mask >> bits == 0)?,
            // The low bits of these depend only on those of the operands.
            Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor => width,
            Op::Shl | Op::LShr | Op::AShr | Op::UDiv | Op::URem | Op::SDiv | Op::SRem | Op::Bswap => from.bits(),
            _ => return None,
        };
        let depth = if count.is_some() { depth } else { depth.checked_sub(FORK)? };
        let a = self.low(inst.args[0], needed, block, depth);
        let b = inst.args.get(1).map_or(a, |&arg| self.low(arg, needed, block, depth));
        let ty = Type::int(needed);
        Some(Known::of(inst.op, ty, ty, [a, b, b]).resized(Op::ZExt, width))
    }

    /// Of a product with a power of two. If only a narrower type's bits stay in it, their range counts.
    fn shifted(&self, operand: Value, count: u32, kept: u32, width: u32, block: Block, depth: u32) -> Known {
        let ty = Type::int(width);
        let count = Known::constant(ty, count.into());
        let narrow = self.low(operand, if WIDTHS.contains(&kept) { kept } else { width }, block, depth);
        let [unsigned, signed] =
            [Op::ZExt, Op::SExt].map(|op| Known::of(Op::Shl, ty, ty, [narrow.resized(op, width), count, count]));
        if narrow.width() + count.ones() as u32 >= width { unsigned.both(signed) } else { unsigned }
    }

    /// Of `x << 2 & 0x3fc`, which is what an optimizer makes of a byte that is scaled.
    fn masked_product(&self, value: Value, width: u32, block: Block, depth: u32) -> Option<Known> {
        let function = self.function;
        let &[product, mask] = &function[value].args[..] else { return None };
        let (Op::Shl, &[operand, count]) = (function[product].op, &function[product].args[..]) else { return None };
        let count = function.as_const(count).filter(|&count| count < width.into())? as u32;
        let mask = function.as_const(mask)? >> count;
        let kept = WIDTHS.into_iter().find(|&bits| bits + count < width && mask == (1 << bits) - 1)?;
        Some(self.shifted(operand, count, kept, width, block, depth))
    }

    /// What is known in a later block of the parameter where two ways join. A test since may have ruled one out.
    fn chosen(&self, param: Value, width: u32, block: Block, depth: u32) -> Option<Known> {
        let function = self.function;
        let join = self.homes[param];
        if self.cfg.incoming(join).len() != 2 || !self.dominators.dominates(join, block) {
            return None;
        }
        let is_possible = |&(from, edge, _): &(Block, u32, Value)| {
            let (from, edge) = match (self.cfg.incoming(from), function.blocks[from].edges.len()) {
                (&[before], 1) => before,
                _ => (from, edge),
            };
            self.condition(from, edge).filter(|&(a, ..)| is_number(function[a].ty)).is_none_or(|(a, orders, b)| {
                let [a, b] = [a, b].map(|side| self.low(side, function[side].ty.bits(), block, depth));
                a.orders(b).intersects(orders)
            })
        };
        self.choices(param)?
            .filter(is_possible)
            .map(|(.., arg)| self.low(arg, width, block, depth))
            .reduce(Known::either)
    }
}
