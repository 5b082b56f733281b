; A call or a trap that is `nomerge`, itself or through its callee, keeps an address of its own.
; x86-64 @traps: 3 "ud2"
; x86-64 @plain_traps: one "ud2"
; x86-64 @mixed_traps: two "ud2"
; x86-64 @breakpoints: two "int3"
; x86-64 @calls: two "callq fail"
; x86-64 @plain_calls: one "callq fail"
; x86-64 @marked_callee: two "callq report"
; x86-64 @tail_calls: two "note@PLT"
; x86-64 @indirect: two "callq *"
; x86-64 @inlined: two "ud2"

declare void @llvm.trap()
declare void @llvm.debugtrap()
declare void @fail() noreturn
declare void @report() nomerge noreturn
declare void @note()

define void @traps(i32 %n) {
  switch i32 %n, label %a [ i32 1, label %b  i32 50, label %c ]
a:
  call void @llvm.trap() nomerge
  unreachable
b:
  call void @llvm.trap() nomerge
  unreachable
c:
  call void @llvm.trap() nomerge
  unreachable
}

define void @plain_traps(i1 %c) {
  br i1 %c, label %a, label %b
a:
  call void @llvm.trap()
  unreachable
b:
  call void @llvm.trap()
  unreachable
}

define void @mixed_traps(i1 %c) {
  br i1 %c, label %a, label %b
a:
  call void @llvm.trap()
  unreachable
b:
  call void @llvm.trap() nomerge
  unreachable
}

define void @breakpoints(i1 %c) {
  br i1 %c, label %a, label %b
a:
  call void @llvm.debugtrap() nomerge
  ret void
b:
  call void @llvm.debugtrap() nomerge
  ret void
}

define void @calls(i1 %c) {
  br i1 %c, label %a, label %b
a:
  call void @fail() nomerge
  unreachable
b:
  call void @fail() nomerge
  unreachable
}

define void @plain_calls(i1 %c) {
  br i1 %c, label %a, label %b
a:
  call void @fail()
  unreachable
b:
  call void @fail()
  unreachable
}

define void @marked_callee(i1 %c) {
  br i1 %c, label %a, label %b
a:
  call void @report()
  unreachable
b:
  call void @report()
  unreachable
}

define void @tail_calls(i1 %c) {
  br i1 %c, label %a, label %b
a:
  tail call void @note() nomerge
  ret void
b:
  tail call void @note() nomerge
  ret void
}

define void @indirect(i1 %c, ptr %f) {
  br i1 %c, label %a, label %b
a:
  call void %f() nomerge
  unreachable
b:
  call void %f() nomerge
  unreachable
}

define internal void @stop() alwaysinline nomerge {
  call void @llvm.trap()
  unreachable
}

define void @inlined(i1 %c) {
  br i1 %c, label %a, label %b
a:
  call void @stop()
  unreachable
b:
  call void @stop()
  unreachable
}
