; Variables of one section are reached through one address, which must not make two accesses to one of them look apart.
; targets: interp bpf bpfeb
; run: @swap(1) -> 27
; run: @swap(0) -> 15

@first = internal global i64 5
@pair = internal global [2 x i64] [i64 1, i64 22]

define i64 @swap(i64 %i) {
  %a = load volatile i64, ptr @first
  %b = load volatile i64, ptr @first
  %old = load i64, ptr getelementptr (i64, ptr @pair, i64 1)
  %index = and i64 %i, 1
  %item = getelementptr i64, ptr @pair, i64 %index
  store i64 10, ptr %item
  %sum = add i64 %a, %old
  ret i64 %sum
}
