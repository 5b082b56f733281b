; Each form that a switch can take, with the values on both sides of each boundary.
; targets: interp x86-64

; x86-64 after switches @dense: one "switch", one "icmp"
; run: @dense(-128) -> 0
; run: @dense(-3) -> 0
; run: @dense(-2) -> 1
; run: @dense(0) -> 3
; run: @dense(1) -> 0
; run: @dense(3) -> 5
; run: @dense(4) -> 0
define i32 @dense(i8 %x) {
  switch i8 %x, label %other [
    i8 -2, label %give1
    i8 -1, label %give2
    i8 0, label %give3
    i8 2, label %give4
    i8 3, label %give5
  ]
give1:
  ret i32 1
give2:
  ret i32 2
give3:
  ret i32 3
give4:
  ret i32 4
give5:
  ret i32 5
other:
  ret i32 0
}

; x86-64 after switches @exhaustive: one "switch", no "icmp"
; run: @exhaustive(-2) -> 1
; run: @exhaustive(3) -> 5
define i32 @exhaustive(i32 %x) {
  switch i32 %x, label %other [
    i32 -2, label %give1
    i32 -1, label %give2
    i32 0, label %give3
    i32 2, label %give4
    i32 3, label %give5
  ]
give1:
  ret i32 1
give2:
  ret i32 2
give3:
  ret i32 3
give4:
  ret i32 4
give5:
  ret i32 5
other:
  unreachable
}

; x86-64 after switches @forbidden: no "switch"
; run: @forbidden(-3) -> 0
; run: @forbidden(-2) -> 1
; run: @forbidden(-1) -> 2
; run: @forbidden(0) -> 3
; run: @forbidden(1) -> 0
; run: @forbidden(2) -> 4
; run: @forbidden(3) -> 5
; run: @forbidden(4) -> 0
define i32 @forbidden(i32 %x) "no-jump-tables"="true" {
  switch i32 %x, label %other [
    i32 -2, label %give1
    i32 -1, label %give2
    i32 0, label %give3
    i32 2, label %give4
    i32 3, label %give5
  ]
give1:
  ret i32 1
give2:
  ret i32 2
give3:
  ret i32 3
give4:
  ret i32 4
give5:
  ret i32 5
other:
  ret i32 0
}

; x86-64 after switches @blanks: one "lshr", 2 "icmp"
; run: @blanks(-1) -> 0
; run: @blanks(8) -> 0
; run: @blanks(9) -> 1
; run: @blanks(11) -> 0
; run: @blanks(13) -> 1
; run: @blanks(32) -> 1
; run: @blanks(33) -> 0
; run: @blanks(73) -> 0
define i32 @blanks(i32 %x) {
  switch i32 %x, label %other [
    i32 9, label %give1
    i32 10, label %give1
    i32 13, label %give1
    i32 32, label %give1
  ]
give1:
  ret i32 1
other:
  ret i32 0
}

; x86-64 after switches @extremes: no "switch"
; run: @extremes(-9223372036854775808) -> 1
; run: @extremes(-9223372036854775807) -> 0
; run: @extremes(-1000) -> 2
; run: @extremes(499) -> 0
; run: @extremes(500) -> 3
; run: @extremes(501) -> 3
; run: @extremes(502) -> 0
; run: @extremes(70000) -> 4
; run: @extremes(9223372036854775806) -> 0
; run: @extremes(9223372036854775807) -> 5
define i32 @extremes(i64 %x) {
  switch i64 %x, label %other [
    i64 -9223372036854775808, label %give1
    i64 -1000, label %give2
    i64 500, label %give3
    i64 501, label %give3
    i64 70000, label %give4
    i64 9223372036854775807, label %give5
  ]
give1:
  ret i32 1
give2:
  ret i32 2
give3:
  ret i32 3
give4:
  ret i32 4
give5:
  ret i32 5
other:
  ret i32 0
}

; x86-64 after switches @dominant: "icmp eq" before "icmp ule"
; run: @dominant(-2) -> 1
; run: @dominant(1) -> 0
; run: @dominant(2) -> 4
; run: @dominant(3) -> 5
define i32 @dominant(i32 %x) {
  switch i32 %x, label %other [
    i32 -2, label %give1
    i32 -1, label %give2
    i32 0, label %give3
    i32 2, label %give4
    i32 3, label %give5
  ], !prof !0
give1:
  ret i32 1
give2:
  ret i32 2
give3:
  ret i32 3
give4:
  ret i32 4
give5:
  ret i32 5
other:
  ret i32 0
}

!0 = !{!"branch_weights", i32 1, i32 1, i32 1, i32 1, i32 900, i32 1}
