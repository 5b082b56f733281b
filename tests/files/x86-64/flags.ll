; Flags that an instruction has set anyway are not set again.
; targets: interp x86-64 x86-64/v3

@count = global i64 2
@word = global i32 5
@ones = global i256 -1

; run: @saturating(7, 9) -> 0
; run: @saturating(9, 7) -> 2
; x86-64 @saturating: one "sub", no "cmp"
define i32 @saturating(i32 %x, i32 %y) {
  %r = call i32 @llvm.usub.sat.i32(i32 %x, i32 %y)
  ret i32 %r
}

; The comparison has its operands the other way round.
; run: @distance(3, -4) -> 7
; run: @distance(-4, 3) -> 7
; x86-64 @distance: two "sub", no "cmp"
define i32 @distance(i32 %a, i32 %b) {
  %less = icmp slt i32 %a, %b
  %down = sub i32 %a, %b
  %up = sub i32 %b, %a
  %r = select i1 %less, i32 %up, i32 %down
  ret i32 %r
}

; run: @halved(1, 8) -> 8
; run: @halved(6, 8) -> 3
; x86-64 @halved: no "test", no "cmp"
define i64 @halved(i64 %x, i64 %other) {
  %half = ashr i64 %x, 1
  %none = icmp eq i64 %half, 0
  %r = select i1 %none, i64 %other, i64 %half
  ret i64 %r
}

; run: @release(@count) -> 0
; run: @release(@count) -> 1
; x86-64 @release: one "lock", no "xadd", no "cmp"
define zeroext i1 @release(ptr %count) {
  %old = atomicrmw sub ptr %count, i64 1 release
  %last = icmp eq i64 %old, 1
  ret i1 %last
}

; run: @exchange(@word, 4, 6) -> 0
; run: @exchange(@word, 5, 6) -> 1
; x86-64 @exchange: one "cmp"
define zeroext i1 @exchange(ptr %p, i32 %expected, i32 %new) {
  %pair = cmpxchg ptr %p, i32 %expected, i32 %new seq_cst seq_cst
  %done = extractvalue { i32, i1 } %pair, 1
  ret i1 %done
}

; run: @set_bit(@word, 0) -> 0
; run: @set_bit(@word, 0) -> 1
; run: @set_bit(@word, 2) -> 4
; x86-64 @set_bit: one "bts", no "cmpxchg"
define i32 @set_bit(ptr %p, i32 %n) {
  %bit = shl i32 1, %n
  %old = atomicrmw or ptr %p, i32 %bit acquire
  %was = and i32 %old, %bit
  ret i32 %was
}

; run: @clear_bit(@word) -> 4
; run: @clear_bit(@word) -> 0
; x86-64 @clear_bit: one "btr", no "cmpxchg"
define i32 @clear_bit(ptr %p) {
  %old = atomicrmw and ptr %p, i32 -5 release
  %was = and i32 %old, 4
  ret i32 %was
}

; Another bit is wanted than the one that changes.
; run: @other_bit(@word) -> 2
; x86-64 @other_bit: has "cmpxchg"
define i32 @other_bit(ptr %p) {
  %old = atomicrmw xor ptr %p, i32 8 monotonic
  %was = and i32 %old, 2
  ret i32 %was
}

; run: @count_down(@word) -> 0
; x86-64 @count_down: one "decl (%rdi)", no "test"
define zeroext i1 @count_down(ptr %p) {
  %old = load i32, ptr %p
  %new = add i32 %old, -1
  store i32 %new, ptr %p
  %done = icmp eq i32 %new, 0
  ret i1 %done
}

; run: @doubled_top(@ones, @ones) -> -1
; x86-64 @doubled_top: 3 "adc", no "setb", no "bt"
define i64 @doubled_top(ptr %p, ptr %q) {
  %a = load i256, ptr %p
  %b = load i256, ptr %q
  %sum = add i256 %a, %b
  store i256 %sum, ptr %p
  %top = lshr i256 %sum, 192
  %r = trunc i256 %top to i64
  ret i64 %r
}

; run: @wide_less(-1, 0) -> 1
; run: @wide_less(18446744073709551616, 18446744073709551615) -> 0
; run: @wide_less(5, 18446744073709551615) -> 1
; x86-64 @wide_less: one "sbb", one "set"
define zeroext i1 @wide_less(i128 %a, i128 %b) {
  %less = icmp slt i128 %a, %b
  ret i1 %less
}

; run: @tally(10, 3, 3) -> 11
; run: @tally(10, 2, 3) -> 10
; x86-64 @tally: one "sbb", no "set"
define i32 @tally(i32 %sum, i64 %a, i64 %b) {
  %enough = icmp uge i64 %a, %b
  %one = zext i1 %enough to i32
  %r = add i32 %sum, %one
  ret i32 %r
}
