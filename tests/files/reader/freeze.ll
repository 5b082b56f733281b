; A frozen value is one value of its type, whatever was promised on the way to it.

; run: @widened(0x7fffffff) -> -2147483648
; x86-64 after simplify @widened: no "nsw"
define i64 @widened(i32 %x) {
  %sum = add nsw i32 %x, 1
  %same = or i32 %sum, 0
  %frozen = freeze i32 %same
  %r = sext i32 %frozen to i64
  ret i64 %r
}

; x86-64 after simplify @joined: no "undef"
define i32 @joined(i1 %known, i32 %x) {
entry:
  br i1 %known, label %given, label %join
given:
  br label %join
join:
  %either = phi i32 [ undef, %entry ], [ %x, %given ]
  %frozen = freeze i32 %either
  ret i32 %frozen
}

; The same through a variable, and through an argument of a function that is inlined.
; x86-64 after simplify @unwritten: no "undef"
define void @unwritten(ptr %use) {
  %variable = alloca <2 x i64>
  %contents = load <2 x i64>, ptr %variable
  %frozen = freeze <2 x i64> %contents
  call void %use(<2 x i64> %frozen, <2 x i64> %frozen)
  ret void
}

define internal i32 @thawed(i32 %x) alwaysinline {
  %frozen = freeze i32 %x
  ret i32 %frozen
}

; x86-64 after simplify @passed: no "undef", no "nsw"
define void @passed(ptr %use, i32 %x) {
  %any = call i32 @thawed(i32 undef)
  %sum = add nsw i32 %x, 1
  %wrapped = call i32 @thawed(i32 %sum)
  call void %use(i32 %any, i32 %any, i32 %wrapped)
  ret void
}
