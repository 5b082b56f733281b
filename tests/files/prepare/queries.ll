; `objectsize` and `is.constant` are answered as late as needed, and what they rule out is gone at both levels.
; targets: x86-64
; run: @slot() -> {20, 0, 0}
; run: @globals() -> {12, -1, 12, -1}
; run: @either(1) -> {8, 3, 8}
; run: @either(0) -> {8, 3, 3}
; run: @joined(1) -> {8, 3}
; run: @computed(5, 7) -> {-1, 13, 0}
; run: @computed(5, 21) -> {-1, 0, 0}
; run: @heap() -> 40
; run: @null() -> {0, -1}
; run: @inlined(3) -> {16, 1, 0}
; run: @guarded(3) -> 3
; x86-64 @through_variable: has "$24"

@fixed = global [16 x i8] zeroinitializer
@replaceable = weak global [16 x i8] zeroinitializer

declare ptr @calloc(i64, i64) allocsize(0, 1)
declare void @free(ptr)
declare void @nowhere() "dontcall-error"="not ruled out"

define { i64, i64, i64 } @slot() {
  %array = alloca [24 x i8]
  %inside = getelementptr i8, ptr %array, i64 4
  %past = getelementptr i8, ptr %array, i64 25
  %before = getelementptr i8, ptr %array, i64 -1
  %a = call i64 @llvm.objectsize.i64.p0(ptr %inside, i1 false, i1 true, i1 false)
  %b = call i64 @llvm.objectsize.i64.p0(ptr %past, i1 false, i1 true, i1 false)
  %c = call i64 @llvm.objectsize.i64.p0(ptr %before, i1 false, i1 true, i1 false)
  %1 = insertvalue { i64, i64, i64 } undef, i64 %a, 0
  %2 = insertvalue { i64, i64, i64 } %1, i64 %b, 1
  %3 = insertvalue { i64, i64, i64 } %2, i64 %c, 2
  ret { i64, i64, i64 } %3
}

define { i64, i64, i64, i32 } @globals() {
  %a = call i64 @llvm.objectsize.i64.p0(ptr getelementptr (i8, ptr @fixed, i64 4), i1 false, i1 true, i1 false)
  %b = call i64 @llvm.objectsize.i64.p0(ptr @replaceable, i1 false, i1 true, i1 false)
  %c = call i64 @llvm.objectsize.i64.p0(ptr getelementptr (i8, ptr @replaceable, i64 4), i1 true, i1 true, i1 false)
  %d = call i32 @llvm.objectsize.i32.p0(ptr @free, i1 false, i1 true, i1 false)
  %1 = insertvalue { i64, i64, i64, i32 } undef, i64 %a, 0
  %2 = insertvalue { i64, i64, i64, i32 } %1, i64 %b, 1
  %3 = insertvalue { i64, i64, i64, i32 } %2, i64 %c, 2
  %4 = insertvalue { i64, i64, i64, i32 } %3, i32 %d, 3
  ret { i64, i64, i64, i32 } %4
}

define { i64, i64, i64 } @either(i1 %which) {
  %large = alloca [8 x i8]
  %small = alloca [3 x i8]
  %p = select i1 %which, ptr %large, ptr %small
  %most = call i64 @llvm.objectsize.i64.p0(ptr %p, i1 false, i1 true, i1 false)
  %least = call i64 @llvm.objectsize.i64.p0(ptr %p, i1 true, i1 true, i1 false)
  %exact = call i64 @llvm.objectsize.i64.p0(ptr %p, i1 false, i1 true, i1 true)
  %1 = insertvalue { i64, i64, i64 } undef, i64 %most, 0
  %2 = insertvalue { i64, i64, i64 } %1, i64 %least, 1
  %3 = insertvalue { i64, i64, i64 } %2, i64 %exact, 2
  ret { i64, i64, i64 } %3
}

define { i64, i64 } @joined(i1 %which) noinline {
entry:
  %large = alloca [8 x i8]
  %small = alloca [3 x i8]
  br i1 %which, label %other, label %join
other:
  call void @free(ptr null)
  br label %join
join:
  %p = phi ptr [ %large, %other ], [ %small, %entry ]
  %most = call i64 @llvm.objectsize.i64.p0(ptr %p, i1 false, i1 true, i1 false)
  %least = call i64 @llvm.objectsize.i64.p0(ptr %p, i1 true, i1 true, i1 false)
  %1 = insertvalue { i64, i64 } undef, i64 %most, 0
  %2 = insertvalue { i64, i64 } %1, i64 %least, 1
  ret { i64, i64 } %2
}

define { i64, i64, i64 } @computed(i64 %count, i64 %offset) noinline {
  %array = alloca i32, i64 %count
  %p = getelementptr i8, ptr %array, i64 %offset
  %most = call i64 @llvm.objectsize.i64.p0(ptr %p, i1 false, i1 true, i1 false)
  %exact = call i64 @llvm.objectsize.i64.p0(ptr %p, i1 false, i1 true, i1 true)
  %least = call i64 @llvm.objectsize.i64.p0(ptr %p, i1 true, i1 true, i1 false)
  %1 = insertvalue { i64, i64, i64 } undef, i64 %most, 0
  %2 = insertvalue { i64, i64, i64 } %1, i64 %exact, 1
  %3 = insertvalue { i64, i64, i64 } %2, i64 %least, 2
  ret { i64, i64, i64 } %3
}

define i64 @heap() {
  %p = call ptr @calloc(i64 5, i64 8)
  %size = call i64 @llvm.objectsize.i64.p0(ptr %p, i1 false, i1 true, i1 false)
  call void @free(ptr %p)
  ret i64 %size
}

define { i64, i64 } @null() {
  %empty = call i64 @llvm.objectsize.i64.p0(ptr null, i1 false, i1 false, i1 false)
  %unknown = call i64 @llvm.objectsize.i64.p0(ptr null, i1 false, i1 true, i1 false)
  %1 = insertvalue { i64, i64 } undef, i64 %empty, 0
  %2 = insertvalue { i64, i64 } %1, i64 %unknown, 1
  ret { i64, i64 } %2
}

define internal i64 @size_of(ptr %p) alwaysinline {
  %size = call i64 @llvm.objectsize.i64.p0(ptr %p, i1 false, i1 true, i1 false)
  ret i64 %size
}

define internal i1 @is_known(i32 %x) alwaysinline {
  %known = call i1 @llvm.is.constant.i32(i32 %x)
  ret i1 %known
}

define { i64, i1, i1 } @inlined(i32 %x) noinline {
  %size = call i64 @size_of(ptr @fixed)
  %literal = call i1 @is_known(i32 7)
  %argument = call i1 @is_known(i32 %x)
  %1 = insertvalue { i64, i1, i1 } undef, i64 %size, 0
  %2 = insertvalue { i64, i1, i1 } %1, i1 %literal, 1
  %3 = insertvalue { i64, i1, i1 } %2, i1 %argument, 2
  ret { i64, i1, i1 } %3
}

define i32 @guarded(i32 %x) noinline {
  %known = call i1 @is_known(i32 %x)
  %wide = zext i1 %known to i32
  %is_bad = icmp ne i32 %wide, 0
  br i1 %is_bad, label %bad, label %good
bad:
  call void @nowhere()
  br label %good
good:
  ret i32 %x
}

define i64 @through_variable() {
  %array = alloca [24 x i8]
  %variable = alloca ptr
  store ptr %array, ptr %variable
  %p = load ptr, ptr %variable
  %size = call i64 @size_of(ptr %p)
  ret i64 %size
}
