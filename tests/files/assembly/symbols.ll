; Labels, sections and jumps in assembly.
; targets: x86-64

module asm ".globl triple; .type triple, @function"
module asm "triple: .cfi_startproc; lea (%rdi,%rdi,2), %eax; ret; .cfi_endproc"
module asm ".section .rodata; seven: .long 7"

declare i32 @triple(i32)
@seven = external hidden constant i32

; run: @from_module() -> 21
define i32 @from_module() {
  %a = load i32, ptr @seven
  %r = call i32 @triple(i32 %a)
  ret i32 %r
}

; Each copy has its own label.
; run: @count_down(4) -> 0
define i32 @count_down(i32 %n) {
  %a = call i32 asm ".Lagain${:uid}: dec $0; jnz .Lagain${:uid}", "=r,0"(i32 %n)
  %b = add i32 %a, 3
  %r = call i32 asm ".Lagain${:uid}: dec $0; jnz .Lagain${:uid}", "=r,0"(i32 %b)
  ret i32 %r
}

; A table in another section leads back into the code.
; run: @through_table() -> 2
define i32 @through_table() {
  %r = call i32 asm "lea 2f(%rip), %rcx; movslq (%rcx), %rdx; add %rdx, %rcx; mov $$2, $0; jmp *%rcx; ud2; 1:; .pushsection .rodata; .balign 4; 2: .long 1b - .; .popsection", "=r,~{rcx},~{rdx}"()
  ret i32 %r
}

; run: @aligned() -> 0
define i64 @aligned() {
  %r = call i64 asm sideeffect "nop; .p2align 6; 1: lea 1b(%rip), $0; and $$63, $0", "=r"()
  ret i64 %r
}

; run: @sign(-5) -> -1
; run: @sign(0) -> 0
; run: @sign(9) -> 10
define i32 @sign(i32 %a) {
entry:
  %r = callbr i32 asm "test $0, $0; js ${2:l}; jz ${3:l}; inc $0", "=r,0,!i,!i"(i32 %a) to label %positive [label %negative, label %done]
positive:
  br label %done
negative:
  ret i32 -1
done:
  %result = phi i32 [ %r, %positive ], [ 0, %entry ]
  ret i32 %result
}

; The form before LLVM 15. The jump must still give the phi its value.
; run: @by_block_address(0) -> 7
; run: @by_block_address(3) -> 3
define i32 @by_block_address(i32 %a) {
entry:
  callbr void asm sideeffect "test $0, $0; jz ${1:l}", "r,i"(i32 %a, ptr blockaddress(@by_block_address, %done)) to label %fell [label %done]
fell:
  br label %done
done:
  %r = phi i32 [ 7, %entry ], [ %a, %fell ]
  ret i32 %r
}

; run: @naked(4) -> 5
; x86-64 @naked: no "push"
define i32 @naked(i32 %a) naked noinline {
  call void asm sideeffect "lea 1(%rdi), %eax; ret", ""()
  unreachable
}
