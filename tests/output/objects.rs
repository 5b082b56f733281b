//! Objects and assembly text, through the system's assembler and linker.

use chainsel::{ErrorKind, OptLevel, Options, RelocationModel};
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSymbol};

use crate::{Folder, parse};

const PROGRAM: &str = include_str!("program.ll");
const EXPECTED: &str = "-2 -1 0 0 2 3 4 4 5 6 7 8 9 10 11 12 99 ";

#[test]
fn a_program_behaves_the_same_however_it_is_built() {
    let apart = Options::new().function_sections(true).data_sections(true);
    let builds: [(Options, &[&str]); 4] = [
        (Options::new(), &[]),
        (Options::new().level(OptLevel::None), &[]),
        (Options::new().relocation_model(RelocationModel::Static), &["-no-pie"]),
        (apart, &["-Wl,--gc-sections"]),
    ];
    let folder = Folder::new();
    for (options, flags) in &builds {
        for file in ["program.o", "program.s"] {
            folder.compile(file, PROGRAM, options);
            assert_eq!(folder.link_and_run(&[&[file], *flags].concat()), EXPECTED, "{file} with {options:?}");
        }
    }
}

#[test]
fn a_program_runs_from_a_shared_library() {
    let folder = Folder::new();
    folder.compile("program.o", PROGRAM, &Options::new());
    folder.run("cc", &["-shared", "-Wl,-z,text", "program.o", "-o", "libprogram.so"]);
    assert_eq!(folder.link_and_run(&["-L.", "-lprogram"]), EXPECTED);
}

#[test]
fn a_program_runs_in_the_jit() {
    let folder = Folder::new();
    folder.write("program.ll", PROGRAM);
    assert_eq!(folder.run(env!("CARGO_BIN_EXE_chainsel"), &["run", "program.ll"]), EXPECTED);
}

/// The linker drops one copy of the function with its exception table, and the other still runs its cleanup.
#[test]
fn a_comdat_function_unwinds_after_its_twin_is_dropped() {
    let twin = r#"
        $guarded = comdat any
        declare void @pthread_exit(ptr)
        declare i32 @putchar(i32)
        declare i32 @__gcc_personality_v0(...)
        define linkonce_odr ptr @guarded(ptr %result) noinline comdat personality ptr @__gcc_personality_v0 {
          call i32 @putchar(i32 97)
          invoke void @pthread_exit(ptr %result) to label %returned unwind label %cleanup
        returned:
          ret ptr null
        cleanup:
          %exception = landingpad { ptr, i32 } cleanup
          call i32 @putchar(i32 98)
          resume { ptr, i32 } %exception
        }
        @keep = weak global ptr @guarded"#;
    let folder = Folder::new();
    folder.write(
        "main.c",
        "#include <pthread.h>\nvoid *guarded(void *);\n\
         int main(void) { pthread_t t; pthread_create(&t, 0, guarded, 0); return pthread_join(t, 0); }",
    );
    for files in [["first.o", "second.s"], ["first.s", "second.o"]] {
        files.iter().for_each(|file| folder.compile(file, twin, &Options::new()));
        assert_eq!(folder.link_and_run(&["main.c", files[0], files[1]]), "ab");
    }
}

#[test]
fn definitions_go_to_the_sections_that_linkers_expect() {
    let text = r#"
        @huge = global [1099511627776 x i8] zeroinitializer
        @text = internal unnamed_addr constant [3 x i8] c"hi\00"
        @number = internal unnamed_addr constant i64 5
        @distinct = constant i64 5
        @addresses = constant [2 x ptr] [ptr @text, ptr @number]
        @own = thread_local global i8 0
        define void @rare() cold { ret void }"#;
    let bytes = parse(text).emit_object(&Options::new()).unwrap().contents;
    let file = ElfFile64::<Endianness>::parse(&*bytes).unwrap();
    let section_of = |name| file.section_by_index(file.symbol_by_name(name).unwrap().section_index().unwrap()).unwrap();
    let expected = [
        ("huge", ".bss"),
        ("text", ".rodata.str1.1"),
        ("number", ".rodata.cst8"),
        ("distinct", ".rodata"),
        ("addresses", ".data.rel.ro"),
        ("own", ".tbss"),
        ("rare", ".text.unlikely"),
    ];
    for (symbol, section) in expected {
        assert_eq!(section_of(symbol).name(), Ok(section));
    }
    assert_eq!(section_of("huge").size(), 1 << 40);
    assert!(file.section_by_name(".note.GNU-stack").is_some());
}

