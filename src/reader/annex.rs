//! What a body adds to the module's tables.
//!
//! Bodies are read side by side, and numbers must not depend on which is done first. So each numbers its alias scopes,
//! ranges and debug expressions by itself, and the module adopts them later, in the order of the text.

use std::hash::BuildHasherDefault;

use crate::ir::hash::{Map, Rotated};
use crate::ir::metadata::Node;
use crate::ir::{Function, MdId, Module, RangeId, Ranges, Renumbering, Scopes, ScopesId};

type Numbered<T> = indexmap::IndexSet<T, BuildHasherDefault<Rotated>>;

#[derive(Default)]
pub(super) struct Annex {
    scopes: Numbered<Scopes>,
    pub ranges: Ranges,
    /// Their numbers count down from the top, where no node of the text has any.
    expressions: Numbered<Box<[u8]>>,
}

const FIRST_EXPRESSION: u32 = MdId::NONE.0 - 1;

fn expression_index(id: MdId) -> usize {
    FIRST_EXPRESSION.wrapping_sub(id.0) as usize
}

impl Annex {
    pub fn is_empty(&self) -> bool {
        self.scopes.is_empty() && self.ranges.all().is_empty() && self.expressions.is_empty()
    }

    pub fn add_scopes(&mut self, scopes: Scopes) -> ScopesId {
        ScopesId(self.scopes.insert_full(scopes).0 as u32)
    }

    pub fn add_expression(&mut self, text: &[u8]) -> MdId {
        let index = self.expressions.get_index_of(text).unwrap_or_else(|| self.expressions.insert_full(text.into()).0);
        MdId(FIRST_EXPRESSION - index as u32)
    }

    /// Takes the function's scopes and ranges away again.
    pub fn discard(self, function: &mut Function) {
        if !self.is_empty() {
            let scopes = vec![ScopesId::NONE; self.scopes.len()];
            function.renumber(Renumbering { scopes, ranges: vec![RangeId::NONE; self.ranges.all().len()] });
        }
    }

    pub fn expression(&self, id: MdId) -> Option<Node<'_>> {
        Node::parse(self.expressions.get_index(expression_index(id))?)
    }
}

/// The module's numbers for what it has adopted.
#[derive(Default)]
pub(super) struct Adopted {
    scopes: Map<Scopes, ScopesId>,
    expressions: Map<Box<[u8]>, MdId>,
}

impl Adopted {
    pub fn adopt(&mut self, annex: Annex, function: &mut Function, module: &mut Module) {
        let add_expression = |text| *self.expressions.entry(text).or_insert_with_key(|text| module.metadata.add(text));
        let expressions: Vec<MdId> = annex.expressions.into_iter().map(add_expression).collect();
        for record in &mut function.records {
            for id in [&mut record.variable, &mut record.expression, &mut record.location] {
                *id = expressions.get(expression_index(*id)).copied().unwrap_or(*id);
            }
        }
        let add_scopes = |scopes| *self.scopes.entry(scopes).or_insert_with(|| module.scopes.push(scopes));
        let scopes: Vec<ScopesId> = annex.scopes.into_iter().map(add_scopes).collect();
        let ranges: Vec<RangeId> = annex.ranges.all().iter().map(|&range| module.ranges.add(range)).collect();
        if !scopes.is_empty() || !ranges.is_empty() {
            function.renumber(Renumbering { scopes, ranges });
        }
    }
}
