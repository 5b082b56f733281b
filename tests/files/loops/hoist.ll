; What a loop need not repeat moves before it, if it is safe there.
; targets: interp x86-64

@numbers = global [4 x i64] [i64 1, i64 2, i64 3, i64 4]
@array = global { i64, ptr } { i64 4, ptr @numbers }
@other = global [4 x i64] zeroinitializer
declare void @llvm.trap()

; The data pointer is loaded behind a bounds check, so that check runs ahead for the first trip.
; x86-64 after simplify @behind_check: one "load ptr", fires peel-checks
; run: @behind_check(@array, 3) -> 6
; run: @behind_check(null, 0) -> 0
define i64 @behind_check(ptr %array, i64 %n) {
entry:
  br label %test
test:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %sum = phi i64 [ 0, %entry ], [ %more, %body ]
  %goes_on = icmp slt i64 %i, %n
  br i1 %goes_on, label %check, label %done
check:
  %length = load i64, ptr %array
  %inside = icmp ult i64 %i, %length
  br i1 %inside, label %body, label %trap
body:
  %field = getelementptr i8, ptr %array, i64 8
  %data = load ptr, ptr %field
  %at = getelementptr i64, ptr %data, i64 %i
  %number = load i64, ptr %at
  %more = add i64 %sum, %number
  %next = add i64 %i, 1
  br label %test
trap:
  call void @llvm.trap()
  unreachable
done:
  ret i64 %sum
}

; Neither the load nor the division may pass the test that makes it safe.
; run: @guarded(null, 0, 5) -> 0
; run: @guarded(@numbers, 1, 5) -> 1005
define i64 @guarded(ptr %p, i64 %divisor, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %sum = phi i64 [ 0, %entry ], [ %new, %latch ]
  %is_valid = icmp ult i64 %i, %divisor
  br i1 %is_valid, label %use, label %latch
use:
  %number = load i64, ptr %p
  %quotient = udiv i64 1000, %divisor
  %both = add i64 %number, %quotient
  %more = add i64 %both, 4
  br label %latch
latch:
  %new = phi i64 [ %sum, %loop ], [ %more, %use ]
  %next = add i64 %i, 1
  %again = icmp ult i64 %next, %n
  br i1 %again, label %loop, label %done
done:
  ret i64 %new
}

; A store that may hit the location keeps its load in the loop.
; run: @overwritten(@other, @other, 3) -> 3
define i64 @overwritten(ptr %p, ptr %q, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %old = load i64, ptr %p
  %new = add i64 %old, 1
  store i64 %new, ptr %q
  %next = add i64 %i, 1
  %again = icmp ult i64 %next, %n
  br i1 %again, label %loop, label %done
done:
  ret i64 %new
}

; The store must be made before the first check can fail, so the whole first trip is peeled.
; x86-64 after simplify @behind_store: one "load i64", one "null", fires peel-trip
; run: @behind_store(@other, null, 3) -> -1
; run: @behind_store(@other, @numbers, 3) -> 3
define i64 @behind_store(ptr noalias %out, ptr %p, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %sum = phi i64 [ 0, %entry ], [ %more, %body ]
  %at = getelementptr i64, ptr %out, i64 %i
  store i64 %sum, ptr %at
  %is_null = icmp eq ptr %p, null
  br i1 %is_null, label %fail, label %body
body:
  %number = load i64, ptr %p
  %more = add i64 %sum, %number
  %next = add i64 %i, 1
  %again = icmp ult i64 %next, %n
  br i1 %again, label %loop, label %done
fail:
  ret i64 -1
done:
  ret i64 %more
}

; A volatile load stays.
; x86-64 after simplify @watched: "phi" before "load volatile"
define i64 @watched(ptr %p) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %flag = load volatile i64, ptr %p
  %next = add i64 %i, 1
  %again = icmp ugt i64 %flag, %i
  br i1 %again, label %loop, label %done
done:
  ret i64 %i
}
