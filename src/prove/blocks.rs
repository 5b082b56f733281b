//! Memory rewrites are code, so their results are checked: a generated block must do the same after the combiner as
//! before it, for all contents of memory and however its pointers overlap.

#[path = "../../tests/properties/generate/mod.rs"]
#[expect(dead_code, reason = "nothing here runs a program")]
mod generate;
#[path = "../../tests/common/seeded.rs"]
#[allow(clippy::duplicate_mod, reason = "the combiner's own tests load it too")]
mod seeded;

use std::cell::Cell;

use fxhash::FxHashMap;

use super::meaning::{self, Value};
use super::memory::Memory;
use super::obligation::announce;
use super::solver::{Bv, Effort, Query, Verdict, solve};
use crate::ir::{self, Function, Module, Op, eval};
use crate::{Context, Options, pipeline, targets};
use generate::{Features, ONE_BLOCK, Recipe, VECTORS};

const CASES: u64 = 40;

/// Runs the entry block, and gives whether every access is as aligned as it says. There is no answer if the block
/// holds something that has no formula.
fn run(query: &mut Query, memory: &mut Memory, function: &Function, args: &[Value]) -> Option<Bv> {
    let block = &function.blocks[Function::ENTRY];
    let mut values: FxHashMap<ir::Value, Value> = block.params.iter().copied().zip(args.iter().cloned()).collect();
    let mut aligned = Bv::TRUE;
    for &value in &block.insts {
        let (op, ty) = (function[value].op, function[value].ty);
        let operand = |&arg: &ir::Value| match eval::constant(function, arg) {
            Some(bits) => Some(Value { ty: function[arg].ty, bits: Bv::bytes(function[arg].ty.bits(), &bits) }),
            None => values.get(&arg).cloned(),
        };
        let args = function[value].args.iter().map(operand).collect::<Option<Vec<_>>>()?;
        if let Some(access) = op.access() {
            let remainder = args[0].bits.and(&Bv::number(64, access.align() as i64 - 1));
            aligned = query.share(aligned.and(&remainder.is_zero()));
        }
        let result = match op {
            Op::Return => return Some(aligned),
            Op::Load(_) => Value { ty, bits: memory.read(query, &args[0].bits, ty.bits(), &Bv::TRUE) },
            Op::Store(_) => {
                memory.write(&args[0].bits, &args[1].bits, &Bv::TRUE);
                continue;
            }
            Op::Shuffle(mask) => {
                let length = args[0].ty.lanes();
                let lane = |&at: &i32| args[at.max(0) as usize / length as usize].lane(at.max(0) as u32 % length);
                Value { ty, bits: query.share(Bv::join(function.masks[mask].iter().map(lane))) }
            }
            _ => meaning::apply(query, &format!("{op:?}").to_lowercase(), ty, &args)?,
        };
        values.insert(value, result);
    }
    None
}

fn compare(before: &Function, after: &Function) -> Option<Verdict> {
    let mut query = Query::default();
    let args = ["p", "q", "m"].map(|name| Value::int(query.unknown(name, 64)));
    let mut original = Memory::unknown(&mut query);
    let mut combined = original.clone();
    let promised = run(&mut query, &mut original, before, &args)?;
    query.assume(&promised);
    let aligned = run(&mut query, &mut combined, after, &args)?;
    let claim = combined.can_replace(&mut query, &original).and(&aligned);
    solve(Effort::Quick, &[query.claim(&claim)]).pop()
}

/// The function as it enters the combiner and as it leaves.
fn around_combiner(text: &str) -> crate::Result<[Function; 2]> {
    let options = Options { snapshots: Some(String::new()), ..Options::new().verify(true) };
    let mut module = Module::parse(text)?;
    let (target, mut function) = (targets::choose(&module, &options)?, module.functions.remove(0));
    let mut cx = Context::new(&module, &options, &*target);
    pipeline::transform(&mut function, &mut cx)?;
    let stages = cx.report.snapshots;
    let at = stages.iter().position(|(stage, _)| *stage == "combine").expect("the combiner runs at the default level");
    Ok([at - 1, at].map(|at| stages[at].1.clone()))
}

fn check_blocks<const FEATURES: Features>(subject: &str) {
    let (proven, open) = (Cell::new(0), Cell::new(0));
    seeded::check(CASES, |recipe: Recipe<FEATURES>| {
        let [before, after] = around_combiner(&recipe.text()).map_err(|error| error.to_string())?;
        match compare(&before, &after) {
            Some(Verdict::Refuted(values)) => return Err(format!("the combiner's block differs for {values}")),
            Some(Verdict::Proven) => proven.update(|count| count + 1),
            _ => open.update(|count| count + 1),
        }
        Ok(())
    });
    announce(&format!("{subject}: {} proven, {} not decided\n", proven.get(), open.get()));
    assert!(proven.get() > open.get(), "too few blocks are decided for this to be a check");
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
    let (wide, narrow) = ("i32 0, ptr %p", "i8 1, ptr %q");
    assert_eq!(compare(&block(wide, narrow), &block(wide, narrow)), Some(Verdict::Proven));
    assert!(matches!(compare(&block(wide, narrow), &block(narrow, wide)), Some(Verdict::Refuted(_))));
}
