; A profiler's hooks see every call of the source, or only those that inlining leaves, as the attribute says.

define internal i32 @small(i32 %x) alwaysinline "instrument-function-entry-inlined"="mcount" {
  ret i32 %x
}

define i32 @counted(i32 %x) noinline "instrument-function-entry-inlined"="\01mcount" {
  %y = call i32 @small(i32 %x)
  ret i32 %y
}

define i32 @traced(i32 %x) "instrument-function-entry"="__cyg_profile_func_enter" "instrument-function-exit"="__cyg_profile_func_exit" {
  %is_zero = icmp eq i32 %x, 0
  br i1 %is_zero, label %zero, label %other
zero:
  ret i32 7
other:
  %y = musttail call i32 @counted(i32 %x)
  ret i32 %y
}
