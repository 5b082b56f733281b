; What the rest of the compiler does for loops.
; targets: interp x86-64

@code = global [5 x i8] c"\00\01\02\03\04"

; The address of the jump table is made once.
; x86-64 @dispatch: "lea...rip" before "movzb"
; run: @dispatch(@code) -> 32
define i32 @dispatch(ptr %code) {
entry:
  br label %fetch
fetch:
  %p = phi ptr [ %code, %entry ], [ %next, %a ], [ %next, %b ], [ %next, %c ], [ %next, %d ]
  %x = phi i32 [ 1, %entry ], [ %xa, %a ], [ %xb, %b ], [ %xc, %c ], [ %xd, %d ]
  %opcode = load i8, ptr %p
  %next = getelementptr i8, ptr %p, i64 1
  switch i8 %opcode, label %trap [ i8 0, label %a  i8 1, label %b  i8 2, label %c  i8 3, label %d  i8 4, label %done ]
a:
  %xa = add i32 %x, 3
  br label %fetch
b:
  %xb = mul i32 %x, %x
  br label %fetch
c:
  %xc = shl i32 %x, 2
  br label %fetch
d:
  %xd = lshr i32 %x, 1
  br label %fetch
trap:
  call void @llvm.trap()
  unreachable
done:
  ret i32 %x
}
declare void @llvm.trap()

; An index that is masked by the length less one is in range unless the length is 0.
; x86-64 after combine @in_table: no "and", has "icmp ne"
; run: @in_table(77, 0) -> 0
; run: @in_table(77, 5) -> 1
define i1 @in_table(i64 %hash, i64 %length) {
  %mask = add i64 %length, -1
  %index = and i64 %hash, %mask
  %inside = icmp ult i64 %index, %length
  ret i1 %inside
}
