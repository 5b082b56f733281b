; x86-64: error "a variadic `preserve_nonecc` function is not supported"
define void @calls(ptr %function) {
  call preserve_nonecc void (...) %function(i64 1)
  ret void
}
