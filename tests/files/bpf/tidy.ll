; Instructions that are saved after selection, and those that must not be.
; targets: interp bpf bpf/v4 bpfeb
; run: @reorder() -> -1
; run: @accumulate(3, 4) -> 6
; run: @number_twice(0x100000005) -> 5
; run: @is_set(0) -> 0
; run: @is_set(0x700000000) -> 0
; run: @is_set(0x700000002) -> 1
; run: @pick(0) -> 11
; run: @pick(1) -> 22
; run: @twins(3, 0) -> 4
; run: @twins(-1, 1) -> 0
; run: @bump_first(1) -> 1
; run: @bump_first(2) -> 2
; run: @bump_first(3) -> 2
; run: @mix(0x12345678, 0x80000001) -> 0x12345660
; run: @is_process(0x500000009, 5) -> 1
; run: @is_process(0xffffffff00000009, -1) -> 0
; run: @is_process(0x500000009, 9) -> 0
; run: @take_two() -> 9
; run: @take_two() -> 7
; run: @copy_names() -> 0x1111111111111111
; bpf @swap_loads: no "r1 = r"
; bpf @swap_volatile: "+ 0)" before "+ 8)"
; bpf @swap_ordered: "+ 0)" before "+ 8)"
; bpf @accumulate: no "r0 = r"
; bpf @number_twice: one "4294967296"
; bpf @is_set: one "exit"
; bpf @pick: one " ll"
; bpf @bump: one "+= 1"
; bpf @two_pointers: two "= *(u32 *)"
; bpf @two_maps: two "call 1"
; bpf @mix: one "<<=", no "|="
; bpf @is_process: no "<<="
; bpf @take_two: no "= -r"
; bpf @copy_names: no "*(u8 *)"

@pair = internal global [2 x i64] [i64 1, i64 2]
@first = internal global i32 11
@second = internal global i32 22
@counter = internal global i32 0
@stock = internal global i32 9
@low = internal global i64 1
@name = internal global [8 x i8] c"\11\11\11\11\11\11\11\11", align 1
@other_name = internal global [8 x i8] c"12345678", align 1

define i64 @minus(i64 %a, i64 %b) noinline {
  %difference = sub i64 %a, %b
  ret i64 %difference
}

define i64 @swap_loads(ptr %pair) noinline {
  %a = load i64, ptr %pair
  %next = getelementptr i8, ptr %pair, i64 8
  %b = load i64, ptr %next
  %result = call i64 @minus(i64 %a, i64 %b)
  ret i64 %result
}

define i64 @swap_volatile(ptr %pair) noinline {
  %a = load volatile i64, ptr %pair
  %next = getelementptr i8, ptr %pair, i64 8
  %b = load volatile i64, ptr %next
  %result = call i64 @minus(i64 %a, i64 %b)
  ret i64 %result
}

define i64 @swap_ordered(ptr %pair) {
  %a = load i64, ptr %pair
  call void asm sideeffect "", "~{memory}"()
  %next = getelementptr i8, ptr %pair, i64 8
  %b = load i64, ptr %next
  %result = call i64 @minus(i64 %a, i64 %b)
  ret i64 %result
}

define i64 @reorder() {
  %result = call i64 @swap_loads(ptr @pair)
  ret i64 %result
}

define i64 @accumulate(i64 %a, i64 %b) {
  %result = call i64 @minus(i64 %a, i64 %b)
  %more = add i64 %a, %b
  %sum = add i64 %more, %result
  ret i64 %sum
}

define i64 @number_twice(i64 %x) {
  store volatile i64 4294967296, ptr getelementptr (i8, ptr @pair, i64 8)
  %result = call i64 @minus(i64 %x, i64 4294967296)
  ret i64 %result
}

define i32 @is_set(i64 %x) {
  %result = call i64 @minus(i64 %x, i64 0)
  %low = trunc i64 %result to i32
  %is_set = icmp ne i32 %low, 0
  %number = zext i1 %is_set to i32
  ret i32 %number
}

define i32 @pick(i32 %which) {
  %is_zero = icmp eq i32 %which, 0
  %variable = select i1 %is_zero, ptr @first, ptr @second
  %value = load volatile i32, ptr %variable
  ret i32 %value
}

define i64 @twins(i32 %start, i32 %skip) {
entry:
  %start.wide = zext i32 %start to i64
  %skips = icmp ne i32 %skip, 7
  br i1 %skips, label %step, label %join
step:
  %next = add i32 %start, 1
  %next.wide = zext i32 %next to i64
  br label %join
join:
  %narrow = phi i32 [ %start, %entry ], [ %next, %step ]
  %wide = phi i64 [ %start.wide, %entry ], [ %next.wide, %step ]
  store volatile i32 %narrow, ptr @low
  ret i64 %wide
}

define void @bump(ptr %counter, i32 %kind) noinline {
entry:
  %ignored = call i64 @minus(i64 1, i64 2)
  switch i32 %kind, label %done [ i32 1, label %one
                                  i32 2, label %two ]
one:
  %a = load i32, ptr %counter
  %a.next = add i32 %a, 1
  store i32 %a.next, ptr %counter
  br label %done
two:
  %b = load i32, ptr %counter
  %b.next = add i32 %b, 1
  store i32 %b.next, ptr %counter
  br label %done
done:
  ret void
}

define i32 @bump_first(i32 %kind) {
  call void @bump(ptr @counter, i32 %kind)
  %count = load i32, ptr @counter
  ret i32 %count
}

; One of these may be the context, and the other not.
define i32 @two_pointers(ptr %pointers, i1 %which) {
  br i1 %which, label %left, label %right
left:
  %a = load volatile ptr, ptr %pointers
  %a.field = load i32, ptr %a
  ret i32 %a.field
right:
  %next = getelementptr i8, ptr %pointers, i64 8
  %b = load volatile ptr, ptr %next
  %b.field = load i32, ptr %b
  ret i32 %b.field
}

define ptr @two_maps(ptr %key, i1 %which) {
  br i1 %which, label %left, label %right
left:
  %a = call ptr inttoptr (i64 1 to ptr)(ptr @first, ptr %key)
  ret ptr %a
right:
  %b = call ptr inttoptr (i64 1 to ptr)(ptr @second, ptr %key)
  ret ptr %b
}

define i32 @mix(i32 %a, i32 %b) {
  %rotated = call i32 @llvm.fshl.i32(i32 %b, i32 %b, i32 4)
  %mixed = sub i32 %a, %rotated
  ret i32 %mixed
}

define i32 @is_process(i64 %both, i32 %process) {
  %high = lshr i64 %both, 32
  %wide = sext i32 %process to i64
  %is_same = icmp eq i64 %high, %wide
  %number = zext i1 %is_same to i32
  ret i32 %number
}

define i32 @take_two() {
  %old = atomicrmw sub ptr @stock, i32 2 seq_cst
  ret i32 %old
}

define i64 @copy_names() {
  call void @llvm.memcpy.p0.p0.i64(ptr @other_name, ptr @name, i64 8, i1 false)
  %copied = load volatile i64, ptr @other_name, align 1
  ret i64 %copied
}

declare i32 @llvm.fshl.i32(i32, i32, i32)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
