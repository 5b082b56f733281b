; An array that no frame could hold goes, if each load from it can have the value that was stored.
; bpf: two "call 5", no "r10"

define i64 @needless_array(i64 %i) {
  %array = alloca [200 x i64]
  %at = getelementptr i64, ptr %array, i64 %i
  %start = call i64 inttoptr (i64 5 to ptr)()
  store i64 %start, ptr %at
  call i64 inttoptr (i64 5 to ptr)()
  %again = load i64, ptr %at
  ret i64 %again
}
