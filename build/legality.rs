//! Compiles what a target has, and how the rest expands.

use crate::features::Features;
use crate::syntax::{Entry, Result};

/// The first words of the entries that this file reads.
pub const KEYWORDS: &[&str] = &[];

pub fn rust(_entries: &[Entry], _features: &Features) -> Result<String> {
    Ok(String::new())
}
