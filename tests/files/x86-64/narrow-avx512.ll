; A function that prefers narrow vectors and needs no wider ones gets no 512-bit registers from LLVM either, unless
; the CPU can do no other.
; x86-64 -mattr=+avx512f: error "`<8 x i64>` is passed and returned in a 512-bit register"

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

attributes #0 = { "min-legal-vector-width"="256" "prefer-vector-width"="256" }
