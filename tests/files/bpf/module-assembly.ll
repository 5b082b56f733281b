; Module-level assembly defines functions and data, and refers to the module's own.
; targets: bpf bpfeb
; run: @call_it(20) -> 42
; run: @letter(0) -> 97
; run: @letter(1) -> 59
; run: @letter(2) -> 35
; run: @letter(3) -> 34
; run: @letter(4) -> 10
; run: @letter(5) -> 65
; run: @letter(6) -> 0
; run: @through_table() -> 97

module asm ".globl twice; .type twice, @function"
module asm "twice: r0 = r1; r0 += r1"
module asm "  .pushsection .rodata.text, \22a\22, @progbits"
module asm "  .globl text, table"
module asm "  text: .asciz \22a;#\5C\22\5Cn\5C101\22 # a comment"
module asm "  .p2align 3"
module asm "  table: .quad extra, text"
module asm "  .popsection"
module asm "  r1 = table ll; r1 = *(u64 *)(r1 + 0); r1 = *(u64 *)(r1 + 0)"
module asm "  if r1 == 0 goto 1f; r0 += r1; 1: exit"
module asm ".size twice, . - twice"

@extra = global i64 2
@text = external constant [7 x i8]
@table = external constant [2 x ptr]

declare i64 @twice(i64)

define i64 @call_it(i64 %x) {
  %result = call i64 @twice(i64 %x)
  ret i64 %result
}

define i8 @letter(i64 %index) {
  %place = getelementptr i8, ptr @text, i64 %index
  %letter = load i8, ptr %place
  ret i8 %letter
}

define i8 @through_table() {
  %text = load ptr, ptr getelementptr (i8, ptr @table, i64 8)
  %letter = load i8, ptr %text
  ret i8 %letter
}
