; An offset that fits no addressing mode takes a register, even if what it is added to could fill the mode alone.
; targets: interp x86-64 x86-64/v3 aarch64 bpf/v1 bpf bpf/v4 bpfeb

; run: @after_an_index(0x1000, 3) -> 0x500001028
define i64 @after_an_index(i64 %address, i64 %index) {
  %base = inttoptr i64 %address to ptr
  %element = getelementptr i64, ptr %base, i64 %index
  %near = getelementptr i8, ptr %element, i64 16
  %far = getelementptr i8, ptr %near, i64 21474836480
  %result = ptrtoint ptr %far to i64
  ret i64 %result
}

; run: @below_a_sum(0x100000000, 9) -> 8
define i64 @below_a_sum(i64 %address, i64 %index) {
  %base = inttoptr i64 %address to ptr
  %element = getelementptr i8, ptr %base, i64 %index
  %far = getelementptr i8, ptr %element, i64 -4294967297
  %result = ptrtoint ptr %far to i64
  ret i64 %result
}
