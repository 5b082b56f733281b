; Short comparisons of memory need no call.
; targets: x86-64

@text = global [8 x i8] c"abcdefg\00"
@other = global [8 x i8] c"abcdeha\00"

; x86-64 after simplify @same_seven: no "call", 4 "load i32"
; run: @same_seven(@text, @text) -> 1
; run: @same_seven(@text, @other) -> 0
define i1 @same_seven(ptr %a, ptr %b) {
  %order = call i32 @memcmp(ptr %a, ptr %b, i64 7)
  %r = icmp eq i32 %order, 0
  ret i1 %r
}

; x86-64 after simplify @order_eight: no "call...@memcmp"
; run: @order_eight(@text, @other) -> -1
; run: @order_eight(@other, @text) -> 1
; run: @order_eight(@text, @text) -> 0
define i32 @order_eight(ptr %a, ptr %b) {
  %order = call i32 @memcmp(ptr %a, ptr %b, i64 8)
  %sign = call i32 @llvm.scmp.i32.i32(i32 %order, i32 0)
  ret i32 %sign
}

; x86-64 after simplify @order_seven: has "call...@memcmp"
define i32 @order_seven(ptr %a, ptr %b) {
  %order = call i32 @memcmp(ptr %a, ptr %b, i64 7)
  ret i32 %order
}

declare i32 @llvm.scmp.i32.i32(i32, i32)
declare i32 @memcmp(ptr, ptr, i64) nounwind willreturn memory(argmem: read)
