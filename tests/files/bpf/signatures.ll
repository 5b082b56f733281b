; Static functions take any number of arguments, and return aggregates.
; targets: interp bpf bpf/v1 bpfeb
; run: @many(1, 100) -> 2098
; run: @pair(17, 5) -> 302

define internal i64 @weigh(i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i8 signext %f, i32 %g) noinline {
  %f.wide = sext i8 %f to i64
  %g.wide = zext i32 %g to i64
  %ab = add i64 %a, %b
  %cd = mul i64 %c, %d
  %eg = mul i64 %e, %g.wide
  %abcd = sub i64 %ab, %cd
  %efg = add i64 %eg, %f.wide
  %all = add i64 %abcd, %efg
  ret i64 %all
}

define i64 @many(i64 %x, i64 %y) {
  %sum = call i64 @weigh(i64 %x, i64 %y, i64 %x, i64 2, i64 %y, i8 signext -1, i32 20)
  ret i64 %sum
}

define internal { i64, i32 } @divide(i64 %a, i64 %b) noinline {
  %quotient = udiv i64 %a, %b
  %remainder = urem i64 %a, %b
  %narrow = trunc i64 %remainder to i32
  %first = insertvalue { i64, i32 } poison, i64 %quotient, 0
  %both = insertvalue { i64, i32 } %first, i32 %narrow, 1
  ret { i64, i32 } %both
}

define i64 @pair(i64 %a, i64 %b) {
  %both = call { i64, i32 } @divide(i64 %a, i64 %b)
  %quotient = extractvalue { i64, i32 } %both, 0
  %remainder = extractvalue { i64, i32 } %both, 1
  %hundreds = mul i64 %quotient, 100
  %wide = zext i32 %remainder to i64
  %digits = add i64 %hundreds, %wide
  ret i64 %digits
}
