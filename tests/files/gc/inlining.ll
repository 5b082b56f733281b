; Inlining must lose neither a strategy, nor deopt state, nor a promise not to collect.
; targets: x86-64

declare void @poll()

define internal void @managed() gc "statepoint-example" {
  call void @poll()
  ret void
}

define internal void @leaf() "gc-leaf-function" gc "statepoint-example" {
  call void @poll()
  ret void
}

; x86-64 --emit=llvm @unmanaged: has "call void @managed"
define void @unmanaged() {
  call void @managed()
  ret void
}

; x86-64 --emit=llvm @with_state: has "@managed...deopt"
define void @with_state(i32 %state) gc "statepoint-example" {
  call void @managed() [ "deopt"(i32 %state) ]
  ret void
}

; x86-64 --emit=llvm @through_leaf: no "gc.statepoint"
define void @through_leaf() gc "statepoint-example" {
  call void @leaf()
  ret void
}
