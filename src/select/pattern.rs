//! Patterns as `build/` writes them, and the index that finds the few which can match a node.

use std::ops::Range;

use crate::ir::hash::Map;
use crate::ir::{Arena, Attributes, Function, Inst, Op, Promises, RmwOp, Type, Value};
use crate::machine::{ConditionCode, Row};
use crate::target::Features;

include!(concat!(env!("OUT_DIR"), "/keys.rs"));

pub(crate) struct Tables {
    pub rows: &'static [Row],
    pub codes: &'static [ConditionCode],
    pub patterns: &'static [Pattern],
    pub conditions: &'static [Pattern],
    pub parts: Parts,
}

/// What patterns are made of. There are thousands, so they refer to their parts by number. Pointers would take three
/// times the room, and the loader would have to adjust each of them.
pub(crate) struct Parts {
    pub names: &'static str,
    pub shapes: &'static [Shape],
    pub actions: &'static [Action],
    pub inputs: &'static [Input],
    pub formulas: &'static [fn(&Match) -> i64],
    pub cpus: &'static [Cpus],
}

/// Some neighbours in one of the `Parts`: where they start, and in the low byte how many they are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Span(u32);

impl Span {
    pub const fn new(start: u32, length: u8) -> Span {
        Span(start * 256 + length as u32)
    }

    fn range(self) -> Range<usize> {
        let start = self.0 as usize / 256;
        start..start + self.0 as usize % 256
    }
}

impl Parts {
    pub fn name(&self, pattern: &Pattern) -> &'static str {
        &self.names[pattern.name.range()]
    }

    pub fn shapes(&self, pattern: &Pattern) -> &'static [Shape] {
        &self.shapes[pattern.shapes.range()]
    }

    pub fn actions(&self, pattern: &Pattern) -> &'static [Action] {
        &self.actions[pattern.actions.range()]
    }

    pub fn inputs(&self, action: &Action) -> &'static [Input] {
        &self.inputs[action.inputs.range()]
    }

    pub fn cpus(&self, pattern: &Pattern) -> Cpus {
        self.cpus[usize::from(pattern.cpus)]
    }

    pub fn compute(&self, formula: Formula, found: &Match) -> i64 {
        self.formulas[usize::from(formula.0)](found)
    }
}

impl Tables {
    pub(super) fn of_kind(&self, is_condition: bool) -> &'static [Pattern] {
        if is_condition { self.conditions } else { self.patterns }
    }

    /// The cost of the rows that select an operation on its own, if a pattern does.
    pub fn cost(&self, op: Op, ty: Type) -> Option<u32> {
        let is_plain = |pattern: &&Pattern| {
            let shapes = self.parts.shapes(pattern);
            shapes[0].ty() == ty
                && pattern.is_unconditional()
                && shapes[1..].iter().all(|shape| matches!(shape, Shape::Any(..)))
        };
        let pattern = self.patterns[with_key(self.patterns, key(op))].iter().rfind(is_plain)?;
        Some(self.parts.actions(pattern).iter().map(|action| u32::from(self.rows[usize::from(action.row)].cost)).sum())
    }
}

fn with_key(patterns: &[Pattern], key: u8) -> Range<usize> {
    patterns.partition_point(|pattern| pattern.key < key)..patterns.partition_point(|pattern| pattern.key <= key)
}

/// The arithmetic in a pair of brackets.
#[derive(Clone, Copy)]
pub(crate) struct Formula(pub u16);

/// The CPUs on which a pattern applies.
#[derive(Clone, Copy)]
pub(crate) struct Cpus {
    pub needs: Features,
    pub unless: Features,
}

/// In the place of a node's name.
pub(crate) const NAMELESS: u8 = u8::MAX;

/// One term of a left side; a node's operands follow it. A type of `VOID` matches any.
#[derive(Clone, Copy)]
pub(crate) enum Shape {
    Any(u8, Type),
    Same(u8),
    Constant(u8, Type),
    Number(i32),
    Computed(Formula),
    Node {
        key: u8,
        ty: Type,
        shared: bool,
        name: u8,
    },
    /// An instruction that the legalizer has chosen.
    Row {
        row: u16,
        arity: u8,
    },
}

#[derive(Clone, Copy)]
pub(crate) enum Input {
    /// A load may be folded only into an operand that is its value's one use on the right side.
    Value {
        name: u8,
        once: bool,
    },
    /// The result of an earlier action.
    Result(u8),
    Number(Formula),
    Code(u8),
    /// The memory at this address.
    At(u8),
    Pool(u8),
    /// A constant with this number in each lane.
    PoolOf(Type, Formula),
    /// The frame's scratch slot.
    Scratch,
}

pub(crate) struct Action {
    pub row: u16,
    pub inputs: Span,
}

