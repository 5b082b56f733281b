; Scalar floats: selects without branches, fused sums, saturating conversions and classes.
; targets: x86-64 x86-64/v3

; run: @choose(1.0, 2.0, 3.0, 4.0) -> 3.0
; run: @choose(nan, 2.0, 3.0, 4.0) -> 4.0
; x86-64 @choose: no "ucomi"
; x86-64/v3 @choose: one "vblendvpd", no "ucomi"
define double @choose(double %x, double %y, double %a, double %b) {
  %c = fcmp ole double %x, %y
  %r = select i1 %c, double %a, double %b
  ret double %r
}

; run: @at_most(9.0) -> 2.0
; run: @at_most(nan) -> 2.0
; x86-64 @at_most: one "minss", no "cmp"
define float @at_most(float %x) {
  %c = fcmp uge float %x, 2.0
  %r = select i1 %c, float 2.0, float %x
  ret float %r
}

; run: @if_equal(nan, nan, 1, 2) -> 2
; run: @if_equal(0.0, -0.0, 1, 2) -> 1
; x86-64 @if_equal: two "cmov", no "set"
define i32 @if_equal(float %x, float %y, i32 %a, i32 %b) {
  %c = fcmp oeq float %x, %y
  %r = select i1 %c, i32 %a, i32 %b
  ret i32 %r
}

; run: @negated_product(2.0, 3.0, 1.0) -> -7.0
; x86-64/v3 @negated_product: one "vfnmsub", no "xor"
define double @negated_product(double %x, double %y, double %z) {
  %a = fneg double %x
  %c = fneg double %z
  %r = call double @llvm.fmuladd.f64(double %a, double %y, double %c)
  ret double %r
}

; run: @least(0.0, -0.0) -> -0.0
; run: @least(-0.0, 0.0) -> -0.0
; run: @least(1.0, nan) -> nan
; x86-64/v3 @least: no "vmovd", no "ucomi"
define float @least(float %a, float %b) {
  %r = call float @llvm.minimum.f32(float %a, float %b)
  ret float %r
}

; run: @to_byte(-1000.0) -> -128
; run: @to_byte(127.9) -> 127
; run: @to_byte(nan) -> 0
; x86-64 @to_byte: no "cmov"
define i8 @to_byte(double %x) {
  %r = call i8 @llvm.fptosi.sat.i8.f64(double %x)
  ret i8 %r
}

; All but the positive finite numbers are one run of bits.
; run: @is_no_size(1.0) -> 0
; run: @is_no_size(-0.0) -> 1
; run: @is_no_size(nan) -> 1
; x86-64 @is_no_size: one "cmp"
define i1 @is_no_size(float %x) {
  %r = call i1 @llvm.is.fpclass.f32(float %x, i32 575)
  ret i1 %r
}

; run: @is_nan(nan) -> 1
; run: @is_nan(0x7FF0000000000000) -> 0
; x86-64 @is_nan: one "ucomisd"
define i1 @is_nan(double %x) {
  %r = call i1 @llvm.is.fpclass.f64(double %x, i32 3)
  ret i1 %r
}
