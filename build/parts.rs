//! The arrays that hold the parts of all patterns of a target.

use std::collections::BTreeMap;
use std::fmt::Write;

/// Items that patterns refer to by their places. Equal runs are kept once.
#[derive(Default)]
pub struct Pool {
    items: Vec<String>,
    starts: BTreeMap<Vec<String>, usize>,
}

impl Pool {
    pub fn start(&mut self, run: Vec<String>) -> usize {
        *self.starts.entry(run).or_insert_with_key(|run| {
            self.items.extend_from_slice(run);
            self.items.len() - run.len()
        })
    }

    pub fn span(&mut self, run: Vec<String>) -> String {
        let length = run.len();
        format!("Span::new({}, {length})", self.start(run))
    }
}

/// The fields of `select::Parts`.
#[derive(Default)]
pub struct Parts {
    names: String,
    pub shapes: Pool,
    pub actions: Pool,
    pub inputs: Pool,
    pub formulas: Pool,
    pub cpus: Pool,
}

impl Parts {
    /// The forms of an entry follow each other, and share its name.
    pub fn name(&mut self, name: &str) -> String {
        if !self.names.ends_with(name) {
            self.names += name;
        }
        format!("Span::new({}, {})", self.names.len() - name.len(), name.len())
    }

    pub fn rust(&self) -> String {
        let mut out =
            format!("#[allow(unused, clippy::all)]\nconst PARTS: Parts = Parts {{\nnames: {:?},\n", self.names);
        for (field, pool) in [
            ("shapes", &self.shapes),
            ("actions", &self.actions),
            ("inputs", &self.inputs),
            ("formulas", &self.formulas),
            ("cpus", &self.cpus),
        ] {
            let _ = writeln!(out, "{field}: &[\n{}],", pool.items.join(",\n"));
        }
        out + "};\n"
    }
}
