; Phis are read all at once, and a switch tells every case apart.
; targets: interp x86-64 x86-64/v3 aarch64 bpf/v1 bpf/v3 bpf/v4 bpfeb/v4

; run: @rotate_three(1) -> 0x123
; run: @rotate_three(2) -> 0x231
; run: @rotate_three(6) -> 0x312
define i32 @rotate_three(i32 %rounds) {
entry:
  br label %loop
loop:
  %a = phi i32 [ 1, %entry ], [ %b, %loop ]
  %b = phi i32 [ 2, %entry ], [ %c, %loop ]
  %c = phi i32 [ 3, %entry ], [ %a, %loop ]
  %left = phi i32 [ %rounds, %entry ], [ %next, %loop ]
  %next = sub i32 %left, 1
  %again = icmp ne i32 %next, 0
  br i1 %again, label %loop, label %done
done:
  %high = shl i32 %a, 8
  %middle = shl i32 %b, 4
  %both = or i32 %high, %middle
  %r = or i32 %both, %c
  ret i32 %r
}

; run: @classify(-128) -> 1
; run: @classify(-1) -> 2
; run: @classify(0) -> 3
; run: @classify(2) -> 2
; run: @classify(3) -> 0
; run: @classify(127) -> 1
define i32 @classify(i8 %x) {
entry:
  switch i8 %x, label %done [
    i8 -128, label %end
    i8 -1, label %odd
    i8 0, label %zero
    i8 1, label %end
    i8 2, label %odd
    i8 4, label %zero
    i8 127, label %end
  ]
end:
  br label %done
odd:
  br label %done
zero:
  br label %done
done:
  %r = phi i32 [ 0, %entry ], [ 1, %end ], [ 2, %odd ], [ 3, %zero ]
  ret i32 %r
}

; The division must stay behind its test.
; run: @quotient_or_one(7, 0) -> 1
; run: @quotient_or_one(7, 2) -> 3
define i64 @quotient_or_one(i64 %a, i64 %b) {
entry:
  %zero = icmp eq i64 %b, 0
  br i1 %zero, label %done, label %divide
divide:
  %quotient = udiv i64 %a, %b
  br label %done
done:
  %r = phi i64 [ 1, %entry ], [ %quotient, %divide ]
  ret i64 %r
}
