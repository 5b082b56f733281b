; Values go from parameters to arguments and results without needless moves.
; targets: interp x86-64 x86-64/v3

@cell = global i32 -3

; run: @stepped(5) -> 4
; x86-64 @stepped: one "lea", no "mov"
define i32 @stepped(i32 %x) {
  %sum = add i32 %x, 3
  %r = lshr i32 %sum, 1
  ret i32 %r
}

; run: @masked(-1) -> 0x123456789
; x86-64 @masked: one "mov"
define i64 @masked(i64 %x) {
  %r = and i64 %x, 4886718345
  ret i64 %r
}

; run: @widened(@cell) -> -3
; x86-64 @widened: one "movslq (%rdi)"
define i64 @widened(ptr %p) {
  %v = load volatile i32, ptr %p
  %r = sext i32 %v to i64
  ret i64 %r
}

; A volatile load keeps its width, and its place among the others.
; run: @two_reads(@cell, @cell) -> 1
; x86-64 @two_reads: "(%rdi)" before "(%rsi)", no "testb $1, (%r"
define i32 @two_reads(ptr %p, ptr %q) {
  %a = load volatile i32, ptr %p
  %b = load volatile i32, ptr %q
  %low = and i32 %b, 1
  %odd = icmp ne i32 %low, 0
  %r = select i1 %odd, i32 1, i32 %a
  ret i32 %r
}

define i64 @last_three(i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f, i32 %g, ptr %h, i64 %i) noinline {
  %wide = sext i32 %g to i64
  %loaded = load i64, ptr %h
  %product = mul i64 %wide, %loaded
  %r = sub i64 %product, %i
  ret i64 %r
}

; The slot's address is taken while the stack pointer is raised.
; run: @pushed(7) -> -114
; x86-64 @pushed: one "pushq $100", one "pushq $-2"
define i64 @pushed(i64 %x) {
  %slot = alloca i64
  store i64 %x, ptr %slot
  %r = call i64 @last_three(i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i32 -2, ptr %slot, i64 100)
  ret i64 %r
}

define void @store_one(ptr %p) noinline {
  store i32 1, ptr %p
  ret void
}

; run: @unless_null(null)
; run: @unless_null(@cell)
; run: @widened(@cell) -> 1
; x86-64 @unless_null: one "jne store_one", no "jmp"
define void @unless_null(ptr %p) {
  %none = icmp eq ptr %p, null
  br i1 %none, label %done, label %more
more:
  tail call void @store_one(ptr %p)
  ret void
done:
  ret void
}

; A fused sum overwrites its addend, so exchanging its factors does not move its result.
; run: @factor_is_addend(2.0, 3.0) -> 9.0
; x86-64/v3 @factor_is_addend: one "vfmadd", no "vfmadd231ss %xmm1, %xmm0, %xmm0"
define float @factor_is_addend(float %y, float %x) {
  %r = call float @llvm.fma.f32(float %x, float %y, float %x)
  ret float %r
}
