; Two buffers that are never live together fit where one does.
; targets: bpf
; bpf --frame-sizes: says "f: 400 bytes of stack"

declare void @fill(ptr)

define void @f() {
  %first = alloca [400 x i8]
  %second = alloca [400 x i8]
  call void @llvm.lifetime.start.p0(ptr %first)
  call void @fill(ptr %first)
  call void @llvm.lifetime.end.p0(ptr %first)
  call void @llvm.lifetime.start.p0(ptr %second)
  call void @fill(ptr %second)
  call void @llvm.lifetime.end.p0(ptr %second)
  ret void
}

declare void @llvm.lifetime.start.p0(ptr)
declare void @llvm.lifetime.end.p0(ptr)
