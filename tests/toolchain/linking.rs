//! Several modules into one.

use chainsel::{Linker, Module};

use crate::Folder;

fn linker(inputs: &[&str]) -> Linker {
    let mut linker = Linker::new();
    (1..).zip(inputs).for_each(|(number, text)| linker.add(format!("input {number}"), Module::parse(text).unwrap()));
    linker
}

fn text(module: chainsel::Result<Module>) -> String {
    let text = module.unwrap().to_string();
    Module::parse(&text).unwrap_or_else(|error| panic!("{error} in\n{text}"));
    text
}

/// What `main` returns when the command links the inputs and `cc` the object.
#[track_caller]
fn result(inputs: &[&str]) -> String {
    let names: Vec<_> = (0..inputs.len()).map(|number| format!("{number}.ll")).collect();
    let folder = Folder::with(&names.iter().map(String::as_str).zip(inputs.iter().copied()).collect::<Vec<_>>());
    let [whole, least] = ["-O0", "--export main"].map(|options| {
        folder.run(&format!("chainsel --verify {options} {} -o all.o; cc all.o; ./a.out || echo $?", names.join(" ")))
    });
    assert_eq!(whole, least);
    whole.trim().to_owned()
}

const CALLS_F: &str = "declare i32 @f()\ndefine i32 @main() {\n%r = call i32 @f()\nret i32 %r\n}";

fn f(linkage: &str, number: u32) -> String {
    format!("define {linkage} i32 @f() {{\nret i32 {number}\n}}\n")
}

#[test]
fn the_stronger_definition_wins_or_else_the_first() {
    let ranks = ["available_externally", "linkonce", "weak", ""];
    for (rank, weaker) in ranks.iter().enumerate() {
        for stronger in &ranks[rank + 1..] {
            for inputs in [[f(weaker, 1), f(stronger, 2)], [f(stronger, 2), f(weaker, 1)]] {
                let text = text(linker(&[CALLS_F, &inputs[0], &inputs[1]]).finish());
                assert!(text.contains("ret i32 2") && !text.contains("ret i32 1"), "{text}");
            }
        }
    }
    assert_eq!(result(&[&f("weak", 1), CALLS_F, &f("weak_odr", 2), &f("internal", 3)]), "1");
}

#[test]
fn declarations_and_common_variables_merge() {
    let first =
        "@c = common global i32 0, align 32\n@w = extern_weak global i8\n@v = extern_weak global i8\n@h = global i8 1";
    let second =
        "@c = common global [9 x i8] zeroinitializer, align 1\n@w = external global i8\n@h = external hidden global i8";
    let text = text(linker(&[first, second]).finish());
    let line = |name: &str| text.lines().find(|line| line.starts_with(name)).unwrap();
    assert!(line("@c").contains("[9 x i8]") && line("@c").contains("align 32"), "{text}");
    assert!(
        line("@w").contains("external") && line("@v").contains("extern_weak") && line("@h").contains("hidden"),
        "{text}"
    );
}

#[test]
fn local_symbols_of_one_name_stay_apart() {
    let with = |name: &str, number: u32, rest: &str| {
        format!(
            "@own = internal global i32 {number}\ndefine i32 @{name}() {{\n%own = load volatile i32, ptr @own\n{rest}\n}}"
        )
    };
    let main = with("main", 1, "%f = call i32 @f()\n%sum = add i32 %own, %f\nret i32 %sum") + "declare i32 @f()";
    assert_eq!(
        result(&[&main, &with("f", 20, "ret i32 %own"), "@own = global i32 100\n@own.1 = global i32 100"]),
        "21"
    );
}

#[test]
fn an_alias_and_a_label_keep_the_definition_that_lost() {
    let first = "@old = alias i32 (), ptr @f
        @target = internal global ptr blockaddress(@f, %end)
        define weak i32 @f() {
          %to = load volatile ptr, ptr @target
          indirectbr ptr %to, [label %end]
        end:
          ret i32 1
        }
        define i32 @main() {
          %old = call i32 @old()
          %new = call i32 @f()
          %sum = add i32 %old, %new
          ret i32 %sum
        }";
    assert_eq!(result(&[first, &f("", 20)]), "21");
}

