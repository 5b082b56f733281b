; Vector operations that one instruction does are not taken apart, and those that none does are counted.
; x86-64 @slide: one "psubusw", no "punpck"
; x86-64 @matches: one "pcmpeqb", one "pmovmskb", no "pextr"
; x86-64 @signs: one "pmovmskb", no "pcmpgtb"
; x86-64 @sevenths: no "div"
; x86-64 @quotients: 3 "div", fires scalarize
; x86-64 @tenth: no "__udivti3"
; x86-64/v3 @masked: one "vmaskmovps"
; x86-64 @masked: no "maskmov", 4 "test"
; run: @matches(<1, 2, 3, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2>, 2) -> 0x800a
; run: @sevenths(<-15, 6, 7, 2147483647>) -> <-2, 0, 1, 306783378>
; run: @quotients(<9, 8, 7>, <3, 4, 7>) -> <3, 2, 1>
; run: @slide(<0, 5, 6, 65535, 1, 1, 1, 1>, 5) -> <0, 0, 1, 65530, 0, 0, 0, 0>
; run: @slide(<0, 5, 6, 65535, 1, 1, 1, 1>, 65536) -> <0, 0, 0, 0, 0, 0, 0, 0>
define <8 x i16> @slide(<8 x i16> %heads, i32 %by) {
  %first = insertelement <8 x i32> poison, i32 %by, i64 0
  %all = shufflevector <8 x i32> %first, <8 x i32> poison, <8 x i32> zeroinitializer
  %wide = zext <8 x i16> %heads to <8 x i32>
  %less = call <8 x i32> @llvm.usub.sat.v8i32(<8 x i32> %wide, <8 x i32> %all)
  %narrow = trunc <8 x i32> %less to <8 x i16>
  ret <8 x i16> %narrow
}

define i16 @matches(<16 x i8> %group, i8 %tag) {
  %first = insertelement <16 x i8> poison, i8 %tag, i64 0
  %all = shufflevector <16 x i8> %first, <16 x i8> poison, <16 x i32> zeroinitializer
  %equal = icmp eq <16 x i8> %group, %all
  %bits = bitcast <16 x i1> %equal to i16
  ret i16 %bits
}

define i16 @signs(<16 x i8> %group) {
  %negative = icmp slt <16 x i8> %group, zeroinitializer
  %bits = bitcast <16 x i1> %negative to i16
  ret i16 %bits
}

define <4 x i32> @sevenths(<4 x i32> %a) {
  %q = sdiv <4 x i32> %a, <i32 7, i32 7, i32 7, i32 7>
  ret <4 x i32> %q
}

define <3 x i32> @quotients(<3 x i32> %a, <3 x i32> %b) {
  %q = udiv <3 x i32> %a, %b
  ret <3 x i32> %q
}

define i128 @tenth(i128 %a) {
  %q = udiv i128 %a, 10
  ret i128 %q
}

define void @masked(ptr %p, <4 x float> %x) {
  %on = fcmp ord <4 x float> %x, %x
  call void @llvm.masked.store.v4f32.p0(<4 x float> %x, ptr %p, i32 4, <4 x i1> %on)
  ret void
}

declare <8 x i32> @llvm.usub.sat.v8i32(<8 x i32>, <8 x i32>)
declare void @llvm.masked.store.v4f32.p0(<4 x float>, ptr, i32, <4 x i1>)
