; A function that prefers narrow vectors and needs no wider ones gets no 512-bit registers from LLVM either, unless
; the CPU can do no other.
; x86-64 -mattr=+avx512f @upper_half: has "%zmm0, (%rdi)"
; x86-64/knl: error "`<8 x i64>` is passed and returned in a 512-bit register, which needs all of x86-64-v4"

; x86-64/v4 @upper_half: has "%ymm1, 32(%rdi)"
define void @upper_half(<8 x i64> %x, ptr %to) #0 {
  store <8 x i64> %x, ptr %to, align 1
  ret void
}

; With `avx512bw`, 64 truth values are bytes of two registers. Without it, each is an argument of its own.
; x86-64/v4 @truths: no "(%rsp)", has "%ymm1"
; x86-64/v3 @truths: has "(%rsp)"
define i64 @truths(<64 x i1> %x) #0 {
  %r = bitcast <64 x i1> %x to i64
  ret i64 %r
}

; Without a preference of its own, it has its CPU's.
; x86-64/v4 @as_tuned: no "zmm"
; x86-64/znver4 @as_tuned: no "ymm"
define void @as_tuned(ptr %p) #1 {
  %x = load <16 x i32>, ptr %p
  %y = add <16 x i32> %x, %x
  store <16 x i32> %y, ptr %p
  ret void
}

; x86-64/v4 @prefers_wide: no "ymm"
define void @prefers_wide(ptr %p) #2 {
  %x = load <16 x i32>, ptr %p
  %y = add <16 x i32> %x, %x
  store <16 x i32> %y, ptr %p
  ret void
}

; x86-64/v4 @needs_wide: no "ymm"
define void @needs_wide(ptr %p) alwaysinline #3 {
  %x = load <16 x i32>, ptr %p
  %y = add <16 x i32> %x, %x
  store <16 x i32> %y, ptr %p
  ret void
}

; x86-64/v4 @takes_on_the_need: has "zmm", no "ymm"
define void @takes_on_the_need(ptr %p) #0 {
  call void @needs_wide(ptr %p)
  ret void
}

; A copy has wide pieces only if they are preferred.
; x86-64/v4 @narrow_copy: no "zmm"
define void @narrow_copy(ptr %to, ptr %from) #3 {
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 128, i1 false)
  ret void
}

; x86-64/v4 @wide_copy: 4 "zmm"
define void @wide_copy(ptr %to, ptr %from) #2 {
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 128, i1 false)
  ret void
}

attributes #0 = { "min-legal-vector-width"="256" "prefer-vector-width"="256" }
attributes #1 = { "min-legal-vector-width"="0" }
attributes #2 = { "min-legal-vector-width"="0" "prefer-vector-width"="512" }
attributes #3 = { "min-legal-vector-width"="512" "prefer-vector-width"="256" }
