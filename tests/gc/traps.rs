//! Mistakes that other compilers and runtimes have made. `@allocate(n)` gives an object whose words count up from `n`.

use std::ffi::c_void;
use std::sync::mpsc;

use chainsel::gc::{Record, Stack};
use chainsel::ir::Module;
use chainsel::jit::Unit;
use chainsel::{Jit, OptLevel};

use crate::heap::{self, LEVELS};
use crate::text::expand;

/// A module whose `@entry` has this body.
fn module(others: &str, body: &str) -> String {
    let head = "define i64 @entry(i64 %seed) gc \"statepoint-example\" personality ptr @__gcc_personality_v0";
    expand(&format!("{others}\n{head} {{\nstart:\n{body}\n}}"))
}

fn load(level: OptLevel, host: &[(&str, *const u8)], others: &str, body: &str) -> (Jit, Unit) {
    let jit = heap::jit(level);
    host.iter().for_each(|&(name, address)| jit.define_symbol(name, address));
    let unit = jit.add(Module::parse(module(others, body)).unwrap()).unwrap();
    (jit, unit)
}

/// Checks what `@entry(1)` gives at both levels.
#[track_caller]
fn gives(expected: u64, host: &[(&str, *const u8)], others: &str, body: &str) {
    for level in LEVELS {
        assert_eq!(heap::call_entry(&load(level, host, others, body).0, 1), Ok(expected), "{level:?}");
    }
}

fn records(jit: &Jit) -> Vec<Record> {
    jit.stack_maps().functions().flat_map(|function| function.records.clone()).collect()
}

#[test]
fn the_frame_size_covers_a_struct_passed_by_value() {
    extern "C" fn size_error() -> u64 {
        let (stack, maps) = (Stack::capture(), heap::maps());
        let frame = stack.frames(&maps).next().unwrap();
        let return_address = frame.frame_pointer().addr() + 8;
        ((return_address - frame.stack_pointer().addr()) as u64).abs_diff(frame.function().frame_size.unwrap())
    }
    let body = "
        %big = alloca [40 x i64]
        %error = call i64 @size_error(ptr byval([40 x i64]) %big)
        ret i64 %error";
    gives(0, &[("size_error", size_error as _)], "declare i64 @size_error(ptr byval([40 x i64]))", body);
}

#[test]
fn a_select_of_shuffles_has_a_base_of_its_own_shape() {
    let body = "
        %a = call P @allocate(i64 10)
        %b = call P @allocate(i64 20)
        %half = insertelement V poison, P %a, i64 0
        %both = insertelement V %half, P %b, i64 1
        %words = getelementptr i64, V %both, <2 x i64> <i64 1, i64 3>
        %x = shufflevector V %words, V poison, <4 x i32> <i32 0, i32 0, i32 0, i32 1>
        %y = shufflevector V %words, V poison, <4 x i32> <i32 1, i32 1, i32 1, i32 0>
        %odd = trunc i64 %seed to i1
        %chosen = select i1 %odd, <4 x P> %x, <4 x P> %y
        call void @poll()
        %lane = extractelement <4 x P> %chosen, i64 3
        %base = call P @llvm.experimental.gc.get.pointer.base.p1.p1(P %lane)
        call void @poll()
        %first = getelementptr i64, P %base, i64 1
        %one = load i64, P %first
        %two = load i64, P %lane
        %sum = add i64 %one, %two
        ret i64 %sum";
    gives(20 + 22, &[], "declare P @llvm.experimental.gc.get.pointer.base.p1.p1(P)", body);
}

#[test]
fn an_atomic_copy_gets_bases_and_offsets_and_a_constant_has_a_null_base() {
    unsafe extern "C" fn copy(to: *mut u8, to_offset: usize, from: *const u8, from_offset: usize, length: usize) {
        let source = std::ptr::with_exposed_provenance::<u8>(from_offset);
        if from.is_null() && to_offset == 16 {
            // SAFETY: the test copies two words from a table into an object.
            unsafe { to.add(to_offset).copy_from(source, length) };
        }
        heap::poll();
    }
    let others = "
        @table = addrspace(1) constant [2 x i64] [i64 70, i64 80]
        declare void @llvm.memcpy.element.unordered.atomic.p1.p1.i64(P, P, i64, i32)";
    let body = "
        %a = call P @allocate(i64 0)
        %to = getelementptr i64, P %a, i64 2
        call void @llvm.memcpy.element.unordered.atomic.p1.p1.i64(P align 8 %to, P align 8 @table, i64 16, i32 8)
        %second = getelementptr i64, P %to, i64 1
        %value = load i64, P %second
        ret i64 %value";
    gives(80, &[("__llvm_memcpy_element_unordered_atomic_safepoint_8", copy as _)], others, body);
}

