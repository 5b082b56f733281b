; A cycle with two entries, of which the combiner finds that neither is taken.
; targets: interp x86-64

@cell = global i32 0

; run: @two_entries(4, 0, 0) -> 7
define i32 @two_entries(i32 %step, i1 %again, i1 %back) {
entry:
  store i32 7, ptr @cell
  %seven = load i32, ptr @cell
  switch i32 %seven, label %done [
    i32 1, label %second
    i32 2, label %first
  ]
first:
  %p = phi ptr [ @cell, %entry ], [ %after_q, %second ]
  %after_p = getelementptr i8, ptr %p, i64 4
  br i1 %again, label %second, label %done
second:
  %q = phi ptr [ null, %entry ], [ %after_p, %first ]
  %after_q = getelementptr i8, ptr %q, i32 %step
  store i32 2, ptr %after_q
  br i1 %back, label %first, label %done
done:
  %r = load i32, ptr @cell
  ret i32 %r
}
