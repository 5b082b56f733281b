; An array that no frame could hold goes, if each load from it can have the value that was stored.
; bpf: no "r10"
; bpf @needless_array: two "call 5"

define i64 @needless_array(i64 %i) {
  %array = alloca [200 x i64]
  %at = getelementptr i64, ptr %array, i64 %i
  %start = call i64 inttoptr (i64 5 to ptr)()
  store i64 %start, ptr %at
  call i64 inttoptr (i64 5 to ptr)()
  %again = load i64, ptr %at
  ret i64 %again
}

define i64 @read_on_the_way_out() {
entry:
  %array = alloca [200 x i64]
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %index = sext i32 %i to i64
  %at = getelementptr i64, ptr %array, i64 %index
  %start = call i64 inttoptr (i64 5 to ptr)()
  store i64 %start, ptr %at
  %end = call i64 inttoptr (i64 5 to ptr)()
  %has_failed = icmp eq i64 %end, 0
  br i1 %has_failed, label %failed, label %latch
latch:
  %next = add nsw i32 %i, 1
  %goes_on = icmp slt i32 %next, 200
  br i1 %goes_on, label %loop, label %done
failed:
  %same_index = sext i32 %i to i64
  %same = getelementptr i64, ptr %array, i64 %same_index
  %again = load i64, ptr %same
  ret i64 %again
done:
  ret i64 0
}
