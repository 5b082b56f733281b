; Inline assembly: constraints, modifiers, and the addressing modes and aliases of the assembler.
; targets: aarch64

module asm ".globl twice; .type twice, %function; twice: adds w0, w0, w0; ret"
declare i32 @twice(i32)

; run: @calls_module(21) -> 42
define i32 @calls_module(i32 %a) {
  %result = call i32 @twice(i32 %a)
  ret i32 %result
}

; run: @early(3, 4) -> 0x1a
define i64 @early(i64 %a, i64 %b) {
  %result = call i64 asm "lsl $0, $1, #2; ADD $0, $0, $2; add $0, $0, $3", "=&r,r,r,I"(i64 %a, i64 %b, i64 10)
  ret i64 %result
}

; run: @tied(0x1200, 0x34) -> 0x1234
; aarch64 @tied: one "bfxil w0, w1, #0, #8"
define i32 @tied(i32 %a, i32 %b) {
  %result = call i32 asm "bfi ${0:w}, ${2:w}, 0, 8", "=r,0,rZ"(i32 %a, i32 %b)
  ret i32 %result
}

; run: @memory(5) -> 5
; aarch64 @memory: one "stlr wzr"
define i64 @memory(i64 %a) {
  %slot = alloca i64
  call void asm "stlr ${1:w}, $0", "=*Q,rZ"(ptr elementtype(i32) %slot, i32 0)
  %result = call i64 asm sideeffect "stp $1, xzr, [sp, #-16]!; mov x9, #0; ldr $0, [sp, x9, lsl #3]; ldr x9, [sp], #16", "=r,r,~{x9},~{memory}"(i64 %a)
  ret i64 %result
}

; run: @floats(1.5, 2.0) -> 3.25
define double @floats(double %a, double %b) {
  %result = call double asm "fmov d31, #0.25; fmadd ${0:d}, ${1:d}, ${2:d}, d31", "=w,w,x,~{v31}"(double %a, double %b)
  ret double %result
}

; run: @flags(1, 2) -> 1
; run: @flags(2, 1) -> 0
define i32 @flags(i64 %a, i64 %b) {
  %result = call i32 asm "cmp $1, $2", "={@cclo},r,r"(i64 %a, i64 %b)
  ret i32 %result
}

; run: @named(7) -> 8
; aarch64 @named: one "add x19, x5, #1", has "x19...[sp"
define i64 @named(i64 %a) {
  %result = call i64 asm "sub $0, $1, #-1", "={x19},{x5}"(i64 %a)
  ret i64 %result
}

; run: @jumps(0) -> 2
; run: @jumps(1) -> 1
define i32 @jumps(i32 %a) {
  callbr void asm "cbz ${0:w}, ${1:l}", "r,!i"(i32 %a) to label %on [label %away]
on:
  ret i32 1
away:
  ret i32 2
}

@table = internal global [2 x i32] [i32 6, i32 7]

; run: @symbol() -> 7
define i32 @symbol() {
  %result = call i32 asm "adrp $0, $1; ldr ${0:w}, [$0, :lo12:$1]", "=r,S"(ptr getelementptr (i32, ptr @table, i64 1))
  ret i32 %result
}

; run: @rounding(2) -> 2
define i32 @rounding(i32 %mode) {
  call void @llvm.set.rounding(i32 %mode)
  %back = call i32 @llvm.get.rounding()
  call void @llvm.reset.fpenv()
  ret i32 %back
}

define void @overwrites_v8() noinline {
  call void asm sideeffect "movi v8.2d, #0", "~{v8}"()
  ret void
}

; A callee restores only the low half of v8.
; run: @whole_after_call(7) -> 7
define i64 @whole_after_call(i64 %a) {
  %both = call <2 x i64> asm sideeffect "dup $0.2d, $1", "={v8},r"(i64 %a)
  call void @overwrites_v8()
  %high = extractelement <2 x i64> %both, i32 1
  ret i64 %high
}

; An output that may be memory, but has an input tied to it, is a register that is stored afterwards.
; run: @tied_to_memory(5) -> 0x1111111100000006
define i64 @tied_to_memory(i32 %a) {
  %slot = alloca i64
  store i64 u0x1111111111111111, ptr %slot
  call void asm "add ${0:w}, ${1:w}, #1", "=*imr,0"(ptr elementtype(i32) %slot, i32 %a)
  %result = load i64, ptr %slot
  ret i64 %result
}

; run: @beside_memory(5) -> 0x0605
define i16 @beside_memory(i8 %a) {
  %low = alloca i16
  %high = getelementptr i8, ptr %low, i64 1
  call void asm "strb ${2:w}, $0; add ${1:w}, ${2:w}, #1", "=*m,=*&imr,1"(ptr elementtype(i8) %low, ptr elementtype(i8) %high, i8 %a)
  %result = load i16, ptr %low
  ret i16 %result
}

; run: @stored_float() -> 0.25
define float @stored_float() {
  %slot = alloca float
  call void asm "fmov ${0:s}, #0.25", "=*w"(ptr elementtype(float) %slot)
  %result = load float, ptr %slot
  ret float %result
}

; run: @stored_flag(1, 2) -> 1
; run: @stored_flag(2, 1) -> 0
define i32 @stored_flag(i64 %a, i64 %b) {
  %slot = alloca i32
  call void asm "cmp $1, $2", "=*{@cclo},r,r"(ptr elementtype(i32) %slot, i64 %a, i64 %b)
  %result = load i32, ptr %slot
  ret i32 %result
}
