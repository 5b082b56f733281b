//! Strength reduction: an affine address or product becomes an induction variable, or a multiple of one.
//!
//! What the target's addressing modes compute is free, so `base + 8 * i` stays as it is. Where more is added to the
//! index, that moves into a new base before the loop. Only a stride that no mode can scale to gets a variable of its
//! own, which costs an addition in each trip and a register.

use smallvec::SmallVec;

use super::Change;
use super::expand::{Expander, addition};
use crate::Context;
use crate::analysis::{Forest, Loop, Stride, Variable};
use crate::ir::{Arena, Block, Function, Inst, Op, Promises, Type, Value};
use crate::prepare::insert_last;

/// A larger loop is short of registers, and would hardly notice the gain.
const MAX_SIZE: usize = 96;
/// The most new bases and variables of one loop, and the most parameters with which it gets another.
const MAX_REWRITES: usize = 6;
const MAX_PARAMS: usize = 7;
/// What a multiplication costs, in additions. A shift costs as much, since it needs a copy of its operand.
const PRODUCT_COST: usize = 2;

struct Reduction<'a> {
    lp: Loop<'a>,
    uses: &'a Arena<Value, u32>,
    /// The factors by which an addressing mode can multiply an index.
    scales: &'a [i64],
}

/// A variable that has been made, and the instruction that it stands for.
struct Reduced {
    original: Inst,
    variable: Value,
}

pub(crate) fn reduce_strength(function: &mut Function, forest: &Forest, cx: &mut Context) -> Change {
    let mut uses = None;
    let mut changed = false;
    for lp in forest.loops() {
        if !lp.is_innermost || !lp.may_grow || lp.has_calls || lp.size > MAX_SIZE {
            continue;
        }
        if lp.variables(function).next().is_none() {
            continue;
        }
        let uses = &*uses.get_or_insert_with(|| function.use_counts());
        let reduction = Reduction { lp, uses, scales: cx.target.index_scales() };
        let mut rewrites = 0;
        let mut made = SmallVec::new();
        // Later values first: once an address is rewritten, the products in it are dead.
        let mut dead: SmallVec<[Value; 16]> = SmallVec::new();
        for (value, block) in reduction.candidates(function).into_iter().rev() {
            if rewrites < MAX_REWRITES
                && !dead.contains(&value)
                && let Some(name) = reduction.reduce(function, value, block, &mut dead, &mut made)
            {
                cx.count(name);
                rewrites += 1;
            }
        }
        changed |= rewrites > 0;
    }
    Change::Values.only_if(changed)
}

impl Reduction<'_> {
    /// The products, and the sums that give a pointer, that change by a stride. Each comes after its operands.
    fn candidates(&self, function: &Function) -> Vec<(Value, Block)> {
        let mut candidates = Vec::new();
        for &block in self.lp.blocks().iter().filter(|&&block| !self.lp.is_rare(block)) {
            for &value in &function.blocks[block].insts {
                let inst = &function[value];
                let is_candidate = match inst.op {
                    Op::PtrAdd => function.as_const(inst.args[1]).is_none(),
                    Op::Mul | Op::Shl => !self.is_scaling(function, value),
                    _ => false,
                };
                if is_candidate && self.lp.stride(function, value).is_some_and(|stride| stride != Stride::ZERO) {
                    candidates.push((value, block));
                }
            }
        }
        candidates
    }

    /// Whether it is a product that an addressing mode computes.
    fn is_scaling(&self, function: &Function, value: Value) -> bool {
        let inst = &function[value];
        match (inst.op, inst.args.get(1).and_then(|&arg| function.as_signed_const(arg))) {
            (Op::Shl, Some(count @ 0..8)) => self.scales.contains(&(1 << count)),
            (Op::Mul, Some(factor)) => self.scales.contains(&factor),
            _ => false,
        }
    }

    /// The cost of the instructions that only this use of a value keeps alive. They are added to `dying`.
    fn cost(&self, function: &Function, value: Value, dying: &mut SmallVec<[Value; 16]>) -> usize {
        let inst = &function[value];
        if self.uses.get(value) != Some(&1) || inst.op == Op::Param || self.lp.is_invariant(function, value) {
            return 0;
        }
        dying.push(value);
        self.own_cost(function, value) + inst.args.iter().map(|&arg| self.cost(function, arg, dying)).sum::<usize>()
    }

    fn own_cost(&self, function: &Function, value: Value) -> usize {
        let inst = &function[value];
        match inst.op {
            Op::Mul | Op::Shl if self.is_scaling(function, value) => 0,
            Op::Mul | Op::Shl => PRODUCT_COST,
            // A constant goes into the displacement.
            Op::Add | Op::Sub | Op::PtrAdd => usize::from(function.as_const(inst.args[1]).is_none()),
            _ => 0,
        }
    }

    /// Rewrites a value if that pays, and gives the name of what was done.
    fn reduce(
        &self,
        function: &mut Function,
        value: Value,
        block: Block,
        dead: &mut SmallVec<[Value; 16]>,
        made: &mut SmallVec<[Reduced; 4]>,
    ) -> Option<&'static str> {
        let lp = self.lp;
        let is_address = function[value].op == Op::PtrAdd;
        let mut dying = SmallVec::new();
        // The last sum of an address is done by the access.
        let own_cost = if is_address { 0 } else { self.own_cost(function, value) };
        let saved =
            own_cost + function[value].args.iter().map(|&arg| self.cost(function, arg, &mut dying)).sum::<usize>();
        let near = |known: &Reduced| Some((known.variable, distance(function, &function[value], &known.original, 0)?));
        let name = if let Some((variable, offset)) = made.iter().find_map(near) {
            let offset = function.constant(Type::I64, offset);
            let inst = &mut function[value];
            inst.op = addition(inst.ty);
            inst.args.copy_from_slice(&[variable, offset]);
            inst.promises = Promises::empty();
            "share-variable"
        } else if is_address
            && saved > 0
            && let Some((variable, scale)) = self.scaled_variable(function, value)
        {
            rebase(function, lp, value, block, variable, scale);
            "rebase-address"
        } else if saved > 1 && lp.runs_every_trip(block) && self.can_afford_variable(function, value) {
            let original = function[value].clone();
            made.push(Reduced { original, variable: make_variable(function, lp, value) });
            "reduce-strength"
        } else {
            return None;
        };
        dead.extend(dying);
        Some(name)
    }

    /// A new variable needs its first value. Most loops are short, so that must be at hand unless the loop is an inner
    /// one.
    fn can_afford_variable(&self, function: &Function, value: Value) -> bool {
        let lp = self.lp;
        function.blocks[lp.header].params.len() < MAX_PARAMS
            && (lp.forest.nest.loops.depth(lp.header) > 1 || self.starts_simply(function, value))
    }

    /// Whether all the variables that an affine value follows start at constants.
    fn starts_simply(&self, function: &Function, value: Value) -> bool {
        let inst = &function[value];
        match inst.op {
            _ if self.lp.is_outside(function, value) => true,
            Op::Param => self.lp.variable(function, value).is_some_and(|it| function.as_const(it.start).is_some()),
            _ => inst.args.iter().all(|&arg| self.starts_simply(function, arg)),
        }
    }

    /// A variable whose stride an addressing mode can scale to that of an address.
    fn scaled_variable(&self, function: &Function, address: Value) -> Option<(Variable, i64)> {
        let stride = self.lp.stride(function, address)?.constant()?;
        self.lp.variables(function).filter(|variable| function[variable.current].ty == Type::I64).find_map(|variable| {
            let own = variable.stride.constant()?;
            Some((variable, *self.scales.iter().find(|scale| scale.checked_mul(own) == Some(stride))?))
        })
    }
}

