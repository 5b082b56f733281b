; What has no instruction is a loop round a compare-and-exchange, which at 128 bits needs cmpxchg16b or the library.
; targets: interp x86-64/v2
; x86-64 @wide: has "__atomic_compare_exchange", has "__atomic_load"
; x86-64/v2 @wide: has "cmpxchg16b", no "call"
; x86-64/v2 @unused: no "cmpxchg"
; x86-64/v2 @ordered: one "xchg"
; run: @nand(12, 10) -> -9
; run: @add_float(1.5, 2.0) -> 3.5
; run: @decrement(0, 7) -> 7
; run: @decrement(9, 7) -> 7
; run: @decrement(5, 7) -> 4
; run: @subtract(9, 7) -> {2, 0}
; run: @subtract(5, 7) -> {5, 0}
; run: @subtract(20, 7) -> {13, 6}
; run: @greatest(1.5, nan) -> nan
; run: @greatest(1.5, 2.0) -> 2.0
; run: @wide(-1) -> 1
@cell = global i128 0, align 16

define i32 @nand(i32 %a, i32 %b) {
  store i32 %a, ptr @cell
  %old = atomicrmw nand ptr @cell, i32 %b seq_cst
  %new = load i32, ptr @cell
  ret i32 %new
}

define double @add_float(double %a, double %b) {
  store atomic double %a, ptr @cell release, align 8
  %old = atomicrmw fadd ptr @cell, double %b monotonic
  %new = load atomic double, ptr @cell acquire, align 8
  ret double %new
}

define i8 @decrement(i8 %a, i8 %b) {
  store i8 %a, ptr @cell
  %old = atomicrmw udec_wrap ptr @cell, i8 %b monotonic
  %new = load i8, ptr @cell
  ret i8 %new
}

define i64 @wide(i64 %low) {
  %value = zext i64 %low to i128
  store atomic i128 %value, ptr @cell seq_cst, align 16
  %old = atomicrmw add ptr @cell, i128 1 seq_cst
  %new = load atomic i128, ptr @cell seq_cst, align 16
  %shifted = lshr i128 %new, 64
  %high = trunc i128 %shifted to i64
  ret i64 %high
}

define void @unused(ptr %p, i32 %bits) {
  %old = atomicrmw or ptr %p, i32 %bits seq_cst
  ret void
}

define void @ordered(ptr %p, ptr %value) {
  store atomic ptr %value, ptr %p seq_cst, align 8
  ret void
}

define { i16, i16 } @subtract(i16 %a, i16 %b) {
  store i16 %a, ptr @cell
  %old = atomicrmw usub_cond ptr @cell, i16 %b seq_cst
  %between = atomicrmw usub_sat ptr @cell, i16 %b seq_cst
  %new = load i16, ptr @cell
  %first = insertvalue { i16, i16 } undef, i16 %between, 0
  %both = insertvalue { i16, i16 } %first, i16 %new, 1
  ret { i16, i16 } %both
}

define float @greatest(float %a, float %b) {
  store float %a, ptr @cell
  %old = atomicrmw fmaximum ptr @cell, float %b seq_cst
  %new = load float, ptr @cell
  ret float %new
}