#[test]
fn a_comdat_is_taken_whole_with_its_constructor() {
    let with = |step: u32| {
        format!(
            "$count = comdat any
            @count = linkonce_odr global i32 0, comdat
            @llvm.global_ctors = appending global [1 x {{ i32, ptr, ptr }}] [{{ i32, ptr, ptr }} {{ i32 65535, ptr @start, ptr @count }}]
            define internal void @start() comdat($count) {{
              %old = atomicrmw add ptr @count, i32 {step} monotonic
              ret void
            }}"
        )
    };
    let main = "@count = external global i32\ndefine i32 @main() {\n%r = load i32, ptr @count\nret i32 %r\n}";
    assert_eq!(result(&[main, &with(3), &with(40)]), "3");
}

#[test]
fn what_assembly_names_keeps_its_name_and_its_place() {
    let first = "@own = internal global i32 1\n@llvm.used = appending global [1 x ptr] [ptr @own]";
    let second = "@own = internal global i32 7
        define i32 @f() {
          %r = call i32 asm \"movl own(%rip), $0\", \"=r\"()
          ret i32 %r
        }";
    assert_eq!(result(&[first, CALLS_F, second]), "7");
}

/// Each input numbers its nodes in its own way.
#[test]
fn type_based_tags_of_two_inputs_share_a_tree() {
    let first = "declare void @set(ptr)
        define i32 @f(ptr %a, ptr %b) {
          store i32 1, ptr %a, !tbaa !2
          call void @set(ptr %b)
          %r = load i32, ptr %a, !tbaa !2
          ret i32 %r
        }
        !0 = !{!\"root\"}\n!1 = !{!\"int\", !0, i64 0}\n!2 = !{!1, !1, i64 0}";
    let set = |ty: &str| {
        format!(
            "define void @set(ptr %p) {{\nstore i32 2, ptr %p, !tbaa !0\nret void\n}}
            !2 = !{{!\"root\"}}\n!1 = !{{!\"{ty}\", !2, i64 0}}\n!0 = !{{!1, !1, i64 0}}"
        )
    };
    for (ty, loads) in [("int", true), ("float", false)] {
        let module = linker(&[first, &set(ty)]).finish_exporting(|name| name == b"f").unwrap();
        let text = module.emit_llvm(&chainsel::Options::new(), None).unwrap().contents;
        assert_eq!(text.contains("load"), loads, "{text}");
    }
}

#[test]
fn only_what_is_exported_or_used_keeps_things_alive() {
    let rest = "@llvm.used = appending global [1 x ptr] [ptr @kept]
        @kept = global ptr @behind
        @behind = global i8 1
        @placed = global i8 1, section \"list\"
        @cycle = global ptr @dead
        declare void @missing()
        define void @dead() {\nstore ptr @missing, ptr @cycle\nret void\n}";
    let text = text(linker(&[CALLS_F, &f("", 1), rest]).finish_exporting(|name| name == b"main"));
    for part in
        ["define i32 @main", "define internal i32 @f", "@kept = global", "@behind = internal", "@placed = internal"]
    {
        assert!(text.contains(part), "no `{part}` in\n{text}");
    }
    assert!(["@cycle", "@dead", "@missing"].iter().all(|name| !text.contains(name)), "{text}");
}

#[test]
fn a_protection_is_claimed_only_if_every_input_has_it() {
    let protected = "!llvm.module.flags = !{!0}\n!0 = !{i32 8, !\"cf-protection-branch\", i32 1}";
    for (other, is_claimed) in [(protected, true), ("", false)] {
        let module = linker(&[protected, other]).finish().unwrap();
        assert_eq!(module.to_string().contains("!llvm.module.flags = !{!0}"), is_claimed);
        let assembly = module.emit_assembly(&chainsel::Options::new().triple("x86_64-linux-gnu")).unwrap().contents;
        assert_eq!(assembly.contains(".note.gnu.property"), is_claimed);
    }
}

#[test]
fn conflicts_name_both_inputs() {
    let guard = |offset| {
        format!("!llvm.module.flags = !{{!0}}\n!0 = !{{i32 1, !\"stack-protector-guard-offset\", i32 {offset}}}")
    };
    let in_assembly = "@x = internal global i8 0\nmodule asm \".long x - .\"";
    let cases = [
        (&*f("", 1), &*f("", 2), "`f` is defined in both input 1 and input 2"),
        ("@x = thread_local global i8 0", "@x = external global i8", "`x` is thread-local in only one of input 1 and"),
        ("target triple = \"bpfel\"", "target triple = \"x86_64-linux-gnu\"", "input 1 is for `bpfel`, but input 2"),
        ("target datalayout = \"e\"", "target datalayout = \"E\"", "input 2 is big-endian, but input 1 is not"),
        (&guard(8), &guard(16), "`8` in input 1, but `16` in input 2"),
        (in_assembly, in_assembly, "input 1 and input 2 each have their own `x`"),
    ];
    for (first, second, message) in cases {
        let error = linker(&[first, second]).finish().unwrap_err();
        assert!(error.message().contains(message), "{error}");
    }
}

#[test]
fn members_of_archives_are_linked_as_they_are_needed() {
    let folder = Folder::with(&[
        ("main.ll", CALLS_F),
        ("f.ll", "declare i32 @g()\ndefine i32 @f() {\n%r = call i32 @g()\nret i32 %r\n}"),
        ("g.ll", "module asm \".globl g; g: movl $5, %eax; ret\""),
        ("spare.ll", "define i32 @main() {\nret i32 1\n}"),
    ]);
    folder.run("ar rcS library.a spare.ll g.ll f.ll; ar rcST thin.a spare.ll g.ll f.ll");
    for archive in ["library.a", "thin.a"] {
        assert_eq!(folder.run(&format!("chainsel {archive} main.ll -o all.o; cc all.o; ./a.out || echo $?")), "5\n");
    }
    assert_eq!(folder.run("chainsel library.a; nm -j library.o"), "f\ng\nmain\n");
    assert_eq!(
        folder.run("printf 'f\\r\\n' > list; chainsel library.a --export-symbols list; nm -j library.o"),
        "f\ng\n"
    );
    folder.fails("chainsel main.ll f.ll", "several inputs need -o");
    folder.fails("chainsel main.ll library.o -o all.o", "library.o: error: this is machine code");
    folder.fails("head -c 90 library.a > short.a; chainsel short.a", "short.a: error: the archive is damaged");
}

#[test]
fn machine_code_is_never_left_out_in_silence() {
    let folder = Folder::with(&[
        ("main.ll", CALLS_F),
        ("nameless.s", "start: ret\n.section .init_array, \"aw\"\n.quad start\n"),
        ("marked.s", ".globl f\nf: ret\n.section .llvmbc\n"),
    ]);
    for name in ["nameless", "marked"] {
        folder.fails(&format!("cc -c {name}.s; chainsel main.ll {name}.o -o all.o"), "this is machine code");
    }
}

#[test]
fn a_mnemonic_names_no_symbol() {
    let unit = |name: &str| {
        let body = "call void asm sideeffect \"lock; incl (%rsp)\", \"\"()\nret ptr @lock";
        format!("@lock = internal global i32 0\ndefine ptr @{name}() {{\n{body}\n}}")
    };
    let folder = Folder::with(&[("f.ll", unit("f").as_str()), ("g.ll", unit("g").as_str())]);
    assert_eq!(folder.run("chainsel f.ll g.ll -o all.o; nm -j all.o"), "f\ng\nlock\nlock.1\n");
}

#[test]
fn an_error_after_linking_points_into_its_own_input() {
    let second = "\ndefine i32 @f() {\n  %r = call i32 @llvm.nothing.known()\n  ret i32 %r\n}";
    let folder = Folder::with(&[("a.ll", CALLS_F), ("b.ll", second)]);
    folder.fails("chainsel a.ll b.ll -o all.o", "b.ll:3:3: error: ");
}
