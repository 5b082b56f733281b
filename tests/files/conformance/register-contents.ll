; What a register holds on all ways into a block is known there.
; targets: interp x86-64 x86-64/v3 aarch64 bpf/v1 bpf bpf/v4 bpfeb
; run: @after_join(5, 1) -> 20
; run: @after_join(5, 0) -> 20
; run: @changed_on_one_way(5, 1) -> 20
; run: @changed_on_one_way(5, 0) -> 20
; run: @header_length(0x4f) -> 60
; x86-64 @after_join: no "%rbx, %rdi"
; x86-64 @changed_on_one_way: one "%rbx, %rdi"
; bpf @header_length: one "&="

@seen = internal global i64 0
@other = internal global i64 0

define i64 @triple(i64 %x) noinline {
  %result = mul i64 %x, 3
  ret i64 %result
}

define i64 @after_join(i64 %x, i64 %which) {
entry:
  %is_set = icmp ne i64 %which, 0
  br i1 %is_set, label %left, label %right
left:
  store volatile i64 1, ptr @seen
  br label %join
right:
  store volatile i64 2, ptr @other
  br label %join
join:
  %tripled = call i64 @triple(i64 %x)
  %sum = add i64 %tripled, %x
  ret i64 %sum
}

define i64 @changed_on_one_way(i64 %x, i64 %which) {
entry:
  %is_set = icmp ne i64 %which, 0
  br i1 %is_set, label %call, label %join
call:
  %first = call i64 @triple(i64 7)
  store volatile i64 %first, ptr @seen
  br label %join
join:
  %tripled = call i64 @triple(i64 %x)
  %sum = add i64 %tripled, %x
  ret i64 %sum
}

; A second mask would make the verifier forget a lower bound.
define i64 @header_length(i8 %first) {
  %words = and i8 %first, 15
  %bytes = shl i8 %words, 2
  %wide = zext i8 %bytes to i64
  ret i64 %wide
}
