%pair = type { i32, [4 x i16] }

@counter = global i32 0
@local = thread_local global i32 0

declare zeroext i8 @measure(ptr, i16 signext)
declare void @llvm.lifetime.start.p0(ptr)
declare i64 @llvm.umin.i64(i64, i64)

define i64 @numbered(ptr %0, i64 %1, double %2) local_unnamed_addr {
  %4 = alloca i64, align 8
  call void @llvm.lifetime.start.p0(ptr nonnull %4) #0
  %5 = load i32, ptr @counter, align 4, !tbaa !0
  %6 = icmp samesign ugt i32 %5, 7
  br i1 %6, label %10, label %7, !prof !3

7:                                                ; preds = %25, %3
  %8 = phi i64 [ -1, %3 ], [ %24, %25 ]
  %9 = phi ptr [ null, %3 ], [ %13, %25 ]
  store ptr %9, ptr %4, align 8, !alias.scope !5
  ret i64 %8

10:                                               ; preds = %3, %10
  %11 = phi i64 [ 0, %3 ], [ %22, %10 ]
  %12 = getelementptr inbounds nuw %pair, ptr %0, i64 %11, i32 1, i64 2
  %13 = getelementptr i8, ptr %12, i64 -2
  %14 = load i16, ptr %13, align 2, !range !4, !noundef !8, !noalias !5
  %15 = tail call zeroext i8 @measure(ptr noundef nonnull align 2 dereferenceable(2) %12, i16 noundef %14) #0
  %16 = zext nneg i8 %15 to i64
  %17 = ptrtoint ptr %13 to i64
  %18 = select i1 %6, i64 %16, i64 %17
  %19 = trunc nuw i64 %18 to i32
  store i32 %19, ptr @local, align 4
  %20 = fmul contract double %2, %2
  store double %20, ptr %0, align 16, !tbaa !0
  %21 = shl exact i64 %18, 1
  %22 = add nuw nsw i64 %11, 1
  %23 = icmp eq i64 %22, 123456789012
  br i1 %23, label %26, label %10

25:                                               ; preds = %26
  store i64 %24, ptr %4, align 8
  br label %7

26:                                               ; preds = %10
  %24 = call i64 @llvm.umin.i64(i64 %21, i64 %1)
  br label %25
}

define internal fastcc i1 @named(ptr %callee, i1 %flag) {
start:
  br i1 %flag, label %then, label %join

then:                                             ; preds = %start
  %answer.i = call fastcc i1 @named(ptr @counter, i1 false)
  %not = xor i1 %answer.i, true
  call void %callee()
  br label %join

join:                                             ; preds = %then, %start
  %result = phi i1 [ %not, %then ], [ true, %start ]
  ret i1 %result
}

attributes #0 = { nounwind }

!0 = !{!1, !1, i64 0}
!1 = !{!"any", !2, i64 0}
!2 = !{!"root"}
!3 = !{!"branch_weights", i32 9, i32 1}
!4 = !{i16 0, i16 100}
!5 = !{!6}
!6 = distinct !{!6, !7}
!7 = distinct !{!7}
!8 = !{}
