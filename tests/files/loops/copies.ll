; The passes that copy a loop: for an invariant branch, for its range checks, and to unroll it in part.
; targets: interp x86-64

@numbers = global [9 x i32] [i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8, i32 9]
@out = global [9 x i32] zeroinitializer

; x86-64 after simplify @unswitched: one "br i1 %v1,", "br i1 %v1," before "phi", fires unswitch-loop
; run: @unswitched(@out, 1, 3) -> 2
; run: @unswitched(@out, 0, 3) -> 2
define i32 @unswitched(ptr %p, i1 %writes, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %at = getelementptr i32, ptr %p, i64 %i
  br i1 %writes, label %write, label %latch
write:
  %narrow = trunc i64 %i to i32
  store volatile i32 %narrow, ptr %at
  br label %latch
latch:
  %last = load volatile i32, ptr %at
  %next = add i64 %i, 1
  %again = icmp ult i64 %next, %n
  br i1 %again, label %loop, label %done
done:
  ret i32 %last
}

; If a check is going to fail, it does so in the same trip as before.
; x86-64 after simplify @checked: fires move-range-check
; run: @checked(@numbers, 9, 0, 9) -> 45
; run: @checked(@numbers, 9, 0, 10) -> -45
; run: @checked(@numbers, 9, 7, 2) -> 17
; run: @checked(@numbers, 9, 7, 3) -> -17
; run: @checked(@numbers, 9, -1, 3) -> 0
; run: @checked(@numbers, 9, 1, -1) -> -44
define i32 @checked(ptr %p, i64 %length, i64 %skipped, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %sum = phi i32 [ 0, %entry ], [ %more, %body ]
  %index = add i64 %i, %skipped
  %inside = icmp ult i64 %index, %length
  br i1 %inside, label %body, label %fail, !prof !0
body:
  %at = getelementptr i32, ptr %p, i64 %index
  %number = load i32, ptr %at
  %more = add i32 %sum, %number
  %next = add i64 %i, 1
  %again = icmp ne i64 %next, %n
  br i1 %again, label %loop, label %done
fail:
  %negated = sub i32 0, %sum
  ret i32 %negated
done:
  ret i32 %more
}

; x86-64 after simplify @unrolled: 5 "load"
; run: @unrolled(@numbers, 1) -> 1
; run: @unrolled(@numbers, 4) -> 10
; run: @unrolled(@numbers, 5) -> 15
; run: @unrolled(@numbers, 9) -> 45
define i32 @unrolled(ptr %p, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %more, %loop ]
  %at = getelementptr i32, ptr %p, i64 %i
  %number = load i32, ptr %at
  %more = add i32 %sum, %number
  %next = add i64 %i, 1
  %again = icmp ne i64 %next, %n
  br i1 %again, label %loop, label %done
done:
  ret i32 %more
}

; x86-64 after simplify @small: one "load"
define i32 @small(ptr %p, i64 %n) optsize {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %more, %loop ]
  %at = getelementptr i32, ptr %p, i64 %i
  %number = load i32, ptr %at
  %more = add i32 %sum, %number
  %next = add i64 %i, 1
  %again = icmp ne i64 %next, %n
  br i1 %again, label %loop, label %done
done:
  ret i32 %more
}

; The factor that is asked for divides the trips, so no loop is left for the rest.
; x86-64 after simplify @by_three: 3 "load", one "icmp"
; run: @by_three(@numbers) -> 45
define i32 @by_three(ptr %p) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %more, %loop ]
  %at = getelementptr i32, ptr %p, i64 %i
  %number = load i32, ptr %at
  %more = add i32 %sum, %number
  %next = add i64 %i, 1
  %again = icmp ult i64 %next, 9
  br i1 %again, label %loop, label %done, !llvm.loop !1
done:
  ret i32 %more
}

!0 = !{!"branch_weights", i32 2000, i32 1}
!1 = distinct !{!1, !2}
!2 = !{!"llvm.loop.unroll.count", i32 3}
