; A callee that wrote only through its argument still writes once that has gone, since every call gave one address.
; targets: interp x86-64

@cell = global i64 0

define internal void @add_five(ptr %p) noinline {
  %old = load i64, ptr %p
  %new = add i64 %old, 5
  store i64 %new, ptr %p
  ret void
}

define internal i64 @read_back(i64 %start) noinline {
  store i64 %start, ptr @cell
  call void @add_five(ptr @cell)
  %r = load i64, ptr @cell
  ret i64 %r
}

; run: @bound_address() -> 6
define i64 @bound_address() {
  %r = call i64 @read_back(i64 1)
  ret i64 %r
}
