; A helper fills a field without a temporary, and paths that end with a store to one place share it.
; bpf after finish @filled: no "store", no "load"
; bpf after finish @also_used: one "store"
; bpf after finish @read_between: one "store i32"
; bpf after finish @own_source: one "store"
; bpf @joined: one "(r1 + 0) ="
; bpf @apart: one "(r1 + 0) =", one "(r1 + 4) ="

define void @filled(ptr %from) {
  %event = alloca [2 x i32]
  %temporary = alloca i32
  call i64 inttoptr (i64 113 to ptr)(ptr %temporary, i32 4, ptr %from)
  %value = load i32, ptr %temporary
  call void @llvm.lifetime.end.p0(ptr %temporary)
  %field = getelementptr i8, ptr %event, i64 4
  store i32 %value, ptr %field
  call i64 inttoptr (i64 130 to ptr)(ptr null, ptr %field, i64 4, i64 0)
  ret void
}

define i32 @also_used(ptr %from) {
  %event = alloca i32
  %temporary = alloca i32
  call i64 inttoptr (i64 113 to ptr)(ptr %temporary, i32 4, ptr %from)
  %value = load i32, ptr %temporary
  call void @llvm.lifetime.end.p0(ptr %temporary)
  store i32 %value, ptr %event
  call i64 inttoptr (i64 130 to ptr)(ptr null, ptr %event, i64 4, i64 0)
  ret i32 %value
}

define void @read_between(ptr %from) {
  %event = alloca i32
  %temporary = alloca i32
  call i64 inttoptr (i64 113 to ptr)(ptr %event, i32 4, ptr null)
  call i64 inttoptr (i64 113 to ptr)(ptr %temporary, i32 4, ptr %from)
  %value = load i32, ptr %temporary
  call void @llvm.lifetime.end.p0(ptr %temporary)
  call i64 inttoptr (i64 130 to ptr)(ptr null, ptr %event, i64 4, i64 0)
  store i32 %value, ptr %event
  call i64 inttoptr (i64 130 to ptr)(ptr null, ptr %event, i64 4, i64 0)
  ret void
}

define void @own_source() {
  %event = alloca [2 x i32]
  %temporary = alloca i32
  call i64 inttoptr (i64 113 to ptr)(ptr %event, i32 8, ptr null)
  %from = getelementptr i8, ptr %event, i64 2
  call i64 inttoptr (i64 113 to ptr)(ptr %temporary, i32 4, ptr %from)
  %value = load i32, ptr %temporary
  call void @llvm.lifetime.end.p0(ptr %temporary)
  store i32 %value, ptr %event
  call i64 inttoptr (i64 130 to ptr)(ptr null, ptr %event, i64 8, i64 0)
  ret void
}

define void @joined(ptr %p, i32 %x, i32 %y) {
  %is_less = icmp ult i32 %x, %y
  br i1 %is_less, label %left, label %right
left:
  %a = mul i32 %x, 3
  store i32 %a, ptr %p
  br label %join
right:
  %b = mul i32 %y, 5
  store i32 %b, ptr %p
  br label %join
join:
  call i64 inttoptr (i64 5 to ptr)()
  ret void
}

define void @apart(ptr %p, i32 %x, i32 %y) {
  %is_less = icmp ult i32 %x, %y
  br i1 %is_less, label %left, label %right
left:
  store i32 %x, ptr %p
  br label %join
right:
  %q = getelementptr i8, ptr %p, i64 4
  store i32 %y, ptr %q
  br label %join
join:
  call i64 inttoptr (i64 5 to ptr)()
  ret void
}

declare void @llvm.lifetime.end.p0(ptr)
