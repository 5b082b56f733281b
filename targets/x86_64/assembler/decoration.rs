//! What is written in braces: a choice of encoding before the mnemonic, and AVX-512's masks, broadcasts and rounding
//! modes among the operands.

use iced_x86::{Code, EncodingKind, Instruction, Mnemonic, Register, RoundingControl};

use super::operand::register_named;
use crate::asm::{Cursor, Outcome};

#[derive(Clone, Copy, Default)]
pub(super) struct Decorations {
    /// `{disp32}`
    pub long_displacement: bool,
    /// `{vex}` or `{evex}`. All that follows needs the latter.
    encoding: Option<EncodingKind>,
    mask: Register,
    zeroes: bool,
    /// The number of copies of one lane that a memory operand stands for.
    pub copies: Option<usize>,
    rounding: RoundingControl,
    suppresses_exceptions: bool,
}

impl Decorations {
    /// Reads all that are next, and tells whether there were any.
    pub fn read(&mut self, cursor: &mut Cursor) -> Outcome<bool> {
        let mut found = false;
        while cursor.eat("{") {
            self.add(&cursor.take_while(|c| c != '}').trim().to_ascii_lowercase())?;
            cursor.expect("}")?;
            found = true;
        }
        Ok(found)
    }

    fn add(&mut self, text: &str) -> Outcome {
        let mut encoding = Some(EncodingKind::EVEX);
        match text {
            "disp32" | "disp8" | "load" | "store" | "rex" | "nooptimize" => {
                self.long_displacement |= text == "disp32";
                encoding = self.encoding;
            }
            "vex" | "vex2" | "vex3" => encoding = Some(EncodingKind::VEX),
            "evex" => {}
            "z" => self.zeroes = true,
            "sae" => self.suppresses_exceptions = true,
            "rn-sae" => self.rounding = RoundingControl::RoundToNearest,
            "rd-sae" => self.rounding = RoundingControl::RoundDown,
            "ru-sae" => self.rounding = RoundingControl::RoundUp,
            "rz-sae" => self.rounding = RoundingControl::RoundTowardZero,
            _ if let Some(Ok(copies)) = text.strip_prefix("1to").map(str::parse) => self.copies = Some(copies),
            _ => match register_named(text.trim_start_matches('%')) {
                Some(mask) if mask.is_k() && mask != Register::K0 => self.mask = mask,
                _ => return Err("unknown word in braces".into()),
            },
        }
        self.encoding = encoding;
        Ok(())
    }

    /// Gives them to an instruction, if its form can have them.
    pub fn apply(&self, instruction: &mut Instruction) -> Option<()> {
        let form = instruction.code().op_code();
        let fills =
            |copies| form.can_broadcast() && copies * form.broadcast_memory_size().size() == form.memory_size().size();
        if self.encoding.is_some_and(|encoding| encoding != form.encoding()) || !self.copies.is_none_or(fills) {
            return None;
        }
        instruction.set_op_mask(self.mask);
        instruction.set_zeroing_masking(self.zeroes);
        instruction.set_is_broadcast(self.copies.is_some());
        instruction.set_rounding_control(self.rounding);
        instruction.set_suppress_all_exceptions(self.suppresses_exceptions);
        let rounds = self.rounding != RoundingControl::None || self.suppresses_exceptions;
        let has_memory = instruction.op_kinds().any(|kind| kind == iced_x86::OpKind::Memory);
        (!(rounds && has_memory) && (has_memory || self.copies.is_none())).then_some(())
    }
}

/// Whether a form has the prefix that is not taken unless it is asked for or needed. That is the younger of the two.
pub(super) fn has_later_prefix(code: Code) -> bool {
    use Mnemonic::*;
    let began_with_evex = matches!(
        code.mnemonic(),
        Vpdpbusd | Vpdpbusds | Vpdpwssd | Vpdpwssds | Vpmadd52luq | Vpmadd52huq | Vcvtneps2bf16
    );
    code.op_code().encoding() == if began_with_evex { EncodingKind::VEX } else { EncodingKind::EVEX }
}