/// `a - b`, if the two are words that are computed alike but for some constants, as in an unrolled loop.
fn distance(function: &Function, a: &Inst, b: &Inst, depth: u32) -> Option<u64> {
    const MAX_DEPTH: u32 = 4;
    if a.op != b.op || a.ty != b.ty || !matches!(a.ty, Type::I64 | Type::PTR) || depth == MAX_DEPTH {
        return None;
    }
    let of_operands = |index: usize| {
        let [(x, first), (y, second)] = [a, b].map(|inst| without_offset(function, inst.args[index]));
        let rest = if x == y { 0 } else { distance(function, &function[x?], &function[y?], depth + 1)? };
        Some(rest.wrapping_add(first).wrapping_sub(second))
    };
    let factor = || if a.args[1] == b.args[1] { function.as_const(a.args[1]) } else { None };
    match a.op {
        Op::Add | Op::PtrAdd => Some(of_operands(0)?.wrapping_add(of_operands(1)?)),
        Op::Mul => Some(factor()?.wrapping_mul(of_operands(0)?)),
        Op::Shl => Some(of_operands(0)?.wrapping_shl(factor().filter(|&count| count < 64)? as u32)),
        _ => None,
    }
}

/// A value as the sum of another, unless it is a constant, and a number.
fn without_offset(function: &Function, value: Value) -> (Option<Value>, u64) {
    let inst = &function[value];
    match (inst.op, inst.args.get(1).and_then(|&arg| function.as_const(arg))) {
        (Op::Const(number), _) => (None, number),
        (Op::Add | Op::PtrAdd, Some(number)) => (Some(inst.args[0]), number),
        _ => (Some(value), 0),
    }
}

/// Computes an address as `base + variable * scale`.
fn rebase(function: &mut Function, lp: Loop, address: Value, block: Block, variable: Variable, scale: i64) {
    let mut before = Expander::new(function, lp);
    let first = before.first(address);
    let back = before.binary_const(Op::Mul, variable.start, scale.wrapping_neg() as u64);
    let base = before.add(first, back);
    let scale = function.constant(Type::I64, scale as u64);
    let offset = function.make(Op::Mul, Type::I64, &[variable.current, scale], function[address].origin);
    let insts = &mut function.blocks[block].insts;
    let at = insts.iter().position(|&value| value == address).expect("the address is in its block");
    insts.insert(at, offset);
    function[address].args.copy_from_slice(&[base, offset]);
    // The new base may lie outside the object.
    function[address].promises = Promises::empty();
}

/// Gives an affine value a parameter of the header.
fn make_variable(function: &mut Function, lp: Loop, value: Value) -> Value {
    let ty = function[value].ty;
    let mut before = Expander::new(function, lp);
    let start = before.first(value);
    let step = before.stride(value);
    let current = function.add_param(lp.header, ty);
    let next = function.make(addition(ty), ty, &[current, step], function[function.terminator(lp.latch)].origin);
    insert_last(function, lp.latch, next);
    function.blocks[lp.preheader].edges[0].args.push(start);
    function.blocks[lp.latch].edges[lp.back_edge].args.push(next);
    function.replace(value, current);
    current
}
