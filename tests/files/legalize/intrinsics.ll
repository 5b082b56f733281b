; Intrinsics that the interpreter does not have, with results worked out from their definitions.
; targets: x86-64/v3
; run: @classes(0.0) -> 0
; run: @classes(-0.0) -> 1
; run: @classes(1.0e-310) -> 1
; run: @classes(-1.0e-310) -> 0
; run: @classes(2.0) -> 0
; run: @classes(nan) -> 1
; run: @exponent(48.0) -> 6
; run: @powers(<2.0, 3.0>, 3) -> <8.0, 27.0>
; run: @in_order(<1.0e30, 1.0, -1.0e30, 1.0>) -> 1.0
; run: @gathered(<3, 1000000, 0, 1>) -> <40, -1, 10, 20>
; run: @expanded(<0, 1, 0, 1>) -> <0, 10, 0, 20>
; run: @first_set(<0, 0, 5, 1>) -> 2
; run: @products(<1, 2, 3, 4, 5, 6, -7, 8>) -> <5, 25, 61, 113>
; run: @shifted(<1, -1, 4, 8>, 2) -> <0, -1, 1, 2>
; run: @shifted(<1, -1, 4, 8>, 40) -> <0, -1, 0, 0>
; run: @disjoint(<1, 2>, <2, 1>) -> 1
; run: @disjoint(<1, 2>, <2, 2>) -> 0
; run: @extracted(0xabcd, 0x0ff0) -> 0xbc
; run: @carried(1, -1, 0) -> {1, 0}
@table = constant [4 x i32] [i32 10, i32 20, i32 30, i32 40]

; NaNs, the negative zero and positive subnormals.
define i1 @classes(double %x) {
  %in = call i1 @llvm.is.fpclass.f64(double %x, i32 163)
  ret i1 %in
}

define i32 @exponent(double %x) {
  %both = call {double, i32} @llvm.frexp.f64.i32(double %x)
  %e = extractvalue {double, i32} %both, 1
  ret i32 %e
}

define <2 x float> @powers(<2 x float> %x, i32 %n) {
  %p = call <2 x float> @llvm.ldexp.v2f32.v2i32(<2 x float> %x, <2 x i32> zeroinitializer)
  %f = sitofp i32 %n to float
  %one = insertelement <2 x float> poison, float %f, i64 0
  %two = insertelement <2 x float> %one, float %f, i64 1
  %r = call <2 x float> @llvm.pow.v2f32(<2 x float> %p, <2 x float> %two)
  ret <2 x float> %r
}

define double @in_order(<4 x double> %x) {
  %sum = call double @llvm.vector.reduce.fadd.v4f64(double 0.0, <4 x double> %x)
  ret double %sum
}

define <4 x i32> @gathered(<4 x i32> %at) {
  %on = icmp ult <4 x i32> %at, <i32 4, i32 4, i32 4, i32 4>
  %p = getelementptr i32, ptr @table, <4 x i32> %at
  %v = call <4 x i32> @llvm.masked.gather.v4i32.v4p0(<4 x ptr> %p, i32 4, <4 x i1> %on, <4 x i32> splat (i32 -1))
  ret <4 x i32> %v
}

define <4 x i32> @expanded(<4 x i32> %flags) {
  %on = trunc <4 x i32> %flags to <4 x i1>
  %v = call <4 x i32> @llvm.masked.expandload.v4i32(ptr @table, <4 x i1> %on, <4 x i32> zeroinitializer)
  ret <4 x i32> %v
}

define i64 @first_set(<4 x i32> %x) {
  %on = icmp ne <4 x i32> %x, zeroinitializer
  %at = call i64 @llvm.experimental.cttz.elts.i64.v4i1(<4 x i1> %on, i1 false)
  ret i64 %at
}

define <4 x i32> @products(<8 x i16> %x) {
  %v = call <4 x i32> @llvm.x86.sse2.pmadd.wd(<8 x i16> %x, <8 x i16> %x)
  ret <4 x i32> %v
}

define <4 x i32> @shifted(<4 x i32> %x, i32 %by) {
  %v = call <4 x i32> @llvm.x86.sse2.psrai.d(<4 x i32> %x, i32 %by)
  ret <4 x i32> %v
}

define i32 @disjoint(<2 x i64> %a, <2 x i64> %b) {
  %z = call i32 @llvm.x86.sse41.ptestz(<2 x i64> %a, <2 x i64> %b)
  ret i32 %z
}

define i32 @extracted(i32 %x, i32 %mask) {
  %bits = call i32 @llvm.x86.bmi.pext.32(i32 %x, i32 %mask)
  ret i32 %bits
}

define {i8, i64} @carried(i8 %carry, i64 %a, i64 %b) {
  %sum = call {i8, i64} @llvm.x86.addcarry.64(i8 %carry, i64 %a, i64 %b)
  ret {i8, i64} %sum
}

declare i1 @llvm.is.fpclass.f64(double, i32)
declare {double, i32} @llvm.frexp.f64.i32(double)
declare <2 x float> @llvm.ldexp.v2f32.v2i32(<2 x float>, <2 x i32>)
declare <2 x float> @llvm.pow.v2f32(<2 x float>, <2 x float>)
declare double @llvm.vector.reduce.fadd.v4f64(double, <4 x double>)
declare <4 x i32> @llvm.masked.gather.v4i32.v4p0(<4 x ptr>, i32, <4 x i1>, <4 x i32>)
declare <4 x i32> @llvm.masked.expandload.v4i32(ptr, <4 x i1>, <4 x i32>)
declare i64 @llvm.experimental.cttz.elts.i64.v4i1(<4 x i1>, i1)
declare <4 x i32> @llvm.x86.sse2.pmadd.wd(<8 x i16>, <8 x i16>)
declare <4 x i32> @llvm.x86.sse2.psrai.d(<4 x i32>, i32)
declare i32 @llvm.x86.sse41.ptestz(<2 x i64>, <2 x i64>)
declare i32 @llvm.x86.bmi.pext.32(i32, i32)
declare {i8, i64} @llvm.x86.addcarry.64(i8, i64, i64)
