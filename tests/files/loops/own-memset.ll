; A module that defines `memset` would have it call itself.
; x86-64: no "call", no "jmp memset", never fill-idiom
define ptr @memset(ptr %p, i32 %value, i64 %n) {
entry:
  %byte = trunc i32 %value to i8
  br label %test
test:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %goes_on = icmp ult i64 %i, %n
  br i1 %goes_on, label %body, label %done
body:
  %at = getelementptr i8, ptr %p, i64 %i
  store i8 %byte, ptr %at
  %next = add i64 %i, 1
  br label %test
done:
  ret ptr %p
}
