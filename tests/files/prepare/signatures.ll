; Local functions lose the parameters and results that their calls do not need, and local variables that are only read
; become constants.
; targets: interp x86-64

@total = global i64 0
@factor = internal global i64 6
@written = internal global i64 1
@filled_in = internal externally_initialized global i64 1

; x86-64 after module: one "define internal void @trimmed(i64 %v1)"
define internal i64 @trimmed(i64 %unused, i64 %x, i64 %always_ten) noinline {
  %old = load i64, ptr @total
  %scaled = mul i64 %x, %always_ten
  %new = add i64 %old, %scaled
  store i64 %new, ptr @total
  ret i64 %old
}

; run: @twice(1, 2) -> 30
define i64 @twice(i64 %a, i64 %b) {
  store i64 0, ptr @total
  %first = call i64 @trimmed(i64 %b, i64 %a, i64 10)
  %second = call i64 @trimmed(i64 %a, i64 %b, i64 10)
  %r = load i64, ptr @total
  ret i64 %r
}

@pointer = global ptr @addressed

define internal i64 @addressed(i64 %unused, i64 %x) noinline {
  ret i64 %x
}

; run: @both_ways(4) -> 11
define i64 @both_ways(i64 %x) {
  %direct = call i64 @addressed(i64 0, i64 7)
  %function = load ptr, ptr @pointer
  %indirect = call i64 %function(i64 0, i64 %x)
  %r = add i64 %direct, %indirect
  ret i64 %r
}

@zero = internal global i64 0

; x86-64 after combine @still_divides: one "div i64 7, 0"
define i64 @still_divides() {
  %divisor = load i64, ptr @zero
  %r = sdiv i64 7, %divisor
  ret i64 %r
}

; run: @variables() -> 8
; x86-64 after combine @variables: no "@factor", has "@written", has "@filled_in"
define i64 @variables() {
  %a = load i64, ptr @factor
  %b = load i64, ptr @written
  %c = load i64, ptr @filled_in
  store i64 %c, ptr @written
  %sum = add i64 %a, %b
  %r = add i64 %sum, %c
  ret i64 %r
}
