; A call that is left fails with the message of its callee's `error` attribute.
; x86-64: error "`overflow` must not be called: the buffer is too small"
; bpf: error "the buffer is too small"

declare void @overflow() "dontcall-error"="the buffer is too small"

define internal void @apply(ptr %function) alwaysinline {
  tail call void %function()
  ret void
}

define void @f() {
  call void @apply(ptr @overflow)
  ret void
}
