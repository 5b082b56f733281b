; Tests of one half of a number need no 64-bit constant.
; targets: interp bpf bpfeb bpf/v1
; run: @classes(0x8000000000000000) -> 1
; run: @classes(0x0000010000000001) -> 2
; run: @classes(0x000000ffffffffff) -> 3
; run: @classes(0x0000000400000000) -> 3
; run: @classes(0x00000003ffffffff) -> 4
; run: @classes(0x00000001ffffffff) -> 5
; run: @low(0xffffffff7fffffff) -> 0
; run: @low(0x80000000) -> 7
; run: @above(-1) -> 0
; bpf @classes: no " ll", one ">>= 32"
; bpf @low: no " ll", has "if w1"
; bpf @bound: no ">>= 32"
; bpf @above: fires and-above-zext

define i32 @classes(i64 %x) {
  %top = and i64 %x, u0xf000000000000000
  %a = icmp ne i64 %top, 0
  br i1 %a, label %one, label %second
second:
  %b = icmp uge i64 %x, u0x10000000000
  br i1 %b, label %two, label %third
third:
  %c = icmp ugt i64 %x, u0x3ffffffff
  br i1 %c, label %three, label %fourth
fourth:
  %bit = and i64 %x, u0x200000000
  %d = icmp eq i64 %bit, 0
  br i1 %d, label %five, label %four
one:
  ret i32 1
two:
  ret i32 2
three:
  ret i32 3
four:
  ret i32 4
five:
  ret i32 5
}

define i32 @low(i64 %x) {
  %bit = and i64 %x, 2147483648
  %is_set = icmp ne i64 %bit, 0
  %answer = select i1 %is_set, i32 7, i32 0
  ret i32 %answer
}

; The verifier must learn that the number has 32 bits.
define i64 @bound(i64 %x) {
  %is_small = icmp ult i64 %x, 4294967296
  %bounded = select i1 %is_small, i64 %x, i64 0
  ret i64 %bounded
}

define i64 @above(i32 %x) {
  %wide = zext i32 %x to i64
  %none = and i64 %wide, u0xffff00000000
  ret i64 %none
}
