; One intrinsic of each kind that is lowered in its own way, against GCC's arm_neon.h.
; targets: aarch64

define <8 x i8> @narrow(<8 x i16> %a) {
  %r = call <8 x i8> @llvm.aarch64.neon.sqrshrun.v8i8(<8 x i16> %a, i32 3)
  ret <8 x i8> %r
}

define i64 @scalar(i64 %a, i64 %b) {
  %r = call i64 @llvm.aarch64.neon.sqadd.i64(i64 %a, i64 %b)
  ret i64 %r
}

define <8 x i16> @by_lane(<8 x i16> %a, <4 x i16> %b) {
  %r = call <8 x i16> @llvm.aarch64.neon.sqdmulh.lane.v8i16.v4i16(<8 x i16> %a, <4 x i16> %b, i32 2)
  ret <8 x i16> %r
}

define i32 @across(<16 x i8> %a) {
  %r = call i32 @llvm.aarch64.neon.sminv.i32.v16i8(<16 x i8> %a)
  ret i32 %r
}

define <16 x i8> @look_up(<16 x i8> %old, <16 x i8> %a, <16 x i8> %b, <16 x i8> %places) {
  %r = call <16 x i8> @llvm.aarch64.neon.tbx4.v16i8(<16 x i8> %old, <16 x i8> %a, <16 x i8> %b, <16 x i8> %b, <16 x i8> %a, <16 x i8> %places)
  ret <16 x i8> %r
}

define void @swap_pairs(ptr %p) {
  %both = call { <8 x i16>, <8 x i16> } @llvm.aarch64.neon.ld2.v8i16.p0(ptr %p)
  %even = extractvalue { <8 x i16>, <8 x i16> } %both, 0
  %odd = extractvalue { <8 x i16>, <8 x i16> } %both, 1
  call void @llvm.aarch64.neon.st2.v8i16.p0(<8 x i16> %odd, <8 x i16> %even, ptr %p)
  ret void
}

define i32 @checksum(i32 %crc, i64 %word) "target-features"="+crc" {
  %r = call i32 @llvm.aarch64.crc32cx(i32 %crc, i64 %word)
  ret i32 %r
}

declare <8 x i8> @llvm.aarch64.neon.sqrshrun.v8i8(<8 x i16>, i32)
declare i64 @llvm.aarch64.neon.sqadd.i64(i64, i64)
declare <8 x i16> @llvm.aarch64.neon.sqdmulh.lane.v8i16.v4i16(<8 x i16>, <4 x i16>, i32)
declare i32 @llvm.aarch64.neon.sminv.i32.v16i8(<16 x i8>)
declare <16 x i8> @llvm.aarch64.neon.tbx4.v16i8(<16 x i8>, <16 x i8>, <16 x i8>, <16 x i8>, <16 x i8>, <16 x i8>)
declare { <8 x i16>, <8 x i16> } @llvm.aarch64.neon.ld2.v8i16.p0(ptr)
declare void @llvm.aarch64.neon.st2.v8i16.p0(<8 x i16>, <8 x i16>, ptr)
declare i32 @llvm.aarch64.crc32cx(i32, i64)
