; A packet pointer moves along with its checks, and a packed header is read in the pieces that the verifier allows.
; targets: interp bpf bpf/v1 bpfeb
; run: @parse_first(3) -> -1
; run: @parse_first(4) -> -1
; run: @parse_first(10) -> 0x020a
; run: @fall_back_first(3) -> -1
; run: @fall_back_first(9) -> 2
; run: @fall_back_first(10) -> 10
; run: @count_first(7) -> 9
; bpf @parse: has "r1 += 4", has "r1 += 6", has "(r1 - 9)", no "= r1"
; bpf @fall_back: has "r1 += 4", one "= r1"
; bpf @protocol: one "*(u16 *)", no "*(u8 *)"
; bpf @odd_field: no "*(u16 *)"
; bpf @value_name: two "= *(u32 *)", no "*(u8 *)"

@bytes = internal global [12 x i8] c"\01\02\03\04\05\06\07\08\09\0a\0b\0c"

define i32 @parse(ptr %data, ptr %end) noinline {
  %short = getelementptr i8, ptr %data, i64 4
  %is_cut = icmp ugt ptr %short, %end
  br i1 %is_cut, label %drop, label %more
more:
  %long = getelementptr i8, ptr %data, i64 10
  %fits = icmp uge ptr %end, %long
  br i1 %fits, label %read, label %drop
read:
  %second = getelementptr i8, ptr %data, i64 1
  %tenth = getelementptr i8, ptr %data, i64 9
  %high = load i8, ptr %second
  %low = load i8, ptr %tenth
  %high.wide = zext i8 %high to i32
  %low.wide = zext i8 %low to i32
  %shifted = shl i32 %high.wide, 8
  %both = or i32 %shifted, %low.wide
  ret i32 %both
drop:
  ret i32 -1
}

; The pointer is read after its second check has failed, so that one is made on a copy.
define i32 @fall_back(ptr %data, ptr %end) noinline {
  %short = getelementptr i8, ptr %data, i64 4
  %is_cut = icmp ugt ptr %short, %end
  br i1 %is_cut, label %drop, label %more
more:
  %long = getelementptr i8, ptr %data, i64 10
  %is_short = icmp ugt ptr %long, %end
  br i1 %is_short, label %near, label %far
near:
  %second = getelementptr i8, ptr %data, i64 1
  %early = load i8, ptr %second
  %early.wide = zext i8 %early to i32
  ret i32 %early.wide
far:
  %tenth = getelementptr i8, ptr %data, i64 9
  %late = load i8, ptr %tenth
  %late.wide = zext i8 %late to i32
  ret i32 %late.wide
drop:
  ret i32 -1
}

define i32 @count(ptr %data, ptr %end) noinline {
entry:
  br label %check
check:
  %at = phi ptr [ %data, %entry ], [ %next, %read ]
  %sum = phi i32 [ 0, %entry ], [ %total, %read ]
  %past = getelementptr i8, ptr %at, i64 3
  %is_cut = icmp ugt ptr %past, %end
  br i1 %is_cut, label %done, label %read
read:
  %byte = load i8, ptr %at
  %wide = zext i8 %byte to i32
  %total = add i32 %wide, %sum
  %next = getelementptr i8, ptr %at, i64 2
  br label %check
done:
  ret i32 %sum
}

define i32 @parse_first(i64 %length) {
  %end = getelementptr i8, ptr @bytes, i64 %length
  %result = call i32 @parse(ptr @bytes, ptr %end)
  ret i32 %result
}

define i32 @fall_back_first(i64 %length) {
  %end = getelementptr i8, ptr @bytes, i64 %length
  %result = call i32 @fall_back(ptr @bytes, ptr %end)
  ret i32 %result
}

define i32 @count_first(i64 %length) {
  %end = getelementptr i8, ptr @bytes, i64 %length
  %result = call i32 @count(ptr @bytes, ptr %end)
  ret i32 %result
}

define i16 @protocol(ptr %context) {
  %start = load i32, ptr %context
  %wide = zext i32 %start to i64
  %data = inttoptr i64 %wide to ptr
  %field = getelementptr i8, ptr %data, i64 12
  %value = load i16, ptr %field, align 1
  ret i16 %value
}

define i16 @odd_field(ptr %context) {
  %start = load i32, ptr %context
  %wide = zext i32 %start to i64
  %data = inttoptr i64 %wide to ptr
  %field = getelementptr i8, ptr %data, i64 13
  %value = load i16, ptr %field, align 1
  ret i16 %value
}

define void @value_name(ptr %map, ptr %key, ptr %out) {
  %value = call ptr inttoptr (i64 1 to ptr)(ptr %map, ptr %key)
  %field = getelementptr i8, ptr %value, i64 8
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %out, ptr align 1 %field, i64 8, i1 false)
  ret void
}

declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
