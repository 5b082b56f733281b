; Stores that go, shrink or change their type. The bytes of @a count from 1.

@a = global [4 x i64] [i64 578437695752307201, i64 1157159078456920585, i64 3, i64 4], align 16
@b = global [4 x i64] zeroinitializer, align 16

; x86-64 after combine @needless: no "store", fires store-undef, fires store-unchanged
define void @needless(ptr %p) {
  %x = load i64, ptr %p
  %p8 = getelementptr i8, ptr %p, i64 8
  store i64 undef, ptr %p8
  store i64 %x, ptr %p
  ret void
}

; run: @set_field(@a, 0xee)
; run: @word(@a, 0) -> 0x080706050403ee01
; x86-64 after combine @set_field: one "store i8", no "load", fires store-changed-bytes
define void @set_field(ptr %p, i8 %x) {
  %old = load i32, ptr %p
  %hole = and i32 %old, -65281
  %wide = zext i8 %x to i32
  %field = shl i32 %wide, 8
  %new = or i32 %hole, %field
  store i32 %new, ptr %p
  ret void
}

; run: @flip(@a)
; run: @word(@a, 0) -> 0x080706050413ee01
; x86-64 after combine @flip: one "load i8", one "store i8", fires narrow-update
define void @flip(ptr %p) {
  %old = load i32, ptr %p
  %new = xor i32 %old, 1048576
  store i32 %new, ptr %p
  ret void
}

; run: @set_lane(@a, 1, 9)
; run: @word(@a, 0) -> 0x000000090413ee01
; x86-64 after combine @set_lane: one "store", one "store i32 ..., align 4", no "load", fires store-indexed-lane
define void @set_lane(ptr %p, i64 %i, i32 %x) {
  %old = load <4 x i32>, ptr %p
  %new = insertelement <4 x i32> %old, i32 %x, i64 %i
  store <4 x i32> %new, ptr %p
  ret void
}

; run: @floats(@b, @a, 3)
; run: @word(@b, 0) -> 0x4000000000000000
; run: @word(@a, 0) -> 3
; x86-64 after combine @floats: 2 "store i64", fires store-float-bits, fires store-before-cast
define void @floats(ptr %p, ptr %q, i64 %x) {
  store double 2.0, ptr %p
  %y = bitcast i64 %x to double
  store double %y, ptr %q
  ret void
}

; run: @overwritten(@b, @b, 4)
; run: @word(@b, 0) -> 4
; x86-64 after combine @overwritten: 2 "store", no "store i8", fires store-overwritten
define void @overwritten(ptr %p, ptr %q, i64 %x) {
  %p3 = getelementptr i8, ptr %p, i64 3
  store i8 1, ptr %p3
  store i16 2, ptr %q
  store i64 %x, ptr %p
  ret void
}

; run: @last_words(6) -> 6
; x86-64 after combine @last_words: one "store", fires store-never-read
define i64 @last_words(i64 %x) {
  %slot = alloca i64
  store i64 %x, ptr %slot
  %y = call i64 @word(ptr %slot, i64 0) noinline
  store i64 1, ptr %slot
  ret i64 %y
}

; run: @patched(@b)
; run: @word(@b, 0) -> 0x0700
; x86-64 after combine @patched: one "store", fires fold-into-constant
define void @patched(ptr %p) {
  store i64 0, ptr %p
  %p1 = getelementptr i8, ptr %p, i64 1
  store i8 7, ptr %p1
  ret void
}

; run: @shuffled(@b, @a)
; run: @word(@b, 0) -> 0x04030201
; x86-64 after combine @shuffled: 2 "store", one "store i32 67305985", fires merge-constants
; x86-64 --explain=shuffled: says "store i32: merge-constants", says "no access: merged into line"
define void @shuffled(ptr %p, ptr noalias %q) {
  %p3 = getelementptr i8, ptr %p, i64 3
  store i8 4, ptr %p3
  store i16 513, ptr %p
  store i8 9, ptr %q
  %p2 = getelementptr i8, ptr %p, i64 2
  store i8 3, ptr %p2
  ret void
}

; run: @interrupted(@b, @b)
; run: @word(@b, 0) -> 0x04030209
; x86-64 after combine @interrupted: 3 "store i8"
; x86-64 --explain=interrupted: says "not merged with the store at line ...: may alias the store at line"
define void @interrupted(ptr %p, ptr %q) {
  store i8 1, ptr %p
  store i8 9, ptr %q
  %p1 = getelementptr i8, ptr %p, i64 1
  store i8 2, ptr %p1
  ret void
}

; run: @high_first(@b, 0xaabb)
; run: @word(@b, 0) -> 0x0403bbaa
; x86-64 after combine @high_first: one "store", fires merge-pieces
define void @high_first(ptr %p, i32 %x) {
  %low = trunc i32 %x to i8
  %down = lshr i32 %x, 8
  %high = trunc i32 %down to i8
  store i8 %high, ptr %p
  %p1 = getelementptr i8, ptr %p, i64 1
  store i8 %low, ptr %p1
  ret void
}

; run: @copy(@b, @a)
; run: @word(@b, 1) -> 0x100f0e0d0c0b0a09
; x86-64 after combine @copy: one "load", one "store", fires merge-copies
define void @copy(ptr noalias %p, ptr %q) {
  %x = load i64, ptr %q
  store i64 %x, ptr %p
  %q8 = getelementptr i8, ptr %q, i64 8
  %y = load i64, ptr %q8
  %p8 = getelementptr i8, ptr %p, i64 8
  store i64 %y, ptr %p8
  ret void
}

; run: @volatile_floats(@b, 3)
; run: @word(@b, 0) -> 0x3f80000000000003
; x86-64 after combine @volatile_floats: 2 "store volatile i32"
define void @volatile_floats(ptr %p, i32 %x) {
  %y = bitcast i32 %x to float
  store volatile float %y, ptr %p
  %p4 = getelementptr i8, ptr %p, i64 4
  store volatile float 1.0, ptr %p4
  ret void
}

define i64 @word(ptr %p, i64 %index) {
  %at = getelementptr i64, ptr %p, i64 %index
  %word = load i64, ptr %at
  ret i64 %word
}
