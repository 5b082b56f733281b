; A CO-RE field is read once unless it may have changed, and the answer to a question of yes or no is used as it is.
; targets: bpf bpfeb
; run: @try_twice() -> 10
; run: @try_changed() -> 12
; run: @exists() -> 1
; bpf @twice: one "(r1 + 4)"
; bpf @changed: two "= *(u32 *)(r1 + 4)"
; bpf @exists: no "if "

@task = internal global [2 x i32] [i32 0, i32 5]
@"llvm.task:0:4$0:1" = external global i64, !llvm.preserve.access.index !1 #0
@"llvm.task:2:1$0:1" = external global i32, !llvm.preserve.access.index !1 #0

define i32 @twice(ptr %task, ptr %other) noinline {
  %offset = load i64, ptr @"llvm.task:0:4$0:1"
  %field = getelementptr i8, ptr %task, i64 %offset
  %hidden = call ptr @llvm.bpf.passthrough.p0.p0(i32 0, ptr %field)
  %before = load i32, ptr %hidden
  %again = call ptr @llvm.bpf.passthrough.p0.p0(i32 1, ptr %field)
  %after = load i32, ptr %again
  %sum = add i32 %before, %after
  ret i32 %sum
}

define i32 @try_twice() {
  %sum = call i32 @twice(ptr @task, ptr getelementptr (i8, ptr @task, i64 4))
  ret i32 %sum
}

define i32 @changed(ptr %task, ptr %other) noinline {
  %offset = load i64, ptr @"llvm.task:0:4$0:1"
  %field = getelementptr i8, ptr %task, i64 %offset
  %hidden = call ptr @llvm.bpf.passthrough.p0.p0(i32 0, ptr %field)
  %before = load i32, ptr %hidden
  store i32 7, ptr %other
  %again = call ptr @llvm.bpf.passthrough.p0.p0(i32 1, ptr %field)
  %after = load i32, ptr %again
  %sum = add i32 %before, %after
  ret i32 %sum
}

define i32 @try_changed() {
  %sum = call i32 @changed(ptr @task, ptr getelementptr (i8, ptr @task, i64 4))
  ret i32 %sum
}

define i8 @exists() {
  %answer = load i32, ptr @"llvm.task:2:1$0:1"
  %exists = icmp ne i32 %answer, 0
  %number = zext i1 %exists to i8
  ret i8 %number
}

declare ptr @llvm.bpf.passthrough.p0.p0(i32, ptr)

attributes #0 = { "btf_ama" }

!0 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!1 = !DICompositeType(tag: DW_TAG_structure_type, name: "task", size: 64, elements: !{!2, !3})
!2 = !DIDerivedType(tag: DW_TAG_member, name: "state", baseType: !0, size: 32, offset: 0)
!3 = !DIDerivedType(tag: DW_TAG_member, name: "pid", baseType: !0, size: 32, offset: 32)
