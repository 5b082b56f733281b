//! Memory rewrites are code, so their results are checked: a generated block must do the same after the combiner as
//! before it, for all contents of memory and however its pointers overlap.

#[path = "../../../tests/properties/generate/mod.rs"]
#[expect(dead_code, reason = "nothing here runs a program")]
mod generate;
#[path = "../../../tests/common/seeded.rs"]
#[allow(clippy::duplicate_mod, reason = "the combiner's own tests load it too")]
mod seeded;

mod places;

use std::cell::{Cell, RefCell};

use fxhash::FxHashMap;

use super::meaning::{self, Value};
use super::obligation::announce;
use super::solver::{Bv, Effort, Verdict, solve};
use crate::ir::{self, Function, Module, Op, eval};
use crate::{Context, Options, combine, pipeline, targets};
use generate::{Features, ONE_BLOCK, Recipe, VECTORS};
use places::{Pointer, Space, Trace};

const CASES: u64 = 40;

/// Runs the entry block, and gives whether each access is as aligned as it says. It fails with an operation that
/// has no formula.
fn run(space: &mut Space, function: &Function, args: &[Value]) -> Result<(Trace, Vec<Bv>), Op> {
    let block = &function.blocks[Function::ENTRY];
    let mut values: FxHashMap<ir::Value, Value> = block.params.iter().copied().zip(args.iter().cloned()).collect();
    let mut places: FxHashMap<ir::Value, Pointer> = FxHashMap::default();
    let mut trace = Trace::default();
    let mut aligned = Vec::new();
    for &value in &block.insts {
        let inst = &function[value];
        for &arg in inst.args.iter().filter(|&&arg| function[arg].op.is_leaf()) {
            let op = function[arg].op;
            let ty = function[arg].ty;
            let bits = match (op, eval::constant(function, arg)) {
                (_, Some(bits)) => Bv::bytes(ty.bits(), &bits),
                // Only the legalizer's slots occur, whose addresses are used for nothing but accesses.
                (Op::Slot(slot), _) => {
                    places.entry(arg).or_insert(Pointer { slot: Some(slot), base: Bv::number(64, 0), offset: 0 }).bits()
                }
                (Op::Undef, _) => Bv::number(ty.bits(), 0),
                _ => return Err(op),
            };
            values.insert(arg, Value { ty, bits });
        }
        let op = inst.op;
        let ty = inst.ty;
        let args: Vec<Value> = inst.args.iter().map(|arg| values[arg].clone()).collect();
        let place = || {
            places.get(&inst.args[0]).cloned().unwrap_or(Pointer { slot: None, base: args[0].bits.clone(), offset: 0 })
        };
        if let Some(access) = op.access() {
            aligned.push(place().bits().and(&Bv::number(64, access.align() as i64 - 1)).is_zero());
        }
        let query = &mut space.query;
        let bits = match op {
            Op::Return => return Ok((trace, aligned)),
            Op::Load(_) => trace.read(space, &place(), ty.bits()),
            Op::Store(_) => {
                trace.write(query, &place(), &args[1].bits);
                continue;
            }
            Op::PtrAdd => {
                let base = place();
                let sum = match function.as_signed_const(inst.args[1]) {
                    Some(bytes) => base.plus(bytes),
                    None => Pointer { base: query.share(base.base.op("add", &args[1].bits)), ..base },
                };
                places.entry(value).or_insert(sum).bits()
            }
            Op::Shuffle(mask) => {
                let length = args[0].ty.lanes();
                let lane = |&at: &i32| args[at.max(0) as usize / length as usize].lane(at.max(0) as u32 % length);
                Bv::join(function.masks[mask].iter().map(lane))
            }
            // The combiner knows as little of these rows.
            Op::Machine(row) => {
                let args: Vec<Bv> = args.iter().map(|arg| arg.bits.clone()).collect();
                query.uninterpreted(&format!("row {row}"), &args, ty.bits())
            }
            _ => meaning::apply(query, &format!("{op:?}").to_lowercase(), ty, &args).ok_or(op)?.bits,
        };
        values.insert(value, Value { ty, bits: space.query.share(bits) });
    }
    Err(function[function.terminator(Function::ENTRY)].op)
}

