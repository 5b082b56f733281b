; x86-64 @checks: one "ud1... (%eax)", one "ud1... 21(%eax)", one "ud1... 200(%eax)"
define void @checks(i32 %x) {
  switch i32 %x, label %zero [i32 1, label %low  i32 2, label %high]
zero:
  call void @llvm.ubsantrap(i8 0)
  unreachable
low:
  call void @llvm.ubsantrap(i8 21)
  unreachable
high:
  call void @llvm.ubsantrap(i8 -56)
  unreachable
}

; x86-64 @handled: one "callq on_break", one "$200, %edi", one "callq on_check", one "callq on_trap", no "ud", no "int3"
define void @handled() {
  call void @llvm.debugtrap() "trap-func-name"="on_break"
  call void @llvm.ubsantrap(i8 -56) "trap-func-name"="on_check"
  call void @llvm.trap() "trap-func-name"="on_trap"
  unreachable
}

; x86-64: has "on_trap:"
define internal void @on_trap() noinline {
  store volatile i8 0, ptr null
  ret void
}
