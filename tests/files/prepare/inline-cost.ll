; A callee is judged by what would be left of it at each call, and by how often that call runs.
; targets: interp x86-64

@sink = global i64 0

; Too large in general, but a mode of 0 leaves one addition.
define i64 @by_mode(i64 %mode, i64 %x) {
  %is_simple = icmp eq i64 %mode, 0
  br i1 %is_simple, label %simple, label %long
simple:
  %r = add i64 %x, 1
  ret i64 %r
long:
  call void @note(i64 %x)
  call void @note(i64 %mode)
  call void @note(i64 %x)
  call void @note(i64 %mode)
  ret i64 0
}

; run: @constant_mode(4) -> 5
; x86-64 after module @constant_mode: no "call"
define i64 @constant_mode(i64 %x) {
  %r = call i64 @by_mode(i64 0, i64 %x)
  ret i64 %r
}

; run: @any_mode(0, 4) -> 5
; x86-64 after module @any_mode: one "@by_mode"
define i64 @any_mode(i64 %mode, i64 %x) {
  %r = call i64 @by_mode(i64 %mode, i64 %x)
  ret i64 %r
}

define internal i64 @medium(i64 %x) {
  call void @note(i64 %x)
  %y = mul i64 %x, %x
  call void @note(i64 %y)
  %z = mul i64 %y, %x
  call void @note(i64 %z)
  ret i64 %z
}

; run: @usual(2) -> 8
; x86-64 after module @usual: no "@medium"
define i64 @usual(i64 %x) {
  %r = call i64 @medium(i64 %x)
  ret i64 %r
}

; run: @unlikely(2) -> 8
; x86-64 after module @unlikely: 2 "@medium"
define i64 @unlikely(i64 %x) {
  %is_two = icmp eq i64 %x, 2
  br i1 %is_two, label %rare, label %common, !prof !0
rare:
  %first = call i64 @medium(i64 1)
  %r = call i64 @medium(i64 %x)
  ret i64 %r
common:
  ret i64 0
}

; x86-64 after module @small: one "@medium"
define i64 @small(i64 %x) optsize {
  %r = call i64 @medium(i64 %x)
  ret i64 %r
}

; A call through a constant table becomes direct once the table's user is inlined, and is then inlined too.
@methods = internal constant { i64, ptr } { i64 8, ptr @triple }

define internal i64 @triple(i64 %x) {
  %r = mul i64 %x, 3
  ret i64 %r
}

define internal i64 @dispatch(ptr %table, i64 %x) {
  %entry = getelementptr i8, ptr %table, i64 8
  %method = load ptr, ptr %entry
  %r = call i64 %method(i64 %x)
  ret i64 %r
}

; run: @through_table(5) -> 15
; x86-64 after module @through_table: no "call"
define i64 @through_table(i64 %x) {
  %r = call i64 @dispatch(ptr @methods, i64 %x)
  ret i64 %r
}

; Of two functions that call each other, one is left.
define internal i64 @is_even(i64 %n) {
  %done = icmp eq i64 %n, 0
  br i1 %done, label %yes, label %more
yes:
  ret i64 1
more:
  %fewer = sub i64 %n, 1
  %r = call i64 @is_odd(i64 %fewer)
  ret i64 %r
}

define internal i64 @is_odd(i64 %n) {
  %done = icmp eq i64 %n, 0
  br i1 %done, label %no, label %more
no:
  ret i64 0
more:
  %fewer = sub i64 %n, 1
  %r = call i64 @is_even(i64 %fewer)
  ret i64 %r
}

; run: @parity(7) -> 0
; run: @parity(10) -> 1
; x86-64 after module: one "define internal i64 @is_"
define i64 @parity(i64 %n) {
  %r = call i64 @is_even(i64 %n)
  ret i64 %r
}

define weak void @note(i64 %x) {
  store volatile i64 %x, ptr @sink
  ret void
}

!0 = !{!"branch_weights", i32 1, i32 2000}
