//! What the reader takes, what it refuses, and what it says then.

use chainsel::{ErrorKind, Module, Options};

pub const SAMPLE: &str = include_str!("sample.ll");

fn printed(text: &str) -> String {
    Module::parse(text).unwrap().to_string()
}

fn object(text: &str) -> Vec<u8> {
    Module::parse(text).unwrap().emit_object(&Options::new()).unwrap().contents
}

#[test]
fn printed_text_reads_back_and_runs() {
    let (once, folder) = (printed(SAMPLE), tempfile::tempdir().unwrap());
    for text in [SAMPLE, &once, &printed(&once)] {
        std::fs::write(folder.path().join("sample.o"), object(text)).unwrap();
        assert_eq!(crate::link_and_run(folder.path(), &["sample.o"]), Err("exit status: 42: ".to_owned()));
    }
    assert!(once.contains("alloca [12 x i8], align 4 ; copy"), "{once}");
    assert!(once.contains("!\"branch_weights\", i32 4, i32 20, i32 0"), "{once}");
}

#[test]
fn line_ends_and_blanks_change_nothing() {
    let with_comments = SAMPLE.replace('\n', " ; } \" {\n");
    for variant in [
        SAMPLE.replace('\n', "\r\n"),
        SAMPLE.replace('\n', "\r"),
        format!("\u{feff}{SAMPLE}"),
        SAMPLE.replace("  ", "\t"),
        with_comments,
    ] {
        assert_eq!(printed(&variant), printed(SAMPLE));
    }
}

#[test]
fn the_usual_spacing_reads_as_any_other_does() {
    let text = "define i64 @f(ptr noundef %0, i1 %1) {
  %3 = getelementptr inbounds nuw i8, ptr %0, i64 -8
  %4 = load i64, ptr %3, align 4, !tbaa !0
  %x = tail call noundef i64 @f(ptr noundef nonnull %3, i1 %1)
  store i8 addrspace(1)* null, i64 * %0, align 16
  br i1 %1, label %5, label %5
5:
  %6 = phi i64 [ %4, %2 ], [ %4, %2 ], [ %7, %5 ]
  %7 = add nsw i64 %6, %x
  br i1 %1, label %5, label %8
8:
  ret i64 %7
}
!0 = !{}";
    for part in ["i64 -8", "align 4, !tbaa !0", "align 16", "add nsw i64", "inbounds nuw"] {
        assert!(printed(text).contains(part), "{}", printed(text));
    }
    assert_eq!(printed(&text.replace(' ', "\t").replace(',', " ,")), printed(text));
    assert_eq!(printed(&text.replace("%7", "%1234567890")), printed(text));
}

#[test]
fn typed_pointers_and_debug_intrinsics_read_as_their_successors_do() {
    let old = r#"
        %node = type { i32, %node* }
        @root = global %node { i32 1, %node* @root }
        @bytes = global i8* bitcast (%node** getelementptr (%node, %node* @root, i64 0, i32 1) to i8*)
        define i32 @f(%node* %n, i32 (i8*, ...)* %g) {
          call void @llvm.dbg.value(metadata %node* %n, metadata !0, metadata !DIExpression(DW_OP_plus_uconst, 1)), !dbg !0
          %p = bitcast %node* %n to i8*
          %r = call i32 (i8*, ...) %g(i8* %p, i32 1)
          ret i32 %r
        }
        declare void @llvm.dbg.value(metadata, metadata, metadata)
        !0 = !{}"#;
    let new = r#"
        @root = global { i32, ptr } { i32 1, ptr @root }
        @bytes = global ptr getelementptr (i8, ptr @root, i64 8)
        define i32 @f(ptr %n, ptr %g) {
            #dbg_value(ptr %n, !0, !DIExpression(DW_OP_plus_uconst, 1), !0)
          %r = call i32 (ptr, ...) %g(ptr %n, i32 1)
          ret i32 %r
        }
        !0 = !{}"#;
    assert_eq!(printed(old), printed(new));
}

#[test]
fn the_stack_protector_follows_the_types_of_the_variables() {
    let protected = |attribute: &str, body: &str| {
        printed(&format!("declare void @g(ptr)\ndefine void @f() {attribute} {{\n{body}\nret void\n}}"))
            .contains("sspreq")
    };
    assert!(protected("ssp", "%a = alloca { i32, [8 x i8] }"));
    assert!(!protected("ssp", "%a = alloca [7 x i8]\n%b = alloca [9 x i32]"));
    assert!(protected("sspstrong", "%a = alloca [1 x i32]"));
    assert!(protected("sspstrong", "%a = alloca i32\ncall void @g(ptr %a)"));
    assert!(!protected("sspstrong", "%a = alloca i32\nstore i32 0, ptr %a"));
    assert!(!protected("", "%a = alloca [99 x i8]"));
}

