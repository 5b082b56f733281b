; Vectors that are put together for one store, or in place of a load.
; targets: interp x86-64 x86-64/v3

@a = global [4 x i64] [i64 578437695752307201, i64 1157159078456920585, i64 3, i64 4], align 32
@b = global [4 x i64] zeroinitializer, align 32

; run: @reordered(@b, <1, 2, 3, 4>)
; run: @word(@b, 0) -> 0x0000000100000003
; run: @word(@b, 1) -> 0x0000000400000004
; x86-64 @reordered: one "(%rdi)", one "pshufd", fires merge-lanes
define void @reordered(ptr %p, <4 x i32> %u) {
  %e0 = extractelement <4 x i32> %u, i64 2
  store i32 %e0, ptr %p
  %e1 = extractelement <4 x i32> %u, i64 0
  %p1 = getelementptr i8, ptr %p, i64 4
  store i32 %e1, ptr %p1
  %e2 = extractelement <4 x i32> %u, i64 3
  %p2 = getelementptr i8, ptr %p, i64 8
  store i32 %e2, ptr %p2
  %e3 = extractelement <4 x i32> %u, i64 3
  %p3 = getelementptr i8, ptr %p, i64 12
  store i32 %e3, ptr %p3
  ret void
}

; run: @three_sources(@b, <1, 2, 3, 4>, <5, 6, 7, 8>, <9, 10, 11, 12>)
; run: @word(@b, 0) -> 0x0000000c00000006
; run: @word(@b, 1) -> 0x0000000700000001
; x86-64 after combine @three_sources: one "store", no "extractelement"
define void @three_sources(ptr %p, <4 x i32> %u, <4 x i32> %v, <4 x i32> %w) {
  %e0 = extractelement <4 x i32> %v, i64 1
  store i32 %e0, ptr %p
  %e1 = extractelement <4 x i32> %w, i64 3
  %p1 = getelementptr i8, ptr %p, i64 4
  store i32 %e1, ptr %p1
  %e2 = extractelement <4 x i32> %u, i64 0
  %p2 = getelementptr i8, ptr %p, i64 8
  store i32 %e2, ptr %p2
  %e3 = extractelement <4 x i32> %v, i64 2
  %p3 = getelementptr i8, ptr %p, i64 12
  store i32 %e3, ptr %p3
  ret void
}

; Half a register is written, and no more.
; run: @pair(@b, <1.0, 2.0, 3.0, 4.0>, <5.0, 6.0, 7.0, 8.0>)
; run: @word(@b, 0) -> 0x40c0000040800000
; run: @word(@b, 1) -> 0x0000000700000001
; x86-64 after combine @pair: one "store"
define void @pair(ptr %p, <4 x float> %u, <4 x float> %v) {
  %e0 = extractelement <4 x float> %u, i64 3
  store float %e0, ptr %p
  %e1 = extractelement <4 x float> %v, i64 1
  %p1 = getelementptr i8, ptr %p, i64 4
  store float %e1, ptr %p1
  ret void
}

; The two middle bytes of a doubleword are no lane of a wider shuffle.
; run: @odd_bytes(@b, <1, 2, 3, 4, 5, 6, 7, 8>)
; run: @word(@b, 0) -> 0x0007000600030002
define void @odd_bytes(ptr %p, <8 x i16> %u) {
  %e0 = extractelement <8 x i16> %u, i64 1
  store i16 %e0, ptr %p
  %e1 = extractelement <8 x i16> %u, i64 2
  %p1 = getelementptr i8, ptr %p, i64 2
  store i16 %e1, ptr %p1
  %e2 = extractelement <8 x i16> %u, i64 5
  %p2 = getelementptr i8, ptr %p, i64 4
  store i16 %e2, ptr %p2
  %e3 = extractelement <8 x i16> %u, i64 6
  %p3 = getelementptr i8, ptr %p, i64 6
  store i16 %e3, ptr %p3
  ret void
}

