; bpf: error "BPF has no `preserve_nonecc`"
define preserve_nonecc i64 @handler(i64 %x) {
  ret i64 %x
}
