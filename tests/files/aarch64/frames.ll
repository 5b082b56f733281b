; Frames and branches that are beyond the reach of one instruction, and stacks that move.
; targets: aarch64

define void @fill(ptr %to, i64 %value) noinline {
  store volatile i64 %value, ptr %to
  ret void
}

; run: @large(3) -> 10
define i64 @large(i64 %value) {
  %first = alloca [40001 x i8]
  %second = alloca [3000000 x i8], align 64
  %end = getelementptr i8, ptr %second, i64 2999991
  call void @fill(ptr %first, i64 %value)
  store volatile i64 7, ptr %end, align 1
  %a = load volatile i64, ptr %first, align 1
  %b = load volatile i64, ptr %end, align 1
  %bits = ptrtoint ptr %second to i64
  %low = and i64 %bits, 63
  %sum = add i64 %a, %b
  %all = add i64 %sum, %low
  ret i64 %all
}

; run: @probed(3) -> 3
; aarch64 @probed: has "ldr xzr, [sp]", one "sub sp, sp, #1, lsl #12"
define i64 @probed(i64 %value) "probe-stack"="inline-asm" {
  %room = alloca [100000 x i8]
  call void @fill(ptr %room, i64 %value)
  %back = load i64, ptr %room
  ret i64 %back
}

define i64 @ninth(i64, i64, i64, i64, i64, i64, i64, i64, i64 %last) noinline {
  ret i64 %last
}

; The stack argument must not land on the new space.
; run: @dynamic(20000) -> 12
define i64 @dynamic(i64 %size) "probe-stack"="inline-asm" {
  %room = alloca i8, i64 %size, align 32
  call void @fill(ptr %room, i64 5)
  %passed = call i64 @ninth(i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 7)
  %kept = load i64, ptr %room
  %sum = add i64 %kept, %passed
  ret i64 %sum
}

; A test of a bit reaches 32 KiB, and other conditions 1 MiB.
; run: @far(0, 0) -> 0
; run: @far(4, 0) -> 1
; run: @far(4, 9) -> 2
define i32 @far(i32 %bits, i32 %number) {
  %bit = and i32 %bits, 4
  %is_clear = icmp eq i32 %bit, 0
  br i1 %is_clear, label %done, label %near
near:
  call void asm sideeffect "b 1f; .skip 40000; 1:", ""()
  %is_small = icmp ult i32 %number, 5
  br i1 %is_small, label %done, label %last
last:
  call void asm sideeffect "b 1f; .skip 1100000; 1:", ""()
  br label %done
done:
  %result = phi i32 [ 0, %0 ], [ 1, %near ], [ 2, %last ]
  call void asm sideeffect "b 1f; .skip 1100000; 1:", ""()
  ret i32 %result
}

; Each call pops another number of bytes, and none grows the stack.
define tailcc i64 @narrow(i64 %left, i64 %sum) {
  %is_done = icmp eq i64 %left, 0
  br i1 %is_done, label %done, label %more
more:
  %result = musttail call tailcc i64 @broad(i64 1, i64 1, i64 1, i64 1, i64 1, i64 1, i64 1, i64 1, i64 %left, i64 %sum, i64 2)
  ret i64 %result
done:
  ret i64 %sum
}

define tailcc i64 @broad(i64, i64, i64, i64, i64, i64, i64, i64, i64 %left, i64 %sum, i64 %step) noinline {
  %room = alloca i64
  call void @fill(ptr %room, i64 %step)
  %back = load i64, ptr %room
  %fewer = sub i64 %left, 1
  %more = add i64 %sum, %back
  %result = musttail call tailcc i64 @narrow(i64 %fewer, i64 %more)
  ret i64 %result
}

; run: @rounds(1000000) -> 2000000
define i64 @rounds(i64 %count) {
  %result = call tailcc i64 @narrow(i64 %count, i64 0) noinline
  ret i64 %result
}

; aarch64 @leaf: no "x29"
define i32 @leaf(i32 %a) "frame-pointer"="non-leaf" {
  ret i32 %a
}

; aarch64 @framed_leaf: one "mov x29, sp"
define i32 @framed_leaf(i32 %a) "frame-pointer"="all" {
  ret i32 %a
}
