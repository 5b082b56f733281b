declare void @use(ptr)

; x86-64: says "roomy...the stack frame has 312 bytes, which is over the limit of 300"
; bpf: says "roomy...the stack frame has 304 bytes, which is over the limit of 300"
define void @roomy() "warn-stack-size"="300" {
  %array = alloca [304 x i8], align 8
  call void @use(ptr %array)
  ret void
}
