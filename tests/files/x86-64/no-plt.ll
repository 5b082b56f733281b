; With `-fno-plt`, the calls that the compiler adds go through the GOT.
; x86-64: no "@PLT", has "memcpy@GOTPCREL", has "fmod@GOTPCREL", has "__tls_get_addr", has "__stack_chk_fail@GOTPCREL"

@counter = external thread_local global i32

define double @f(ptr %to, ptr %from, i64 %size, double %a, double %b) sspreq {
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 %size, i1 false)
  store i32 1, ptr @counter
  %rest = frem double %a, %b
  ret double %rest
}

!llvm.module.flags = !{!0}
!0 = !{i32 7, !"RtLibUseGOT", i32 1}
