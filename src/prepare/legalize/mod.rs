//! Leaves only types and operations that the target can select.

mod table;

pub(crate) use table::{Action, Legal, Rule, Table};

use crate::ir::Function;
use crate::target::Features;
use crate::{Context, Result};

static NOTHING: Table =
    Table { types: &[], held: &[], unaligned: 0, bulk_accesses: 0, bit: |_| 0, rules: |_| &[], intrinsics: &[] };

pub(crate) trait Legality {
    /// The `TABLE` that is compiled from the target's legality entries.
    fn legality_table(&self) -> &'static Table {
        &NOTHING
    }

    /// What can be selected with these features.
    fn legal(&self, features: Features) -> Legal {
        Legal::new(self.legality_table(), features)
    }
}

pub(crate) fn run(_function: &mut Function, _cx: &mut Context) -> Result<()> {
    Ok(())
}
