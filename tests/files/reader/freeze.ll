; A frozen value is one value of its type, whatever was promised on the way to it.

; run: @widened(0x7fffffff) -> -2147483648
; x86-64 after read @widened: no "nsw"
define i64 @widened(i32 %x) {
  %sum = add nsw i32 %x, 1
  %same = or i32 %sum, 0
  %frozen = freeze i32 %same
  %r = sext i32 %frozen to i64
  ret i64 %r
}

; x86-64 after read @joined: no "undef"
define i32 @joined(i1 %known, i32 %x) {
entry:
  br i1 %known, label %given, label %join
given:
  br label %join
join:
  %either = phi i32 [ undef, %entry ], [ %x, %given ]
  %frozen = freeze i32 %either
  ret i32 %frozen
}