pub(crate) struct Pattern {
    pub name: Span,
    /// The root's. A table is sorted by it.
    pub key: u8,
    pub shapes: Span,
    pub guard: Option<Formula>,
    pub actions: Span,
    pub outcome: Input,
    pub cpus: u16,
    /// Whether it applies only if the target `takes` its numbers.
    pub has_holes: bool,
}

/// The values that a left side's names stand for.
pub(crate) struct Match<'a> {
    pub(super) function: &'a Function,
    pub(super) uses: &'a Arena<Value, u32>,
    pub(super) values: [Value; 12],
    /// A bit for each name whose user is computed here and nowhere else.
    pub(super) exclusive: u16,
    /// A load below the root.
    pub(super) load: Option<Value>,
}

/// Pointers are integers by now.
pub(crate) fn plain(ty: Type) -> Type {
    if ty.is_pointer() { ty.with_lane(Type::I64) } else { ty }
}

/// The sign-extended value of a constant of up to 64 bits, or of each lane of a vector of equal ones.
#[inline]
pub(super) fn number(function: &Function, value: Value) -> Option<i64> {
    let inst = &function[value];
    match inst.op {
        Op::Const(bits) => Some(inst.ty.signed(bits)),
        Op::Bytes(bytes) => repeated_lane(&function.bytes[bytes], inst.ty),
        _ => None,
    }
}

fn repeated_lane(bytes: &[u8], ty: Type) -> Option<i64> {
    let mut lanes = bytes.chunks(ty.lane().bytes() as usize);
    let first = lanes.next().filter(|&first| ty.lane_bits() <= 64 && lanes.all(|lane| lane == first))?;
    Some(ty.signed(first.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))))
}

impl Match<'_> {
    pub fn number(&self, name: usize) -> i64 {
        number(self.function, self.values[name]).expect("the name was matched as a constant")
    }

    pub fn unused(&self, name: usize) -> i64 {
        i64::from(self.uses[self.values[name]] == 0)
    }

    pub fn order(&self, name: usize) -> i64 {
        match self.function[self.values[name]].op {
            Op::Fence { order, .. } => order as i64,
            op => op.access().map_or(0, |access| access.order as i64),
        }
    }

    pub fn flushed(&self, name: usize) -> i64 {
        let flushes = self.function.attributes.contains(Attributes::FLUSHES_DENORMALS);
        i64::from(flushes && self.function[self.values[name]].ty.is_float())
    }

    pub fn signals(&self, name: usize) -> i64 {
        i64::from(self.function[self.values[name]].promises.contains(Promises::SIGNALS))
    }

    #[cfg(feature = "aarch64")]
    pub fn constant(&self, name: usize) -> i64 {
        i64::from(number(self.function, self.values[name]).is_some())
    }

    #[cfg(feature = "aarch64")]
    pub fn tests(&self, name: usize) -> i64 {
        /// How many `and`s and `or`s may lie above a comparison.
        const MAX_JOINS: u32 = 3;
        fn is_test(found: &Match, value: Value, joins: u32) -> bool {
            let inst = &found.function[value];
            let is_join = matches!(inst.op, Op::And | Op::Or) && found.uses[value] == 1 && joins < MAX_JOINS;
            (key(Op::UAddO)..=key(Op::FUno)).contains(&key(inst.op))
                || is_join && inst.args.iter().all(|&arg| is_test(found, arg, joins + 1))
        }
        i64::from(is_test(self, self.values[name], 0))
    }

    pub fn single_thread(&self, name: usize) -> i64 {
        i64::from(matches!(self.function[self.values[name]].op, Op::Fence { single_thread: true, .. }))
    }
}

/// The functions that patterns can call in brackets.
pub(crate) mod math {
    pub fn shl(k: i64, n: i64) -> i64 {
        if (0..64).contains(&n) { k << n } else { 0 }
    }

    pub fn shr(k: i64, n: i64) -> i64 {
        k >> (n as u64).min(63)
    }

    pub fn low(k: i64, n: i64) -> i64 {
        k & shl(1, n).wrapping_sub(1)
    }

    pub fn signed(k: i64, n: i64) -> i64 {
        shr(shl(k, 64 - n), 64 - n)
    }

    pub fn fits_signed(k: i64, n: i64) -> i64 {
        i64::from(signed(k, n) == k)
    }

    pub fn fits_unsigned(k: i64, n: i64) -> i64 {
        i64::from(low(k, n) == k)
    }

    pub fn is_pow2(k: i64) -> i64 {
        i64::from(k.count_ones() == 1)
    }

    pub fn ctz(k: i64) -> i64 {
        k.trailing_zeros().into()
    }
}

/// What the index tells nodes apart by.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Root {
    /// Its key, those of its first two operands, and what is wanted of it, in one word for quick hashing.
    kinds: u32,
    ty: Type,
    /// The type of the last operand, or `VOID`.
    operand: Type,
}

/// The key of no operation; in a candidate it allows any.
const ANY: u8 = u8::MAX;

impl Root {
    const IS_CONDITION: u8 = 1;
    /// It stands for the roots with any operands.
    const IS_GENERAL: u8 = 2;

