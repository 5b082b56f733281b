; Every way of building a frame and of leaving one. Each function adds to a sum, which the driver checks.
target triple = "x86_64-unknown-linux-gnu"

declare void @use(ptr)

@pointer = global ptr @eight
@counter = global i64 0

define i64 @eight(i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f, i64 %g, i64 %h) noinline #0 {
  %tens = mul i64 %g, 10
  %r = add i64 %tens, %h
  ret i64 %r
}

define i64 @swaps(i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f, i64 %g, i64 %h) noinline #0 {
  call void @use(ptr null)
  %callee = load volatile ptr, ptr @pointer
  %r = musttail call i64 %callee(i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f, i64 %h, i64 %g)
  ret i64 %r
}

define tailcc i64 @few(i64 %x) noinline #0 {
  call void @use(ptr null)
  %r = musttail call tailcc i64 @many(i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 1, i64 2, i64 3, i64 %x)
  ret i64 %r
}

define tailcc i64 @many(i64, i64, i64, i64, i64, i64, i64 %a, i64 %b, i64 %c, i64 %x) noinline #0 {
  %done = icmp ugt i64 %x, 5
  br i1 %done, label %stop, label %again
stop:
  ret i64 %x
again:
  %more = add i64 %x, %c
  %r = musttail call tailcc i64 @few(i64 %more)
  ret i64 %r
}

define i64 @early(i64 %x) noinline #0 {
  %zero = icmp eq i64 %x, 0
  br i1 %zero, label %none, label %some
some:
  call void @use(ptr null)
  %old = atomicrmw add ptr @counter, i64 %x seq_cst
  ret i64 %x
none:
  ret i64 100
}

define void @probed() noinline "probe-stack"="inline-asm" #0 {
  %a = alloca [9000 x i8]
  call void @use(ptr %a)
  ret void
}

define void @looped() noinline sspstrong "probe-stack"="inline-asm" #0 {
  %a = alloca [50000 x i8]
  call void @use(ptr %a)
  ret void
}

define void @aligned(i64 %size) noinline "probe-stack"="inline-asm" #0 {
  %a = alloca i8, align 8192
  call void @use(ptr %a)
  ret void
}

define void @dynamic(i64 %size) noinline "probe-stack"="inline-asm" #0 {
  %a = alloca i8, i64 %size, align 64
  call void @use(ptr %a)
  ret void
}

define void @saves_all() noinline #0 {
  call void @llvm.eh.unwind.init()
  call void @use(ptr null)
  ret void
}

define i64 @computed(i1 %first, i64 %x) noinline #0 {
  %slot = alloca i64
  store volatile i64 %x, ptr %slot
  %to = select i1 %first, ptr blockaddress(@computed, %a), ptr blockaddress(@computed, %b)
  indirectbr ptr %to, [label %a, label %b]
a:
  %r = load volatile i64, ptr %slot
  ret i64 %r
b:
  ret i64 0
}

; A `tailcc` callee may start at another depth than it was called at, so only a frame pointer leads on from here.
define i64 @everything() uwtable "frame-pointer"="all" {
  %a = call i64 @swaps(i64 1, i64 2, i64 3, i64 4, i64 5, i64 6, i64 7, i64 8)
  %b = call tailcc i64 @few(i64 1)
  %c = call i64 @early(i64 0)
  %d = call i64 @early(i64 1000)
  %e = call i64 @computed(i1 true, i64 10000)
  call void @probed()
  call void @looped()
  call void @aligned(i64 0)
  call void @dynamic(i64 10000)
  call void @saves_all()
  %ab = add i64 %a, %b
  %cd = add i64 %c, %d
  %abcd = add i64 %ab, %cd
  %r = add i64 %abcd, %e
  ret i64 %r
}

define void @leaves(ptr %buffer) noinline #0 {
  call void @llvm.eh.sjlj.longjmp(ptr %buffer)
  unreachable
}

define i32 @jumps_back() #0 {
  %buffer = alloca [5 x ptr]
  %frame = call ptr @llvm.frameaddress.p0(i32 0)
  store ptr %frame, ptr %buffer
  %stack = call ptr @llvm.stacksave.p0()
  %third = getelementptr ptr, ptr %buffer, i64 2
  store ptr %stack, ptr %third
  %again = call i32 @llvm.eh.sjlj.setjmp(ptr %buffer)
  %first = icmp eq i32 %again, 0
  br i1 %first, label %leave, label %done
leave:
  call void @leaves(ptr %buffer)
  ret i32 0
done:
  ret i32 7
}

