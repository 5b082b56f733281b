; targets: x86-64 x86-64/v3

; From here on, denormal operands count as zero and denormal results become zero.
define internal void @flush() noinline {
  %word = alloca i32
  store i32 40896, ptr %word
  call void @llvm.x86.sse.ldmxcsr(ptr %word)
  ret void
}
; run: @start() -> 0
define i32 @start() {
  call void @flush()
  ret i32 0
}

; Operands that are equal there give one of the two, not a mixture of their bits.
; run: @least(0x80000000, 5) -> 0x80000000
; run: @least(5, 0x80000000) -> 0x80000000
; run: @least(0x80000006, 0x80000001) -> 0x80000006
define i32 @least(i32 %a, i32 %b) #0 {
  %x = bitcast i32 %a to float
  %y = bitcast i32 %b to float
  %least = call float @llvm.minimum.f32(float %x, float %y)
  %bits = bitcast float %least to i32
  ret i32 %bits
}

; run: @least_lanes(<0x80000000, 5, 0, 0x3f800000>, <5, 0x80000000, 0x80000000, 0>) -> <0x80000000, 0x80000000, 0x80000000, 0>
define <4 x i32> @least_lanes(<4 x i32> %a, <4 x i32> %b) #0 {
  %x = bitcast <4 x i32> %a to <4 x float>
  %y = bitcast <4 x i32> %b to <4 x float>
  %least = call <4 x float> @llvm.minimumnum.v4f32(<4 x float> %x, <4 x float> %y)
  %bits = bitcast <4 x float> %least to <4 x i32>
  ret <4 x i32> %bits
}

; A select is no arithmetic, and gives the denormal as it is.
; run: @chosen(5) -> 5
define i32 @chosen(i32 %a) #0 {
  %x = bitcast i32 %a to float
  %is_less = fcmp olt float %x, 1.0
  %least = select i1 %is_less, float %x, float 1.0
  %bits = bitcast float %least to i32
  ret i32 %bits
}

; run: @chosen_lanes(<5, 0>) -> <5, 0>
define <2 x i64> @chosen_lanes(<2 x i64> %a) #0 {
  %x = bitcast <2 x i64> %a to <2 x double>
  %is_less = fcmp olt <2 x double> %x, <double 1.0, double 1.0>
  %least = select <2 x i1> %is_less, <2 x double> %x, <2 x double> <double 1.0, double 1.0>
  %bits = bitcast <2 x double> %least to <2 x i64>
  ret <2 x i64> %bits
}

; Constants give what variables would.
; run: @equals_zero() -> 1
define i1 @equals_zero() #0 {
  %is_zero = fcmp oeq double 0x0000000000000001, 0.0
  ret i1 %is_zero
}

; run: @scaled() -> <0, 0x4000000000000000>
; x86-64 @scaled: one "mulpd"
define <2 x i64> @scaled() #0 {
  %product = fmul <2 x double> <double 0x0008000000000000, double 1.0>, <double 4.0, double 2.0>
  %bits = bitcast <2 x double> %product to <2 x i64>
  ret <2 x i64> %bits
}

; run: @canonical() -> 0x80000000
define i32 @canonical() "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %flushed = call float @llvm.canonicalize.f32(float 0xB6A0000000000000)
  %bits = bitcast float %flushed to i32
  ret i32 %bits
}

; A class is a matter of bits in every mode.
; run: @is_zero(1) -> 0
define i1 @is_zero(i32 %bits) #0 {
  %x = bitcast i32 %bits to float
  %is_zero = call i1 @llvm.is.fpclass.f32(float %x, i32 96)
  ret i1 %is_zero
}

; The comparison in an unoptimized function does not decide its branch early, nor does it once that is inlined.
; run: @inlines() -> 1
define internal i32 @branches(double %x) alwaysinline "denormal-fp-math"="dynamic,dynamic" {
  %slot = alloca double
  store double %x, ptr %slot
  %loaded = load double, ptr %slot
  %is_zero = fcmp oeq double %loaded, 0.0
  br i1 %is_zero, label %yes, label %no
yes:
  ret i32 1
no:
  ret i32 2
}

define i32 @inlines() {
  %answer = call i32 @branches(double 0x0000000000000001)
  ret i32 %answer
}

; x86-64 @normal: no "mulsd"
define double @normal() #0 {
  %product = fmul double 3.0, 0.5
  ret double %product
}

declare void @llvm.x86.sse.ldmxcsr(ptr)
declare float @llvm.minimum.f32(float, float)
declare <4 x float> @llvm.minimumnum.v4f32(<4 x float>, <4 x float>)
declare float @llvm.canonicalize.f32(float)
declare i1 @llvm.is.fpclass.f32(float, i32)

attributes #0 = { "denormal-fp-math"="preserve-sign,preserve-sign" }
