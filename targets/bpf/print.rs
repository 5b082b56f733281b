//! Code as text in the C-like syntax, made from its bytes.

use std::ops::Range;

use object::Endianness;

use super::assembler::text;
use super::insn::*;
use crate::Result;
use crate::output::{Listing, SectionId};

pub(super) fn code(listing: &mut Listing, section: SectionId, range: Range<u64>, order: Endianness) -> Result<()> {
    let bytes = &listing.image.sections[section].bytes[..range.end as usize];
    let mut at = range.start;
    while let Some(insn) = Insn::decode(&bytes[at as usize..], order) {
        let end = at + (insn.slots() * SLOT) as u64;
        let distance = match insn.code {
            CALL if insn.src == PSEUDO_CALL => Some(insn.imm),
            GOTOL => Some(insn.imm),
            CALL | CALLX | GOTOX | EXIT => None,
            _ => matches!(insn.class(), JMP | JMP32).then_some(insn.offset.into()),
        };
        let target =
            distance.and_then(|slots| end.checked_add_signed(slots * SLOT as i64)).filter(|to| range.contains(to));
        let name = match listing.fixups(section, at..end) {
            [fixup, ..] => Some(listing.reference(fixup.to, "", fixup.addend)),
            [] => target.map(|to| listing.label(section, to)),
        };
        match text(insn, name.as_deref()) {
            Some(line) => listing.line(section, at, line),
            None => listing.data(section, at..end)?,
        }
        at = end;
    }
    listing.data(section, at..range.end)
}
