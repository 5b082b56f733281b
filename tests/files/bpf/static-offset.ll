; A context is read at constant offsets from the unchanged pointer, at the widths that the input has.
; targets: bpf
; bpf @fields: one "= *(u32 *)(r1 + 12)", one "*(u32 *)(r1 + 16) =", one "*(u32 *)(r1 + 20) =", no "r1 +=", no "u64"
; bpf @unrolled: one "(r1 + 8)", one "(r1 + 12)", no "goto"
; bpf: says "is not constant"

%context = type { i32, i32, [4 x i32] }

declare ptr @llvm.preserve.static.offset(ptr)

define i32 @fields(ptr %context) {
  %base = call ptr @llvm.preserve.static.offset(ptr %context)
  %array = getelementptr %context, ptr %base, i32 0, i32 2
  %second = getelementptr [4 x i32], ptr %array, i32 0, i32 1
  %third = getelementptr i32, ptr %second, i32 1
  %fourth = getelementptr i32, ptr %second, i32 2
  %value = load i32, ptr %second
  store i32 0, ptr %third, align 8
  store i32 0, ptr %fourth
  ret i32 %value
}

define void @unrolled(ptr %context) {
entry:
  %counter = alloca i64
  store i64 0, ptr %counter
  br label %loop
loop:
  %index = load i64, ptr %counter
  %base = call ptr @llvm.preserve.static.offset(ptr %context)
  %field = getelementptr %context, ptr %base, i32 0, i32 2, i64 %index
  store i32 7, ptr %field
  %next = add i64 %index, 1
  store i64 %next, ptr %counter
  %more = icmp ult i64 %next, 2
  br i1 %more, label %loop, label %done
done:
  ret void
}

define i32 @variable(ptr %context, i64 %index) {
  %base = call ptr @llvm.preserve.static.offset(ptr %context)
  %field = getelementptr %context, ptr %base, i32 0, i32 2, i64 %index
  %value = load i32, ptr %field
  ret i32 %value
}