; run: @two_sizes(@b, @a, <9, 7>)
; run: @word(@b, 0) -> 8
; run: @word(@b, 1) -> 7
; x86-64/v3 after combine @two_sizes: 2 "store"
define void @two_sizes(ptr %p, ptr %q, <2 x i64> %u) {
  %loaded = load <4 x i64>, ptr %q
  %v = add <4 x i64> %loaded, %loaded
  %e0 = extractelement <4 x i64> %v, i64 3
  store i64 %e0, ptr %p
  %e1 = extractelement <2 x i64> %u, i64 1
  %p1 = getelementptr i8, ptr %p, i64 8
  store i64 %e1, ptr %p1
  ret void
}

; Lanes 0 and 1 make a quadword only if they are of one vector.
; run: @false_neighbours(@b, <1, 2, 3, 4>, <5, 6, 7, 8>)
; run: @word(@b, 0) -> 0x0000000600000001
define void @false_neighbours(ptr %p, <4 x i32> %u, <4 x i32> %v) {
  %e0 = extractelement <4 x i32> %u, i64 0
  store i32 %e0, ptr %p
  %e1 = extractelement <4 x i32> %v, i64 1
  %p1 = getelementptr i8, ptr %p, i64 4
  store i32 %e1, ptr %p1
  ret void
}

; The run is longer than the vector that its lanes come from.
; run: @twice_over(@b, <1, 2>)
; run: @word(@b, 2) -> 2
; run: @word(@b, 3) -> 1
; x86-64/v3 after combine @twice_over: no "store <4 x i64>"
define void @twice_over(ptr %p, <2 x i64> %u) {
  store <2 x i64> %u, ptr %p
  %low = extractelement <2 x i64> %u, i64 0
  %high = extractelement <2 x i64> %u, i64 1
  %p2 = getelementptr i8, ptr %p, i64 16
  store i64 %high, ptr %p2
  %p3 = getelementptr i8, ptr %p, i64 24
  store i64 %low, ptr %p3
  ret void
}

; run: @upper_half(@b, @a) -> <6, 8>
; x86-64/v3 after combine @upper_half: one "load", fires forward-piece
define <2 x i64> @upper_half(ptr %p, ptr %q) {
  %loaded = load <4 x i64>, ptr %q
  %v = add <4 x i64> %loaded, %loaded
  store <4 x i64> %v, ptr %p
  %p16 = getelementptr i8, ptr %p, i64 16
  %half = load <2 x i64>, ptr %p16
  ret <2 x i64> %half
}

; run: @from_words(@b, 5, 6) -> <5, 6>
; x86-64 after combine @from_words: no "load", fires forward-several
define <2 x i64> @from_words(ptr %p, i64 %x, i64 %y) {
  store i64 %x, ptr %p
  %p8 = getelementptr i8, ptr %p, i64 8
  store i64 %y, ptr %p8
  %both = load <2 x i64>, ptr %p
  ret <2 x i64> %both
}

; run: @upper_lane(@a, 7)
; run: @word(@a, 2) -> 0x0000000700000003
; x86-64/v3 after combine @upper_lane: one "store i32", no "load"
define void @upper_lane(ptr %p, i32 %x) {
  %old = load <8 x i32>, ptr %p
  %new = insertelement <8 x i32> %old, i32 %x, i64 5
  store <8 x i32> %new, ptr %p
  ret void
}

; run: @one_byte(@a, 0xee)
; run: @word(@a, 0) -> 0x0807ee0504030201
; x86-64 after combine @one_byte: one "store i8", no "load"
define void @one_byte(ptr %p, i8 %x) {
  %old = load <16 x i8>, ptr %p
  %new = insertelement <16 x i8> %old, i8 %x, i64 5
  store <16 x i8> %new, ptr %p
  ret void
}

; run: @where_on(@b, <-1, 9>)
; run: @word(@b, 0) -> 5
; run: @word(@b, 1) -> 9
; x86-64/v3 @where_on: one "(%rdi)", one "vmaskmov", fires store-selected
; x86-64/v2 after combine @where_on: never store-selected
define void @where_on(ptr %p, <2 x i64> %x) {
  %old = load <2 x i64>, ptr %p
  %on = icmp sgt <2 x i64> %x, zeroinitializer
  %new = select <2 x i1> %on, <2 x i64> %x, <2 x i64> %old
  store <2 x i64> %new, ptr %p
  ret void
}

