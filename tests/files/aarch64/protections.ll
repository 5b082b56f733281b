; `-mbranch-protection=standard` and the stack protector. The driver unwinds through the signed frames.
; targets: aarch64

declare void @callback(ptr)

; aarch64 @leaf: one "bti c", no "paciasp"
define i32 @leaf(i32 %a) #0 {
  ret i32 %a
}

; `paciasp` lets a call land by itself.
; aarch64 @signed: "paciasp" before "stp x29, x30", "ldp x29, x30" before "autiasp", two ".cfi_negate_ra_state", no "bti"
; aarch64 @signed: has "__stack_chk_guard", one "bl __stack_chk_fail"
define void @signed() sspstrong #0 {
  %buffer = alloca [16 x i8]
  call void @callback(ptr %buffer)
  ret void
}

; aarch64 @dispatch: has "br x16", 5 "bti j"
define void @dispatch(i32 %which, ptr %to) #0 {
  switch i32 %which, label %done [ i32 0, label %a  i32 1, label %b  i32 2, label %c  i32 3, label %d  i32 4, label %e ]
a:
  store volatile i8 1, ptr %to
  br label %done
b:
  store volatile i16 2, ptr %to
  br label %done
c:
  store volatile i32 3, ptr %to
  br label %done
d:
  store volatile i64 4, ptr %to
  br label %done
e:
  call void @callback(ptr %to)
  store volatile i8 5, ptr %to
  br label %done
done:
  ret void
}

; aarch64 @onward: one "br x17"
define void @onward(ptr %next) #0 {
  tail call void %next()
  ret void
}

; aarch64: has ".note.gnu.property"
attributes #0 = { uwtable "branch-target-enforcement" "sign-return-address"="non-leaf" "sign-return-address-key"="a_key" "frame-pointer"="non-leaf" }

!llvm.module.flags = !{!0, !1}
!0 = !{i32 8, !"branch-target-enforcement", i32 1}
!1 = !{i32 8, !"sign-return-address", i32 1}
