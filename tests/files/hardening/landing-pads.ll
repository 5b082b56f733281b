; The unwinder reaches a landing pad by an indirect jump, and so does `__builtin_longjmp` its target.

declare void @may_throw()
declare i32 @__gcc_personality_v0(...)

; x86-64 @cleans: 3 "endbr64"
; x86-64 -O0 @cleans: 3 "endbr64"
define void @cleans(ptr %p) personality ptr @__gcc_personality_v0 {
  invoke void @may_throw() to label %next unwind label %first
next:
  invoke void @may_throw() to label %done unwind label %second
done:
  ret void
first:
  %a = landingpad { ptr, i32 } cleanup
  store i32 1, ptr %p
  resume { ptr, i32 } %a
second:
  %b = landingpad { ptr, i32 } cleanup
  store i32 2, ptr %p
  resume { ptr, i32 } %b
}

; x86-64 @sets: two "endbr64", one "rdssp", one "24(%rdi)"
define i32 @sets(ptr %buffer) {
  %r = call i32 @llvm.eh.sjlj.setjmp(ptr %buffer)
  ret i32 %r
}

; x86-64 @jumps: "rdssp" before "incssp", "incssp" before "jmpq *"
define void @jumps(ptr %buffer) {
  call void @llvm.eh.sjlj.longjmp(ptr %buffer)
  unreachable
}

!llvm.module.flags = !{!0, !1}
!0 = !{i32 8, !"cf-protection-branch", i32 1}
!1 = !{i32 8, !"cf-protection-return", i32 1}
