; Calls to small local functions that must not be inlined.
; targets: interp x86-64 x86-64/v3

; run: @uses_constant(5) -> 47
; x86-64 @uses_constant: no "call"
define i64 @uses_constant(i64 %x) {
  %k = call i64 @through_a_slot()
  %r = add i64 %x, %k
  ret i64 %r
}

define internal i64 @through_a_slot() noinline {
  %slot = alloca i64
  store i64 42, ptr %slot
  %k = load i64, ptr %slot
  ret i64 %k
}

; x86-64 @keeps_calls: has "callq exported", has "callq untouched", has "callq marker"
define i64 @keeps_calls() {
  call void @marker()
  %a = call i64 @exported()
  %b = call i64 @untouched()
  %r = add i64 %a, %b
  ret i64 %r
}

define dso_local i64 @exported() noinline {
  ret i64 1
}

define internal i64 @untouched() noinline optnone {
  ret i64 2
}

define internal void @marker() noinline {
  ret void
}

; The last three arguments stay where they came in.
; run: @holds_values(2, 30, 400, 5000) -> 5436
; x86-64 @holds_values: one "callq triple", no "rbx", no "(%rsp)"
define i64 @holds_values(i64 %a, i64 %b, i64 %c, i64 %d) {
  %t = call i64 @triple(i64 %a)
  %1 = add i64 %t, %b
  %2 = add i64 %1, %c
  %3 = add i64 %2, %d
  ret i64 %3
}

define internal i64 @triple(i64 %x) noinline {
  %r = mul i64 %x, 3
  ret i64 %r
}

; Each of these helpers needs registers that its caller relies on, or gives a result in one.
; run: @trusts_helpers(7, 10, 200, 3000, 40000, 500000) -> 543277
define i64 @trusts_helpers(i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f) {
  %remainder = call i64 @divides(i64 %a)
  %pair = call { i64, i64 } @gives_two(i64 %remainder)
  %second = extractvalue { i64, i64 } %pair, 1
  %quotient = call i64 @calls_the_runtime(i64 %second)
  %forwarded = call i64 @forwards(i64 %quotient)
  call void @clobbers()
  %1 = add i64 %forwarded, %b
  %2 = add i64 %1, %c
  %3 = add i64 %2, %d
  %4 = add i64 %3, %e
  %5 = add i64 %4, %f
  ret i64 %5
}

define internal i64 @divides(i64 %x) noinline {
  %r = urem i64 100, %x
  ret i64 %r
}

define internal { i64, i64 } @gives_two(i64 %x) noinline {
  %next = add i64 %x, 1
  %pair = insertvalue { i64, i64 } { i64 9, i64 poison }, i64 %next, 1
  ret { i64, i64 } %pair
}

define internal i64 @calls_the_runtime(i64 %x) noinline {
  %wide = zext i64 %x to i128
  %q = udiv i128 3689348814741910323200, %wide
  %high = lshr i128 %q, 64
  %r = trunc i128 %high to i64
  ret i64 %r
}

; A jump would skip restoring the register of the second argument.
; x86-64 @forwards: has "callq adds", no "jmp"
define internal i64 @forwards(i64 %x) noinline {
  %r = tail call i64 @adds(i64 %x, i64 1)
  ret i64 %r
}

define internal i64 @adds(i64 %x, i64 %y) noinline {
  %r = add i64 %x, %y
  ret i64 %r
}

@words = global [64 x i64] zeroinitializer

define internal void @clobbers() noinline {
  call void @llvm.memset.p0.i64(ptr @words, i8 1, i64 512, i1 false)
  ret void
}

; Once its caller is inlined at an invoke, a call to a helper keeps only what the unwinder restores.
; x86-64 @guarded: has "callq triple", has "rbx"
define i64 @guarded(i64 %x, i64 %y) personality ptr @personality {
  %r = invoke i64 @wrapper(i64 %x) to label %done unwind label %caught
done:
  ret i64 %r
caught:
  %pad = landingpad { ptr, i32 } cleanup
  ret i64 %y
}

define internal i64 @wrapper(i64 %x) {
  %r = call i64 @triple(i64 %x)
  ret i64 %r
}

define i32 @personality(...) {
  ret i32 0
}

declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)

; An unoptimized getter is not called, and its loads stay where the call was.
; run: @uses_getters(6) -> 713
; x86-64 @uses_getters: no "call"
define i64 @uses_getters(i64 %x) {
  %link = alloca ptr
  %pair = alloca [2 x i64]
  store ptr %pair, ptr %link
  %field = getelementptr i64, ptr %pair, i64 1
  store i64 %x, ptr %field
  %before = call i64 @second_of_first(ptr %link)
  store i64 700, ptr %field
  %after = call i64 @wraps_a_getter(ptr %link)
  %seven = call i64 @last_argument(i64 1, i64 7)
  %1 = add i64 %before, %after
  %2 = add i64 %1, %seven
  ret i64 %2
}

define internal i64 @second_of_first(ptr %p) noinline {
  %slot = alloca ptr
  store ptr %p, ptr %slot
  %link = load ptr, ptr %slot
  %pair = load ptr, ptr %link
  %field = getelementptr i64, ptr %pair, i64 1
  %r = load i64, ptr %field
  ret i64 %r
}

define internal i64 @wraps_a_getter(ptr %p) noinline {
  %slot = alloca ptr
  store ptr %p, ptr %slot
  %link = load ptr, ptr %slot
  %r = call i64 @second_of_first(ptr %link)
  ret i64 %r
}

define internal i64 @last_argument(i64 %x, i64 %y) noinline {
  %slot = alloca i64
  store i64 %y, ptr %slot
  %r = load i64, ptr %slot
  ret i64 %r
}

; x86-64 @calls_the_others: has "callq optimized", has "callq reads_a_device", has "callq reads_a_global", has "callq indexes"
define void @calls_the_others(ptr %p) {
  call i64 @optimized(ptr %p)
  call i64 @reads_a_device(ptr %p)
  call i64 @reads_a_global()
  call i64 @indexes(ptr %p, i64 1)
  ret void
}

define internal i64 @optimized(ptr %p) noinline {
  %r = load i64, ptr %p
  ret i64 %r
}

define internal i64 @reads_a_device(ptr %p) noinline {
  %slot = alloca i64
  %x = load volatile i64, ptr %p
  store i64 %x, ptr %slot
  %r = load i64, ptr %slot
  ret i64 %r
}

define internal i64 @reads_a_global() noinline {
  %slot = alloca ptr
  store ptr @words, ptr %slot
  %p = load ptr, ptr %slot
  %r = load i64, ptr %p
  ret i64 %r
}

define internal i64 @indexes(ptr %p, i64 %i) noinline {
  %slot = alloca i64
  store i64 %i, ptr %slot
  %at = load i64, ptr %slot
  %field = getelementptr i64, ptr %p, i64 %at
  %r = load i64, ptr %field
  ret i64 %r
}