fn compare(before: &Function, after: &Function) -> Result<Verdict, Op> {
    let attempt = |mut space: Space| {
        let args = ["p", "q", "m"].map(|name| Value::int(space.query.unknown(name, 64)));
        let (original, promised) = run(&mut space, before, &args)?;
        let (combined, aligned) = run(&mut space, after, &args)?;
        let mut claims = combined.claims(&mut space, &original);
        claims.extend(aligned.into_iter().filter(|claim| !promised.contains(claim)));
        space.query.assume(&Bv::all(promised));
        Ok(solve(Effort::Full, &[space.query.claim(&Bv::all(claims))]).remove(0))
    };
    match attempt(Space::new(false))? {
        Verdict::Refuted(_) => attempt(Space::new(true)),
        verdict => Ok(verdict),
    }
}

/// The function as it enters the combiner, and as it is before the combiner has its shuffles made legal.
fn around_combiner(text: &str) -> crate::Result<[Function; 2]> {
    let options = Options { snapshots: Some(String::new()), ..Options::new().verify(true) };
    let mut module = Module::parse(text)?;
    let target = targets::choose(&module, &options)?;
    let mut function = module.functions.remove(0);
    let mut cx = Context::new(&module, &options, &*target);
    pipeline::transform(&mut function, &*target, &mut cx, None)?;
    let stages = std::mem::take(&mut cx.report.snapshots);
    let at = stages.iter().position(|(stage, _)| *stage == "combine").expect("the combiner runs at the default level");
    let before = stages[at - 1].1.clone();
    let mut after = stages[at - 1].1.clone();
    combine::run(&mut after, &mut cx)?;
    Ok([before, after])
}

fn check_blocks<const FEATURES: Features>(subject: &str) {
    let proven = Cell::new(0);
    let open = RefCell::new(Vec::new());
    seeded::check(CASES, |recipe: Recipe<FEATURES>| {
        let [before, after] = around_combiner(&recipe.text()).map_err(|error| error.to_string())?;
        match compare(&before, &after) {
            Ok(Verdict::Refuted(values)) => return Err(format!("the combiner's block differs for {values}")),
            Ok(Verdict::Proven) => proven.update(|count| count + 1),
            Ok(Verdict::GaveUp) => open.borrow_mut().push("the solver gave up".to_owned()),
            Err(op) => open.borrow_mut().push(format!("{op:?} has no formula")),
        }
        Ok(())
    });
    let open = open.into_inner();
    let reasons: String = open.iter().map(|reason| format!("  {reason}\n")).collect();
    announce(&format!("{subject}: {} proven, {} not decided\n{reasons}", proven.get(), open.len()));
    assert!(proven.get() > 4 * open.len(), "too few blocks are decided for this to be a check");
}

#[test]
fn scalar_blocks_keep_their_meaning() {
    check_blocks::<ONE_BLOCK>("scalar blocks");
}

#[test]
fn vector_blocks_keep_their_meaning() {
    check_blocks::<{ ONE_BLOCK | VECTORS }>("vector blocks");
}

#[test]
fn stores_that_may_overlap_cannot_be_exchanged() {
    let block = |first: &str, second: &str| {
        let text = format!("define void @f(ptr %p, ptr %q, ptr %m) {{\nstore {first}\nstore {second}\nret void\n}}");
        Module::parse(text).unwrap().functions.remove(0)
    };
    let wide = "i32 0, ptr %p";
    let narrow = "i8 1, ptr %q";
    assert_eq!(compare(&block(wide, narrow), &block(wide, narrow)), Ok(Verdict::Proven));
    assert!(matches!(compare(&block(wide, narrow), &block(narrow, wide)), Ok(Verdict::Refuted(_))));
}

#[test]
fn no_other_byte_may_be_touched() {
    let block = |body: &str| {
        let text = format!("define void @f(ptr %p, ptr %q, ptr %m) {{\n{body}\nstore i8 1, ptr %p\nret void\n}}");
        Module::parse(text).unwrap().functions.remove(0)
    };
    let read = "%x = load i8, ptr %q";
    let rewritten = "%x = load i8, ptr %q\nstore i8 %x, ptr %q";
    for (before, after) in [("", read), (read, rewritten), (read, "%x = load i8, ptr %q, align 2")] {
        assert_eq!(compare(&block(after), &block(before)), Ok(Verdict::Proven));
        assert!(matches!(compare(&block(before), &block(after)), Ok(Verdict::Refuted(_))), "{after}");
    }
}
