; Each of these is just above a tie, and would be on it if it were first rounded to a wider float.
; targets: interp x86-64 x86-64/v3

; run: @from_wide(0x01010000000000000000000000000001) -> 0x7b81
define i16 @from_wide(i128 %whole) {
  %rounded = sitofp i128 %whole to bfloat
  %bits = bitcast bfloat %rounded to i16
  ret i16 %bits
}

; run: @fused(0x3f83, 0x3fc0, 0x0080) -> 0x3fc5
define i16 @fused(i16 %a, i16 %b, i16 %c) {
  %x = bitcast i16 %a to bfloat
  %y = bitcast i16 %b to bfloat
  %z = bitcast i16 %c to bfloat
  %sum = call bfloat @llvm.fma.bf16(bfloat %x, bfloat %y, bfloat %z)
  %bits = bitcast bfloat %sum to i16
  ret i16 %bits
}

declare bfloat @llvm.fma.bf16(bfloat, bfloat, bfloat)
