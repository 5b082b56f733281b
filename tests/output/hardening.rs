//! Protections and function entries, in programs that are linked and run.

use chainsel::{Jit, OptLevel, Options};

use super::{Folder, parse};

const LEVELS: [OptLevel; 2] = [OptLevel::None, OptLevel::Speed];
const TRIPLE: &str = "target triple = \"x86_64-unknown-linux-gnu\"\n";

/// Module flags, each as a name and a typed value.
fn flags(flags: &[(&str, &str)]) -> String {
    let numbers: Vec<String> = (0..flags.len()).map(|number| format!("!{number}")).collect();
    let node =
        |(number, (name, value)): (&String, &(&str, &str))| format!("{number} = !{{i32 1, !\"{name}\", {value}}}\n");
    format!(
        "!llvm.module.flags = !{{{}}}\n{}",
        numbers.join(", "),
        numbers.iter().zip(flags).map(node).collect::<String>()
    )
}

const CONTROL_FLOW: [(&str, &str); 2] = [("cf-protection-branch", "i32 1"), ("cf-protection-return", "i32 1")];

/// The output of the program with its driver, which must be the same from an object, from assembly, and from IR that
/// was printed and read back.
fn output(text: &str, driver: &str, options: &Options) -> String {
    let folder = Folder::new();
    folder.write("driver.c", driver);
    folder.run("cc", &["-c", "-O1", "driver.c"]);
    folder.compile("direct.o", text, options);
    folder.compile("direct.s", text, options);
    folder.compile("printed.o", &parse(text).emit_llvm(options, Some("module")).unwrap().contents, options);
    let [direct, others @ ..] =
        ["direct.o", "direct.s", "printed.o"].map(|file| folder.link_and_run(&["driver.o", file, "-Wl,-z,now"]));
    assert_eq!(others, [direct.clone(), direct.clone()]);
    direct
}

#[test]
fn the_stack_unwinds_from_every_instruction() {
    let variants: [(&str, &str, &[_]); 8] = [
        ("", "", &[]),
        ("", "\"frame-pointer\"=\"all\"", &CONTROL_FLOW),
        ("+retpoline,+harden-sls-ret", "", &[]),
        ("+retpoline,+retpoline-external-thunk", "fn_ret_thunk_extern", &[("indirect_branch_cs_prefix", "i32 1")]),
        ("+lvi-cfi,+lvi-load-hardening,+harden-sls-ijmp", "", &[]),
        ("+lvi-cfi", "fn_ret_thunk_extern \"frame-pointer\"=\"all\"", &[]),
        ("+seses", "", &CONTROL_FLOW),
        ("", "\"zero-call-used-regs\"=\"all\" \"patchable-function-entry\"=\"5\"", &[]),
    ];
    for (features, attributes, module_flags) in variants {
        let text = format!(
            "{}attributes #0 = {{ uwtable {attributes} }}\n{}",
            include_str!("stepped.ll"),
            flags(module_flags)
        );
        for level in LEVELS {
            let options = Options::new().level(level).features(features);
            let output = output(&text, include_str!("stepped.c"), &options);
            assert_eq!(output, "11194 7, stepped: 1, lost at: 0\n", "{features} {attributes} {level:?}");
        }
    }
}

#[test]
fn the_note_says_which_protections_the_object_is_ready_for() {
    for (asked, expected) in
        [(&CONTROL_FLOW[..1], "IBT\n"), (&CONTROL_FLOW[1..], "SHSTK\n"), (&CONTROL_FLOW[..], "IBT, SHSTK\n")]
    {
        let folder = Folder::new();
        let text = format!("{TRIPLE}define void @f() {{\nret void\n}}\n{}", flags(asked));
        folder.compile("direct.o", &text, &Options::new());
        folder.compile("text.s", &text, &Options::new());
        folder.run("cc", &["-shared", "-nostdlib", "direct.o", "text.s", "-Wl,-z,muldefs", "-o", "both.so"]);
        let notes = folder.run("readelf", &["-n", "both.so"]);
        assert!(notes.contains(&format!("x86 feature: {expected}")), "{notes}");
    }
}

#[test]
fn the_canary_is_where_the_module_says() {
    let function = "declare void @change(ptr)
        define void @protected() sspreq {\n%a = alloca [8 x i8]\ncall void @change(ptr %a)\nret void\n}\n";
    let driver = |canary: &str| {
        format!(
            r#"#include <asm/prctl.h>
            #include <stdio.h>
            #include <stdlib.h>
            #include <sys/syscall.h>
            #include <unistd.h>
            long __stack_chk_guard, segment[16], named[4];
            int changes;
            void protected(void);
            void change(char *array) {{ {canary} += changes; }}
            void __stack_chk_fail(void) {{ printf("failed with %d\n", changes); exit(0); }}
            int main(void) {{
                syscall(SYS_arch_prctl, ARCH_SET_GS, &{canary} == named + 1 ? (long *)8 : segment + 8);
                for (; changes < 2; changes++) protected();
            }}"#
        )
    };
    let in_gs = ("stack-protector-guard-reg", "!\"gs\"");
    let homes: [(&[_], &str); 4] = [
        (&[("stack-protector-guard", "!\"global\"")], "__stack_chk_guard"),
        (&[in_gs], "segment[13]"),
        (&[in_gs, ("stack-protector-guard", "!\"tls\""), ("stack-protector-guard-offset", "i32 -16")], "segment[6]"),
        (&[in_gs, ("stack-protector-guard-symbol", "!\"named\"")], "named[1]"),
    ];
    for (home, canary) in homes {
        for level in LEVELS {
            let text = format!("{TRIPLE}{function}{}", flags(home));
            assert_eq!(output(&text, &driver(canary), &Options::new().level(level)), "failed with 1\n", "{home:?}");
        }
    }
    let elsewhere = format!("{TRIPLE}{function}{}", flags(&[("stack-protector-guard", "!\"sysreg\"")]));
    assert!(parse(&elsewhere).emit_object(&Options::new()).unwrap_err().to_string().contains("`sysreg`"));
}

