//! Decides which references are relocated and which are computed again.
//!
//! A reference that is a few offsets away from another needs no place in a stack map: wherever it is used, it is made
//! again from that other one, its *anchor*. Constant offsets are free, however many. Variable ones stay live as plain
//! integers, so only as many are taken as cost less than a store and a load. A merge that is at the same offset on all
//! paths is made again from its base. Only anchors cross safepoints.

use fxhash::FxHashMap;
use smallvec::SmallVec;

use super::bases::Bases;
use super::is_reference;
use crate::ir::{Access, Arena, Cfg, Cursor, Function, Op, Type, Value};
use crate::target::Policy;

/// `anchor + terms + constant`
#[derive(Clone, Debug)]
pub(super) struct Recipe {
    pub anchor: Value,
    pub terms: SmallVec<[Value; 2]>,
    pub constant: i64,
}

impl Recipe {
    /// Appends the arithmetic, starting from the anchor as it is now.
    pub fn follow(&self, cursor: &mut Cursor, anchor: Value) -> Value {
        let sum = self.terms.iter().fold(anchor, |sum, &term| cursor.binary(Op::PtrAdd, sum, term));
        cursor.offset(sum, self.constant)
    }
}

pub(super) struct Recipes {
    /// `None` for what is no reference, or has a null base.
    anchors: Arena<Value, Option<Value>>,
    recipes: FxHashMap<Value, Recipe>,
    /// For the anchors that are not bases themselves.
    bases: FxHashMap<Value, Value>,
}

impl Recipes {
    /// Adds the twins that the anchors need to the function.
    pub fn new(function: &mut Function, cfg: &Cfg, target: &dyn Policy) -> Recipes {
        let most_terms = most_terms(target);
        let mut analysis = Bases::new(function, cfg);
        let (mut recipes, mut bases) = (FxHashMap::<Value, Recipe>::default(), FxHashMap::default());
        let mut untracked = Vec::new();
        for value in analysis.made().to_vec() {
            let base = analysis.base(function, value);
            if function[base].op.is_leaf() {
                untracked.push(value);
            } else if base != value {
                let at_fixed_offset = |constant| Recipe { anchor: base, terms: SmallVec::new(), constant };
                let recipe = analysis.fixed_offset(value).map(at_fixed_offset);
                match recipe.or_else(|| extended(function, value, &recipes)) {
                    Some(recipe) if recipe.terms.len() <= most_terms => drop(recipes.insert(value, recipe)),
                    _ => drop(bases.insert(value, base)),
                }
            }
        }
        analysis.place_twins(function, cfg);

        let is_tracked = |value: Value| is_reference(function[value].ty) && !function[value].op.is_leaf();
        let mut anchors: Arena<Value, _> =
            function.insts.keys().map(|value| is_tracked(value).then_some(value)).collect();
        untracked.into_iter().for_each(|value| anchors[value] = None);
        recipes.iter().for_each(|(&value, recipe)| anchors[value] = Some(recipe.anchor));
        Recipes { anchors, recipes, bases }
    }

    /// Makes anchors of just these values, whatever their types, to ask where they are live.
    pub fn tracking(values: &Arena<Value, bool>) -> Recipes {
        let anchors = values.iter().map(|(value, &is_tracked)| is_tracked.then_some(value)).collect();
        Recipes { anchors, recipes: FxHashMap::default(), bases: FxHashMap::default() }
    }

    /// What must be at hand to use the value, if a collector can change it.
    pub fn anchor(&self, value: Value) -> Option<Value> {
        self.anchors.get(value).copied().flatten()
    }

    pub fn recipe(&self, value: Value) -> Option<&Recipe> {
        self.anchor(value).filter(|&anchor| anchor != value).map(|_| &self.recipes[&value])
    }

    pub fn base(&self, anchor: Value) -> Value {
        self.bases.get(&anchor).copied().unwrap_or(anchor)
    }

    /// The value's anchor and, if that is another, its base.
    pub fn needs(&self, value: Value) -> impl Iterator<Item = Value> {
        self.anchor(value).into_iter().flat_map(|anchor| [Some(anchor), self.bases.get(&anchor).copied()]).flatten()
    }
}

/// A variable offset costs an addition, and about as much again for the register that it keeps.
fn most_terms(target: &dyn Policy) -> usize {
    let cost = |op| target.cost(op, Type::I64) as usize;
    let access = Access::aligned(8);
    (cost(Op::Store(access)) + cost(Op::Load(access))) / (2 * cost(Op::PtrAdd)).max(1)
}

/// The recipe of an addition: its operand's, and one step more.
fn extended(function: &Function, value: Value, recipes: &FxHashMap<Value, Recipe>) -> Option<Recipe> {
    let (Op::PtrAdd, &[from, step]) = (function[value].op, &function[value].args[..]) else { return None };
    let mut recipe =
        recipes.get(&from).cloned().unwrap_or(Recipe { anchor: from, terms: SmallVec::new(), constant: 0 });
    match function.as_signed_const(step) {
        Some(step) => recipe.constant = recipe.constant.wrapping_add(step),
        None => recipe.terms.push(step),
    }
    Some(recipe)
}
