//! The size of each operand of an encoding.
//!
//! iced-x86 knows them, but to be asked about one encoding it first writes out a description of all five thousand,
//! which takes as long as to compile some twenty functions. Its names say the same, as `Add_rm32_imm8` does.

use std::cell::RefCell;

use iced_x86::{Code, Mnemonic, OpKind, Register};

/// What a register or a number is written as.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Kind {
    /// The first register of this size. `RAX` also stands for an operand that has only one size in its class.
    Register(Register),
    Number(OpKind),
}

type Kinds = [Option<Kind>; 5];

pub(super) fn of(code: Code) -> Kinds {
    thread_local!(static KNOWN: RefCell<Vec<Option<Kinds>>> = RefCell::new(vec![None; Code::values().len()]));
    KNOWN.with_borrow_mut(|known| *known[code as usize].get_or_insert_with(|| from_name(code)))
}

#[cold]
fn from_name(code: Code) -> Kinds {
    let name = format!("{code:?}");
    let words = name.trim_start_matches("VEX_").trim_start_matches("EVEX_").split('_').skip(1);
    let mut kinds = Kinds::default();
    for (index, word) in words.filter(|word| is_operand(word)).take(kinds.len()).enumerate() {
        kinds[index] = Some(match word.strip_prefix("imm") {
            Some(bits) => Kind::Number(number(code, bits, kinds[0])),
            None => Kind::Register(register(word)),
        });
    }
    kinds
}

/// The other words are masks, rounding modes, and the hexadecimal digits that tell twins apart.
fn is_operand(word: &str) -> bool {
    let digits = word.bytes().take_while(|byte| matches!(byte, b'0'..=b'9' | b'A'..=b'F')).count();
    !matches!(word, "k1" | "k1z" | "er" | "sae") && (digits < 2 || word == "EAX")
}

fn register(word: &str) -> Register {
    let is_index = word.starts_with("vm");
    match word {
        _ if word.starts_with("ymm") || is_index && word.ends_with('y') => Register::YMM0,
        _ if word.starts_with("zmm") || is_index && word.ends_with('z') => Register::ZMM0,
        "st0" | "sti" => Register::ST0,
        "r8" | "rm8" | "AL" | "CL" => Register::AL,
        "r16" | "rm16" | "r16m16" | "AX" => Register::AX,
        "r32" | "rm32" | "r32m8" | "r32m16" | "EAX" => Register::EAX,
        _ => Register::RAX,
    }
}

/// Arithmetic extends its number to the size of its first operand.
fn number(code: Code, bits: &str, first: Option<Kind>) -> OpKind {
    use Mnemonic::*;
    let extended = match (code.mnemonic(), first) {
        (Push, _) if code == Code::Pushw_imm8 => Register::AX,
        (Push, _) => Register::RAX,
        (Add | Adc | Sub | Sbb | And | Or | Xor | Cmp | Imul | Test | Mov, Some(Kind::Register(size))) => size,
        _ => Register::None,
    };
    match (bits, extended) {
        ("8", Register::AX) => OpKind::Immediate8to16,
        ("8", Register::EAX) => OpKind::Immediate8to32,
        ("8", Register::RAX) => OpKind::Immediate8to64,
        ("16", _) => OpKind::Immediate16,
        ("32", Register::RAX) => OpKind::Immediate32to64,
        ("32", _) => OpKind::Immediate32,
        ("64", _) => OpKind::Immediate64,
        _ => OpKind::Immediate8,
    }
}

#[test]
fn the_names_say_what_the_descriptions_do() {
    use iced_x86::EncodingKind::{EVEX, Legacy, VEX};
    use iced_x86::OpCodeOperandKind::*;
    let described = |kind| match kind {
        mem_vsib32y | mem_vsib64y | ymm_reg | ymm_rm | ymm_vvvv | ymm_is4 | ymm_or_mem => {
            Kind::Register(Register::YMM0)
        }
        mem_vsib32z | mem_vsib64z | zmmp3_vvvv | zmm_reg | zmm_rm | zmm_vvvv | zmm_or_mem => {
            Kind::Register(Register::ZMM0)
        }
        r8_reg | r8_opcode | r8_or_mem | al | cl => Kind::Register(Register::AL),
        r16_reg | r16_reg_mem | r16_rm | r16_opcode | r16_or_mem | ax => Kind::Register(Register::AX),
        r32_reg | r32_reg_mem | r32_rm | r32_opcode | r32_vvvv | r32_or_mem | eax => Kind::Register(Register::EAX),
        st0 | sti_opcode => Kind::Register(Register::ST0),
        imm8 => Kind::Number(OpKind::Immediate8),
        imm8sex16 => Kind::Number(OpKind::Immediate8to16),
        imm8sex32 => Kind::Number(OpKind::Immediate8to32),
        imm8sex64 => Kind::Number(OpKind::Immediate8to64),
        imm16 => Kind::Number(OpKind::Immediate16),
        imm32 => Kind::Number(OpKind::Immediate32),
        imm32sex64 => Kind::Number(OpKind::Immediate32to64),
        imm64 => Kind::Number(OpKind::Immediate64),
        _ => Kind::Register(Register::RAX),
    };
    let is_in_use = |code: &Code| {
        let form = code.op_code();
        matches!(form.encoding(), Legacy | VEX | EVEX)
            && form.is_instruction()
            && form.mode64()
            && form.decoder_option() == 0
            && !form.op_kinds().contains(&br64_1)
            && !form.op_kinds().contains(&br16_1)
            && form.op_count() < 5
    };
    let differs =
        |code: &Code| of(*code).into_iter().flatten().ne(code.op_code().op_kinds().iter().map(|&it| described(it)));
    let irregular: Vec<Code> = Code::values().filter(is_in_use).filter(differs).collect();
    assert_eq!(irregular, []);
}
