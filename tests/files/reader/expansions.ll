; What the reader expands or resolves by itself.
; run: @wide_switch(0, 5) -> 1
; run: @wide_switch(1, 5) -> 2
; run: @wide_switch(2, 5) -> 3
; run: @three_way(-1, 1) -> -1
; run: @three_way(4, 4) -> 0
; run: @masked(0x1237) -> 0x1230
; run: @unknown(3) -> -1
; run: @exchange(5) -> 1
; run: @exchange(5) -> 0
; run: @floats() -> 0x7fa000003c004000
; run: @frozen() -> 0

@cell = global i32 5
@bits = global <{ bfloat, half, float }> <{ bfloat 2.0, half 0xH3C00, float 0x7FF4000000000000 }>

define i32 @wide_switch(i64 %high, i64 %low) {
entry:
  %h = zext i64 %high to i128
  %l = zext i64 %low to i128
  %shifted = shl i128 %h, 64
  %key = or i128 %shifted, %l
  switch i128 %key, label %other [ i128 5, label %join
                                   i128 18446744073709551621, label %second ]
second:
  br label %join
other:
  br label %join
join:
  %r = phi i32 [ 1, %entry ], [ 2, %second ], [ 3, %other ]
  ret i32 %r
}

define i8 @three_way(i32 %a, i32 %b) {
  %r = call i8 @llvm.scmp.i8.i32(i32 %a, i32 %b)
  ret i8 %r
}

define i64 @masked(i64 %x) {
  %p = inttoptr i64 %x to ptr
  %q = call ptr @llvm.ptrmask.p0.i64(ptr %p, i64 -16)
  %r = ptrtoint ptr %q to i64
  ret i64 %r
}

define i64 @unknown(i64 %x) {
  %known = call i1 @llvm.is.constant.i64(i64 %x)
  call void @llvm.assume(i1 true) [ "align"(ptr @cell, i64 4) ]
  %p = inttoptr i64 %x to ptr
  %size = call i64 @llvm.objectsize.i64.p0(ptr %p, i1 false, i1 true, i1 false)
  %same = call i64 @llvm.expect.i64(i64 %size, i64 0)
  %r = select i1 %known, i64 0, i64 %same
  ret i64 %r
}

define i1 @exchange(i32 %expected) {
  %pair = cmpxchg weak ptr @cell, i32 %expected, i32 6 release acquire
  %done = extractvalue { i32, i1 } %pair, 1
  ret i1 %done
}

define i64 @floats() {
  %x = load i64, ptr @bits, align 1
  ret i64 %x
}

define i32 @frozen() {
  %x = freeze i32 undef
  %y = sub i32 %x, %x
  ret i32 %y
}
