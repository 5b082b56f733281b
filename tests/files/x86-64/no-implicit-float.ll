; A `noimplicitfloat` function touches only the vector registers that it asks for.
; targets: x86-64 x86-64/v3

@source = global [40 x i64] [i64 1, i64 2, i64 3, i64 4, i64 5, i64 6, i64 7, i64 8, i64 9, i64 10, i64 11, i64 12, i64 13,
    i64 14, i64 15, i64 16, i64 17, i64 18, i64 19, i64 20, i64 21, i64 22, i64 23, i64 24, i64 25, i64 26, i64 27, i64 28,
    i64 29, i64 30, i64 31, i64 32, i64 33, i64 34, i64 35, i64 36, i64 37, i64 38, i64 39, i64 40]

define i64 @ends(ptr byval([4 x i64]) %short, ptr byval([24 x i64]) %long) noinline {
  %fourth = getelementptr i64, ptr %short, i64 3
  %last = getelementptr i64, ptr %long, i64 23
  %a = load i64, ptr %fourth
  %b = load i64, ptr %last
  %r = mul i64 %a, %b
  ret i64 %r
}

; run: @by_value() -> 96
; x86-64 @by_value: no "mm"
; x86-64/v3 @by_value: no "mm"
define i64 @by_value() noimplicitfloat {
  %r = call i64 @ends(ptr byval([4 x i64]) @source, ptr byval([24 x i64]) @source)
  ret i64 %r
}

; x86-64 @bulk: no "xmm"
; x86-64/v3 @bulk: no "xmm", no "ymm"
define i1 @bulk(ptr noalias %to, ptr noalias %from, ptr noalias %zeros) noimplicitfloat {
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 32, i1 false)
  call void @llvm.memset.p0.i64(ptr %zeros, i8 0, i64 64, i1 false)
  %order = call i32 @memcmp(ptr %from, ptr @source, i64 32)
  %r = icmp eq i32 %order, 0
  ret i1 %r
}

; x86-64 @neighbours: no "xmm"
; x86-64/v3 @neighbours: no "xmm", no "ymm"
define void @neighbours(ptr noalias %to, ptr noalias %from, ptr noalias %zeros) noimplicitfloat {
  %pair = load i128, ptr %from
  store i128 %pair, ptr %to
  store i256 0, ptr %zeros
  ret void
}

; x86-64 @many_results: no "xmm"
define [4 x i64] @many_results() noimplicitfloat {
  ret [4 x i64] zeroinitializer
}

; The caller says in `al` whether it has passed floats. If it has, they are asked for.
; x86-64 @variadic: "testb %al, %al" before "xmm"
define i64 @variadic(ptr %list, ...) noimplicitfloat noinline {
  call void @llvm.va_start.p0(ptr %list)
  %field = getelementptr i8, ptr %list, i64 16
  %area = load ptr, ptr %field
  %first = getelementptr i8, ptr %area, i64 48
  %r = load i64, ptr %first
  ret i64 %r
}

; x86-64 @thunk: no "xmm"
define i64 @thunk(ptr %list, ...) noimplicitfloat {
  %r = musttail call i64 (ptr, ...) @variadic(ptr %list, ...)
  ret i64 %r
}

; run: @passes_a_float() -> 0x4000000000000000
define i64 @passes_a_float() {
  %list = alloca [24 x i8], align 8
  %r = call i64 (ptr, ...) @thunk(ptr %list, double 2.0)
  ret i64 %r
}

define i64 @difference(i64, i64, i64, i64, i64, i64, i64 %g, i64 %h) noinline {
  %r = sub i64 %g, %h
  ret i64 %r
}

; run: @jumps_with_stack_arguments(0, 0, 0, 0, 0, 0, 3, 10) -> 7
; x86-64 @jumps_with_stack_arguments: no "xmm", no "call"
define i64 @jumps_with_stack_arguments(i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f, i64 %g, i64 %h) noimplicitfloat {
  %r = musttail call i64 @difference(i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f, i64 %h, i64 %g)
  ret i64 %r
}

define internal void @with_vectors(ptr %p) {
  store <4 x i32> <i32 1, i32 2, i32 3, i32 4>, ptr %p
  ret void
}

; x86-64 @keeps_them_out: has "with_vectors", no "xmm"
define void @keeps_them_out(ptr %p) noimplicitfloat {
  call void @with_vectors(ptr %p)
  ret void
}

define internal void @without_vectors(ptr %p) noimplicitfloat alwaysinline {
  call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 32, i1 false)
  ret void
}

; x86-64 @takes_the_rule_on: no "without_vectors", no "xmm"
define void @takes_the_rule_on(ptr %p) {
  call void @without_vectors(ptr %p)
  ret void
}

declare i32 @memcmp(ptr, ptr, i64)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
declare void @llvm.va_start.p0(ptr)
