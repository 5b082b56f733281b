//! What would leave a reference stale, or cannot be put in a stack map, gets a clear error.

use chainsel::{ErrorKind, Module};

use crate::heap::{LEVELS, options};
use crate::text::expand;

fn module(body: &str) -> String {
    let others = "
        declare i32 @setjmp(ptr) returns_twice
        declare token @llvm.experimental.gc.statepoint.p0(i64, i32, ptr, i32, i32, ...)
        declare P @llvm.experimental.gc.relocate.p1(token, i32, i32)";
    expand(&format!("{others}\ndefine P @f(P %object, ptr %plain, i64 %n) gc \"coreclr\" {{\n{body}\n}}"))
}

#[track_caller]
fn refused(kind: ErrorKind, words: &str, body: &str) {
    for level in LEVELS {
        let outcome = Module::parse(module(body)).and_then(|module| module.emit_object(&options(level)));
        let error = outcome.map(drop).unwrap_err();
        assert!(error.kind() == kind && error.line().is_some() && error.to_string().contains(words), "{error:?}");
    }
}

#[test]
fn a_cast_into_the_heap() {
    refused(ErrorKind::Unsupported, "addrspacecast", "%cast = addrspacecast ptr %plain to P\nret P %cast");
}

#[test]
fn an_alloca_in_the_heap() {
    refused(ErrorKind::Unsupported, "alloca", "%local = alloca i64, addrspace(1)\ncall void @poll()\nret P %local");
}

#[test]
fn references_in_an_alloca_of_varying_size() {
    let body = "
        %room = alloca i8, i64 %n
        store P %object, ptr %room
        call void @poll()
        %back = load P, ptr %room
        ret P %back";
    refused(ErrorKind::Unsupported, "size varies", body);
}

#[test]
fn a_slot_that_holds_a_reference_or_an_integer() {
    let body = "
        %union = alloca i64
        call void @escape(ptr %union)
        store i64 %n, ptr %union
        call void @poll()
        store P %object, ptr %union
        ret P null";
    refused(ErrorKind::Unsupported, "a reference and other data", body);
}

#[test]
fn a_reference_somewhere_in_an_untyped_slot() {
    let body = "
        %bytes = alloca [32 x i8]
        %somewhere = getelementptr i8, ptr %bytes, i64 %n
        store i64 %n, ptr %bytes
        store P %object, ptr %somewhere
        call void @poll()
        ret P null";
    refused(ErrorKind::Unsupported, "varying offset", body);
}

#[test]
fn a_reference_across_setjmp() {
    refused(ErrorKind::Unsupported, "returns twice", "call i32 @setjmp(ptr %plain)\nret P %object");
}

#[test]
fn more_locations_than_a_record_holds() {
    let values = vec!["i32 0"; usize::from(u16::MAX)].join(", ");
    refused(
        ErrorKind::Limit,
        "65538 stack map locations",
        &format!("call void @poll() [ \"deopt\"({values}) ]\nret P null"),
    );
}

#[test]
fn a_relocation_of_what_is_not_listed() {
    let body = "
        %token = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 0, i32 0,
            ptr elementtype(void ()) @poll, i32 0, i32 0, i32 0, i32 0) [ \"gc-live\"(P %object) ]
        %new = call P @llvm.experimental.gc.relocate.p1(token %token, i32 0, i32 1)
        ret P %new";
    refused(ErrorKind::Invalid, "no such entry", body);
}

#[test]
#[cfg(feature = "bpf")]
fn a_strategy_on_bpf() {
    let options = options(LEVELS[1]).triple("bpfel");
    let error = Module::parse(module("ret P null")).unwrap().emit_object(&options).map(drop).unwrap_err();
    assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("collector"), "{error}");
}
