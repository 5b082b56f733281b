//! The assembler against iced's own formatter and decoder, and on what they do not cover.

use iced_x86::{Decoder, DecoderOptions, Formatter, GasFormatter, Instruction, Mnemonic};

use super::{Syntax, assemble};
use crate::ErrorKind;
use crate::asm::Piece;

fn bytes(text: &str, syntax: Syntax) -> Vec<u8> {
    match assemble(text, syntax) {
        Ok(fragment) => fragment.pieces[Piece::FIRST].bytes.clone(),
        Err(error) => panic!("{error}"),
    }
}

fn hex(text: &str, syntax: Syntax) -> String {
    bytes(text, syntax).iter().map(|byte| format!("{byte:02x}")).collect()
}

fn decode(bytes: &[u8]) -> Instruction {
    Decoder::new(64, bytes, DecoderOptions::NONE).decode()
}

/// Every opcode of every map, under each prefix that selects an instruction, with a register and with memory.
fn encodings() -> impl Iterator<Item = Vec<u8>> {
    let maps: [&[u8]; 4] = [&[], &[0x0f], &[0x0f, 0x38], &[0x0f, 0x3a]];
    let prefixes: [&[u8]; 8] = [&[], &[0x48], &[0x66], &[0x66, 0x48], &[0xf2], &[0xf2, 0x48], &[0xf3], &[0xf3, 0x48]];
    let legacy = prefixes.into_iter().flat_map(move |prefix| maps.map(|map| [prefix, map].concat()));
    let vex = (1..=3).flat_map(|map| (0..16).map(move |bits| vec![0xc4, 0xe0 | map, bits >> 3 << 7 | 0x78 | bits & 7]));
    // Each width and size of EVEX, under a mask or with the bit that asks for a broadcast or a rounding mode.
    let last_bytes = [0x08, 0x28, 0x48, 0x09, 0x29, 0xc9, 0x18, 0x38, 0x59];
    let evex = (1..=3).flat_map(|map| (0..8).map(move |bits| [0x62, 0xf0 | map, bits >> 2 << 7 | 0x7c | bits & 3]));
    let evex = evex.flat_map(move |start| last_bytes.map(|last| [&start[..], &[last]].concat()));
    legacy.chain(vex).chain(evex).flat_map(|start| {
        let operands = (0..8).flat_map(|group| [0xc1 | group << 3, 0x44 | group << 3]);
        let pairs = (0..=255).flat_map(move |opcode| operands.clone().map(move |modrm| [opcode, modrm]));
        pairs.map(move |pair| [&start[..], &pair, &[0x73, 0x12, 0x34, 0x56, 0x21, 0x43, 0x65, 0x07]].concat())
    })
}

/// Second encodings of `shl`, 16- and 32-bit leftovers, and spellings that only this formatter has.
const OBSCURE: [&str; 9] = ["sal", "env", "frstor", "fnsave", "(%edi)", "rex.w", "exadd", "cmpaxadd", "cmpgxadd"];

