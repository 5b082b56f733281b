; A program with a map, a subprogram and CO-RE questions about
;   struct task { int pid; unsigned flags : 3; };   and   enum state { IDLE, BUSY };
; The kernel's types are made from the same text, with other numbers.

%task = type { i32, i8 }

@counts = global { ptr, ptr, ptr, ptr } zeroinitializer, section ".maps", !dbg !10
@answers = global [6 x i64] zeroinitializer
@busy = private constant [7 x i8] c"BUSY:1\00"
@license = global [4 x i8] c"GPL\00", section "license"

define internal i32 @read_pid(ptr %task) noinline !dbg !30 {
  %field = call ptr @llvm.preserve.struct.access.index.p0.p0(ptr elementtype(%task) %task, i32 0, i32 0), !llvm.preserve.access.index !3
  %pid = load i32, ptr %field, !dbg !35
  ret i32 %pid, !dbg !35
}

define i32 @probe(ptr %task) section "kprobe/wake" !dbg !31 {
  %flags = call ptr @llvm.preserve.struct.access.index.p0.p0(ptr elementtype(%task) %task, i32 1, i32 1), !llvm.preserve.access.index !3
  %shift = call i32 @llvm.bpf.preserve.field.info.p0(ptr %flags, i64 4)
  store volatile i32 %shift, ptr @answers, !dbg !34
  %size = call i32 @llvm.bpf.preserve.type.info(i32 0, i64 1), !llvm.preserve.access.index !3
  store volatile i32 %size, ptr @answers
  %busy = call i64 @llvm.bpf.preserve.enum.value(i32 1, ptr @busy, i64 1), !llvm.preserve.access.index !7
  store volatile i64 %busy, ptr @answers
  %entry = call ptr inttoptr (i64 1 to ptr)(ptr @counts, ptr @answers)
  %pid = call i32 @read_pid(ptr %task), !dbg !34
  ret i32 %pid
}

declare ptr @llvm.preserve.struct.access.index.p0.p0(ptr, i32, i32)
declare i32 @llvm.bpf.preserve.field.info.p0(ptr, i64)
declare i32 @llvm.bpf.preserve.type.info(i32, i64)
declare i64 @llvm.bpf.preserve.enum.value(i32, ptr, i64)

!0 = !DIFile(filename: "probe.c", directory: "/src", source: "first line\0Asecond line\0Athird line\0A")
!1 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!2 = !DIBasicType(name: "unsigned", size: 32, encoding: DW_ATE_unsigned)
!3 = !DICompositeType(tag: DW_TAG_structure_type, name: "task", size: 64, elements: !{!4, !5})
!4 = !DIDerivedType(tag: DW_TAG_member, name: "pid", baseType: !1, size: 32, offset: 0)
!5 = !DIDerivedType(tag: DW_TAG_member, name: "flags", baseType: !2, size: 3, offset: 32, flags: DIFlagBitField)
!6 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !3, size: 64)
!7 = !DICompositeType(tag: DW_TAG_enumeration_type, name: "state", baseType: !2, size: 32, elements: !{!8, !9})
!8 = !DIEnumerator(name: "IDLE", value: 0)
!9 = !DIEnumerator(name: "BUSY", value: 1)

!10 = !DIGlobalVariableExpression(var: !11, expr: !DIExpression())
!11 = distinct !DIGlobalVariable(name: "counts", type: !12)
!12 = !DICompositeType(tag: DW_TAG_structure_type, size: 256, elements: !{!13, !14, !15, !16})
!13 = !DIDerivedType(tag: DW_TAG_member, name: "type", baseType: !17, size: 64, offset: 0)
!14 = !DIDerivedType(tag: DW_TAG_member, name: "max_entries", baseType: !19, size: 64, offset: 64)
!15 = !DIDerivedType(tag: DW_TAG_member, name: "key", baseType: !21, size: 64, offset: 128)
!16 = !DIDerivedType(tag: DW_TAG_member, name: "value", baseType: !22, size: 64, offset: 192)
!17 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !18, size: 64)
!18 = !DICompositeType(tag: DW_TAG_array_type, baseType: !1, size: 32, elements: !{!DISubrange(count: 1)})
!19 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !20, size: 64)
!20 = !DICompositeType(tag: DW_TAG_array_type, baseType: !1, size: 3200, elements: !{!DISubrange(count: 100)})
!21 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !1, size: 64)
!22 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !23, size: 64)
!23 = !DICompositeType(tag: DW_TAG_structure_type, name: "record", size: 128, elements: !{!24})
!24 = !DIDerivedType(tag: DW_TAG_member, name: "next", baseType: !25, size: 64, offset: 64)
!25 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !26, size: 64)
!26 = !DICompositeType(tag: DW_TAG_structure_type, name: "distant", size: 32, elements: !{!27})
!27 = !DIDerivedType(tag: DW_TAG_member, name: "unneeded", baseType: !1, size: 32)

!30 = distinct !DISubprogram(name: "read_pid", file: !0, line: 1, type: !32)
!31 = distinct !DISubprogram(name: "probe", file: !0, line: 2, type: !32)
!32 = !DISubroutineType(types: !{!1, !6})
!34 = !DILocation(line: 3, column: 5, scope: !31)
!35 = !DILocation(line: 1, column: 2000, scope: !30)
