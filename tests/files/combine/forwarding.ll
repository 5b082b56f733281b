; Loads whose bytes are known, and what may lie between them and the store.

@a = global [4 x i64] [i64 578437695752307201, i64 1157159078456920585, i64 3, i64 4], align 16
@b = global [4 x i64] zeroinitializer, align 16
@text = constant [4 x i8] c"abcd"

; run: @pieces(@b, 0x1122334455667788) -> 0x11223344556677ff
; x86-64 after combine @pieces: no "load", fires forward-store, fires forward-piece
define i64 @pieces(ptr %p, i64 %x) {
  store i64 %x, ptr %p
  %whole = load i64, ptr %p
  %p1 = getelementptr i8, ptr %p, i64 1
  %byte = load i8, ptr %p1
  %wide = zext i8 %byte to i64
  %sum = add i64 %whole, %wide
  ret i64 %sum
}

; run: @several(@b, 0x1234) -> 0x12340007
; x86-64 after combine @several: no "load", fires forward-several
define i32 @several(ptr %p, i16 %x) {
  %p2 = getelementptr i8, ptr %p, i64 2
  store i16 %x, ptr %p2
  store i16 7, ptr %p
  %both = load i32, ptr %p
  ret i32 %both
}

; run: @far(@b, @a, 9, 0) -> 9
; x86-64 after combine @far: no "load"
define i64 @far(ptr %p, ptr noalias %q, i64 %x, i8 %byte) {
  store i64 %x, ptr %p
  %p8 = getelementptr i8, ptr %p, i64 8
  store i8 %byte, ptr %p8
  %q1 = getelementptr i8, ptr %q, i64 1
  store i8 %byte, ptr %q1
  %p10 = getelementptr i8, ptr %p, i64 10
  store i8 %byte, ptr %p10
  %q3 = getelementptr i8, ptr %q, i64 3
  store i8 %byte, ptr %q3
  %p12 = getelementptr i8, ptr %p, i64 12
  store i8 %byte, ptr %p12
  %q5 = getelementptr i8, ptr %q, i64 5
  store i8 %byte, ptr %q5
  %p14 = getelementptr i8, ptr %p, i64 14
  store i8 %byte, ptr %p14
  %q7 = getelementptr i8, ptr %q, i64 7
  store i8 %byte, ptr %q7
  %p16 = getelementptr i8, ptr %p, i64 16
  store i8 %byte, ptr %p16
  %q9 = getelementptr i8, ptr %q, i64 9
  store i8 %byte, ptr %q9
  %p18 = getelementptr i8, ptr %p, i64 18
  store i8 %byte, ptr %p18
  %q11 = getelementptr i8, ptr %q, i64 11
  store i8 %byte, ptr %q11
  %p20 = getelementptr i8, ptr %p, i64 20
  store i8 %byte, ptr %p20
  %q13 = getelementptr i8, ptr %q, i64 13
  store i8 %byte, ptr %q13
  %p22 = getelementptr i8, ptr %p, i64 22
  store i8 %byte, ptr %p22
  %q15 = getelementptr i8, ptr %q, i64 15
  store i8 %byte, ptr %q15
  %p24 = getelementptr i8, ptr %p, i64 24
  store i8 %byte, ptr %p24
  %q17 = getelementptr i8, ptr %q, i64 17
  store i8 %byte, ptr %q17
  %p26 = getelementptr i8, ptr %p, i64 26
  store i8 %byte, ptr %p26
  %q19 = getelementptr i8, ptr %q, i64 19
  store i8 %byte, ptr %q19
  %p28 = getelementptr i8, ptr %p, i64 28
  store i8 %byte, ptr %p28
  %q21 = getelementptr i8, ptr %q, i64 21
  store i8 %byte, ptr %q21
  %p30 = getelementptr i8, ptr %p, i64 30
  store i8 %byte, ptr %p30
  %q23 = getelementptr i8, ptr %q, i64 23
  store i8 %byte, ptr %q23
  %y = load i64, ptr %p
  ret i64 %y
}

; run: @past_branch(@b, @a, 1) -> 18
; x86-64 after combine @past_branch: one "load", fires repeated-load
define i64 @past_branch(ptr %p, ptr %q, i1 %c) {
  %x = load i64, ptr %p, !tbaa !3
  br i1 %c, label %write, label %join
write:
  store float 1.0, ptr %q, !tbaa !4
  br label %join
join:
  %y = load i64, ptr %p, !tbaa !3
  %sum = add i64 %x, %y
  ret i64 %sum
}

; run: @scoped(@b, @a) -> 5
; x86-64 after combine @scoped: no "load"
define i64 @scoped(ptr %p, ptr %q) {
  store i64 5, ptr %p, !alias.scope !7
  store i64 6, ptr %q, !noalias !7
  %x = load i64, ptr %p, !alias.scope !7
  ret i64 %x
}

; run: @may_alias(@b, @b) -> 6
; x86-64 after combine @may_alias: one "load"
; x86-64 --explain=may_alias: says "load i64: not forwarded: may alias the store at line"
define i64 @may_alias(ptr %p, ptr %q) {
  store i64 5, ptr %p
  store i64 6, ptr %q
  %x = load i64, ptr %p
  ret i64 %x
}

; run: @constant() -> 0x6362
; x86-64 after combine @constant: no "load", fires load-constant
; x86-64 --disable-rule=load-constant after combine @constant: one "load"
; x86-64 --rewrite-limit=0 after combine @constant: one "load"
define i16 @constant() {
  %p = getelementptr i8, ptr @text, i64 1
  %x = load i16, ptr %p, align 1
  ret i16 %x
}

; x86-64 after combine @aligned: one "load i64, ptr @a, align 16", fires infer-alignment
define i64 @aligned() {
  %x = load i64, ptr @a, align 1
  ret i64 %x
}

; x86-64 after combine @aligned_volatile: one "load volatile i32, ptr ..., align 4"
define i32 @aligned_volatile() {
  %p = getelementptr i8, ptr @a, i64 4
  %x = load volatile i32, ptr %p, align 1
  ret i32 %x
}

; The load passes a store to another field, and becomes an operand.
; run: @folded(@b, 1) -> 7
; x86-64 after schedule @folded: "store" before "load"
define i64 @folded(ptr %p, i64 %x) {
  %y = load i64, ptr %p
  %p8 = getelementptr i8, ptr %p, i64 8
  store i64 0, ptr %p8
  %sum = add i64 %x, %y
  ret i64 %sum
}

!0 = !{!"root"}
!1 = !{!"long", !0, i64 0}
!2 = !{!"float", !0, i64 0}
!3 = !{!1, !1, i64 0}
!4 = !{!2, !2, i64 0}
!5 = distinct !{!5}
!6 = distinct !{!6, !5}
!7 = !{!6}
