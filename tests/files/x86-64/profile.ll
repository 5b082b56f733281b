; targets: interp x86-64
@cell = global i32 0

; run: @predicted(1, 2) -> 1
; run: @predicted(3, 2) -> 7
; x86-64 @predicted: no "cmov", "ret" before "$7"
; x86-64 after simplify @predicted: has "select ... i32 1000, i32 1}"
define i64 @predicted(i64 %a, i64 %b) {
  %less = icmp ult i64 %a, %b
  %r = select i1 %less, i64 %a, i64 7, !prof !{!"branch_weights", i32 5000, i32 3}
  store volatile i64 %r, ptr @word
  ret i64 %r
}
@word = global i64 0

; x86-64 @uncertain: one "cmov"
define i64 @uncertain(i64 %a, i64 %b) {
  %less = icmp ult i64 %a, %b
  %r = select i1 %less, i64 %a, i64 7, !prof !{!"branch_weights", i32 5000, i32 300}
  ret i64 %r
}

; However long the first loop is, the second runs as often as the function is called, and so is aligned.
; x86-64 @after_a_long_loop: has "nop"
define void @after_a_long_loop(ptr %p) {
entry:
  br label %first
first:
  %a = load volatile i32, ptr %p
  %again = icmp ne i32 %a, 0
  br i1 %again, label %first, label %between, !prof !{!"branch_weights", i32 100000000, i32 1}
between:
  store volatile i32 2, ptr %p
  br label %second
second:
  %b = load volatile i32, ptr %p
  %more = icmp ne i32 %b, 5
  br i1 %more, label %second, label %done, !prof !{!"branch_weights", i32 50, i32 1}
done:
  ret void
}

; x86-64 @handlers: "$22" before "$11"
define void @handlers(ptr %to) {
entry:
  indirectbr ptr %to, [label %rare, label %usual], !prof !{!"branch_weights", i32 1, i32 90000}
rare:
  store volatile i32 11, ptr @cell
  ret void
usual:
  store volatile i32 22, ptr @cell
  ret void
}
@labels = global [2 x ptr] [ptr blockaddress(@handlers, %rare), ptr blockaddress(@handlers, %usual)]

; x86-64 after simplify: has "optsize"
define void @never_ran() !prof !{!"function_entry_count", i64 0} {
  ret void
}
