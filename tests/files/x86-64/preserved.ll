; Conventions and attributes that change which registers a call preserves.
; targets: x86-64 x86-64/v3

define void @scribbles() noinline {
  call void asm sideeffect "xorl %eax, %eax; xorl %ecx, %ecx; xorl %esi, %esi; xorl %r11d, %r11d; xorps %xmm4, %xmm4",
      "~{rax},~{rcx},~{rsi},~{r11},~{xmm4},~{flags}"()
  ret void
}

; Calls a function as other code would that counts on `rsi`, `r11` and `xmm4`, and gives what is left of them.
define { i64, i64, i64 } @survivors(ptr %function) noinline {
  call void @scribbles()
  %r = call { i64, i64, i64 } asm sideeffect "movl $$1, %esi; movl $$2, %r11d; movl $$3, %eax; movq %rax, %xmm4; callq *%rbx; emms; movq %xmm4, %rax",
      "={rsi},={r11},={rax},{rbx},~{rcx},~{rdx},~{rdi},~{r8},~{r9},~{r10},~{xmm0},~{xmm1},~{xmm4},~{memory},~{flags}"(ptr %function)
  call void @scribbles()
  ret { i64, i64, i64 } %r
}

define internal preserve_mostcc void @most() noinline {
  call void @scribbles()
  ret void
}

; run: @local_most() -> 1
define i64 @local_most() {
  %all = call { i64, i64, i64 } @survivors(ptr @most)
  %rsi = extractvalue { i64, i64, i64 } %all, 0
  ret i64 %rsi
}

; We hold a result for the x87 in `xmm4`, but must give that register back.
define internal preserve_allcc { float, float, float } @all() noinline {
  call void @scribbles()
  ret { float, float, float } { float 5.0, float 6.0, float 7.0 }
}

; run: @local_all() -> 3
define i64 @local_all() {
  %all = call { i64, i64, i64 } @survivors(ptr @all)
  %xmm4 = extractvalue { i64, i64, i64 } %all, 2
  ret i64 %xmm4
}

define internal void @everything() noinline "no_caller_saved_registers" {
  call void @scribbles()
  ret void
}

; run: @no_caller_saved() -> {1, 2, 3}
define { i64, i64, i64 } @no_caller_saved() {
  %all = call { i64, i64, i64 } @survivors(ptr @everything)
  ret { i64, i64, i64 } %all
}

; x86-64/v3 @with_avx512: 2 "%zmm0", 2 "%zmm31", 2 "%k0", 2 "%k7", no "vzeroupper"
define void @with_avx512(ptr %function) "no_caller_saved_registers" "target-features"="+avx512f,+avx512bw,+avx512dq,+avx512vl" {
  call void %function()
  ret void
}

; x86-64/v3 @whole_vectors: no "vzeroupper"
define preserve_allcc void @whole_vectors(ptr %p) {
  store volatile <8 x i32> splat (i32 1), ptr %p
  ret void
}

; run: @counts_on_most(20, 3) -> 17
; x86-64 @counts_on_most: no "rbx", no "(%rsp)"
define i64 @counts_on_most(i64 %a, i64 %b) {
  call preserve_mostcc void @most()
  %r = sub i64 %a, %b
  ret i64 %r
}

; The epilogue restores `rdi`, so only an argument that was in it all along can be passed by a jump.
; x86-64 @same_argument: has "jmp most"
define preserve_mostcc void @same_argument(i64 %x) {
  musttail call preserve_mostcc void @most(i64 %x)
  ret void
}

; x86-64 @other_argument: has "callq most", no "jmp"
define preserve_mostcc void @other_argument(i64 %x) {
  tail call preserve_mostcc void @most(i64 1)
  ret void
}

; x86-64 @nothing: no "pushq %rbx", no "pushq %rbp"
define void @nothing() noinline "no_callee_saved_registers" {
  call void asm sideeffect "xorl %ebx, %ebx; xorl %ebp, %ebp; xorl %r12d, %r12d", "~{rbx},~{rbp},~{r12},~{flags}"()
  ret void
}

@pointer_to_nothing = global ptr @nothing

; run: @survives_nothing(500, 40, 3) -> 543
; x86-64 @survives_nothing: has "pushq %rbp", has "pushq %r15"
define i64 @survives_nothing(i64 %a, i64 %b, i64 %c) {
  call void @nothing()
  %function = load volatile ptr, ptr @pointer_to_nothing
  call void %function() "no_callee_saved_registers"
  %sum = add i64 %a, %b
  %r = add i64 %sum, %c
  ret i64 %r
}

; Gives the argument registers of `preserve_nonecc`, in their order, as hexadecimal digits.
define preserve_nonecc i64 @twelve() naked noinline {
  call void asm sideeffect ".irp next, r13, r14, r15, rdi, rsi, rdx, rcx, r8, r9, r11, rax\0Ashlq $$4, %r12\0Aorq %\5Cnext, %r12\0A.endr\0Amovq %r12, %rax\0Axorl %ebx, %ebx\0Aretq", ""()
  unreachable
}

; run: @passes_twelve(1) -> 0x123456789abd
define i64 @passes_twelve(i64 %kept) {
  %digits = call preserve_nonecc i64 @twelve(i64 1, i64 2, i64 3, i64 4, i64 5, i64 6, i64 7, i64 8, i64 9, i64 10, i64 11, i64 12)
  %r = add i64 %digits, %kept
  ret i64 %r
}

@pointer_to_twelve = global ptr @twelve

; x86-64 @handler: no "pushq %r12", no "pushq %rbx", no "call"
define preserve_nonecc i64 @handler(i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f, i64 %g, i64 %h, i64 %i, i64 %j, i64 %k, i64 %l) noinline {
  %next = load volatile ptr, ptr @pointer_to_twelve
  %r = musttail call preserve_nonecc i64 %next(i64 %l, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f, i64 %g, i64 %h, i64 %i, i64 %k, i64 %j, i64 %a)
  ret i64 %r
}

; run: @dispatches() -> 0xc23456789ba1
define i64 @dispatches() {
  %r = call preserve_nonecc i64 @handler(i64 1, i64 2, i64 3, i64 4, i64 5, i64 6, i64 7, i64 8, i64 9, i64 10, i64 11, i64 12)
  ret i64 %r
}

; x86-64 @narrow_goes_as_in_c: has "movl $7, %edi", has ", %r12d", no "%esi"
define void @narrow_goes_as_in_c(ptr %function) {
  call preserve_nonecc void %function(i8 signext 7, i32 8)
  ret void
}

define preserve_nonecc i64 @changes_its_copy(ptr byval(i64) %copy) noinline {
  %old = load i64, ptr %copy
  store volatile i64 0, ptr %copy
  ret i64 %old
}

; A `byval` is passed by its address, which must be that of a copy.
; run: @keeps_its_own(21) -> 42
define i64 @keeps_its_own(i64 %x) {
  %own = alloca i64
  store i64 %x, ptr %own
  %passed = call preserve_nonecc i64 @changes_its_copy(ptr byval(i64) %own)
  %kept = load volatile i64, ptr %own
  %r = add i64 %passed, %kept
  ret i64 %r
}
