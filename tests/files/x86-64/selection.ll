; targets: interp x86-64 x86-64/v3

@table = global [4 x i32] [i32 10, i32 20, i32 30, i32 40]

; run: @indexed(@table, 1) -> 30
; x86-64 -O2 @indexed: one "movl 4(%rdi,%rsi,4), %eax", no "lea", no "shl"
define i32 @indexed(ptr %p, i64 %i) {
  %next = add i64 %i, 1
  %a = getelementptr i32, ptr %p, i64 %next
  %v = load i32, ptr %a
  ret i32 %v
}

; run: @folded_load(@table, 5) -> 15
; x86-64 -O2 @folded_load: one "addl (%rdi), %e"
define i32 @folded_load(ptr %p, i32 %x) {
  %v = load i32, ptr %p
  %r = add i32 %v, %x
  ret i32 %r
}

; The load must not move down past the store, which may overwrite what it reads.
; run: @load_before_store(@table, @table, 5) -> 15
; x86-64 -O2 @load_before_store: "(%rdi), %e" before "movl $7, (%rsi)"
define i32 @load_before_store(ptr %p, ptr %q, i32 %x) {
  %v = load i32, ptr %p
  store i32 7, ptr %q
  %r = add i32 %v, %x
  ret i32 %r
}

; run: @in_memory(@table, 3)
; run: @indexed(@table, -1) -> 10
; x86-64 -O2 @in_memory: one "addl %esi, (%rdi)", no "mov"
define void @in_memory(ptr %p, i32 %x) {
  %v = load i32, ptr %p
  %r = add i32 %v, %x
  store i32 %r, ptr %p
  ret void
}

; run: @sum_of_three(1, 2) -> 21
; x86-64 -O2 @sum_of_three: one "lea", no "add"
define i64 @sum_of_three(i64 %x, i64 %y) {
  %scaled = shl i64 %y, 2
  %sum = add i64 %x, %scaled
  %r = add i64 %sum, 12
  ret i64 %r
}

; run: @count_down(5) -> 15
; x86-64 -O2 @count_down: one "jne", no "cmp", no "test", no "{disp32}"
define i32 @count_down(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ %n, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %more, %loop ]
  %more = add i32 %sum, %i
  %next = add i32 %i, -1
  %done = icmp eq i32 %next, 0
  br i1 %done, label %exit, label %loop, !llvm.loop !90
exit:
  ret i32 %more
}
!90 = distinct !{!90, !91}
!91 = !{!"llvm.loop.unroll.disable"}

; run: @choose(1, 2, 30, 40) -> 30
; run: @choose(2, 1, 30, 40) -> 40
; x86-64 -O2 @choose: one "cmov", one "cmp", no "set"
define i64 @choose(i64 %a, i64 %b, i64 %x, i64 %y) {
  %less = icmp slt i64 %a, %b
  %r = select i1 %less, i64 %x, i64 %y
  ret i64 %r
}

; run: @checked_sum(0x7fffffff, 1) -> 0
; run: @checked_sum(3, 4) -> 7
; x86-64 -O2 @checked_sum: one "add"
define i32 @checked_sum(i32 %a, i32 %b) {
  %pair = call { i32, i1 } @llvm.sadd.with.overflow.i32(i32 %a, i32 %b)
  %sum = extractvalue { i32, i1 } %pair, 0
  %overflows = extractvalue { i32, i1 } %pair, 1
  %r = select i1 %overflows, i32 0, i32 %sum
  ret i32 %r
}

; run: @already_extended(-1, 0) -> 0xffffffff
; x86-64 -O2 @already_extended: no "movl %eax, %eax"
define i64 @already_extended(i32 %a, i32 %b) {
  %x = xor i32 %a, %b
  %r = zext i32 %x to i64
  ret i64 %r
}

; run: @still_to_extend(0x1234567880000001) -> 0x80000001
define i64 @still_to_extend(i64 %a) {
  %low = trunc i64 %a to i32
  %r = zext i32 %low to i64
  ret i64 %r
}

