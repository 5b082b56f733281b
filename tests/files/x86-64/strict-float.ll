; Where a constrained operation runs, and how often. `tests/strict` checks what each one gives and raises.
; targets: x86-64 x86-64/v3

; Clears the flags of the SSE control word, and gives them: 1 is invalid, 4 division by zero and 32 inexact.
define internal i32 @take_flags() alwaysinline strictfp {
  %word = alloca i32
  call void @llvm.x86.sse.stmxcsr(ptr %word)
  %old = load i32, ptr %word
  %new = and i32 %old, -64
  store i32 %new, ptr %word
  call void @llvm.x86.sse.ldmxcsr(ptr %word)
  %flags = and i32 %old, 61
  ret i32 %flags
}

; Neither constant operands nor an unused result make an operation go away.
; run: @unused() -> 37
define i32 @unused() strictfp {
  call i32 @take_flags()
  call double @llvm.experimental.constrained.fdiv.f64(double 1.0, double 0.0, metadata !"round.dynamic", metadata !"fpexcept.strict")
  call i1 @llvm.experimental.constrained.fcmps.f64(double 1.0, double 0x7FF8000000000000, metadata !"olt", metadata !"fpexcept.strict")
  call i32 @llvm.experimental.constrained.fptosi.i32.f64(double 1.5, metadata !"fpexcept.strict")
  %flags = call i32 @take_flags()
  ret i32 %flags
}

; The second of two equal comparisons raises its flag again, and the branch on the first does not.
; run: @repeated(nan) -> 1
; run: @branches_later(nan) -> 0
define i32 @repeated(double %x) strictfp {
  call i1 @llvm.experimental.constrained.fcmps.f64(double %x, double %x, metadata !"olt", metadata !"fpexcept.strict")
  call i32 @take_flags()
  call i1 @llvm.experimental.constrained.fcmps.f64(double %x, double %x, metadata !"olt", metadata !"fpexcept.strict")
  %flags = call i32 @take_flags()
  ret i32 %flags
}

define i32 @branches_later(double %x) strictfp {
  %less = call i1 @llvm.experimental.constrained.fcmps.f64(double %x, double 1.0, metadata !"olt", metadata !"fpexcept.strict")
  call i32 @take_flags()
  br i1 %less, label %yes, label %no
yes:
  ret i32 -1
no:
  %flags = call i32 @take_flags()
  ret i32 %flags
}

; A quiet comparison and a choice between its operands are no `minsd`, which signals.
; run: @least(nan, 1.0) -> 0
@chosen = global double 0.0
define i32 @least(double %x, double %y) strictfp {
  call i32 @take_flags()
  %less = call i1 @llvm.experimental.constrained.fcmp.f64(double %x, double %y, metadata !"olt", metadata !"fpexcept.strict")
  %least = select i1 %less, double %x, double %y
  store double %least, ptr @chosen
  %flags = call i32 @take_flags()
  ret i32 %flags
}

; A division that no trip reaches is not hoisted, though its operands never change.
; run: @guarded(0.0, 3, 5) -> 0
; run: @guarded(0.0, 3, 2) -> 4
define i32 @guarded(double %x, i32 %trips, i32 %wanted) strictfp {
entry:
  %counter = alloca i32
  store i32 0, ptr %counter
  call i32 @take_flags()
  br label %loop
loop:
  %trip = load i32, ptr %counter
  %is_wanted = icmp eq i32 %trip, %wanted
  br i1 %is_wanted, label %divide, label %next
divide:
  %quotient = call double @llvm.experimental.constrained.fdiv.f64(double 1.0, double %x, metadata !"round.dynamic", metadata !"fpexcept.strict")
  store double %quotient, ptr @chosen
  br label %next
next:
  %after = add i32 %trip, 1
  store i32 %after, ptr %counter
  %again = icmp ult i32 %after, %trips
  br i1 %again, label %loop, label %done
done:
  %flags = call i32 @take_flags()
  ret i32 %flags
}

; What only moves bits raises nothing, not even for a signalling NaN.
; run: @moves_bits(0x7ff0000000000001) -> 0
@class = global i1 false
define i32 @moves_bits(i64 %bits) strictfp {
  call i32 @take_flags()
  %x = bitcast i64 %bits to double
  %negated = fneg double %x
  %magnitude = call double @llvm.fabs.f64(double %negated)
  %signed = call double @llvm.copysign.f64(double %magnitude, double %negated)
  %is_nan = call i1 @llvm.is.fpclass.f64(double %signed, i32 3)
  store volatile i1 %is_nan, ptr @class
  %flags = call i32 @take_flags()
  ret i32 %flags
}

; An operation that has no constrained form is as careful: finding the least lane rounds nothing.
; run: @ordinary(<1.0, 0x4630000000000000, 2.0>) -> 0
define i32 @ordinary(<3 x float> %lanes) strictfp {
  call i32 @take_flags()
  %least = call float @llvm.vector.reduce.fminimum.v3f32(<3 x float> %lanes)
  store volatile float %least, ptr @chosen
  %flags = call i32 @take_flags()
  ret i32 %flags
}

; x86-64 @in_registers: one "divsd", one "comisd", no "ucomisd", no "rsp"
define i1 @in_registers(double %x, double %y) strictfp {
  %quotient = call double @llvm.experimental.constrained.fdiv.f64(double %x, double %y, metadata !"round.dynamic", metadata !"fpexcept.strict")
  %less = call i1 @llvm.experimental.constrained.fcmps.f64(double %quotient, double %y, metadata !"olt", metadata !"fpexcept.strict")
  ret i1 %less
}

declare void @llvm.x86.sse.stmxcsr(ptr)
declare void @llvm.x86.sse.ldmxcsr(ptr)
declare double @llvm.experimental.constrained.fdiv.f64(double, double, metadata, metadata)
declare i1 @llvm.experimental.constrained.fcmp.f64(double, double, metadata, metadata)
declare i1 @llvm.experimental.constrained.fcmps.f64(double, double, metadata, metadata)
declare i32 @llvm.experimental.constrained.fptosi.i32.f64(double, metadata)
declare double @llvm.fabs.f64(double)
declare double @llvm.copysign.f64(double, double)
declare i1 @llvm.is.fpclass.f64(double, i32)
declare float @llvm.vector.reduce.fminimum.v3f32(<3 x float>)
