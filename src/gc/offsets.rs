//! Carries derived pointers across safepoints as plain integers, where that takes no more arithmetic.
//!
//! A merge of derived pointers has a twin for its base anyway. If it also gets one for its offset, it can be made again
//! from the two, and leaves the stack map. A long sum of offsets is likewise added up first.
//!
//! ```text
//! s = select c, a + 8, b + i      becomes      s = (select c, a, b) + (select c, 8, i)
//! ```
//!
//! A loop's cursor stays a pointer, since it is compared and stepped as one, and so does what is derived from it.

use fxhash::{FxHashMap, FxHashSet};

use super::liveness::Liveness;
use super::recipes::Recipes;
use super::rewrite_blocks;
use crate::ir::{Args, Block, Cfg, Cursor, Function, Op, Promises, Type, Value};
use crate::prepare::first_free;

/// Says whether it changed anything. If so, the recipes and liveness are out of date.
pub(super) fn separate(function: &mut Function, cfg: &Cfg, recipes: &Recipes, liveness: &Liveness) -> bool {
    let chosen = choose(function, cfg, recipes, liveness);
    if chosen.is_empty() {
        return false;
    }
    let make = |&anchor: &Value| (anchor, function.make(Op::Param, Type::I64, &[], function[anchor].origin));
    let splitter = Splitter { recipes, offsets: chosen.iter().map(make).collect() };
    rewrite_blocks(function, |cursor, value| {
        if let Some(&offset) = splitter.offsets.get(&value) {
            let args = cursor.function[value].args.clone();
            let sum = match args[..] {
                [condition, then, otherwise] => {
                    let then = splitter.offset(cursor, then);
                    let otherwise = splitter.offset(cursor, otherwise);
                    cursor.select(condition, then, otherwise)
                }
                _ => {
                    let before = splitter.offset(cursor, args[0]);
                    cursor.binary(Op::Add, before, args[1])
                }
            };
            cursor.function[sum].promises = cursor.function[value].promises & Promises::UNPREDICTABLE;
            cursor.function.replace(offset, sum);
            splitter.rejoin(cursor.function, value);
        }
        cursor.keep(value);
    });
    cfg.order.iter().for_each(|&block| splitter.split_params(function, cfg, block));
    function.resolve_copies();
    true
}

/// The derived anchors that cross a safepoint and whose offsets are known, with those that they are made from.
fn choose(function: &Function, cfg: &Cfg, recipes: &Recipes, liveness: &Liveness) -> Vec<Value> {
    let mut possible = FxHashSet::default();
    let mut candidates = Vec::new();
    for &block in &cfg.order {
        let data = &function.blocks[block];
        let incoming = cfg.incoming(block);
        let is_derived = |value: Value| recipes.base(value) != value;
        let arguments = |index: usize| -> Args {
            incoming.iter().map(|&(from, edge)| function.blocks[from].edges[edge as usize].args[index]).collect()
        };
        let is_loop = incoming.iter().any(|&(from, _)| cfg.rank(from) >= cfg.rank(block));
        let params = data.params.iter().enumerate().filter(|&(_, &param)| !is_loop && is_derived(param));
        let insts =
            data.insts.iter().filter(|&&value| is_derived(value)).map(|&value| (value, function[value].args.clone()));
        for (anchor, inputs) in params.map(|(index, &param)| (param, arguments(index))).chain(insts) {
            let sources: Args =
                inputs.iter().filter_map(|&input| recipes.anchor(input)).filter(|&source| is_derived(source)).collect();
            if sources.iter().all(|source| possible.contains(source)) {
                possible.insert(anchor);
                candidates.push((anchor, sources));
            }
        }
    }
    let mut needed = FxHashSet::default();
    let mut chosen = Vec::new();
    for (anchor, sources) in candidates.into_iter().rev() {
        if liveness.slots[anchor].is_some() || needed.contains(&anchor) {
            needed.extend(sources);
            chosen.push(anchor);
        }
    }
    chosen
}

struct Splitter<'a> {
    recipes: &'a Recipes,
    /// The offset of each chosen anchor.
    offsets: FxHashMap<Value, Value>,
}

impl Splitter<'_> {
    /// Appends the distance of a reference from its base.
    fn offset(&self, cursor: &mut Cursor, value: Value) -> Value {
        let Some(anchor) = self.recipes.anchor(value) else {
            return match cursor.function.as_const(value) {
                Some(bits) => cursor.constant(Type::I64, bits),
                None => cursor.op(Op::PtrToInt, Type::I64, &[value]),
            };
        };
        let (terms, constant) =
            self.recipes.recipe(value).map_or((&[][..], 0), |recipe| (&recipe.terms, recipe.constant));
        let mut parts: Args = self.offsets.get(&anchor).into_iter().chain(terms).copied().collect();
        if constant != 0 || parts.is_empty() {
            parts.push(cursor.constant(Type::I64, constant as u64));
        }
        parts[1..].iter().fold(parts[0], |sum, &part| cursor.binary(Op::Add, sum, part))
    }

    /// Makes a chosen anchor the sum of its base and its offset.
    fn rejoin(&self, function: &mut Function, anchor: Value) {
        function[anchor].op = Op::PtrAdd;
        function[anchor].args = Args::from_slice(&[self.recipes.base(anchor), self.offsets[&anchor]]);
    }

    fn split_params(&self, function: &mut Function, cfg: &Cfg, block: Block) {
        let mut sums = Vec::new();
        for (index, param) in function.blocks[block].params.clone().into_iter().enumerate() {
            let Some(&offset) = self.offsets.get(&param) else { continue };
            for &(from, edge) in cfg.incoming(block) {
                let argument = function.blocks[from].edges[edge as usize].args[index];
                let terminator = function.blocks[from].insts.pop().expect("every block ends in a terminator");
                let mut cursor = Cursor::new(function, from, function[terminator].origin);
                let argument = self.offset(&mut cursor, argument);
                cursor.keep(terminator);
                function.blocks[from].edges[edge as usize].args[index] = argument;
            }
            function.blocks[block].params[index] = offset;
            self.rejoin(function, param);
            sums.push(param);
        }
        let at = first_free(function, block);
        function.blocks[block].insts.splice(at..at, sums);
    }
}
