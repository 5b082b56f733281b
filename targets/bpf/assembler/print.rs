//! From an instruction to its text.

use super::super::insn::*;
use super::syntax::{ARITHMETIC, ATOMICS, COMPARISONS, EXCHANGES, SWAPS};

/// The text of an instruction that the syntax has. `name` is what a jump, a call or a wide load refers to.
pub(in super::super) fn text(insn: Insn, name: Option<&str>) -> Option<String> {
    let Insn { code, dst, src, offset, imm } = insn;
    let named = |otherwise: String| name.map_or(otherwise, str::to_owned);
    let r = if matches!(insn.class(), ALU32 | JMP32) { 'w' } else { 'r' };
    let second = || if insn.has_source() { format!("{r}{src}") } else { imm.to_string() };
    Some(match (code, insn.class()) {
        (WIDE, _) if src == 0 => format!("r{dst} = {} ll", named(imm.to_string())),
        (WIDE, _) => format!("ld_pseudo r{dst}, {src}, {imm}"),
        (GOTO, _) => format!("goto {}", named(format!("{offset:+}"))),
        (GOTOL, _) => format!("gotol {}", named(format!("{imm:+}"))),
        (MAY_GOTO, _) => format!("may_goto {}", named(format!("{offset:+}"))),
        (GOTOX, _) => format!("gotox r{dst}"),
        (CALL, _) if src == 0 || name.is_some() => format!("call {}", named(imm.to_string())),
        (CALLX, _) => format!("callx r{dst}"),
        (EXIT, _) => "exit".to_owned(),
        (_, JMP | JMP32) => {
            let (operator, _) = COMPARISONS.iter().find(|(_, operation)| *operation == insn.operation())?;
            format!("if {r}{dst} {operator} {} goto {}", second(), named(format!("{offset:+}")))
        }
        (_, ALU32 | ALU64) => match (insn.operation(), offset) {
            (NEG, 0) => format!("{r}{dst} = -{r}{dst}"),
            (END, 0) => format!("r{dst} = {}{imm} r{dst}", SWAPS.iter().find(|(_, known)| *known == code)?.0),
            (MOV, 0) => format!("{r}{dst} = {}", second()),
            (MOV, 1) => format!("r{dst} = addr_space_cast(r{src}, {}, {})", imm >> 16, imm & 0xffff),
            (MOV, 8 | 16 | 32) if insn.has_source() => format!("{r}{dst} = (s{offset}){r}{src}"),
            kind => {
                let (operator, ..) = ARITHMETIC.iter().find(|&&(_, operation, sign)| (operation, sign) == kind)?;
                format!("{r}{dst} {operator} {}", second())
            }
        },
        _ => return access(insn),
    })
}

fn access(insn: Insn) -> Option<String> {
    let Insn { code, dst, src, offset, imm } = insn;
    let bits = insn.bits();
    let address = |base: u8| format!("r{base} {} {}", if offset < 0 { '-' } else { '+' }, offset.unsigned_abs());
    let place = |base: u8| format!("(u{bits} *)({})", address(base));
    let r = if bits == 64 { 'r' } else { 'w' };
    Some(match (insn.class(), insn.mode()) {
        (LD, ABS) => format!("r0 = *(u{bits} *)skb[{imm}]"),
        (LD, IND) if imm == 0 => format!("r0 = *(u{bits} *)skb[r{src}]"),
        (LD, IND) => format!("r0 = *(u{bits} *)skb[r{src} + {imm}]"),
        (LDX, MEM) => format!("{r}{dst} = *{}", place(src)),
        (LDX, MEMSX) => format!("r{dst} = *(s{bits} *)({})", address(src)),
        (ST, MEM) => format!("*{} = {imm}", place(dst)),
        (STX, MEM) => format!("*{} = {r}{src}", place(dst)),
        (STX, ATOMIC) => match (imm, EXCHANGES.iter().find(|known| (known.1, known.2) == (code, imm))) {
            (LOAD_ACQUIRE, _) => format!("{r}{dst} = load_acquire({})", place(src)),
            (STORE_RELEASE, _) => format!("store_release({}, {r}{src})", place(dst)),
            (XCHG, Some((name, ..))) => format!("{r}{src} = {name}({}, {r}{src})", address(dst)),
            (_, Some((name, ..))) => format!("{r}0 = {name}({}, {r}0, {r}{src})", address(dst)),
            (_, None) => match ATOMICS.iter().find(|(.., operation)| i64::from(*operation) == imm & !FETCH)? {
                (operator, ..) if imm & FETCH == 0 => format!("lock *{} {operator} {r}{src}", place(dst)),
                (_, name, _) => format!("{r}{src} = {name}({}, {r}{src})", place(dst)),
            },
        },
        _ => return None,
    })
}
