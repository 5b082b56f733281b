; The legalizer calls `fmod` by name, so a local one keeps its parameters although its one caller passes a constant.
; targets: x86-64

define internal double @fmod(double %a, double %b) noinline {
  %r = fsub double %a, %b
  ret double %r
}

; run: @both(7.0, 1.0) -> 3.0
define double @both(double %x, double %y) {
  %divisor = call double @fmod(double 5.0, double %y)
  %r = frem double %x, %divisor
  ret double %r
}
