; Intrinsics that are wider than any row are done in pieces.
; targets: x86-64/v3
; flags: -mattr=+pclmul

; run: @products(<0, 3, 0, 5, 0, 7, 0, -1>, <3, 0, 3, 0, 3, 0, 2, 0>) -> <5, 0, 15, 0, 9, 0, -2, 1>
define <8 x i64> @products(<8 x i64> %a, <8 x i64> %b) {
  %r = call <8 x i64> @llvm.x86.pclmulqdq.512(<8 x i64> %a, <8 x i64> %b, i8 1)
  ret <8 x i64> %r
}

; run: @shifted(<1, 2, 3, 4, 5, 6, 7, 8>, <4, 99>) -> <16, 32, 48, 64, 80, 96, 112, 128>
define <8 x i64> @shifted(<8 x i64> %a, <2 x i64> %count) {
  %r = call <8 x i64> @llvm.x86.avx512.psll.q.512(<8 x i64> %a, <2 x i64> %count)
  ret <8 x i64> %r
}

; These operands spell out the table.
; run: @table(<0xf0, 0xf0>, <0xcc, 0xcc>, <0xaa, 0xaa>) -> <0xca, 0xca>
define <2 x i64> @table(<2 x i64> %a, <2 x i64> %b, <2 x i64> %c) {
  %r = call <2 x i64> @llvm.x86.avx512.pternlog.q.128(<2 x i64> %a, <2 x i64> %b, <2 x i64> %c, i32 202)
  ret <2 x i64> %r
}
