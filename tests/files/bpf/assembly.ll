; Inline assembly: tied and clobbered registers, labels, repeats, and an output in memory.
; targets: bpf bpfeb
; run: @triangle(4) -> 14
; run: @repeat(1) -> 8
; run: @through_memory(5) -> 6
; run: @output_at_labels(0) -> 101
; run: @output_at_labels(1) -> 202
; run: @output_at_labels(5) -> 6

define i64 @triangle(i64 %n) {
  %sum = call i64 asm "r1 = $1; $0 = 0; 1: $0 += r1; r1 += -1; if r1 != 0 goto 1b", "=&r,r,~{r1}"(i64 %n)
  %more = add i64 %sum, %n
  ret i64 %more
}

define i32 @repeat(i32 %x) {
  %doubled = call i32 asm ".rept $2; $0 += $0 /* twice */; .endr", "=w,0,i"(i32 %x, i32 3)
  ret i32 %doubled
}

define i64 @through_memory(i64 %x) {
  %slot = alloca i64
  call void asm sideeffect "$0 += 1", "=*imr,0"(ptr elementtype(i64) %slot, i64 %x)
  %value = load i64, ptr %slot
  ret i64 %value
}

define i64 @output_at_labels(i64 %x) {
  %next = callbr i64 asm "$0 += 1; if $0 == 1 goto ${2:l}; if $0 == 2 goto ${3:l}", "=r,0,!i,!i"(i64 %x)
      to label %other [label %one, label %two]
other:
  ret i64 %next
one:
  %first = add i64 %next, 100
  ret i64 %first
two:
  %second = add i64 %next, 200
  ret i64 %second
}
