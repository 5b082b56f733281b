//! Compiles the value rules.

use crate::syntax::{Entry, Result};

pub fn rust(_entries: &[Entry]) -> Result<String> {
    Ok(String::new())
}
