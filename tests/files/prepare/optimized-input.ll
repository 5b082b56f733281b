; What LLVM's optimizer has seen is spared ours, unless something has changed since.
; targets: interp x86-64 aarch64 bpf

; It has declined to inline this one, and to drop its parameter. A verifier wants it inlined all the same.
define internal fastcc i32 @declined(i32 %n, i32 %unused) unnamed_addr {
  %next = add i32 %n, 1
  ret i32 %next
}

; run: @keeps_call(3) -> 8
; x86-64 after simplify @keeps_call: one "call ... @declined(i32 %... i32 7)"
; bpf @keeps_call: no "call"
define i32 @keeps_call(i32 %n) local_unnamed_addr {
  %next = tail call fastcc i32 @declined(i32 %n, i32 7)
  %twice = shl i32 %next, 1
  ret i32 %twice
}

; An exported function may have come from another file, and is judged. The combiner's last run folds what is left.
define i32 @exported(i32 %n) local_unnamed_addr {
  %small = icmp ult i32 %n, 10
  %chosen = select i1 %small, i32 %n, i32 10
  ret i32 %chosen
}

; run: @across_files() -> 9
; x86-64 @across_files: no "exported", no "cmp", has "9"
define i32 @across_files() local_unnamed_addr {
  %limited = tail call i32 @exported(i32 4)
  %sum = add i32 %limited, 5
  ret i32 %sum
}

; Only the early run finds that the second test is needless. No optimizer would really have left it.
; run: @spared(3) -> 1
; x86-64 after simplify @spared: two "icmp"
define i32 @spared(i32 %n) local_unnamed_addr {
  %small = icmp ult i32 %n, 10
  br i1 %small, label %again, label %large
again:
  %still = icmp ult i32 %n, 20
  %flag = zext i1 %still to i32
  ret i32 %flag
large:
  ret i32 %n
}

; A function with no sign of an optimizer may have been linked in.
; run: @unmarked(3) -> 1
; x86-64 after simplify @unmarked: one "icmp"
define i32 @unmarked(i32 %n) {
  %small = icmp ult i32 %n, 10
  br i1 %small, label %again, label %large
again:
  %still = icmp ult i32 %n, 20
  %flag = zext i1 %still to i32
  ret i32 %flag
large:
  ret i32 %n
}

; So may one with a slot to promote.
; run: @with_slot(3) -> 1
; x86-64 after simplify @with_slot: one "icmp", no "load"
define i32 @with_slot(i32 %n) unnamed_addr {
  %slot = alloca i32
  store i32 %n, ptr %slot
  %small = icmp ult i32 %n, 10
  br i1 %small, label %again, label %large
again:
  %kept = load i32, ptr %slot
  %still = icmp ult i32 %kept, 20
  %flag = zext i1 %still to i32
  ret i32 %flag
large:
  ret i32 %n
}

define internal i32 @below_twenty(i32 %n) {
  %below = icmp ult i32 %n, 20
  %flag = zext i1 %below to i32
  ret i32 %flag
}

; Its caller is no longer what the optimizer saw.
; run: @takes_unmarked(3) -> 1
; x86-64 after simplify @takes_unmarked: one "icmp", no "call"
define i32 @takes_unmarked(i32 %n) local_unnamed_addr {
  %small = icmp ult i32 %n, 10
  br i1 %small, label %again, label %large
again:
  %flag = call i32 @below_twenty(i32 %n)
  ret i32 %flag
large:
  ret i32 %n
}

; The reader makes a product of each index, which are shared. Stores are still forwarded and merged.
; x86-64 after combine @fields: one "mul", one "store", no "load"
define i32 @fields(ptr %rows, i64 %row) local_unnamed_addr {
  %first = getelementptr [6 x i32], ptr %rows, i64 %row, i64 0
  store i32 1, ptr %first
  %second = getelementptr [6 x i32], ptr %rows, i64 %row, i64 1
  store i32 0, ptr %second
  %again = load i32, ptr %first
  ret i32 %again
}

@counts = internal global [4 x i32] zeroinitializer

; So are the addresses that it makes of a constant expression, or the update would take three instructions.
; x86-64 @count: one "counts"
define void @count(i32 %n) local_unnamed_addr {
  %old = load i32, ptr getelementptr (i8, ptr @counts, i64 8)
  %new = add i32 %old, %n
  store i32 %new, ptr getelementptr (i8, ptr @counts, i64 8)
  ret void
}

; Vector code has more to gain, and takes the whole way.
; x86-64 after simplify @lanes: no "add"
define void @lanes(ptr %to, ptr %from) local_unnamed_addr {
  %v = load <8 x i32>, ptr %from
  %same = add <8 x i32> %v, zeroinitializer
  store <8 x i32> %same, ptr %to
  ret void
}

; Only an optimizer says `nneg`.
; x86-64 after simplify @inferred: two "icmp"
define i64 @inferred(i32 %n) {
  %small = icmp ult i32 %n, 10
  br i1 %small, label %again, label %large
again:
  %still = icmp ult i32 %n, 20
  %wide = zext nneg i32 %n to i64
  %chosen = select i1 %still, i64 %wide, i64 7
  ret i64 %chosen
large:
  ret i64 0
}

; Which stores a load can pass is asked only when a user wants to join it to another.
; x86-64 after combine @past_a_store: one "load i16", no "load i8"
define i16 @past_a_store(ptr %p) local_unnamed_addr {
  %second = getelementptr i8, ptr %p, i64 1
  %third = getelementptr i8, ptr %p, i64 2
  %low = load i8, ptr %p
  store i8 0, ptr %third
  %high = load i8, ptr %second
  %wide_low = zext i8 %low to i16
  %wide_high = zext i8 %high to i16
  %shifted = shl i16 %wide_high, 8
  %both = or i16 %shifted, %wide_low
  ret i16 %both
}

; x86-64 after combine @before_a_store: two "load i8"
define i16 @before_a_store(ptr %p, ptr %q) local_unnamed_addr {
  %second = getelementptr i8, ptr %p, i64 1
  %low = load i8, ptr %p
  store i8 0, ptr %q
  %high = load i8, ptr %second
  %wide_low = zext i8 %low to i16
  %wide_high = zext i8 %high to i16
  %shifted = shl i16 %wide_high, 8
  %both = or i16 %shifted, %wide_low
  ret i16 %both
}

; The stores of a fill are new, so a load after them is looked at again.
; x86-64 after combine @after_a_fill: no "load"
define i32 @after_a_fill(ptr %p) local_unnamed_addr {
  call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 8, i1 false)
  %zero = load i32, ptr %p
  ret i32 %zero
}

; A loop that counts still loses its counter.
; x86-64 after simplify @counted: one "phi"
define void @counted(ptr %p, i64 %n) local_unnamed_addr {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %at = phi ptr [ %p, %entry ], [ %further, %loop ]
  store i8 1, ptr %at
  %further = getelementptr inbounds i8, ptr %at, i64 3
  %next = add nuw i64 %i, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %end, label %loop, !llvm.loop !0
end:
  ret void
}

declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.disable"}
