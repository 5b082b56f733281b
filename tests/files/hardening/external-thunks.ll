; flags: -mattr=+retpoline,+retpoline-external-thunk
; x86-64: no "__llvm_retpoline", no "__x86_indirect_thunk_r11:", no "*"

; x86-64 @calls: one "__x86_indirect_thunk_r11", one "__x86_return_thunk", two ".byte 46", no "retq"
define void @calls(ptr %f) fn_ret_thunk_extern {
  notail call void %f()
  ret void
}

; x86-64 @pops: one "__x86_return_thunk", no "retq"
define tailcc void @pops() fn_ret_thunk_extern {
  ret void
}

; x86-64 @by_cases: no "movslq"
define i32 @by_cases(i32 %choice, i32 %x) {
  switch i32 %choice, label %none [i32 0, label %a  i32 1, label %b  i32 2, label %c  i32 3, label %d  i32 4, label %e]
a:
  %ra = add i32 %x, 3
  ret i32 %ra
b:
  %rb = xor i32 %x, 3
  ret i32 %rb
c:
  %rc = mul i32 %x, 3
  ret i32 %rc
d:
  %rd = shl i32 %x, 3
  ret i32 %rd
e:
  %re = and i32 %x, 3
  ret i32 %re
none:
  ret i32 0
}

!llvm.module.flags = !{!0}
!0 = !{i32 4, !"indirect_branch_cs_prefix", i32 1}
