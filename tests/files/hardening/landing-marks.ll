; targets: x86-64
; x86-64: has `.section .note.gnu.property,"a",@note`

declare i32 @_setjmp(ptr) returns_twice

@table = global ptr @in_data
@another_name = alias i32 (i32), ptr @aliased

; x86-64 @exported: one "endbr64", "endbr64" before "push"
; x86-64 -O0 @exported: one "endbr64"
; run: @exported(1) -> 15
define i32 @exported(i32 %x) {
  %a = call i32 @only_called(i32 %x)
  %b = call i32 @apply(ptr @passed, i32 %a)
  %c = call i32 @aliased(i32 %b)
  %d = call i32 @in_data(i32 %c)
  %e = add i32 %d, %x
  %f = sub i32 %e, 2
  ret i32 %f
}

; x86-64 @only_called: no "endbr64"
; x86-64 -O0 @only_called: no "endbr64"
define internal i32 @only_called(i32 %x) noinline {
  %r = add i32 %x, 1
  ret i32 %r
}

; x86-64 @passed: one "endbr64"
define internal i32 @passed(i32 %x) noinline {
  %r = add i32 %x, 2
  ret i32 %r
}

; x86-64 @aliased: one "endbr64"
define internal i32 @aliased(i32 %x) noinline {
  %r = add i32 %x, 4
  ret i32 %r
}

; x86-64 @in_data: one "endbr64"
define internal i32 @in_data(i32 %x) noinline {
  %r = add i32 %x, 8
  ret i32 %r
}

; x86-64 @apply: no "endbr64", no "notrack"
define i32 @apply(ptr %f, i32 %x) nocf_check noinline {
  %r = call i32 %f(i32 %x)
  ret i32 %r
}

; x86-64 @unchecked: one "notrack call", one "notrack jmp"
define void @unchecked(ptr %f) {
  call void %f() nocf_check
  tail call void %f() nocf_check
  ret void
}

; x86-64 @in_segment: one "movq %gs:", one "notrack callq *%r11"
define void @in_segment(ptr addrspace(256) %p) {
  %f = load ptr, ptr addrspace(256) %p
  notail call void %f() nocf_check
  ret void
}

; x86-64 @twice: two "endbr64"
define i32 @twice(ptr %buffer) {
  %r = call i32 @_setjmp(ptr %buffer)
  ret i32 %r
}

; x86-64 @by_table: one "notrack jmp", one "endbr64"
; run: @by_table(2, 5) -> 15
define i32 @by_table(i32 %choice, i32 %x) {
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

; x86-64 @computed: 3 "endbr64", no "notrack"
; x86-64 -O0 @computed: 3 "endbr64"
; run: @computed(0) -> 20
define i32 @computed(i1 %first) {
  %to = select i1 %first, ptr blockaddress(@computed, %a), ptr blockaddress(@computed, %b)
  indirectbr ptr %to, [label %a, label %b]
a:
  ret i32 10
b:
  ret i32 20
}

; Neither order of the mark's bytes may stand in an immediate.
; x86-64 @spelt: no "-98693133", no "4196274163", no "-217112838", no "4077854458"
; x86-64 -O0 @spelt: no "-98693133", no "4196274163", no "-217112838", no "4077854458"
; run: @spelt(0) -> 0x91111090
; run: @spelt(0xfa1e0ff3) -> 0xfa1e0ff3
define i32 @spelt(i32 %x) {
entry:
  %same = icmp eq i32 %x, 4196274163
  br i1 %same, label %done, label %other
other:
  %y = xor i32 %x, 4077854458
  %z = xor i32 %y, 1646136938
  br label %done
done:
  %r = phi i32 [4196274163, %entry], [%z, %other]
  ret i32 %r
}

; x86-64 @spelt_wide: one "notq"
; run: @spelt_wide() -> 0x12fa1e0ff334
define i64 @spelt_wide() {
  ret i64 20865455485748
}

!llvm.module.flags = !{!0, !1}
!0 = !{i32 8, !"cf-protection-branch", i32 1}
!1 = !{i32 8, !"cf-protection-return", i32 1}
