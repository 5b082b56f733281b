; A call or a trap that is `nomerge`, itself or through its callee, keeps an instruction of its own.
; bpf @helpers: two "call 7"
; bpf @plain_helpers: one "call 7"
; bpf @marked_callee: two "call report"
; bpf @traps: two "call __bpf_trap"

declare void @llvm.trap()

define i64 @report() noinline nomerge {
  %r = call i64 inttoptr (i64 5 to ptr)()
  ret i64 %r
}

define i64 @helpers(i1 %c) {
  br i1 %c, label %a, label %b
a:
  %x = call i64 inttoptr (i64 7 to ptr)() nomerge
  ret i64 %x
b:
  %y = call i64 inttoptr (i64 7 to ptr)() nomerge
  ret i64 %y
}

define i64 @plain_helpers(i1 %c) {
  br i1 %c, label %a, label %b
a:
  %x = call i64 inttoptr (i64 7 to ptr)()
  ret i64 %x
b:
  %y = call i64 inttoptr (i64 7 to ptr)()
  ret i64 %y
}

define i64 @marked_callee(i1 %c) {
  br i1 %c, label %a, label %b
a:
  %x = call i64 @report()
  ret i64 %x
b:
  %y = call i64 @report()
  ret i64 %y
}

define void @traps(i1 %c) {
  br i1 %c, label %a, label %b
a:
  call void @llvm.trap() nomerge
  unreachable
b:
  call void @llvm.trap() nomerge
  unreachable
}
