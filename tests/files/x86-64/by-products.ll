; One instruction gives both halves of a product, and one a quotient with its remainder.
; targets: interp x86-64 x86-64/v3

; run: @folded(0x100000003, 0x500000007) -> 0x1600000010
; x86-64 @folded: one "mul"
define i64 @folded(i64 %a, i64 %b) {
  %x = zext i64 %a to i128
  %y = zext i64 %b to i128
  %product = mul i128 %x, %y
  %upper = lshr i128 %product, 64
  %mixed = xor i128 %product, %upper
  %r = trunc i128 %mixed to i64
  ret i64 %r
}

; run: @signed(-3, 5) -> -14
; x86-64 @signed: one "mul"
define i64 @signed(i64 %a, i64 %b) {
  %x = sext i64 %a to i128
  %y = sext i64 %b to i128
  %product = mul i128 %y, %x
  %upper = lshr i128 %product, 64
  %low = trunc i128 %product to i64
  %high = trunc i128 %upper to i64
  %r = sub i64 %low, %high
  ret i64 %r
}

; run: @digits(-47, 10) -> -7004
; x86-64 @digits: one "idiv", one "imul"
define i32 @digits(i32 %a, i32 %b) {
  %rest = srem i32 %a, %b
  %scaled = mul i32 %rest, 1000
  %quotient = sdiv i32 %a, %b
  %r = add i32 %scaled, %quotient
  ret i32 %r
}

; The low half is needed on one side only, and the high half on the other.
; run: @either(0x100000003, 0x500000007, 1) -> 0x1600000015
; run: @either(0x100000003, 0x500000007, 0) -> 5
define i64 @either(i64 %a, i64 %b, i1 %wants_low) {
  %x = zext i64 %a to i128
  %y = zext i64 %b to i128
  %product = mul i128 %x, %y
  %upper = lshr i128 %product, 64
  %part = select i1 %wants_low, i128 %product, i128 %upper
  %r = trunc i128 %part to i64
  ret i64 %r
}
