//! `.BTF.ext`: for each section of code, its functions, its source lines and its CO-RE relocations.

use std::collections::BTreeMap;

use object::Endianness;

use super::super::format::R_BPF_64_NODYLD32;
use super::super::insn;
use super::super::passes::placeholders::Question;
use super::super::sources::Sources;
use super::types::{Depth, Types};
use super::{scope, table};
use crate::Options;
use crate::ir::Module;
use crate::machine::Code;
use crate::output::{Fixup, Image, SectionId};

const HEADER_BYTES: u32 = 32;
const LAST_COLUMN: u32 = (1 << 10) - 1;
const LAST_LINE: u32 = (1 << 22) - 1;

/// Records of one size, by section. The first word of each is its instruction's offset.
struct Part {
    words: usize,
    records: BTreeMap<SectionId, Vec<u32>>,
}

impl Part {
    fn add(&mut self, section: SectionId, record: &[u32]) {
        self.records.entry(section).or_default().extend(record);
    }
}

/// Also writes the numbers of types into the instructions that stand for them.
pub(super) fn section(
    types: &mut Types,
    image: &mut Image,
    module: &Module,
    codes: &[Code],
    order: Endianness,
    options: &Options,
) -> Option<(Vec<u8>, Vec<Fixup>)> {
    let [mut functions, mut lines, mut relocations] = [2, 4, 4].map(|words| Part { words, records: BTreeMap::new() });
    let mut sources = Sources::new(&module.metadata, options);
    for code in codes.iter().filter(|code| !code.bytes.is_empty()) {
        let (section, start) = image.position(code.symbol).map(|(section, start)| (section, start as u32))?;
        let symbol = &module.symbols[code.symbol];
        functions.add(section, &[start, types.function(&symbol.name, code.subprogram(), scope(symbol))]);
        for (offset, line) in sources.lines(code) {
            let file = types.table.string(sources.path(line));
            let text = types.table.string(sources.text(line));
            let position = line.number.min(LAST_LINE) << 10 | line.column.min(LAST_COLUMN);
            lines.add(section, &[start + offset, file, text, position]);
        }
        for &(offset, placeholder) in &code.patches {
            let question = Question::of(&module.symbols[placeholder])?;
            let root = types.request(Some(question.root), Depth::Whole);
            if question.is_type_id() {
                let bytes = &mut image.sections[section].bytes[(start + offset) as usize..];
                insn::rewrite(bytes, order, |insn| insn.imm = root.into());
            }
            let access = types.table.string(question.access.as_bytes());
            relocations.add(section, &[start + offset, root, access, question.kind]);
        }
    }
    if functions.records.is_empty() {
        return None;
    }
    let mut header = vec![HEADER_BYTES];
    let mut body = Vec::new();
    let mut fixups = Vec::new();
    for part in [functions, lines, relocations] {
        let start = body.len();
        body.extend((!part.records.is_empty()).then_some(4 * part.words as u32));
        for (section, records) in part.records {
            let section = &image.sections[section];
            body.extend([types.table.string(&section.name), (records.len() / part.words) as u32]);
            for record in records.chunks(part.words) {
                let offset = u64::from(HEADER_BYTES) + 4 * body.len() as u64;
                fixups.push(Fixup { offset, kind: R_BPF_64_NODYLD32, to: section.start, addend: record[0].into() });
                body.extend(record);
            }
        }
        header.extend([4 * start as u32, 4 * (body.len() - start) as u32]);
    }
    Some((table::section(order, header.iter().chain(&body)), fixups))
}
