//! The reader's quick ways give what its general way does: for usual lines, for large modules and for files.

use std::fmt::Write;
use std::io::{Seek, Write as _};

use chainsel::{Module, OptLevel, Options};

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
    for at in (0..words.len()).filter(|&at| !words[at].trim().is_empty()) {
        for other in others {
            let text = words[..at].concat() + other + &words[at + 1..].concat();
            let quickly = outcome(Module::parse(&text));
            assert_eq!(quickly, outcome(Module::parse(text.replace(' ', "\t"))), "`{other}` for `{}`", words[at]);
            accepted += usize::from(quickly.is_ok());
        }
    }
    assert!(Module::parse(USUAL).is_ok() && accepted > 200, "{accepted}");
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
        let body = body.replace("!4", &format!("!{range}")).replace("!5", &format!("!{scopes}")).replace("%6 =", odd);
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

fn from_file(text: &str, options: &Options) -> chainsel::Result<Module> {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(text.as_bytes()).unwrap();
    file.rewind().unwrap();
    Module::parse_file(file, options)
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
