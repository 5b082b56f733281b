; Accesses that overlap or are not aligned. The results are the same in both byte orders.
; targets: interp x86-64 x86-64/v3 aarch64 bpf/v1 bpf/v3 bpf/v4 bpfeb/v4

@bytes = global [16 x i8] c"\01\02\03\04\05\06\07\08\09\0a\0b\0c\0d\0e\0f\10", align 8
@other = global i32 0
@link = global ptr getelementptr (i8, ptr @bytes, i64 15)

; run: @overwrite(@other, @other) -> 2
; run: @overwrite(@other, @bytes) -> 1
define i32 @overwrite(ptr %p, ptr %q) {
  store i32 1, ptr %p
  store i32 2, ptr %q
  %r = load i32, ptr %p
  ret i32 %r
}

; run: @big_endian_word(@bytes, 5) -> 0x0607
define i16 @big_endian_word(ptr %base, i64 %at) {
  %p = getelementptr i8, ptr %base, i64 %at
  %q = getelementptr i8, ptr %p, i64 1
  %first = load i8, ptr %p
  %second = load i8, ptr %q
  %wide = zext i8 %first to i16
  %high = shl i16 %wide, 8
  %low = zext i8 %second to i16
  %r = or i16 %high, %low
  ret i16 %r
}

; run: @slide(@bytes) -> 12
define i8 @slide(ptr %base) {
  %from = getelementptr i8, ptr %base, i64 5
  %to = getelementptr i8, ptr %base, i64 7
  call void @llvm.memmove.p0.p0.i64(ptr %to, ptr %from, i64 7, i1 false)
  %last = getelementptr i8, ptr %base, i64 13
  %r = load i8, ptr %last
  ret i8 %r
}

; run: @unaligned(@bytes, 0x1122334455667788) -> 0x1122334455667788
define i64 @unaligned(ptr %base, i64 %x) {
  %p = getelementptr i8, ptr %base, i64 3
  call void @put(ptr %p, i64 %x)
  %r = load i64, ptr %p, align 1
  ret i64 %r
}

define void @put(ptr %p, i64 %x) noinline {
  store i64 %x, ptr %p, align 1
  ret void
}

; run: @through_slot(-5) -> -5
define i64 @through_slot(i64 %x) {
  %slot = alloca i64
  call void @put(ptr %slot, i64 %x)
  %r = load i64, ptr %slot
  ret i64 %r
}

; run: @follow() -> 16
define i8 @follow() {
  %p = load ptr, ptr @link
  %r = load i8, ptr %p
  ret i8 %r
}

declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)
