; `x86_fp80` stays on the x87's stack, which must be as each path expects it, and empty at calls and at the end.
; targets: interp x86-64 x86-64/v3

; run: @polynomial(3.0, 2.0) -> -0.5
; x86-64/v3 @long_polynomial: no "xmm", no "fstpt", two "fldt"
define x86_fp80 @long_polynomial(x86_fp80 %x, x86_fp80 %y) noinline {
  %square = fmul x86_fp80 %x, %x
  %less = fsub x86_fp80 %y, %square
  %more = fadd x86_fp80 %less, %x
  %twice = fadd x86_fp80 %y, %y
  %part = fdiv x86_fp80 %more, %twice
  %r = fdiv x86_fp80 %part, %y
  ret x86_fp80 %r
}

define double @polynomial(double %x, double %y) {
  %a = fpext double %x to x86_fp80
  %b = fpext double %y to x86_fp80
  %r = call x86_fp80 @long_polynomial(x86_fp80 %a, x86_fp80 %b)
  %d = fptrunc x86_fp80 %r to double
  ret double %d
}

; Three values change places in each trip, and only one is wanted afterwards.
; run: @rotating(1) -> 4
; run: @rotating(2) -> 9
; run: @rotating(6) -> 1
; x86-64 @rotating: no "fstpt"
define i32 @rotating(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %a = phi x86_fp80 [ 0xK3FFF8000000000000000, %entry ], [ %b, %loop ]
  %b = phi x86_fp80 [ 0xK40018000000000000000, %entry ], [ %c, %loop ]
  %c = phi x86_fp80 [ 0xK40029000000000000000, %entry ], [ %a, %loop ]
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, %n
  br i1 %again, label %loop, label %done, !llvm.loop !0
done:
  %r = fptosi x86_fp80 %b to i32
  ret i32 %r
}

; The x87 has no conditional move for a signed comparison.
; run: @chosen(-1, 5, 7) -> 5
; run: @chosen(1, 5, 7) -> 7
define i16 @chosen(i32 %k, i16 %x, i64 %y) {
  %a = sitofp i16 %x to x86_fp80
  %b = sitofp i64 %y to x86_fp80
  %negative = icmp slt i32 %k, 0
  %one = select i1 %negative, x86_fp80 %a, x86_fp80 %b
  %above = fcmp ogt x86_fp80 %one, %b
  %other = select i1 %above, x86_fp80 %b, x86_fp80 %one
  %r = fptosi x86_fp80 %other to i16
  ret i16 %r
}

; More results that nobody reads than the stack has places.
; run: @dropped(20) -> 21
@count = global x86_fp80 0xK00000000000000000000

define {x86_fp80, x86_fp80} @counted() noinline {
  %old = load x86_fp80, ptr @count
  %new = fadd x86_fp80 %old, 0xK3FFF8000000000000000
  store x86_fp80 %new, ptr @count
  %half = insertvalue {x86_fp80, x86_fp80} undef, x86_fp80 %old, 0
  %both = insertvalue {x86_fp80, x86_fp80} %half, x86_fp80 %new, 1
  ret {x86_fp80, x86_fp80} %both
}

define i32 @dropped(i32 %n) {
entry:
  store x86_fp80 0xK00000000000000000000, ptr @count
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  call {x86_fp80, x86_fp80} @counted()
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, %n
  br i1 %again, label %loop, label %done
done:
  %both = call {x86_fp80, x86_fp80} @counted()
  %new = extractvalue {x86_fp80, x86_fp80} %both, 1
  %r = fptosi x86_fp80 %new to i32
  ret i32 %r
}

; Two values that wait in slots during a call are exchanged there, through a register that holds nothing.
; run: @exchanged(1) -> 3
; run: @exchanged(2) -> -3
define i32 @exchanged(i32 %n) {
entry:
  %first = sitofp i32 %n to x86_fp80
  %second = fadd x86_fp80 %first, 0xK4000C000000000000000
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %a = phi x86_fp80 [ %first, %entry ], [ %b, %loop ]
  %b = phi x86_fp80 [ %second, %entry ], [ %a, %loop ]
  call {x86_fp80, x86_fp80} @counted()
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, %n
  br i1 %again, label %loop, label %done
done:
  %difference = fsub x86_fp80 %b, %a
  %r = fptosi x86_fp80 %difference to i32
  ret i32 %r
}

; Stack arguments that are in place already do not stand in the way of a jump.
; x86-64 @handed_on: no "call", no "fld"
; x86-64 @turned_round: one "call"
define x86_fp80 @handed_on(x86_fp80 %x, x86_fp80 %y) {
  %r = tail call x86_fp80 @long_polynomial(x86_fp80 %x, x86_fp80 %y)
  ret x86_fp80 %r
}

define x86_fp80 @turned_round(x86_fp80 %x, x86_fp80 %y) {
  %r = tail call x86_fp80 @long_polynomial(x86_fp80 %y, x86_fp80 %x)
  ret x86_fp80 %r
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.disable"}
