; What is stored before a safepoint and loaded after it.
; targets: x86-64

declare void @poll()
declare void @slow() cold
declare void @take(ptr addrspace(1))

; A reference is stored once and loaded once, however many safepoints it crosses.
; x86-64 after safepoints @once: one "store", one "load ptr"
; x86-64 -O0 after safepoints @once: one "store", one "load ptr"
define i64 @once(ptr addrspace(1) %object) gc "statepoint-example" {
  %field = getelementptr i8, ptr addrspace(1) %object, i64 8
  call void @poll()
  call void @poll()
  call void @poll()
  %value = load i64, ptr addrspace(1) %field
  ret i64 %value
}

; An argument that is dead after the call needs no slot, and inline assembly is no safepoint.
; x86-64 after safepoints @dead: no "store"
define void @dead(ptr addrspace(1) %object) gc "statepoint-example" {
  call void asm sideeffect "nop", ""()
  tail call void @take(ptr addrspace(1) %object)
  ret void
}

; A safepoint is never a tail call, since its record needs the frame.
; x86-64 @dead: has "call... take", no "jmp"

; A slow path stores and loads for itself.
; x86-64 after safepoints @fast: "br i1" before "store", "call ... @slow" before "load ptr", one "load ptr"
define i64 @fast(ptr addrspace(1) %object, i1 %stop) gc "statepoint-example" {
  br i1 %stop, label %park, label %go
park:
  call void @slow()
  br label %go
go:
  %value = load i64, ptr addrspace(1) %object
  ret i64 %value
}

; A deopt value that its slot still holds is not stored again.
; x86-64 after safepoints @state: one "store"
define void @state(i32 %local) gc "statepoint-example" {
  call void @poll() [ "deopt"(i32 0, i32 %local) ]
  call void @poll() [ "deopt"(i32 1, i32 %local) ]
  ret void
}

; x86-64 --explain=walk: says "is relocated: it is its own base", says "is relocated: its base is %v0", says "is recomputed as"
; x86-64 --emit=llvm @walk: one "@llvm.experimental.gc.statepoint.p0(i64 2882400000, i32 0", has "gc-live", has "gc.relocate.p1(token ..., i32 0, i32 1)"
define void @walk(ptr addrspace(1) %object, ptr addrspace(1) %end) gc "statepoint-example" {
start:
  br label %loop
loop:
  %at = phi ptr addrspace(1) [ %object, %start ], [ %next, %loop ]
  %next = getelementptr i64, ptr addrspace(1) %at, i64 1
  call void @poll()
  %word = load i64, ptr addrspace(1) %next
  %more = icmp ne i64 %word, 0
  br i1 %more, label %loop, label %done
done:
  ret void
}

; A reference that is copied as bytes stays in a slot that the collector knows.
; x86-64 after simplify @copied: no "load i64"
define ptr addrspace(1) @copied(ptr addrspace(1) %object) gc "statepoint-example" {
  %first = alloca ptr addrspace(1)
  %second = alloca ptr addrspace(1)
  %third = alloca ptr addrspace(1)
  store ptr addrspace(1) %object, ptr %first
  call void @llvm.memcpy.p0.p0.i64(ptr %second, ptr %first, i64 8, i1 false)
  call void @poll()
  call void @llvm.memcpy.p0.p0.i64(ptr %third, ptr %second, i64 8, i1 false)
  %moved = load ptr addrspace(1), ptr %third
  ret ptr addrspace(1) %moved
}

declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
