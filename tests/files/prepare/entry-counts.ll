; A function that a profile never saw run is cold.

; x86-64: one ".text.unlikely"
; aarch64: one ".text.unlikely"
; bpf: no "unlikely"
; x86-64 @ran: has "never_ran"
; x86-64 after simplify: one "define ... cold"
define i32 @ran(i32 %n) !prof !1 {
  %next = call i32 @never_ran(i32 %n)
  ret i32 %next
}

; A sampling profiler says this of a function for which it has nothing.
define i32 @unknown(i32 %n) !prof !2 {
  ret i32 %n
}

define i32 @never_ran(i32 %n) !prof !0 {
  %next = add i32 %n, 1
  ret i32 %next
}

!0 = !{!"function_entry_count", i64 0}
!1 = !{!"function_entry_count", i64 1000}
!2 = !{!"function_entry_count", i64 -1}
