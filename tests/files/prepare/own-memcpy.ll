; A long copy becomes a call of `memcpy`, so a local function of that name keeps its parameters.
; targets: x86-64

@from = global [4 x i8] c"abcd"
@to = global [4 x i8] zeroinitializer

; x86-64 after module: one "define internal ptr @memcpy(ptr ..., ptr ..., i64 "
define internal ptr @memcpy(ptr %to, ptr %from, i64 %length) noinline {
entry:
  br label %loop
loop:
  %at = phi i64 [ 0, %entry ], [ %next, %loop ]
  %source = getelementptr i8, ptr %from, i64 %at
  %target = getelementptr i8, ptr %to, i64 %at
  %byte = load volatile i8, ptr %source
  store volatile i8 %byte, ptr %target
  %next = add i64 %at, 1
  %more = icmp ult i64 %next, %length
  br i1 %more, label %loop, label %done
done:
  ret ptr %to
}

define void @short_copy() {
  %same = call ptr @memcpy(ptr @to, ptr @from, i64 4) nobuiltin
  ret void
}
