; IR that was made for the host names a CPU that is no level of BPF.
; bpf -march=bpf: has "w1 <<= 1"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

define i32 @twice(i32 %x) uwtable "frame-pointer"="all" "target-cpu"="x86-64" "target-features"="+sse2" {
  %y = shl i32 %x, 1
  ret i32 %y
}
