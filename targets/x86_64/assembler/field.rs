//! The fields of an instruction that refer to labels: their sizes, and their relocations.

use object::elf;

use super::{Assembler, RELOCATIONS};
use crate::asm::{Anchor, Outcome, Value};

/// After this many passes, a long branch stays long.
const SHRINKING_PASSES: u32 = 6;
/// After this many, every branch is long.
const RELAXING_PASSES: u32 = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum BranchSize {
    Short,
    Long,
    /// It was short once, and stays long so that the passes end.
    Grown,
}

/// How the CPU or the program reads a field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reading {
    /// Signed or unsigned.
    Plain,
    SignExtended,
    /// From the end of the instruction, which is this far from the field's start.
    Relative(usize),
    /// The same, in a branch.
    Branch(usize),
}

impl Reading {
    fn distance_to_end(self) -> Option<i64> {
        match self {
            Reading::Relative(length) | Reading::Branch(length) => Some(length as i64),
            Reading::Plain | Reading::SignExtended => None,
        }
    }
}

impl Assembler {
    /// The distance from here to a value, if no linker can change it.
    fn reach(&self, value: &Value) -> Option<i64> {
        let to = value.plus?;
        let is_exported = matches!(to, Anchor::Label(label)
            if self.fragment.labels[label].binding.is_some_and(|binding| binding != elf::STB_LOCAL));
        if is_exported || value.minus.is_some() || !value.suffix.is_empty() {
            return None;
        }
        Some(self.distance(self.here(), to)?.wrapping_add(value.constant))
    }

    /// Decides the size of the next branch that has both a two-byte form and a longer one.
    pub(super) fn branch_is_short(&mut self, target: &Value, long_length: usize) -> bool {
        let number = self.dialect.branches_seen;
        self.dialect.branches_seen += 1;
        if number == self.dialect.branches.len() {
            self.dialect.branches.push(BranchSize::Long);
        }
        let before = self.dialect.branches[number];
        // A label further on was placed with the branch as it was in the last pass.
        let counted = if target.tentative && before != BranchSize::Short { long_length } else { 2 };
        let fits = self.pass <= RELAXING_PASSES
            && self.reach(target).is_some_and(|distance| i8::try_from(distance.wrapping_sub(counted as i64)).is_ok());
        let size = match before {
            BranchSize::Short if !fits => BranchSize::Grown,
            BranchSize::Long if fits && self.pass <= SHRINKING_PASSES => BranchSize::Short,
            same => same,
        };
        self.dialect.branches[number] = size;
        size == BranchSize::Short
    }

    pub(super) fn field(&mut self, value: &Value, size: usize, reading: Reading) -> Outcome {
        let number = match (value.as_number(), self.reach(value).zip(reading.distance_to_end())) {
            (Some(_), _) if matches!(reading, Reading::Branch(_)) => Err("a branch needs a label".into()),
            (Some(number), _) => Ok(number),
            (None, Some((distance, to_end))) => Ok(distance.wrapping_sub(to_end)),
            (None, None) => self.relocate(value, size, reading).map(|()| 0),
        };
        let bits = 8 * size as u32;
        let number = number.and_then(|number| match reading != Reading::Plain && number >> (bits - 1) > 0 {
            true => Err(format!("{number} does not fit in {bits} bits with a sign").into()),
            false => Ok(number),
        });
        self.emit_field(number, size)
    }

    /// Adds the reference that fills in a field which starts here.
    pub(super) fn relocate(&mut self, value: &Value, size: usize, reading: Reading) -> Outcome {
        const IMPOSSIBLE: &str = "no relocation gives this value";
        let (Some(to), []) = (value.plus, &value.registers[..]) else { return Err(IMPOSSIBLE.into()) };
        // A relative relocation counts from the field, and the addend makes up the difference.
        let correction = match (value.minus, reading.distance_to_end()) {
            (None, None) => None,
            (None, Some(to_end)) => Some(-to_end),
            (Some(minus), None) => Some(self.distance(minus, self.here()).ok_or(IMPOSSIBLE)?),
            (Some(_), Some(_)) => return Err(IMPOSSIBLE.into()),
        };
        let may_use_plt = matches!(reading, Reading::Branch(_)) && size == 4 && value.suffix.is_empty();
        let suffix = if may_use_plt { "@PLT" } else { value.suffix };
        // A suffix such as `@GOTPCREL` makes even plain data relative.
        let may_be_relative = !suffix.is_empty() && reading == Reading::Plain;
        let relocation = RELOCATIONS.iter().find(|known| {
            (known.suffix, known.size) == (suffix, size)
                && (known.relative == correction.is_some() || known.relative && may_be_relative)
                && !(known.kind == elf::R_X86_64_32 && reading == Reading::SignExtended)
        });
        let kind = relocation.ok_or(IMPOSSIBLE)?.kind.0;
        if let Anchor::Label(label) = to
            && (suffix.contains("TLS") || suffix.contains("TPOFF"))
        {
            self.fragment.labels[label].kind = Some(elf::STT_TLS);
        }
        self.refer(kind, to, value.constant.wrapping_add(correction.unwrap_or(0)));
        Ok(())
    }
}
