; An intrinsic with a constant control is a shuffle like any other. Bits of the control that the CPU ignores are set.
; targets: x86-64/v3

; run: @bytes(<0x03020100, 0x07060504, 0x0b0a0908, 0x0f0e0d0c>) -> <0, 0x0b0a0908, 0x03020100, 0x0f0e0d0c>
; x86-64/v3 @bytes: one "xmm0"
define <4 x i32> @bytes(<4 x i32> %a) {
  %bytes = bitcast <4 x i32> %a to <16 x i8>
  %moved = call <16 x i8> @llvm.x86.ssse3.pshuf.b.128(<16 x i8> %bytes,
      <16 x i8> <i8 124, i8 13, i8 30, i8 15, i8 0, i8 65, i8 2, i8 3, i8 8, i8 9, i8 10, i8 43, i8 -128, i8 -1, i8 -100, i8 -7>)
  %words = bitcast <16 x i8> %moved to <4 x i32>
  %r = shufflevector <4 x i32> %words, <4 x i32> poison, <4 x i32> <i32 3, i32 2, i32 1, i32 0>
  ret <4 x i32> %r
}

; run: @inserted(<1.0, 2.0, 3.0, 4.0>, <5.0, 6.0, 7.0, 8.0>) -> <0.0, 3.0, 7.0, 1.0>
define <4 x float> @inserted(<4 x float> %a, <4 x float> %b) {
  %with = call <4 x float> @llvm.x86.sse41.insertps(<4 x float> %a, <4 x float> %b, i8 152)
  %r = call <4 x float> @llvm.x86.avx.vpermilvar.ps(<4 x float> %with, <4 x i32> <i32 7, i32 -2, i32 257, i32 128>)
  ret <4 x float> %r
}

; run: @doubles(<1.0, 2.0, 3.0, 4.0>, <5.0, 6.0, 7.0, 8.0>) -> <2.0, 6.0, 7.0, 4.0>
; x86-64/v3 @doubles: no "blendv", no "rip"
define <4 x double> @doubles(<4 x double> %a, <4 x double> %b) {
  %moved = call <4 x double> @llvm.x86.avx.vpermilvar.pd.256(<4 x double> %a, <4 x i64> <i64 2, i64 1, i64 5, i64 -1>)
  %r = call <4 x double> @llvm.x86.avx.blendv.pd.256(<4 x double> %moved, <4 x double> %b,
      <4 x double> <double 1.5, double -0.0, double -3.0, double 0x7fffffffffffffff>)
  ret <4 x double> %r
}

; run: @across(<0, 1, 2, 3, 4, 5, 6, 7>) -> <0, 1, 2, 3, 4, 5, 6, 7>
; x86-64/v3 @across: no "ymm"
define <8 x i32> @across(<8 x i32> %a) {
  %moved = call <8 x i32> @llvm.x86.avx2.permd(<8 x i32> %a, <8 x i32> <i32 -1, i32 14, i32 133, i32 4, i32 3, i32 2, i32 1, i32 256>)
  %r = shufflevector <8 x i32> %moved, <8 x i32> poison, <8 x i32> <i32 7, i32 6, i32 5, i32 4, i32 3, i32 2, i32 1, i32 0>
  ret <8 x i32> %r
}

; A pack is no move where it may saturate.
; run: @saturated(<1, 70000, -5, 4>) -> <4, 0, 65535, 1>
define <4 x i16> @saturated(<4 x i32> %a) {
  %packed = call <8 x i16> @llvm.x86.sse41.packusdw(<4 x i32> %a, <4 x i32> %a)
  %r = shufflevector <8 x i16> %packed, <8 x i16> poison, <4 x i32> <i32 3, i32 6, i32 1, i32 4>
  ret <4 x i16> %r
}

declare <16 x i8> @llvm.x86.ssse3.pshuf.b.128(<16 x i8>, <16 x i8>)
declare <4 x float> @llvm.x86.sse41.insertps(<4 x float>, <4 x float>, i8)
declare <4 x float> @llvm.x86.avx.vpermilvar.ps(<4 x float>, <4 x i32>)
declare <4 x double> @llvm.x86.avx.vpermilvar.pd.256(<4 x double>, <4 x i64>)
declare <4 x double> @llvm.x86.avx.blendv.pd.256(<4 x double>, <4 x double>, <4 x double>)
declare <8 x i32> @llvm.x86.avx2.permd(<8 x i32>, <8 x i32>)
declare <8 x i16> @llvm.x86.sse41.packusdw(<4 x i32>, <4 x i32>)
