; Optimized data beside raw code, as rustc links it, does not keep the optimizer from that code.
; run: @outer(4) -> 5
; x86-64 @outer: no "inner"

@from_library = local_unnamed_addr global i64 0

define internal i64 @inner(i64 %x) unnamed_addr {
  %next = add i64 %x, 1
  ret i64 %next
}

define i64 @outer(i64 %x) unnamed_addr {
  %result = call i64 @inner(i64 %x)
  ret i64 %result
}
