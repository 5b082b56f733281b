//! What `--explain` says about references.

use super::recipes::Recipes;
use crate::ir::{Function, Op, Origin, Value};

pub(super) struct Explainer {
    /// `None` unless the function is to be explained.
    pub notes: Option<Vec<String>>,
}

fn position(origin: Origin) -> String {
    if origin.line == 0 { String::new() } else { format!("line {}: ", origin.line) }
}

fn name(function: &Function, value: Value) -> String {
    match function[value].origin.line {
        0 => format!("%v{}", value.0),
        line => format!("%v{} (line {line})", value.0),
    }
}

impl Explainer {
    pub fn safepoint(&mut self, function: &Function, call: Value, across: &[Value], recipes: &Recipes) {
        let Some(notes) = &mut self.notes else { return };
        let position = position(function[call].origin);
        notes.push(format!("{position}safepoint; live references: {}", across.len()));
        for &anchor in across {
            let base = name(function, recipes.base(anchor));
            let why = match function[anchor].op {
                _ if recipes.base(anchor) == anchor => "it is its own base".to_owned(),
                Op::PtrAdd => format!("its base is {base}, and it has too many variable offsets to recompute"),
                _ => format!("its base is {base}, and its offset depends on the path"),
            };
            notes.push(format!("{position}  {} is relocated: {why}", name(function, anchor)));
        }
    }

    pub fn recomputed(&mut self, function: &Function, at: Origin, value: Value, recipes: &Recipes) {
        let (Some(notes), Some(recipe)) = (&mut self.notes, recipes.recipe(value)) else { return };
        let terms: String = recipe.terms.iter().map(|&term| format!(" + {}", name(function, term))).collect();
        notes.push(format!(
            "{}{} is recomputed as {}{terms} + {}, which is cheaper than a slot; its base is {}",
            position(at),
            name(function, value),
            name(function, recipe.anchor),
            recipe.constant,
            name(function, recipes.base(recipe.anchor)),
        ));
    }
}
