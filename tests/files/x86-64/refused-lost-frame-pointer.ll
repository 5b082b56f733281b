; x86-64: error "a function with a frame pointer cannot call one with"
define void @calls(ptr %function) "frame-pointer"="all" {
  call void %function() "no_callee_saved_registers"
  ret void
}
