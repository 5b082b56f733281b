; The driver finds the one record in the stack map, and moves the object that it names.
; targets: aarch64

declare void @collect()

define i64 @reads(ptr addrspace(1) %object, i1 %again) gc "statepoint-example" {
  %field = getelementptr i64, ptr addrspace(1) %object, i64 1
  %is_null = icmp eq ptr addrspace(1) %object, null
  call void @collect()
  br i1 %is_null, label %none, label %some
some:
  %value = load i64, ptr addrspace(1) %field
  ret i64 %value
none:
  ret i64 0
}

@__LLVM_StackMaps = external global i8

define ptr @stack_maps() {
  ret ptr @__LLVM_StackMaps
}
