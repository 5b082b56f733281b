; Rewrites that look right and are not. The bytes of @a count from 1.

@a = global [4 x i64] [i64 578437695752307201, i64 1157159078456920585, i64 3, i64 4], align 16
@b = global [4 x i64] zeroinitializer, align 16

; A byte that is part of a combined load, and has another user, is still read before the store.
; run: @survivor(@b, @b) -> 0
define i16 @survivor(ptr %p, ptr %q) {
  %first = load i8, ptr %p
  %p1 = getelementptr i8, ptr %p, i64 1
  %second = load i8, ptr %p1
  %low = zext i8 %first to i16
  %high = zext i8 %second to i16
  %up = shl i16 %high, 8
  %both = or i16 %low, %up
  store i8 5, ptr %q
  %sum = add i16 %both, %low
  ret i16 %sum
}

; The upper piece has come through 14 bits, so it is no byte of the value.
; run: @short_piece(@b, 0xffff)
; run: @word(@b, 0) -> 0x3fff
define void @short_piece(ptr %p, i32 %x) {
  %low = trunc i32 %x to i8
  store i8 %low, ptr %p
  %cut = trunc i32 %x to i14
  %down = lshr i14 %cut, 8
  %high = trunc i14 %down to i8
  %p1 = getelementptr i8, ptr %p, i64 1
  store i8 %high, ptr %p1
  ret void
}

@last = global i64 0

; Four bytes from the first that changes would pass the end of the variable.
; run: @at_the_end(@last)
; run: @word(@last, 0) -> 0x0101010000000000
; x86-64 after combine @at_the_end: no "i64 5"
define void @at_the_end(ptr %p) {
  %old = load i64, ptr %p
  %new = xor i64 %old, 72340168526266368
  store i64 %new, ptr %p
  ret void
}

; A store to a computed lane has a lane's alignment, and may alias a load of any lane.
; run: @lane_then_load(@b, @b, 1) -> 8
define i32 @lane_then_load(ptr align 16 %p, ptr align 16 %q, i64 %i) {
  %q4 = getelementptr i8, ptr %q, i64 4
  store i32 3, ptr %q4
  %old = load <4 x i32>, ptr %p
  %new = insertelement <4 x i32> %old, i32 8, i64 %i
  store <4 x i32> %new, ptr %p
  %x = load i32, ptr %q4
  ret i32 %x
}

; A store that has passed one to another field stays behind the one before that.
; run: @two_steps(@b, @b)
; run: @word(@b, 0) -> 0x0000000200000003
define void @two_steps(ptr %p, ptr %q) {
  store i32 1, ptr %p
  store i64 3, ptr %q
  %p8 = getelementptr i8, ptr %p, i64 8
  store i64 4, ptr %p8
  %p4 = getelementptr i8, ptr %p, i64 4
  store i32 2, ptr %p4
  ret void
}

; A word is saved and restored round a fill that starts before it.
; run: @restored(@a)
; run: @word(@a, 1) -> 0x100f0e0d0c0b0a09
; run: @word(@a, 0) -> 0
define void @restored(ptr %p) {
  %p8 = getelementptr i8, ptr %p, i64 8
  %saved = load i64, ptr %p8
  call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 16, i1 false)
  store i64 %saved, ptr %p8
  ret void
}

@other_name = alias i64, ptr @last

; Two names, one object.
; run: @two_names() -> 2
define i64 @two_names() {
  store i64 1, ptr @last
  store i64 2, ptr @other_name
  %x = load i64, ptr @last
  ret i64 %x
}

; A slot whose address has been stored is reached through the copy.
; run: @through_memory(@b, @b) -> 2
define i64 @through_memory(ptr %p, ptr %q) {
  %slot = alloca i64
  store ptr %slot, ptr %p
  %same = load ptr, ptr %q
  store i64 1, ptr %slot
  store i64 2, ptr %same
  %x = load i64, ptr %slot
  ret i64 %x
}

; Only one bit of the second byte belongs to the value.
; run: @padding(@b, 511) -> 1
define i8 @padding(ptr %p, i16 %x) {
  %wide = or i16 %x, -512
  %cut = trunc i16 %wide to i9
  store i9 %cut, ptr %p
  %p1 = getelementptr i8, ptr %p, i64 1
  %byte = load i8, ptr %p1
  ret i8 %byte
}

; The mask reaches past the loaded byte, into bits that the extension made.
; run: @mask_over_extension(@b) -> 0xffff
define i32 @mask_over_extension(ptr %p) {
  %byte = load i8, ptr %p
  %wide = sext i8 %byte to i32
  %masked = and i32 %wide, 65535
  ret i32 %masked
}

