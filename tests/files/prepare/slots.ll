; Slots whose address stays private become values; the others stay in memory.
; targets: interp x86-64

; x86-64 after simplify @sum: no "alloca", no "load"
; run: @sum(0) -> 0
; run: @sum(5) -> 10
define i32 @sum(i32 %n) {
  %i = alloca i32
  %total = alloca i32
  store i32 0, ptr %i
  store i32 0, ptr %total
  br label %test
test:
  %a = load i32, ptr %i
  %more = icmp slt i32 %a, %n
  br i1 %more, label %body, label %done
body:
  %b = load i32, ptr %total
  %c = add i32 %b, %a
  store i32 %c, ptr %total
  %d = add i32 %a, 1
  store i32 %d, ptr %i
  br label %test
done:
  %r = load i32, ptr %total
  ret i32 %r
}

; A double is written whole, has one byte replaced, and is read as its upper half.
; x86-64 after simplify @pun: no "alloca"
; run: @pun(1.5, 0x40) -> 1089994752
define i32 @pun(double %x, i8 %top) {
  %u = alloca double
  store double %x, ptr %u
  %last = getelementptr i8, ptr %u, i64 7
  store i8 %top, ptr %last
  %high = getelementptr i8, ptr %u, i64 4
  %r = load i32, ptr %high
  ret i32 %r
}

; x86-64 after simplify @copied: no "alloca", no "call"
; run: @copied(7, 1) -> 0x0101010100000007
define i64 @copied(i32 %x, i8 %fill) {
  %a = alloca [3 x i32]
  %b = alloca [3 x i32]
  call void @llvm.memset.p0.i64(ptr %a, i8 %fill, i64 12, i1 false)
  %field = getelementptr i32, ptr %a, i64 1
  store i32 %x, ptr %field
  call void @llvm.memcpy.p0.p0.i64(ptr %b, ptr %a, i64 12, i1 false)
  %pair = getelementptr i32, ptr %b, i64 1
  %r = load i64, ptr %pair, align 4
  ret i64 %r
}

; x86-64 after simplify @through_pointer: no "alloca"
; run: @through_pointer(4) -> 4
define i32 @through_pointer(i32 %x) {
  %value = alloca i32
  %pointer = alloca ptr
  store ptr %value, ptr %pointer
  %p = load ptr, ptr %pointer
  store i32 %x, ptr %p
  %r = load i32, ptr %value
  ret i32 %r
}

; x86-64 after simplify @indexed: has "alloca"
; run: @indexed(0) -> 9
; run: @indexed(1) -> 3
define i32 @indexed(i64 %i) {
  %a = alloca [2 x i32]
  store i32 3, ptr %a
  %p = getelementptr i32, ptr %a, i64 %i
  store i32 9, ptr %p
  %r = load i32, ptr %a
  ret i32 %r
}

; x86-64 after simplify @observed: has "load volatile"
define i32 @observed(i32 %x) {
  %a = alloca i32
  store i32 %x, ptr %a
  %r = load volatile i32, ptr %a
  ret i32 %r
}

declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
