//! Machine code as AT&T text.
//!
//! Each instruction is decoded, printed, and assembled again. If that does not give its length back (or its very bytes,
//! in hand-written assembly, where they may be data), it is printed as data, with its text in a comment.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use iced_x86::{
    ConstantOffsets, Decoder, DecoderOptions, Formatter, GasFormatter, Instruction, Mnemonic, OpKind, SymbolResolver,
    SymbolResult,
};

use crate::Result;
use crate::asm::Piece;
use crate::ir::sort_by_key;
use crate::output::{Listing, SectionId};
use crate::targets::x86_64::assembler::{RELOCATIONS, Syntax, assemble};

/// Stand for a symbolic displacement and a symbolic immediate in the formatter's text.
const HOLES: [&str; 2] = ["DISPLACEMENT", "IMMEDIATE"];

/// An assembler could make a closer branch short, if the branches that it crosses each shrank to a third too.
const CERTAINLY_LONG: u64 = 3 * 128;

/// Which of the holes the next instruction has.
struct OpenHoles(Rc<Cell<[bool; 2]>>);

impl SymbolResolver for OpenHoles {
    fn symbol(
        &mut self,
        instruction: &Instruction,
        _: u32,
        operand: Option<u32>,
        address: u64,
        _: u32,
    ) -> Option<SymbolResult<'_>> {
        let hole = usize::from(instruction.op_kind(operand?) != OpKind::Memory);
        self.0.get()[hole].then(|| SymbolResult::with_str(address, HOLES[hole]))
    }
}

struct Printer<'a, 'b> {
    listing: &'a mut Listing<'b>,
    section: SectionId,
    formatter: GasFormatter,
    open: Rc<Cell<[bool; 2]>>,
}

pub(super) fn code(listing: &mut Listing, section: SectionId, range: Range<u64>) -> Result<()> {
    let open = Rc::new(Cell::new([false; 2]));
    let mut formatter = GasFormatter::with_options(Some(Box::new(OpenHoles(open.clone()))), None);
    let options = formatter.options_mut();
    options.set_gas_show_mnemonic_size_suffix(true);
    options.set_space_after_operand_separator(true);
    options.set_rip_relative_addresses(true);
    options.set_signed_immediate_operands(true);
    options.set_number_base(iced_x86::NumberBase::Decimal);
    options.set_show_branch_size(false);
    options.set_first_operand_char_index(8);

    let contents = &listing.image.sections[section];
    let mut printer = Printer { listing, section, formatter, open };
    let mut at = range.start;
    while at < range.end {
        // An address among the code has been printed whole, with its first byte.
        let address = printer.listing.fixups(section, at.saturating_sub(7)..at).last();
        if let Some(end) = address.and_then(|fixup| printer.listing.end_of_data(fixup)).filter(|&end| end > at) {
            at = end;
            continue;
        }
        // Data in hand-written assembly must not swallow the code after it.
        let written =
            contents.verbatim.get(contents.verbatim.partition_point(|own| own.end <= at)).filter(|own| own.start <= at);
        let rest = &contents.bytes[at as usize..written.map_or(range.end, |own| own.end.min(range.end)) as usize];
        let padding = rest.iter().take_while(|&&byte| byte == super::INT3).count();
        if padding > 1 {
            printer.listing.line(section, at, format!(".fill\t{padding}, 1, {:#x}", super::INT3));
            at += padding as u64;
            continue;
        }
        let mut decoder = Decoder::with_ip(64, rest, at, DecoderOptions::NONE);
        let instruction = decoder.decode();
        let bytes = &rest[..instruction.len().clamp(1, rest.len())];
        printer.instruction(&instruction, &decoder.get_constant_offsets(&instruction), bytes, written.is_some())?;
        at += bytes.len() as u64;
    }
    Ok(())
}

