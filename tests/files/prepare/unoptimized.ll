; What is done for a function that comes with promotable slots.
; targets: interp x86-64

@numbers = global [4 x i32] [i32 1, i32 2, i32 3, i32 4]
@scale = global i32 10

; x86-64 after simplify @threaded: no "phi", no "zext"
; run: @threaded(@scale, 1) -> 5
; run: @threaded(@scale, 0) -> 6
; run: @threaded(@numbers, 1) -> 6
define i32 @threaded(ptr %p, i32 %x) {
entry:
  %both = alloca i32
  %a = icmp ne i32 %x, 0
  br i1 %a, label %second, label %join
second:
  %v = load i32, ptr %p
  %b = icmp sgt i32 %v, 1
  br label %join
join:
  %c = phi i1 [ false, %entry ], [ %b, %second ]
  %wide = zext i1 %c to i32
  store i32 %wide, ptr %both
  %d = load i32, ptr %both
  %e = icmp ne i32 %d, 0
  br i1 %e, label %yes, label %no
yes:
  ret i32 5
no:
  ret i32 6
}

; x86-64 after simplify @flattened: one "select", no "br"
; run: @flattened(-3) -> 3
; run: @flattened(4) -> 4
define i32 @flattened(i32 %x) {
  %r = alloca i32
  store i32 %x, ptr %r
  %negative = icmp slt i32 %x, 0
  br i1 %negative, label %negate, label %done
negate:
  %minus = sub i32 0, %x
  store i32 %minus, ptr %r
  br label %done
done:
  %v = load i32, ptr %r
  ret i32 %v
}

; The second load of %p is known; the third follows a store that may change it.
; x86-64 after simplify @reloaded: 2 "load"
; run: @reloaded(@numbers, @numbers, 0) -> 3
; run: @reloaded(@numbers, @numbers, 1) -> 4
define i32 @reloaded(ptr %p, ptr %q, i1 %writes) {
  %sum = alloca i32
  %a = load i32, ptr %p
  %beside = getelementptr i32, ptr %p, i64 1
  store i32 2, ptr %beside
  %b = load i32, ptr %p
  %c = add i32 %a, %b
  store i32 %c, ptr %sum
  br i1 %writes, label %write, label %done
write:
  store i32 %c, ptr %q
  br label %done
done:
  %d = load i32, ptr %p
  %e = load i32, ptr %sum
  %r = add i32 %d, %e
  ret i32 %r
}

; The loop is tested at its bottom, and @scale is loaded in a new block before it, which is printed last.
; x86-64 after hoist @hoisted: "ret" before "load...@scale", 2 "icmp"
; run: @hoisted(0) -> 4
; run: @hoisted(4) -> 40
define i32 @hoisted(i64 %n) {
  %i = alloca i64
  store i64 0, ptr %i
  br label %test
test:
  %a = load i64, ptr %i
  %more = icmp ult i64 %a, %n
  br i1 %more, label %body, label %done
body:
  %p = getelementptr i32, ptr @numbers, i64 %a
  %v = load i32, ptr %p
  %s = load i32, ptr @scale
  %w = mul i32 %v, %s
  store i32 %w, ptr %p
  %next = add i64 %a, 1
  store i64 %next, ptr %i
  br label %test
done:
  %r = load i32, ptr getelementptr (i32, ptr @numbers, i64 3)
  ret i32 %r
}

; Both edges into `test` are led past it, and `done` gets a parameter that the block which is left behind knows nothing of.
; run: @all_threaded(1) -> 5
; run: @all_threaded(0) -> 9
define i64 @all_threaded(i1 %choice) {
  %result = alloca i64
  %flag = alloca i64
  store i64 9, ptr %result
  store i64 1, ptr %flag
  br i1 %choice, label %set, label %test
set:
  store i64 5, ptr %result
  store i64 0, ptr %flag
  br label %test
test:
  %held = load i64, ptr %flag
  %is_clear = icmp eq i64 %held, 0
  br i1 %is_clear, label %note, label %done
note:
  store volatile i64 1, ptr @noted
  br label %done
done:
  %value = load i64, ptr %result
  ret i64 %value
}

@noted = internal global i64 0
