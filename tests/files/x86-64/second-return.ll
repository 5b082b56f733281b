; What stands before a call that returns twice is done once, so nothing of it may sink or be folded past that call.

; x86-64 after schedule @update: "add i64" before "@_setjmp"
define i64 @update(ptr %buffer, i64 %i) {
  %next = add i64 %i, 1
  call void @use(i64 %i)
  %again = call i32 @_setjmp(ptr %buffer)
  ret i64 %next
}

; x86-64 after schedule @one_side: "mul i64" before "@_setjmp"
define i64 @one_side(ptr %buffer, i64 %i) {
  %square = mul i64 %i, %i
  %again = call i32 @_setjmp(ptr %buffer)
  %is_first = icmp eq i32 %again, 0
  br i1 %is_first, label %first, label %second
first:
  ret i64 0
second:
  ret i64 %square
}

; No call can see this slot, but the code after the first return changes it.
; x86-64 @private_slot: no "addl...,4)"
define i32 @private_slot(ptr %buffer, i64 %i, i64 %j) {
  %array = alloca [4 x i32]
  %written = getelementptr i32, ptr %array, i64 %i
  %read = getelementptr i32, ptr %array, i64 %j
  store i32 10, ptr %written
  %old = load i32, ptr %read
  store i64 0, ptr %buffer
  %again = call i32 @llvm.eh.sjlj.setjmp(ptr %buffer)
  %sum = add i32 %again, %old
  store i32 500, ptr %written
  call void @use(i64 0)
  %new = load i32, ptr %read
  %both = xor i32 %sum, %new
  ret i32 %both
}

declare void @use(i64)
declare i32 @_setjmp(ptr) returns_twice
declare i32 @llvm.eh.sjlj.setjmp(ptr)