impl Printer<'_, '_> {
    fn instruction(
        &mut self,
        instruction: &Instruction,
        offsets: &ConstantOffsets,
        bytes: &[u8],
        verbatim: bool,
    ) -> Result<()> {
        let section = self.section;
        let start = instruction.ip();
        let range = start..start + bytes.len() as u64;
        if instruction.is_invalid() {
            return self.listing.data(section, range);
        }
        let (fills, complete) = self.fills(instruction, offsets);
        self.open.set(fills.each_ref().map(Option::is_some));
        let mut text = String::new();
        self.formatter.format(instruction, &mut text);
        let is_branch = instruction.op0_kind() == OpKind::NearBranch64;
        let relocated = !self.listing.fixups(section, range.clone()).is_empty();
        let could_shrink = is_branch
            && bytes.len() > 4
            && !matches!(instruction.mnemonic(), Mnemonic::Call | Mnemonic::Xbegin)
            && match self.listing.fixups(section, range.clone()) {
                [] => instruction.near_branch64().abs_diff(start) < CERTAINLY_LONG,
                [fixup, ..] => self.listing.image.position(fixup.to).is_some(),
            };
        if could_shrink {
            text.insert_str(0, "{disp32} ");
        }
        // A branch within the section is tried with a target that gives the same displacement.
        let trial = match is_branch && !relocated {
            true => text.replace(HOLES[1], &format!(".{:+}", instruction.near_branch64().wrapping_sub(start) as i64)),
            false => text.clone(),
        };
        let again = assemble(&trial, Syntax::Att)
            .map(|mut fragment| std::mem::take(&mut fragment.pieces[Piece::FIRST].bytes))
            .unwrap_or_default();
        let same = if verbatim { again == bytes } else { again.len() == bytes.len() };
        let prefixes =
            if !again.is_empty() && (relocated || !is_branch) { bytes.strip_suffix(&again[..]) } else { None };

        // The holes are found before either is filled, since a name may contain anything.
        let mut holes: Vec<_> =
            HOLES.iter().zip(fills).filter_map(|(hole, fill)| Some((text.find(hole)?, hole.len(), fill?))).collect();
        sort_by_key(&mut holes, |&(at, ..)| std::cmp::Reverse(at));
        holes.into_iter().for_each(|(at, length, fill)| text.replace_range(at..at + length, &fill));
        if complete && (same || prefixes.is_some()) {
            let skipped = if same { 0 } else { prefixes.map_or(0, <[u8]>::len) as u64 };
            self.listing.data(section, start..start + skipped)?;
            self.listing.line(section, start + skipped, text);
            Ok(())
        } else if instruction.mnemonic() == Mnemonic::Nop && !verbatim && !relocated {
            self.listing.line(section, start, format!(".nops\t{}", bytes.len()));
            Ok(())
        } else {
            self.listing.line(section, start, format!("# {text}"));
            self.listing.data(section, range)
        }
    }

    /// The text for each hole that the instruction has, and whether that says all of its relocations.
    fn fills(&mut self, instruction: &Instruction, offsets: &ConstantOffsets) -> ([Option<String>; 2], bool) {
        let section = self.section;
        let start = instruction.ip();
        let is_branch = instruction.op0_kind() == OpKind::NearBranch64;
        let fields = [
            (offsets.displacement_offset(), offsets.displacement_size(), instruction.is_ip_rel_memory_operand()),
            (offsets.immediate_offset(), offsets.immediate_size(), is_branch),
        ];
        let mut fills = [None, None];
        let mut complete = true;
        for fixup in self.listing.fixups(section, start..instruction.next_ip()) {
            let relocation = RELOCATIONS.iter().find(|known| known.kind.0 == fixup.kind);
            let found = relocation.and_then(|relocation| {
                let field = ((fixup.offset - start) as usize, relocation.size, relocation.relative);
                Some((fields.iter().position(|&own| own == field)?, relocation))
            });
            let Some((hole, relocation)) = found else {
                complete = false;
                continue;
            };
            // GNU `as` reads these characters as syntax in an operand, even in quotes. It does not in a directive.
            complete &= !self.listing.image.entries[fixup.to].name.iter().any(|byte| b"\",;@%".contains(byte));
            let bias = if relocation.relative { (instruction.next_ip() - fixup.offset) as i64 } else { 0 };
            let suffix =
                if is_branch && self.listing.image.entries[fixup.to].is_local() { "" } else { relocation.suffix };
            fills[hole] = Some(self.listing.reference(fixup.to, suffix, fixup.addend.wrapping_add(bias)));
        }
        if is_branch && fills[1].is_none() {
            fills[1] = Some(self.listing.label(section, instruction.near_branch64()));
        }
        (fills, complete)
    }
}
