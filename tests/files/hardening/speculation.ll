; targets: x86-64

declare i32 @abs(i32)
declare i64 @labs(i64) nonlazybind

@pointer = global ptr @double

define internal i32 @double(i32 %x) {
  %r = shl i32 %x, 1
  ret i32 %r
}

; x86-64 @calls: no "*", two "callq __llvm_retpoline_r11", one "jmp __llvm_retpoline_r11"
; x86-64 -O0 @calls: no "*"
; x86-64 @__llvm_retpoline_r11: "call" before "lfence", "lfence" before "movq %r11, (%rsp)", one "ret"
; run: @calls(-3) -> 12
define i32 @calls(i32 %x) "target-features"="+retpoline" {
  %f = load volatile ptr, ptr @pointer
  %a = call i32 @abs(i32 %x)
  %b = call i32 %f(i32 %a)
  %wide = sext i32 %b to i64
  %c = call i64 @labs(i64 %wide)
  %narrow = trunc i64 %c to i32
  %r = tail call i32 %f(i32 %narrow)
  ret i32 %r
}

; The call in the retpoline would overwrite a variable in the red zone.
; x86-64 @computed: no "*", one "pause"
; run: @computed(1, 7) -> 7
; run: @computed(0, 7) -> 0
define i64 @computed(i1 %first, i64 %x) "target-features"="+retpoline" {
  %slot = alloca i64
  store volatile i64 %x, ptr %slot
  %to = select i1 %first, ptr blockaddress(@computed, %a), ptr blockaddress(@computed, %b)
  indirectbr ptr %to, [label %a, label %b]
a:
  %r = load volatile i64, ptr %slot
  ret i64 %r
b:
  ret i64 0
}

; x86-64 @fenced_call: no "callq *", one "callq __llvm_lvi_thunk_r11", no "ret", "lfence" before "jmpq *%r11"
; run: @fenced_call(4) -> 8
define i32 @fenced_call(i32 %x) "target-features"="+lvi-cfi" {
  %f = load volatile ptr, ptr @pointer
  %r = notail call i32 %f(i32 %x)
  ret i32 %r
}

; One at the entry, one for each load, and one for the return.
; x86-64 @follow: 4 "lfence"
define i32 @follow(ptr %p) "target-features"="+lvi-load-hardening" {
  %q = load ptr, ptr %p
  %r = load i32, ptr %q
  ret i32 %r
}

; x86-64 @no_side_effects: 4 "lfence", one "lock"
define void @no_side_effects(ptr %p) "target-features"="+seses" {
  store i32 1, ptr %p
  %old = atomicrmw add ptr %p, i32 2 seq_cst
  ret void
}

; x86-64 @straight: one "int3", "ret" before "int3"
define void @straight(ptr %f) "target-features"="+harden-sls-ret" {
  notail call void %f()
  ret void
}

; x86-64 @straight_jump: "jmpq *" before "int3"
define void @straight_jump(ptr %f) "target-features"="+harden-sls-ijmp" {
  tail call void %f()
  ret void
}

define internal void @hardened(ptr %f) alwaysinline "target-features"="+retpoline" {
  call void %f()
  ret void
}

; x86-64 @not_hardened: no "*", has "hardened"
define void @not_hardened(ptr %f) {
  call void @hardened(ptr %f)
  ret void
}
