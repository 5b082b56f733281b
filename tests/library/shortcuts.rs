//! The reader's quick ways give what its general way does: for usual lines, for large modules and for files.

use std::fmt::Write;
use std::io::{Seek, Write as _};

use chainsel::{Module, OptLevel, Options, Output};

const USUAL: &str = include_str!("usual.ll");

/// The module as text, or the error with its line.
fn outcome(read: chainsel::Result<Module>) -> Result<String, (String, Option<u32>)> {
    read.map(|module| module.to_string()).map_err(|error| (error.to_string(), error.line()))
}

#[test]
fn usual_lines_mean_the_same_with_other_blanks_whatever_word_is_wrong() {
    let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"%@._!-".contains(byte);
    let chunks = USUAL.as_bytes().chunk_by(|a, b| in_word(a) && in_word(b));
    let words: Vec<&str> = chunks.map(|word| str::from_utf8(word).unwrap()).collect();
    let others = ["", "%3", "%10", "%11", "%22", "%24", "%not", "i32", "ptr", "double", "3", "null", "\n  ,", "@local"];
    let mut accepted = 0;
    let last = words.iter().position(|&word| word == "attributes").unwrap();
    for at in (0..last).filter(|&at| !words[at].trim().is_empty()) {
        for other in others.into_iter().skip(at % 3).step_by(3) {
            let text = words[..at].concat() + other + &words[at + 1..].concat();
            let quickly = outcome(Module::parse(&text));
            let (code, metadata) = text.split_at(text.rfind("attributes").unwrap());
            let generally = outcome(Module::parse(code.replace(' ', "\t") + metadata));
            assert_eq!(quickly, generally, "`{other}` for `{}`", words[at]);
            accepted += usize::from(quickly.is_ok());
        }
    }
    assert!(Module::parse(USUAL).is_ok() && accepted > 60, "{accepted}");
}

#[test]
fn a_usual_line_is_refused_if_its_operand_does_not_dominate_it() {
    for (right, wrong) in [
        ("store ptr %9, ptr %4", "store ptr %13, ptr %4"),
        ("%21 = shl exact i64 %18", "%21 = shl exact i64 %22"),
        ("[ -1, %3 ]", "[ %24, %3 ]"),
        ("ret i1 %result", "ret i1 %not"),
    ] {
        let error = Module::parse(USUAL.replace(right, wrong)).unwrap_err();
        assert!(error.message().contains("does not dominate"), "{wrong}: {error}");
    }
}

/// Over half a megabyte of functions that each have their own range, scope and debug expression.
fn large() -> String {
    let (start, end) = (USUAL.find("define i64").unwrap(), USUAL.find("define internal").unwrap());
    let mut text = USUAL.to_owned();
    for n in 0..300 {
        let [range, scopes] = [100 + 2 * n, 101 + 2 * n];
        let record = format!("    #dbg_value(i64 %1, !10, !DIExpression(DW_OP_plus_uconst, {}), !11)\n  %5 =", n % 7);
        let odd = "%wide = sext i64 %1 to i128\n  store atomic i128 %wide, ptr %0 release, align 16\n  %6 =";
        let body = USUAL[start..end].replace("@numbered", &format!("@f{n}")).replace("  %5 =", &record);
        let body = body.replace("!5", &format!("!{scopes}")).replace("!4,", &format!("!{range},")).replace("%6 =", odd);
        write!(text, "{body}!{range} = !{{i16 0, i16 {}}}\n!{scopes} = !{{!6}}\n", 1 + n % 50).unwrap();
    }
    text + "!9 = distinct !DISubprogram(name: \"f\")
        !10 = !DILocalVariable(name: \"x\", scope: !9)
        !11 = !DILocation(line: 1, scope: !9)\n"
}

/// To declare an intrinsic, its caller has to be read by itself.
fn in_turn(text: &str) -> chainsel::Result<Module> {
    Module::parse(text.replace("declare i64 @llvm.umin.i64(i64, i64)", ""))
}

fn file_of(text: &str) -> std::fs::File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(text.as_bytes()).unwrap();
    file.rewind().unwrap();
    file
}

fn from_file(text: &str, options: &Options) -> chainsel::Result<Module> {
    Module::parse_file(file_of(text), options)
}

