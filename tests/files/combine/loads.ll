; Loads that become narrower, or one wider one. The bytes of @a count from 1.

@a = global [4 x i64] [i64 578437695752307201, i64 1157159078456920585, i64 3, i64 4], align 16
@b = global [4 x i64] zeroinitializer, align 16

; run: @field(@a) -> 0x0605
; x86-64 after combine @field: one "load i16", no "lshr", fires narrow-load
define i64 @field(ptr %p) {
  %x = load i64, ptr %p
  %down = lshr i64 %x, 32
  %field = and i64 %down, 65535
  ret i64 %field
}

; The word is needed anyway.
; run: @shared(@a) -> 0x04030205
; x86-64 after combine @shared: one "load"
define i32 @shared(ptr %p) {
  %x = load i32, ptr %p
  %top = lshr i32 %x, 24
  %sum = add i32 %x, %top
  ret i32 %sum
}

; run: @top(@a) -> 4
; x86-64 after combine @top: one "load i8", fires narrow-signed-load
define i32 @top(ptr %p) {
  %x = load i32, ptr %p
  %top = ashr i32 %x, 24
  ret i32 %top
}

@signs = global i32 2172814084

; run: @middle(@signs) -> -126
; x86-64 after combine @middle: one "load i8", no "shl"
define i32 @middle(ptr %p) {
  %x = load i32, ptr %p
  %up = shl i32 %x, 8
  %middle = ashr i32 %up, 24
  ret i32 %middle
}

; run: @bottom(@signs) -> -31996
; x86-64 after combine @bottom: one "load i16", no "trunc"
define i32 @bottom(ptr %p) {
  %x = load i32, ptr %p
  %up = shl i32 %x, 16
  %bottom = ashr i32 %up, 16
  ret i32 %bottom
}

; Zeros have come in below the loaded byte.
; run: @raised(@signs) -> 0x0400
define i32 @raised(ptr %p) {
  %x = load i32, ptr %p
  %up = shl i32 %x, 24
  %raised = ashr i32 %up, 16
  ret i32 %raised
}

; The shift is by no whole number of bytes.
; run: @odd_shift(@signs) -> -2024
define i32 @odd_shift(ptr %p) {
  %x = load i32, ptr %p
  %top = ashr i32 %x, 20
  ret i32 %top
}

; run: @low_half(@a) -> 0x04030201
; x86-64 after combine @low_half: one "load i32"
define i64 @low_half(ptr %p) {
  %x = load i64, ptr %p
  %low = and i64 %x, 4294967295
  ret i64 %low
}

; run: @bit(@a) -> 1
; x86-64 after combine @bit: one "load i8", fires narrow-test
define i1 @bit(ptr %p) {
  %x = load i64, ptr %p
  %bit = and i64 %x, 2199023255552
  %set = icmp ne i64 %bit, 0
  ret i1 %set
}

; run: @high_first(@a) -> 0x0102
; x86-64 after combine @high_first: one "load", one "load i16", fires combine-loads
define i32 @high_first(ptr %p) {
  %first = load i8, ptr %p
  %p1 = getelementptr i8, ptr %p, i64 1
  %second = load i8, ptr %p1
  %high = zext i8 %first to i32
  %low = zext i8 %second to i32
  %up = shl i32 %high, 8
  %r = or i32 %up, %low
  ret i32 %r
}

; run: @summed(@a) -> 0x0201
; x86-64 after combine @summed: one "load", one "load i16", fires combine-loads
define i32 @summed(ptr %p) {
  %first = load i8, ptr %p
  %p1 = getelementptr i8, ptr %p, i64 1
  %second = load i8, ptr %p1
  %low = zext i8 %first to i32
  %high = zext i8 %second to i32
  %up = shl i32 %high, 8
  %r = add i32 %up, %low
  ret i32 %r
}

; The sum's second byte is the word's only if the first gives no carry.
; run: @carried(@a, 1) -> 0x0201
; run: @carried(@a, 255) -> 0x0301
define i16 @carried(ptr %p, i8 %byte) {
  %word = load i16, ptr %p
  %wide = zext i8 %byte to i16
  %sum = add i16 %word, %wide
  %high = and i16 %sum, -256
  %low = and i16 %word, 255
  %r = or i16 %high, %low
  ret i16 %r
}

; run: @lane(@a) -> 0x0c0b0a09
; x86-64 after combine @lane: one "load", one "load i32", fires load-lane
define i32 @lane(ptr %p) {
  %v = load <4 x i32>, ptr %p
  %x = extractelement <4 x i32> %v, i64 2
  ret i32 %x
}

; run: @any_lane(@a, 1) -> 0x08070605
; x86-64 after combine @any_lane: one "load", one "load i32, ptr ..., align 4", no "store", fires load-indexed-lane
define i32 @any_lane(ptr %p, i64 %i) {
  %v = load <4 x i32>, ptr %p
  %x = extractelement <4 x i32> %v, i64 %i
  ret i32 %x
}

; run: @cast(@b) -> 0.0
; x86-64 after combine @cast: one "load double", no "bitcast", fires load-as-cast
define double @cast(ptr %p) {
  %x = load i64, ptr %p
  %y = bitcast i64 %x to double
  ret double %y
}
