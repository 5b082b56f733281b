; A refusal names its function, even if it stands before that name.
; x86-64: error "in function `later`: the calling convention `swiftcc` is not supported"
define swiftcc void @later() {
  ret void
}
