; What a front end makes of this `steps.c`, once `middle` is inlined:
;
;    1  int sink;
;    2  void inner(int a) {
;    3      sink = a;
;    4      sink = a + 1;
;    5  }
;    6  static void middle(int a) {
;    7      inner(a);
;    8  }
;    9  int main(int count) {
;   10      sink = 0;
;   11      middle(count);
;   12      return 0;
;   13  }

@sink = global i32 0

define void @inner(i32 %a) noinline !dbg !3 {
  store volatile i32 %a, ptr @sink, !dbg !10
  %b = add i32 %a, 1, !dbg !11
  store volatile i32 %b, ptr @sink, !dbg !11
  ret void, !dbg !12
}

define i32 @main(i32 %count) !dbg !5 {
  store volatile i32 0, ptr @sink, !dbg !13
  call void @inner(i32 %count), !dbg !15
  ret i32 0, !dbg !16
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!7}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "steps.c", directory: "/src")
!2 = !DISubroutineType(types: !{})
!3 = distinct !DISubprogram(name: "inner", file: !1, line: 2, scopeLine: 2, type: !2, spFlags: DISPFlagDefinition, unit: !0)
!4 = distinct !DISubprogram(name: "middle", file: !1, line: 6, scopeLine: 6, type: !2, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !0)
!5 = distinct !DISubprogram(name: "main", file: !1, line: 9, scopeLine: 9, type: !2, spFlags: DISPFlagDefinition, unit: !0)
!6 = distinct !DILexicalBlock(scope: !4, file: !1, line: 6)
!7 = !{i32 2, !"Debug Info Version", i32 3}
!10 = !DILocation(line: 3, column: 10, scope: !3)
!11 = !DILocation(line: 4, column: 10, scope: !3)
!12 = !DILocation(line: 5, column: 1, scope: !3)
!13 = !DILocation(line: 10, column: 10, scope: !5)
!14 = distinct !DILocation(line: 11, column: 5, scope: !5)
!15 = !DILocation(line: 7, column: 5, scope: !6, inlinedAt: !14)
!16 = !DILocation(line: 12, column: 5, scope: !5)
