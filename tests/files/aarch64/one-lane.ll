; A vector of one 64-bit lane takes eight bytes of the stack.
; targets: aarch64

; aarch64 @second: has "[sp, #8]"
define <1 x i64> @second([8 x double] %a, <1 x i64> %b, <1 x i64> %c) {
  ret <1 x i64> %c
}

; aarch64 @second_pointer: has "[sp, #8]"
define <1 x ptr> @second_pointer([8 x double] %a, <1 x double> %b, <1 x ptr> %c) {
  ret <1 x ptr> %c
}
