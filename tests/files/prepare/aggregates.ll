; Slots are promoted as far as they can be, and those that stay share memory in place of being copied.
; targets: interp x86-64

; The counter stays in a register, though the array beside it is indexed.
; run: @frame(5) -> 10
; x86-64 after promote-slots @frame: 2 "load", one "store"
define i64 @frame(i64 %n) {
  %frame = alloca { i64, [8 x i64] }
  %array = getelementptr inbounds i8, ptr %frame, i64 8
  call void @llvm.memset.p0.i64(ptr %frame, i8 0, i64 72, i1 false)
  br label %again
again:
  %count = load i64, ptr %frame
  %index = and i64 %count, 1
  %cell = getelementptr inbounds i64, ptr %array, i64 %index
  %old = load i64, ptr %cell
  %new = add i64 %old, 5
  store i64 %new, ptr %cell
  %next = add i64 %count, 1
  store i64 %next, ptr %frame
  %more = icmp ult i64 %next, %n
  br i1 %more, label %again, label %done
done:
  %second = getelementptr inbounds i8, ptr %frame, i64 16
  %r = load i64, ptr %second
  ret i64 %r
}

; A field is followed through copies of any length.
; run: @long_copies(9) -> 9
; x86-64 after simplify @long_copies: no "load", no "memcpy"
define i64 @long_copies(i64 %x) {
  %a = alloca [400 x i8], align 8
  %b = alloca [400 x i8], align 8
  %c = alloca [400 x i8], align 8
  %in = getelementptr i8, ptr %a, i64 200
  store i64 %x, ptr %in
  call void @llvm.memcpy.p0.p0.i64(ptr %b, ptr %a, i64 400, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %c, ptr %b, i64 400, i1 false)
  %out = getelementptr i8, ptr %c, i64 200
  %r = load i64, ptr %out
  ret i64 %r
}

; run: @least(3, 8) -> 3
; run: @least(8, 3) -> 3
; x86-64 after simplify @least: no "load", no "store"
define i64 @least(i64 %x, i64 %y) {
  %a = alloca i64
  %b = alloca i64
  store i64 %x, ptr %a
  store i64 %y, ptr %b
  %is_less = icmp ult i64 %x, %y
  %chosen = select i1 %is_less, ptr %a, ptr %b
  %r = load i64, ptr %chosen
  ret i64 %r
}

; The result is built where it is wanted.
; x86-64 after simplify @in_place: no "memcpy"
define void @in_place(ptr noalias dead_on_unwind sret([64 x i8]) align 8 %result) {
  %temporary = alloca [64 x i8], align 8
  call void @fill(ptr %temporary, i8 1)
  call void @llvm.memcpy.p0.p0.i64(ptr %result, ptr %temporary, i64 64, i1 false)
  ret void
}

; A handler could see what was written before the callee threw.
; x86-64 after simplify @seen_on_unwind: one "memcpy"
define void @seen_on_unwind(ptr noalias dereferenceable(64) align 8 %result) {
  %temporary = alloca [64 x i8], align 8
  call void @fill(ptr %temporary, i8 1)
  call void @llvm.memcpy.p0.p0.i64(ptr %result, ptr %temporary, i64 64, i1 false)
  ret void
}

@digits = constant [64 x i8] c"0123456789012345678901234567890123456789012345678901234567890123"

; run: @from_constant(13) -> 51
; x86-64 after simplify @from_constant: no "memcpy"
define i8 @from_constant(i64 %index) {
  %table = alloca [64 x i8], align 1
  call void @llvm.memcpy.p0.p0.i64(ptr %table, ptr @digits, i64 64, i1 false)
  %cell = getelementptr i8, ptr %table, i64 %index
  %r = load i8, ptr %cell
  ret i8 %r
}

; The original is changed while the copy is still needed.
; run: @both_needed(5) -> 3
; x86-64 after simplify @both_needed: one "memcpy"
define i8 @both_needed(i64 %index) {
  %original = alloca [64 x i8]
  %copy = alloca [64 x i8]
  call void @fill(ptr %original, i8 1)
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr %original, i64 64, i1 false)
  call void @fill(ptr %original, i8 2)
  %in_copy = getelementptr i8, ptr %copy, i64 %index
  %in_original = getelementptr i8, ptr %original, i64 %index
  %a = load i8, ptr %in_copy
  %b = load i8, ptr %in_original
  %r = add i8 %a, %b
  ret i8 %r
}

define weak void @fill(ptr captures(none) %to, i8 %byte) {
  call void @llvm.memset.p0.i64(ptr %to, i8 %byte, i64 64, i1 false)
  ret void
}