; A masked store of a truncated vector writes narrow lanes, and only those that are on.
; run: @masked_truncation(@last, 1)
; run: @word(@last, 0) -> 0x0000000700000002
define void @masked_truncation(ptr %p, i1 %on) {
  %wide = insertelement <2 x i64> <i64 9, i64 9>, i64 4294967303, i64 1
  %narrow = trunc <2 x i64> %wide to <2 x i32>
  %mask = insertelement <2 x i1> zeroinitializer, i1 %on, i64 1
  call void @llvm.masked.store.v2i32.p0(<2 x i32> %narrow, ptr align 4 %p, <2 x i1> %mask)
  ret void
}

; Two halves would be an `i128`, which no register holds.
; run: @halves(@b, 1, 2)
; run: @word(@b, 1) -> 2
; x86-64 after combine @halves: no "i128"
define void @halves(ptr %p, i64 %low, i64 %high) {
  %a = zext i64 %low to i128
  %b = zext i64 %high to i128
  %up = shl i128 %b, 64
  %both = or i128 %a, %up
  store i128 %both, ptr %p
  ret void
}

; Volatile accesses keep their width and number.
; x86-64 after combine @volatile: 2 "load volatile i32", 2 "store volatile i32"
define i32 @volatile(ptr %p) {
  %old = load volatile i32, ptr %p
  %new = or i32 %old, 65536
  store volatile i32 %new, ptr %p
  store volatile i32 %new, ptr %p
  %again = load volatile i32, ptr %p
  %top = lshr i32 %again, 24
  ret i32 %top
}

; A call cannot change invariant memory, but it can free it.
; x86-64 after combine @freed: "load <4 x i32>" before "call"
define i32 @freed(ptr %p, i64 %i) {
  %v = load <4 x i32>, ptr %p, !invariant.load !{}
  call void @free(ptr %p)
  %x = extractelement <4 x i32> %v, i64 %i
  ret i32 %x
}

; A slot is filled before it is read, whatever the load says.
; run: @filled(0, 1234567) -> 1234567
define i64 @filled(i64 %i, i64 %x) {
  %slot = alloca [2 x i64]
  store i64 %x, ptr %slot
  %at = getelementptr i64, ptr %slot, i64 %i
  %y = load i64, ptr %at, !invariant.load !{}
  ret i64 %y
}

; The copy of an argument lies in the caller's frame, and a pointer that was made from it reaches it.
; run: @pass_copy() -> 2
define i64 @pass_copy() {
  %x = call i64 @in_the_argument(ptr byval(i64) @last, ptr @b, ptr @b) noinline
  ret i64 %x
}

define i64 @in_the_argument(ptr byval(i64) %copy, ptr %p, ptr %q) {
  store ptr %copy, ptr %p
  %same = load ptr, ptr %q
  store i64 1, ptr %copy
  store i64 2, ptr %same
  %x = load i64, ptr %copy
  ret i64 %x
}

; No call changes the second byte, but this one may never return, or be what makes it readable.
; x86-64 after combine @call_between: 2 "load i8"
define i16 @call_between(ptr %p) {
  %first = load i8, ptr %p, !invariant.load !{}
  call void @free(ptr null)
  %p1 = getelementptr i8, ptr %p, i64 1
  %second = load i8, ptr %p1, !invariant.load !{}
  %low = zext i8 %first to i16
  %high = zext i8 %second to i16
  %up = shl i16 %high, 8
  %both = or i16 %low, %up
  ret i16 %both
}

; One store for two fields has the type of neither.
; x86-64 after combine @two_types: one "store", no "!tbaa"
define void @two_types(ptr %p) {
  store i16 1, ptr %p, !tbaa !3
  %p2 = getelementptr i8, ptr %p, i64 2
  store i16 2, ptr %p2, !tbaa !4
  ret void
}

; The last store of a block to a slot is read in the next.
; run: @read_later(0, 7654321) -> 7654321
define i64 @read_later(i64 %i, i64 %x) {
  %slot = alloca [2 x i64]
  store i64 %x, ptr %slot
  %is_inside = icmp ult i64 %i, 2
  br i1 %is_inside, label %read, label %fail
read:
  %at = getelementptr i64, ptr %slot, i64 %i
  %y = load i64, ptr %at
  ret i64 %y
fail:
  ret i64 0
}

!0 = !{!"root"}
!1 = !{!"one", !0, i64 0}
!2 = !{!"other", !0, i64 0}
!3 = !{!1, !1, i64 0}
!4 = !{!2, !2, i64 0}

declare void @free(ptr)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
declare void @llvm.masked.store.v2i32.p0(<2 x i32>, ptr, <2 x i1>)

define i64 @word(ptr %p, i64 %index) {
  %at = getelementptr i64, ptr %p, i64 %index
  %word = load i64, ptr %at
  ret i64 %word
}
