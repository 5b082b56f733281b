; Which calls are inlined, and what is left of their callees.
; targets: interp x86-64
; x86-64 after simplify @small: no "call"
; x86-64 after simplify: no "define...@clamp", has "define...@kept"
; run: @small(-4, 9) -> 9
define i32 @small(i32 %a, i32 %b) {
  %x = call i32 @clamp(i32 %a)
  %y = call i32 @clamp(i32 %b)
  %r = add i32 %x, %y
  ret i32 %r
}

define internal i32 @clamp(i32 %x) {
  %negative = icmp slt i32 %x, 0
  br i1 %negative, label %zero, label %same
zero:
  ret i32 0
same:
  ret i32 %x
}

; x86-64 after simplify @declined: has "call...@kept", has "call...@replaceable"
; run: @declined() -> 3
define i32 @declined() {
  %x = call i32 @kept()
  %y = call i32 @replaceable()
  %r = add i32 %x, %y
  ret i32 %r
}

define internal i32 @kept() noinline {
  ret i32 1
}

define weak i32 @replaceable() {
  ret i32 2
}

; x86-64 after simplify @plain_cpu: has "call...@needs_popcnt"
define i32 @plain_cpu(i32 %x) {
  %r = call i32 @needs_popcnt(i32 %x)
  ret i32 %r
}

define internal i32 @needs_popcnt(i32 %x) "target-features"="+popcnt" {
  ret i32 %x
}

; The callee changes its own copy only.
; x86-64 -O0 after simplify @by_value: no "call...@spoil"
; run: @by_value(20) -> 41
define i64 @by_value(i64 %x) {
  %own = alloca i64
  store i64 %x, ptr %own
  %a = call i64 @spoil(ptr byval(i64) %own)
  %b = load i64, ptr %own
  %r = add i64 %a, %b
  ret i64 %r
}

define internal i64 @spoil(ptr byval(i64) %p) alwaysinline {
  %old = load i64, ptr %p
  %new = add i64 %old, 1
  store i64 %new, ptr %p
  ret i64 %new
}

; run: @even(7) -> 0
; run: @even(10) -> 1
define i32 @even(i32 %n) alwaysinline {
  %done = icmp eq i32 %n, 0
  br i1 %done, label %yes, label %more
yes:
  ret i32 1
more:
  %less = sub i32 %n, 1
  %r = call i32 @odd(i32 %less)
  ret i32 %r
}

define internal i32 @odd(i32 %n) alwaysinline {
  %e = call i32 @even(i32 %n)
  %r = xor i32 %e, 1
  ret i32 %r
}
