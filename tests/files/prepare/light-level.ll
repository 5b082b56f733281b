; `-O1` promotes slots and combines values, and leaves calls, loops and accesses as they are.

; run: @through_slot(70) -> 10
; x86-64 -O1 @through_slot: no "rsp", no "div"
define i32 @through_slot(i32 %n) {
  %slot = alloca i32
  store i32 %n, ptr %slot
  %again = load i32, ptr %slot
  %quotient = udiv i32 %again, 7
  ret i32 %quotient
}

define internal i32 @small(i32 %n) {
  %next = add i32 %n, 1
  ret i32 %next
}

define internal i32 @demanded(i32 %n) alwaysinline {
  %twice = shl i32 %n, 1
  ret i32 %twice
}

; run: @caller(3) -> 8
; x86-64 -O1 @caller: one "call", has "small"
define i32 @caller(i32 %n) {
  %a = call i32 @small(i32 %n)
  %b = call i32 @demanded(i32 %a)
  ret i32 %b
}

; x86-64 -O1 @two_stores: two "movb"
define void @two_stores(ptr %p) {
  %q = getelementptr i8, ptr %p, i64 1
  store i8 1, ptr %p
  store i8 2, ptr %q
  ret void
}