#[test]
fn an_object_can_have_more_sections_than_sixteen_bits_count() {
    let text: String = (0..66_000).map(|number| format!("@v{number} = global i32 {}\n", number + 1)).collect();
    let bytes = parse(&text).emit_object(&Options::new().data_sections(true)).unwrap().contents;
    let file = ElfFile64::<Endianness>::parse(&*bytes).unwrap();
    let section = file.section_by_index(file.symbol_by_name("v65999").unwrap().section_index().unwrap()).unwrap();
    assert_eq!((section.name(), section.data()), (Ok(".data.v65999"), Ok(&66_000u32.to_le_bytes()[..])));
}

#[test]
fn a_name_cannot_add_to_the_assembly() {
    let error = parse(r#"@"a\0A.byte 1" = global i8 1"#).emit_assembly(&Options::new()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    let private = r#"@"a\0A.error" = private global i8 1, section "s\22\0A.error"
                     @user = global ptr @"a\0A.error""#;
    let folder = Folder::new();
    folder.compile("private.s", private, &Options::new());
    folder.run("cc", &["-c", "private.s"]);
}

#[test]
fn what_cannot_be_written_is_refused() {
    let in_function = |call: &str| format!("define void @f(i32 %a) {{\n {call}\n ret void\n}}");
    let cases = [
        (r#"@a = global i8 1, section ".bss.a""#.to_owned(), "only zeros"),
        ("@a = global { i8, [4294967296 x i8] } { i8 1, [4294967296 x i8] zeroinitializer }".to_owned(), "larger than"),
        (format!("module asm \"f:\"\n{}", in_function("")), "already defined"),
        (in_function(r#"call void asm sideeffect "frob", ""()"#), "unknown instruction"),
        (in_function(r#"call void asm sideeffect "int $0", "i"(i32 %a)"#), "not a constant"),
        (in_function(r#"call void asm sideeffect "inc $1", "r"(i32 %a)"#), "no operand"),
        (in_function(r#"call void asm sideeffect "", "{ax},{ax}"(i32 %a, i32 1)"#), "more registers"),
        (in_function(r#"call void asm sideeffect "", "y"(i32 %a)"#), "constraint `y`"),
    ];
    for (text, reason) in cases {
        let error = parse(&text).emit_object(&Options::new()).expect_err(&text).to_string();
        assert!(error.contains(reason), "{text}: {error}");
    }
}

const INTERPOSITION: &str = "!llvm.module.flags = !{!0}\n!0 = !{i32 1, !\"SemanticInterposition\", i32 1}\n";

/// The executable has its own `answer` and `base`. A library that is bound to its own prints 11, and else 22.
#[test]
fn a_shared_library_binds_its_names_as_the_module_says() {
    let library = |keyword: &str| {
        format!(
            "@base = {keyword} constant i32 10
            @alias = {keyword} alias i32, ptr @base
            define {keyword} i32 @answer() {{ ret i32 1 }}
            define ptr @addresses(i1 %which) {{
              %address = select i1 %which, ptr @answer, ptr @alias
              ret ptr %address
            }}
            define i32 @ask() {{
              %answer = call i32 @answer()
              %base = load i32, ptr @base
              %sum = add i32 %answer, %base
              ret i32 %sum
            }}
            {INTERPOSITION}"
        )
    };
    let folder = Folder::new();
    folder.write(
        "main.c",
        "#include <stdio.h>\nconst int base = 20; int answer(void) { return 2; } int ask(void);\n\
         int main(void) { printf(\"%d\", ask()); }",
    );
    for (keyword, expected) in [("dso_local", "11"), ("", "22")] {
        for file in ["library.o", "library.s"] {
            folder.compile(file, &library(keyword), &Options::new());
            folder.run("cc", &["-shared", "-Wl,-z,text", file, "-o", "libasked.so"]);
            assert_eq!(folder.link_and_run(&["main.c", "-L.", "-lasked"]), expected, "`{keyword}` in {file}");
        }
    }
}

#[test]
fn the_linker_keeps_what_is_used_or_associated_with_something_kept() {
    let text = r#"
        @retained = internal global i32 1
        @only_compiled = internal global i32 2
        @live = global i32 0
        @dead = global i32 4
        @about_live = internal global ptr @live, section "about", !associated !0
        @about_dead = internal global ptr @dead, section "about", !associated !1
        @left_out = constant i32 5, section "payload", !exclude !2
        @llvm.used = appending global [1 x ptr] [ptr @retained]
        @llvm.compiler.used = appending global [3 x ptr] [ptr @only_compiled, ptr @about_live, ptr @about_dead]
        define i32 @main() {
          %status = load volatile i32, ptr @live
          ret i32 %status
        }
        !0 = !{ptr @live}
        !1 = !{ptr @dead}
        !2 = !{}"#;
    let folder = Folder::new();
    for (file, text) in [("a.o", text), ("a.s", text), ("printed.o", &parse(text).to_string())] {
        folder.compile(file, text, &Options::new().data_sections(true));
        folder.link_and_run(&[file, "-Wl,--gc-sections"]);
        let bytes = std::fs::read(folder.path("program")).unwrap();
        let program = ElfFile64::<Endianness>::parse(&*bytes).unwrap();
        let names = ["retained", "only_compiled", "live", "dead", "about_live", "about_dead"];
        let kept: Vec<_> = names.into_iter().filter(|name| program.symbol_by_name(name).is_some()).collect();
        assert_eq!(kept, ["retained", "live", "about_live"], "{file}");
        assert!(program.section_by_name("payload").is_none(), "{file}");
    }
}

#[test]
fn a_pragma_chooses_the_section_by_the_kind_of_variable() {
    let text = r#"
        @zeros = global i32 0 #0
        @data = global i32 1, align 4 #0
        @fixed = constant i32 2 #0
        @relocated = constant ptr @data #0
        @named = global i32 3, section "own" #0
        @thread = thread_local global i32 4 #0
        attributes #0 = { "bss-section"="b" "data-section"="d" "rodata-section"="r" "relro-section"="p" }
        !llvm.dependent-libraries = !{!0, !1}
        !0 = !{!"m"}
        !1 = !{!"pthread"}"#;
    for text in [text, &parse(text).to_string()] {
        let bytes = parse(text).emit_object(&Options::new()).unwrap().contents;
        let object = ElfFile64::<Endianness>::parse(&*bytes).unwrap();
        let sections = ["zeros", "data", "fixed", "relocated", "named", "thread"].map(|name| {
            let index = object.symbol_by_name(name).unwrap().section_index().unwrap();
            object.section_by_index(index).unwrap().name().unwrap()
        });
        assert_eq!(sections, ["b", "d", "r", "p", "own", ".tdata"]);
        assert_eq!(object.section_by_name("b").unwrap().kind(), object::SectionKind::UninitializedData);
        assert_eq!(object.section_by_name(".deplibs").unwrap().data().unwrap(), b"m\0pthread\0");
    }
}

#[test]
#[cfg(feature = "aarch64")]
fn each_section_of_aarch64_code_has_a_mapping_symbol() {
    let text = "@data = global i8 1\ndefine void @a() { ret void }\ndefine void @b() { ret void }";
    let options = Options::new().triple("aarch64-linux-gnu").function_sections(true);
    let bytes = parse(text).emit_object(&options).unwrap().contents;
    let file = ElfFile64::<Endianness>::parse(&*bytes).unwrap();
    let marks = file.symbols().filter(|symbol| symbol.name() == Ok("$x") && symbol.is_local() && symbol.address() == 0);
    let sections = marks.map(|mark| file.section_by_index(mark.section_index().unwrap()).unwrap());
    assert_eq!(sections.map(|section| section.name().unwrap()).collect::<Vec<_>>(), [".text.a", ".text.b"]);
}
