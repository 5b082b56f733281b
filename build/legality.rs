//! Compiles what a target has, and how the rest expands. `docs/legality.md` describes the entries.
//!
//! Each type that the entries name gets a bit, so that a rule tests a whole list of types at once.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use crate::features::Features;
use crate::syntax::{Entry, Result};
use crate::vocabulary::{self, TypeName};

/// The first words of the entries that this file reads.
pub const KEYWORDS: &[&str] = &[
    "types",
    "unaligned",
    "bulk",
    "forms",
    "instruction",
    "legal",
    "promote",
    "expand",
    "halve",
    "scalarize",
    "library",
    "custom",
    "refuse",
];

/// The operations that carry data, and the patterns that match them.
const WITH_DATA: &[(&str, &str)] = &[
    ("load", "Op::Load(Access { order: Ordering::NotAtomic, .. })"),
    ("store", "Op::Store(Access { order: Ordering::NotAtomic, .. })"),
    ("atomic.load", "Op::Load(access) if access.order != Ordering::NotAtomic"),
    ("atomic.store", "Op::Store(access) if !matches!(access.order, Ordering::NotAtomic | Ordering::SeqCst)"),
    ("atomic.store.seq_cst", "Op::Store(Access { order: Ordering::SeqCst, .. })"),
    ("cmpxchg", "Op::CmpXchg(_)"),
    ("maskedload", "Op::MaskedLoad(_)"),
    ("maskedstore", "Op::MaskedStore(_)"),
    ("memcopy", "Op::MemCopy(_)"),
    ("memmove", "Op::MemMove(_)"),
    ("memset", "Op::MemSet(_)"),
    ("shuffle", "Op::Shuffle(_)"),
];
const RMW: &str = "Xchg Add Sub And Nand Or Xor SMax SMin UMax UMin FAdd FSub FMax FMin UIncWrap UDecWrap";

/// The last bit stands for every type that no entry names.
const OTHER_TYPES: usize = 63;

struct Table<'a> {
    features: &'a Features,
    types: Vec<TypeName>,
    /// The rules of each operation's pattern, and of each intrinsic.
    ops: BTreeMap<String, String>,
    intrinsics: BTreeMap<String, String>,
    library: BTreeSet<String>,
}

/// An intrinsic is the target's own if the word after `llvm.` starts the target's name. Any other is a variant of
/// `Intrinsic`: `llvm.masked.gather` is `MaskedGather`.
pub fn rust(target: &str, entries: &[Entry], features: &Features) -> Result<String> {
    let mut table = Table {
        features,
        types: Vec::new(),
        ops: BTreeMap::new(),
        intrinsics: BTreeMap::new(),
        library: BTreeSet::new(),
    };
    let mut held = String::new();
    let mut forms = String::new();
    let mut unaligned = 0;
    let mut bulk = 0;
    for mut entry in entries.iter().filter(|entry| KEYWORDS.iter().any(|word| entry.at(word))).cloned() {
        match entry.word()?.as_str() {
            "types" => {
                held += &format!("({:#x}, {}), ", table.type_set(&mut entry)?, table.feature_set(&mut entry, "needs")?)
            }
            "unaligned" => unaligned |= table.type_set(&mut entry)?,
            "forms" => forms = self::forms(entries, &words(&mut entry)?)?,
            "bulk" => bulk = entry.number()?,
            action => table.rule(action, &mut entry)?,
        }
        entry.finish()?;
    }

    let mut out = "#[allow(clippy::match_single_binding, clippy::unneeded_struct_pattern)]\npub(crate) static TABLE: crate::target::Table = {\n\
                   use crate::{ir::*, target::*};\n"
        .to_owned();
    let mut types = String::new();
    let mut bits = String::new();
    let mut ops = String::new();
    let mut intrinsics = String::new();
    for (bit, ty) in table.types.iter().enumerate() {
        let _ = writeln!(out, "const T{bit}: Type = {};", ty.rust());
        let _ = write!(types, "T{bit}, ");
        let _ = write!(bits, "T{bit} => {:#x}, ", 1u64 << bit);
    }
    for (pattern, rules) in &table.ops {
        let _ = writeln!(ops, "{pattern} => const {{ &[{rules}] }},");
    }
    let library: Vec<_> = table.library.iter().collect();
    let mut own = String::new();
    for (name, rules) in &table.intrinsics {
        let words: Vec<&str> = name.split('.').skip(1).collect();
        if target.starts_with(words[0]) {
            let _ = writeln!(own, "({name:?}, &[{rules}]),");
        } else {
            let variant: String = words.into_iter().map(capitalized).collect();
            let _ = writeln!(intrinsics, "Intrinsic::{variant} {{ .. }} => const {{ &[{rules}] }},");
        }
    }
    let _ = writeln!(
        out,
        "Table {{ types: &[{types}], held: &[{held}], unaligned: {unaligned:#x}, bulk_accesses: {bulk},\n\
         library: &{library:?},\n\
         bit: |ty| match ty {{ {bits}_ => 1 << {OTHER_TYPES} }},\n\
         rules: |op| match op {{\n{ops}_ => &[] }},\n\
         intrinsics: |intrinsic| match intrinsic {{\n{intrinsics}_ => &[] }},\nown_intrinsics: &[\n{own}] }} }};"
    );
    Ok(out + &forms)
}

