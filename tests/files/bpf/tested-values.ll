; The verifier knows a bound only of the very value that was tested. So that one is used, and is not made or loaded again.
; bpf @sum: one "+= 4"
; bpf @past_volatile: one "(r1 + 8)"
; bpf @past_volatile_store: one "(r1 + 8)"
; bpf @changed_by_volatile: two "= *(u64 *)(r1 + 8)"
; bpf @clamped_in_place: one "= *(u64 *)(r1 + 0)"
; bpf @context_field: one "(r1 + 4)"
; bpf @changed_context_field: two "= *(u32 *)(r1 + 4)"

@bytes = global [100 x i8] zeroinitializer
@limit = constant i64 100

define i8 @sum(i64 %x) {
  %end = add i64 %x, 4
  %fits = icmp ult i64 %end, 100
  br i1 %fits, label %read, label %no
read:
  %again = add i64 %x, 4
  %at = getelementptr i8, ptr @bytes, i64 %again
  %byte = load i8, ptr %at
  ret i8 %byte
no:
  ret i8 0
}

define i64 @past_volatile(ptr %p) {
  %field = getelementptr i8, ptr %p, i64 8
  %length = load i64, ptr %field
  %limit = load volatile i64, ptr @limit
  %fits = icmp ult i64 %length, %limit
  br i1 %fits, label %read, label %no
read:
  %again = load i64, ptr %field
  ret i64 %again
no:
  ret i64 0
}

define i64 @past_volatile_store(ptr %p) {
  %field = getelementptr i8, ptr %p, i64 8
  %length = load i64, ptr %field
  store volatile i64 %length, ptr %p
  %again = load i64, ptr %field
  ret i64 %again
}

define i64 @changed_by_volatile(ptr %p, ptr %q) {
  %field = getelementptr i8, ptr %p, i64 8
  %length = load i64, ptr %field
  store volatile i64 1, ptr %q
  %again = load i64, ptr %field
  %sum = add i64 %length, %again
  ret i64 %sum
}

define i8 @clamped_in_place(ptr %p) {
  %length = load i64, ptr %p
  %is_long = icmp ugt i64 %length, 99
  br i1 %is_long, label %clamp, label %read
clamp:
  store i64 99, ptr %p
  br label %read
read:
  %again = load i64, ptr %p
  %at = getelementptr i8, ptr @bytes, i64 %again
  %byte = load i8, ptr %at
  ret i8 %byte
}

define internal ptr @field(ptr %context) alwaysinline {
  %base = call ptr @llvm.preserve.static.offset(ptr %context)
  %field = getelementptr i8, ptr %base, i64 4
  ret ptr %field
}

define i32 @context_field(ptr %context) {
  %field = call ptr @field(ptr %context)
  %length = load i32, ptr %field
  %fits = icmp ult i32 %length, 100
  br i1 %fits, label %read, label %no
read:
  %same = call ptr @field(ptr %context)
  %again = load i32, ptr %same
  ret i32 %again
no:
  ret i32 0
}

define i32 @changed_context_field(ptr %context) {
  %field = call ptr @field(ptr %context)
  %before = load i32, ptr %field
  store i32 70000, ptr %field
  %after = load i32, ptr %field
  %sum = add i32 %before, %after
  ret i32 %sum
}

declare ptr @llvm.preserve.static.offset(ptr)
