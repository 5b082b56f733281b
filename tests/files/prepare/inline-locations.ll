; Inlined code keeps its own line, and says at which call it was inlined.
; targets: x86-64
; x86-64 after simplify: has "!DILocation(line: 2, column: 3, scope: !4, inlinedAt: !"
; x86-64 after simplify: has "distinct !DILocation(line: 6, column: 9, scope: !5)"
define i32 @caller(i32 %x) !dbg !5 {
  %r = call i32 @square(i32 %x), !dbg !7
  ret i32 %r, !dbg !7
}

define internal i32 @square(i32 %x) !dbg !4 {
  %r = mul i32 %x, %x, !dbg !6
  ret i32 %r, !dbg !6
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: LineTablesOnly)
!1 = !DIFile(filename: "square.c", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !DISubroutineType(types: !{})
!4 = distinct !DISubprogram(name: "square", file: !1, line: 1, type: !3, spFlags: DISPFlagDefinition, unit: !0)
!5 = distinct !DISubprogram(name: "caller", file: !1, line: 5, type: !3, spFlags: DISPFlagDefinition, unit: !0)
!6 = !DILocation(line: 2, column: 3, scope: !4)
!7 = !DILocation(line: 6, column: 9, scope: !5)
