; A call of a function that has the `warning` attribute is made, and reported.
; x86-64 @f: says "must not be called: use another", has "old"

declare void @old() "dontcall-warn"="use another"

define void @f() {
  call void @old()
  ret void
}
