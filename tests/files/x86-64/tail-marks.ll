; What `notail` forbids, and what `tailcc` promises.
; targets: x86-64

; x86-64 @copies: has "callq memcpy", no "jmp"
define void @copies(ptr %to, ptr %from, i64 %length) {
  notail call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 %length, i1 false)
  ret void
}

; x86-64 @sine: has "callq sin", no "jmp"
define double @sine(double %x) {
  %r = notail call double @llvm.sin.f64(double %x)
  ret double %r
}

; run: @rounds(2.5) -> 2.0
; x86-64 @rounds: has "callq floor", no "jmp"
define double @rounds(double %x) {
  %r = notail call double @llvm.floor.f64(double %x)
  ret double %r
}

; x86-64 @plain: has "callq", no "jmp"
define void @plain(ptr %function) {
  notail call void %function()
  ret void
}

define tailcc i64 @counts(i64 %left, i64 %sum) {
  %done = icmp eq i64 %left, 0
  br i1 %done, label %exit, label %more
more:
  %fewer = sub i64 %left, 1
  %greater = add i64 %sum, 2
  %r = tail call tailcc i64 @counts(i64 %fewer, i64 %greater)
  ret i64 %r
exit:
  ret i64 %sum
}

; No stack holds so many frames, at any level.
; run: @counts_far() -> 20000000
define i64 @counts_far() {
  %r = call tailcc i64 @counts(i64 10000000, i64 0)
  ret i64 %r
}

declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare double @llvm.sin.f64(double)
declare double @llvm.floor.f64(double)
