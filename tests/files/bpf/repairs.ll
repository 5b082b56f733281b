; Bounds that the verifier would lose are stated again, and no value changes by that.
; targets: bpf bpf/v2
; bpf @quotient: one "&= 124"
; bpf @remainder: one "if r... > 24 goto", one "= 24"
; bpf @sum_was_tested: one "> 24 goto"
; bpf @around_zero: one "s> 4 goto", one "s>= -4 goto"
; bpf @counts_up: no "!=", no "if r... == r"
; bpf @needs_nothing: one "if ", no "&="
; bpf @passed: "> 24 goto" before "call byte_at"
; bpf @byte_at: no "if "
; bpf @returned: "call reduced" before "> 24 goto"
; bpf @negation: no "-= r"
; run: @negation(-3) -> 4
; run: @passed(49) -> 25
; run: @returned(49) -> 25
; run: @quotient(19999) -> 20
; run: @quotient(4000000000) -> 20
; run: @quotient(3000) -> 4
; run: @remainder(49) -> 25
; run: @remainder(50) -> 1
; run: @sum_was_tested(24) -> 25
; run: @sum_was_tested(25) -> 0
; run: @around_zero(0) -> 1
; run: @around_zero(8) -> 9
; run: @counts_up(1) -> 1
; run: @counts_up(25) -> 325
; run: @counts_up(26) -> 0

@words = global [20 x i32] [i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8, i32 9, i32 10, i32 11, i32 12, i32 13,
                            i32 14, i32 15, i32 16, i32 17, i32 18, i32 19, i32 20], section ".data.words"
@bytes = global [25 x i8] c"\01\02\03\04\05\06\07\08\09\0A\0B\0C\0D\0E\0F\10\11\12\13\14\15\16\17\18\19", section ".data.bytes"

; After a division the verifier does not know that the high half is zero.
define i32 @quotient(i32 %time) {
  %bucket = udiv i32 %time, 1000
  %clamped = call i32 @llvm.umin.i32(i32 %bucket, i32 19)
  %index = zext i32 %clamped to i64
  %place = getelementptr i32, ptr @words, i64 %index
  %word = load i32, ptr %place
  ret i32 %word
}

define i8 @remainder(i64 %number) {
  %index = urem i64 %number, 25
  %place = getelementptr i8, ptr @bytes, i64 %index
  %byte = load i8, ptr %place
  ret i8 %byte
}

define i8 @sum_was_tested(i16 zeroext %used) {
  %wide = zext i16 %used to i32
  %sum = add i32 %wide, 64
  %fits = icmp sle i32 %sum, 88
  br i1 %fits, label %read, label %full
read:
  %index = zext i16 %used to i64
  %place = getelementptr i8, ptr @bytes, i64 %index
  %byte = load i8, ptr %place
  ret i8 %byte
full:
  ret i8 0
}

define i8 @around_zero(i64 %number) {
  %rest = urem i64 %number, 9
  %index = add i64 %rest, -4
  %middle = getelementptr i8, ptr @bytes, i64 4
  %place = getelementptr i8, ptr %middle, i64 %index
  %byte = load i8, ptr %place
  ret i8 %byte
}

; An old verifier would let the counter run past the limit.
define i32 @counts_up(i64 %count) {
entry:
  %less = add i64 %count, -1
  %fits = icmp ult i64 %less, 25
  br i1 %fits, label %loop, label %done
loop:
  %index = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %more, %loop ]
  %place = getelementptr i8, ptr @bytes, i64 %index
  %byte = load i8, ptr %place
  %wide = zext i8 %byte to i32
  %more = add i32 %sum, %wide
  %next = add i64 %index, 1
  %is_last = icmp eq i64 %next, %count
  br i1 %is_last, label %done, label %loop
done:
  %result = phi i32 [ 0, %entry ], [ %more, %loop ]
  ret i32 %result
}

define i8 @needs_nothing(i64 %index) {
  %fits = icmp ult i64 %index, 25
  br i1 %fits, label %read, label %outside
read:
  %place = getelementptr i8, ptr @bytes, i64 %index
  %byte = load i8, ptr %place
  ret i8 %byte
outside:
  ret i8 0
}

declare i32 @llvm.umin.i32(i32, i32)

; The bound is lost in the caller, and needed in the callee.
define i8 @passed(i64 %number) {
  %index = urem i64 %number, 25
  %byte = call i8 @byte_at(i64 %index)
  ret i8 %byte
}

define internal i8 @byte_at(i64 %index) noinline {
  %place = getelementptr i8, ptr @bytes, i64 %index
  %byte = load i8, ptr %place
  ret i8 %byte
}

define i8 @returned(i64 %number) {
  %index = call i64 @reduced(i64 %number)
  %place = getelementptr i8, ptr @bytes, i64 %index
  %byte = load i8, ptr %place
  ret i8 %byte
}

define internal i64 @reduced(i64 %number) noinline {
  %index = urem i64 %number, 25
  ret i64 %index
}

@limit = constant i64 25

define i8 @negation(i64 %number) {
  %index = sub i64 0, %number
  %limit = load volatile i64, ptr @limit
  %narrow = and i64 %limit, 4294967295
  %fits = icmp ult i64 %index, %narrow
  br i1 %fits, label %read, label %outside
read:
  %place = getelementptr i8, ptr @bytes, i64 %index
  %byte = load i8, ptr %place
  ret i8 %byte
outside:
  ret i8 0
}
