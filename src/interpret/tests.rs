use super::*;

const DECLARATIONS: &str = "@fixed = constant i32 7
declare i64 @unknown()
define ptr @stale() {\n%slot = alloca i64\nret ptr %slot\n}\n";

fn run(prefix: &str, body: &str) -> Result<Vec<u64>> {
    let module = Module::parse(format!("{prefix}\n{DECLARATIONS}define i64 @f(ptr %p) {{\n{body}\n}}")).unwrap();
    let mut interpreter = Interpreter::new(&module)?;
    interpreter.set_step_limit(10_000);
    let memory = interpreter.allocate(&[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12])?;
    interpreter.call("f", &[memory])
}

#[test]
fn memory_has_the_module_s_byte_order() {
    let load = "%x = load i64, ptr %p\nret i64 %x";
    assert_eq!(run("", load).unwrap(), [0x0807_0605_0403_0201]);
    assert_eq!(run("target datalayout = \"E\"", load).unwrap(), [0x0102_0304_0506_0708]);
}

#[test]
fn what_a_program_may_not_do_is_an_error() {
    for (body, complaint) in [
        ("%q = getelementptr i8, ptr %p, i64 8\n%x = load i64, ptr %q\nret i64 %x", "in no object"),
        ("%q = getelementptr i8, ptr %p, i64 1\n%x = load i64, ptr %q\nret i64 %x", "not aligned to 8"),
        ("%q = call ptr @stale()\n%x = load i64, ptr %q\nret i64 %x", "in no object"),
        ("store i32 0, ptr @fixed\nret i64 0", "in no writable object"),
        ("unreachable", "was reached"),
        ("br label %again\nagain:\nbr label %again", "after 10000 steps"),
        ("%x = call i64 @f(ptr %p)\nret i64 %x", "after 10000 steps"),
        ("%q = alloca i8, i64 4000000000\nret i64 0", "at most"),
        ("%x = call i64 @unknown()\nret i64 %x", "has no `unknown`"),
    ] {
        let error = run("", body).expect_err(body).to_string();
        assert!(error.contains(complaint), "{body}: {error}");
    }
}