#[test]
fn a_struct_keeps_its_callee_and_its_reference() {
    let others = r#"
        define i64 @wrong() noinline { ret i64 1000 }
        define i64 @right() noinline gc "statepoint-example" {
          call void @poll()
          ret i64 1
        }
        define { ptr, ptr, P } @make() noinline gc "statepoint-example" {
          %object = call P @allocate(i64 30)
          %all = insertvalue { ptr, ptr, P } { ptr @wrong, ptr @right, P null }, P %object, 2
          call void @poll()
          ret { ptr, ptr, P } %all
        }"#;
    let body = "
        %all = call { ptr, ptr, P } @make()
        %callee = extractvalue { ptr, ptr, P } %all, 1
        %one = call i64 %callee()
        %object = extractvalue { ptr, ptr, P } %all, 2
        %word = getelementptr i64, P %object, i64 1
        %two = load i64, P %word
        %sum = add i64 %one, %two
        ret i64 %sum";
    gives(31, &[], others, body);
}

#[test]
fn an_id_keeps_all_its_bits_and_a_patch_site_is_a_safepoint() {
    let body = r#"
        %a = call P @allocate(i64 5)
        call void @poll() "statepoint-id"="18364758544493064720" "statepoint-num-patch-bytes"="14"
        %word = getelementptr i64, P %a, i64 1
        %value = load i64, P %word
        ret i64 %value"#;
    for level in LEVELS {
        let (jit, unit) = load(level, &[], "", body);
        let ids: Vec<_> = records(&jit).iter().map(|record| record.id).collect();
        assert_eq!(ids, [0xabcd_ef00, 0xfedc_ba98_7654_3210]);
        let site = unit.patch_sites().iter().find(|site| site.id() == ids[1]).unwrap();
        assert_eq!((site.size(), heap::call_entry(&jit, 1)), (14, Ok(5)));
        // SAFETY: no thread is in the code, and `poll` is what the site stands for.
        unsafe { jit.patch_call(site, heap::poll as _) }.unwrap();
        assert_eq!(heap::call_entry(&jit, 1), Ok(5));
    }
}

const EXPLICIT: &str = "
    declare token @llvm.experimental.gc.statepoint.p0(i64, i32, ptr, i32, i32, ...)
    declare P @llvm.experimental.gc.relocate.p1(token, i32, i32)";

/// A statepoint on `@poll` that defines `%token`.
fn explicit_poll(live: &str) -> String {
    format!(
        "%token = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 7, i32 0, \
         ptr elementtype(void ()) @poll, i32 0, i32 0, i32 0, i32 0) [ \"gc-live\"({live}) ]"
    )
}

#[test]
fn a_derived_pointer_may_be_relocated_before_its_base() {
    let body = format!(
        "%a = call P @allocate(i64 40)
        %word = getelementptr i64, P %a, i64 3
        {}
        %word.new = call P @llvm.experimental.gc.relocate.p1(token %token, i32 1, i32 0)
        %value = load i64, P %word.new
        %a.new = call P @llvm.experimental.gc.relocate.p1(token %token, i32 1, i32 1)
        store i64 0, P %word.new
        store P %a.new, P %a.new
        ret i64 %value",
        explicit_poll("P %word, P %a")
    );
    gives(42, &[], EXPLICIT, &body);
}

#[test]
fn a_stated_base_is_kept_where_none_could_be_found() {
    let others = format!(
        "{EXPLICIT}
        define i64 @read(P %object, P %word) noinline gc \"statepoint-example\" {{
          {}
          %word.new = call P @llvm.experimental.gc.relocate.p1(token %token, i32 0, i32 1)
          %value = load i64, P %word.new
          ret i64 %value
        }}",
        explicit_poll("P %object, P %word")
    );
    let body = "
        %a = call P @allocate(i64 50)
        %word = getelementptr i64, P %a, i64 4
        %value = call i64 @read(P %a, P %word)
        ret i64 %value";
    gives(53, &[], &others, body);
}

#[test]
fn a_landing_pad_may_have_its_usual_type_and_phis_of_references() {
    let body = "
        %a = call P @allocate(i64 60)
        %b = call P @allocate(i64 70)
        %in.a = getelementptr i64, P %a, i64 1
        %in.b = getelementptr i64, P %b, i64 2
        invoke void @throw_if(i64 0) to label %next unwind label %pad
      next:
        invoke void @throw_if(i64 %seed) to label %fine unwind label %pad
      fine:
        ret i64 0
      pad:
        %word = phi P [ %in.a, %start ], [ %in.b, %next ]
        %landed = landingpad { ptr, i32 } cleanup
        %exception = extractvalue { ptr, i32 } %landed, 0
        call void @escape(ptr %exception)
        call void @poll()
        %value = load i64, P %word
        ret i64 %value";
    gives(71, &[], "", body);

    let explicit = Module::parse(module("", body)).unwrap().emit_llvm(&heap::options(OptLevel::Speed), None).unwrap();
    assert!(explicit.contents.contains("@llvm.chainsel.exception"), "{}", explicit.contents);
    assert_eq!(heap::run(&explicit.contents, OptLevel::Speed, 1), Ok(71));
}

