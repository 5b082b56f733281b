; The arguments of helpers take few instructions.
; targets: bpf
; bpf @literal: no "r10"
; bpf @changed_literal: has "r10"
; bpf @chase: one "= r10", 5 "= *(u64 *)(r10 - 8)"
; bpf @overlapping: has "(r10 - 8)", has "(r10 - 16)"
; bpf @crowded: one "= r10"
; bpf @tail_call: no "= r", "r2 = " before "r3 = 2", "r3 = 2" before "call 12"
; bpf @input_read_twice: has "r1 = r"

@count = global i32 0
@jumps = external global i8, section ".maps"
@text = private unnamed_addr constant [20 x i8] c"nineteen characters\00", align 1

define void @literal() {
  %copy = alloca [20 x i8]
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr @text, i64 20, i1 false)
  call i64 (ptr, i32, ...) inttoptr (i64 6 to ptr)(ptr %copy, i32 20)
  store i32 1, ptr @count
  ret void
}

define void @changed_literal(i8 %letter) {
  %copy = alloca [20 x i8]
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr @text, i64 20, i1 false)
  store i8 %letter, ptr %copy
  call i64 (ptr, i32, ...) inttoptr (i64 6 to ptr)(ptr %copy, i32 20)
  ret void
}

define ptr @chase(ptr %p0) {
  %t1 = alloca ptr
  %t2 = alloca ptr
  %t3 = alloca ptr
  %t4 = alloca ptr
  %t5 = alloca ptr
  call i64 inttoptr (i64 113 to ptr)(ptr %t1, i32 8, ptr %p0)
  %p1 = load ptr, ptr %t1
  call i64 inttoptr (i64 113 to ptr)(ptr %t2, i32 8, ptr %p1)
  %p2 = load ptr, ptr %t2
  call i64 inttoptr (i64 113 to ptr)(ptr %t3, i32 8, ptr %p2)
  %p3 = load ptr, ptr %t3
  call i64 inttoptr (i64 113 to ptr)(ptr %t4, i32 8, ptr %p3)
  %p4 = load ptr, ptr %t4
  call i64 inttoptr (i64 113 to ptr)(ptr %t5, i32 8, ptr %p4)
  %p5 = load ptr, ptr %t5
  ret ptr %p5
}

define i64 @overlapping(ptr %p, ptr %q) {
  %first = alloca i64
  %second = alloca i64
  call i64 inttoptr (i64 113 to ptr)(ptr %first, i32 8, ptr %p)
  call i64 inttoptr (i64 113 to ptr)(ptr %second, i32 8, ptr %q)
  %a = load i64, ptr %first
  %b = load i64, ptr %second
  %difference = sub i64 %a, %b
  ret i64 %difference
}

; Four values outlive the calls, so the address is kept in the frame.
define i64 @crowded(ptr %p0, i64 %a, i64 %b, i64 %c, i64 %d) {
  %t1 = alloca ptr
  %t2 = alloca ptr
  %t3 = alloca ptr
  %t4 = alloca ptr
  %t5 = alloca ptr
  call i64 inttoptr (i64 113 to ptr)(ptr %t1, i32 8, ptr %p0)
  %p1 = load ptr, ptr %t1
  call i64 inttoptr (i64 113 to ptr)(ptr %t2, i32 8, ptr %p1)
  %p2 = load ptr, ptr %t2
  call i64 inttoptr (i64 113 to ptr)(ptr %t3, i32 8, ptr %p2)
  %p3 = load ptr, ptr %t3
  call i64 inttoptr (i64 113 to ptr)(ptr %t4, i32 8, ptr %p3)
  %p4 = load ptr, ptr %t4
  call i64 inttoptr (i64 113 to ptr)(ptr %t5, i32 8, ptr %p4)
  %p5 = load ptr, ptr %t5
  %number = ptrtoint ptr %p5 to i64
  %s1 = sub i64 %number, %a
  %s2 = xor i64 %s1, %b
  %s3 = sub i64 %s2, %c
  %s4 = xor i64 %s3, %d
  ret i64 %s4
}

define void @tail_call(ptr %context) {
  call void asm sideeffect "r1 = $0\0A\09r2 = $1\0A\09r3 = $2\0A\09call 12", "r,r,i,~{r0},~{r1},~{r2},~{r3},~{r4},~{r5}"(ptr %context, ptr @jumps, i32 2)
  ret void
}

define void @input_read_twice(ptr %pointer) {
  call void asm sideeffect "r1 = $0\0Ar1 += 8\0A*(u64 *)($0 + 0) = r1", "r,~{r1},~{memory}"(ptr %pointer)
  ret void
}

declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
