; Short copies and fills are a few accesses, of which the last may overlap; long ones are calls, or loops on BPF.
; targets: interp x86-64 x86-64/v3 bpf
; x86-64 after legalize @copy: 3 "store <2 x i64>", no "call"
; x86-64/v3 after legalize @copy: one "store <4 x i64>", one "store <2 x i64>"
; bpf after legalize @copy: 5 "store i64", one "store i32", one "store i8"
; x86-64 @long: one "jmp memcpy"
; run: @moved(1) -> 0x0605040302010002
; run: @filled(0x5a, 3) -> 0x5a5a5a
; run: @filled(0x5a, 0) -> 0
define void @copy(ptr %to, ptr %from) {
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %to, ptr align 8 %from, i64 45, i1 false)
  ret void
}

define void @long(ptr %to, ptr %from) {
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %to, ptr align 8 %from, i64 4000, i1 false)
  ret void
}

@bytes = global [16 x i8] c"\02\00\01\02\03\04\05\06\07\08\09\0a\0b\0c\0d\0e", align 8

define i64 @moved(i64 %by) {
  %from = getelementptr i8, ptr @bytes, i64 %by
  %to = getelementptr i8, ptr %from, i64 7
  call void @llvm.memmove.p0.p0.i64(ptr %to, ptr @bytes, i64 8, i1 false)
  %word = load i64, ptr %to, align 1
  ret i64 %word
}

define i64 @filled(i8 %byte, i64 %length) {
  store i64 0, ptr @bytes
  call void @llvm.memset.inline.p0.i64(ptr @bytes, i8 %byte, i64 %length, i1 false)
  %word = load i64, ptr @bytes
  ret i64 %word
}

declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.memset.inline.p0.i64(ptr, i8, i64, i1)