#[test]
fn a_transition_keeps_its_operands_in_the_explicit_form() {
    let body = r#"
        %a = call P @allocate(i64 60)
        %inside = getelementptr i64, P %a, i64 2
        call void @poll()
        call void @poll() [ "gc-transition"(P %inside, i64 %seed) ]
        %value = load i64, P %inside
        ret i64 %value"#;
    gives(61, &[], "", body);
    let mut text = module("", body);
    for _ in 0..2 {
        text = Module::parse(text).unwrap().emit_llvm(&heap::options(OptLevel::Speed), None).unwrap().contents;
        assert!(text.contains("\"gc-transition\"(ptr addrspace(1) %v"), "{text}");
        assert_eq!(heap::run(&text, OptLevel::Speed, 1), Ok(61));
    }
}

#[test]
fn an_address_is_not_shared_across_a_safepoint() {
    let body = "
        %a = call P @allocate(i64 0)
        %before = ptrtoint P %a to i64
        call void @poll() nounwind willreturn memory(none)
        call void @poll() nounwind memory(inaccessiblemem: readwrite)
        %after = ptrtoint P %a to i64
        %moved = icmp ne i64 %before, %after
        %result = zext i1 %moved to i64
        ret i64 %result";
    gives(1, &[], "", body);
}

#[test]
fn a_reference_that_only_the_next_round_needs_keeps_its_slot() {
    let body = "
        %kept = call P @allocate(i64 100)
        br label %loop
      loop:
        %sum = phi i64 [ 0, %start ], [ %both, %loop ]
        %word = getelementptr i64, P %kept, i64 1
        %one = load i64, P %word
        %brief = call P @allocate(i64 %seed)
        call void @poll()
        %other = getelementptr i64, P %brief, i64 1
        %two = load i64, P %other
        %more = add i64 %sum, %one
        %both = add i64 %more, %two
        %again = icmp ult i64 %both, 300
        br i1 %again, label %loop, label %done
      done:
        ret i64 %both";
    gives(303, &[], "", body);
}

#[test]
fn a_tagged_integer_or_null_passes_through_a_merge() {
    let body = "
        %a = call P @allocate(i64 0)
        %odd = trunc i64 %seed to i1
        %tagged = select i1 %odd, P inttoptr (i64 85 to P), P %a
        %none = select i1 %odd, P null, P %a
        %past = getelementptr i8, P %none, i64 %seed
        call void @poll()
        %one = ptrtoint P %tagged to i64
        %two = ptrtoint P %past to i64
        %sum = add i64 %one, %two
        ret i64 %sum";
    gives(86, &[], "", body);
}

#[test]
fn a_slot_that_only_callees_touch_is_a_root() {
    let others = r#"
        define void @fill(ptr %slot) noinline gc "statepoint-example" {
          %object = call P @allocate(i64 90)
          %field = getelementptr i8, ptr %slot, i64 8
          store P %object, ptr %field
          ret void
        }
        define i64 @read(ptr byval({ i64, P }) %copy) noinline gc "statepoint-example" {
          call void @poll()
          %field = getelementptr i8, ptr %copy, i64 8
          %object = load P, ptr %field
          %word = getelementptr i64, P %object, i64 1
          %value = load i64, P %word
          ret i64 %value
        }"#;
    let body = "
        %slot = alloca { i64, P }
        call void @fill(ptr %slot)
        call void @poll()
        %value = call i64 @read(ptr byval({ i64, P }) %slot)
        ret i64 %value";
    gives(90, &[], others, body);
}

#[test]
fn a_copy_of_an_untyped_slot_is_a_root_too() {
    let body = "
        %one = alloca [16 x i8], align 8
        %two = alloca [16 x i8], align 8
        %a = call P @allocate(i64 95)
        store P %a, ptr %one
        call void @llvm.memcpy.p0.p0.i64(ptr %two, ptr %one, i64 16, i1 false)
        store P null, ptr %one
        call void @poll()
        call void @llvm.memcpy.p0.p0.i64(ptr %one, ptr %two, i64 16, i1 false)
        %back = load P, ptr %one
        %word = getelementptr i64, P %back, i64 1
        %value = load i64, P %word
        ret i64 %value";
    gives(95, &[], "declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)", body);
}

