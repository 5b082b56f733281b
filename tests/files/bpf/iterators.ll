; The verifier may forget the bounds of an outer index in a loop over an iterator, but never those of a pointer.
; bpf after target @nested_iterators: "mul i64" before "@bpf_iter_num_next"
; bpf after target @bounded_inside: "@bpf_iter_num_next" before "mul i64"

@words = global [6 x i32] zeroinitializer

define void @nested_iterators(ptr %iterator, i64 %row) {
entry:
  br label %loop
loop:
  %next = call ptr @bpf_iter_num_next(ptr %iterator)
  %has_ended = icmp eq ptr %next, null
  br i1 %has_ended, label %done, label %body
body:
  %offset = mul i64 %row, 12
  %at = getelementptr i8, ptr @words, i64 %offset
  store i32 1, ptr %at
  br label %loop
done:
  ret void
}

define void @bounded_inside(ptr %iterator, i64 %row) {
entry:
  br label %loop
loop:
  %next = call ptr @bpf_iter_num_next(ptr %iterator)
  %fits = icmp ult i64 %row, 2
  br i1 %fits, label %body, label %done
body:
  %offset = mul i64 %row, 12
  %at = getelementptr i8, ptr @words, i64 %offset
  store i32 1, ptr %at
  br label %loop
done:
  ret void
}

declare ptr @bpf_iter_num_next(ptr) section ".ksyms"
