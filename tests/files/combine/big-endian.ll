; The first byte in memory is the most significant.
; targets: bpfeb

@word = global i32 0

; run: @forwarded(0x11223344) -> 0x11
; bpfeb after combine @forwarded: no "load"
define i8 @forwarded(i32 %x) {
  store i32 %x, ptr @word
  %first = load i8, ptr @word
  ret i8 %first
}

; run: @first_lane(5) -> 5
define i16 @first_lane(i16 %x) {
  %v = insertelement <2 x i16> <i16 0, i16 9>, i16 %x, i64 0
  store <2 x i16> %v, ptr @word
  %first = load i16, ptr @word
  ret i16 %first
}

; run: @merged() -> 0x00010002
; bpfeb after combine @merged: one "store i32 65538"
define i32 @merged() {
  store i16 1, ptr @word
  %p = getelementptr i8, ptr @word, i64 2
  store i16 2, ptr %p
  %both = load i32, ptr @word
  ret i32 %both
}
