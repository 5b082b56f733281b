//! What chainsel does with each name that LLVM 22 gives a meaning to.
//!
//! To skip what one does not know is to lose a protection or a calling convention in silence. So every such name is in
//! one table, as applied, safe to ignore, or refused. The reader decides by that table, the printer takes its spellings
//! from it, and `docs/vocabulary.md` is made from it. Only what LLVM does not know either is absent: that belongs to
//! a front end, and changes no code. The names of a target's CPUs and features are in its own `features.tbl`.

mod table;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use super::hash::Map;
use super::{Attributes, CallConv, Setting};

/// Where a name may stand.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) enum Kind {
    /// A keyword on a function or a call.
    FunctionAttribute,
    /// `"key"="value"` on a function, a call or a variable.
    StringAttribute,
    ParameterAttribute,
    Convention,
    /// A keyword on a symbol, besides its linkage and visibility.
    SymbolClause,
    ModuleFlag,
    NamedMetadata,
    /// `!kind !node` on an instruction or a symbol.
    Attachment,
    Bundle,
    /// Those of no one target. A call of one that is refused is an error only if it is still there at selection.
    Intrinsic,
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub(crate) enum State {
    Applied(Effect),
    /// Code that is made without it is still right, for this reason.
    Ignored(&'static str),
    Refused,
}

/// Where the IR keeps what a name says.
#[derive(Clone, Copy, PartialEq, Debug)]
pub(crate) enum Effect {
    Flags(Attributes),
    Text(Setting),
    /// As `Text`, for a value that must be a number.
    Number(Setting),
    Conv(CallConv),
    /// The code that handles this kind of name has a case for it.
    Special,
}

/// Names of one kind that share a state.
struct Row {
    /// With blanks or line breaks between them; `~` stands for a blank in a name. `key=value` comes before `key`, and a
    /// name that ends in `*` stands for all that start so.
    names: &'static str,
    state: State,
}

fn rows() -> impl Iterator<Item = (Kind, &'static Row)> {
    table::TABLE.iter().flat_map(|&(kind, rows)| rows.iter().map(move |row| (kind, row)))
}

/// Each name with its kind and state, in the table's order.
fn entries() -> impl Iterator<Item = (Kind, &'static str, State)> {
    rows().flat_map(|(kind, row)| row.names.split_ascii_whitespace().map(move |name| (kind, name, row.state)))
}

struct Index {
    whole: Map<(Kind, &'static [u8]), State>,
    prefixes: Map<Kind, Vec<(&'static [u8], State)>>,
}

static INDEX: LazyLock<Index> = LazyLock::new(|| {
    let mut index = Index { whole: Map::default(), prefixes: Map::default() };
    for (kind, name, state) in entries() {
        match name.strip_suffix('*') {
            Some(prefix) => index.prefixes.entry(kind).or_default().push((prefix.as_bytes(), state)),
            None => drop(index.whole.insert((kind, name.as_bytes()), state)),
        }
    }
    index
});

/// `None` for a name that LLVM does not know.
pub(crate) fn state(kind: Kind, name: &[u8]) -> Option<State> {
    let index: &Index = &INDEX;
    let by_prefix = || index.prefixes.get(&kind)?.iter().find(|(prefix, _)| name.starts_with(prefix));
    index.whole.get(&(kind, name)).copied().or_else(|| by_prefix().map(|&(.., state)| state))
}

/// The state of a key with this value. `false` turns off whatever is only on or off.
pub(crate) fn state_with_value(kind: Kind, key: &str, value: &str) -> Option<State> {
    let key = key.replace(' ', "~");
    let of_key = state(kind, key.as_bytes())?;
    if let Some(&of_pair) = INDEX.whole.get(&(kind, format!("{key}={value}").as_bytes())) {
        return Some(of_pair);
    }
    let is_switch = matches!(of_key, State::Refused | State::Applied(Effect::Flags(_)));
    Some(if is_switch && value == "false" { State::Ignored("it is turned off") } else { of_key })
}

/// The first name that has this effect.
pub(crate) fn spelling(effect: Effect) -> Option<(Kind, &'static str)> {
    let (kind, row) = rows().find(|(_, row)| row.state == State::Applied(effect))?;
    Some((kind, row.names.split_ascii_whitespace().next()?))
}
