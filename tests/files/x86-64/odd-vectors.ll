; Vectors that no C type stands for travel where LLVM 22 puts them. Each callee is assembly that knows those places.
; targets: x86-64/x86-64

module asm "halves_plus_one: pcmpeqw %xmm1, %xmm1; psubw %xmm1, %xmm0; ret"
module asm "three_doubles: movsd %xmm2, %xmm0; fld1; ret"
module asm "five_bits: movb $0x12, (%rdi); movq %rdi, %rax; ret"
module asm "eighth_bit: movzbl 16(%rsp), %eax; andl $1, %eax; ret"
module asm "second_odd: pshufd $0xee, %xmm0, %xmm0; movd %xmm0, %eax; ret"
module asm "pops_a_word: leaq 1(%rdi), %rax; ret $8"

declare <3 x half> @halves_plus_one(<3 x half>)
declare <3 x double> @three_doubles(<3 x double>)
declare <5 x i1> @five_bits()
declare i32 @eighth_bit(<32 x i1>)
declare i24 @second_odd(<2 x i24>)
declare tailcc i64 @pops_a_word(i64)

; run: @halves(0x000300020001) -> 0x000400030002
define i48 @halves(i48 %bits) {
  %v = bitcast i48 %bits to <3 x half>
  %w = call <3 x half> @halves_plus_one(<3 x half> %v)
  %r = bitcast <3 x half> %w to i48
  ret i48 %r
}

; run: @doubles(<5.0, 6.0, 7.0>) -> <7.0, 6.0, 1.0>
define <3 x double> @doubles(<3 x double> %v) {
  %r = call <3 x double> @three_doubles(<3 x double> %v)
  ret <3 x double> %r
}

; run: @mask_result() -> 0x12
define i5 @mask_result() {
  %v = call <5 x i1> @five_bits()
  %r = bitcast <5 x i1> %v to i5
  ret i5 %r
}

; run: @long_mask(0x80) -> 1
; run: @long_mask(0xff7f) -> 0
define i32 @long_mask(i32 %bits) {
  %v = bitcast i32 %bits to <32 x i1>
  %r = call i32 @eighth_bit(<32 x i1> %v)
  ret i32 %r
}

; run: @odd_lanes(<1, 0x123456>) -> 0x123456
define i24 @odd_lanes(<2 x i24> %v) {
  %r = call i24 @second_odd(<2 x i24> %v)
  ret i24 %r
}

; run: @callee_pops(1) -> 3
define i64 @callee_pops(i64 %x) {
  %a = call tailcc i64 @pops_a_word(i64 %x)
  %b = call tailcc i64 @pops_a_word(i64 %a)
  ret i64 %b
}
