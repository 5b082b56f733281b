; With AVX, an aligned move of an XMM register is atomic. Unlike `cmpxchg16b`, it can read read-only memory.
; targets: x86-64/v3

@fixed = constant i128 36893488147419103233, align 16
@pointer = global ptr @fixed
@cell = global i128 0, align 16

; run: @copies_a_constant() -> {1, 2}
; x86-64/v3 @copies_a_constant: no "cmpxchg16b", no "lock"
; x86-64/v2 @copies_a_constant: has "cmpxchg16b", no "xmm"
; x86-64 @copies_a_constant: has "__atomic_load", has "__atomic_store"
define { i64, i64 } @copies_a_constant() {
  %address = load volatile ptr, ptr @pointer
  %value = load atomic i128, ptr %address seq_cst, align 16
  store atomic i128 %value, ptr @cell release, align 16
  %r = load volatile { i64, i64 }, ptr @cell
  ret { i64, i64 } %r
}

; x86-64/v3 @half_is_used: has "vmovdqa (%rdi)"
define i64 @half_is_used(ptr %p) {
  %value = load atomic i128, ptr %p monotonic, align 16
  %r = trunc i128 %value to i64
  ret i64 %r
}

; x86-64/v3 @in_order: "vmovdqa" before "lock", no "cmpxchg16b"
define void @in_order(ptr %p, fp128 %value) {
  store atomic fp128 %value, ptr %p seq_cst, align 16
  ret void
}

; x86-64/v3 @no_vectors: has "cmpxchg16b", no "xmm"
define i128 @no_vectors(ptr %p) noimplicitfloat {
  %r = load atomic i128, ptr %p acquire, align 16
  ret i128 %r
}

; x86-64/v3 @unaligned: has "__atomic_load"
define i128 @unaligned(ptr %p) {
  %r = load atomic i128, ptr %p acquire, align 8
  ret i128 %r
}

; x86-64/v3 @in_a_segment: has "vmovdqa %gs:", has "cmpxchg16b %gs:"
define void @in_a_segment(ptr addrspace(256) %p) {
  %old = load atomic i128, ptr addrspace(256) %p acquire, align 16
  %pair = cmpxchg ptr addrspace(256) %p, i128 %old, i128 0 seq_cst seq_cst, align 16
  ret void
}
