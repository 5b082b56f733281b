//! Each form of instruction, against its bytes in the kernel's instruction set, and back to text.

use object::{Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};

use super::{options, parse};

/// The text, the opcode, `dst`, `src`, the offset and the immediate.
const FORMS: &[(&str, u8, u8, u8, i16, i32)] = &[
    ("r1 += r2", 0x0f, 1, 2, 0, 0),
    ("w3 s>>= 5", 0xc4, 3, 0, 0, 5),
    ("r4 s/= -7", 0x37, 4, 0, 1, -7),
    ("w4 s%= w9", 0x9c, 4, 9, 1, 0),
    ("r5 = -r5", 0x87, 5, 0, 0, 0),
    ("r5 = -5", 0xb7, 5, 0, 0, -5),
    ("r1 = (s16)r2", 0xbf, 1, 2, 16, 0),
    ("r1 = be16 r1", 0xdc, 1, 0, 0, 16),
    ("r1 = le32 r1", 0xd4, 1, 0, 0, 32),
    ("r1 = bswap64 r1", 0xd7, 1, 0, 0, 64),
    ("r1 = addr_space_cast(r2, 1, 0)", 0xbf, 1, 2, 1, 1 << 16),
    ("w1 = *(u16 *)(r10 - 6)", 0x69, 1, 10, -6, 0),
    ("r1 = *(s8 *)(r2 + 1)", 0x91, 1, 2, 1, 0),
    ("*(u64 *)(r1 + 8) = r2", 0x7b, 1, 2, 8, 0),
    ("*(u32 *)(r1 + 4) = 9", 0x62, 1, 0, 4, 9),
    ("r0 = *(u16 *)skb[12]", 0x28, 0, 0, 0, 12),
    ("r0 = *(u8 *)skb[r7]", 0x50, 0, 7, 0, 0),
    ("lock *(u32 *)(r1 + 0) ^= w2", 0xc3, 1, 2, 0, 0xa0),
    ("r2 = atomic_fetch_or((u64 *)(r1 + 8), r2)", 0xdb, 1, 2, 8, 0x41),
    ("w2 = xchg32_32(r1 + 0, w2)", 0xc3, 1, 2, 0, 0xe1),
    ("r0 = cmpxchg_64(r1 - 8, r0, r2)", 0xdb, 1, 2, -8, 0xf1),
    ("w1 = load_acquire((u8 *)(r2 + 0))", 0xd3, 1, 2, 0, 0x100),
    ("store_release((u16 *)(r1 + 2), w2)", 0xcb, 1, 2, 2, 0x110),
    ("if w1 s<= w2 goto +300", 0xde, 1, 2, 300, 0),
    ("if r1 & 8 goto -300", 0x45, 1, 0, -300, 8),
    ("may_goto +300", 0xe5, 0, 0, 300, 0),
    ("gotol +70000", 0x06, 0, 0, 0, 70000),
    ("call 12", 0x85, 0, 0, 0, 12),
    ("exit", 0x95, 0, 0, 0, 0),
];

fn naked(text: &str) -> chainsel::Module {
    parse(&format!("define void @f() naked {{\n call void asm sideeffect \"{text}\", \"\"()\n unreachable\n}}"))
}

fn code(text: &str, triple: &str) -> Vec<u8> {
    let object = naked(text).emit_object(&options(triple)).unwrap().contents;
    object::File::parse(&*object).unwrap().section_by_name(".text").unwrap().data().unwrap().to_vec()
}

#[test]
fn each_form_has_its_bytes_in_both_orders() {
    for &(text, opcode, dst, src, offset, imm) in FORMS {
        let little = [&[opcode, src << 4 | dst][..], &offset.to_le_bytes(), &imm.to_le_bytes()].concat();
        let big = [&[opcode, dst << 4 | src][..], &offset.to_be_bytes(), &imm.to_be_bytes()].concat();
        assert_eq!((code(text, "bpfel"), code(text, "bpfeb")), (little, big), "{text}");
    }
}

#[test]
fn each_form_prints_as_it_is_written() {
    let texts: Vec<_> = FORMS.iter().map(|form| form.0).chain(["r1 = 81985529216486895 ll"]).collect();
    let listing = naked(&texts.join(";")).emit_assembly(&options("bpfeb")).unwrap().contents;
    for text in texts {
        assert!(listing.lines().any(|line| line.trim() == text), "`{text}` is not in\n{listing}");
    }
}

#[test]
fn data_may_hold_the_distance_between_labels() {
    let spelled = "1: .byte 0xe5, 0; .short (end - 1b - 8) / 8; .long 0; r1 = 1 ll; end: exit";
    assert_eq!(code(spelled, "bpfel"), code("may_goto +2; r1 = 1 ll; exit", "bpfel"));
}

