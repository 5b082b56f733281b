; targets: x86-64

declare void @check_order(ptr, ptr, ptr)
declare void @overflow(ptr, i64)
declare void @throws() noreturn
declare void @stops() noreturn nounwind

; The driver expects rising addresses, which here are falling sizes.
define void @strong() sspstrong {
  %large = alloca [8 x i8]
  %small = alloca { i64, i64, [2 x i8] }
  %addressed = alloca { i64, i64, i64, i64, i64 }
  call void @check_order(ptr %addressed, ptr %small, ptr %large)
  ret void
}

; Plain `ssp` puts bytes nearest to the canary.
define void @buffers() ssp {
  %bytes = alloca [8 x i8]
  %words = alloca [8 x i32]
  %addressed = alloca { i64, i64, i64, i64, i64 }
  call void @check_order(ptr %addressed, ptr %words, ptr %bytes)
  ret void
}

define internal void @with_array(ptr %addressed, ptr %small) alwaysinline sspstrong {
  %large = alloca [8 x i8]
  call void @llvm.lifetime.start.p0(ptr %large)
  call void @check_order(ptr %addressed, ptr %small, ptr %large)
  call void @llvm.lifetime.end.p0(ptr %large)
  ret void
}

define void @after_inlining() sspstrong {
  %small = alloca { i64, i64, [2 x i8] }
  %addressed = alloca { i2048, i2048 }
  call void @with_array(ptr %addressed, ptr %small)
  ret void
}

; The frame moves, so the array is aligned by arithmetic.
define void @realigned(i64 %size) sspstrong {
  %large = alloca [8 x i8], align 32
  %small = alloca { i512, [2 x i8] }
  %addressed = alloca { i1024, i1024 }
  %dynamic = alloca i8, i64 %size
  call void @overflow(ptr %dynamic, i64 0)
  call void @check_order(ptr %addressed, ptr %small, ptr %large)
  ret void
}

; x86-64 @before_throw: two "%fs:40", one "__stack_chk_fail"
define void @before_throw(i64 %length) sspstrong {
  %array = alloca [16 x i8]
  call void @overflow(ptr %array, i64 %length)
  call void @throws()
  unreachable
}

; x86-64 @before_stop: no "__stack_chk_fail"
define void @before_stop() sspstrong {
  %array = alloca [16 x i8]
  call void @overflow(ptr %array, i64 0)
  call void @stops()
  unreachable
}

; x86-64 @past_the_end: one "__stack_chk_fail"
define void @past_the_end() sspstrong {
  %word = alloca i32
  store volatile i64 0, ptr %word
  ret void
}

define internal void @protected() sspstrong {
  %array = alloca [16 x i8]
  call void @overflow(ptr %array, i64 0)
  ret void
}

; x86-64 @unprotected: no "%fs:40", has "protected"
define void @unprotected() {
  call void @protected()
  ret void
}

; x86-64 @willing: two "%fs:40", no "protected"
define void @willing() sspstrong {
  call void @protected()
  ret void
}

; x86-64 @forced: no "%fs:40", no "with_array"
define void @forced(ptr %p) {
  call void @with_array(ptr %p, ptr %p)
  ret void
}
