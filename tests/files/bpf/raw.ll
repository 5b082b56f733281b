; What a program counts on an optimizer for, or the kernel would refuse it.
; targets: interp bpf bpfeb
; run: @through_table(12) -> 3
; run: @turned_off(5) -> 0
; run: @each_in_table(8) -> 11
; run: @calls_global(0) -> 1084
; bpf @through_table: no "call"
; bpf @each_in_table: no "call"
; bpf: no "quarter:"
; bpf @turned_off: no "call"
; bpf @calls_global: no "call"
; bpf @calls_replaceable: one "call"
; bpf @indexes_context: one "(r1 + 48)", one "(r1 + 64)", no "goto"
; bpf @indexes_variable: has "goto"
; bpf @table_on_stack: has "= first ll", no "both"
; bpf @copied_twice: two "call long"

@table = internal constant [2 x ptr] [ptr @quarter, ptr @next]
@debug = internal global i32 0
@words = global [5 x i32] zeroinitializer
@first = global i64 0
@second = global i64 0
@both = private constant [2 x ptr] [ptr @first, ptr @second]

define internal i32 @quarter(i32 %x) {
  %y = lshr i32 %x, 2
  ret i32 %y
}

define internal i32 @next(i32 %x) {
  %y = add i32 %x, 1
  ret i32 %y
}

define i32 @through_table(i32 %x) {
  %function = load ptr, ptr @table
  %y = call i32 %function(i32 %x)
  ret i32 %y
}

define i32 @each_in_table(i32 %x) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %j, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %more, %loop ]
  %at = getelementptr ptr, ptr @table, i64 %i
  %function = load ptr, ptr %at
  %y = call i32 %function(i32 %x)
  %more = add i32 %sum, %y
  %j = add i64 %i, 1
  %goes_on = icmp ult i64 %j, 2
  br i1 %goes_on, label %loop, label %done
done:
  ret i32 %more
}

define i32 @turned_off(i32 %x) {
  %flag = load i32, ptr @debug
  %is_on = icmp ne i32 %flag, 0
  br i1 %is_on, label %on, label %off
on:
  %y = call i32 @replaceable(i32 %x)
  ret i32 %y
off:
  ret i32 0
}

define i64 @global(i64 %a) {
  %b = add i64 %a, 3
  %c = mul i64 %b, %b
  %d = xor i64 %c, %b
  %e = mul i64 %d, %c
  %f = add i64 %e, %d
  %g = mul i64 %f, %d
  %h = add i64 %g, %c
  %i = add i64 %h, %e
  %j = sub i64 %i, 15
  ret i64 %j
}

define i64 @calls_global(i64 %x) {
  %y = call i64 @global(i64 %x)
  ret i64 %y
}

define weak i32 @replaceable(i32 %x) {
  ret i32 %x
}

define i32 @calls_replaceable(i32 %x) {
  %y = call i32 @replaceable(i32 %x)
  ret i32 %y
}

define internal i32 @total(ptr %words) alwaysinline {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %j, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %more, %loop ]
  %at = getelementptr i32, ptr %words, i64 %i
  %word = load i32, ptr %at
  %more = add i32 %sum, %word
  %j = add i64 %i, 1
  %goes_on = icmp ult i64 %j, 5
  br i1 %goes_on, label %loop, label %done
done:
  ret i32 %more
}

define i32 @indexes_context(ptr %context) {
  %words = getelementptr i8, ptr %context, i64 48
  %sum = call i32 @total(ptr %words)
  ret i32 %sum
}

define i32 @indexes_variable() {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %j, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %more, %loop ]
  %at = getelementptr i32, ptr @words, i64 %i
  %word = load i32, ptr %at
  %more = add i32 %sum, %word
  %j = add i64 %i, 1
  %goes_on = icmp ult i64 %j, 5
  br i1 %goes_on, label %loop, label %done
done:
  ret i32 %more
}

define ptr @table_on_stack(i64 %i) {
  %table = alloca [2 x ptr], align 8
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %table, ptr align 8 @both, i64 16, i1 false)
  %at = getelementptr ptr, ptr %table, i64 %i
  %chosen = load ptr, ptr %at
  ret ptr %chosen
}

; Its only call is about to become two.
define internal i64 @long(i64 %a) {
  %b = call i64 @global(i64 %a)
  %c = call i64 @global(i64 %b)
  %d = call i64 @global(i64 %c)
  %e = call i64 @global(i64 %d)
  %f = call i64 @global(i64 %e)
  ret i64 %f
}

define internal i64 @wrapper(i64 %x) alwaysinline {
  %y = call i64 @long(i64 %x)
  ret i64 %y
}

define i64 @copied_twice(i64 %x) {
  %y = call i64 @wrapper(i64 %x)
  %z = call i64 @wrapper(i64 %y)
  ret i64 %z
}

declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
