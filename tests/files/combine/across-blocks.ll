; Loads and stores that other blocks, and loops, make needless.

@words = global [4 x i64] [i64 1, i64 2, i64 3, i64 4]
@sink = global i64 0

define void @clobber(ptr %p) noinline {
  store volatile i64 9, ptr %p
  ret void
}

; The loop writes the next word only.
; run: @past_a_loop(@words, 3) -> 2
; x86-64 after simplify @past_a_loop: one "load"
define i64 @past_a_loop(ptr %p, i64 %n) {
entry:
  %first = load i64, ptr %p
  br label %loop
loop:
  %i = phi i64 [ %first, %entry ], [ %next, %loop ]
  %other = getelementptr i8, ptr %p, i64 8
  store i64 %i, ptr %other
  %inside = load i64, ptr %p
  %next = add i64 %i, %inside
  %again = icmp ult i64 %next, %n
  br i1 %again, label %loop, label %done
done:
  %last = load i64, ptr %p
  %sum = add i64 %first, %last
  ret i64 %sum
}

; Each trip reads what the last one wrote, although the two addresses of one trip differ.
; run: @carried(@words) -> 7
define i64 @carried(ptr %p) {
entry:
  store i64 4, ptr %p
  br label %loop
loop:
  %at = phi ptr [ %p, %entry ], [ %after, %loop ]
  %word = load i64, ptr %at
  %after = getelementptr i8, ptr %at, i64 8
  %more = add i64 %word, 1
  store i64 %more, ptr %after
  %again = icmp ult i64 %more, 7
  br i1 %again, label %loop, label %done
done:
  ret i64 %more
}

; run: @both_arms(@words, 1) -> 5
; run: @both_arms(@words, 0) -> 6
; x86-64 after simplify @both_arms: no "load", fires forward-at-join
define i64 @both_arms(ptr %p, i1 %which) {
  br i1 %which, label %then, label %else
then:
  store i64 5, ptr %p
  br label %join
else:
  store i64 6, ptr %p
  br label %join
join:
  %word = load i64, ptr %p
  ret i64 %word
}

; run: @one_arm(@words, 0) -> 12
; run: @one_arm(@words, 1) -> 15
; x86-64 @one_arm: fires load-on-one-path
define i64 @one_arm(ptr %p, i1 %calls) {
  %before = load i64, ptr %p
  br i1 %calls, label %then, label %join
then:
  call void @clobber(ptr %p)
  br label %join
join:
  %after = load i64, ptr %p
  %sum = add i64 %before, %after
  ret i64 %sum
}

; run: @overwritten(@words, 1)
; x86-64 @overwritten: no "$77", fires store-dead-on-all-paths
define void @overwritten(ptr %p, i1 %which) {
  store i64 77, ptr %p
  br i1 %which, label %then, label %else
then:
  store i64 1, ptr %p
  call void @clobber(ptr @sink)
  ret void
else:
  store i64 2, ptr %p
  ret void
}

; run: @read_on_one_path(@words, @words, 1) -> 77
define i64 @read_on_one_path(ptr %p, ptr %q, i1 %which) {
  store i64 77, ptr %p
  br i1 %which, label %then, label %else
then:
  %seen = load i64, ptr %q
  store i64 1, ptr %p
  ret i64 %seen
else:
  store i64 2, ptr %p
  ret i64 0
}

; run: @from_a_table()
; x86-64 @from_a_table: no "*", has "clobber"
@table = constant [2 x ptr] [ptr null, ptr @clobber]
define void @from_a_table() {
  %entry = load ptr, ptr getelementptr (i8, ptr @table, i64 8)
  call void %entry(ptr @sink)
  ret void
}