#[test]
fn a_file_that_is_compiled_as_it_is_read_gives_the_same_object_or_error() {
    let text = large().replace("#dbg_value", ";");
    let options = Options::new().level(OptLevel::None).threads(2);
    let outcome = |compiled: chainsel::Result<Output<_>>| {
        compiled.map(|output| output.contents).map_err(|error| (error.to_string(), error.line()))
    };
    for (more, is_right) in [
        ("", true),
        ("define void @hooked() \"instrument-function-entry\"=\"mcount\" {\n  ret void\n}\n", true),
        ("define void @g(i64 %x) {\n  #dbg_value(i64 %x, !10, !DIExpression(), !11)\n  ret void\n}\n", true),
        ("define available_externally i32 @copy() {\n  ret i32 %x\n}\n", false),
        ("define void @g() {\n  call void @llvm.unheard.of()\n  ret void\n}\n", false),
        ("define void @g() naked {\n  ret void\n}\ndefine void @h() {\n  oops\n}\n", false),
    ] {
        let text = text.clone() + more;
        let expected = outcome(in_turn(&text).and_then(|module| module.emit_object(&options)));
        assert_eq!(expected.is_ok(), is_right, "{more}");
        assert!(outcome(chainsel::compile_file(file_of(&text), &options)) == expected, "{more}");
    }
}

#[test]
fn a_large_module_is_the_same_from_memory_and_from_a_file_on_any_threads() {
    let text = large();
    let printed = in_turn(&text).unwrap().to_string();
    assert!(printed.contains("DW_OP_plus_uconst, 6") && printed.contains("!noalias !699"));
    for level in [OptLevel::None, OptLevel::Speed] {
        let options = Options::new().level(level);
        let object = in_turn(&text).unwrap().emit_object(&options).unwrap().contents;
        for module in [Module::parse_with(&text, &options), from_file(&text, &options.clone().threads(3))] {
            let module = module.unwrap();
            assert!(module.clone().to_string() == printed);
            assert!(module.emit_object(&options).unwrap().contents == object);
        }
    }
}

#[test]
fn a_file_is_read_right_whatever_looks_like_a_body() {
    let text = large();
    for odd in [
        "/*\ndefine void @gone() {\n  ret void\n}\n*/\n",
        "@text = constant [16 x i8] c\"\ndefine x {\ny\n}\n\"\n",
        "define void @brace() {\n  call void asm \"#\n}\", \"\"()\n  ret void\n}\n",
        "define void @early() {\n  ret void }\ndefine void @late() {\n  ret void\n}\n",
        "define void @one() { ret void } define void @two() {\n  ret void /* } */\n}\n",
        "define ptr @label() {\n  br label %b\nb:\n  ret ptr blockaddress(@label, %b)\n}\n",
        "@label = global ptr blockaddress(@f7, %10)\n",
    ] {
        let text = text.clone() + odd;
        assert!(from_file(&text, &Options::new()).unwrap().to_string() == in_turn(&text).unwrap().to_string(), "{odd}");
    }
}

#[test]
fn a_large_module_has_its_first_error_reported_even_in_a_body_that_nothing_needs() {
    let text = large();
    for wrong in [
        "define internal i32 @unused() {\n  ret i32 %x\n}\ndefine void @next() {\n  oops\n}\n",
        "define internal i8 @unused() {\n  %x = zext i32 1 to i8\n  ret i8 %x\n}\n",
        "define void @cut() {\n  ret void\n",
        "@label = global ptr blockaddress(@f7, %none)\n",
        "@label = global ptr blockaddress(@measure, %none)\n",
    ] {
        let text = text.clone() + wrong;
        let expected = outcome(in_turn(&text)).err();
        assert!(expected.is_some(), "{wrong}");
        assert_eq!(outcome(from_file(&text, &Options::new().threads(2))).err(), expected);
    }
}

#[test]
fn a_function_of_more_values_than_a_word_counts_is_packed_whole() {
    let mut text = "declare i64 @llvm.umin.i64(i64, i64)\ndefine i64 @long(i64 %0) {\n".to_owned();
    (2..35_000).for_each(|n| writeln!(text, "  %{n} = add i64 %{}, -{n}", if n == 2 { 0 } else { n - 1 }).unwrap());
    text += "  %last = call i64 @llvm.umin.i64(i64 %34999, i64 %0)\n  ret i64 %last\n}\n";
    assert!(Module::parse(&text).unwrap().to_string() == in_turn(&text).unwrap().to_string());
}
