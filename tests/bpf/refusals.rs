//! What no BPF program can do gets an error that says so.

use super::{options, parse};

fn refusal(text: &str, level: &str) -> String {
    parse(text).emit_object(&options("bpfel").cpu(level)).unwrap_err().to_string()
}

#[test]
fn each_limit_is_named() {
    for (text, message) in [
        ("define float @f(float %x) {\n %y = fadd float %x, %x\n ret float %y\n}", "floating-point"),
        ("define ptr @f(i64 %n) {\n %p = alloca i8, i64 %n\n ret ptr %p\n}", "not constant"),
        (
            "define void @f() {\n call void @g()\n ret void\n}\ndefine void @g() {\n call void @f()\n ret void\n}",
            "f -> g -> f",
        ),
        ("define void @f(i8 %a, i8 %b, i8 %c, i8 %d, i8 %e, i8 %f) {\n ret void\n}", "only a static"),
        ("define void @f(ptr %p) {\n %x = atomicrmw add ptr %p, i8 1 monotonic\n ret void\n}", "32 and 64 bits"),
        ("define void @f(ptr %p) {\n %x = va_arg ptr %p, i128\n ret void\n}", "no variadic arguments"),
        ("define void @f() {\n fence seq_cst\n ret void\n}", "no fence"),
    ] {
        let error = refusal(text, "v4");
        assert!(error.contains(message), "{text}\ngives: {error}");
    }
}

#[test]
fn nothing_newer_than_the_level_is_emitted() {
    let exchange = "define i64 @f(ptr %p) {\n %x = atomicrmw xchg ptr %p, i64 1 monotonic\n ret i64 %x\n}";
    assert!(refusal(exchange, "v2").contains("needs BPF level v3"));
    let acquire = "define i64 @f(ptr %p) {\n %x = load atomic i64, ptr %p acquire, align 8\n ret i64 %x\n}";
    assert!(refusal(acquire, "v3").contains("below level v4"));
}

#[test]
fn a_long_jump_needs_level_v4() {
    let text = r#"define void @f(i1 %c) {
          br i1 %c, label %long, label %done
        long:
          call void asm sideeffect ".rept 33000; r1 = 0; .endr", "~{r1}"()
          br label %done
        done:
          call void inttoptr (i64 5 to ptr)()
          ret void
        }"#;
    assert!(refusal(text, "v3").contains("needs BPF level v4"));
    assert!(parse(text).emit_assembly(&options("bpfel").cpu("v4")).unwrap().contents.contains("gotol"));
}

#[test]
fn a_large_frame_lists_what_fills_it() {
    let text = "declare void @g(ptr, ptr)\ndefine void @f() {\n %a = alloca [400 x i8]\n %b = alloca [200 x i8]\n\
                call void @g(ptr %a, ptr %b)\n ret void\n}";
    let error = refusal(text, "v3");
    assert!(["has 600 bytes", "400 bytes: ", "200 bytes: "].iter().all(|part| error.contains(part)), "{error}");
}

#[test]
fn assembly_needs_a_constraint_for_each_register() {
    for call in
        ["%x = call i64 asm \"\", \"\"()", "%x = call i128 asm \"\", \"=r\"()", "call void asm \"\", \"r\"(i128 1)"]
    {
        let error =
            refusal(&format!("define void @f() {{\n {}\n ret void\n}}", call.replace("asm", "asm sideeffect")), "v3");
        assert!(error.contains("do not match"), "{call} gives: {error}");
    }
}

#[test]
fn a_call_that_no_loader_can_resolve_is_refused_with_its_line() {
    let text = |call: &str| {
        format!("declare i64 @strlen(ptr)\ndefine i64 @f(ptr %p) {{\n %n = call i64 {call}\n ret i64 %n\n}}")
    };
    for (call, message) in [("%p()", "no indirect calls"), ("@strlen(ptr %p)", "no `strlen`")] {
        let error = parse(&text(call)).emit_object(&options("bpfel")).unwrap_err();
        assert!(error.to_string().contains(message) && error.line() == Some(3), "{error}");
    }
    // This one is the program's own, and may come from another object.
    assert!(parse(&text("@strlen(ptr %p) nobuiltin")).emit_object(&options("bpfel")).is_ok());
}
