; Counted loops are unrolled in full if they ask for it.
; targets: interp x86-64

; The inner loop becomes countable once the outer one is gone.
; x86-64 after simplify @triangle: no "br", 6 "mul"
; run: @triangle(2) -> 128
define i32 @triangle(i32 %x) {
entry:
  %product = alloca i32
  store i32 %x, ptr %product
  br label %outer
outer:
  %i = phi i32 [ 1, %entry ], [ %i.next, %step ]
  br label %inner
inner:
  %j = phi i32 [ 0, %outer ], [ %j.next, %inner ]
  %p = load i32, ptr %product
  %q = mul i32 %p, %x
  store i32 %q, ptr %product
  %j.next = add i32 %j, 1
  %again = icmp ult i32 %j.next, %i
  br i1 %again, label %inner, label %step, !llvm.loop !0
step:
  %i.next = add i32 %i, 1
  %more = icmp ult i32 %i, 3
  br i1 %more, label %outer, label %done, !llvm.loop !1
done:
  ret i32 %q
}

; x86-64 after simplify @early_exit: two "select", one "br i1"
; run: @early_exit(1) -> 0
; run: @early_exit(5) -> 2
; run: @early_exit(64) -> 3
define i32 @early_exit(i32 %x) {
entry:
  %rest = alloca i32
  store i32 %x, ptr %rest
  br label %test
test:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  %more = icmp ult i32 %i, 3
  br i1 %more, label %body, label %done
body:
  %a = load i32, ptr %rest
  %b = lshr i32 %a, 1
  store i32 %b, ptr %rest
  %next = add i32 %i, 1
  %empty = icmp eq i32 %b, 0
  br i1 %empty, label %done, label %test, !llvm.loop !2
done:
  ret i32 %i
}

; x86-64 after simplify @disabled: one "mul"
; run: @disabled(2) -> 18
define i32 @disabled(i32 %x) {
entry:
  %product = alloca i32
  store i32 %x, ptr %product
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %a = load i32, ptr %product
  %b = mul i32 %a, 3
  store i32 %b, ptr %product
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 2
  br i1 %more, label %loop, label %done, !llvm.loop !3
done:
  ret i32 %b
}

!0 = distinct !{!0, !4}
!1 = distinct !{!1, !4}
!2 = distinct !{!2, !4}
!3 = distinct !{!3, !5}
!4 = !{!"llvm.loop.unroll.full"}
!5 = !{!"llvm.loop.unroll.disable"}
