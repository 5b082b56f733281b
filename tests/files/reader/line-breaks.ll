; A line break is a blank like any other, and a metadata node may stand in place of its number.
; run: @second() -> 2
; x86-64: has `.section meta,"awo",@progbits,pair`

@pair = global [2x i16] [i16 1,
                         i16 2] @pointer = global ptr addrspace("G")
  getelementptr
  inbounds (i8, ptr @pair, i64 2), partition ""
@about = global i8 0, section "meta", !associated !{ptr @pair}

!0 = !{} !1 = !{!0}
define i16 @second() !note !{!1} {
  %p = load ptr, ptr @pointer, !\31st !{} %pair = call { ptr, i8 } @llvm.ssa.copy.sl_p0i8s({ ptr, i8 } { ptr null, i8 0 })
  %x = load i16, ptr %p ret i16 %x uselistorder ptr @pair, { 1, 0 } }
