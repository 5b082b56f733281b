; What clang makes of C's structs, called from GCC's code and calling it back. Thread-locals and variadics go both ways too.
; targets: aarch64

@own = thread_local global i32 5
@theirs = external thread_local global i32
@fixed = internal thread_local(localexec) global i32 100
@loaded = external thread_local(initialexec) global i32

declare float @c_floats([4 x float], [3 x float], [2 x float], float)
declare i128 @c_wide(i32, i128, i64, i64, i64, i128, i64)
declare i64 @c_pair(i64, i64, i64, i64, i64, i64, i64, [2 x i64], i64)
declare double @c_variadic(i32, ...)

; The third does not fit, so it and the float after it go on the stack, though a register is left.
define float @floats([4 x float] alignstack(8) %a, [3 x float] alignstack(8) %b, [2 x float] alignstack(8) %c, float %d) {
  %last = extractvalue [2 x float] %c, 1
  %result = call float @c_floats([4 x float] alignstack(8) %a, [3 x float] alignstack(8) %b, [2 x float] alignstack(8) %c, float %last)
  %sum = fadd float %result, %d
  ret float %sum
}
; aarch64 --emit=llvm @floats: has `"chainsel-array"="4,8"`

define i128 @wide(i32 %a, i128 %b, i64 %c, i64 %d, i64 %e, i128 %f, i64 %g) {
  %result = call i128 @c_wide(i32 %a, i128 %f, i64 %c, i64 %d, i64 %g, i128 %b, i64 %e)
  ret i128 %result
}

define i64 @pair(i64 %a, i64, i64, i64, i64, i64, i64, [2 x i64] %both, i64 %last) {
  %result = call i64 @c_pair(i64 %last, i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, [2 x i64] %both, i64 %a)
  ret i64 %result
}

define void @large(ptr sret([3 x i64]) %result, i64 %a) {
  %last = getelementptr i64, ptr %result, i64 2
  store i64 %a, ptr %last
  ret void
}

define fp128 @quad(double %a, fp128 %b) {
  %wide = fpext double %a to fp128
  %product = fmul fp128 %wide, %b
  ret fp128 %product
}

; Takes an integer and a double `count` times.
define double @variadic(i32 %count, ...) {
  %list = alloca [4 x i64]
  call void @llvm.va_start(ptr %list)
  br label %next
next:
  %left = phi i32 [ %count, %0 ], [ %fewer, %next ]
  %sum = phi double [ 0.0, %0 ], [ %more, %next ]
  %integer = va_arg ptr %list, i32
  %factor = va_arg ptr %list, double
  %number = sitofp i32 %integer to double
  %more = call double @llvm.fma.f64(double %number, double %factor, double %sum)
  %fewer = sub i32 %left, 1
  %is_done = icmp eq i32 %fewer, 0
  br i1 %is_done, label %done, label %next
done:
  %result = call double (i32, ...) @c_variadic(i32 2, double %more, double 0.5)
  ret double %result
}

define double @thunk(i32 %count, ...) {
  %result = musttail call double (i32, ...) @variadic(i32 %count, ...) noinline
  ret double %result
}

; aarch64 @locals: two ".tlsdesccall", one ":tprel_hi12:fixed", one ":gottprel:loaded"
define i32 @locals(i32 %kept) {
  %a = load i32, ptr @own
  %b = load i32, ptr @theirs
  %c = load volatile i32, ptr @fixed
  %d = load i32, ptr @loaded
  %ab = add i32 %a, %b
  %cd = add i32 %c, %d
  %all = add i32 %ab, %cd
  %sum = add i32 %all, %kept
  store i32 %sum, ptr @own
  ret i32 %sum
}

define half @halves(half %a, half %b) "target-features"="+fullfp16" {
  %sum = fadd half %a, %b
  ret half %sum
}
; aarch64 @halves: one "fadd h0, h0, h1"
