; What branches, loops and stated ranges say of the values below them. None of these functions has a slot.

@bytes = global [4 x i8] c"\01\02\03\04"
@sink = global i64 0
declare void @llvm.trap()
declare { i64, i1 } @llvm.smul.with.overflow.i64(i64, i64)

; run: @bounds(@bytes, 4) -> 10
; x86-64 @bounds: no "ud2", fires decide-condition
; bpf after simplify @bounds: has "icmp ult"
define i8 @bounds(ptr %p, i64 %length) {
entry:
  %any = icmp sgt i64 %length, 0
  br i1 %any, label %loop, label %done
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %inside ]
  %sum = phi i8 [ 0, %entry ], [ %more, %inside ]
  %fits = icmp ult i64 %i, %length
  br i1 %fits, label %inside, label %fail
inside:
  %at = getelementptr i8, ptr %p, i64 %i
  %byte = load i8, ptr %at
  %more = add i8 %sum, %byte
  %next = add i64 %i, 1
  %again = icmp ne i64 %next, %length
  br i1 %again, label %loop, label %done
fail:
  call void @llvm.trap()
  unreachable
done:
  %result = phi i8 [ 0, %entry ], [ %more, %inside ]
  ret i8 %result
}

; A step of two can pass the limit, so this check stays.
; run: @passes_the_limit(5) -> 6
; run: @passes_the_limit(4) -> 0
define i64 @passes_the_limit(i64 %length) {
entry:
  %any = icmp sgt i64 %length, 0
  br i1 %any, label %loop, label %done
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %inside ]
  %fits = icmp ult i64 %i, %length
  br i1 %fits, label %inside, label %beyond
inside:
  %next = add i64 %i, 2
  %again = icmp ne i64 %next, %length
  br i1 %again, label %loop, label %done
beyond:
  ret i64 %i
done:
  ret i64 0
}

; run: @square(1025) -> 1
; x86-64 @square: no "jo", no "ud2"
define i64 @square(i64 %x) {
  %low = and i64 %x, 1023
  %pair = call { i64, i1 } @llvm.smul.with.overflow.i64(i64 %low, i64 %low)
  %overflows = extractvalue { i64, i1 } %pair, 1
  br i1 %overflows, label %fail, label %fine
fail:
  call void @llvm.trap()
  unreachable
fine:
  %product = extractvalue { i64, i1 } %pair, 0
  ret i64 %product
}

; run: @chain(1, 2, 2) -> 1
; run: @chain(-1, 2, 2) -> 0
; x86-64 after simplify @chain: two "icmp"
define i1 @chain(i32 %a, i32 %b, i32 %c) {
  %first = icmp ult i32 %a, %b
  br i1 %first, label %second, label %no
second:
  store volatile i64 1, ptr @sink
  %holds = icmp ule i32 %b, %c
  br i1 %holds, label %third, label %no
third:
  store volatile i64 2, ptr @sink
  %after = add i32 %a, 1
  %follows = icmp ule i32 %after, %c
  ret i1 %follows
no:
  ret i1 false
}

; An order without sign says nothing of the one with it.
; run: @signs_differ(1, -1) -> 0
; run: @signs_differ(1, 2) -> 1
define i1 @signs_differ(i32 %a, i32 %b) {
  %below = icmp ult i32 %a, %b
  br i1 %below, label %yes, label %no
yes:
  %less = icmp slt i32 %a, %b
  ret i1 %less
no:
  ret i1 false
}

; run: @positive(17) -> 2
; x86-64 @positive: no "sar", fires bounded-operation, fires known-operand
define i32 @positive(i32 %x) {
  %is = icmp sgt i32 %x, 0
  br i1 %is, label %yes, label %no
yes:
  %eighth = sdiv i32 %x, 8
  ret i32 %eighth
no:
  %again = zext i1 %is to i32
  ret i32 %again
}

; The tag never changes, although each trip seems able to change it.
; run: @constant_tag(3) -> 3
; x86-64 @constant_tag: no "sink", fires same-argument
define i64 @constant_tag(i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %tag = phi i8 [ 0, %entry ], [ %new, %latch ]
  %is_int = icmp eq i8 %tag, 0
  br i1 %is_int, label %latch, label %slow
slow:
  store volatile i64 %i, ptr @sink
  br label %latch
latch:
  %new = phi i8 [ 0, %loop ], [ 1, %slow ]
  %next = add i64 %i, 1
  %again = icmp ult i64 %next, %n
  br i1 %again, label %loop, label %done
done:
  ret i64 %next
}

; run: @stated(@bytes) -> 1
; x86-64 @stated: no "cmp", no "test"
; x86-64 after module @stated: has "!range !{i8 1, i8 5}"
define i1 @stated(ptr nonnull %p) {
  %byte = load i8, ptr %p, !range !0, !noundef !1
  %small = icmp ult i8 %byte, 5
  %is = icmp ne ptr %p, null
  %both = and i1 %small, %is
  ret i1 %both
}

; Without `!noundef` the value may be poison, which a `freeze` could make any number.
; x86-64 @only_poison: has "cmp"
define i1 @only_poison(ptr %p) {
  %byte = load i8, ptr %p, !range !0
  %small = icmp ult i8 %byte, 5
  ret i1 %small
}

; run: @assumed(3) -> 1
; x86-64 @assumed: no "cmp"
define i1 @assumed(i64 %x) {
  %holds = icmp ult i64 %x, 8
  br i1 %holds, label %yes, label %never
never:
  unreachable
yes:
  %follows = icmp slt i64 %x, 100
  ret i1 %follows
}

; run: @length(3) -> 3
; x86-64 @length: no "shr", no "shl", fires undo-exact
define i64 @length(i64 %count) {
  %bytes = shl nuw i64 %count, 3
  %again = lshr i64 %bytes, 3
  ret i64 %again
}

; Only one path has made the check, and goes past it.
; run: @checked_on_one_path(0, 1) -> 0
; run: @checked_on_one_path(5, 1) -> 7
; run: @checked_on_one_path(5, 0) -> 7
; x86-64 after simplify @checked_on_one_path: two "br i1"
define i64 @checked_on_one_path(i64 %x, i1 %early) {
entry:
  br i1 %early, label %check, label %other
check:
  %is_zero = icmp eq i64 %x, 0
  br i1 %is_zero, label %zero, label %join
other:
  store volatile i64 1, ptr @sink
  br label %join
join:
  %y = phi i64 [ %x, %check ], [ 1, %other ]
  %again = icmp eq i64 %y, 0
  br i1 %again, label %zero, label %fine
zero:
  store volatile i64 2, ptr @sink
  ret i64 0
fine:
  ret i64 7
}

!0 = !{i8 1, i8 5}
!1 = !{}
