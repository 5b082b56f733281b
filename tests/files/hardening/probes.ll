; targets: x86-64
; The driver runs each function on stacks that end at many distances from a guard page.

declare void @use(ptr)

define void @aligned() "probe-stack"="inline-asm" {
  %a = alloca i8, align 32768
  call void @use(ptr %a)
  ret void
}

; Neither the size nor the alignment reaches a page, but their sum does.
define void @nearly_a_page() "probe-stack"="inline-asm" {
  %a = alloca [2048 x i8], align 2048
  %b = alloca [2000 x i8], align 2048
  call void @use(ptr %a)
  call void @use(ptr %b)
  ret void
}

define void @dynamic() "probe-stack"="inline-asm" {
  br label %later
later:
  %a = alloca i8, i64 5000, align 16384
  call void @use(ptr %a)
  ret void
}

define void @looped() "probe-stack"="inline-asm" {
  %a = alloca [45000 x i8]
  call void @use(ptr %a)
  ret void
}

; x86-64 @small_guard: 3 "subq $1024, %rsp"
define void @small_guard() "probe-stack"="inline-asm" "stack-probe-size"="1030" {
  %a = alloca [3500 x i8]
  call void @use(ptr %a)
  ret void
}

define internal void @inlined() alwaysinline "probe-stack"="inline-asm" "stack-probe-size"="1024" {
  %a = alloca [3500 x i8]
  call void @use(ptr %a)
  ret void
}

; x86-64 @inherits: 3 "subq $1024, %rsp"
define void @inherits() "probe-stack"="inline-asm" {
  call void @inlined()
  ret void
}