#[test]
fn initializers_take_the_targets_byte_order() {
    let text = "@x = global i32 16909060";
    let big = Options::new().triple("bpfeb");
    assert!(Module::parse_with(text, &big).unwrap().to_string().contains(r#"c"\01\02\03\04""#));
    assert!(printed(text).contains(r#"c"\04\03\02\01""#));
    assert!(Module::parse(text).unwrap().emit_object(&big).unwrap_err().message().contains("byte order"));
}

/// `§` marks the place that the error points at; only the line, if it stands before the indentation.
#[track_caller]
fn assert_refused(kind: ErrorKind, marked: &str, message: &str) {
    let (before, after) = marked.split_once('§').unwrap();
    let error = Module::parse([before, after].concat()).unwrap_err();
    assert!(error.message().contains(message), "{error}");
    let column = before.rsplit('\n').next().unwrap().chars().count() as u32 + 1;
    let place = (Some(before.matches('\n').count() as u32 + 1), Some(column).filter(|_| !after.starts_with(' ')));
    assert_eq!((error.kind(), (error.line(), error.column())), (kind, place), "{error}");
}

#[test]
fn malformed_bodies_are_pointed_at() {
    let cases = [
        ("%y = add i32 %x, §%z\nret i32 %y", "`%z` is never defined"),
        ("%y = add i64 §%x, 1", "`%x` has type `i32`, but `i64` is needed"),
        ("§%x = add i32 1, 1", "`%x` is defined twice"),
        ("%y = §ad i32 %x, 1", "expected an instruction, found `ad`"),
        ("%y = add i32 %x, §1.5", "expected a value of type `i32`"),
        ("%y = add i32 %x, 1\n§next:\nret i32 %y", "does not end in a terminator"),
        ("ret §i64 0", "`i32` is needed"),
        ("call void §@g()", "`@g` is not declared"),
        ("%y = call i32 @f(i32 0) §#3\nret i32 %y", "no attribute group `#3`"),
        ("ret i32 0, !dbg §!9", "no metadata node `!9`"),
        ("§%y = extractvalue { i8 } undef, 1", "has no member 1"),
        ("%p = alloca i8, align §3", "power of two"),
        ("§call void @llvm.memset.p0.i64(ptr null)", "not the arguments and result of `llvm.memset.p0.i64`"),
        ("br label %b\nb: %y = phi i32 [ 0, %0 ], §[ 1, %b ]\nret i32 %y", "not a predecessor"),
        ("br label %b\nb: %y = phi i32 §[ 0, %0 ]\nbr label %b", "no value for the branch on line 4"),
        ("br label %b\nb: %y = phi i32 §[ 0, %b ]\n%z = phi i32 [ 0, %0 ], [ 0, %b ]\nbr label %b", "branch on line 2"),
        ("%y = fadd i32 %x, %x\nret i32 %y\n}\ndefine void @g() {\n§nothing", "expected an instruction"),
        ("§ %y = atomicrmw add ptr null, i32 1 unordered\nret i32 %y", "ordering Unordered"),
        ("§ %y = fadd i32 %x, %x\nret i32 %y", "no `fadd` that takes (i32, i32)"),
        ("§ %y = trunc i32 %x to i32\nret i32 %y", "no `trunc`"),
        ("§ %y = add i32 %z, 1\n%z = add i32 %x, 1\nret i32 %y", "the `add` of line 3"),
        ("br i1 true, label %a, label %b\na: %y = add i32 %x, 1\nbr label %b\nb:\n§ ret i32 %y", "does not dominate"),
        ("§ %y = call i32 @llvm.frameaddress.p0(i32 0)\nret i32 %y", "takes (i32) and gives (ptr)"),
        ("§ br label %0", "entry block"),
        ("§ switch i32 %x, label %a [ i32 1, label %a i32 1, label %a ]\na: ret i32 0", "two cases for 1"),
        ("§ %y = load atomic i32, ptr null release, align 4\nret i32 %y", "ordering Release"),
        ("§ invoke void null() to label %a unwind label %a\na: ret i32 0", "landing pad"),
    ];
    for (body, message) in cases {
        assert_refused(ErrorKind::Invalid, &format!("define i32 @f(i32 %x) {{\n{body}\n}}"), message);
    }
}

#[test]
fn malformed_modules_are_pointed_at() {
    let cases = [
        ("define void @f() {\nret void§\n", "the file ends inside a function"),
        ("@a = global i8 0\n§@a = global i8 1", "defined twice"),
        ("@a = global [2 x i8] §c\"abc\"", "has type `[3 x i8]`"),
        ("@a = global [2 x i8] [i8 1§]", "expected `,`"),
        ("@a = global i8 1 §2", "expected a definition or declaration"),
        ("@§é = global i8 0", "expected a name"),
        ("%t = type opaque\n§@a = global %t zeroinitializer", "`%t` has no size"),
        ("§ @a = alias i8, ptr @b\n@b = alias i8, ptr @a", "leads to itself"),
        ("define void @f() {\nret void\n}\n@a = global ptr §blockaddress(@f, %gone)", "no block `%gone`"),
        ("attributes #0 = { §wibble }", "expected a known attribute"),
    ];
    cases.into_iter().for_each(|(text, message)| assert_refused(ErrorKind::Invalid, text, message));
}

#[test]
fn what_would_change_behaviour_is_refused_by_name() {
    let cases = [
        ("declare §swiftcc void @f()", "`swiftcc`"),
        ("declare void @f(ptr §inalloca(i8))", "`inalloca`"),
        ("declare §<vscale x 4 x i32> @f()", "scalable"),
        ("§define void @f() \"split-stack\" {\nret void\n}", "split-stack"),
        ("define void @f() gc §\"erlang\" {\nret void\n}", "`erlang`"),
        ("§define void @f() \"probe-stack\"=\"probe\" {\nret void\n}", "probe-stack"),
        ("define void @f() {\ncall void @f() [ §\"kcfi\"(i32 1) ]\nret void\n}", "`kcfi`"),
        ("§target datalayout = \"e-p:32:32\"", "64-bit pointers"),
        ("!llvm.module.flags = !{!0}\n!0 = §!{i32 1, !\"kcfi\", i32 1}", "`kcfi`"),
    ];
    cases.into_iter().for_each(|(text, message)| assert_refused(ErrorKind::Unsupported, text, message));
}

#[test]
fn input_past_a_limit_is_refused_without_exhausting_stack_or_memory() {
    let nest =
        |open: &str, inside: &str, close: &str| format!("{}{inside}{}", open.repeat(100_000), close.repeat(100_000));
    let chain: String = (0..10_000).map(|n| format!("%t{n} = type {{ %t{} }}\n", n + 1)).collect();
    let sum = nest("add (i64 1, i64 ", "1", ")");
    let texts = [
        format!("@a = external global {}", nest("[1 x ", "i8", "]")),
        format!("@a = external global {}", nest("{", "i8", "}")),
        format!("@a = global i64 {sum}"),
        format!("define i64 @f() {{\nret i64 {sum}\n}}"),
        format!("define ptr @f() {{\nret ptr {}\n}}", nest("getelementptr (i8, ptr ", "null", ", i64 1)")),
        format!("{chain}%t10000 = type {{ i8 }}\n@a = global %t0 zeroinitializer"),
        "%t = type { %t }\n@a = global %t zeroinitializer".to_owned(),
        "declare void @f([100000 x i8])".to_owned(),
        "declare void @f(i99999)".to_owned(),
        "declare void @f(<99999 x i8>)".to_owned(),
        "@a = global { [1099511627776 x i8], i8 } { [1099511627776 x i8] zeroinitializer, i8 1 }".to_owned(),
        "@a = global [18446744073709551615 x i64] zeroinitializer".to_owned(),
        "!4000000000 = !{}".to_owned(),
    ];
    for text in texts {
        let error = Module::parse(&text).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit, "{:.60}: {error}", text);
    }
}

#[test]
fn nested_splats_are_read_once_each() {
    let nested = format!("{}7{}", "extractelement (<99 x i8> splat (i8 ".repeat(50), "), i32 0)".repeat(50));
    assert_eq!(printed(&format!("define i8 @f() {{\nret i8 {nested}\n}}")).matches("extractelement").count(), 50);
}

#[test]
fn an_unknown_cpu_or_feature_gets_one_warning_from_attributes_and_an_error_from_options() {
    let compile = |attributes: &str, options: Options| {
        let define = |name| format!("define void @{name}() {attributes} {{\nret void\n}}\n");
        let output = Module::parse(&(define("f") + &define("g"))).unwrap().emit_object(&options);
        let output = output.map_err(|error| error.message().to_owned())?;
        Ok(output.report.warnings().iter().map(|warning| warning.message()).collect::<Vec<_>>().join("; "))
    };
    let warnings = "unknown CPU `skylark` is ignored; unknown CPU feature `axv2` is ignored";
    assert_eq!(
        compile(r#""target-cpu"="skylark" "target-features"="+sse2,+axv2""#, Options::new()),
        Ok(warnings.into())
    );
    assert_eq!(compile(r#""target-features"="-3dnow,+avx512f,+slow-lea""#, Options::new()), Ok(String::new()));
    assert_eq!(compile("", Options::new().features("+avx,-bim")), Err("unknown CPU feature `bim`".to_owned()));
    assert_eq!(compile("", Options::new().cpu("i686")), Err("the CPU `i686` is not supported".to_owned()));
}