pub fn capitalized(word: &str) -> String {
    let (first, rest) = word.split_at(word.len().min(1));
    first.to_ascii_uppercase() + rest
}

pub fn constant(name: &str) -> String {
    name.to_ascii_uppercase().replace(['.', '-'], "_")
}

/// Gathers the rows whose names differ only in one of these endings, so that Rust can choose among them.
fn forms(entries: &[Entry], endings: &[String]) -> Result<String> {
    let mut stems: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for mut entry in entries.iter().filter(|entry| entry.at("inst")).cloned() {
        entry.expect("inst")?;
        let name = entry.word()?;
        let Some((stem, ending)) = name.rsplit_once('.') else { continue };
        if let Some(at) = endings.iter().position(|known| known == ending) {
            let rows = stems.entry(constant(stem)).or_insert_with(|| vec!["None".to_owned(); endings.len()]);
            rows[at] = format!("Some(row::{})", constant(&name));
        }
    }
    let mut out = "#[allow(dead_code)]\npub(super) mod form {\nuse super::row;\n".to_owned();
    for (stem, rows) in stems {
        let _ = writeln!(out, "pub(crate) const {stem}: &[Option<u16>] = &[{}];", rows.join(", "));
    }
    Ok(out + "}\n")
}

/// Reads `(a b c)`, or one word.
fn words(entry: &mut Entry) -> Result<Vec<String>> {
    if !entry.eat("(") {
        return Ok(vec![entry.word()?]);
    }
    let mut words = Vec::new();
    while !entry.eat(")") {
        words.push(entry.word()?);
    }
    Ok(words)
}

fn op_pattern(name: &str) -> Option<String> {
    let rmw = RMW.split(' ').find(|op| name.strip_prefix("atomic.") == Some(&op.to_ascii_lowercase()));
    (rmw.map(|op| format!("Op::AtomicRmw(RmwOp::{op}, _)")))
        .or_else(|| WITH_DATA.iter().find(|(known, _)| *known == name).map(|(_, pattern)| (*pattern).to_owned()))
        .or_else(|| vocabulary::op(name).map(|(variant, _)| format!("Op::{variant}")))
}

impl Table<'_> {
    fn type_set(&mut self, entry: &mut Entry) -> Result<u64> {
        if entry.eat("any") {
            return Ok(u64::MAX);
        }
        let mut set = 0;
        for name in words(entry)? {
            let ty = TypeName::parse(&name, &entry.position)?;
            let bit = self.types.iter().position(|known| *known == ty).unwrap_or(self.types.len());
            if ty.kind == "ptr" || bit == OTHER_TYPES {
                return entry.fail(format!("pointers count as `i64`, and a table names up to {OTHER_TYPES} types"));
            }
            if bit == self.types.len() {
                self.types.push(ty);
            }
            set |= 1 << bit;
        }
        Ok(set)
    }

    fn feature_set(&self, entry: &mut Entry, keyword: &str) -> Result<String> {
        let mut set = 0;
        while entry.eat(keyword) {
            set |= self.features.set(&entry.word()?, &entry.position)?;
        }
        Ok(format!("Features({set:#x})"))
    }

    fn rule(&mut self, action: &str, entry: &mut Entry) -> Result<()> {
        let names = words(entry)?;
        let types = self.type_set(entry)?;
        let from = if entry.eat("from") { self.type_set(entry)? } else { u64::MAX };
        let action = match action {
            "legal" if entry.eat("unused") => "LegalIfUnused".to_owned(),
            "promote" => {
                entry.expect("through")?;
                format!("Promote({})", TypeName::parse(&entry.word()?, &entry.position)?.rust())
            }
            "instruction" => format!("Instruction(form::{})", constant(&entry.word()?)),
            "library" => {
                let name = entry.text()?;
                self.library.insert(name.clone());
                format!("Library({name:?})")
            }
            "refuse" => format!("Refuse({:?})", entry.text()?),
            plain => capitalized(plain),
        };
        let needs = self.feature_set(entry, "needs")?;
        let rule = format!("Rule {{ types: {types:#x}, from: {from:#x}, needs: {needs}, action: Action::{action} }}, ");
        for name in names {
            let rules = match op_pattern(&name) {
                Some(pattern) => self.ops.entry(pattern),
                None if name.starts_with("llvm.") => self.intrinsics.entry(name),
                None => return entry.fail(format!("`{name}` is no operation")),
            };
            *rules.or_default() += &rule;
        }
        Ok(())
    }
}
