; What lies above a narrow value in its register must never show.
; targets: interp x86-64 x86-64/v3 aarch64 bpf/v1 bpf/v3 bpf/v4 bpfeb/v4

; run: @halve_byte(0x1ff, 0x101) -> 0
; run: @halve_byte(0x7f, 0x301) -> 0x40
define i8 @halve_byte(i32 %a, i32 %b) {
  %sum = add i32 %a, %b
  %byte = trunc i32 %sum to i8
  %r = lshr i8 %byte, 1
  ret i8 %r
}

; run: @divide_words(0x70064, 0x30007) -> 14
define i16 @divide_words(i64 %a, i64 %b) {
  %x = trunc i64 %a to i16
  %y = trunc i64 %b to i16
  %r = udiv i16 %x, %y
  ret i16 %r
}

; run: @is_less(0x180, 0x7f) -> true
; run: @is_less(0xff01, 0x100) -> false
define i1 @is_less(i32 %a, i32 %b) {
  %x = trunc i32 %a to i8
  %y = trunc i32 %b to i8
  %r = icmp slt i8 %x, %y
  ret i1 %r
}

; run: @low_half_is_big(0xffffffff00000001) -> 0
; run: @low_half_is_big(0x80000000) -> -1
define i64 @low_half_is_big(i64 %a) {
  %x = trunc i64 %a to i32
  %big = icmp ugt i32 %x, 2147483647
  %r = sext i1 %big to i64
  ret i64 %r
}

; run: @shift_odd(0x7f800000, 4) -> -524288
; run: @shift_odd(0x7f400000, 22) -> 1
define i64 @shift_odd(i32 %a, i32 %count) {
  %x = trunc i32 %a to i24
  %n = trunc i32 %count to i24
  %shifted = ashr i24 %x, %n
  %r = sext i24 %shifted to i64
  ret i64 %r
}

; run: @choose(2, 10, 20) -> 20
; run: @choose(3, 10, 20) -> 10
define i32 @choose(i32 %bits, i32 %a, i32 %b) {
  %odd = trunc i32 %bits to i1
  %r = select i1 %odd, i32 %a, i32 %b
  ret i32 %r
}
