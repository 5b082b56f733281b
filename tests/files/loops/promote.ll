; A location that a loop loads and stores is kept in a value.
; targets: interp x86-64

@total = global i64 0
@numbers = global [4 x i32] [i32 1, i32 2, i32 3, i32 4]
@fixed = constant i64 7

; x86-64 after simplify @accumulate: one "load i64", one "store", "load i64" before "phi", "load i32" before "store"
; run: @accumulate(@total, @numbers, 4) -> 10
; run: @accumulate(@total, @numbers, 2) -> 13
define i64 @accumulate(ptr %total, ptr %numbers, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr i32, ptr %numbers, i64 %i
  %number = load i32, ptr %at, !tbaa !4
  %wide = zext i32 %number to i64
  %old = load i64, ptr %total, !tbaa !3
  %new = add i64 %old, %wide
  store i64 %new, ptr %total, !tbaa !3
  %next = add i64 %i, 1
  %again = icmp ult i64 %next, %n
  br i1 %again, label %loop, label %done, !llvm.loop !5
done:
  ret i64 %new
}

; No trip need store, and then the memory may be read-only. So only the load leaves.
; x86-64 after simplify @sometimes: one "load", "load" before "phi", one "store", "store" before "icmp ult", fires promote-loads
; run: @sometimes(@fixed, 100, 5) -> 7
; run: @sometimes(@total, 2, 5) -> 14
define i64 @sometimes(ptr %p, i64 %when, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %old = load i64, ptr %p
  %is_time = icmp eq i64 %i, %when
  br i1 %is_time, label %write, label %latch
write:
  %new = add i64 %old, 1
  store i64 %new, ptr %p
  br label %latch
latch:
  %next = add i64 %i, 1
  %again = icmp ult i64 %next, %n
  br i1 %again, label %loop, label %done
done:
  ret i64 %old
}

; A scope that begins in each trip says nothing of the last one, which reads the location and never stores.
; run: @scoped(@total, @numbers, @total) -> 2
define i64 @scoped(ptr %p, ptr %elsewhere, ptr %same) {
entry:
  store i64 0, ptr %p
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %is_last = icmp eq i64 %i, 2
  %q = select i1 %is_last, ptr %same, ptr %elsewhere
  %byte = load i8, ptr %q, !noalias !9
  %is_two = icmp eq i8 %byte, 2
  %is_late = icmp ugt i64 %i, 5
  %leaves = or i1 %is_two, %is_late
  br i1 %leaves, label %done, label %body
body:
  %next = add i64 %i, 1
  store i64 %next, ptr %p, !alias.scope !9
  br label %loop, !llvm.loop !5
done:
  ret i64 %i
}

@level = global i64 0

define void @reset() cold noinline {
  store i64 100, ptr @level
  ret void
}

; A global is loaded again after a rare call, and not in each trip.
; x86-64 after simplify @slow_path: two "load", one "store"
; run: @slow_path(2, 5) -> 102
define i64 @slow_path(i64 %when, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %old = load i64, ptr @level
  %new = add i64 %old, 1
  store i64 %new, ptr @level
  %is_time = icmp eq i64 %i, %when
  br i1 %is_time, label %slow, label %latch
slow:
  call void @reset()
  br label %latch
latch:
  %next = add i64 %i, 1
  %again = icmp ult i64 %next, %n
  br i1 %again, label %loop, label %done
done:
  ret i64 %new
}

!0 = !{!"root"}
!1 = !{!"long", !0, i64 0}
!2 = !{!"int", !0, i64 0}
!3 = !{!1, !1, i64 0}
!4 = !{!2, !2, i64 0}
!5 = distinct !{!5, !6}
!6 = !{!"llvm.loop.unroll.disable"}
!7 = distinct !{!7}
!8 = distinct !{!8, !7}
!9 = !{!8}
