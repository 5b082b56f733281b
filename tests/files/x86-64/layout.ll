; targets: interp x86-64

; Pointers are guessed to differ, but not so surely that the body should go out of line.
; run: @short_body(0) -> 10
; run: @short_body(1) -> 6
; x86-64 @short_body: no "jmp"
@count = global i32 5
define i32 @short_body(i64 %p) {
entry:
  %is_null = icmp eq i64 %p, 0
  br i1 %is_null, label %body, label %join
body:
  store volatile i32 9, ptr @count
  br label %join
join:
  %n = load volatile i32, ptr @count
  store volatile i32 5, ptr @count
  %more = add i32 %n, 1
  ret i32 %more
}

; x86-64 @rare_body: one "jmp", "ret" before "jmp"
define i32 @rare_body(i64 %p) {
entry:
  %is_null = icmp eq i64 %p, 0
  br i1 %is_null, label %body, label %join, !prof !{!"branch_weights", i32 1, i32 9}
body:
  store volatile i32 9, ptr @count
  br label %join
join:
  %n = load volatile i32, ptr @count
  ret i32 %n
}
