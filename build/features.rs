//! `feature` entries: a bit for each.

use std::fmt::Write;

use crate::syntax::{Entry, Position, Result};

#[derive(Default, Debug)]
pub struct Features {
    /// Each name, with its own bit and those of all that it implies.
    pub sets: Vec<(String, u64)>,
}

impl Features {
    pub fn read(entries: &[Entry]) -> Result<Features> {
        let mut features = Features::default();
        let mut implications = Vec::new();
        for mut entry in entries.iter().filter(|entry| entry.at("feature")).cloned() {
            entry.expect("feature")?;
            let (name, bit) = (entry.word()?, features.sets.len());
            if bit == 64 || features.sets.iter().any(|(known, _)| *known == name) {
                return entry.fail(format!("`{name}` is declared twice, or is one of more than 64 features"));
            }
            features.sets.push((name, 1 << bit));
            if entry.eat("implies") {
                while !entry.at_end() {
                    implications.push((bit, entry.word()?, entry.position.clone()));
                }
            }
            entry.finish()?;
        }
        for _ in 0..features.sets.len() {
            for (bit, implied, position) in &implications {
                features.sets[*bit].1 |= features.set(implied, position)?;
            }
        }
        Ok(features)
    }

    /// The feature with all that it implies.
    pub fn set(&self, name: &str, position: &Position) -> Result<u64> {
        let found = self.sets.iter().find(|(known, _)| known == name);
        found.map_or_else(|| position.fail(format!("`{name}` is no feature")), |&(_, set)| Ok(set))
    }

    /// The feature alone.
    pub fn bit(&self, name: &str, position: &Position) -> Result<u64> {
        let found = self.sets.iter().position(|(known, _)| known == name);
        found.map_or_else(|| position.fail(format!("`{name}` is no feature")), |bit| Ok(1 << bit))
    }

    pub fn rust(&self) -> String {
        let mut out = String::new();
        let mut names = String::new();
        for (name, set) in &self.sets {
            let constant = name.to_ascii_uppercase().replace(['.', '-'], "_");
            let _ = writeln!(out, "#[allow(dead_code)]\npub(crate) const {constant}: Features = Features({set:#x});");
            let _ = write!(names, "({name:?}, {constant}), ");
        }
        out + &format!("pub(crate) const NAMES: &[(&str, Features)] = &[{names}];\n")
    }
}