#[test]
fn printed_ir_keeps_the_order_of_a_protected_frame() {
    let text = format!("{TRIPLE}{}", include_str!("../files/hardening/protector.ll"));
    assert_eq!(output(&text, include_str!("../files/hardening/protector.c"), &Options::new()), "");
}

#[test]
fn entries_have_their_data_and_patch_sites() {
    let text = r#"
        @target = internal global i32 77
        define internal i32 @named_by_data() { ret i32 9 }
        define i32 @prefixed() prefix <{ i32, i32 }> <{ i32 5, i32 trunc (i64 sub (i64 ptrtoint (ptr @target to i64),
                i64 ptrtoint (ptr @prefixed to i64)) to i32) }> {
            ret i32 1
        }
        define i32 @with_prologue() prologue <{ i8, i8, i32 }> <{ i8 235, i8 4, i32 trunc (i64 sub (
                i64 ptrtoint (ptr @named_by_data to i64), i64 ptrtoint (ptr @with_prologue to i64)) to i32) }> {
            ret i32 2
        }
        define i32 @typed() "patchable-function-prefix"="3" "patchable-function-entry"="2" prefix i8 -2 !func_sanitize !9 {
            ret i32 3
        }
        define i32 @patchable() "patchable-function-entry"="5" { ret i32 4 }
        define i32 @traced(i32 %x) "fentry-call"="true" { ret i32 %x }
        define i32 @redirected() nocf_check "patchable-function"="prologue-short-redirect" { ret i32 6 }
        !9 = !{i32 -1056584962, i32 1234}
    "#;
    let driver = r#"
        #include <stdio.h>
        #include <string.h>
        int prefixed(void), with_prologue(void), typed(void), patchable(void), traced(int), redirected(void);
        extern char *__start___patchable_function_entries[], *__stop___patchable_function_entries[];
        char *traced_from;
        __asm__(".text; .globl __fentry__; __fentry__: mov (%rsp), %r11; mov %r11, traced_from(%rip); ret");
        static int word(void *function, int offset) { int w; memcpy(&w, (char *)function + offset, 4); return w; }
        int main(void) {
            char **sites = __start___patchable_function_entries;
            printf("%d %d %d %d %d %d\n", prefixed(), with_prologue(), typed(), patchable(), traced(5), redirected());
            printf("%d %d\n", word(prefixed, -8), word(prefixed, word(prefixed, -4)));
            printf("%d\n", ((int (*)(void))((char *)with_prologue + word(with_prologue, 2)))());
            printf("%x %x %d\n", word(typed, -12), word(typed, -8), word(typed, -4));
            printf("%td: %td %td\n", __stop___patchable_function_entries - sites, sites[0] - (char *)typed, sites[1] - (char *)patchable);
            printf("%x %td %hx\n", word(patchable, 4), traced_from - (char *)traced, word(redirected, 0));
        }
    "#;
    for level in LEVELS {
        let output = output(&format!("{TRIPLE}{text}{}", flags(&CONTROL_FLOW)), driver, &Options::new().level(level));
        assert_eq!(output, "1 2 3 4 5 6\n5 77\n9\n909090fe c105cafe 1234\n2: -11 4\n441f0f 9 9066\n");
    }
}

#[test]
fn the_jit_has_prefix_data_only_where_an_address_leads_to_it() {
    let text = |linkage: &str| {
        format!(
            "define {linkage} void @f() prefix i32 42 {{\nret void\n}}
            define i32 @read() {{\n%p = getelementptr i8, ptr @f, i64 -4\n%r = load i32, ptr %p\nret i32 %r\n}}"
        )
    };
    let jit = Jit::new(&Options::new()).unwrap();
    assert!(jit.add(parse(&text(""))).unwrap_err().to_string().contains("only a local function"));
    jit.add(parse(&text("internal"))).unwrap();
    let read: unsafe extern "C" fn() -> i32 = jit.function("read").unwrap();
    // SAFETY: the function has this signature.
    assert_eq!(unsafe { read() }, 42);
}

#[test]
fn assembly_describes_signal_frames() {
    let text = format!(
        "{TRIPLE}module asm \"f: .cfi_startproc; .cfi_signal_frame; .cfi_return_column 0; nop; .cfi_val_offset %rsp, -16\"
        module asm \"ret; .cfi_endproc; g: .cfi_startproc; ret; .cfi_endproc\""
    );
    let folder = Folder::new();
    folder.compile("direct.o", &text, &Options::new());
    folder.compile("text.s", &text, &Options::new());
    folder.run("cc", &["-c", "text.s"]);
    for object in ["direct.o", "text.o"] {
        let table = folder.run("readelf", &["--debug-dump=frames", object]);
        let table = table.split_whitespace().collect::<Vec<_>>().join(" ");
        for part in ["\"zRS\"", "\"zR\"", "column: 0 ", "column: 16 ", "DW_CFA_val_offset: r7 (rsp) is cfa-16"] {
            assert_eq!(table.matches(part).count(), 1, "{part} in {table}");
        }
    }
}
