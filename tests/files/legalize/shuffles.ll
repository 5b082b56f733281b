; What moves bytes is merged, however it is spelled, and takes few instructions.
; targets: interp x86-64/x86-64 x86-64/v2 x86-64/sandybridge x86-64/v3

@row = global [8 x i32] [i32 10, i32 11, i32 12, i32 13, i32 14, i32 15, i32 16, i32 17], align 32
@out = global [16 x i32] zeroinitializer, align 32

; run: @there_and_back(<1, 2, 3, 4>) -> <1, 2, 3, 4>
; x86-64/v3 @there_and_back: no "xmm"
define <4 x i32> @there_and_back(<4 x i32> %a) {
  %turned = shufflevector <4 x i32> %a, <4 x i32> poison, <4 x i32> <i32 1, i32 2, i32 3, i32 0>
  %bytes = bitcast <4 x i32> %turned to <16 x i8>
  %back = shufflevector <16 x i8> %bytes, <16 x i8> poison,
      <16 x i32> <i32 12, i32 13, i32 14, i32 15, i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8, i32 9, i32 10, i32 11>
  %r = bitcast <16 x i8> %back to <4 x i32>
  ret <4 x i32> %r
}

; run: @lane_and_zero(<1.0, 2.0, 3.0, 4.0>, <5.0, 6.0, 7.0, 8.0>) -> <1.0, 8.0, 0.0, 4.0>
; x86-64/v3 @lane_and_zero: one "xmm0", one "vinsertps"
define <4 x float> @lane_and_zero(<4 x float> %a, <4 x float> %b) {
  %x = extractelement <4 x float> %b, i64 3
  %with = insertelement <4 x float> %a, float %x, i64 1
  %r = insertelement <4 x float> %with, float 0.0, i64 2
  ret <4 x float> %r
}

; run: @neighbours(@row) -> <13, 10, 12, 11>
; x86-64/v3 @neighbours: one "(%rdi)", no "insr"
define <4 x i32> @neighbours(ptr %p) {
  %p1 = getelementptr i32, ptr %p, i64 1
  %p2 = getelementptr i32, ptr %p, i64 2
  %p3 = getelementptr i32, ptr %p, i64 3
  %x0 = load i32, ptr %p
  %x1 = load i32, ptr %p1
  %x2 = load i32, ptr %p2
  %x3 = load i32, ptr %p3
  %v0 = insertelement <4 x i32> poison, i32 %x3, i64 0
  %v1 = insertelement <4 x i32> %v0, i32 %x0, i64 1
  %v2 = insertelement <4 x i32> %v1, i32 %x2, i64 2
  %r = insertelement <4 x i32> %v2, i32 %x1, i64 3
  ret <4 x i32> %r
}

; The second lane is overwritten between the loads, and the first after both.
; run: @written_between(@out) -> <0, 7>
define <2 x i64> @written_between(ptr %p) {
  %q = getelementptr i64, ptr %p, i64 1
  %x = load i64, ptr %p
  store volatile i64 7, ptr %q
  %y = load i64, ptr %q
  store volatile i64 9, ptr %p
  %v = insertelement <2 x i64> poison, i64 %x, i64 0
  %r = insertelement <2 x i64> %v, i64 %y, i64 1
  ret <2 x i64> %r
}

; run: @one_of_many(@row) -> <15, 15, 15, 15>
; x86-64/v3 @one_of_many: one "(%rdi)", no "ymm"
define <4 x i32> @one_of_many(ptr %p) {
  %v = load <8 x i32>, ptr %p
  %r = shufflevector <8 x i32> %v, <8 x i32> poison, <4 x i32> splat (i32 5)
  ret <4 x i32> %r
}

; x86-64/v3 @volatile_stays: one "vmovups (%rdi), %ymm"
define <4 x i32> @volatile_stays(ptr %p) {
  %v = load volatile <8 x i32>, ptr %p
  %r = shufflevector <8 x i32> %v, <8 x i32> poison, <4 x i32> splat (i32 5)
  ret <4 x i32> %r
}

; run: @both_halves(@row) -> <10, 11, 12, 13, 10, 11, 12, 13>
; x86-64/v3 @both_halves: one "vbroadcastf128", one "ymm"
define <8 x i32> @both_halves(ptr %p) {
  %v = load <4 x i32>, ptr %p
  %r = shufflevector <4 x i32> %v, <4 x i32> poison, <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 0, i32 1, i32 2, i32 3>
  ret <8 x i32> %r
}

; run: @zero_above(@row) -> <10, 0, 0, 0, 0, 0, 0, 0>
; x86-64/v3 @zero_above: one "mm0"
define <8 x i32> @zero_above(ptr %p) {
  %x = load i32, ptr %p
  %r = insertelement <8 x i32> zeroinitializer, i32 %x, i64 0
  ret <8 x i32> %r
}

; run: @store_upper(@out, <1, 2, 3, 4>) -> 4
; x86-64/v3 @store_upper: one "vextractf128 ... (%rdi)"
define i64 @store_upper(ptr %p, <4 x i64> %a) {
  %upper = shufflevector <4 x i64> %a, <4 x i64> poison, <2 x i32> <i32 2, i32 3>
  store <2 x i64> %upper, ptr %p
  %q = getelementptr i64, ptr %p, i64 1
  %r = load volatile i64, ptr %q
  ret i64 %r
}

