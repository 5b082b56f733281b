; targets: x86-64/x86-64 x86-64/v3

@words = global [8 x i32] [i32 10, i32 11, i32 12, i32 13, i32 14, i32 15, i32 16, i32 17], align 32

; Lanes that are off point far outside, and so may the register's spare ones.
; run: @scaled(<3, -4, 100000000, 0, -1>) -> <17, 10, 100000000, 14, 13>
; x86-64/v3 @scaled: one "vpgatherdd", no "j"
define <5 x i32> @scaled(<5 x i32> %indices) {
  %middle = getelementptr i32, ptr @words, i64 4
  %addresses = getelementptr i32, ptr %middle, <5 x i32> %indices
  %on = icmp slt <5 x i32> %indices, splat (i32 4)
  %r = call <5 x i32> @llvm.masked.gather.v5i32.v5p0(<5 x ptr> %addresses, <5 x i1> %on, <5 x i32> %indices)
  ret <5 x i32> %r
}

; run: @pointers(<7, 6, 5, 4, 0, 1, 2, 3>) -> <17, 16, 15, 14, 10, 11, 12, 13>
; x86-64/v3 @pointers: two "vpgatherqd"
define <8 x i32> @pointers(<8 x i64> %indices) {
  %addresses = getelementptr i32, ptr @words, <8 x i64> %indices
  %r = call <8 x i32> @llvm.masked.gather.v8i32.v8p0(<8 x ptr> %addresses, <8 x i1> splat (i1 true), <8 x i32> poison)
  ret <8 x i32> %r
}

; run: @two_of_four(<1, 6>, <-1, 0, -1, -1>) -> <11, 9, 0, 0>
; x86-64/v3 @two_of_four: one "vpgatherqd"
define <4 x i32> @two_of_four(<2 x i64> %indices, <4 x i32> %mask) {
  %r = call <4 x i32> @llvm.x86.avx2.gather.q.d(<4 x i32> splat (i32 9), ptr @words, <2 x i64> %indices, <4 x i32> %mask, i8 4)
  ret <4 x i32> %r
}

; A store that is not aligned has no form that goes round the cache.
; run: @streams(@words, @words, @words, <1, 2, 3, 4>) -> <1, 2, 3, 4>
; x86-64 @streams: one "movntps", no "movntdqa"
; x86-64/v3 @streams: one "vmovntps", one "vmovntdqa"
define <4 x i32> @streams(ptr %loose, ptr %to, ptr %from, <4 x i32> %v) {
  store <4 x i32> %v, ptr %loose, align 4, !nontemporal !0
  store <4 x i32> %v, ptr %to, align 16, !nontemporal !0
  %r = load <4 x i32>, ptr %from, align 16, !nontemporal !0
  ret <4 x i32> %r
}

; run: @merged(@words)
; x86-64 @merged: one "movnti"
define void @merged(ptr %to) {
  %next = getelementptr i8, ptr %to, i64 4
  store i32 1, ptr %to, align 8, !nontemporal !0
  store i32 2, ptr %next, align 4, !nontemporal !0
  ret void
}

; run: @first_word() -> 0x200000001
define i64 @first_word() {
  %r = load i64, ptr @words
  ret i64 %r
}

declare <5 x i32> @llvm.masked.gather.v5i32.v5p0(<5 x ptr>, <5 x i1>, <5 x i32>)
declare <8 x i32> @llvm.masked.gather.v8i32.v8p0(<8 x ptr>, <8 x i1>, <8 x i32>)
declare <4 x i32> @llvm.x86.avx2.gather.q.d(<4 x i32>, ptr, <2 x i64>, <4 x i32>, i8)

!0 = !{i32 1}
