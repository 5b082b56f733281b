; One address serves a section, initializers become numbers, and `memcmp` needs no library.
; targets: bpf bpfeb
; run: @count(5) -> 6
; run: @count(7) -> 14
; run: @compare(0x6c) -> 0
; run: @compare(0x6f) -> 3
; bpf @count: one " ll"
; bpf @compare: no "call"

@calls = global i64 0
@total = global i64 0
@greeting = private unnamed_addr constant [6 x i8] c"hello\00"

define i64 @count(i64 %amount) {
  %calls = load i64, ptr @calls
  %more = add i64 %calls, 1
  store i64 %more, ptr @calls
  %total = load i64, ptr @total
  %sum = add i64 %total, %amount
  store i64 %sum, ptr @total
  %both = add i64 %sum, %more
  ret i64 %both
}

define i32 @compare(i8 %letter) {
  %text = alloca [6 x i8]
  call void @llvm.memcpy.p0.p0.i64(ptr %text, ptr @greeting, i64 6, i1 false)
  %fourth = getelementptr i8, ptr %text, i64 3
  store i8 %letter, ptr %fourth
  %order = call i32 @memcmp(ptr %text, ptr @greeting, i64 6)
  ret i32 %order
}

declare i32 @memcmp(ptr, ptr, i64)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
