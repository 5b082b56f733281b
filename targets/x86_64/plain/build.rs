//! A part of the build script. It asks iced-x86 for the form of each plain instruction, and writes them as Rust.

use iced_x86::{Code, EncodingKind, MandatoryPrefix, OpCodeOperandKind as Kind, OpCodeTableKind};

/// An array with an `Option<Form>` for each of iced's codes.
pub fn forms() -> String {
    let entry = |code| form(code).map_or("None,\n".to_owned(), |form| format!("Some({form}),\n"));
    format!("[\n{}]", Code::values().map(entry).collect::<String>())
}

fn form(code: Code) -> Option<String> {
    let info = code.op_code();
    let is_vex = info.encoding() == EncodingKind::VEX;
    let is_regular = info.is_instruction()
        && info.mode64()
        && (is_vex || info.encoding() == EncodingKind::Legacy)
        && !info.fwait()
        && info.op_code_len() == 1
        && info.rm_group_index() < 0
        && info.address_size() == 0
        // A group of the x87 is in the opcode's second byte, and a few others have a fixed one.
        && (info.group_index() < 0 || info.op_count() > 0);
    if !is_regular {
        return None;
    }
    let map = match info.table() {
        OpCodeTableKind::Normal => 0,
        OpCodeTableKind::T0F => 1,
        OpCodeTableKind::T0F38 => 2,
        OpCodeTableKind::T0F3A => 3,
        _ => return None,
    };
    let prefix = match info.mandatory_prefix() {
        MandatoryPrefix::None | MandatoryPrefix::PNP => 0,
        MandatoryPrefix::P66 => 1,
        MandatoryPrefix::PF3 => 2,
        MandatoryPrefix::PF2 => 3,
    };
    let mut fields = info.op_kinds().iter().map(|&kind| field(kind)).collect::<Option<Vec<_>>>()?;
    if fields.len() > 4 {
        return None;
    }
    fields.resize(4, "Absent");
    let is_wide = if is_vex { info.w() == 1 } else { info.operand_size() == 64 && !info.default_op_size64() };
    Some(format!(
        "Form {{ fields: [{}], opcode: {}, digit: {}, map: {map}, prefix: {prefix}, is_short: {}, is_wide: {is_wide}, vex: {:?} }}",
        fields.join(", "),
        info.op_code(),
        info.group_index().max(0),
        !is_vex && info.operand_size() == 16,
        is_vex.then(|| info.l() == 1),
    ))
}

fn field(kind: Kind) -> Option<&'static str> {
    use Kind::*;
    Some(match kind {
        r8_reg => "ByteReg",
        r16_reg | r32_reg | r64_reg | xmm_reg | ymm_reg | k_reg => "Reg",
        r8_or_mem => "ByteRm",
        r16_or_mem | r32_or_mem | r64_or_mem | xmm_or_mem | ymm_or_mem | k_or_mem => "Rm",
        r16_rm | r32_rm | r64_rm | xmm_rm | ymm_rm | k_rm => "RmRegister",
        mem => "RmMemory",
        r32_vvvv | r64_vvvv | xmm_vvvv | ymm_vvvv | k_vvvv => "Vvvv",
        r8_opcode => "ByteInOpcode",
        r16_opcode | r32_opcode | r64_opcode => "InOpcode",
        al | ax | eax | rax => "Accumulator",
        cl => "Counter",
        imm8_const_1 => "One",
        imm8 | imm8sex16 | imm8sex32 | imm8sex64 => "Imm8",
        imm16 => "Imm16",
        imm32 | imm32sex64 => "Imm32",
        imm64 => "Imm64",
        _ => return Option::None,
    })
}
