; Numbers at the edges of what an instruction can hold.
; targets: interp x86-64 x86-64/v3 aarch64 bpf/v1 bpf/v3 bpf/v4 bpfeb/v4

; run: @add(1) -> 0x80000001
define i64 @add(i64 %x) {
  %r = add i64 %x, 2147483648
  ret i64 %r
}

; run: @mask(-1) -> 0xfffffff0
define i64 @mask(i64 %x) {
  %r = and i64 %x, 4294967280
  ret i64 %r
}

; run: @is_near_end(-3) -> true
; run: @is_near_end(0xfffffffd) -> false
define i1 @is_near_end(i64 %x) {
  %r = icmp ugt i64 %x, -4096
  ret i1 %r
}

; run: @is_all_ones(-1) -> true
; run: @is_all_ones(0x7fffffff) -> false
define i1 @is_all_ones(i32 %x) {
  %r = icmp eq i32 %x, -1
  ret i1 %r
}

@word = global i64 0

; run: @store_unsigned() -> 0xffffffff
define i64 @store_unsigned() {
  store volatile i64 4294967295, ptr @word
  %r = load volatile i64, ptr @word
  ret i64 %r
}

; run: @by_seven(-1) -> 613566756
; run: @by_seven(48) -> 6
define i32 @by_seven(i32 %x) {
  %r = udiv i32 %x, 7
  ret i32 %r
}
