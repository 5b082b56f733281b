; The outputs of `asm goto` are there on every edge.
; targets: x86-64

; run: @next(4) -> 5
; run: @next(-4) -> 6
; run: @next(0) -> 101
define i32 @next(i32 %x) {
entry:
  %y = callbr i32 asm sideeffect "leal 1($1), $0; testl $1, $1; js ${2:l}; jz ${3:l}", "=&r,r,!i,!i,~{flags}"(i32 %x)
          to label %join [label %negative, label %zero]
negative:
  %doubled = mul i32 %y, -2
  br label %join
zero:
  %more = add i32 %y, 100
  br label %join
join:
  %r = phi i32 [ %y, %entry ], [ %doubled, %negative ], [ %more, %zero ]
  ret i32 %r
}

; The label leads back to the assembly itself, with a flag and a float among the outputs.
; run: @doubles(3) -> 8.0
define double @doubles(i32 %count) {
entry:
  br label %loop
loop:
  %n = phi i32 [ %count, %entry ], [ %left, %again ]
  %x = phi double [ 1.0, %entry ], [ %next, %again ]
  %all = callbr { i32, double, i8 } asm sideeffect "addsd $1, $1; decl $0; jnz ${5:l}", "=r,=x,={@ccz},0,1,!i"(i32 %n, double %x)
          to label %done [label %again]
again:
  %left = extractvalue { i32, double, i8 } %all, 0
  %next = extractvalue { i32, double, i8 } %all, 1
  br label %loop
done:
  %last = extractvalue { i32, double, i8 } %all, 1
  %zero = extractvalue { i32, double, i8 } %all, 2
  %one = uitofp i8 %zero to double
  %r = fmul double %last, %one
  ret double %r
}
