; The ways to write a number or a comment that no compiler uses.
; run: @integers() -> {255, -2, -1, 0, 0x100000000000000ff}
; run: @floats() -> {25.0, 0.125}
; run: @text() -> 47

/* A comment with a "quote, a { brace
   and a ; semicolon. */
@slash = constant [u0x4 x i8] /* not "here": */ c"/**/", align u0x10 ; nor /* here

define cc 8 i32 @same(i32 %x) {
  ret i32 %x
}

define { i32, i32, i32, i32, i128 } @integers() {
  %first = call fastcc i32 @same(i32 u0xFF)
  %all = insertvalue { i32, i32, i32, i32, i128 } { i32 0, i32 s0xE, i32 s0x0001, i32 s0x0, i128 u0x100000000000000FF }, i32 %first, 0
  ret { i32, i32, i32, i32, i128 } %all
}

define { double, float } @floats() {
  ret { double, float } { double +2.5e+01, /* } */ float +1.25e-1 }
}

define i8 @text() {
  %byte = load i8, ptr/**/@slash
  ret i8 %byte
}