#[test]
fn deoptimize_hands_over_its_values() {
    /// Leaves by unwinding, since the call must not return.
    extern "C-unwind" fn deoptimize(argument: u64) {
        heap::poll();
        let (stack, maps) = (Stack::capture(), heap::maps());
        let frame = stack.frames(&maps).next().unwrap();
        // SAFETY: the frame is the caller's, and its first deopt value points at a word.
        let (values, wide) = unsafe { (frame.deopt_values().unwrap(), frame.read(frame.record().deopt[4]).unwrap()) };
        // SAFETY: as above.
        let word = unsafe { *(values[0] as *const u64) };
        std::panic::resume_unwind(Box::new((argument, word, values[1..4].to_vec(), wide)));
    }
    let body = r#"
        %a = call P @allocate(i64 7)
        %word = getelementptr i64, P %a, i64 2
        %narrow = trunc i64 %seed to i16
        %long = zext i64 %seed to i128
        %wide = shl i128 %long, 64
        %result = call i64 (...) @llvm.experimental.deoptimize.i64(i64 33) [ "deopt"(P %word, i16 %narrow, i32 -2, i64 undef, i128 %wide) ]
        ret i64 %result"#;
    for level in LEVELS {
        let host = [("__llvm_deoptimize", deoptimize as _)];
        let (jit, _) = load(level, &host, "declare i64 @llvm.experimental.deoptimize.i64(...)", body);
        let seen = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| heap::call_entry(&jit, 1))).unwrap_err();
        let expected = (33u64, 8u64, vec![1, -2i64 as u64, 0xfefe_fefe], (1u128 << 64).to_le_bytes().to_vec());
        assert_eq!(seen.downcast_ref(), Some(&expected));
    }
}

const ACROSS_ONE_CALL: &str = "
    %a = call P @allocate(i64 11)
    %frame = call ptr @llvm.frameaddress.p0(i32 0)
    call void @stop(ptr %frame)
    %word = getelementptr i64, P %a, i64 1
    %value = load i64, P %word
    ret i64 %value";
const STOP: &str = "declare void @stop(ptr)\ndeclare ptr @llvm.frameaddress.p0(i32)";

#[test]
fn another_thread_walks_a_parked_one() {
    extern "C" fn park(_: *const c_void) {
        let (sender, receiver) = mpsc::channel();
        let (stack, maps) = (Stack::capture(), heap::maps());
        let walker = std::thread::spawn(move || {
            let copy = |object: *mut u8| {
                // SAFETY: an object is a link and its words.
                let mut words = unsafe { object.cast::<[u64; 1 + heap::WORDS]>().read() };
                words[1] += 100;
                Box::into_raw(Box::new(words)).cast()
            };
            // SAFETY: the stack's thread waits for the message.
            sender.send(unsafe { stack.relocate(&maps, copy) }).unwrap();
        });
        receiver.recv().unwrap().unwrap();
        walker.join().unwrap();
    }
    gives(111, &[("stop", park as _)], STOP, ACROSS_ONE_CALL);
}

#[test]
fn frame_pointers_lead_to_the_same_frames() {
    extern "C" fn walk(innermost: *const c_void, entry: *const c_void) {
        // SAFETY: `@stop` and `@entry` keep frame pointers, and the walk ends just above the latter.
        heap::collect(&unsafe { Stack::from_frame_pointers(innermost, entry.byte_add(1)) });
    }
    let others = r#"
        declare void @walk(ptr, ptr)
        declare ptr @llvm.frameaddress.p0(i32)
        define void @stop(ptr %entry) noinline "frame-pointer"="all" {
          %own = call ptr @llvm.frameaddress.p0(i32 0)
          call void @walk(ptr %own, ptr %entry)
          ret void
        }"#;
    gives(11, &[("walk", walk as _)], others, ACROSS_ONE_CALL);
}

#[test]
fn a_map_lists_only_what_must_move() {
    let body = r#"
        %a = call P @allocate(i64 0)
        %b = call P @allocate(i64 0)
        %odd = trunc i64 %seed to i1
        %in.a = getelementptr i64, P %a, i64 2
        %in.b = getelementptr i64, P %b, i64 2
        %either = select i1 %odd, P %in.a, P %in.b
        %word = getelementptr i64, P %either, i64 %seed
        call void @take(P %a)
        %length = call i64 @strlen(ptr @text)
        call void @poll() "gc-leaf-function"
        store i64 %length, P %word
        ret i64 0"#;
    let others = "@text = global [2 x i8] c\"a\\00\"\ndeclare void @take(P)\ndeclare i64 @strlen(ptr)";
    for level in LEVELS {
        let (jit, _) = load(level, &[("take", heap::poll as _)], others, body);
        let pairs: Vec<_> = records(&jit).iter().map(|record| record.pairs.len()).collect();
        assert_eq!(pairs, [0, 1, 1], "{level:?}");
    }
}
