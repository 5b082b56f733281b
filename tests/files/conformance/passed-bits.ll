; Of an `i1` that is passed or returned with its sign extended, only the lowest bit counts.
; targets: interp x86-64 x86-64/v3 aarch64 bpf/v1 bpf bpf/v4 bpfeb

define i64 @widen(i1 signext %bit) noinline {
  %wide = zext i1 %bit to i64
  ret i64 %wide
}

; run: @as_argument(7) -> 1
; run: @as_argument(6) -> 0
define i64 @as_argument(i64 %x) {
  %bit = trunc i64 %x to i1
  %wide = call i64 @widen(i1 signext %bit)
  ret i64 %wide
}

define signext i1 @is_odd(i64 %x) noinline {
  %bit = trunc i64 %x to i1
  ret i1 %bit
}

; run: @as_result(7) -> 1
; run: @as_result(6) -> 0
define i64 @as_result(i64 %x) {
  %bit = call signext i1 @is_odd(i64 %x)
  %wide = zext i1 %bit to i64
  ret i64 %wide
}
