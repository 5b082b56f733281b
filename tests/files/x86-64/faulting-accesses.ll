; An access that may fault keeps its width and its place, and is otherwise selected as any other.

@word = global i64 5

; x86-64 @sum: one "addl 12(%rdi,%r", one "movl 8(%rdi,%r"
define i32 @sum(ptr %memory, i32 %address) {
  %index = zext i32 %address to i64
  %start = getelementptr i8, ptr %memory, i64 %index
  %first = getelementptr i8, ptr %start, i64 12
  %second = getelementptr i8, ptr %start, i64 8
  %a = load i32, ptr %first, align 1, !chainsel.may_fault !1
  %b = load i32, ptr %second, align 1, !chainsel.may_fault !1
  %sum = add i32 %b, %a
  ret i32 %sum
}

; x86-64 @update: one "addq %rsi, (%rdi)", no "mov"
define void @update(ptr %p, i64 %n) {
  %old = load i64, ptr %p, !chainsel.may_fault !1
  %new = add i64 %old, %n
  store i64 %new, ptr %p, !chainsel.may_fault !1
  ret void
}

; One instruction could not tell which of the two has faulted.
; x86-64 @update_with_two_codes: one "addq (%rdi), %rsi", one "movq %rsi, (%rdi)"
define void @update_with_two_codes(ptr %p, i64 %n) {
  %old = load i64, ptr %p, !chainsel.may_fault !1
  %new = add i64 %old, %n
  store i64 %new, ptr %p, !chainsel.may_fault !2
  ret void
}

; x86-64 @low_bit: one "testl $1, (%rdi)"
define i1 @low_bit(ptr %p) {
  %all = load i32, ptr %p, !chainsel.may_fault !1
  %bit = and i32 %all, 1
  %set = icmp ne i32 %bit, 0
  ret i1 %set
}

; x86-64 @unused: one "(%rdi)"
; x86-64 after combine @unused: has "!chainsel.may_fault !{i32 2}"
define void @unused(ptr %p) {
  %unused = load i16, ptr %p, !chainsel.may_fault !2
  ret void
}

; run: @in_bounds(2) -> 7
define i64 @in_bounds(i64 %n) {
  call void @update(ptr @word, i64 %n)
  %new = load i64, ptr @word, !chainsel.may_fault !1
  ret i64 %new
}

; x86-64 @limited: "cmpq -8(%rsi), %rsp" before "push", one "ud1"
define void @limited(ptr %callee, ptr %context) "chainsel-stack-limit"="1,-8,3" {
  call void %callee()
  ret void
}

; A leaf with a small frame stays within the margin.
; x86-64 @leaf: no "cmp"
define void @leaf(ptr %context) "chainsel-stack-limit"="0,-8,3" {
  ret void
}

!1 = !{i32 1}
!2 = !{i32 2}
