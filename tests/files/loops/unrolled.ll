; The addresses of a loop that came unrolled lie a constant apart, and so need only one variable.
; run: @fields(@table, 4) -> 16
; run: @fields(@table, 2) -> 4
; x86-64: fires share-variable
@table = global [4 x [3 x i64]] [[3 x i64] [i64 1, i64 0, i64 0], [3 x i64] [i64 3, i64 0, i64 0],
                                 [3 x i64] [i64 5, i64 0, i64 0], [3 x i64] [i64 7, i64 0, i64 0]]
define i64 @fields(ptr %rows, i64 %n) local_unnamed_addr {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i64 [ 0, %entry ], [ %both, %loop ]
  %first = getelementptr [3 x i64], ptr %rows, i64 %i
  %a = load volatile i64, ptr %first
  %j = add i64 %i, 1
  %second = getelementptr [3 x i64], ptr %rows, i64 %j
  %b = load volatile i64, ptr %second
  %one = add i64 %sum, %a
  %both = add i64 %one, %b
  %next = add i64 %i, 2
  %again = icmp ult i64 %next, %n
  br i1 %again, label %loop, label %done
done:
  ret i64 %both
}
