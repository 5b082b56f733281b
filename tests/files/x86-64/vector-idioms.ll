; What takes one or two instructions is not done the long way. `tests/idioms.rs` runs these shapes at random types.
; targets: interp x86-64 x86-64/v3

; x86-64 @larger: one "pmaxub", no "pcmp"
define <16 x i8> @larger(<16 x i8> %a, <16 x i8> %b) {
  %less = icmp ule <16 x i8> %a, %b
  %r = select <16 x i1> %less, <16 x i8> %b, <16 x i8> %a
  ret <16 x i8> %r
}

; x86-64 @offsets: one "paddd", no "psubd"
; run: @offsets(<0, 1, 2, 3>) -> <9, 19, 29, 39>
define <4 x i32> @offsets(<4 x i32> %a) {
  %up = add <4 x i32> %a, <i32 10, i32 20, i32 30, i32 40>
  %r = sub <4 x i32> %up, <i32 1, i32 2, i32 3, i32 4>
  ret <4 x i32> %r
}

; x86-64 @blend: one "pavgw", no "punpck"
define <8 x i16> @blend(<8 x i16> %a, <8 x i16> %b) {
  %x = zext <8 x i16> %a to <8 x i64>
  %y = zext <8 x i16> %b to <8 x i64>
  %sum = add <8 x i64> %x, %y
  %up = add <8 x i64> %sum, splat (i64 1)
  %half = lshr <8 x i64> %up, splat (i64 1)
  %r = trunc <8 x i64> %half to <8 x i16>
  ret <8 x i16> %r
}

; x86-64/v3 @unchanged: one "vptest", no "movzb", no "vpcmpeq"
; run: @unchanged(<1, 2, 3, 4>, <1, 2, 3, 4>, 7, 8) -> 7
; run: @unchanged(<1, 2, 3, 4>, <1, 2, 3, 5>, 7, 8) -> 8
define i32 @unchanged(<4 x i32> %a, <4 x i32> %b, i32 %yes, i32 %no) {
  %same = icmp eq <4 x i32> %a, %b
  %upper = shufflevector <4 x i1> %same, <4 x i1> poison, <4 x i32> <i32 2, i32 3, i32 poison, i32 poison>
  %two = and <4 x i1> %same, %upper
  %second = shufflevector <4 x i1> %two, <4 x i1> poison, <4 x i32> <i32 1, i32 poison, i32 poison, i32 poison>
  %one = and <4 x i1> %two, %second
  %all = extractelement <4 x i1> %one, i64 0
  %r = select i1 %all, i32 %yes, i32 %no
  ret i32 %r
}

; x86-64/v3 @shifts: one "vpsllvd", no "vpand"
; run: @shifts(<1, 1, 3, -1>, <0, 31, 2, 8>) -> <1, -2147483648, 12, -256>
define <4 x i32> @shifts(<4 x i32> %a, <4 x i32> %counts) {
  %r = shl <4 x i32> %a, %counts
  ret <4 x i32> %r
}

; x86-64/v3 @multiples: one "vpmulld", no "div", no "pextr"
; run: @multiples(<9, 11, 14, -1>) -> <-1, 0, -1, -1>
define <4 x i32> @multiples(<4 x i32> %a) {
  %left = urem <4 x i32> %a, <i32 3, i32 5, i32 7, i32 15>
  %none = icmp eq <4 x i32> %left, zeroinitializer
  %r = sext <4 x i1> %none to <4 x i32>
  ret <4 x i32> %r
}

; Only the sum of the accumulator's lanes matters, unless something else reads them.
; x86-64 @weighted: has "pmaddwd", no "pmulhw"
; x86-64 @weighted_lanes: no "pmaddwd"
; run: @weighted(<1, 2, 3, 4, -5, 6, 7, 8>, <2, 2, 2, 2, 2, 2, 2, -32768>, 3) -> -786324
; run: @weighted_lanes(<1, 2, 3, 4, -5, 6, 7, 8>, <2, 2, 2, 2, 2, 2, 2, -32768>, 3) -> -786336
define i32 @weighted(<8 x i16> %a, <8 x i16> %b, i32 %rounds) {
entry:
  br label %loop
loop:
  %sums = phi <8 x i32> [ zeroinitializer, %entry ], [ %more, %loop ]
  %left = phi i32 [ %rounds, %entry ], [ %fewer, %loop ]
  %x = sext <8 x i16> %a to <8 x i32>
  %y = sext <8 x i16> %b to <8 x i32>
  %products = mul <8 x i32> %x, %y
  %more = add <8 x i32> %sums, %products
  %fewer = sub i32 %left, 1
  %again = icmp ne i32 %fewer, 0
  br i1 %again, label %loop, label %done
done:
  %r = call i32 @llvm.vector.reduce.add.v8i32(<8 x i32> %more)
  ret i32 %r
}

define i32 @weighted_lanes(<8 x i16> %a, <8 x i16> %b, i32 %rounds) {
entry:
  br label %loop
loop:
  %sums = phi <8 x i32> [ zeroinitializer, %entry ], [ %more, %loop ]
  %left = phi i32 [ %rounds, %entry ], [ %fewer, %loop ]
  %x = sext <8 x i16> %a to <8 x i32>
  %y = sext <8 x i16> %b to <8 x i32>
  %products = mul <8 x i32> %x, %y
  %more = add <8 x i32> %sums, %products
  %fewer = sub i32 %left, 1
  %again = icmp ne i32 %fewer, 0
  br i1 %again, label %loop, label %done
done:
  %total = call i32 @llvm.vector.reduce.add.v8i32(<8 x i32> %more)
  %second = extractelement <8 x i32> %more, i64 1
  %r = sub i32 %total, %second
  ret i32 %r
}

; x86-64/v3 @alternating: one "vaddsubps", no "vsubps"
; run: @alternating(<1.0, 2.0, 3.0, 4.0>, <0.5, 0.5, 0.5, 0.5>) -> <0.5, 2.5, 2.5, 4.5>
define <4 x float> @alternating(<4 x float> %a, <4 x float> %b) {
  %less = fsub <4 x float> %a, %b
  %more = fadd <4 x float> %b, %a
  %r = shufflevector <4 x float> %more, <4 x float> %less, <4 x i32> <i32 4, i32 1, i32 6, i32 3>
  ret <4 x float> %r
}
