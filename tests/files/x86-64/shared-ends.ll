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

; Once the two joins are one, the blocks that lead to them are seen to be alike too.
; run: @ends_in_two_steps(0, 0) -> 2
; run: @ends_in_two_steps(0, 1) -> 7
; run: @ends_in_two_steps(1, 0) -> 1
; run: @ends_in_two_steps(1, 1) -> 7
; x86-64 @ends_in_two_steps: one "$77"
@cell = global i32 0
@other = global i32 0
define i32 @ends_in_two_steps(i1 %side, i1 %rare) {
entry:
  br i1 %side, label %left, label %right
left:
  store volatile i32 1, ptr @cell
  br i1 %rare, label %left_rare, label %left_join
left_rare:
  store volatile i32 77, ptr @other
  store volatile i32 7, ptr @cell
  br label %left_join
left_join:
  %a = load volatile i32, ptr @cell
  ret i32 %a
right:
  store volatile i32 2, ptr @cell
  br i1 %rare, label %right_rare, label %right_join
right_rare:
  store volatile i32 77, ptr @other
  store volatile i32 7, ptr @cell
  br label %right_join
right_join:
  %b = load volatile i32, ptr @cell
  ret i32 %b
}
