//! `.BTF` and `.BTF.ext`: the types, source lines and CO-RE relocations that loaders and the kernel read.
//!
//! Both are made from the IR's debug metadata once every symbol has its place. Only what the object needs is described:
//! its functions and variables, the externs that it refers to, the roots of its relocations, and what those lead to.

mod ext;
mod names;
mod table;
mod types;

use std::collections::BTreeMap;

use object::Endianness;

use super::format::R_BPF_64_NODYLD32;
use crate::asm::Shape;
use crate::ir::{Arena, Linkage, Module, Origin, Symbol, SymbolKind};
use crate::machine::Code;
use crate::output::{EntryId, Fixup, Image};
use crate::{Error, Options, Report, Result};
use table::{Kind, Record, Scope, TypeId};
use types::{Depth, Types};
pub(super) use types::{listed, number, tag, unqualified};

const MAPS: &str = ".maps";

/// A variable or an extern function, in the list of its section.
struct Member {
    ty: TypeId,
    /// The start of the section, and the offset from it. An extern has none.
    place: Option<(EntryId, u64)>,
    size: u64,
}

pub(super) fn add_sections(
    image: &mut Image,
    module: &Module,
    codes: &[Code],
    order: Endianness,
    options: &Options,
    report: &mut Report,
) -> Result<()> {
    let has_types = module.symbols.items.iter().any(|symbol| symbol.is_defined() && symbol.debug.is_some());
    if !has_types && codes.iter().all(|code| code.subprogram().is_none() && code.patches.is_empty()) {
        if let Some(map) = module.symbols.items.iter().find(|symbol| symbol.section.as_deref() == Some(MAPS)) {
            let message = format!("no loader accepts the map `{}` without BTF; compile with -g", map.display_name());
            report.warnings.push(Error::unsupported(message).at(Origin { line: map.line, ..Origin::NONE }));
        }
        return Ok(());
    }
    let mut types = Types::new(&module.metadata);
    let sections = describe_symbols(&mut types, image, module);
    let extension = ext::section(&mut types, image, module, codes, order, options);
    types.finish()?;
    let mut fixups = Vec::new();
    let mut end = u64::from(types.table.end());
    for (name, members) in sections {
        // Loaders take the size of a section from the ELF file.
        let mut record = Record::new(Kind::Section, types.table.string(&name), 0);
        for Member { ty, place, size } in &members {
            let offset = end + 4 * record.0.len() as u64 + 4;
            fixups.extend(place.map(|(to, at)| Fixup { offset, kind: R_BPF_64_NODYLD32, to, addend: at as i64 }));
            record = record.with(&[*ty, place.map_or(0, |(_, at)| at as u32), *size as u32]);
        }
        end += 4 * record.0.len() as u64;
        types.table.add(record.counting(types::within_limit(members.len())?));
    }
    let main = (types.table.bytes(order), fixups);
    for (name, (bytes, fixups)) in [(".BTF", main)].into_iter().chain(extension.map(|parts| (".BTF.ext", parts))) {
        let section = image.section(name.as_bytes(), Shape::UNLOADED, None);
        image.sections[section].append(&bytes, bytes.len() as u64, 2)?;
        image.sections[section].fixups = fixups;
    }
    Ok(())
}

fn scope(symbol: &Symbol) -> Scope {
    match symbol.is_defined() {
        true if symbol.is_local() => Scope::Static,
        true => Scope::Global,
        false => Scope::Extern,
    }
}

/// Describes the variables and the extern functions, and lists them by the names of their sections.
fn describe_symbols(types: &mut Types, image: &Image, module: &Module) -> BTreeMap<Vec<u8>, Vec<Member>> {
    let mut referred: Arena<EntryId, bool> = Arena::filled(image.entries.len(), false);
    image.sections.items.iter().flat_map(|section| &section.fixups).for_each(|fixup| referred[fixup.to] = true);
    let mut sections = BTreeMap::<Vec<u8>, Vec<Member>>::new();
    for (id, symbol) in module.symbols.iter() {
        let position = image.position(id).map(|(section, offset)| (&image.sections[section], offset));
        let name = position.map(|(section, _)| &section.name[..]).or(symbol.section.as_deref().map(str::as_bytes));
        let debug = if symbol.linkage != Linkage::Private { symbol.debug } else { None };
        let (ty, size) = match symbol.kind {
            _ if position.is_none() && !referred[id.into()] => continue,
            // The kernel refuses a section that lists a variable of no bytes.
            SymbolKind::Variable { size: 0, .. } if position.is_some() && name != Some(MAPS.as_bytes()) => continue,
            SymbolKind::Variable { size, .. } => {
                let depth = if name == Some(MAPS.as_bytes()) { Depth::Map } else { Depth::Whole };
                (debug.and_then(|debug| types.variable(&symbol.name, debug, scope(symbol), depth)), size)
            }
            SymbolKind::Function { .. } if position.is_none() && debug.is_some() => {
                (Some(types.function(&symbol.name, debug, Scope::Extern)), 0)
            }
            _ => continue,
        };
        // Tools that make skeletons look for `.rodata` even if it holds only nameless constants.
        if let Some(name) = name.filter(|&name| ty.is_some() || name == b".rodata" && size > 0) {
            let place = position.map(|(section, offset)| (section.start, offset));
            sections.entry(name.to_vec()).or_default().extend(ty.map(|ty| Member { ty, place, size }));
        }
    }
    sections
}
