//! A part of the build script. It asks iced-x86 for the form of each plain instruction, and writes them as Rust.

use iced_x86::{Code, EncodingKind, MandatoryPrefix, OpCodeInfo, OpCodeOperandKind as Kind, OpCodeTableKind};

/// An array with an `Option<Form>` for each of iced's codes.
pub fn forms() -> String {
    let entry = |code| form(code).map_or("None,\n".to_owned(), |form| format!("Some({form}),\n"));
    format!("[\n{}]", Code::values().map(entry).collect::<String>())
}

fn form(code: Code) -> Option<String> {
    let info = code.op_code();
    let is_regular = info.is_instruction()
        && info.mode64()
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
    let is_wide = match info.encoding() {
        EncodingKind::Legacy => info.operand_size() == 64 && !info.default_op_size64(),
        _ => info.w() == 1,
    };
    Some(format!(
        "Form {{ fields: [{}], opcode: {}, digit: {}, map: {map}, prefix: {prefix}, is_wide: {is_wide}, scheme: Scheme::{} }}",
        fields.join(", "),
        info.op_code(),
        info.group_index().max(0),
        scheme(info)?,
    ))
}

fn scheme(info: &OpCodeInfo) -> Option<String> {
    Some(match info.encoding() {
        EncodingKind::Legacy => format!("Legacy {{ is_short: {} }}", info.operand_size() == 16),
        EncodingKind::VEX => format!("Vex {{ is_long: {} }}", info.l() == 1),
        // The encoder takes the size of a broadcast from the bit W.
        EncodingKind::EVEX if !info.can_broadcast() || info.broadcast_memory_size().size() == 4 << info.w() => {
            // A tuple type is named after its unit, as `N16` or `N16b4`.
            let unit: u8 = format!("{:?}", info.tuple_type())[1..].split('b').next()?.parse().ok()?;
            let can_zero = info.can_use_zeroing_masking();
            format!("Evex {{ length: {}, unit_log2: {}, can_zero: {can_zero} }}", info.l(), unit.ilog2())
        }
        _ => return None,
    })
}

fn field(kind: Kind) -> Option<&'static str> {
    use Kind::*;
    Some(match kind {
        r8_reg => "ByteReg",
        r16_reg | r32_reg | r64_reg | xmm_reg | ymm_reg | zmm_reg | k_reg => "Reg",
        r8_or_mem => "ByteRm",
        r16_or_mem | r32_or_mem | r64_or_mem | xmm_or_mem | ymm_or_mem | zmm_or_mem | k_or_mem => "Rm",
        r16_rm | r32_rm | r64_rm | xmm_rm | ymm_rm | zmm_rm | k_rm => "RmRegister",
        mem => "RmMemory",
        r32_vvvv | r64_vvvv | xmm_vvvv | ymm_vvvv | zmm_vvvv | k_vvvv => "Vvvv",
        xmm_is4 | ymm_is4 => "InImmediate",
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
