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

; The first load stands in for a check of the pointer, so it cannot wait for its user.
; x86-64 @guards_a_load: "movl (%rdi)" before "8(%rdi)"
define i32 @guards_a_load(ptr %p) {
  %length = load i32, ptr %p, !chainsel.may_fault !1
  %at = getelementptr i8, ptr %p, i64 8
  %field = load i32, ptr %at
  %square = mul i32 %field, %field
  %difference = sub i32 %square, %length
  ret i32 %difference
}

; x86-64 @before_a_division: "(%rdi)" before "divl"
define i32 @before_a_division(ptr %p, i32 %x, i32 %y) {
  %a = load i32, ptr %p, !chainsel.may_fault !1
  %quotient = udiv i32 %x, %y
  %sum = add i32 %quotient, %a
  ret i32 %sum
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

; The first access has shown that the bytes can be read.
; x86-64 after combine @repeated: one "load", two "store"
define i64 @repeated(ptr %p, i64 %n) {
  %a = load i64, ptr %p, !chainsel.may_fault !1
  store i64 1, ptr %p, !chainsel.may_fault !1
  store i64 %n, ptr %p, !chainsel.may_fault !1
  %b = load i64, ptr %p, !chainsel.may_fault !2
  %c = load i64, ptr %p
  %twice = add i64 %b, %c
  %sum = add i64 %a, %twice
  ret i64 %sum
}

; run: @forwarded(9) -> 25
define i64 @forwarded(i64 %n) {
  %sum = call i64 @repeated(ptr @word, i64 %n)
  ret i64 %sum
}

; x86-64 after combine @other_class: one "load i64", one "load i32"
define i64 @other_class(ptr %field, ptr %p, ptr %q) {
  %a = load i64, ptr %field, !tbaa !7
  %x = load i32, ptr %p, !tbaa !5, !chainsel.may_fault !1
  %y = load i32, ptr %p, !tbaa !5, !chainsel.may_fault !1
  store i32 %y, ptr %q, !tbaa !5, !chainsel.may_fault !1
  %b = load i64, ptr %field, !tbaa !7
  %product = mul i64 %a, %b
  ret i64 %product
}

; A call may unmap even what never changes.
; x86-64 after combine @across_call: two "load"
define void @across_call(ptr %p, ptr %callee) {
  %a = load i64, ptr %p, !invariant.load !{}, !chainsel.may_fault !1
  call void %callee()
  %b = load i64, ptr %p, !invariant.load !{}, !chainsel.may_fault !1
  ret void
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
!3 = !{!"classes"}
!4 = !{!"heap", !3, i64 0}
!5 = !{!4, !4, i64 0}
!6 = !{!"fields", !3, i64 0}
!7 = !{!6, !6, i64 0}
