; A spilled x87 constant takes ten bytes, so it must not get the slot that a double has left.
; targets: x86-64
; run: @f() -> 0x3ff0000000000000

@double = global double 1.0
@long = global x86_fp80 0xK3FFF8000000000000000

define void @clobber() noinline {
  store volatile double 1.0, ptr @double
  ret void
}

define i64 @f() {
  %early = load volatile double, ptr @double
  %late = load volatile double, ptr @double
  call void @clobber()
  store volatile double %early, ptr @double
  store volatile double %early, ptr @double
  br label %many
many:
  %x0 = phi x86_fp80 [ 0xK40008000000000000000, %0 ]
  %x1 = phi x86_fp80 [ 0xK40018000000000000000, %0 ]
  %x2 = phi x86_fp80 [ 0xK40028000000000000000, %0 ]
  %x3 = phi x86_fp80 [ 0xK40038000000000000000, %0 ]
  %x4 = phi x86_fp80 [ 0xK40048000000000000000, %0 ]
  %x5 = phi x86_fp80 [ 0xK40058000000000000000, %0 ]
  %x6 = phi x86_fp80 [ 0xK40068000000000000000, %0 ]
  %x7 = phi x86_fp80 [ 0xK40078000000000000000, %0 ]
  %x8 = phi x86_fp80 [ 0xK40088000000000000000, %0 ]
  store volatile x86_fp80 %x0, ptr @long
  store volatile x86_fp80 %x1, ptr @long
  store volatile x86_fp80 %x2, ptr @long
  store volatile x86_fp80 %x3, ptr @long
  store volatile x86_fp80 %x4, ptr @long
  store volatile x86_fp80 %x5, ptr @long
  store volatile x86_fp80 %x6, ptr @long
  store volatile x86_fp80 %x7, ptr @long
  store volatile x86_fp80 %x8, ptr @long
  %bits = bitcast double %late to i64
  ret i64 %bits
}
