; targets: x86-64 x86-64/v3

; x86-64 @used_integers: has "xorl %edi, %edi", has "xorl %esi, %esi", no "%eax, %eax", no "%r9d", no "xorps"
; run: @used_integers(3, 4) -> 7
define i32 @used_integers(i32 %a, i32 %b) "zero-call-used-regs"="used-gpr" {
  %r = add i32 %a, %b
  ret i32 %r
}

; x86-64 @arguments: 7 "xorl", 7 "xorps", no "%xmm0, %xmm0", no "fldz"
; run: @arguments(1.5) -> 1.5
define double @arguments(double %x) "zero-call-used-regs"="all-arg" {
  ret double %x
}

; x86-64 @everything: 9 "xorl", 16 "xorps", 8 "fldz", no "%ebx"
define void @everything() "zero-call-used-regs"="all" {
  ret void
}

define x86_fp80 @extended(double %x) noinline "zero-call-used-regs"="all" {
  %r = fpext double %x to x86_fp80
  ret x86_fp80 %r
}

; run: @keeps_x87_result(2.5) -> 2.5
define double @keeps_x87_result(double %x) {
  %wide = call x86_fp80 @extended(double %x)
  %r = fptrunc x86_fp80 %wide to double
  ret double %r
}

; x86-64 @hands_on: 7 "xorl", no "%edi, %edi", has "jmp"
; run: @hands_on(5, 6) -> 11
define i32 @hands_on(i32 %a, i32 %b) "zero-call-used-regs"="all-gpr" {
  %r = tail call i32 @used_integers(i32 %a, i32 %b)
  ret i32 %r
}
