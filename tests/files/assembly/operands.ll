; Each kind of operand of inline assembly.
; targets: x86-64

@cell = internal global [2 x i64] [i64 5, i64 7]

; run: @tied(40, 2) -> 42
; x86-64 @tied: one "addl", no "(%rsp)"
define i32 @tied(i32 %a, i32 %b) {
  %r = call i32 asm "addl $2, $0", "=r,0,r,~{flags}"(i32 %a, i32 %b)
  ret i32 %r
}

; The output is written first, so it cannot share a register with an input, even one of the same value.
; run: @early(3) -> 12
define i64 @early(i64 %a) {
  %r = call i64 asm "add $0, $0; add $2, $0; add $2, $0", "=&r,0,r"(i64 %a, i64 %a)
  ret i64 %r
}

; run: @twice(5) -> 2
define i32 @twice(i32 %a) {
  %pair = call { i32, i32 } asm "inc $0; dec $1", "=r,=r,0,1"(i32 %a, i32 %a)
  %up = extractvalue { i32, i32 } %pair, 0
  %down = extractvalue { i32, i32 } %pair, 1
  %r = sub i32 %up, %down
  ret i32 %r
}

; run: @high_product(0x100000000, 0x300000000) -> 3
define i64 @high_product(i64 %a, i64 %b) {
  %both = call { i64, i64 } asm "mulq $3", "={ax},={dx},0,rm"(i64 %a, i64 %b)
  %r = extractvalue { i64, i64 } %both, 1
  ret i64 %r
}

; run: @survives(1, 2, 3, 4) -> 10
; x86-64 @survives: has "pushq %rbx"
define i64 @survives(i64 %a, i64 %b, i64 %c, i64 %d) {
  %x = call i64 asm sideeffect "xor %edi, %edi; xor %esi, %esi; xor %edx, %edx; xor %ebx, %ebx; mov $1, $0", "=r,r,~{rdi},~{rsi},~{edx},~{bl}"(i64 %a)
  %y = add i64 %x, %b
  %z = add i64 %y, %c
  %r = add i64 %z, %d
  ret i64 %r
}

; run: @memory(10) -> 22
define i64 @memory(i64 %a) {
  %slot = alloca i64
  store i64 %a, ptr %slot
  call void asm "mov $2, %rax; add ${2:H}, %rax; add %rax, $0", "=*m,*m,*m,~{rax}"(ptr elementtype(i64) %slot, ptr elementtype(i64) %slot, ptr elementtype([2 x i64]) @cell)
  %r = load i64, ptr %slot
  ret i64 %r
}

; run: @indirect_register(8) -> 9
define i16 @indirect_register(i16 %a) {
  %slot = alloca i16
  call void asm "inc $0", "=*imr,0"(ptr elementtype(i16) %slot, i16 %a)
  %r = load i16, ptr %slot
  ret i16 %r
}

; run: @constants(1) -> 12
define i64 @constants(i64 %a) {
  %r = call i64 asm "shl $2, $0; lea ${2:n}($0), $0; add ${3:c}(%rip), $0", "=r,0,I,i"(i64 %a, i32 3, ptr getelementptr (i8, ptr @cell, i64 8))
  ret i64 %r
}

; run: @swap_bytes(0x1234) -> 0x3412
define i32 @swap_bytes(i32 %a) {
  %r = call i32 asm "xchg ${0:h}, ${0:b}", "=Q,0"(i32 %a)
  ret i32 %r
}

; run: @below(1, 2) -> 1
; run: @below(2, 1) -> 0
define i32 @below(i32 %a, i32 %b) {
  %r = call i32 asm "cmp $2, $1", "={@ccnae},r,r"(i32 %a, i32 %b)
  ret i32 %r
}

; run: @root(6.25) -> 2.5
define double @root(double %a) {
  %r = call double asm "sqrtsd $1, $0", "=x,x"(double %a)
  ret double %r
}

; run: @negated_in_integer_register(1.5) -> -1.5
define float @negated_in_integer_register(float %a) {
  %r = call float asm "btc $$31, $0", "=r,0"(float %a)
  ret float %r
}

; The second input is not popped by the assembly, so ten calls would overflow the x87's stack if it were left there.
; run: @subtract_ten_times(100.0, 3.0) -> 70.0
define double @subtract_ten_times(double %a, double %b) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %x = phi double [ %a, %entry ], [ %r, %loop ]
  %r = call double asm "fsub $2, $0", "={st},0,f"(double %x, double %b)
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 10
  br i1 %more, label %loop, label %done
done:
  ret double %r
}

; run: @wide(0x100000000, 0x500000000) -> 5
define i64 @wide(i64 %a, i64 %b) {
  %product = call i128 asm "mulq $2", "=A,{ax},r"(i64 %a, i64 %b)
  %high = lshr i128 %product, 64
  %r = trunc i128 %high to i64
  ret i64 %r
}

; run: @second_alternative(5, 6) -> 11
define i32 @second_alternative(i32 %a, i32 %b) {
  %r = call i32 asm "add $2, $0", "=r|r,0|0,i|r"(i32 %a, i32 %b)
  ret i32 %r
}

; run: @intel(2, @cell) -> 21
define i64 @intel(i64 %a, ptr %p) {
  %r = call i64 asm inteldialect "imul ${0:q}, qword ptr [${2:q} + 8]\0Aadd $0, $3\0Aadd $0, $(1$|2$)", "=&r,0,r,*m"(i64 %a, ptr %p, ptr elementtype(i64) @cell)
  ret i64 %r
}

; run: @both_halves(0x20000000000000003) -> 0x40000000000000006
define i128 @both_halves(i128 %x) {
  %r = call i128 asm "paddq $2, $0", "=x,0,x"(i128 %x, i128 %x)
  ret i128 %r
}
