; A switch on a single bit, or on a few, compiles at both levels.
; targets: interp x86-64 x86-64/v3 aarch64 bpf/v1 bpf bpf/v4 bpfeb

; run: @on_true(3) -> 10
; run: @on_true(2) -> 20
define i32 @on_true(i32 %x) {
  %bit = trunc i32 %x to i1
  switch i1 %bit, label %other [i1 true, label %set]
set:
  ret i32 10
other:
  ret i32 20
}

; run: @on_both(5) -> 2
; run: @on_both(6) -> 1
define i32 @on_both(i32 %x) {
  %is_five = icmp eq i32 %x, 5
  switch i1 %is_five, label %never [i1 false, label %no
                                    i1 true, label %yes]
no:
  ret i32 1
yes:
  ret i32 2
never:
  ret i32 3
}

; run: @on_two_bits(7) -> 1
; run: @on_two_bits(6) -> 2
; run: @on_two_bits(5) -> 3
define i32 @on_two_bits(i32 %x) {
  %bits = trunc i32 %x to i2
  switch i2 %bits, label %other [i2 -1, label %three
                                 i2 -2, label %two]
three:
  ret i32 1
two:
  ret i32 2
other:
  ret i32 3
}
