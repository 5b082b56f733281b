; An intrinsic is refused if the CPU lacks its instruction.
; x86-64: error "llvm.x86.ssse3.pshuf.b.128"
; x86-64/v2: one "pshufb"
define <16 x i8> @pick(<16 x i8> %a, <16 x i8> %b) {
  %v = call <16 x i8> @llvm.x86.ssse3.pshuf.b.128(<16 x i8> %a, <16 x i8> %b)
  ret <16 x i8> %v
}

declare <16 x i8> @llvm.x86.ssse3.pshuf.b.128(<16 x i8>, <16 x i8>)
