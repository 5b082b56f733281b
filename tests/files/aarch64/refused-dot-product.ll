; The CPU lacks `dotprod`.
; aarch64: error "llvm.aarch64.neon.udot"
define <4 x i32> @f(<4 x i32> %sums, <16 x i8> %a) {
  %r = call <4 x i32> @llvm.aarch64.neon.udot.v4i32.v16i8(<4 x i32> %sums, <16 x i8> %a, <16 x i8> %a)
  ret <4 x i32> %r
}

declare <4 x i32> @llvm.aarch64.neon.udot.v4i32.v16i8(<4 x i32>, <16 x i8>, <16 x i8>)
