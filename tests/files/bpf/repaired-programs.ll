; Repairs that need a packet or an iterator.
; targets: bpf
; bpf @one_sum: one "+= r"
; bpf @checked_again: two "if r... > r"
; bpf @counter: has "*(u32 *)(r10 - 4)", no "*(u32 *)(r10 - 8)"

; The check and the access add the offset to the packet in different orders.
define i32 @one_sum(ptr %context, i8 zeroext %offset) section "xdp" {
  %start = load i32, ptr %context
  %field = getelementptr i8, ptr %context, i64 4
  %end = load i32, ptr %field
  %start.wide = zext i32 %start to i64
  %end.wide = zext i32 %end to i64
  %data = inttoptr i64 %start.wide to ptr
  %limit = inttoptr i64 %end.wide to ptr
  %narrow = zext i8 %offset to i32
  %length = add i32 %narrow, 4
  %length.wide = zext i32 %length to i64
  %past = getelementptr i8, ptr %data, i64 %length.wide
  %is_short = icmp ugt ptr %past, %limit
  br i1 %is_short, label %short, label %read
read:
  %index = zext i8 %offset to i64
  %place = getelementptr i8, ptr %data, i64 %index
  %word = load i32, ptr %place
  ret i32 %word
short:
  ret i32 0
}

; The one check covers any offset, and an optimizer has dropped the other.
define i8 @checked_again(ptr %context, i64 %number) section "xdp" {
  %start = load i32, ptr %context
  %field = getelementptr i8, ptr %context, i64 4
  %end = load i32, ptr %field
  %start.wide = zext i32 %start to i64
  %end.wide = zext i32 %end to i64
  %data = inttoptr i64 %start.wide to ptr
  %limit = inttoptr i64 %end.wide to ptr
  %past = getelementptr i8, ptr %data, i64 16
  %is_short = icmp ugt ptr %past, %limit
  br i1 %is_short, label %short, label %read
read:
  %index = and i64 %number, 15
  %place = getelementptr i8, ptr %data, i64 %index
  %byte = load i8, ptr %place
  ret i8 %byte
short:
  ret i8 0
}

define i32 @counter(ptr %context) section "raw_tp" {
entry:
  %iterator = alloca i64, align 8
  %rounds = alloca i32, align 4
  store volatile i32 0, ptr %rounds
  br label %loop
loop:
  %old = load volatile i32, ptr %rounds
  %new = add i32 %old, 1
  store volatile i32 %new, ptr %rounds
  %item = call ptr @bpf_iter_num_next(ptr %iterator)
  %is_over = icmp eq ptr %item, null
  br i1 %is_over, label %done, label %loop
done:
  ret i32 0
}

declare ptr @bpf_iter_num_next(ptr) section ".ksyms"
