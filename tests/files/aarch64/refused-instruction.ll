; aarch64: error "no form of this instruction takes these operands"
define void @f() {
  call void asm sideeffect "add x0, x1, #4097", ""()
  ret void
}
