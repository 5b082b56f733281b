; targets: x86-64/x86-64 x86-64/v3

; The same division of constants gives another quotient in each mode: 0 rounds to zero, 2 up and 3 down.
; run: @spread(2, 3) -> 1
; run: @spread(0, 2) -> -1
; run: @spread(0, 3) -> 0
define i64 @spread(i32 %first, i32 %second) strictfp {
  call void @llvm.set.rounding(i32 %first)
  %a = call double @llvm.experimental.constrained.fdiv.f64(double 1.0, double 3.0, metadata !"round.dynamic", metadata !"fpexcept.strict")
  call void @llvm.set.rounding(i32 %second)
  %b = call double @llvm.experimental.constrained.fdiv.f64(double 1.0, double 3.0, metadata !"round.dynamic", metadata !"fpexcept.strict")
  call void @llvm.set.rounding(i32 1)
  %x = bitcast double %a to i64
  %y = bitcast double %b to i64
  %r = sub i64 %x, %y
  ret i64 %r
}

; run: @mode(0) -> 0
; run: @mode(2) -> 2
; run: @mode(3) -> 3
; run: @mode(1) -> 1
define i32 @mode(i32 %wanted) {
  call void @llvm.set.rounding(i32 %wanted)
  %r = call i32 @llvm.get.rounding()
  ret i32 %r
}

; run: @is_less(2.5, 3.0) -> 1
; run: @is_less(3.5, 3.0) -> 0
define i1 @is_less(double %x, double %y) strictfp {
  %n = call i64 @llvm.experimental.constrained.lrint.i64.f64(double %x, metadata !"round.dynamic", metadata !"fpexcept.strict")
  %whole = call double @llvm.experimental.constrained.sitofp.f64.i64(i64 %n, metadata !"round.dynamic", metadata !"fpexcept.strict")
  %r = call i1 @llvm.experimental.constrained.fcmp.f64(double %whole, double %y, metadata !"olt", metadata !"fpexcept.strict")
  ret i1 %r
}

; The saved context has the SSE control word at 24, and bit 1 of the flags is always set.
; run: @saved() -> 0x1f82
define i32 @saved() {
  %area = alloca [512 x i8], align 16
  call void @llvm.x86.fxsave(ptr %area)
  %place = getelementptr i8, ptr %area, i64 24
  %control = load i32, ptr %place
  %masks = and i32 %control, 8064
  %flags = call i64 @llvm.x86.flags.read.u64()
  %low = trunc i64 %flags to i32
  %fixed = and i32 %low, 2
  %r = or i32 %masks, %fixed
  ret i32 %r
}

; run: @stack_pointer() -> 1
define i1 @stack_pointer() {
  %named = call i64 @llvm.read_register.i64(metadata !0)
  %saved = call ptr @llvm.stacksave()
  %bits = ptrtoint ptr %saved to i64
  %r = icmp eq i64 %named, %bits
  ret i1 %r
}

declare void @llvm.set.rounding(i32)
declare i32 @llvm.get.rounding()
declare double @llvm.experimental.constrained.fdiv.f64(double, double, metadata, metadata)
declare i64 @llvm.experimental.constrained.lrint.i64.f64(double, metadata, metadata)
declare double @llvm.experimental.constrained.sitofp.f64.i64(i64, metadata, metadata)
declare i1 @llvm.experimental.constrained.fcmp.f64(double, double, metadata, metadata)
declare void @llvm.x86.fxsave(ptr)
declare i64 @llvm.x86.flags.read.u64()
declare i64 @llvm.read_register.i64(metadata)
declare ptr @llvm.stacksave()

!0 = !{!"rsp"}
