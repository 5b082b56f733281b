; A product of single bits has no upper half, and no halves to be split into.
; targets: interp x86-64 bpf
; run: @overflows(1, 1) -> 0
define i8 @overflows(i8 %x, i8 %y) {
  %a = trunc i8 %x to i1
  %b = trunc i8 %y to i1
  %both = call {i1, i1} @llvm.umul.with.overflow.i1(i1 %a, i1 %b)
  %flag = extractvalue {i1, i1} %both, 1
  %result = zext i1 %flag to i8
  ret i8 %result
}

declare {i1, i1} @llvm.umul.with.overflow.i1(i1, i1)
