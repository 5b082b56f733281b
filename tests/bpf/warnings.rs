//! What the model of the verifier warns of, and what it leaves alone.

use super::{options, parse};

/// The warnings for an XDP program with this body, each after its line in the body. Its packet is `%data` to `%end`.
fn warnings(body: &str) -> Vec<String> {
    const START: &str = "@table = global [10 x i32] zeroinitializer
        @setting = constant i64 0
        define internal i32 @entry(i64 %index) noinline {
        %place = getelementptr i32, ptr @table, i64 %index
        %word = load i32, ptr %place
        ret i32 %word
        }
        define i32 @program(ptr %context) section \"xdp\" {
        %start = load i32, ptr %context
        %start.wide = zext i32 %start to i64
        %data = inttoptr i64 %start.wide to ptr
        %field = getelementptr i8, ptr %context, i64 4
        %last = load i32, ptr %field
        %last.wide = zext i32 %last to i64
        %end = inttoptr i64 %last.wide to ptr
        %any = call i64 inttoptr (i64 5 to ptr)()";
    let text = format!("{START}\n{}\nout:\nret i32 0\n}}", body.replace("; ", "\n"));
    let output = parse(&text).emit_object(&options("bpfel")).unwrap();
    let line = |warning: &chainsel::Error| warning.line().unwrap() as usize - START.lines().count();
    output.report.warnings().iter().map(|warning| format!("{}: {}", line(warning), warning.message())).collect()
}

#[track_caller]
fn assert_warns(body: &str, line: usize, reason: &str) {
    assert_eq!(warnings(body), [format!("{line}: the verifier will probably refuse this: {reason}")]);
}

fn indexed(index: &str) -> String {
    format!("{index}; %place = getelementptr i32, ptr @table, i64 %index; %word = load i32, ptr %place; ret i32 %word")
}

#[test]
fn an_index_must_be_within_its_section() {
    let below = |limit| {
        indexed(&format!(
            "%index = add i64 %any, 0; %fits = icmp ult i64 %index, {limit}; br i1 %fits, label %in, label %out; in:"
        ))
    };
    assert_eq!(warnings(&below(10)), [""; 0]);
    assert_warns(&below(11), 6, "it may reach byte 43 of memory that has 40");
    assert_warns(&indexed("%index = add i64 %any, 1"), 2, "the offset needs a test against a lower and an upper bound");
}

#[test]
fn a_bound_that_is_too_wide_is_not_narrowed() {
    assert_eq!(warnings(&indexed("%index = urem i64 %any, 10")), [""; 0]);
    assert_eq!(warnings(&indexed("%index = urem i64 %any, 11")).len(), 1);
}

#[test]
fn the_loader_may_set_a_bound() {
    assert_eq!(warnings(&indexed("%mask = load volatile i64, ptr @setting; %index = and i64 %any, %mask")), [""; 0]);
}

#[test]
fn a_packet_must_be_checked_as_far_as_it_is_read() {
    let checked = |bytes, between| {
        format!(
            "%past = getelementptr i8, ptr %data, i64 {bytes}; %short = icmp ugt ptr %past, %end; \
             br i1 %short, label %out, label %in; in:; {between}; %word = load i32, ptr %data; ret i32 %word"
        )
    };
    assert_eq!(warnings(&checked(4, "")), [""; 0]);
    assert_warns(&checked(3, ""), 6, "no comparison of this pointer with the packet's end covers these bytes");
    assert_warns(
        &checked(4, "call i64 inttoptr (i64 44 to ptr)(ptr %context, i32 8)"),
        6,
        "the address is a plain number, or points into a packet that a helper may have moved",
    );
}

#[test]
fn a_size_must_fit_its_buffer() {
    let sized = |mask, least| {
        format!(
            "%low = and i64 %any, {mask}; %size = add i64 %low, {least}; \
             call i64 inttoptr (i64 189 to ptr)(ptr %context, i32 0, ptr @table, i64 %size); ret i32 1"
        )
    };
    assert_eq!(warnings(&sized(31, 9)), [""; 0]);
    assert_warns(&sized(31, 10), 3, "it may reach byte 40 of memory that has 40");
    assert_warns(&sized(31, 0), 3, "the size may be zero");
}

#[test]
fn a_record_may_be_null() {
    let reserved = "%record = call ptr inttoptr (i64 131 to ptr)(ptr null, i64 8, i64 0)";
    assert_warns(&format!("{reserved}; store i64 1, ptr %record; ret i32 1"), 2, "the pointer may be null");
    let tested = "%none = icmp eq ptr %record, null; br i1 %none, label %out, label %in; in:";
    assert_eq!(warnings(&format!("{reserved}; {tested}; store i64 1, ptr %record; ret i32 1")), [""; 0]);
}

#[test]
fn a_static_function_is_judged_with_its_arguments() {
    let call =
        |mask| warnings(&format!("%index = and i64 %any, {mask}; %word = call i32 @entry(i64 %index); ret i32 %word"));
    assert_eq!(call(7), [""; 0]);
    let what = "an access in the function that this calls";
    assert_eq!(
        call(15),
        [format!("2: the verifier will probably refuse {what}: it may reach byte 63 of memory that has 40")]
    );
}
