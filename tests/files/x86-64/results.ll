; Where results go once the usual registers run out. Each `@read_*` calls its function with the type that says where
; llc 22 puts them, and each `@get_*` calls a function that returns them in that way.
; targets: x86-64 x86-64/v3

define { double, float, double, float } @four_floats() noinline {
  ret { double, float, double, float } { double 1.0, float 2.0, double 30.0, float 400.0 }
}

; run: @read_x87() -> 370
define i64 @read_x87() {
  %all = call { double, float, x86_fp80, x86_fp80 } @four_floats()
  %third = extractvalue { double, float, x86_fp80, x86_fp80 } %all, 2
  %fourth = extractvalue { double, float, x86_fp80, x86_fp80 } %all, 3
  %difference = fsub x86_fp80 %fourth, %third
  %r = fptosi x86_fp80 %difference to i64
  ret i64 %r
}

define fastcc { <4 x i32>, float, float, x86_fp80 } @fast_four() noinline {
  %five = sitofp i32 5 to x86_fp80
  %r = insertvalue { <4 x i32>, float, float, x86_fp80 } { <4 x i32> zeroinitializer, float 2.0, float 8.0, x86_fp80 poison }, x86_fp80 %five, 3
  ret { <4 x i32>, float, float, x86_fp80 } %r
}

; `fastcc` has a third XMM register for scalars. Nine calls would overflow the x87's stack if one left anything there.
; run: @get_x87(9) -> 3.0
define double @get_x87(i32 %times) {
entry:
  br label %loop
loop:
  %left = phi i32 [ %times, %entry ], [ %next, %loop ]
  %unused = call fastcc { <4 x i32>, float, float, double } @fast_four()
  %next = sub i32 %left, 1
  %again = icmp ne i32 %next, 0
  br i1 %again, label %loop, label %last
last:
  %all = call fastcc { <4 x i32>, float, float, double } @fast_four()
  %third = extractvalue { <4 x i32>, float, float, double } %all, 2
  %fourth = extractvalue { <4 x i32>, float, float, double } %all, 3
  %wide = fpext float %third to double
  %r = fsub double %wide, %fourth
  ret double %r
}

; x86-64 @jumps_to_x87: has "jmp four_floats", no "fld", no "fstp"
; run: @jumps_to_x87() -> {1.0, 2.0, 30.0, 400.0}
define { double, float, double, float } @jumps_to_x87() {
  %r = musttail call { double, float, double, float } @four_floats()
  ret { double, float, double, float } %r
}

define { float, float, half } @third_half() noinline {
  ret { float, float, half } { float 1.0, float 2.0, half 0xH0506 }
}

; A `half` can have the third XMM register in any convention.
; run: @read_third_half() -> 0x0506
define i16 @read_third_half() {
  %all = call { float, float, <8 x i16> } @third_half()
  %third = extractvalue { float, float, <8 x i16> } %all, 2
  %r = extractelement <8 x i16> %third, i32 0
  ret i16 %r
}

; The x87 takes no `half`, so a fourth one sends all to memory.
define [4 x half] @four_halves() noinline {
  ret [4 x half] [half 0xH0102, half 0xH0304, half 0xH0506, half 0xH0708]
}

; run: @read_halves() -> 0x0708050603040102
define i64 @read_halves() {
  %area = alloca i64, align 16
  store i64 0, ptr %area
  call void @four_halves(ptr sret(i64) %area)
  %r = load i64, ptr %area
  ret i64 %r
}

; In memory, results lie as in their aggregate: here at 0, 2, 4, 6 and 7.
%nested = type { i8, { i16, i8 }, <{ i8, i16 }> }

define %nested @nested(i8 %first) noinline {
  %r = insertvalue %nested { i8 0, { i16, i8 } { i16 2, i8 3 }, <{ i8, i16 }> <{ i8 4, i16 5 }> }, i8 %first, 0
  ret %nested %r
}

; x86-64 @jumps_to_nested: has "jmp nested", no "call"
; x86-64 after simplify @jumps_to_nested: has `"chainsel-offsets"="0, 2, 4, 6, 7"`
define %nested @jumps_to_nested(i8 %first) noinline {
  %r = musttail call %nested @nested(i8 %first)
  ret %nested %r
}

; run: @read_nested() -> 0x0504000300020001
define i64 @read_nested() {
  %area = alloca [2 x i64], align 16
  store i64 0, ptr %area
  call void @jumps_to_nested(ptr sret(i64) %area, i8 1)
  %r = load i64, ptr %area
  ret i64 %r
}

define void @fills(ptr sret(i64) %area) noinline {
  store <16 x i8> <i8 0, i8 1, i8 2, i8 3, i8 4, i8 5, i8 6, i8 7, i8 8, i8 9, i8 10, i8 11, i8 12, i8 13, i8 14, i8 15>, ptr %area, align 1
  ret void
}

; run: @get_nested() -> 0x0807
define i16 @get_nested() {
  %all = call %nested @fills()
  %r = extractvalue %nested %all, 2, 1
  ret i16 %r
}

; The same, as printed IR says it.
; run: @get_stated() -> 9
define i8 @get_stated() {
  %all = call "chainsel-offsets"="0, 1, 2, 9" [4 x i8] @fills()
  %r = extractvalue [4 x i8] %all, 3
  ret i8 %r
}

; An odd integer takes whole bytes, and the rest of the last one is zeros. The member after it is at 48.
define weak { i257, i8 } @odd(i64 %x) noinline {
  %wide = sext i64 %x to i257
  %r = insertvalue { i257, i8 } { i257 0, i8 7 }, i257 %wide, 0
  ret { i257, i8 } %r
}

; run: @read_odd(-1) -> {0x5501, 7}
define { i16, i8 } @read_odd(i64 %x) {
  %area = alloca [64 x i8], align 16
  %top = getelementptr i8, ptr %area, i64 32
  %after = getelementptr i8, ptr %area, i64 48
  store i16 21845, ptr %top
  call void @odd(ptr sret(i64) %area, i64 %x)
  %bytes = load i16, ptr %top
  %member = load i8, ptr %after
  %pair = insertvalue { i16, i8 } poison, i16 %bytes, 0
  %r = insertvalue { i16, i8 } %pair, i8 %member, 1
  ret { i16, i8 } %r
}

; The area for the results is in this frame, so the frame must outlive the call.
; x86-64 @drops_results: has "callq odd", no "jmp"
define void @drops_results() {
  %unused = tail call { i257, i8 } @odd(i64 0)
  ret void
}
