; The last changes before selection.
; targets: interp x86-64

@text = global [8 x i8] c"abcdefg\00"
@other = global [8 x i8] c"abcdefh\00"

; x86-64 after schedule @both: 2 "br i1", no "and i1"
; run: @both(1, 9) -> 1
; run: @both(1, 2) -> 0
; run: @both(7, 9) -> 0
define i32 @both(i32 %a, i32 %b) {
  %x = icmp ult i32 %a, 5
  %y = icmp ugt i32 %b, 5
  %z = and i1 %x, %y
  br i1 %z, label %yes, label %no
yes:
  ret i32 1
no:
  ret i32 0
}

; Both selects share a branch, and the division is done only where it is wanted.
; x86-64 after schedule @float_choice: one "br i1", no "select", "br i1" before "fdiv"
; run: @float_choice(1, 6.0, 2.0) -> 6.0
; run: @float_choice(0, 6.0, 2.0) -> 8.0
define double @float_choice(i1 %c, double %a, double %b) {
  %q = fdiv double %a, %b
  %x = select i1 %c, double %q, double %a
  %y = select i1 %c, double %x, double %b
  %r = fadd double %x, %y
  ret double %r
}

; The product sinks; the load must stay above the store.
; x86-64 after schedule @sunk: "br i1" before "mul", "load" before "store"
; run: @sunk(@other, 2, 1) -> 194
define i8 @sunk(ptr %p, i8 %x, i1 %c) {
  %v = load i8, ptr %p
  %m = mul i8 %v, %x
  store i8 122, ptr %p
  br i1 %c, label %use, label %skip
use:
  store i8 97, ptr %p
  ret i8 %m
skip:
  ret i8 0
}

; The old pointer is made again after the loop, so the loop needs only one.
; x86-64 after schedule @last_byte: has "getelementptr...-1"
; run: @last_byte(@text, 3) -> 99
define i8 @last_byte(ptr %start, i64 %n) {
entry:
  %end = getelementptr i8, ptr %start, i64 %n
  br label %loop
loop:
  %p = phi ptr [ %start, %entry ], [ %next, %loop ]
  %kept = load volatile i8, ptr %start
  %next = getelementptr i8, ptr %p, i64 1
  %more = icmp ult ptr %next, %end
  br i1 %more, label %loop, label %done
done:
  %r = load i8, ptr %p
  ret i8 %r
}

; x86-64 after shape @tail: 2 "ret i32"
; run: @tail(1) -> 1
; run: @tail(0) -> 7
define i32 @tail(i1 %c) {
entry:
  br i1 %c, label %call, label %done
call:
  %v = tail call i32 @both(i32 0, i32 6) noinline
  br label %done
done:
  %r = phi i32 [ %v, %call ], [ 7, %entry ]
  ret i32 %r
}

; The second pointer is always the first plus 2, so only the first is passed.
; x86-64 after shape @derived: one "phi"
; run: @derived(@text, @other, 1) -> 196
; run: @derived(@text, @other, 0) -> 198
define i8 @derived(ptr %a, ptr %b, i1 %c) {
entry:
  br i1 %c, label %first, label %second
first:
  store volatile i8 97, ptr %a
  %a2 = getelementptr i8, ptr %a, i64 2
  br label %join
second:
  %skip = load volatile i8, ptr %b
  %odd = and i8 %skip, 1
  %b0 = getelementptr i8, ptr %b, i8 %odd
  %b2 = getelementptr i8, ptr %b0, i64 2
  br label %join
join:
  %p = phi ptr [ %a, %first ], [ %b0, %second ]
  %q = phi ptr [ %a2, %first ], [ %b2, %second ]
  %x = load i8, ptr %p
  %y = load i8, ptr %q
  %r = add i8 %x, %y
  ret i8 %r
}

; The zero is already in %x's register.
; x86-64 after shape @tested: no "[ 0,"
; run: @tested(0, @text) -> 0
; run: @tested(5, @text) -> 97
define i8 @tested(i8 %x, ptr %p) {
entry:
  %zero = icmp eq i8 %x, 0
  br i1 %zero, label %done, label %read
read:
  %v = load volatile i8, ptr %p
  br label %done
done:
  %r = phi i8 [ 0, %entry ], [ %v, %read ]
  ret i8 %r
}

; The square is computed once.
; x86-64 after shape @invariant_vector: "fmul" before "phi"
; run: @invariant_vector(<1.0, 2.0, 3.0, 4.0>, 3) -> <3.0, 12.0, 27.0, 48.0>
define <4 x float> @invariant_vector(<4 x float> %x, i32 %n) {
entry:
  br label %loop
loop:
  %sum = phi <4 x float> [ zeroinitializer, %entry ], [ %more, %loop ]
  %left = phi i32 [ %n, %entry ], [ %less, %loop ]
  %square = fmul <4 x float> %x, %x
  %more = fadd <4 x float> %sum, %square
  %less = add i32 %left, -1
  %again = icmp ne i32 %less, 0
  br i1 %again, label %loop, label %done
done:
  ret <4 x float> %more
}
