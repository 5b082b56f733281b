; The stack pointer plus the dynamic area's offset is the newest `alloca`, even above outgoing arguments.
; targets: x86-64
; run: @distance(32) -> 0
; x86-64 --frame-sizes: says "many: 0 bytes of stack"

define void @many(i64, i64, i64, i64, i64, i64, i64, i64, ptr) noinline {
  ret void
}

define i64 @distance(i64 %size) noinline {
  %array = alloca i8, i64 %size, align 16
  call void @many(i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, ptr %array)
  %bottom = call ptr @llvm.stacksave.p0()
  %offset = call i64 @llvm.get.dynamic.area.offset.i64()
  %area = getelementptr i8, ptr %bottom, i64 %offset
  %a = ptrtoint ptr %area to i64
  %b = ptrtoint ptr %array to i64
  %distance = sub i64 %a, %b
  ret i64 %distance
}
