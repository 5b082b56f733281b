//! What x86-64 can select.

use crate::prepare::legalize::{Legality, Table};

include!(concat!(env!("OUT_DIR"), "/x86_64_legality.rs"));

impl Legality for super::X86 {
    fn legality_table(&self) -> &'static Table {
        &TABLE
    }
}
