//! A part of the build script. It pairs the instructions that have a VEX prefix with their twins, which takes iced-x86
//! milliseconds.

use std::collections::HashMap;

use iced_x86::{Code, EncodingKind, Mnemonic, OpCodeOperandKind as Kind};

/// An array with an `Option<Code>` for each of iced's codes: its form with an EVEX prefix.
pub fn twins() -> String {
    let has_evex = |code: &Code| code.op_code().encoding() == EncodingKind::EVEX;
    let by_shape: HashMap<_, _> =
        Code::values().filter(has_evex).map(|code| (shape(code.mnemonic(), code), code)).collect();
    let twin = |code: Code| match code.op_code().encoding() {
        EncodingKind::EVEX => Some(code),
        EncodingKind::VEX => by_shape.get(&shape(twin_mnemonic(code.mnemonic())?, code)).copied(),
        _ => None,
    };
    let entry = |code| twin(code).map_or("None,\n".to_owned(), |twin| format!("Some(Code::{twin:?}),\n"));
    format!("[\n{}]", Code::values().map(entry).collect::<String>())
}

/// What tells the forms of all instructions apart. Where VEX takes only a register, EVEX may take memory too.
fn shape(mnemonic: Mnemonic, code: Code) -> (Mnemonic, Vec<Kind>) {
    let widened = |&kind: &Kind| match kind {
        Kind::xmm_rm if code.op_code().op0_kind() == Kind::xmm_vvvv => Kind::xmm_or_mem,
        Kind::ymm_rm if code.op_code().op0_kind() == Kind::ymm_vvvv => Kind::ymm_or_mem,
        other => other,
    };
    (mnemonic, code.op_code().op_kinds().iter().map(widened).collect())
}

/// The instruction of x86-64-v4 that does the same as one with a VEX prefix. Its name may tell the lanes of its mask.
fn twin_mnemonic(mnemonic: Mnemonic) -> Option<Mnemonic> {
    use Mnemonic::*;
    Some(match mnemonic {
        Vpand => Vpandd,
        Vpandn => Vpandnd,
        Vpor => Vpord,
        Vpxor => Vpxord,
        Vmovdqa => Vmovdqa32,
        Vmovdqu => Vmovdqu32,
        Vinsertf128 => Vinsertf32x4,
        Vinserti128 => Vinserti32x4,
        Vextractf128 => Vextractf32x4,
        Vextracti128 => Vextracti32x4,
        Vaesenc | Vaesenclast | Vaesdec | Vaesdeclast | Vpclmulqdq => return None,
        same => same,
    })
}
