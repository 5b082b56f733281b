; Arguments, results and state across calls, on every target.
; targets: interp x86-64 x86-64/v3 aarch64 bpf/v1 bpf/v3 bpf/v4 bpfeb/v4

@counter = global i32 40
@table = constant [4 x i16] [i16 1, i16 -2, i16 3, i16 -4]

; run: @pack(0x11, 0x22) -> 0x2211
; run: @pack(-1, 0) -> 255
; x86-64 @pack: one "ret", no "call", "shl" before "ret"
define i16 @pack(i8 %low, i8 zeroext %high) {
  %a = zext i8 %low to i16
  %b = zext i8 %high to i16
  %c = shl i16 %b, 8
  %r = or i16 %a, %c
  ret i16 %r
}

; run: @bump(@counter)
; run: @bump(@counter) -> 42
define i32 @bump(ptr %p) {
  %old = load i32, ptr %p
  %new = add i32 %old, 1
  store i32 %new, ptr %p
  ret i32 %new
}

; run: @look_up(1) -> -2
; run: @look_up(2) -> 3
define i64 @look_up(i64 %index) {
  %p = getelementptr [4 x i16], ptr @table, i64 0, i64 %index
  %element = load i16, ptr %p
  %r = sext i16 %element to i64
  ret i64 %r
}

; run: @weigh(1, 2, 3, 4, 5) -> 0x12345
define i64 @weigh(i8 %a, i16 %b, i32 %c, i64 %d, i32 %e) {
  %wide_a = zext i8 %a to i64
  %wide_b = zext i16 %b to i64
  %wide_c = zext i32 %c to i64
  %wide_e = zext i32 %e to i64
  %ab = call i64 @append(i64 %wide_a, i64 %wide_b)
  %abc = call i64 @append(i64 %ab, i64 %wide_c)
  %abcd = call i64 @append(i64 %abc, i64 %d)
  %r = call i64 @append(i64 %abcd, i64 %wide_e)
  ret i64 %r
}

define internal i64 @append(i64 %digits, i64 %digit) noinline {
  %shifted = shl i64 %digits, 4
  %r = or i64 %shifted, %digit
  ret i64 %r
}
