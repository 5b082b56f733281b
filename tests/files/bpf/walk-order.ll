; The verifier walks the next block first, so that must be the one which leaves the widest ranges.
; targets: interp bpf
; run: @option(1, 5) -> 6
; run: @option(3, 5) -> 15
; run: @note(2) -> 1
; run: @note(9) -> 0
; bpf @option: has "== 1 goto"
; bpf @note: no "!= w1 goto", no "if w1 != "
; bpf @copy: has "> 7 goto"
; bpf @long_copy: 16 "= *(u8 *)"

define i32 @option(i32 %kind, i32 %offset) {
entry:
  %is_padding = icmp eq i32 %kind, 1
  br i1 %is_padding, label %padding, label %general
padding:
  %next = add i32 %offset, 1
  br label %join
general:
  %far = mul i32 %offset, %kind
  br label %join
join:
  %result = phi i32 [ %next, %padding ], [ %far, %general ]
  ret i32 %result
}

@seen = internal global i32 0

define i32 @note(i32 %wanted) {
entry:
  br label %loop
loop:
  %index = phi i32 [ 0, %entry ], [ %next, %loop ]
  %found = phi i32 [ 0, %entry ], [ %now, %loop ]
  %is_it = icmp eq i32 %index, %wanted
  %now = select i1 %is_it, i32 1, i32 %found
  store volatile i32 %index, ptr @seen
  %next = add i32 %index, 1
  %more = icmp ult i32 %next, 4
  br i1 %more, label %loop, label %done
done:
  ret i32 %now
}

define i64 @copy(ptr %to, ptr %from, i64 %offset) {
entry:
  %length = call i64 inttoptr (i64 114 to ptr)(ptr %to, i32 7, ptr %from)
  %failed = icmp ugt i64 %length, 7
  br i1 %failed, label %join, label %advance
advance:
  store volatile i64 %length, ptr %to
  %further = add i64 %offset, %length
  br label %join
join:
  %result = phi i64 [ 0, %entry ], [ %further, %advance ]
  ret i64 %result
}

define void @long_copy(ptr %to, ptr %from) {
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 256, i1 false)
  ret void
}

declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
