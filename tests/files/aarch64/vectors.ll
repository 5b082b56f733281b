; Generic operations on vectors, as NEON does them.
; targets: interp aarch64

; run: @widened_sum(0x0102030405060708, 0xff00ff00ff00ff00) -> 1056
; aarch64 @widened_sum: one "uaddl", one "addv"
define i16 @widened_sum(i64 %x, i64 %y) {
  %a = bitcast i64 %x to <8 x i8>
  %b = bitcast i64 %y to <8 x i8>
  %wide_a = zext <8 x i8> %a to <8 x i16>
  %wide_b = zext <8 x i8> %b to <8 x i16>
  %sums = add <8 x i16> %wide_a, %wide_b
  %sum = call i16 @llvm.vector.reduce.add.v8i16(<8 x i16> %sums)
  ret i16 %sum
}

; run: @spread_bytes(0x11223344) -> 0x44332211
; aarch64 @spread_bytes: one "ushl", no "neg"
define i32 @spread_bytes(i32 %x) {
  %one = insertelement <4 x i32> poison, i32 %x, i32 0
  %all = shufflevector <4 x i32> %one, <4 x i32> poison, <4 x i32> zeroinitializer
  %shifted = lshr <4 x i32> %all, <i32 24, i32 16, i32 8, i32 0>
  %bytes = trunc <4 x i32> %shifted to <4 x i8>
  %word = bitcast <4 x i8> %bytes to i32
  ret i32 %word
}

; run: @mask_bits(0x0005000000050005) -> 11
; aarch64 @mask_bits: one "cmeq", one "addv"
define i32 @mask_bits(i64 %x) {
  %a = bitcast i64 %x to <4 x i16>
  %mask = icmp eq <4 x i16> %a, splat (i16 5)
  %bits = bitcast <4 x i1> %mask to i4
  %wide = zext i4 %bits to i32
  ret i32 %wide
}

; run: @any_order(0x0706050403020100, 0x0f0e0d0c0b0a0908) -> 0x020c0007090e0103
; aarch64 @any_order: one "tbl"
define i64 @any_order(i64 %x, i64 %y) {
  %a = bitcast i64 %x to <8 x i8>
  %b = bitcast i64 %y to <8 x i8>
  %mixed = shufflevector <8 x i8> %a, <8 x i8> %b, <8 x i32> <i32 3, i32 1, i32 14, i32 9, i32 7, i32 0, i32 12, i32 2>
  %word = bitcast <8 x i8> %mixed to i64
  ret i64 %word
}

; aarch64 @reversed: one "rev64", one "ext ", no "tbl"
define <4 x i32> @reversed(<4 x i32> %a) {
  %r = shufflevector <4 x i32> %a, <4 x i32> poison, <4 x i32> <i32 3, i32 2, i32 1, i32 0>
  ret <4 x i32> %r
}

; aarch64 @narrowed: one "uzp1", no "xtn"
define <8 x i16> @narrowed(<8 x i32> %a) {
  %r = trunc <8 x i32> %a to <8 x i16>
  ret <8 x i16> %r
}

; aarch64 @small_constant: one "mvni", no "ldr"
define <4 x i32> @small_constant() {
  ret <4 x i32> splat (i32 -4609)
}

declare i16 @llvm.vector.reduce.add.v8i16(<8 x i16>)
