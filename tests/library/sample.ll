; A little of everything that the reader knows. Its `main` returns 42.
source_filename = "sample.c"
target datalayout = "e-m:e-p270:32:32-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

%struct.pair = type { i8, i32, [2 x i16] }
%packed = type <{ i8, ptr }>
$shared = comdat any

@pair = dso_local global %struct.pair { i8 1, i32 -2, [2 x i16] [i16 3, i16 4] }, align 4
@pointer = internal constant %packed <{ i8 0, ptr getelementptr inbounds (%struct.pair, ptr @pair, i64 0, i32 2, i64 1) }>
@text = private unnamed_addr constant [5 x i8] c"a\22\\;\00", align 1
@distance = global i32 trunc (i64 sub (i64 ptrtoint (ptr @text to i64), i64 ptrtoint (ptr @distance to i64)) to i32)
@floats = global { float, double, x86_fp80, <4 x i1> } { float 1.5e+00, double 0x4009000000000000, x86_fp80 0xK3FFF8000000000000000, <4 x i1> <i1 true, i1 false, i1 true, i1 false> }
@counter = thread_local(initialexec) global i32 0, section ".tdata.counter"
@targets = internal constant [1 x ptr] [ptr blockaddress(@choose, %two)]
@other = weak alias i32, getelementptr (i8, ptr @pair, i64 4)
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 101, ptr @start, ptr null }]
@llvm.used = appending global [1 x ptr] [ptr @floats], section "llvm.metadata"

define internal void @start() #0 {
  %1 = call ptr @llvm.threadlocal.address.p0(ptr @counter)
  %2 = atomicrmw add ptr %1, i32 5 seq_cst, align 4
  %3 = cmpxchg ptr %1, i32 5, i32 6 acq_rel monotonic
  fence syncscope("singlethread") release
  ret void
}

define linkonce_odr hidden fastcc { i32, i1 } @shared(i32 noundef signext %a, ptr byval(%struct.pair) align 4 %b) comdat {
  %field = getelementptr inbounds nuw %struct.pair, ptr %b, i32 0, i32 1
  %n = load i32, ptr %field, align 4, !tbaa !7
  %sum = tail call { i32, i1 } @llvm.sadd.with.overflow.i32(i32 %a, i32 %n)
  ret { i32, i1 } %sum
}

define i32 @choose(i32 %key) personality ptr @__gcc_personality_v0 {
entry:
  switch i32 %key, label %"the end" [
    i32 1, label %one
    i32 2, label %"the end"
  ], !prof !10
one:
  %target = load ptr, ptr @targets
  indirectbr ptr %target, [label %two]
two:
  %length = invoke i64 @strlen(ptr @text) to label %measured unwind label %pad
measured:
  %short = trunc nuw i64 %length to i32
  br label %"the end"
pad:
  %exception = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %exception
"the end":
  %result = phi i32 [ 0, %entry ], [ 0, %entry ], [ %short, %measured ]
  ret i32 %result
}

define i32 @main() #0 !dbg !3 {
  %1 = alloca %struct.pair, align 4
    #dbg_declare(ptr %1, !5, !DIExpression(), !6)
  call void @llvm.lifetime.start.p0(ptr %1)
  call void @llvm.memcpy.p0.p0.i64(ptr align 4 %1, ptr align 4 @pair, i64 12, i1 false), !dbg !6
  %2 = call fastcc { i32, i1 } @shared(i32 signext 10, ptr byval(%struct.pair) align 4 %1), !dbg !6
  %3 = extractvalue { i32, i1 } %2, 0
  %4 = call i32 @choose(i32 1), !dbg !6
  %5 = insertelement <2 x i32> <i32 poison, i32 6>, i32 %4, i64 0
  %6 = mul nsw <2 x i32> %5, splat (i32 5)
  %7 = shufflevector <2 x i32> %6, <2 x i32> poison, <2 x i32> <i32 1, i32 poison>
  %8 = extractelement <2 x i32> %7, i32 0
  %9 = sitofp i32 %4 to double
  %10 = fcmp fast olt double %9, 5.000000e+00
  %11 = select i1 %10, i32 %4, i32 100
  %12 = add i32 %3, %8
  %13 = add i32 %12, %11
  call void @llvm.lifetime.end.p0(ptr %1)
  ret i32 %13
}

declare i64 @strlen(ptr captures(none)) memory(argmem: read)
declare i32 @__gcc_personality_v0(...)
declare ptr @llvm.threadlocal.address.p0(ptr)

attributes #0 = { nounwind uwtable "frame-pointer"="all" "target-cpu"="x86-64" }

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}

!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "sample.c", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "main", file: !1, line: 1, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!4 = !DISubroutineType(types: !{})
!5 = !DILocalVariable(name: "copy", scope: !3, file: !1, line: 2)
!6 = !DILocation(line: 2, column: 3, scope: !3)
!7 = !{!8, !8, i64 0}
!8 = !{!"int", !9, i64 0}
!9 = !{!"root"}
!10 = !{!"branch_weights", i32 1, i32 20, i32 3}
