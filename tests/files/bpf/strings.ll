; There is no C library, so what its string functions do with a literal is done in place.
; targets: bpf bpfeb
; run: @length() -> 3
; run: @starts_with() -> 0
; run: @compare(0) -> 116
; run: @compare(2) -> 0
; run: @compare_some(3) -> 0
; run: @compare_some(4) -> 116
; run: @copy() -> 0
; run: @padded(2) -> 105
; run: @padded(7) -> 0
; run: @padded(8) -> 1
; bpf: no "call"

@ini = private constant [4 x i8] c"ini\00"
@it = private constant [3 x i8] c"it\00"
@command = global [8 x i8] c"init\00\00\00\00"

define i64 @length() {
  %length = call i64 @strnlen(ptr @ini, i64 9)
  ret i64 %length
}

define i32 @starts_with() {
  %length = call i64 @strlen(ptr @ini)
  %order = call i32 @memcmp(ptr @command, ptr @ini, i64 %length)
  ret i32 %order
}

define i32 @compare(i64 %start) {
  %is_whole = icmp eq i64 %start, 0
  br i1 %is_whole, label %whole, label %end
whole:
  %longer = call i32 @strcmp(ptr @command, ptr @ini)
  ret i32 %longer
end:
  %at = getelementptr i8, ptr @command, i64 %start
  %same = call i32 @strcmp(ptr @it, ptr %at)
  ret i32 %same
}

define i32 @compare_some(i32 %count) {
  %three = call i32 @strncmp(ptr @command, ptr @ini, i64 3)
  %many = call i32 @strncmp(ptr @command, ptr @ini, i64 1000)
  %is_three = icmp eq i32 %count, 3
  %order = select i1 %is_three, i32 %three, i32 %many
  ret i32 %order
}

define i32 @copy() {
  %buffer = alloca i32
  store i32 -1, ptr %buffer
  %copy = call ptr @strcpy(ptr %buffer, ptr @ini)
  %order = call i32 @strcmp(ptr %copy, ptr @ini)
  ret i32 %order
}

define i8 @padded(i64 %i) {
  %buffer = alloca [16 x i8], align 8
  call void @llvm.memset.p0.i64(ptr %buffer, i8 1, i64 16, i1 false)
  call ptr @strncpy(ptr %buffer, ptr @ini, i64 8)
  %at = getelementptr i8, ptr %buffer, i64 %i
  %byte = load i8, ptr %at
  ret i8 %byte
}

declare i64 @strlen(ptr)
declare i64 @strnlen(ptr, i64)
declare i32 @memcmp(ptr, ptr, i64)
declare i32 @strcmp(ptr, ptr)
declare i32 @strncmp(ptr, ptr, i64)
declare ptr @strcpy(ptr, ptr)
declare ptr @strncpy(ptr, ptr, i64)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
