; Writes a header byte by byte, and prints it. Try: chainsel run examples/hello.ll

@format = private constant [23 x i8] c"%s, from %d byte pair\0A\00"

declare i32 @printf(ptr, ...)

define i32 @header(ptr %out, ptr %count, i16 %letters) noinline {
  %low = trunc i16 %letters to i8
  store i8 %low, ptr %out
  %shifted = lshr i16 %letters, 8
  %high = trunc i16 %shifted to i8
  %second = getelementptr i8, ptr %out, i64 1
  store i8 %high, ptr %second
  %third = getelementptr i8, ptr %out, i64 2
  store i8 0, ptr %third
  %old = load i32, ptr %count
  %new = add i32 %old, 1
  store i32 %new, ptr %count
  %again = load i32, ptr %count
  ret i32 %again
}

define i32 @main() {
  %text = alloca [3 x i8]
  %count = alloca i32
  store i32 0, ptr %count
  %pairs = call i32 @header(ptr %text, ptr %count, i16 26952)
  call i32 (ptr, ...) @printf(ptr @format, ptr %text, i32 %pairs)
  ret i32 0
}
