; targets: x86-64

declare win64cc <4 x float> @their_blend(<4 x float>, i32, <4 x float>, double, <4 x float>)

; Windows passes what is wider than a word by its address, in a register or on the stack.
define win64cc <4 x float> @our_blend(<4 x float> %a, i32 %n, <4 x float> %b, double %d, <4 x float> %c) {
  %r = call win64cc <4 x float> @their_blend(<4 x float> %c, i32 %n, <4 x float> %a, double %d, <4 x float> %b)
  ret <4 x float> %r
}

; The callee changes its own copy.
define win64cc i64 @spoil(ptr byval([3 x i64]) %words, x86_fp80 %x) noinline {
  %old = load i64, ptr %words
  store volatile i64 0, ptr %words
  %n = fptosi x86_fp80 %x to i64
  %r = add i64 %old, %n
  ret i64 %r
}

define win64cc [4 x i64] @in_memory(i64 %a, double %b) noinline {
  %n = fptosi double %b to i64
  %one = insertvalue [4 x i64] zeroinitializer, i64 %a, 0
  %two = insertvalue [4 x i64] %one, i64 %n, 3
  ret [4 x i64] %two
}

define i64 @copies(ptr %words) {
  %a = call win64cc i64 @spoil(ptr byval([3 x i64]) %words, x86_fp80 0xK40008000000000000000)
  %four = call win64cc [4 x i64] @in_memory(i64 %a, double 100.0)
  %first = extractvalue [4 x i64] %four, 0
  %last = extractvalue [4 x i64] %four, 3
  %r = add i64 %first, %last
  ret i64 %r
}

; Two of these fit the registers, the third goes on the stack, and the word after it takes the last register.
define i128 @wide_variadic(i32 %unused, ...) {
  %list = alloca [3 x ptr]
  call void @llvm.va_start(ptr %list)
  %a = va_arg ptr %list, i128
  %b = va_arg ptr %list, i128
  %c = va_arg ptr %list, i128
  %d = va_arg ptr %list, i64
  %e = va_arg ptr %list, i64
  %f = va_arg ptr %list, i128
  %de = mul i64 %d, %e
  %wide = zext i64 %de to i128
  %ab = sub i128 %a, %b
  %cf = sub i128 %c, %f
  %sum = add i128 %ab, %cf
  %r = add i128 %sum, %wide
  ret i128 %r
}

declare void @llvm.va_start(ptr)
