; The intrinsics that loop vectorizers write.
; targets: x86-64/x86-64 x86-64/v3

; run: @active(5, 7) -> 3
; run: @active(9, 7) -> 0
; run: @active(-3, -1) -> 3
define i4 @active(i32 %first, i32 %end) {
  %mask = call <4 x i1> @llvm.get.active.lane.mask.v4i1.i32(i32 %first, i32 %end)
  %r = bitcast <4 x i1> %mask to i4
  ret i4 %r
}

; run: @last_positive(<5, -1, 7, 0>) -> 7
; run: @last_positive(<0, -1, -7, 0>) -> 99
define i32 @last_positive(<4 x i32> %v) {
  %mask = icmp sgt <4 x i32> %v, zeroinitializer
  %r = call i32 @llvm.experimental.vector.extract.last.active.v4i32(<4 x i32> %v, <4 x i1> %mask, i32 99)
  ret i32 %r
}

; run: @pairs(<1, 10, 2, 20, 3, 30, 4, 40>) -> <3, 4, 10, 20>
define <4 x i32> @pairs(<8 x i32> %v) {
  %both = call { <4 x i32>, <4 x i32> } @llvm.vector.deinterleave2.v8i32(<8 x i32> %v)
  %even = extractvalue { <4 x i32>, <4 x i32> } %both, 0
  %odd = extractvalue { <4 x i32>, <4 x i32> } %both, 1
  %r = call <4 x i32> @llvm.vector.splice.right.v4i32(<4 x i32> %even, <4 x i32> %odd, i32 2)
  ret <4 x i32> %r
}

; run: @spliced(<1, 2, 3, 4>, <5, 6, 7, 8>) -> <4, 5, 6, 7>
define <4 x i32> @spliced(<4 x i32> %a, <4 x i32> %b) {
  %r = call <4 x i32> @llvm.vector.splice.right.v4i32(<4 x i32> %a, <4 x i32> %b, i32 1)
  ret <4 x i32> %r
}

; run: @partial_sums(<100, 200>) -> <106, 209>
define <2 x i32> @partial_sums(<2 x i32> %sums) {
  %steps = call <6 x i32> @llvm.stepvector.v6i32()
  %r = call <2 x i32> @llvm.vector.partial.reduce.add.v2i32.v6i32(<2 x i32> %sums, <6 x i32> %steps)
  ret <2 x i32> %r
}

declare <4 x i1> @llvm.get.active.lane.mask.v4i1.i32(i32, i32)
declare i32 @llvm.experimental.vector.extract.last.active.v4i32(<4 x i32>, <4 x i1>, i32)
declare { <4 x i32>, <4 x i32> } @llvm.vector.deinterleave2.v8i32(<8 x i32>)
declare <4 x i32> @llvm.vector.splice.right.v4i32(<4 x i32>, <4 x i32>, i32)
declare <6 x i32> @llvm.stepvector.v6i32()
declare <2 x i32> @llvm.vector.partial.reduce.add.v2i32.v6i32(<2 x i32>, <6 x i32>)