#[test]
fn every_instruction_means_what_its_text_says() {
    let mut formatter = GasFormatter::new();
    formatter.options_mut().set_gas_show_mnemonic_size_suffix(true);
    let mut text_of = |instruction: &Instruction| {
        let mut text = String::new();
        formatter.format(instruction, &mut text);
        text
    };
    let mut seen = std::collections::HashSet::new();
    let mut wrong = Vec::new();
    for instruction in encodings().map(|bytes| decode(&bytes)) {
        let skipped = instruction.is_invalid()
            || instruction.near_branch_target() != 0
            || matches!(instruction.mnemonic(), Mnemonic::Reservednop | Mnemonic::Vpermil2ps | Mnemonic::Vpermil2pd);
        if skipped
            || !seen.insert((
                instruction.code(),
                instruction.op_kinds().collect::<Vec<_>>(),
                instruction.is_broadcast(),
                instruction.has_op_mask(),
            ))
        {
            continue;
        }
        let text = text_of(&instruction);
        if OBSCURE.iter().any(|part| text.contains(part)) {
            continue;
        }
        match assemble(&text, Syntax::Att).map(|fragment| text_of(&decode(&fragment.pieces[Piece::FIRST].bytes))) {
            Ok(again) if again == text => {}
            other => wrong.push(format!("{text} => {:?}", other.map_err(|error| error.to_string()))),
        }
    }
    assert!(seen.len() > 3000, "only {} forms were tried", seen.len());
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn both_syntaxes_give_the_shortest_encoding() {
    let cases = [
        ("addl $1, %eax", "add eax, 1", "83c001"),
        ("addl $1000, %eax", "add eax, 1000", "05e8030000"),
        ("andl $0xffffffff, %ecx", "and ecx, 0FFFFFFFFh", "83e1ff"),
        ("movq $-1, %rax", "mov rax, -1", "48c7c0ffffffff"),
        ("movq $0x100000000, %rax", "mov rax, 1 << 32", "48b80000000001000000"),
        ("movzbl 4(%rdi,%rsi,2), %eax", "movzx eax, byte ptr [rdi + 2*rsi + 4]", "0fb6447704"),
        ("movslq (%rbp), %r9", "movsx r9, dword ptr [rbp]", "4c634d00"),
        ("movq %fs:40, %rax", "mov rax, qword ptr fs:[40]", "64488b042528000000"),
        ("leaq (%rsp,%rax), %rax", "lea rax, [rax + rsp]", "488d0404"),
        ("lock; xaddw %ax, (%rdx)", "lock xadd [rdx], ax", "f0660fc102"),
        ("rep stosb", "rep stos byte ptr es:[rdi], al", "f3aa"),
        ("shrl %eax", "shr eax, 1", "d1e8"),
        ("setnae %r8b", "setc r8b", "410f92c0"),
        ("xchg %eax, %eax", "xchg eax, eax", "87c0"),
        ("push (%rax)", "push qword ptr [rax]", "ff30"),
        ("call *8(%rax)", "call [rax + 8]", "ff5008"),
        ("ret", "ret", "c3"),
        ("fsubp %st, %st(1)", "fsubrp st(1), st", "dee1"),
        ("fildll (%rax)", "fild qword ptr [rax]", "df28"),
        ("cmpltps %xmm1, %xmm0", "cmpps xmm0, xmm1, 1", "0fc2c101"),
        ("movd %rax, %xmm0", "movq xmm0, rax", "66480f6ec0"),
        ("inb (%dx), %al", "in al, dx", "ec"),
        ("int $3", "int3", "cc"),
    ];
    for (att, intel, expected) in cases {
        assert_eq!((att, hex(att, Syntax::Att)), (att, expected.to_owned()));
        assert_eq!((intel, hex(intel, Syntax::Intel)), (intel, expected.to_owned()));
    }
}

#[test]
fn labels_directives_and_macros() {
    let cases = [
        ("1: jmp 1f; nop; 1: jmp 1b", "eb0190ebfe"),
        ("loop .", "e2fe"),
        ("leaq 1f(%rip), %rax; 1:", "488d0500000000"),
        (".byte (2f - 1f) / 2, 'a, -1; 1: .long 0; 2:", "0261ff00000000"),
        (".byte 1 + 2 * 3, 1 | 2 + 4, 0b11, 010, 5 > 4", "07070308ff"),
        (".ascii \"a;#\\n\\101\" /* ; */ # comment", "613b230a41"),
        ("nop; .p2align 2; ret", "900f1f00c3"),
        ("n = 1; .rept 3; .byte n; .set n, n * 2; .endr", "010204"),
        (".irp r, ax, cx; push %r\\r; .endr", "5051"),
        (".macro m a, b=7; .if \\a; .byte \\b; .else; .byte 0; .endif; .endm; m 1; m 0; m 1, 2", "070002"),
        (".pushsection .data; .byte 1; .popsection; .byte 2", "02"),
        (".uleb128 300; .sleb128 -2; .float 1.0", "ac027e0000803f"),
    ];
    for (text, expected) in cases {
        assert_eq!((text, hex(text, Syntax::Att)), (text, expected.to_owned()));
    }
}

#[test]
fn a_branch_is_long_only_past_the_reach_of_a_byte() {
    let length = |text: &str| bytes(text, Syntax::Att).len();
    assert_eq!([127, 128].map(|gap| length(&format!("je 1f; .zero {gap}; 1:")) - gap), [2, 6]);
    assert_eq!([126, 127].map(|gap| length(&format!("1: .zero {gap}; jmp 1b")) - gap), [2, 5]);
}

#[test]
fn wrong_text_is_refused_with_its_reason() {
    let cases = [
        ("frob %eax", "unknown instruction"),
        ("movl %rax, %ebx", "no form"),
        ("inc (%rax)", "size of the operand"),
        ("movb $256, %al", "does not fit"),
        ("movl (%rax,%rbx,3), %eax", "scale"),
        ("mov %ah, %sil", "no form"),
        ("movl (%eax,%rax), %eax", "no form"),
        ("jmp 3f", "no label `3`"),
        ("a: a:", "already defined"),
        (".byte 1 / 0", "division by zero"),
        (".if 1", ".endif"),
        (".zero 1 << 40", "at most"),
        (".long a - b", "no relocation"),
        (".incbin \"x\"", "not supported"),
    ];
    for (text, reason) in cases {
        let error = assemble(text, Syntax::Att).expect_err(text).to_string();
        assert!(error.contains(reason), "{text}: {error}");
    }
    let nested = format!(".byte {}1", "(".repeat(100_000));
    assert!(assemble(&nested, Syntax::Att).is_err_and(|error| error.to_string().contains("too deeply")));
    for endless in [".macro m x; m \\x\\x; .endm; m a", ".rept 1 << 62; .endr", "1: .zero 2f - 1b + 1; 2:"] {
        assert_eq!(assemble(endless, Syntax::Att).expect_err(endless).kind(), ErrorKind::Limit);
    }
}

#[test]
fn no_sequence_of_words_panics() {
    const SEED: u64 = 1;
    const WORDS: &str = "mov movabs lea push call jmp jne enter shl fadd vgatherdps xlat movs rep in .byte .quad .ascii .set \
        .zero .fill .p2align .section .comm .size .symver .rept .endr .irp .macro .endm .if .else .endif .cfi_startproc \
        .cfi_offset .cfi_endproc .intel_syntax .bss %eax %rax %rip %ax %xmm1 %st %fs rax xmm2 ptr byte a a: 1: 1b 1f . 0 1 \
        -1 8 0x8000000000000000 , , , , ( ) [ ] $ * + - / << : ; ; ; = @ @PLT \" ' \\ { } é";
    fn assembles_or_refuses(picks: Vec<u8>, intel: bool) -> bool {
        let words: Vec<&str> = WORDS.split_whitespace().collect();
        let text = picks.iter().map(|&pick| words[usize::from(pick) % words.len()]).collect::<Vec<_>>().join(" ");
        let outcome = assemble(&text, if intel { Syntax::Intel } else { Syntax::Att });
        !outcome.is_err_and(|error| error.kind() == ErrorKind::Internal)
    }
    println!("seed {SEED}");
    let mut checker = quickcheck::QuickCheck::new()
        .rng(quickcheck::Gen::from_size_and_seed(40, SEED))
        .tests(20_000)
        .max_tests(20_000);
    checker.quickcheck(assembles_or_refuses as fn(Vec<u8>, bool) -> bool);
}

#[test]
fn no_mixture_of_operands_panics() {
    let operands = "%al %ah %r8w %eax %rsp %xmm9 %ymm1 %st(7) %fs $1 $-129 $a a 1f (%rax) (%eax,%rax) (%ax) a(%rip,%rax) \
        (,%rsp,2) (%xmm1) (%rax,%ymm2,4) (%eip) *%rax 1<<40(%rax) %gs:a@TPOFF";
    let operands: Vec<&str> = operands.split_whitespace().chain([""]).collect();
    let mut assembled = 0;
    for name in [
        "mov",
        "movabs",
        "lea",
        "xchg",
        "call",
        "loop",
        "enter",
        "imul",
        "fsub",
        "movs",
        "out",
        "extrq",
        "vgatherdps %ymm3,",
    ] {
        for (first, second) in operands.iter().flat_map(|first| operands.iter().map(move |second| (first, second))) {
            let comma = if second.is_empty() { "" } else { "," };
            if let Ok(fragment) = assemble(&format!("{name} {first}{comma}{second}; 1:"), Syntax::Att) {
                let bytes = &fragment.pieces[Piece::FIRST].bytes;
                assert!(!decode(bytes).is_invalid() && decode(bytes).len() == bytes.len(), "{name} {first}, {second}");
                assembled += 1;
            }
        }
    }
    assert!(assembled > 300, "only {assembled} were assembled");
}
