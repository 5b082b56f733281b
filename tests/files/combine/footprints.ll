; What is stated of a callee tells which loads may pass a call of it.
; targets: x86-64

; x86-64 after combine @lent_to_another_call: no "load"
define i32 @lent_to_another_call() {
  %slot = alloca i32
  call void @fill(ptr %slot)
  store i32 7, ptr %slot
  call void @anything()
  call void @look(ptr %slot)
  %r = load i32, ptr %slot
  ret i32 %r
}

; x86-64 after combine @captured: one "load"
define i32 @captured() {
  %slot = alloca i32
  call void @keep(ptr %slot)
  store i32 7, ptr %slot
  call void @anything()
  %r = load i32, ptr %slot
  ret i32 %r
}

; x86-64 after combine @written_by_the_call: one "load"
define i32 @written_by_the_call() {
  %slot = alloca i32
  store i32 7, ptr %slot
  call void @fill(ptr %slot)
  %r = load i32, ptr %slot
  ret i32 %r
}

; x86-64 after combine @past_argument_memory: no "load"
define i32 @past_argument_memory() {
  %slot = alloca i32
  store i32 7, ptr @global
  call void @fill(ptr %slot)
  %r = load i32, ptr @global
  ret i32 %r
}

; x86-64 after combine @argument_may_be_the_global: one "load"
define i32 @argument_may_be_the_global(ptr %p) {
  store i32 7, ptr @global
  call void @fill(ptr %p)
  %r = load i32, ptr @global
  ret i32 %r
}

; x86-64 after combine @sets_errno: one "load"
define i32 @sets_errno(ptr %p) {
  store i32 7, ptr %p
  call void @fails()
  %r = load i32, ptr %p
  ret i32 %r
}

; x86-64 after combine @fresh_memory: no "load"
define i32 @fresh_memory(ptr %p) {
  %fresh = call ptr @allocate()
  store i32 7, ptr %fresh
  store i32 8, ptr %p
  %r = load i32, ptr %fresh
  ret i32 %r
}

@global = global i32 0
declare void @anything()
declare void @keep(ptr)
declare void @look(ptr readonly captures(none))
declare void @fill(ptr captures(address)) memory(argmem: write)
declare void @fails() memory(errnomem: write)
declare noalias ptr @allocate()
