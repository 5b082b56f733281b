; bpf: error "BPF has no patchable entries"
; x86-64: has "__patchable_function_entries"
define void @f() "patchable-function-entry"="2" {
  ret void
}
