; targets: x86-64

%big = type { [40 x i64] }

declare i32 @snprintf(ptr, i64, ptr, ...)
declare i64 @sum_big(ptr byval(%big) align 8, i64)
declare win64cc double @windows(i32, double, i64, double, i64)
declare void @check_aligned(ptr, i64)
declare i32 @_setjmp(ptr) returns_twice
declare void @jump_back(ptr, i64)
declare i32 @__gcc_personality_v0(...)

; A thunk passes on what it cannot name.
define i32 @format(ptr %out, i64 %size, ptr %text, ...) {
  call void @check_aligned(ptr null, i64 1)
  %r = musttail call i32 (ptr, i64, ptr, ...) @snprintf(ptr %out, i64 %size, ptr %text, ...)
  ret i32 %r
}

define i64 @pass_big(ptr %p) {
  %r = call i64 @sum_big(ptr byval(%big) align 8 %p, i64 1000)
  ret i64 %r
}

define double @call_windows() {
  %r = call win64cc double @windows(i32 1, double 2.0, i64 3, double 4.0, i64 5)
  ret double %r
}

define win64cc i64 @as_windows(i64 %a, i64 %b, i64 %c, i64 %d, i64 %e) {
  call void @check_aligned(ptr null, i64 1)
  %ab = sub i64 %a, %b
  %cd = mul i64 %c, %d
  %sum = add i64 %ab, %cd
  %r = add i64 %sum, %e
  ret i64 %r
}

; Each round has other stack arguments than the last, and a million rounds must not grow the stack.
define internal tailcc i64 @few(i64 %n, i64 %sum) noinline {
  %done = icmp eq i64 %n, 0
  br i1 %done, label %exit, label %more
more:
  %r = musttail call tailcc i64 @many(i64 %n, i64 0, i64 0, i64 0, i64 0, i64 0, i64 1, i64 2, i64 %sum)
  ret i64 %r
exit:
  ret i64 %sum
}

define internal tailcc i64 @many(i64 %n, i64, i64, i64, i64, i64, i64 %one, i64 %two, i64 %sum) noinline {
  %left = sub i64 %n, %one
  %more = add i64 %sum, %two
  %r = musttail call tailcc i64 @few(i64 %left, i64 %more)
  ret i64 %r
}

define i64 @bounce(i64 %n) {
  %r = call tailcc i64 @few(i64 %n, i64 0)
  ret i64 %r
}

define void @aligned_and_dynamic(i64 %n) {
  %fixed = alloca i8, align 128
  %dynamic = alloca i8, i64 %n, align 64
  call void @check_aligned(ptr %fixed, i64 128)
  call void @check_aligned(ptr %dynamic, i64 64)
  ret void
}

define internal { i64, i64, i64, i64, i64 } @five(i64 %x) noinline {
  %a = insertvalue { i64, i64, i64, i64, i64 } zeroinitializer, i64 %x, 0
  %b = insertvalue { i64, i64, i64, i64, i64 } %a, i64 7, 4
  ret { i64, i64, i64, i64, i64 } %b
}

define i64 @results_in_memory(i64 %x) personality ptr @__gcc_personality_v0 {
  %all = invoke { i64, i64, i64, i64, i64 } @five(i64 %x) to label %returned unwind label %thrown
returned:
  %first = extractvalue { i64, i64, i64, i64, i64 } %all, 0
  %last = extractvalue { i64, i64, i64, i64, i64 } %all, 4
  %r = mul i64 %first, %last
  ret i64 %r
thrown:
  %exception = landingpad { ptr, i32 } cleanup
  ret i64 0
}

; `x` is dead on the first path once `x + 1` is made, yet the second return still needs it.
define i64 @second_return(ptr %buffer, i64 %x) {
  %again = call i32 @_setjmp(ptr %buffer)
  %is_first = icmp eq i32 %again, 0
  br i1 %is_first, label %first, label %second
first:
  %next = add i64 %x, 1
  call void @check_aligned(ptr null, i64 %next)
  call void @jump_back(ptr %buffer, i64 %next)
  unreachable
second:
  ret i64 %x
}

define x86_fp80 @extended(x86_fp80 %a, i32 %n, x86_fp80 %b) {
  %scale = sitofp i32 %n to x86_fp80
  %product = fmul x86_fp80 %a, %scale
  %r = fsub x86_fp80 %product, %b
  ret x86_fp80 %r
}

define i8 @sign_of_truth(i1 signext %truth) {
  %r = sext i1 %truth to i8
  ret i8 %r
}

define double @second_variadic(i32 %count, ...) {
  %list = alloca [24 x i8], align 8
  call void @llvm.va_start.p0(ptr %list)
  %whole = va_arg ptr %list, i32
  %fraction = va_arg ptr %list, double
  call void @llvm.va_end.p0(ptr %list)
  %converted = sitofp i32 %whole to double
  %r = fadd double %converted, %fraction
  ret double %r
}

declare void @llvm.va_start.p0(ptr)
declare void @llvm.va_end.p0(ptr)
