//! The symbols that a function names.

use super::{Function, Op, SymbolId, Value};

/// The symbols that one definition names, each as often as it does.
#[derive(Clone, Debug, Default)]
pub(crate) struct Mentions {
    pub called: Vec<SymbolId>,
    /// Those whose address it uses in any other way.
    pub taken: Vec<SymbolId>,
}

impl Mentions {
    /// The function may be packed.
    pub fn of(function: &Function) -> Mentions {
        if let Some(packed) = &function.packed {
            return packed.mentions.clone().unwrap_or_else(|| {
                let mut copy = function.clone();
                copy.unpack();
                Mentions::of(&copy)
            });
        }
        let in_tables = function.personality.iter().chain(function.type_infos.iter().flatten()).copied();
        let mut mentions = Mentions { called: Vec::new(), taken: in_tables.chain(function.entry_symbols()).collect() };
        let symbol = |&value: &Value| if let Op::Symbol(symbol) = function[value].op { Some(symbol) } else { None };
        for data in &function.blocks.items {
            for &value in &data.insts {
                let inst = &function[value];
                let callee = function.callee(value);
                if let Some(callee) = callee {
                    mentions.called.push(callee);
                }
                for arg in &inst.args[..inst.args.len() - usize::from(callee.is_some())] {
                    if let Some(symbol) = symbol(arg) {
                        mentions.taken.push(symbol);
                    }
                }
                if let Op::TlsAddress(symbol) | Op::Patched(symbol) = inst.op {
                    mentions.taken.push(symbol);
                }
            }
            for edge in &data.edges {
                mentions.taken.extend(edge.args.iter().filter_map(symbol));
            }
        }
        mentions
    }

    pub fn all(&self) -> impl Iterator<Item = SymbolId> {
        self.called.iter().chain(&self.taken).copied()
    }
}
