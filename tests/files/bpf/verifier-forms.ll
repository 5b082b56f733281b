; Forms that the verifier follows, where others that are as right would be refused.
; targets: bpf bpf/v1
; bpf @packet: no "= w", no "<<="
; bpf/v1 @packet: no "<<=", no "if ... <", no "if w"
; bpf @backwards: one "-=", no "= -"
; bpf @length: "-=" before "+= -14"
; bpf @hoisted: 2 "if "
; bpf/v1 @masked_index: one "<<= 32", no "&="
; bpf @whole_register: no "&="

define i32 @packet(ptr %context) {
  %start = load i32, ptr %context
  %field = getelementptr i8, ptr %context, i64 4
  %end = load i32, ptr %field
  %start.wide = zext i32 %start to i64
  %end.wide = zext i32 %end to i64
  %data = inttoptr i64 %start.wide to ptr
  %limit = inttoptr i64 %end.wide to ptr
  %past = getelementptr i8, ptr %data, i64 4
  %fits = icmp ule ptr %past, %limit
  br i1 %fits, label %read, label %short
read:
  %word = load i32, ptr %data
  ret i32 %word
short:
  ret i32 0
}

define ptr @backwards(ptr %pointer, i64 %distance) {
  %negated = sub i64 0, %distance
  %earlier = getelementptr i8, ptr %pointer, i64 %negated
  ret ptr %earlier
}

define i32 @length(i32 %start, i32 %end) {
  %shorter = add i32 %end, -14
  %length = sub i32 %shorter, %start
  ret i32 %length
}

define void @hoisted(ptr %out, i64 %count) {
entry:
  %limit = call i64 @llvm.umin.i64(i64 %count, i64 16)
  br label %loop
loop:
  %index = phi i64 [ 0, %entry ], [ %next, %loop ]
  store volatile i64 %index, ptr %out
  %next = add i64 %index, 1
  %more = icmp ult i64 %next, %limit
  br i1 %more, label %loop, label %done
done:
  ret void
}

define i64 @whole_register(i64 %size) {
  %short = trunc i64 %size to i16
  callbr void asm sideeffect "if $0 > $1 goto ${2:l}", "r,ri,!i"(i16 %short, i32 16) to label %small [label %large]
small:
  ret i64 %size
large:
  ret i64 0
}

define i8 @masked_index(ptr %table, i64 %number) {
  %low = trunc i64 %number to i32
  %is_inside = icmp ult i32 %low, 64
  br i1 %is_inside, label %read, label %outside
read:
  %index = and i64 %number, 4294967295
  %place = getelementptr i8, ptr %table, i64 %index
  %element = load i8, ptr %place
  ret i8 %element
outside:
  ret i8 0
}

declare i64 @llvm.umin.i64(i64, i64)
