; An access through a choice of a parameter's fields becomes an access to each, on the unchanged pointer.
; targets: interp bpf bpf/v1 bpfeb
; run: @try(0) -> 0x30403020
; run: @try(1) -> 0x20202030
; run: @try(2) -> 0x20102050
; run: @try_store(0) -> 0x2007
; run: @try_store(1) -> 0x0830
; bpf @selected: has "(r1 + 4)", has "(r1 + 8)", no "+=", one "if "
; bpf @indexed: has "(r1 + 4)", has "(r1 + 8)", no "+="
; bpf @nested: has "(r1 + 0)", has "(r1 + 4)", has "(r1 + 12)", no "+="
; bpf @mixed: has "(r1 + 4)", has "(r1 + 8)"
; bpf @stored: has "(r1 + 4) =", has "(r1 + 8) =", no "+= 4", no "+= 8"

@fields = internal global [4 x i32] [i32 16, i32 32, i32 48, i32 64]
@other = internal global i32 80
@sink = internal global i32 0

define i32 @selected(ptr %context, i32 %which) noinline {
  %second = getelementptr i8, ptr %context, i64 4
  %third = getelementptr i8, ptr %context, i64 8
  %is_zero = icmp eq i32 %which, 0
  %field = select i1 %is_zero, ptr %third, ptr %second
  %value = load i32, ptr %field
  ret i32 %value
}

define i32 @indexed(ptr %context, i32 %which) noinline {
  %is_zero = icmp eq i32 %which, 0
  %offset = select i1 %is_zero, i64 8, i64 4
  %field = getelementptr i8, ptr %context, i64 %offset
  %value = load i32, ptr %field
  ret i32 %value
}

define i32 @nested(ptr %context, i32 %which) noinline {
entry:
  %second = getelementptr i8, ptr %context, i64 4
  %fourth = getelementptr i8, ptr %context, i64 12
  %is_zero = icmp eq i32 %which, 0
  br i1 %is_zero, label %join, label %more
more:
  %is_one = icmp eq i32 %which, 1
  %inner = select i1 %is_one, ptr %second, ptr %context
  br label %join
join:
  %field = phi ptr [ %fourth, %entry ], [ %inner, %more ]
  store volatile i32 %which, ptr @sink
  %value = load i32, ptr %field
  ret i32 %value
}

define i32 @mixed(ptr %context, i32 %which) noinline {
entry:
  %second = getelementptr i8, ptr %context, i64 4
  %third = getelementptr i8, ptr %context, i64 8
  switch i32 %which, label %join [ i32 0, label %zero
                                   i32 1, label %one ]
zero:
  br label %join
one:
  br label %join
join:
  %field = phi ptr [ @other, %entry ], [ %second, %zero ], [ %third, %one ]
  %value = load i32, ptr %field
  ret i32 %value
}

define i32 @try(i32 %which) {
  %a = call i32 @selected(ptr @fields, i32 %which)
  %b = call i32 @nested(ptr @fields, i32 %which)
  %c = call i32 @indexed(ptr @fields, i32 %which)
  %d = call i32 @mixed(ptr @fields, i32 %which)
  %a.high = shl i32 %a, 24
  %b.high = shl i32 %b, 16
  %c.high = shl i32 %c, 8
  %ab = or i32 %a.high, %b.high
  %cd = or i32 %c.high, %d
  %all = or i32 %ab, %cd
  ret i32 %all
}

define void @stored(ptr %context, i32 %which) noinline {
  %second = getelementptr i8, ptr %context, i64 4
  %third = getelementptr i8, ptr %context, i64 8
  %is_zero = icmp eq i32 %which, 0
  %field = select i1 %is_zero, ptr %third, ptr %second
  %value = add i32 %which, 7
  store i32 %value, ptr %field
  ret void
}

define i32 @try_store(i32 %which) {
  %copy = alloca [4 x i32]
  %second = getelementptr i8, ptr %copy, i64 4
  %third = getelementptr i8, ptr %copy, i64 8
  store i32 32, ptr %second
  store i32 48, ptr %third
  call void @stored(ptr %copy, i32 %which)
  %high = load i32, ptr %second
  %low = load i32, ptr %third
  %shifted = shl i32 %high, 8
  %both = or i32 %shifted, %low
  ret i32 %both
}
