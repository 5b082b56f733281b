; Aggregates become their scalars: in phis, selects, memory, parameters and results.
; run: @swap_if(1, 2, 0) -> 0x0000000200000001
; run: @swap_if(1, 2, 1) -> 0x0000000100000002
; run: @nested(7) -> 12
; run: @element(1, 2) -> 6
; run: @constant_in_phi(0) -> 2
; run: @constant_in_phi(1) -> 4

%pair = type { i32, i32 }
%nested = type { i8, {}, [2 x { i16, i64 }] }

@grid = global { i8, [2 x [3 x i16]] } { i8 9, [2 x [3 x i16]] [[3 x i16] [i16 1, i16 2, i16 3], [3 x i16] [i16 4, i16 5, i16 6]] }

define internal %pair @swapped(%pair %p) noinline {
  %a = extractvalue %pair %p, 0
  %b = extractvalue %pair %p, 1
  %half = insertvalue %pair poison, i32 %b, 0
  %whole = insertvalue %pair %half, i32 %a, 1
  ret %pair %whole
}

define i64 @swap_if(i32 %a, i32 %b, i1 %swap) {
entry:
  %memory = alloca i64
  br label %build
join:
  %chosen = phi %pair [ %p, %build ], [ %q, %other ]
  %same = select i1 %swap, %pair %chosen, %pair %p
  store %pair %same, ptr %memory
  %bits = load i64, ptr %memory
  ret i64 %bits
other:
  %q = call %pair @swapped(%pair %p)
  br label %join
build:
  %half = insertvalue %pair zeroinitializer, i32 %a, 0
  %p = insertvalue %pair %half, i32 %b, 1
  br i1 %swap, label %other, label %join
}

define i64 @nested(i64 %x) {
  %memory = alloca %nested
  %value = insertvalue %nested { i8 1, {} {}, [2 x { i16, i64 }] [{ i16, i64 } { i16 2, i64 5 }, { i16, i64 } undef] }, i64 %x, 2, 1, 1
  store %nested %value, ptr %memory
  %last = getelementptr i8, ptr %memory, i64 32
  %a = load i64, ptr %last
  %again = load %nested, ptr %memory
  %first = extractvalue %nested %again, 2, 0
  %b = extractvalue { i16, i64 } %first, 1
  %sum = add i64 %a, %b
  ret i64 %sum
}

define i16 @element(i8 %row, i32 %column) {
  %p = getelementptr inbounds { i8, [2 x [3 x i16]] }, ptr @grid, i64 0, i32 1, i8 %row, i32 %column
  %x = load i16, ptr %p
  ret i16 %x
}

define i16 @constant_in_phi(i1 %c) {
entry:
  br i1 %c, label %far, label %join
far:
  br label %join
join:
  %p = phi ptr [ getelementptr (i16, ptr @grid, i64 2), %entry ], [ inttoptr (i64 add (i64 ptrtoint (ptr @grid to i64), i64 8) to ptr), %far ]
  %x = load i16, ptr %p
  ret i16 %x
}
