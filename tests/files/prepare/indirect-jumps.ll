; Two indirect jumps share one, although a value of the first is used behind it and a target has another way in.
; targets: interp x86-64
; x86-64 after switches: one "indirectbr"
; run: @hop(0, 5) -> 30
; run: @hop(1, 5) -> 5
; run: @hop(2, 5) -> 105
; run: @hop(3, 5) -> 1
define i32 @hop(i32 %way, i32 %x) {
entry:
  %odd = trunc i32 %way to i1
  %first = icmp ult i32 %way, 2
  br i1 %first, label %one, label %other
one:
  %tripled = mul i32 %x, 3
  %a = select i1 %odd, ptr blockaddress(@hop, %join), ptr blockaddress(@hop, %private)
  indirectbr ptr %a, [label %private, label %join]
other:
  br i1 %odd, label %join, label %two
two:
  %raised = add i32 %x, 100
  indirectbr ptr blockaddress(@hop, %join), [label %join]
private:
  %doubled = shl i32 %tripled, 1
  ret i32 %doubled
join:
  %r = phi i32 [ %x, %one ], [ %raised, %two ], [ 1, %other ]
  ret i32 %r
}
