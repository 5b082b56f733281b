; Fast-math flags allow a rewrite only where every operation has them.
; targets: interp x86-64 x86-64/v3

; run: @fused(2.0, 3.0, 1.0) -> 7.0
; x86-64/v3 @fused: one "vfmadd"
; x86-64/v3 -O0 @fused: no "vfmadd"
define double @fused(double %a, double %b, double %c) {
  %p = fmul contract double %a, %b
  %r = fadd contract double %c, %p
  ret double %r
}

; x86-64/v3 @fused_lanes: one "vfnmadd"
define <8 x float> @fused_lanes(<8 x float> %a, <8 x float> %b, <8 x float> %c) {
  %p = fmul fast <8 x float> %a, %b
  %r = fsub fast <8 x float> %c, %p
  ret <8 x float> %r
}

; x86-64/v3 @rounded_product: no "vfmadd"
define double @rounded_product(double %a, double %b, double %c) {
  %p = fmul double %a, %b
  %r = fadd fast double %p, %c
  ret double %r
}

; run: @scaled(3.0) -> 66.0
; x86-64 @scaled: one "mulss", no "add"
define float @scaled(float %x) {
  %a = fmul fast float %x, 7.0
  %b = fmul fast float %a, 3.0
  %r = fadd fast float %b, %x
  ret float %r
}

; run: @signed_zero(-0.0) -> 0.0
; x86-64 @signed_zero: one "addss"
define float @signed_zero(float %x) {
  %r = fadd nnan reassoc float %x, 0.0
  ret float %r
}

; x86-64 @any_zero: no "addss"
define float @any_zero(float %x) {
  %r = fadd nsz float %x, 0.0
  ret float %r
}

; run: @least(2.0, 1.0) -> 1.0
; x86-64 @least: one "minsd", no "cmp"
define double @least(double %a, double %b) {
  %r = call nnan double @llvm.minnum.f64(double %a, double %b)
  ret double %r
}

; x86-64 @by_reciprocal: one "mulsd", no "div"
define double @by_reciprocal(double %x) {
  %r = fdiv arcp double %x, 3.0
  ret double %r
}

; The reciprocal of this number is infinite.
; run: @by_denormal(0x0000000000000002) -> 2.0
define double @by_denormal(double %x) {
  %r = fdiv arcp double %x, 0x0000000000000001
  ret double %r
}

; LLVM's old spelling of a negation.
; run: @negated(0.0) -> -0.0
; x86-64 @negated: no "subsd"
define double @negated(double %x) {
  %r = fsub double -0.0, %x
  ret double %r
}
