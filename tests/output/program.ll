; Prints one number for each kind of symbol and section.

$shared = comdat any

@format = private unnamed_addr constant [4 x i8] c"%d \00"
@zeros = global [100000 x i32] zeroinitializer
@tentative = common global i32 0
@pair = global [2 x i32] [i32 1, i32 2]
@second = alias i32, getelementptr (i32, ptr @pair, i64 1)
@pointers = constant [2 x ptr] [ptr @second, ptr @shared]
@distance = constant i32 trunc (i64 sub (i64 ptrtoint (ptr @four to i64), i64 ptrtoint (ptr @distance to i64)) to i32)
@missing = extern_weak global i32
@first_entry = global i32 5, section "entries"
@second_entry = global i32 6, section "entries"
@__start_entries = external hidden global i32
@__stop_entries = external hidden global i32
@general = thread_local global i32 7
@dynamic = internal thread_local(localdynamic) global i32 8
@initial = thread_local(initialexec) global i32 0
@steps = internal constant [2 x i32] [i32 0, i32 trunc (i64 sub (i64 ptrtoint (ptr blockaddress(@jump, %far) to i64), i64 ptrtoint (ptr blockaddress(@jump, %near) to i64)) to i32)]
@"odd \22name\22; #" = global i32 12
@llvm.global_ctors = appending global [2 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @late, ptr null }, { i32, ptr, ptr } { i32 200, ptr @early, ptr null }]
@llvm.global_dtors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @last, ptr null }]

@chosen = ifunc i32 (), ptr @choose

declare i32 @printf(ptr, ...)

define internal void @show(i32 %number) noinline {
  call i32 (ptr, ...) @printf(ptr @format, i32 %number)
  ret void
}

define internal void @show_at(ptr %p) noinline {
  %number = load volatile i32, ptr %p
  call void @show(i32 %number)
  ret void
}

define internal void @early() {
  call void @show(i32 -2)
  ret void
}

define internal void @late() {
  call void @show(i32 -1)
  ret void
}

define internal void @last() {
  call void @show(i32 99)
  ret void
}

define linkonce_odr i32 @shared(i32 %a) noinline comdat {
  switch i32 %a, label %other [ i32 0, label %a0  i32 1, label %a1  i32 2, label %a2  i32 3, label %a3  i32 4, label %a4 ]
a0:
  call void @show(i32 30)
  br label %other
a1:
  call void @show(i32 3)
  ret i32 1
a2:
  call void @show_at(ptr @pair)
  ret i32 2
a3:
  ret i32 7
a4:
  call void @last()
  ret i32 4
other:
  ret i32 0
}

define internal i32 @four() {
  ret i32 4
}

define internal ptr @choose() {
  ret ptr @four
}

define internal i32 @jump(i64 %which) noinline {
  %entry = getelementptr i32, ptr @steps, i64 %which
  %step = load volatile i32, ptr %entry
  %to = getelementptr i8, ptr blockaddress(@jump, %near), i32 %step
  indirectbr ptr %to, [label %near, label %far]
near:
  ret i32 0
far:
  ret i32 10
}

define i32 @scale(double %a) noinline cold {
  %product = fmul double %a, 5.5
  %r = fptosi double %product to i32
  ret i32 %r
}

define i32 @main() {
  call void @show_at(ptr getelementptr (i32, ptr @zeros, i64 99999))
  call void @show_at(ptr @tentative)
  %aliased = load volatile ptr, ptr @pointers
  call void @show_at(ptr %aliased)
  %function = load volatile ptr, ptr getelementptr (ptr, ptr @pointers, i64 1)
  call i32 %function(i32 1)
  %offset = load volatile i32, ptr @distance
  %relative = getelementptr i8, ptr @distance, i32 %offset
  %four = call i32 %relative()
  call void @show(i32 %four)
  %resolved = call i32 @chosen()
  call void @show(i32 %resolved)
  call void @show_at(ptr @__start_entries)
  call void @show_at(ptr getelementptr (i32, ptr @__stop_entries, i64 -1))
  call void @show_at(ptr @general)
  call void @show_at(ptr @dynamic)
  store i32 9, ptr @initial
  call void @show_at(ptr @initial)
  %ten = call i32 @jump(i64 1)
  call void @show(i32 %ten)
  %eleven = call i32 @scale(double 2.0)
  call void @show(i32 %eleven)
  call void @show_at(ptr @"odd \22name\22; #")
  %present = icmp ne ptr @missing, null
  %status = zext i1 %present to i32
  ret i32 %status
}
