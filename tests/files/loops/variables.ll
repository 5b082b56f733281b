; Induction variables are widened, merged, computed after their loop, and made for products.
; targets: interp x86-64

@bytes = global [300 x i8] zeroinitializer
@seen = global i64 0
@records = global [3 x [3 x i64]] [[3 x i64] [i64 1, i64 0, i64 0], [3 x i64] [i64 2, i64 0, i64 0], [3 x i64] [i64 4, i64 0, i64 0]]

; The loop's own test keeps the counter from wrapping.
; x86-64 after simplify @widened: no "phi i32"
; run: @widened(-3, 2) -> -5
; run: @widened(2147483646, 2147483647) -> 2147483646
; run: @widened(2147483647, -5) -> 0
define i64 @widened(i32 %start, i32 %end) {
entry:
  br label %test
test:
  %i = phi i32 [ %start, %entry ], [ %next, %body ]
  %sum = phi i64 [ 0, %entry ], [ %more, %body ]
  %goes_on = icmp slt i32 %i, %end
  br i1 %goes_on, label %body, label %done
body:
  %wide = sext i32 %i to i64
  %more = add i64 %sum, %wide
  %next = add i32 %i, 1
  br label %test
done:
  ret i64 %sum
}

; This one goes from 127 to -128.
; x86-64 after simplify @wraps: has "phi i8"
; run: @wraps(126, -126) -> -2
define i64 @wraps(i8 %start, i8 %end) {
entry:
  br label %loop
loop:
  %i = phi i8 [ %start, %entry ], [ %next, %loop ]
  %sum = phi i64 [ 0, %entry ], [ %more, %loop ]
  %wide = sext i8 %i to i64
  %more = add i64 %sum, %wide
  %next = add i8 %i, 1
  %again = icmp ne i8 %next, %end
  br i1 %again, label %loop, label %done
done:
  ret i64 %more
}

; `%wide` breaks its promise once nothing reads it any more. `%small`, which is cut from it, must not suffer.
; run: @cut(5) -> 1
define i32 @cut(i32 %n) {
entry:
  br label %loop
loop:
  %wide = phi i32 [ 2147483645, %entry ], [ %wide.next, %latch ]
  %small = phi i8 [ -3, %entry ], [ %small.next, %latch ]
  %zeros = phi i32 [ 0, %entry ], [ %more, %latch ]
  %is_early = icmp slt i8 %small, 0
  br i1 %is_early, label %use, label %latch
use:
  store volatile i32 %wide, ptr @seen
  br label %latch
latch:
  %is_zero = icmp eq i8 %small, 0
  %one = zext i1 %is_zero to i32
  %more = add i32 %zeros, %one
  %wide.next = add nsw i32 %wide, 1
  %small.next = add i8 %small, 1
  %extended = sext i8 %small to i32
  %again = icmp ne i32 %extended, %n
  br i1 %again, label %loop, label %done
done:
  ret i32 %more
}

; A variable that starts undefined cannot take over the loop's test.
; x86-64 after simplify @unset: 3 "phi"
; run: @unset(4) -> 81
define i64 @unset(i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %j = phi i64 [ undef, %entry ], [ %j.next, %loop ]
  %power = phi i64 [ 1, %entry ], [ %more, %loop ]
  store volatile i64 %j, ptr @seen
  %more = mul i64 %power, 3
  %i.next = add i64 %i, 1
  %j.next = add i64 %j, 3
  %again = icmp ne i64 %i.next, %n
  br i1 %again, label %loop, label %done
done:
  ret i64 %more
}

; x86-64 after simplify @twins: one "phi"
; run: @twins(@bytes, 3) -> 8
define i64 @twins(ptr %p, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %j = phi i64 [ 5, %entry ], [ %j.next, %loop ]
  %at = getelementptr i8, ptr %p, i64 %j
  store volatile i8 1, ptr %at
  %i.next = add i64 %i, 1
  %j.next = add i64 %j, 1
  %again = icmp ult i64 %i.next, %n
  br i1 %again, label %loop, label %done
done:
  ret i64 %j.next
}

; x86-64 after simplify @idle: no "phi"
; run: @idle(0, 7) -> 7
; run: @idle(1, 7) -> 7
; run: @idle(4, 7) -> 14
; run: @idle(2000, 7) -> 4669
define i32 @idle(i32 %n, i32 %step) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %more, %loop ]
  %more = add i32 %sum, %step
  %next = add nsw i32 %i, 3
  %again = icmp slt i32 %next, %n
  br i1 %again, label %loop, label %done
done:
  ret i32 %more
}

; An odd limit is never met, and nothing says that the loop must end.
; x86-64 after simplify @endless: has "phi"
define void @endless(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %i, 2
  %again = icmp ne i32 %next, %n
  br i1 %again, label %loop, label %done
done:
  ret void
}

; No addressing mode scales by 24. The pointer that takes the product's place also ends the loop.
; x86-64 after simplify @strided: one "phi ptr", one "phi i64", has "icmp ne ptr"
; run: @strided(@records, 3) -> 7
define i64 @strided(ptr %p, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i64 [ 0, %entry ], [ %more, %loop ]
  %at = getelementptr [3 x i64], ptr %p, i64 %i
  %number = load i64, ptr %at
  %more = add i64 %sum, %number
  %next = add i64 %i, 1
  %again = icmp ne i64 %next, %n
  br i1 %again, label %loop, label %done, !llvm.loop !0
done:
  ret i64 %more
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.disable"}
