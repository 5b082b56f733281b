; Arguments that LLVM has special rules for. Callers and callees disagree on the types on purpose: one side spells out
; the registers and stack words in which llc 22 passes what the other side names.
; targets: x86-64 x86-64/v3

; Gives the last integer register and the first two words on the stack as decimal digits.
define i64 @digits(i64, i64, i64, i64, i64, i64 %r9, i64 %first, i64 %second) noinline {
  %hundreds = mul i64 %r9, 100
  %tens = mul i64 %first, 10
  %sum = add i64 %hundreds, %tens
  %r = add i64 %sum, %second
  ret i64 %r
}

; Only a plain `i128` stays together. 36893488147419103233 has the words 1 and 2.
; run: @plain_i128() -> 312
define i64 @plain_i128() {
  %r = call i64 @digits(i64 0, i64 0, i64 0, i64 0, i64 0, i128 36893488147419103233, i64 3)
  ret i64 %r
}

; run: @member_i128() -> 123
; x86-64 after simplify @member_i128: has `i128 "chainsel-offsets"="16"`
define i64 @member_i128() {
  %r = call i64 @digits(i64 0, i64 0, i64 0, i64 0, { i64, i128 } { i64 0, i128 36893488147419103233 }, i64 3)
  ret i64 %r
}

; run: @stated_member() -> 123
define i64 @stated_member() {
  %r = call i64 @digits(i64 0, i64 0, i64 0, i64 0, i64 0, i128 "chainsel-offsets"="0" 36893488147419103233, i64 3)
  ret i64 %r
}

; run: @odd_pair() -> 123
define i64 @odd_pair() {
  %r = call i64 @digits(i64 0, i64 0, i64 0, i64 0, i64 0, i96 zeroext 36893488147419103233, i64 3)
  ret i64 %r
}

define i64 @takes_empty(i64, i64, i64, i64, i64, i64, ptr byval({}) %nothing, i64 %second) noinline {
  ret i64 %second
}

; An empty `byval` still takes a word.
; run: @empty_copy() -> 2
define i64 @empty_copy() {
  %r = call i64 @takes_empty(i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 1, i64 2)
  ret i64 %r
}

define win64cc i16 @one_lane(<1 x half> %a, <1 x bfloat> %b) noinline {
  %x = bitcast <1 x half> %a to i16
  %y = bitcast <1 x bfloat> %b to i16
  %r = sub i16 %x, %y
  ret i16 %r
}

@seventy = constant <8 x i16> splat (i16 70)
@nine = constant <8 x i16> splat (i16 9)

; A short vector of 16-bit floats is a whole register, which `win64cc` passes by its address.
; run: @lanes_by_address() -> 61
define i16 @lanes_by_address() {
  %r = call win64cc i16 @one_lane(ptr @seventy, ptr @nine)
  ret i16 %r
}

define win64cc i64 @first_position(i64 %rcx) noinline {
  ret i64 %rcx
}

; A static chain takes no position.
; run: @chain_first() -> 8
define i64 @chain_first() {
  %r = call win64cc i64 @first_position(ptr nest null, i64 8)
  ret i64 %r
}

; `inreg` means something only on other targets.
; run: @in_register() -> 123
define i64 @in_register() {
  %r = call inreg i64 @digits(i64 inreg 0, i64 0, i64 0, i64 0, i64 0, i64 1, i64 inreg 2, i64 inreg 3)
  ret i64 %r
}

define i32 @takes_two_halves(<4 x i32> %low, <4 x i32> %high) noinline {
  %r = extractelement <4 x i32> %high, i32 0
  ret i32 %r
}

define internal i32 @without_avx() alwaysinline "target-features"="-avx" {
  %r = call i32 @takes_two_halves(<8 x i32> <i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8>)
  ret i32 %r
}

; Inlined here, the call would pass one YMM register.
; run: @with_more_features() -> 5
define i32 @with_more_features() {
  %r = call i32 @without_avx()
  ret i32 %r
}

define { i64, i16, i32 } @unnamed(i64, i64, i64, i64, i64, ...) noinline {
  %list = alloca [24 x i8], align 8
  call void @llvm.va_start.p0(ptr %list)
  %pair = va_arg ptr %list, i96
  %lane = va_arg ptr %list, <1 x i16>
  %short = va_arg ptr %list, <2 x i32>
  %high = lshr i96 %pair, 64
  %a = trunc i96 %high to i64
  %b = bitcast <1 x i16> %lane to i16
  %c = extractelement <2 x i32> %short, i32 1
  %one = insertvalue { i64, i16, i32 } poison, i64 %a, 0
  %two = insertvalue { i64, i16, i32 } %one, i16 %b, 1
  %r = insertvalue { i64, i16, i32 } %two, i32 %c, 2
  ret { i64, i16, i32 } %r
}

; `va_arg` looks where a call puts each type.
; run: @passes_unnamed() -> {2, 3, 5}
define { i64, i16, i32 } @passes_unnamed() {
  %r = call { i64, i16, i32 } (i64, i64, i64, i64, i64, ...) @unnamed(i64 0, i64 0, i64 0, i64 0, i64 0,
      i96 36893488147419103233, <1 x i16> <i16 3>, <2 x i32> <i32 4, i32 5>)
  ret { i64, i16, i32 } %r
}

declare void @llvm.va_start.p0(ptr)
