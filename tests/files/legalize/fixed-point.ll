; Fixed-point results are rounded down, and saturate at their own width. Older clang keeps a half in an integer.
; targets: x86-64 x86-64/v3
; run: @product(0x18, -40) -> -60
; run: @product(1, -1) -> -1
; run: @clamped_product(0x4000000000000000, 0x400000000) -> 0x7fffffffffffffff
; run: @clamped_product(0x4000000000000000, -17179869184) -> 0x8000000000000000
; run: @clamped_product(0x180000000, 0x200000000) -> 0x300000000
; run: @fraction(0x80, 0xff) -> 0x7f
; run: @quotient(3, 4) -> 1
; run: @quotient(-3, 4) -> -2
; run: @quotient(-4, 4) -> -2
; run: @quotient(-8, -1) -> 7
; run: @quotients(<1, 0xffff0000>, <3, 1>) -> <0x5555, 0xffffffff>
; run: @through_half(1.0009765625) -> 0x3c01
; run: @from_half(0xc100) -> -2.5

define i8 @product(i8 %a, i8 %b) {
  %r = call i8 @llvm.smul.fix.i8(i8 %a, i8 %b, i32 4)
  ret i8 %r
}

define i64 @clamped_product(i64 %a, i64 %b) {
  %r = call i64 @llvm.smul.fix.sat.i64(i64 %a, i64 %b, i32 32)
  ret i64 %r
}

define i8 @fraction(i8 %a, i8 %b) {
  %r = call i8 @llvm.umul.fix.sat.i8(i8 %a, i8 %b, i32 8)
  ret i8 %r
}

define i4 @quotient(i4 %a, i4 %b) {
  %r = call i4 @llvm.sdiv.fix.sat.i4(i4 %a, i4 %b, i32 1)
  ret i4 %r
}

define <2 x i32> @quotients(<2 x i32> %a, <2 x i32> %b) {
  %r = call <2 x i32> @llvm.udiv.fix.sat.v2i32(<2 x i32> %a, <2 x i32> %b, i32 16)
  ret <2 x i32> %r
}

define i16 @through_half(double %x) {
  %r = call i16 @llvm.convert.to.fp16.f64(double %x)
  ret i16 %r
}

define float @from_half(i16 %x) {
  %r = call float @llvm.convert.from.fp16.f32(i16 %x)
  ret float %r
}
