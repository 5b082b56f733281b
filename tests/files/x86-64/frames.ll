; targets: x86-64

declare void @consume(ptr)
declare i64 @produce(i64)

; The early return needs no frame.
; x86-64 -O2 @early_return: "test" before "push"
define i64 @early_return(i64 %x) {
  %zero = icmp eq i64 %x, 0
  br i1 %zero, label %none, label %some
some:
  %y = call i64 @produce(i64 %x)
  %r = add i64 %x, %y
  ret i64 %r
none:
  ret i64 0
}

; So it is under a distribution's flags.
; x86-64 -O2 @early_return_hardened: "test" before "push", one "movq %rsp, %rbp"
define i64 @early_return_hardened(i64 %x) "frame-pointer"="all" "probe-stack"="inline-asm" {
  %zero = icmp eq i64 %x, 0
  br i1 %zero, label %none, label %some
some:
  %y = call i64 @produce(i64 %x)
  %r = add i64 %x, %y
  ret i64 %r
none:
  ret i64 0
}

; A constant is made again after a call, and takes neither a saved register nor a slot.
; x86-64 -O2 @constant_across_calls: 2 "movabs", no "(%rsp)", no "%rbx"
define i64 @constant_across_calls() {
  %a = call i64 @produce(i64 81985529216486895)
  %b = xor i64 %a, 81985529216486895
  ret i64 %b
}

; x86-64 -O2 @disjoint_lives: one "subq $4104, %rsp"
define void @disjoint_lives() {
  %a = alloca [4096 x i8], align 16
  %b = alloca [4096 x i8], align 16
  call void @llvm.lifetime.start.p0(ptr %a)
  call void @consume(ptr %a)
  call void @llvm.lifetime.end.p0(ptr %a)
  call void @llvm.lifetime.start.p0(ptr %b)
  call void @consume(ptr %b)
  call void @llvm.lifetime.end.p0(ptr %b)
  ret void
}

; x86-64 @probed: 3 "orq $0, (%rsp)"
define void @probed() "probe-stack"="inline-asm" {
  %a = alloca [13000 x i8]
  call void @consume(ptr %a)
  ret void
}

; x86-64 @protected: 2 "%fs:40", one "__stack_chk_fail"
define void @protected() sspreq {
  %a = alloca [32 x i8]
  call void @consume(ptr %a)
  ret void
}

; x86-64 -O2 @sibling: one "jmp produce", no "call"
define i64 @sibling(i64 %x) {
  %r = tail call i64 @produce(i64 %x)
  ret i64 %r
}

declare void @llvm.lifetime.start.p0(ptr)
declare void @llvm.lifetime.end.p0(ptr)

; A `pop` would wait for the store to half of its word.
; x86-64 @half_a_word: has "addq $8, %rsp", no "popq %rcx"
define void @half_a_word(ptr %f) {
  %slot = alloca i32
  store i32 1, ptr %slot
  call void %f(ptr %slot)
  ret void
}

; x86-64 @only_padding: one "popq %rcx"
define i32 @only_padding(ptr %f) {
  call void %f()
  ret i32 0
}
