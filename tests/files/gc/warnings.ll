; A derived pointer must not leave the function's sight.
; targets: x86-64
; x86-64: says ":11:...a derived pointer is stored", says ":13:...is passed to a function that can collect", says ":14:...is returned"

declare void @take(ptr addrspace(1))

define ptr addrspace(1) @leak(ptr addrspace(1) %object) gc "statepoint-example" {
  %field = getelementptr i8, ptr addrspace(1) %object, i64 8
  %start = getelementptr i8, ptr addrspace(1) %field, i64 -8
  store ptr addrspace(1) %start, ptr addrspace(1) %field
  store ptr addrspace(1) %field, ptr addrspace(1) %object
  call void @take(ptr addrspace(1) %field) "gc-leaf-function"
  call void @take(ptr addrspace(1) %field)
  ret ptr addrspace(1) %field
}

; Nor is a pointer tracked once it is cast out of the collector's address space.
; x86-64: says ":22:...cast out of address space 1 is used after this call"
define i64 @cast(ptr addrspace(1) %object) gc "statepoint-example" {
  %plain = addrspacecast ptr addrspace(1) %object to ptr
  %field = getelementptr i8, ptr %plain, i64 8
  call void @take(ptr addrspace(1) null)
  %value = load i64, ptr %field
  ret i64 %value
}
