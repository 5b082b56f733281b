; A loop that fills or copies an array becomes one operation.
; targets: interp x86-64

@first = global [5 x i32] [i32 1, i32 2, i32 3, i32 4, i32 5]
@second = global [5 x i32] [i32 1, i32 2, i32 3, i32 4, i32 5]
@third = global [5 x i32] [i32 1, i32 2, i32 3, i32 4, i32 5]
@fourth = global [5 x i32] [i32 1, i32 2, i32 3, i32 4, i32 5]

; x86-64 after simplify @fill: has "memset", no "store", no "phi"
; run: @fill(@first, 2) -> 3
; run: @fill(@first, 3) -> -1
define i32 @fill(ptr %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr i32, ptr %p, i32 %i
  store i32 -1, ptr %at
  %next = add nsw i32 %i, 1
  %again = icmp slt i32 %next, %n
  br i1 %again, label %loop, label %done
done:
  %third = getelementptr i32, ptr %p, i64 2
  %r = load i32, ptr %third
  ret i32 %r
}

; x86-64 after simplify @freestanding: no "memset"
define void @freestanding(ptr %p, i64 %n) "no-builtin-memset" {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr i8, ptr %p, i64 %i
  store i8 0, ptr %at
  %next = add i64 %i, 1
  %again = icmp ult i64 %next, %n
  br i1 %again, label %loop, label %done
done:
  ret void
}

; x86-64 after simplify @copy_down: has "memcpy", no "store"
; run: @copy_down(@first, @second, 4) -> 2
define i32 @copy_down(ptr noalias %to, ptr %from, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ %n, %entry ], [ %next, %loop ]
  %source = getelementptr i32, ptr %from, i64 %i
  %target = getelementptr i32, ptr %to, i64 %i
  %number = load i32, ptr %source
  store i32 %number, ptr %target
  %next = add i64 %i, -1
  %again = icmp ne i64 %next, 0
  br i1 %again, label %loop, label %done
done:
  %second = getelementptr i32, ptr %to, i64 1
  %r = load i32, ptr %second
  ret i32 %r
}

; Pointers that walk stay in their objects.
; x86-64 after simplify @copy_by_pointers: has "memcpy", no "store"
; run: @copy_by_pointers(@first, @second, 3)
define void @copy_by_pointers(ptr noalias %to, ptr %from, i32 %n) {
entry:
  br label %test
test:
  %target = phi ptr [ %to, %entry ], [ %next_target, %body ]
  %source = phi ptr [ %from, %entry ], [ %next_source, %body ]
  %left = phi i32 [ %n, %entry ], [ %fewer, %body ]
  %fewer = add nsw i32 %left, -1
  %goes_on = icmp sgt i32 %left, 0
  br i1 %goes_on, label %body, label %done
body:
  %byte = load i8, ptr %source
  store i8 %byte, ptr %target
  %next_source = getelementptr i8, ptr %source, i64 1
  %next_target = getelementptr i8, ptr %target, i64 1
  br label %test
done:
  ret void
}

; x86-64 after simplify @shift: has "memmove"
; run: @shift(@third, 4) -> 5
define i32 @shift(ptr %p, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %next = add i64 %i, 1
  %source = getelementptr i32, ptr %p, i64 %next
  %target = getelementptr i32, ptr %p, i64 %i
  %number = load i32, ptr %source
  store i32 %number, ptr %target
  %again = icmp ult i64 %next, %n
  br i1 %again, label %loop, label %done
done:
  %fourth = getelementptr i32, ptr %p, i64 3
  %r = load i32, ptr %fourth
  ret i32 %r
}

; Each trip reads what the last has written.
; x86-64 after simplify @spread: no "memmove", no "memcpy"
; run: @spread(@fourth, 4) -> 1
define i32 @spread(ptr %p, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %next = add i64 %i, 1
  %source = getelementptr i32, ptr %p, i64 %i
  %target = getelementptr i32, ptr %p, i64 %next
  %number = load i32, ptr %source
  store i32 %number, ptr %target
  %again = icmp ult i64 %next, %n
  br i1 %again, label %loop, label %done
done:
  %fourth = getelementptr i32, ptr %p, i64 3
  %r = load i32, ptr %fourth
  ret i32 %r
}
