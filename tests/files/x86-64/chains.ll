; A load becomes an operand exactly if nothing that hangs on its token comes before its user.
; targets: interp x86-64

@a = internal global [2 x i64] [i64 3, i64 4]
@b = internal global i64 0

; The scheduler leaves the comparison where it is, since it takes two registers. The selector makes it at the branch,
; and the chains let the load come along.
; run: @past_store(@a, @b, 3) -> 1
; run: @past_store(@a, @b, 4) -> 2
; x86-64 after schedule @past_store: "load" before "store"
; x86-64 @past_store: one "cmpq...(%rdi)", "movq $0, (" before "cmpq"
; x86-64 -O0 @past_store: no "cmpq...(%rdi)"
define i64 @past_store(ptr noalias %p, ptr %q, i64 %x) {
  %y = load i64, ptr %p
  %same = icmp eq i64 %x, %y
  store i64 0, ptr %q
  br i1 %same, label %yes, label %no
yes:
  ret i64 1
no:
  ret i64 2
}

; Passes the first store, but not the second.
; run: @held_back(@a, 0, @b, @a, 10) -> 13
; x86-64 @held_back: no "addq ("
define i64 @held_back(ptr %p, i64 %i, ptr noalias %q, ptr %r, i64 %x) {
  %item = getelementptr i64, ptr %p, i64 %i
  %y = load i64, ptr %item
  store i64 0, ptr %q
  store i64 7, ptr %r
  %sum = add i64 %x, %y
  ret i64 %sum
}

; The store that hangs on the load may be the one that does it.
; run: @update(@a, 1, @b)
; run: @second() -> 9
; x86-64 @update: one "addq $5, ("
define void @update(ptr noalias %p, i64 %i, ptr %q) {
  %item = getelementptr i64, ptr %p, i64 %i
  %old = load i64, ptr %item
  store i64 0, ptr %q
  %new = add i64 %old, 5
  store i64 %new, ptr %item
  ret void
}

define i64 @second() {
  %x = load i64, ptr getelementptr (i64, ptr @a, i64 1)
  ret i64 %x
}

; The pointer's load is free to pass both stores. The load through it is not, although the first is its address.
; run: @nested(@pointer, @b, 1) -> 1
; x86-64 @nested: no "addq ("
@pointer = internal global ptr @b
define i64 @nested(ptr noalias %p, ptr %q, i64 %x) {
  %target = load ptr, ptr %p
  store i64 0, ptr %q
  %y = load i64, ptr %target
  store i64 5, ptr %q
  %sum = add i64 %x, %y
  ret i64 %sum
}

; Nothing changes invariant memory, but a call may free it.
; x86-64 @freed: no "addq ("
define i64 @freed(ptr %p, i64 %x) {
  %y = load i64, ptr %p, !invariant.load !{}
  call void @release(ptr %p)
  %sum = add i64 %x, %y
  ret i64 %sum
}

define void @release(ptr %p) noinline {
  store volatile i64 0, ptr @b
  ret void
}
