; What a callee's body shows is used at the calls that are not inlined.
; targets: x86-64

@counter = global i64 0
@kept = global ptr null

define internal i64 @reads(ptr %p) noinline {
  %r = load i64, ptr %p
  ret i64 %r
}

define internal void @counts(ptr %p) noinline {
  %step = load i64, ptr %p
  store i64 %step, ptr @counter
  ret void
}

define internal void @keeps(ptr %p) noinline {
  store ptr %p, ptr @kept
  ret void
}

define internal void @waits(ptr %p) noinline {
  br label %again
again:
  %flag = load i64, ptr %p
  %is_set = icmp ne i64 %flag, 0
  br i1 %is_set, label %done, label %again
done:
  ret void
}

define internal void @fails() noinline {
  call void @abort()
  unreachable
}

define linkonce_odr i64 @one_of_many(ptr %p) noinline {
  ret i64 0
}

; x86-64 after module @unused: no "@reads", one "@counts", one "@waits", one "@one_of_many"
define void @unused(ptr %p) {
  %a = call i64 @reads(ptr %p)
  call void @counts(ptr %p)
  call void @waits(ptr %p)
  %b = call i64 @one_of_many(ptr %p)
  ret void
}

; x86-64 after module @lends: one "readonly", one "captures("
define void @lends(ptr %p) {
  call void @counts(ptr %p)
  call void @keeps(ptr %p)
  ret void
}

; x86-64 after module @cannot_unwind: no "invoke", no "landingpad"
define i64 @cannot_unwind(ptr %p) personality ptr @__gxx_personality_v0 {
  %r = invoke i64 @reads(ptr %p) to label %done unwind label %caught
done:
  ret i64 %r
caught:
  %pad = landingpad { ptr, i32 } catch ptr null
  ret i64 -1
}

; x86-64 after module @idle_cleanup: no "invoke", one "@abort"
define void @idle_cleanup(ptr %p) personality ptr @__gxx_personality_v0 {
  call void @counts(ptr %p)
  invoke void @abort() to label %done unwind label %cleanup
done:
  ret void
cleanup:
  %pad = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %pad
}

; x86-64 after module @after_failure: no "store"
define void @after_failure(ptr %p) {
  call void @fails()
  store i64 1, ptr %p
  ret void
}

declare void @abort()
declare i32 @__gxx_personality_v0(...)