; run: @field(0x12345678) -> 0xac0
; x86-64 -O2 @field: no "shl"
define i64 @field(i32 %word) {
  %moved = lshr i32 %word, 7
  %field = and i32 %moved, 255
  %wide = zext i32 %field to i64
  %r = shl i64 %wide, 4
  ret i64 %r
}

; run: @mask_to_lowest(0x58) -> 0xf
; x86-64/v3 -O2 @mask_to_lowest: one "blsmsk", no "xor"
define i32 @mask_to_lowest(i32 %x) {
  %less = add i32 %x, -1
  %r = xor i32 %less, %x
  ret i32 %r
}

; run: @leading_zeros(0) -> 32
; run: @leading_zeros(0x10000) -> 15
define i32 @leading_zeros(i32 %x) {
  %r = call i32 @llvm.ctlz.i32(i32 %x, i1 false)
  ret i32 %r
}

; run: @equal(1.5, 1.5) -> 1
; run: @equal(nan, nan) -> 2
define i32 @equal(double %a, double %b) {
  %same = fcmp oeq double %a, %b
  br i1 %same, label %yes, label %no
yes:
  store volatile i32 1, ptr @table
  ret i32 1
no:
  ret i32 2
}

declare { i32, i1 } @llvm.sadd.with.overflow.i32(i32, i32)
declare i32 @llvm.ctlz.i32(i32, i1)

; run: @ordered(3, -1) -> 10
; run: @ordered(3, 3) -> 20
; run: @ordered(-1, 3) -> 30
; x86-64 @ordered: one "cmp", no "set"
define i32 @ordered(i64 %a, i64 %b) {
  %order = call i8 @llvm.ucmp.i8.i64(i64 %a, i64 %b)
  switch i8 %order, label %never [ i8 -1, label %less  i8 0, label %same  i8 1, label %more ]
less:
  store volatile i32 1, ptr @table
  ret i32 10
same:
  ret i32 20
more:
  store volatile i32 2, ptr @table
  ret i32 30
never:
  unreachable
}

; run: @saturated(-2, 1) -> -1
; run: @saturated(-2, 3) -> 7
; x86-64 @saturated: one "add", no "cmp"
define i64 @saturated(i64 %a, i64 %b) {
  %sum = add i64 %a, %b
  %wrapped = icmp ult i64 %sum, %a
  br i1 %wrapped, label %over, label %fine
over:
  ret i64 7
fine:
  ret i64 %sum
}

declare i8 @llvm.ucmp.i8.i64(i64, i64)

; run: @carried(-2, 1, 10) -> 10
; run: @carried(-2, 2, 10) -> 11
; x86-64 @carried: one "adc", no "cmp"
define i64 @carried(i64 %a, i64 %b, i64 %high) {
  %sum = add i64 %a, %b
  %wrapped = icmp ult i64 %sum, %b
  %carry = zext i1 %wrapped to i64
  %r = add i64 %high, %carry
  ret i64 %r
}

; An `i32` that is used as an offset is extended once, where it arrives, and no register holds its sum with the base.
; x86-64 -O1 @sandboxed_list: no "lea", no "addq", one "movl %esi,"
define i32 @sandboxed_list(ptr %memory, i32 %head, i32 %key) {
entry:
  br label %loop
loop:
  %node = phi i32 [ %head, %entry ], [ %next, %onward ]
  %offset = zext i32 %node to i64
  %address = getelementptr i8, ptr %memory, i64 %offset
  %found = load i32, ptr %address
  %matches = icmp eq i32 %found, %key
  br i1 %matches, label %done, label %onward
onward:
  %link = getelementptr i8, ptr %address, i64 4
  %next = load i32, ptr %link
  br label %loop
done:
  %field = getelementptr i8, ptr %address, i64 8
  %value = load i32, ptr %field
  ret i32 %value
}
