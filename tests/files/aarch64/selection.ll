; The operands and instructions that fold several operations into one.
; targets: interp aarch64

; run: @shifted(5, 3) -> 29
; aarch64 @shifted: one "add x0, x0, x1, lsl #3", no "lsl x"
define i64 @shifted(i64 %a, i64 %b) {
  %up = shl i64 %b, 3
  %sum = add i64 %a, %up
  ret i64 %sum
}

; run: @extended(100, -2) -> 92
; aarch64 @extended: one "add x0, x0, w1, sxtw #2"
define i64 @extended(i64 %a, i32 %b) {
  %wide = sext i32 %b to i64
  %up = shl i64 %wide, 2
  %sum = add i64 %a, %up
  ret i64 %sum
}

; run: @multiply_add(3, 4, 5) -> 17
; aarch64 @multiply_add: one "madd", no "mul"
define i32 @multiply_add(i32 %a, i32 %b, i32 %c) {
  %product = mul i32 %a, %b
  %sum = add i32 %product, %c
  ret i32 %sum
}

; run: @remainder(-7, 3) -> -1
; aarch64 @remainder: one "sdiv", one "msub"
define i32 @remainder(i32 %a, i32 %b) {
  %rest = srem i32 %a, %b
  ret i32 %rest
}

; run: @field(0x12345678) -> 0x67
; aarch64 @field: one "ubfx w0, w0, #4, #8"
define i32 @field(i32 %a) {
  %down = lshr i32 %a, 4
  %field = and i32 %down, 255
  ret i32 %field
}

; run: @insert(0x12345678, 0x1ab) -> 0x1234ab78
; aarch64 @insert: one "bfi w0, w1, #8, #8"
define i32 @insert(i32 %a, i32 %b) {
  %rest = and i32 %a, -65281
  %up = shl i32 %b, 8
  %field = and i32 %up, 65280
  %both = or i32 %rest, %field
  ret i32 %both
}

; run: @both(1, 2, 7, 10, 20) -> 10
; run: @both(2, 1, 7, 10, 20) -> 20
; run: @both(1, 2, 8, 10, 20) -> 20
; aarch64 @both: one "ccmp", one "csel", no "cset"
define i64 @both(i32 %a, i32 %b, i32 %c, i64 %x, i64 %y) {
  %less = icmp slt i32 %a, %b
  %seven = icmp eq i32 %c, 7
  %both = and i1 %less, %seven
  %chosen = select i1 %both, i64 %x, i64 %y
  ret i64 %chosen
}

; run: @unordered_or_equal(1.0, 1.0) -> true
; run: @unordered_or_equal(1.0, 0x7FF8000000000000) -> true
; run: @unordered_or_equal(1.0, 2.0) -> false
; aarch64 @unordered_or_equal: one "fccmp"
define i1 @unordered_or_equal(double %a, double %b) {
  %is = fcmp ueq double %a, %b
  ret i1 %is
}

; run: @constant() -> 0x00ff00ff00ff1234
; aarch64 @constant: one "mov x0, #0xff00ff00ff00ff", one "movk x0, #4660"
define i64 @constant() {
  ret i64 u0x00ff00ff00ff1234
}

declare void @other()

; aarch64 @branches: one "cb...z x0", one "tb...z w1, #5", no "cmp", no "tst"
define void @branches(ptr %p, i32 %flags) {
  %is_null = icmp eq ptr %p, null
  br i1 %is_null, label %done, label %test
test:
  store volatile i32 0, ptr %p
  %bit = and i32 %flags, 32
  %is_clear = icmp eq i32 %bit, 0
  br i1 %is_clear, label %done, label %more
more:
  store volatile i32 1, ptr %p
  br label %done
done:
  ret void
}

; aarch64 @indexed: one "ldr x0, [x0, w1, sxtw #3]"
define i64 @indexed(ptr %p, i32 %index) {
  %at = getelementptr i64, ptr %p, i32 %index
  %value = load i64, ptr %at
  ret i64 %value
}

; aarch64 @pairs: one "ldp", one "stp", no "ldr", no "str"
define void @pairs(ptr %from, ptr %to) {
  %second = getelementptr i64, ptr %from, i64 1
  %a = load i64, ptr %from
  %b = load i64, ptr %second
  %sum = add i64 %a, %b
  %product = mul i64 %a, %b
  %next = getelementptr i64, ptr %to, i64 1
  store i64 %sum, ptr %to
  store i64 %product, ptr %next
  ret void
}

; A store that may change the second word stands between the loads.
; aarch64 @no_pair_across_a_store: no "ldp"
define i64 @no_pair_across_a_store(ptr %from, ptr %to) {
  %a = load i64, ptr %from
  store i64 %a, ptr %to
  %second = getelementptr i64, ptr %from, i64 1
  %b = load i64, ptr %second
  ret i64 %b
}

; aarch64 @no_volatile_pair: no "ldp"
define i64 @no_volatile_pair(ptr %from) {
  %second = getelementptr i64, ptr %from, i64 1
  %a = load volatile i64, ptr %from
  %b = load volatile i64, ptr %second
  %sum = add i64 %a, %b
  ret i64 %sum
}

; aarch64 @after: one "str x1, [x0], #24"
define ptr @after(ptr %p, i64 %value) {
  store i64 %value, ptr %p
  %next = getelementptr i8, ptr %p, i64 24
  ret ptr %next
}

; aarch64 @before: one "str x1, [x0, #-8]!"
define void @before(ptr %end, i64 %value, ptr %start) {
entry:
  br label %loop
loop:
  %p = phi ptr [ %end, %entry ], [ %next, %loop ]
  %next = getelementptr i8, ptr %p, i64 -8
  store i64 %value, ptr %next
  %done = icmp eq ptr %next, %start
  br i1 %done, label %exit, label %loop
exit:
  ret void
}

@count = internal global i32 0

; run: @next_count() -> 1
; aarch64 @next_count: one "adrp", two ":lo12:count"
define i32 @next_count() {
  %old = load i32, ptr @count
  %new = add i32 %old, 1
  store i32 %new, ptr @count
  ret i32 %new
}

; run: @volatile_neighbours(0x00000002fffffff8) -> -4
; aarch64 @volatile_neighbours: two "ldrsw", no "ldpsw"
define i64 @volatile_neighbours(i64 %both) {
  %first = alloca i64
  %second = getelementptr i8, ptr %first, i64 4
  store volatile i64 %both, ptr %first
  %a = load volatile i32, ptr %first
  %wide.a = sext i32 %a to i64
  %b = load volatile i32, ptr %second
  %wide.b = sext i32 %b to i64
  %quotient = sdiv i64 %wide.a, %wide.b
  ret i64 %quotient
}
