; targets: interp x86-64

; The entry and the outer loop end alike. The end that they share must not hold the prologue.
; run: @shared_end() -> 3120
; x86-64 -O2 @shared_end: one "push"
define i32 @shared_end() "frame-pointer"="all" {
entry:
  br label %inner
inner:
  %total = phi i32 [ 0, %entry ], [ %total, %inner ], [ %added, %outer ]
  %step = phi i32 [ 0, %entry ], [ %next, %inner ], [ 0, %outer ]
  %sum = phi i32 [ 0, %entry ], [ %more, %inner ], [ 0, %outer ]
  %more = add i32 %sum, %step
  %next = add i32 %step, 1
  %again = icmp ult i32 %next, 40
  br i1 %again, label %inner, label %outer
outer:
  %added = add i32 %total, %more
  %short = icmp ult i32 %added, 3000
  br i1 %short, label %inner, label %done
done:
  ret i32 %added
}