; Both halves of the result share what is done to the operands.
; x86-64/v3 @interleave: two "vperm", two "vpunpck"
define void @interleave(<8 x i32> %a, <8 x i32> %b, ptr %p) {
  %r = shufflevector <8 x i32> %a, <8 x i32> %b,
      <16 x i32> <i32 0, i32 8, i32 1, i32 9, i32 2, i32 10, i32 3, i32 11, i32 4, i32 12, i32 5, i32 13, i32 6, i32 14, i32 7, i32 15>
  store <16 x i32> %r, ptr %p
  ret void
}

; run: @lower_sum(@row) -> <20, 22, 24, 26>
; x86-64/v3 @lower_sum: no "ymm", no "vzeroupper"
define <4 x i32> @lower_sum(ptr %p) {
  %v = load <8 x i32>, ptr %p
  %twice = add <8 x i32> %v, %v
  %r = shufflevector <8 x i32> %twice, <8 x i32> poison, <4 x i32> <i32 0, i32 1, i32 2, i32 3>
  ret <4 x i32> %r
}

; run: @pair_differences(<9.0, 1.0, 7.0, 2.0>, <5.0, 3.0, 4.0, 4.0>) -> <8.0, 5.0, 2.0, 0.0>
; x86-64/v3 @pair_differences: one "vhsubps", one "xmm0"
define <4 x float> @pair_differences(<4 x float> %a, <4 x float> %b) {
  %even = shufflevector <4 x float> %a, <4 x float> %b, <4 x i32> <i32 0, i32 2, i32 4, i32 6>
  %odd = shufflevector <4 x float> %a, <4 x float> %b, <4 x i32> <i32 1, i32 3, i32 5, i32 7>
  %r = fsub <4 x float> %even, %odd
  ret <4 x float> %r
}

; run: @other_way_round(<9.0, 1.0>, <5.0, 3.0>) -> <-8.0, -2.0>
define <2 x double> @other_way_round(<2 x double> %a, <2 x double> %b) {
  %even = shufflevector <2 x double> %a, <2 x double> %b, <2 x i32> <i32 0, i32 2>
  %odd = shufflevector <2 x double> %a, <2 x double> %b, <2 x i32> <i32 1, i32 3>
  %r = fsub <2 x double> %odd, %even
  ret <2 x double> %r
}

; run: @first_lane(<6.0, 1.0>, 4.0) -> <1.5, 1.0>
; x86-64/v3 @first_lane: one "xmm0", one "vdivsd"
define <2 x double> @first_lane(<2 x double> %a, double %y) {
  %x = extractelement <2 x double> %a, i64 0
  %quotient = fdiv double %x, %y
  %r = insertelement <2 x double> %a, double %quotient, i64 0
  ret <2 x double> %r
}

; run: @looked_up(<5, 6>, <1, 2>) -> <6, 5>
; x86-64/v3 @looked_up: no "rsp"
define <2 x i64> @looked_up(<2 x i64> %table, <2 x i64> %places) {
  %i = extractelement <2 x i64> %places, i64 0
  %j = extractelement <2 x i64> %places, i64 1
  %x = extractelement <2 x i64> %table, i64 %i
  %y = extractelement <2 x i64> %table, i64 %j
  %v = insertelement <2 x i64> poison, i64 %x, i64 0
  %r = insertelement <2 x i64> %v, i64 %y, i64 1
  ret <2 x i64> %r
}

; All users of a frozen vector see the same in its open lanes.
; run: @frozen(<1, 2, 3, 4>) -> <0, 0, 0, 0>
define <4 x i32> @frozen(<4 x i32> %a) {
  %open = shufflevector <4 x i32> %a, <4 x i32> poison, <4 x i32> <i32 3, i32 poison, i32 poison, i32 0>
  %fixed = freeze <4 x i32> %open
  %turned = shufflevector <4 x i32> %fixed, <4 x i32> poison, <4 x i32> <i32 3, i32 2, i32 1, i32 0>
  store volatile <4 x i32> %turned, ptr @out
  %read = load volatile <4 x i32>, ptr @out
  %back = shufflevector <4 x i32> %read, <4 x i32> poison, <4 x i32> <i32 3, i32 2, i32 1, i32 0>
  %r = sub <4 x i32> %back, %fixed
  ret <4 x i32> %r
}

; run: @two_computed_lanes(<5, 6, 7, 8>, 3, 1) -> 2
; x86-64/v3 @two_computed_lanes: one "xmm0"
define i32 @two_computed_lanes(<4 x i32> %a, i64 %i, i64 %j) {
  %x = extractelement <4 x i32> %a, i64 %i
  %y = extractelement <4 x i32> %a, i64 %j
  %r = sub i32 %x, %y
  ret i32 %r
}

; run: @odd_lanes(<4095, 2047, 1, 0x7005, 0, 0, 0, 0>) -> <0, -2048, 2, 6, 1, 1, 1, 1>
; x86-64/v3 @odd_lanes: no "extr", no "insr"
define <8 x i16> @odd_lanes(<8 x i16> %a) {
  %odd = trunc <8 x i16> %a to <8 x i12>
  %next = add <8 x i12> %odd, splat (i12 1)
  %r = sext <8 x i12> %next to <8 x i16>
  ret <8 x i16> %r
}
