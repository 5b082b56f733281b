; What `-Os` and `-Oz` change in the last stages.
; targets: interp x86-64

; run: @small_constant() -> 43
; x86-64 @small_constant: has "movl $42", no "pushq $42"
; x86-64 -Os @small_constant: has "movl $42"
; x86-64 -Oz @small_constant: one "pushq $42", no "movl $42"
define i32 @small_constant() {
  %given = call i32 @same(i32 42)
  %r = add i32 %given, 1
  ret i32 %r
}

; run: @by_attribute() -> 0
; x86-64 @by_attribute: one "pushq $-1"
define i64 @by_attribute() minsize {
  %given = call i64 @same_word(i64 -1)
  %r = add i64 %given, 1
  ret i64 %r
}

; A call that ends a function with nothing in its frame is a jump, marked or not.
; x86-64 @passes_on: one "jmp same", no "callq"
define i32 @passes_on(i32 %x) {
  %r = call i32 @same(i32 %x)
  ret i32 %r
}

define weak i32 @same(i32 %x) {
  ret i32 %x
}

define weak i64 @same_word(i64 %x) {
  ret i64 %x
}
