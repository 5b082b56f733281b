//! Which types and operations BPF has.

use crate::legalize::Expansions;
use crate::target::{Legality, Table};

include!(concat!(env!("OUT_DIR"), "/bpf_legality.rs"));

impl Legality for super::Bpf {
    fn legality_table(&self) -> &'static Table {
        &TABLE
    }
}

impl Expansions for super::Bpf {}
