; targets: interp x86-64

@seen = global i64 0

define i64 @triple(i64 %x) noinline {
  %r = mul i64 %x, 3
  ret i64 %r
}

define void @note(i64 %x) noinline {
  store volatile i64 %x, ptr @seen
  ret void
}

; `x` and `tripled` both become `r`, but `x` is still read just after the call that gives `tripled`.
; run: @argument_outlives_result(5, 1) -> 20
; run: @argument_outlives_result(7, 0) -> 12
define i64 @argument_outlives_result(i64 %x, i1 zeroext %call) {
entry:
  br i1 %call, label %calls, label %join
calls:
  %tripled = call i64 @triple(i64 %x)
  call void @note(i64 %x)
  br label %join
join:
  %r = phi i64 [ %x, %entry ], [ %tripled, %calls ]
  %noted = load volatile i64, ptr @seen
  %sum = add i64 %r, %noted
  ret i64 %sum
}

; The values change places on each round, which takes a cycle of moves.
; run: @rotate(1, 2, 3, 4) -> 231
define i64 @rotate(i64 %x, i64 %y, i64 %z, i32 %rounds) {
entry:
  br label %loop
loop:
  %a = phi i64 [ %x, %entry ], [ %b, %loop ]
  %b = phi i64 [ %y, %entry ], [ %c, %loop ]
  %c = phi i64 [ %z, %entry ], [ %a, %loop ]
  %left = phi i32 [ %rounds, %entry ], [ %next, %loop ]
  call void @note(i64 %a)
  %next = add i32 %left, -1
  %more = icmp ne i32 %left, 0
  br i1 %more, label %loop, label %exit
exit:
  %hundreds = mul i64 %a, 100
  %tens = mul i64 %b, 10
  %upper = add i64 %hundreds, %tens
  %r = add i64 %upper, %c
  ret i64 %r
}

; The count is the old value of what the result replaces, and must be in `cl` while the result is made.
; run: @shift_by_last(1, 3) -> 16
define i64 @shift_by_last(i64 %x, i32 %rounds) {
entry:
  br label %loop
loop:
  %count = phi i64 [ 1, %entry ], [ %shifted, %loop ]
  %left = phi i32 [ %rounds, %entry ], [ %next, %loop ]
  %shifted = shl i64 %x, %count
  %next = add i32 %left, -1
  %more = icmp ne i32 %next, 0
  br i1 %more, label %loop, label %exit
exit:
  ret i64 %shifted
}

; An address in `r12` or `r13` makes each access a byte longer, so those are the last to be given one.
; x86-64 @four_pointers: has "(%r14)", has "(%r15)", no "r12", no "r13"
define void @four_pointers(ptr %a, ptr %b, ptr %c, ptr %d, ptr %f) {
  call void %f()
  store volatile i32 1, ptr %a
  store volatile i32 2, ptr %b
  store volatile i32 3, ptr %c
  store volatile i32 4, ptr %d
  ret void
}