#[test]
fn macros_and_names_for_numbers_work() {
    let spelled =
        ".macro clear n; r\\5Cn = 0; .endm; .irp i, 1, 2; clear \\5Ci; .endr; .set helper, 5; call helper; exit";
    assert_eq!(code(spelled, "bpfel"), code("r1 = 0; r2 = 0; call 5; exit", "bpfel"));
}

#[test]
fn data_has_the_targets_byte_order() {
    let text = ".word 0x01020304; .float 1.0; .fill 2, 2, 0x0506; .long 7UL";
    assert_eq!(code(text, "bpfeb"), [1, 2, 3, 4, 0x3f, 0x80, 0, 0, 5, 6, 5, 6, 0, 0, 0, 7]);
    assert_eq!(code(text, "bpfel"), [4, 3, 2, 1, 0, 0, 0x80, 0x3f, 6, 5, 6, 5, 7, 0, 0, 0]);
}

/// What ends one call of inline assembly and starts the next.
const SEAM: &str = "\", \"\"()\n call void asm sideeffect \"";

#[test]
fn pieces_of_one_function_share_their_labels() {
    let parts =
        ["1: goto 1f; goto end", "goto 1b; 1: .quad end - 1b; goto 1b; goto 1f", "1: r1 = 1b - 8 ll; end: exit"];
    assert_eq!(code(&parts.join(SEAM), "bpfel"), code(&parts.join(";"), "bpfel"));
    for first in [".zero end - .", "r0 = 0; .zero end - ."] {
        let error = naked(&[first, "exit; end:"].join(SEAM)).emit_object(&options("bpfel")).unwrap_err();
        assert!(error.to_string().contains("depends on a label outside"), "{error}");
    }
}

#[test]
fn mistakes_are_named() {
    for (text, message) in [
        ("r1 += w2", "differ in width"),
        ("r1 = 0x100000000", "does not fit"),
        ("goto nowhere", "`nowhere` is no label"),
        ("a: a: exit", "already defined"),
        (".byte 1", "whole instructions"),
        (".rept 9999999; exit; .endr", "statements"),
        (".section other", "not supported"),
        (".globl a; a: exit", "not supported"),
        (".p2align 4", "not supported"),
    ] {
        let error = naked(text).emit_object(&options("bpfel")).unwrap_err().to_string();
        assert!(error.contains(message), "`{text}` gives: {error}");
    }
}

fn module(text: &str) -> chainsel::Result<Vec<u8>> {
    let text = text.replace('"', "\\22");
    Ok(parse(&format!("module asm \"{text}\"")).emit_object(&options("bpfel"))?.contents)
}

#[test]
fn a_module_has_sections_and_symbols() {
    let text = r#".section tp/sched-switch, "ax"; .weak hook; .type hook, @function; hook: r0 = 2; exit
        .size hook, . - hook; .bss; .zero 3; .balign 4; count: .zero 4; .previous; .p2align 5"#;
    let object = module(&text.replace('\n', ";")).unwrap();
    let file = object::File::parse(&*object).unwrap();
    let [hook, count] = ["hook", "count"].map(|name| file.symbol_by_name(name).unwrap());
    assert_eq!((hook.kind(), hook.size(), hook.is_weak()), (SymbolKind::Text, 16, true));
    assert_eq!((count.address(), count.is_local()), (4, true));
    let [program, zeros] = ["tp/sched-switch", ".bss"].map(|name| file.section_by_name(name).unwrap());
    assert_eq!(program.data().unwrap(), code("r0 = 2; exit; goto +0; goto +0", "bpfel"));
    assert_eq!((zeros.kind(), zeros.size()), (SectionKind::UninitializedData, 8));
}

#[test]
fn mistakes_in_a_module_are_named() {
    for (text, message) in [
        (".popsection", "no section was pushed"),
        ("a: exit; .data; a: .byte 1", "already defined"),
        (".bss; .byte 1", "only zeros"),
        (".byte 1", "whole instructions"),
        (".data; .short a", "four or eight bytes"),
        (".data; .ascii \"open", "expected a string"),
        (".data; .zero -1", "negative"),
        (".data; .zero 1 << 29", "MiB"),
        (".balign 3", "power of two"),
        ("goto a; .data; a:", "`a` is no label"),
        (".cfi_startproc", "not supported"),
        ("x = 1", "expected an instruction"),
    ] {
        let error = module(text).unwrap_err().to_string();
        assert!(error.contains(message), "`{text}` gives: {error}");
    }
}
