; Two slots come to share memory, and only then are the calls inlined that write one as floats and read the other as
; integers. Their tags must not keep those accesses apart.
; targets: interp x86-64

declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)

define internal void @put(ptr %floats, i64 %at) {
  %address = getelementptr inbounds float, ptr %floats, i64 %at
  store float 1.0, ptr %address, !tbaa !3
  ret void
}

define internal i32 @get(ptr %integers, i64 %at) {
  %address = getelementptr inbounds i32, ptr %integers, i64 %at
  %bits = load i32, ptr %address, !tbaa !4
  ret i32 %bits
}

define internal i32 @pun(ptr %write, ptr %read, i64 %i, i64 %j) alwaysinline {
  %floats = alloca [64 x float]
  %integers = alloca [64 x i32]
  call void %write(ptr captures(none) %floats, i64 %i)
  call void @llvm.memcpy.p0.p0.i64(ptr %integers, ptr %floats, i64 256, i1 false)
  %bits = call i32 %read(ptr captures(none) %integers, i64 %j)
  ret i32 %bits
}

; run: @bits_of_one(5, 5) -> 0x3f800000
; x86-64 after simplify @bits_of_one: no "!tbaa"
define i32 @bits_of_one(i64 %i, i64 %j) {
  %bits = call i32 @pun(ptr @put, ptr @get, i64 %i, i64 %j)
  ret i32 %bits
}

!0 = !{!"root"}
!1 = !{!"float", !0, i64 0}
!2 = !{!"int", !0, i64 0}
!3 = !{!1, !1, i64 0}
!4 = !{!2, !2, i64 0}
