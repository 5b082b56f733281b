; Below v4 a number is stored without a register, except where an older kernel would refuse that or forget the number.
; targets: interp bpf bpf/v1 bpf/v4 bpfeb
; run: @set_and_get() -> 0xfffffffb
; run: @indexed(0) -> 5
; run: @indexed(1) -> 6
; bpf @set_and_get: has "+ 0) = -5"
; bpf @indexed: no ") = 5", no ") = 6"
; bpf @key: has "*(u32 *)(r10 - 4) = 7", has "+ 0) = 1"
; bpf @context: no ") = 3", has ") = 4"
; bpf @parameter: no ") = 3", no ") = 4"
; bpf @callback_data: no ") = 9"
; bpf @filled: no "= 0"
; bpf @partly_filled: has "= 0"
; bpf @string: has ") = 0"

@word = global i32 0

define i64 @set_and_get() {
  store i32 -5, ptr @word
  %word = load volatile i32, ptr @word
  %wide = zext i32 %word to i64
  ret i64 %wide
}

define i64 @indexed(i64 %index) {
  %pair = alloca [2 x i64]
  store i64 5, ptr %pair
  %second = getelementptr i64, ptr %pair, i64 1
  store i64 6, ptr %second
  %chosen = getelementptr i64, ptr %pair, i64 %index
  %value = load i64, ptr %chosen
  ret i64 %value
}

define void @key(ptr %table) {
  %key = alloca i32
  store i32 7, ptr %key
  %value = call ptr inttoptr (i64 1 to ptr)(ptr %table, ptr %key)
  %is_missing = icmp eq ptr %value, null
  br i1 %is_missing, label %done, label %found
found:
  store i32 1, ptr %value
  br label %done
done:
  ret void
}

; What a context points at is no context.
define i32 @context(ptr %context) section "sockops" {
  %field = getelementptr i8, ptr %context, i64 8
  store i32 3, ptr %field
  %object = load ptr, ptr %context
  store i32 4, ptr %object
  ret i32 0
}

; This may be a context, or a slot that holds one.
define void @parameter(ptr %unknown) {
  %field = getelementptr i8, ptr %unknown, i64 8
  store i32 3, ptr %field
  %object = load ptr, ptr %unknown
  store i32 4, ptr %object
  ret void
}

define void @callback_data() {
  %data = alloca i64
  store i64 9, ptr %data
  call i64 inttoptr (i64 181 to ptr)(i32 2, ptr @parameter, ptr %data, i64 0)
  ret void
}

define i64 @filled(ptr %source) {
  %value = alloca i64
  store i64 0, ptr %value
  call i64 inttoptr (i64 113 to ptr)(ptr %value, i32 8, ptr %source)
  %read = load i64, ptr %value
  ret i64 %read
}

define i64 @partly_filled(ptr %source) {
  %value = alloca i64
  store i64 0, ptr %value
  call i64 inttoptr (i64 113 to ptr)(ptr %value, i32 4, ptr %source)
  %read = load i64, ptr %value
  ret i64 %read
}

; A short string leaves the rest of its buffer as it was.
define i64 @string(ptr %source) {
  %value = alloca i64
  store i64 0, ptr %value
  call i64 inttoptr (i64 115 to ptr)(ptr %value, i32 8, ptr %source)
  %read = load i64, ptr %value
  ret i64 %read
}
