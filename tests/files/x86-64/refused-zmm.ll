; With AVX-512, LLVM passes 512 bits in one register. We have none, and two YMM registers are not where it looks.
; x86-64/v4: error "`<16 x float>` is passed and returned in a 512-bit register"
; x86-64 -mattr=+avx512f: error "in function `any_width`"

define void @any_width(ptr %function) {
  call void %function(<16 x float> zeroinitializer)
  ret void
}
