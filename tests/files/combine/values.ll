; The value rewrites that are written in Rust, and what extraction makes of shared operands.

@a = global [4 x i64] [i64 578437695752307201, i64 1157159078456920585, i64 3, i64 4], align 16
@b = global [4 x i64] zeroinitializer, align 16

; run: @constants(5) -> 7
; x86-64 after combine @constants: no "br i1", no "shl", fires known-constant, fires fold-constant
define i32 @constants(i32 %x) {
  %even = shl i32 %x, 4
  %low = and i32 %even, 15
  %three = add i32 %low, 3
  %is = icmp eq i32 %three, 3
  br i1 %is, label %yes, label %no
yes:
  ret i32 7
no:
  ret i32 %x
}

; x86-64 @by_zero: has "div"
define i32 @by_zero() {
  %quotient = sdiv i32 0, 0
  ret i32 %quotient
}

; run: @divisions(4294967295, -15) -> 613566754
; x86-64 after combine @divisions: no "udiv", no "sdiv", fires udiv-constant, fires sdiv-constant
define i32 @divisions(i32 %x, i32 %y) {
  %u = udiv i32 %x, 7
  %s = sdiv i32 %y, 7
  %sum = add i32 %u, %s
  ret i32 %sum
}

; run: @elements(-72) -> -3
; x86-64 after combine @elements: no "sdiv", one "mul", fires divide-exact
define i64 @elements(i64 %bytes) {
  %count = sdiv exact i64 %bytes, 24
  ret i64 %count
}

; run: @both(47, 10) -> 3
; x86-64 after combine @both: one "sdiv", no "srem", fires quotient-first
define i32 @both(i32 %x, i32 %y) {
  %rest = srem i32 %x, %y
  %whole = sdiv i32 %x, %y
  %r = sub i32 %rest, %whole
  ret i32 %r
}

; run: @indices(@a, 1, 1) -> 8
; x86-64 @indices: no "or", no "inc", fires or-as-add, fires widen-index
define i64 @indices(ptr %p, i64 %i, i32 %j) {
  %twice = shl i64 %i, 1
  %odd = or disjoint i64 %twice, 1
  %first = getelementptr i64, ptr %p, i64 %odd
  %x = load i64, ptr %first
  %later = add nsw i32 %j, 2
  %wide = sext i32 %later to i64
  %second = getelementptr i64, ptr %p, i64 %wide
  %y = load i64, ptr %second
  %sum = add i64 %x, %y
  ret i64 %sum
}

; run: @negated(1, 6, 7) -> 42
; run: @negated(0, 6, 7) -> 84
; x86-64 after combine @negated: no "xor", one "mul", no "nsw", fires branch-not, fires share-value
define i32 @negated(i1 %c, i32 %x, i32 %y) {
  %product = mul nsw i32 %x, %y
  %not = xor i1 %c, true
  br i1 %not, label %again, label %once
again:
  %same = mul i32 %y, %x
  %sum = add i32 %same, %product
  ret i32 %sum
once:
  ret i32 %product
}

define weak void @elsewhere(i64 %x) noinline {
  store volatile i64 %x, ptr @b
  ret void
}

; A cheap value is made again after a call, and not kept over it.
; run: @over_call(3, 5) -> 6
; x86-64 after combine @over_call: 2 "xor"
define i64 @over_call(i64 %x, i64 %y) {
  %before = xor i64 %x, %y
  call void @elsewhere(i64 %before)
  %after = xor i64 %x, %y
  ret i64 %after
}

; run: @swap(0x1234) -> 0x3412
; x86-64 after combine @swap: no "or i32", fires gather-bytes
define i32 @swap(i32 %x) {
  %low = and i32 %x, 255
  %up = shl i32 %low, 8
  %down = lshr i32 %x, 8
  %high = and i32 %down, 255
  %r = or i32 %up, %high
  ret i32 %r
}

; The edges of a negated branch take their arguments along.
; run: @negated_edges(1, 6) -> 6
; run: @negated_edges(0, 6) -> 1
define i32 @negated_edges(i1 %c, i32 %x) {
entry:
  %not = xor i1 %c, true
  br i1 %not, label %join, label %other
other:
  call void @elsewhere(i64 0)
  br label %join
join:
  %r = phi i32 [ 1, %entry ], [ %x, %other ]
  ret i32 %r
}

; run: @demanded(0x1234, 0xff) -> 0x35
; x86-64 after combine @demanded: no "or i32", no "xor i32", fires demanded-bits
define i32 @demanded(i32 %x, i32 %y) {
  %high = shl i32 %y, 16
  %joined = or i32 %x, %high
  %flipped = xor i32 %joined, 4096
  %next = add i32 %flipped, 1
  %low = and i32 %next, 255
  ret i32 %low
}

; run: @leap(1900) -> 1
; run: @leap(-300) -> 1
; run: @leap(1950) -> 0
; x86-64 @leap: one "imul", no "sar", fires test-remainder
define zeroext i1 @leap(i32 %year) {
  %rest = srem i32 %year, 100
  %is = icmp eq i32 %rest, 0
  ret i1 %is
}

; The count promises that its operand is not zero, which holds only behind the select.
; run: @guarded_count(0) -> 16
; run: @guarded_count(8) -> 3
; x86-64 @guarded_count: no "cmov"
define i16 @guarded_count(i16 %x) {
  %count = call i16 @llvm.cttz.i16(i16 %x, i1 true)
  %none = icmp eq i16 %x, 0
  %result = select i1 %none, i16 16, i16 %count
  ret i16 %result
}
