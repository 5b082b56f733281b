//! The combiner by itself, on machines that exist only here: one that has everything, in either byte order, and one
//! that wants the rewrites which no real target does. `tests/files/combine` has the cases for the real targets.

#[cfg(feature = "reader")]
mod blocks;
#[cfg(feature = "reader")]
mod cases;
#[path = "../../../tests/common/seeded.rs"]
mod seeded;
mod values;

pub(super) use values::Shape;

use super::Phase;
use crate::ir::{self, Function, Module, Op, Type};
use crate::target::{Action, Features, Legality, Policy, Rule, Table, Target, Tuning, typical_cost};
use crate::{Context, Options, Report, Result};

#[derive(Clone, Copy, PartialEq, Debug)]
enum Machine {
    Little,
    Big,
    /// Cannot load or store an `i64`, and is slow with floats and unaligned accesses.
    Narrow,
}

/// What the late run may take for done, and so defer.
#[cfg(feature = "reader")]
#[derive(Clone, Copy, Debug)]
enum Past {
    None,
    CameOptimized,
    EarlyRuns,
}

const fn legal(types: u64) -> Rule {
    Rule { types, from: u64::MAX, needs: Features(0), action: Action::Legal }
}

/// Bit 0 is `i64`, and bit 1 any other type that has a register.
const fn table(rules: fn(Op) -> &'static [Rule]) -> Table {
    let bit = |ty: Type| match ty.lane_bits() {
        64 if ty == Type::I64 => 1,
        1 | 8 | 16 | 32 | 64 if !ty.is_vector() || ty.bits() == 128 => 2,
        _ => 0,
    };
    Table {
        held: &[(3, Features(0))],
        unaligned: 3,
        bit,
        rules,
        types: &[],
        bulk_accesses: 0,
        library: &[],
        intrinsics: |_| &[],
        own_intrinsics: &[],
    }
}

static ALL: [Rule; 1] = [legal(3)];
static ALL_BUT_I64: [Rule; 1] = [legal(2)];
static EVERYTHING: Table = table(|_| &ALL);
static NARROW: Table = table(|op| if op.access().is_some() { &ALL_BUT_I64 } else { &ALL });

impl Legality for Machine {
    fn legality_table(&self) -> &'static Table {
        if *self == Machine::Narrow { &NARROW } else { &EVERYTHING }
    }
}

impl Policy for Machine {
    fn has_verifier(&self) -> bool {
        false
    }

    fn has_shuffles(&self) -> bool {
        true
    }

    fn is_fast(&self, ty: Type, align: u64) -> bool {
        *self != Machine::Narrow || align >= ty.bytes().into()
    }

    fn cost(&self, op: Op, ty: Type) -> u32 {
        typical_cost(op, ty) * if *self == Machine::Narrow && ty.is_float() { 3 } else { 1 }
    }
}

impl Tuning for Machine {}

impl Target for Machine {
    fn big_endian(&self) -> bool {
        *self == Machine::Big
    }

    fn features(&self, _options: &Options, _function: &Function) -> Result<Features> {
        Ok(Features(0))
    }
}

impl Machine {
    fn combine(self, module: &Module, function: &mut Function) -> Result<Report> {
        self.combine_in(Phase::Late, module, function)
    }

    fn combine_in(self, phase: Phase, module: &Module, function: &mut Function) -> Result<Report> {
        let options = Options { stats: true, verify: true, ..Options::default() };
        let mut cx = Context::new(module, &options, &self);
        super::combine(function, &mut cx, phase)?;
        Ok(cx.report)
    }

    /// A module as it was written, and as the combiner leaves it, with the names of the rewrites that fired.
    #[cfg(feature = "reader")]
    fn combine_text(self, text: &str) -> Result<(Module, Module, Vec<&'static str>)> {
        self.combine_after(Past::None, text)
    }

    #[cfg(feature = "reader")]
    fn combine_after(self, past: Past, text: &str) -> Result<(Module, Module, Vec<&'static str>)> {
        let mut before = Module::parse(text)?;
        before.big_endian = Some(self.big_endian());
        let mut after = before.clone();
        let mut fired = Vec::new();
        for function in &mut after.functions {
            match past {
                Past::None => {}
                Past::CameOptimized => function.optimized_values = function.insts.len(),
                Past::EarlyRuns => {
                    for _ in 0..2 {
                        self.combine_in(Phase::Early, &before, function)?;
                        crate::prepare::fold_branches(function);
                    }
                }
            }
            fired.extend(self.combine(&before, function)?.counts.into_keys());
            ir::verify::function(&before, function)?;
        }
        Ok((before, after, fired))
    }
}

/// SplitMix64.
#[derive(Clone)]
struct Random(u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    fn below(&mut self, limit: u64) -> u64 {
        self.next() % limit
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len() as u64) as usize].clone()
    }

    /// Mostly a number that some rule or carry cares about.
    fn number(&mut self, ty: Type) -> u64 {
        let width = u64::from(ty.bits());
        let bits = match self.below(8) {
            0 => self.below(3),
            1 | 2 => self.below(width + 1),
            3 => width.saturating_sub(self.pick(&[1, 8, 16, 32])),
            4 => 1 << self.below(width),
            5 => (1 << self.below(width)) - 1,
            6 => u64::MAX << self.below(width),
            _ => self.next(),
        };
        bits & ty.lane_mask()
    }
}
