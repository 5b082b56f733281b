; Counts, rotations and overflow, which a target either has or gets from the legalizer.
; targets: interp x86-64 x86-64/v3 aarch64 bpf/v1 bpf/v3 bpf/v4 bpfeb/v4

; run: @counts(0) -> 0x202000
; run: @counts(0x00f00100) -> 0x080805
define i32 @counts(i32 %x) {
  %leading = call i32 @llvm.ctlz.i32(i32 %x, i1 false)
  %trailing = call i32 @llvm.cttz.i32(i32 %x, i1 false)
  %set = call i32 @llvm.ctpop.i32(i32 %x)
  %high = shl i32 %leading, 16
  %middle = shl i32 %trailing, 8
  %both = or i32 %high, %middle
  %r = or i32 %both, %set
  ret i32 %r
}

; run: @rotate(0x8001, 0) -> 0x8001
; run: @rotate(0x8001, 17) -> 3
define i16 @rotate(i16 %x, i16 %count) {
  %r = call i16 @llvm.fshl.i16(i16 %x, i16 %x, i16 %count)
  ret i16 %r
}

; run: @swap(0x0102030405060708) -> 0x0807060504030201
define i64 @swap(i64 %x) {
  %r = call i64 @llvm.bswap.i64(i64 %x)
  ret i64 %r
}

; run: @saturate(100, 100) -> 127
; run: @saturate(-100, -100) -> -128
; run: @saturate(-100, 100) -> 0
define i8 @saturate(i8 %a, i8 %b) {
  %r = call i8 @llvm.sadd.sat.i8(i8 %a, i8 %b)
  ret i8 %r
}

; run: @overflows(0x100000000, 0xffffffff) -> false
; run: @overflows(0x100000000, 0x100000000) -> true
define i1 @overflows(i64 %a, i64 %b) {
  %pair = call { i64, i1 } @llvm.umul.with.overflow.i64(i64 %a, i64 %b)
  %r = extractvalue { i64, i1 } %pair, 1
  ret i1 %r
}

declare i32 @llvm.ctlz.i32(i32, i1)
declare i32 @llvm.cttz.i32(i32, i1)
declare i32 @llvm.ctpop.i32(i32)
declare i16 @llvm.fshl.i16(i16, i16, i16)
declare i64 @llvm.bswap.i64(i64)
declare i8 @llvm.sadd.sat.i8(i8, i8)
declare { i64, i1 } @llvm.umul.with.overflow.i64(i64, i64)
