; Values that take several registers, or a mask's, keep their meaning across calls and round loops.
; targets: interp x86-64 x86-64/v3
; run: @seen(<1, 2, 3, 4, 5, 6, 7, 8>, 3) -> 0x07
; run: @through_call(5) -> 4
; run: @turned(<1, 2, 3>) -> <2, 3, 1>
; x86-64 after legalize: has "@turned(i8 ..., i8 ..., i8"
define i8 @seen(<8 x i32> %x, i32 %rounds) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 1, %entry ], [ %next, %loop ]
  %before = phi <8 x i1> [ zeroinitializer, %entry ], [ %after, %loop ]
  %first = insertelement <8 x i32> poison, i32 %i, i64 0
  %all = shufflevector <8 x i32> %first, <8 x i32> poison, <8 x i32> zeroinitializer
  %equal = icmp eq <8 x i32> %x, %all
  %after = call <8 x i1> @either(<8 x i1> %before, <8 x i1> %equal)
  %next = add i32 %i, 1
  %again = icmp ule i32 %next, %rounds
  br i1 %again, label %loop, label %done
done:
  %bits = bitcast <8 x i1> %after to i8
  ret i8 %bits
}

define <8 x i1> @either(<8 x i1> %a, <8 x i1> %b) noinline {
  %any = or <8 x i1> %a, %b
  ret <8 x i1> %any
}

define i96 @less_one(i24 signext %step, i96 %x) noinline {
  %wide = sext i24 %step to i96
  %sum = add i96 %x, %wide
  ret i96 %sum
}

define i32 @through_call(i32 %high) {
  %wide = zext i32 %high to i96
  %x = shl i96 %wide, 64
  %less = call i96 @less_one(i24 signext -1, i96 %x)
  %top = lshr i96 %less, 64
  %result = trunc i96 %top to i32
  ret i32 %result
}

define <3 x i8> @turned(<3 x i8> %x) noinline {
  %y = shufflevector <3 x i8> %x, <3 x i8> poison, <3 x i32> <i32 1, i32 2, i32 0>
  ret <3 x i8> %y
}
