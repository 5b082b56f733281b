; One rule's two sides, each of which wins where the function has its parts already.

@sink = global i64 0

; run: @shares_the_product(2) -> 42
; x86-64 after combine @shares_the_product: one "mul", fires mul-distributes, fires keep-rivals
; x86-64 --explain=shares_the_product: says "the rival `add` of `mul` saves"
define i64 @shares_the_product(i64 %x) {
  %product = mul i64 %x, 14
  store i64 %product, ptr @sink
  %next = add i64 %x, 1
  %other = mul i64 %next, 14
  ret i64 %other
}

; run: @shares_the_sum(2) -> 42
; x86-64 after combine @shares_the_sum: one "add"
; x86-64 after combine @shares_the_sum --disable-rule=keep-rivals: two "add"
define i64 @shares_the_sum(i64 %x) {
  %next = add i64 %x, 1
  store i64 %next, ptr @sink
  %other = mul i64 %next, 14
  ret i64 %other
}

; The rival of the middle sum does not win, but the last sum's rule sees it.
; run: @constants_meet(10, 20) -> 33
; x86-64 after combine @constants_meet: two "add"
define i64 @constants_meet(i64 %x, i64 %y) {
  %first = add i64 %x, 1
  %middle = add i64 %first, %y
  %last = add i64 %middle, 2
  ret i64 %last
}
