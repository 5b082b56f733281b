; The bound of an `int` that C compares with a `sizeof` must be known of the `int`, which a callee is given.
; targets: interp bpf bpf/v2
; run: @checked(3) -> 3
; run: @checked(4) -> -1
; run: @checked(-2) -> -1
; run: @is_negative(-2) -> 0
; run: @is_below(-2) -> 1
; bpf @checked: has "if w1", no "<<= 32"

define i32 @callee(i32 %row) noinline {
  ret i32 %row
}

define i32 @checked(i32 %row) {
  %wide = sext i32 %row to i64
  %fits = icmp ult i64 %wide, 4
  br i1 %fits, label %use, label %no
use:
  %result = call i32 @callee(i32 %row)
  ret i32 %result
no:
  ret i32 -1
}

define i1 @is_negative(i32 %x) {
  %wide = zext i32 %x to i64
  %answer = icmp slt i64 %wide, 0
  ret i1 %answer
}

define i1 @is_below(i32 %x) {
  %wide = sext i32 %x to i64
  %answer = icmp slt i64 %wide, 2147483648
  ret i1 %answer
}