    #[inline]
    pub fn of(function: &Function, inst: &Inst, is_condition: bool) -> Root {
        let (operands, last) = match inst.args[..] {
            [] => ([ANY; 2], Type::VOID),
            [only] => ([key(function[only].op), ANY], function[only].ty),
            [first, second, ..] => {
                ([key(function[first].op), key(function[second].op)], function[inst.args[inst.args.len() - 1]].ty)
            }
        };
        let kinds = u32::from_le_bytes([key(inst.op), operands[0], operands[1], is_condition.into()]);
        Root { kinds, ty: plain(inst.ty), operand: plain(last) }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Candidate {
    /// The pattern's place in its table.
    pub number: u16,
    /// The keys that the root's first two operands must have.
    operands: [u8; 2],
}

/// For each kind of root met so far, the patterns that it can match on one CPU, in the order of the table.
#[derive(Default)]
pub(super) struct Index {
    ranges: Map<Root, (u32, u32)>,
    pub candidates: Vec<Candidate>,
}

impl Index {
    #[inline]
    pub fn find(&mut self, tables: &Tables, features: Features, root: Root) -> Range<usize> {
        let (start, end) = self.ranges.get(&root).copied().unwrap_or_else(|| self.add(tables, features, root));
        start as usize..end as usize
    }

    /// The patterns are sifted in two steps, of which the first is the slower and serves many roots.
    #[cold]
    fn add(&mut self, tables: &Tables, features: Features, root: Root) -> (u32, u32) {
        let [key, first, second, flags] = root.kinds.to_le_bytes();
        let start;
        if flags & Root::IS_GENERAL != 0 {
            start = self.candidates.len();
            let all = tables.of_kind(flags & Root::IS_CONDITION != 0);
            let own = if key == ANY { 0..0 } else { with_key(all, key) };
            for number in own.chain(with_key(all, ANY)) {
                if all[number].can_match(&tables.parts, features, root) {
                    let operands = operand_keys(tables.parts.shapes(&all[number]));
                    self.candidates.push(Candidate { number: number as u16, operands });
                }
            }
        } else {
            let kinds = u32::from_le_bytes([key, ANY, ANY, flags | Root::IS_GENERAL]);
            let general = self.find(tables, features, Root { kinds, ..root });
            start = self.candidates.len();
            for at in general {
                let candidate @ Candidate { operands, .. } = self.candidates[at];
                if [ANY, first].contains(&operands[0]) && [ANY, second].contains(&operands[1]) {
                    self.candidates.push(candidate);
                }
            }
        }
        *self.ranges.entry(root).or_insert((start as u32, self.candidates.len() as u32))
    }
}

impl Shape {
    fn ty(self) -> Type {
        match self {
            Shape::Any(_, ty) | Shape::Constant(_, ty) | Shape::Node { ty, .. } => ty,
            _ => Type::VOID,
        }
    }

    fn arity(self) -> u8 {
        match self {
            Shape::Node { key, .. } => ARITIES[usize::from(key)],
            Shape::Row { arity, .. } => arity,
            _ => 0,
        }
    }
}

impl Pattern {
    pub fn is_unconditional(&self) -> bool {
        self.guard.is_none() && !self.has_holes
    }

    fn can_match(&self, parts: &Parts, features: Features, root: Root) -> bool {
        let shapes = parts.shapes(self);
        let fits = |shape: Shape, ty: Type| shape.ty() == Type::VOID || shape.ty() == ty;
        if !fits(shapes[0], root.ty) {
            return false;
        }
        let Cpus { needs, unless } = parts.cpus(self);
        // Both operands of a comparison have one type, which either may state.
        let is_comparison = (key(Op::UAddO)..=key(Op::FUno)).contains(&self.key);
        let unchecked = if is_comparison { 0 } else { shapes[0].arity().saturating_sub(1) };
        features.has(needs)
            && features.0 & unless.0 == 0
            && operands(shapes).skip(unchecked.into()).all(|shape| fits(shape, root.operand))
    }
}

/// The first shape of each of the root's operands.
fn operands(shapes: &[Shape]) -> impl Iterator<Item = Shape> {
    let mut open = 0;
    shapes[1..].iter().copied().filter(move |shape| {
        let is_first = open == 0;
        open = open.max(1) - 1 + shape.arity();
        is_first
    })
}

fn operand_keys(shapes: &[Shape]) -> [u8; 2] {
    let mut keys = operands(shapes).map(|shape| match shape {
        Shape::Node { key, .. } => key,
        Shape::Row { row, .. } => key(Op::Machine(row)),
        Shape::Constant(..) | Shape::Number(_) | Shape::Computed(_) => key(Op::Const(0)),
        Shape::Any(..) | Shape::Same(_) => ANY,
    });
    [keys.next().unwrap_or(ANY), keys.next().unwrap_or(ANY)]
}