; run: @where_off(@b, <-1, 3>)
; run: @word(@b, 0) -> -1
; run: @word(@b, 1) -> 9
; x86-64/v3 @where_off: one "(%rdi)", one "vmaskmov"
define void @where_off(ptr %p, <2 x i64> %x) {
  %old = load <2 x i64>, ptr %p
  %on = icmp sgt <2 x i64> %x, zeroinitializer
  %new = select <2 x i1> %on, <2 x i64> %old, <2 x i64> %x
  store <2 x i64> %new, ptr %p
  ret void
}

; run: @from_elsewhere(@b, @a, <-1, 3>)
; run: @word(@b, 0) -> 0x0807ee0504030201
define void @from_elsewhere(ptr %p, ptr %q, <2 x i64> %x) {
  %old = load <2 x i64>, ptr %q
  %on = icmp sgt <2 x i64> %x, zeroinitializer
  %new = select <2 x i1> %on, <2 x i64> %x, <2 x i64> %old
  store <2 x i64> %new, ptr %p
  ret void
}

; The lanes that are off undo the store between.
; run: @restoring(@b, @b, <-1, 4>)
; run: @word(@b, 0) -> 0x0807ee0504030201
define void @restoring(ptr %p, ptr %q, <2 x i64> %x) {
  %old = load <2 x i64>, ptr %p
  store i64 0, ptr %q
  %on = icmp sgt <2 x i64> %x, zeroinitializer
  %new = select <2 x i1> %on, <2 x i64> %x, <2 x i64> %old
  store <2 x i64> %new, ptr %p
  ret void
}

; The second store has another mask, so it does not hide the first.
; run: @two_masks(@b, <7, -8>)
; run: @word(@b, 0) -> 7
; run: @word(@b, 1) -> -8
define void @two_masks(ptr %p, <2 x i64> %x) {
  %above = icmp sgt <2 x i64> %x, zeroinitializer
  call void @llvm.masked.store.v2i64.p0(<2 x i64> %x, ptr align 8 %p, <2 x i1> %above)
  %below = icmp slt <2 x i64> %x, zeroinitializer
  call void @llvm.masked.store.v2i64.p0(<2 x i64> %x, ptr align 8 %p, <2 x i1> %below)
  ret void
}

declare void @llvm.masked.store.v2i64.p0(<2 x i64>, ptr, <2 x i1>)

define i64 @word(ptr %p, i64 %index) {
  %at = getelementptr i64, ptr %p, i64 %index
  %word = load i64, ptr %at
  ret i64 %word
}

; The lane's address is rewritten as it is entered, and must still come before the load.
; run: @settled_lane(@lanes, 5) -> 15
; x86-64 @settled_lane: fires load-indexed-lane
@lanes = constant [8 x i32] [i32 10, i32 11, i32 12, i32 13, i32 14, i32 15, i32 16, i32 17], align 16
define i32 @settled_lane(ptr %p, i64 %i) {
  %q = getelementptr i8, ptr %p, i64 16
  %v = load <4 x i32>, ptr %q
  %wide = zext i64 %i to i128
  %high = lshr i128 %wide, 64
  %half = trunc i128 %high to i64
  %zero = and i64 %i, %half
  %one = or i64 %zero, 1
  %lane = extractelement <4 x i32> %v, i64 %one
  ret i32 %lane
}

; A masked store becomes a plain one, and that a masked one again, whose new mask must come before it.
; x86-64/v3 @masked_again: fires mask-all-on, fires store-selected
define void @masked_again(ptr %p, ptr noalias %q, <8 x i32> %new, <8 x i32> %a, <8 x i32> %b) {
  call void @llvm.memset.p0.i64(ptr %q, i8 -1, i64 32, i1 false)
  %ones = load <8 x i32>, ptr %q
  %all = icmp slt <8 x i32> %ones, zeroinitializer
  %old = load <8 x i32>, ptr %p
  %keeps = icmp sgt <8 x i32> %a, %b
  %chosen = select <8 x i1> %keeps, <8 x i32> %old, <8 x i32> %new
  call void @llvm.masked.store.v8i32.p0(<8 x i32> %chosen, ptr %p, i32 4, <8 x i1> %all)
  ret void
}

declare void @llvm.masked.store.v8i32.p0(<8 x i32>, ptr, i32, <8 x i1>)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
