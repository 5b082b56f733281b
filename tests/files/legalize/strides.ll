; Shuffles across the halves of a 256-bit register, as strided and reversed loops need them.
; targets: interp x86-64/x86-64 x86-64/v3

; run: @odd_lanes(<0, 1, 2, 3, 4, 5, 6, 7>, <8, 9, 10, 11, 12, 13, 14, 15>) -> <1, 3, 5, 7, 9, 11, 13, 15>
; x86-64/v3 @odd_lanes: one "vshufps", one "vpermq", no "blend"
define <8 x i32> @odd_lanes(<8 x i32> %a, <8 x i32> %b) {
  %r = shufflevector <8 x i32> %a, <8 x i32> %b, <8 x i32> <i32 1, i32 3, i32 5, i32 7, i32 9, i32 11, i32 13, i32 15>
  ret <8 x i32> %r
}

; run: @upper_pairs(<0, 1, 2, 3, 4, 5, 6, 7>, <8, 9, 10, 11, 12, 13, 14, 15>) -> <4, 12, 5, 13, 6, 14, 7, 15>
; x86-64/v3 @upper_pairs: one "vpunpckhdq", no "blend"
define <8 x i32> @upper_pairs(<8 x i32> %a, <8 x i32> %b) {
  %r = shufflevector <8 x i32> %a, <8 x i32> %b, <8 x i32> <i32 4, i32 12, i32 5, i32 13, i32 6, i32 14, i32 7, i32 15>
  ret <8 x i32> %r
}

; run: @distances(<-32768, 5, 9, 0>, <32767, 9, 5, -1>) -> <65535, 4, 4, 1>
; x86-64/v3 @distances: one "vpmaxsw", no "vpabs"
define <4 x i16> @distances(<4 x i16> %a, <4 x i16> %b) {
  %x = sext <4 x i16> %a to <4 x i32>
  %y = sext <4 x i16> %b to <4 x i32>
  %difference = sub <4 x i32> %x, %y
  %size = call <4 x i32> @llvm.abs.v4i32(<4 x i32> %difference, i1 true)
  %r = trunc <4 x i32> %size to <4 x i16>
  ret <4 x i16> %r
}

; run: @at_least_one(nan) -> 1.0
; run: @at_least_one(2.5) -> 2.5
; x86-64/v3 @at_least_one: one "vmaxsd", no "comi"
define double @at_least_one(double %x) {
  %r = call double @llvm.maxnum.f64(double 1.0, double %x)
  ret double %r
}
