; A branch that repeats the comparison of the one before it is no comparison to be dropped.
; targets: interp bpf
; run: @f(3, 7) -> 3
; run: @f(0x4000000000000000, 7) -> 7

define i64 @f(i64 %x, i64 %y) {
  %product = call { i64, i1 } @llvm.smul.with.overflow.i64(i64 %x, i64 15)
  %overflows = extractvalue { i64, i1 } %product, 1
  br i1 %overflows, label %large, label %done
large:
  %chosen = select i1 %overflows, i64 %y, i64 9223372036854775807
  %least = call i64 @llvm.umin.i64(i64 %chosen, i64 %x)
  br label %done
done:
  %result = phi i64 [ %x, %0 ], [ %least, %large ]
  ret i64 %result
}
