//! The relocations of instructions. Each is told by the operator that assembly writes before the symbol, and by the
//! instruction that it is in.

use object::elf::{self, RelocationType};

use super::form::signed;

pub(super) struct Relocation {
    pub kind: RelocationType,
    pub name: &'static str,
    pub operator: &'static str,
    /// A mask, and the bits that the instruction has under it.
    instruction: (u32, u32),
}

const ADRP: (u32, u32) = (0x9f00_0000, 0x9000_0000);
const ADD: (u32, u32) = (0x7f80_0000, 0x1100_0000);
const LOAD_WORD: (u32, u32) = (0xffc0_0000, 0xf940_0000);

macro_rules! relocations {
    ($($name:ident $operator:literal $instruction:expr,)*) => {
        &[$(Relocation {
            kind: elf::$name,
            name: stringify!($name),
            operator: $operator,
            instruction: $instruction,
        }),*]
    };
}

/// The first that fits is meant.
pub(super) const RELOCATIONS: &[Relocation] = relocations! {
    R_AARCH64_CALL26 "" (0xfc00_0000, 0x9400_0000),
    R_AARCH64_JUMP26 "" (0xfc00_0000, 0x1400_0000),
    R_AARCH64_ADR_PREL_PG_HI21 "" ADRP,
    R_AARCH64_ADR_PREL_LO21 "" (0x9f00_0000, 0x1000_0000),
    R_AARCH64_CONDBR19 "" (0xff00_0000, 0x5400_0000),
    R_AARCH64_CONDBR19 "" (0x7e00_0000, 0x3400_0000),
    R_AARCH64_TSTBR14 "" (0x7e00_0000, 0x3600_0000),
    R_AARCH64_LD_PREL_LO19 "" (0x3b00_0000, 0x1800_0000),
    R_AARCH64_ADD_ABS_LO12_NC ":lo12:" ADD,
    R_AARCH64_LDST128_ABS_LO12_NC ":lo12:" (0xff80_0000, 0x3d80_0000),
    R_AARCH64_LDST8_ABS_LO12_NC ":lo12:" (0xfb00_0000, 0x3900_0000),
    R_AARCH64_LDST16_ABS_LO12_NC ":lo12:" (0xfb00_0000, 0x7900_0000),
    R_AARCH64_LDST32_ABS_LO12_NC ":lo12:" (0xfb00_0000, 0xb900_0000),
    R_AARCH64_LDST64_ABS_LO12_NC ":lo12:" (0xfb00_0000, 0xf900_0000),
    R_AARCH64_ADR_GOT_PAGE ":got:" ADRP,
    R_AARCH64_LD64_GOT_LO12_NC ":got_lo12:" LOAD_WORD,
    R_AARCH64_TLSLE_ADD_TPREL_HI12 ":tprel_hi12:" ADD,
    R_AARCH64_TLSLE_ADD_TPREL_LO12_NC ":tprel_lo12_nc:" ADD,
    R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21 ":gottprel:" ADRP,
    R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC ":gottprel_lo12:" LOAD_WORD,
    R_AARCH64_TLSGD_ADR_PAGE21 ":tlsgd:" ADRP,
    R_AARCH64_TLSGD_ADD_LO12_NC ":tlsgd_lo12:" ADD,
    R_AARCH64_TLSDESC_ADR_PAGE21 ":tlsdesc:" ADRP,
    R_AARCH64_TLSDESC_LD64_LO12 ":tlsdesc_lo12:" LOAD_WORD,
    R_AARCH64_TLSDESC_ADD_LO12 ":tlsdesc_lo12:" ADD,
    // It only marks the call, and has a directive in place of an operator.
    R_AARCH64_TLSDESC_CALL ".tlsdesccall" (0xffff_fc1f, 0xd63f_0000),
};

impl Relocation {
    /// The bit that moves a sum's number up, which a number of 0 does not ask for by itself.
    pub fn implied_bits(&self) -> u32 {
        u32::from(self.kind == elf::R_AARCH64_TLSLE_ADD_TPREL_HI12) << 22
    }
}

pub(super) fn find(operator: &str, word: u32) -> Option<&'static Relocation> {
    RELOCATIONS.iter().find(|known| word & known.instruction.0 == known.instruction.1 && known.operator == operator)
}

/// A branch, an `adr` or a load of a literal whose distance is still 0, with this one if it reaches so far.
pub(super) fn with_distance(word: u32, distance: i64) -> Option<u32> {
    let in_words = |bits| signed(distance >> 2, bits).filter(|_| distance % 4 == 0);
    let field = match find("", word)?.kind {
        elf::R_AARCH64_CALL26 | elf::R_AARCH64_JUMP26 => in_words(26)?,
        elf::R_AARCH64_CONDBR19 | elf::R_AARCH64_LD_PREL_LO19 => in_words(19)? << 5,
        elf::R_AARCH64_TSTBR14 => in_words(14)? << 5,
        elf::R_AARCH64_ADR_PREL_LO21 => split_distance(distance)?,
        _ => return None,
    };
    Some(word | field)
}

/// The fields of an `adr` or an `adrp`, which have the lowest two bits apart.
pub(super) fn split_distance(distance: i64) -> Option<u32> {
    signed(distance, 21).map(|field| (field & 3) << 29 | field >> 2 << 5)
}
