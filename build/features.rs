//! `feature`, `unused`, `refused` and `cpu` entries: a bit for each feature that is applied, and every name's set.

use std::fmt::Write;

use crate::syntax::{Entry, Position, Result, Token};

pub const KEYWORDS: &[&str] = &["feature", "unused", "refused", "cpu"];

#[derive(Default, Debug)]
pub struct Features {
    features: Vec<Feature>,
    /// Each CPU with its bits; `None` if it is refused.
    cpus: Vec<(String, Option<u64>)>,
}

#[derive(Debug)]
struct Feature {
    name: String,
    /// 0 if no code depends on it.
    bit: u64,
    is_refused: bool,
    /// The indices of itself and of all that it implies.
    closure: Vec<usize>,
}

/// The names up to a keyword or the end. One that starts with a digit is written in quotes.
fn names(entry: &mut Entry) -> Result<Vec<String>> {
    let mut names = Vec::new();
    while !entry.at_end() && !["implies", "has", "refused"].iter().any(|keyword| entry.at(keyword)) {
        names.push(if matches!(entry.peek(), Some(Token::Text(_))) { entry.text()? } else { entry.word()? });
    }
    Ok(names)
}

impl Features {
    pub fn read(entries: &[Entry]) -> Result<Features> {
        let mut all = Features::default();
        let mut implications = Vec::new();
        let mut next_bit = 1u64;
        for mut entry in entries.iter().cloned() {
            let Some(keyword) = ["feature", "unused", "refused"].into_iter().find(|word| entry.eat(word)) else {
                continue;
            };
            let declared = names(&mut entry)?;
            let implied = if entry.eat("implies") { names(&mut entry)? } else { Vec::new() };
            entry.finish()?;
            for name in declared {
                let is_applied = keyword == "feature";
                if is_applied && next_bit == 0 || all.features.iter().any(|known| known.name == name) {
                    return entry.fail(format!("`{name}` is declared twice, or is one of more than 64 features"));
                }
                let index = all.features.len();
                let bit = if is_applied { next_bit } else { 0 };
                next_bit <<= u32::from(is_applied);
                all.features.push(Feature { name, bit, is_refused: keyword == "refused", closure: vec![index] });
                implications.push((implied.clone(), entry.position.clone()));
            }
        }
        for index in 0..all.features.len() {
            let mut next = 0;
            while let Some(&reached) = all.features[index].closure.get(next) {
                let (implied, position) = &implications[reached];
                for name in implied {
                    let implied = all.index(name, position)?;
                    if !all.features[index].closure.contains(&implied) {
                        all.features[index].closure.push(implied);
                    }
                }
                next += 1;
            }
        }
        entries.iter().filter(|entry| entry.at("cpu")).try_for_each(|entry| all.read_cpu(entry.clone()))?;
        Ok(all)
    }

    /// `cpu NAMES has FEATURES`, where an earlier CPU may stand for its features, or `cpu NAMES refused`.
    fn read_cpu(&mut self, mut entry: Entry) -> Result<()> {
        entry.expect("cpu")?;
        let declared = names(&mut entry)?;
        let mut bits = None;
        if !entry.eat("refused") {
            entry.expect("has")?;
            let mut set = 0;
            for name in names(&mut entry)? {
                let of_cpu = self.cpus.iter().find(|(known, _)| *known == name).and_then(|&(_, bits)| bits);
                set |= of_cpu.map_or_else(|| self.set(&name, &entry.position), Ok)?;
            }
            bits = Some(set);
        }
        for name in declared {
            if self.cpus.iter().any(|(known, _)| *known == name) {
                return entry.fail(format!("the CPU `{name}` is declared twice"));
            }
            self.cpus.push((name, bits));
        }
        entry.finish()
    }

    /// Those that have a bit.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.features.iter().filter(|feature| feature.bit != 0).map(|feature| &*feature.name)
    }

    fn index(&self, name: &str, position: &Position) -> Result<usize> {
        let found = self.features.iter().position(|known| known.name == name);
        found.map_or_else(|| position.fail(format!("`{name}` is no feature")), Ok)
    }

    fn implied_bits(&self, feature: &Feature) -> u64 {
        feature.closure.iter().fold(0, |bits, &implied| bits | self.features[implied].bit)
    }

    /// The feature with all that it implies.
    pub fn set(&self, name: &str, position: &Position) -> Result<u64> {
        self.bit(name, position)?;
        Ok(self.implied_bits(&self.features[self.index(name, position)?]))
    }

    /// The feature alone.
    pub fn bit(&self, name: &str, position: &Position) -> Result<u64> {
        match self.features[self.index(name, position)?].bit {
            0 => position.fail(format!("`{name}` has no bit: declare it with `feature`")),
            bit => Ok(bit),
        }
    }

    /// A constant for each feature that is applied, and the `Catalog`, whose lists are sorted by name.
    pub fn rust(&self) -> String {
        let mut out = String::new();
        let mut features = Vec::new();
        for (index, feature) in self.features.iter().enumerate() {
            let Feature { name, is_refused, .. } = feature;
            let adds = self.implied_bits(feature);
            if feature.bit != 0 {
                let constant = name.to_ascii_uppercase().replace(['.', '-'], "_");
                let _ =
                    writeln!(out, "#[allow(dead_code)]\npub(crate) const {constant}: Features = Features({adds:#x});");
            }
            let dependents = self.features.iter().filter(|other| other.closure.contains(&index));
            let removes = dependents.fold(0, |bits, other| bits | other.bit);
            features.push((
                name,
                format!("Feature {{ adds: {adds:#x}, removes: {removes:#x}, is_refused: {is_refused} }}"),
            ));
        }
        let cpus = self.cpus.iter().map(|(name, bits)| (name, format!("{:?}", bits))).collect();
        let [features, cpus] = [features, cpus].map(|mut list: Vec<(&String, String)>| {
            list.sort();
            list.iter().map(|(name, value)| format!("({name:?}, {value}), ")).collect::<String>()
        });
        out + &format!("pub(crate) const CATALOG: Catalog = Catalog {{ features: &[{features}], cpus: &[{cpus}] }};\n")
    }
}
