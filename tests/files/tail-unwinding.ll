; An exception passes a `tailcc` function that has jumped to one with more or fewer arguments on the stack.
; targets: x86-64 aarch64

declare void @raise_exception()
declare i32 @__gcc_personality_v0(...)

define tailcc void @many(i64, i64, i64, i64, i64, i64, i64, i64, i64, i64) noinline uwtable {
  call void @raise_exception()
  ret void
}

define tailcc void @grows(i64 %x) noinline uwtable {
  musttail call tailcc void @many(i64 %x, i64 %x, i64 %x, i64 %x, i64 %x, i64 %x, i64 %x, i64 %x, i64 %x, i64 %x)
  ret void
}

define tailcc void @few(i64) noinline uwtable {
  call void @raise_exception()
  ret void
}

; x86-64 @shrinks: no "%rbp"
; aarch64 @shrinks: no "x29"
define tailcc void @shrinks(i64, i64, i64, i64, i64, i64, i64, i64, i64, i64) noinline uwtable {
  tail call tailcc void @few(i64 1)
  ret void
}

define void @between() noinline uwtable {
  call tailcc void @grows(i64 1)
  ret void
}

define i64 @catches(i32 %way, i64 %kept) uwtable personality ptr @__gcc_personality_v0 {
  %local = alloca i64, align 64
  store volatile i64 %kept, ptr %local
  switch i32 %way, label %indirectly [i32 0, label %growing i32 1, label %shrinking]
growing:
  invoke tailcc void @grows(i64 1) to label %returned unwind label %pad
shrinking:
  invoke tailcc void @shrinks(i64 1, i64 1, i64 1, i64 1, i64 1, i64 1, i64 1, i64 1, i64 1, i64 1) to label %returned unwind label %pad
indirectly:
  invoke void @between() to label %returned unwind label %pad
returned:
  ret i64 0
pad:
  %exception = landingpad { ptr, i32 } cleanup
  %found = load volatile i64, ptr %local
  ret i64 %found
}
