; C++'s atomics against Arm's mappings of them. QEMU on another processor would run weaker code just as well, so the
; instructions themselves are what is tested.
; targets: aarch64

; aarch64 @load_monotonic: one "ldr w", no "dmb"
define i32 @load_monotonic(ptr %p, i32 %v) {
  %old = load atomic i32, ptr %p monotonic, align 4
  ret i32 %old
}

; aarch64 @load_acquire: one "ldar w", no "dmb"
define i32 @load_acquire(ptr %p, i32 %v) {
  %old = load atomic i32, ptr %p acquire, align 4
  ret i32 %old
}

; aarch64 @load_seq_cst: one "ldar w", no "dmb"
define i32 @load_seq_cst(ptr %p, i32 %v) {
  %old = load atomic i32, ptr %p seq_cst, align 4
  ret i32 %old
}

; aarch64 @store_monotonic: one "str w", no "dmb"
define void @store_monotonic(ptr %p, i32 %v) {
  store atomic i32 %v, ptr %p monotonic, align 4
  ret void
}

; aarch64 @store_release: one "stlr w", no "dmb"
define void @store_release(ptr %p, i32 %v) {
  store atomic i32 %v, ptr %p release, align 4
  ret void
}

; aarch64 @store_seq_cst: one "stlr w", no "dmb"
define void @store_seq_cst(ptr %p, i32 %v) {
  store atomic i32 %v, ptr %p seq_cst, align 4
  ret void
}

; aarch64 @add_monotonic: "ldxr w" before "stxr w"
; aarch64 -mattr=+lse @add_monotonic: one "ldadd w"
; aarch64 -mattr=+outline-atomics @add_monotonic: one "bl __aarch64_ldadd4_relax"
define i32 @add_monotonic(ptr %p, i32 %v) {
  %old = atomicrmw add ptr %p, i32 %v monotonic
  ret i32 %old
}

; aarch64 @exchange_monotonic: "ldxr w" before "stxr w"
; aarch64 -mattr=+lse @exchange_monotonic: one "cas w"
; aarch64 -mattr=+outline-atomics @exchange_monotonic: one "bl __aarch64_cas4_relax"
define i32 @exchange_monotonic(ptr %p, i32 %v) {
  %both = cmpxchg ptr %p, i32 %v, i32 7 monotonic monotonic
  %old = extractvalue { i32, i1 } %both, 0
  ret i32 %old
}

; aarch64 @add_acquire: "ldaxr w" before "stxr w"
; aarch64 -mattr=+lse @add_acquire: one "ldadda w"
; aarch64 -mattr=+outline-atomics @add_acquire: one "bl __aarch64_ldadd4_acq"
define i32 @add_acquire(ptr %p, i32 %v) {
  %old = atomicrmw add ptr %p, i32 %v acquire
  ret i32 %old
}

; aarch64 @exchange_acquire: "ldaxr w" before "stxr w"
; aarch64 -mattr=+lse @exchange_acquire: one "casa w"
; aarch64 -mattr=+outline-atomics @exchange_acquire: one "bl __aarch64_cas4_acq"
define i32 @exchange_acquire(ptr %p, i32 %v) {
  %both = cmpxchg ptr %p, i32 %v, i32 7 acquire acquire
  %old = extractvalue { i32, i1 } %both, 0
  ret i32 %old
}

; aarch64 @add_release: "ldxr w" before "stlxr w"
; aarch64 -mattr=+lse @add_release: one "ldaddl w"
; aarch64 -mattr=+outline-atomics @add_release: one "bl __aarch64_ldadd4_rel"
define i32 @add_release(ptr %p, i32 %v) {
  %old = atomicrmw add ptr %p, i32 %v release
  ret i32 %old
}

; aarch64 @exchange_release: "ldxr w" before "stlxr w"
; aarch64 -mattr=+lse @exchange_release: one "casl w"
; aarch64 -mattr=+outline-atomics @exchange_release: one "bl __aarch64_cas4_rel"
define i32 @exchange_release(ptr %p, i32 %v) {
  %both = cmpxchg ptr %p, i32 %v, i32 7 release monotonic
  %old = extractvalue { i32, i1 } %both, 0
  ret i32 %old
}

; aarch64 @add_acq_rel: "ldaxr w" before "stlxr w"
; aarch64 -mattr=+lse @add_acq_rel: one "ldaddal w"
; aarch64 -mattr=+outline-atomics @add_acq_rel: one "bl __aarch64_ldadd4_acq_rel"
define i32 @add_acq_rel(ptr %p, i32 %v) {
  %old = atomicrmw add ptr %p, i32 %v acq_rel
  ret i32 %old
}

; aarch64 @exchange_acq_rel: "ldaxr w" before "stlxr w"
; aarch64 -mattr=+lse @exchange_acq_rel: one "casal w"
; aarch64 -mattr=+outline-atomics @exchange_acq_rel: one "bl __aarch64_cas4_acq_rel"
define i32 @exchange_acq_rel(ptr %p, i32 %v) {
  %both = cmpxchg ptr %p, i32 %v, i32 7 acq_rel acquire
  %old = extractvalue { i32, i1 } %both, 0
  ret i32 %old
}

; aarch64 @add_seq_cst: "ldaxr w" before "stlxr w"
; aarch64 -mattr=+lse @add_seq_cst: one "ldaddal w"
; aarch64 -mattr=+outline-atomics @add_seq_cst: one "bl __aarch64_ldadd4_acq_rel"
define i32 @add_seq_cst(ptr %p, i32 %v) {
  %old = atomicrmw add ptr %p, i32 %v seq_cst
  ret i32 %old
}

; aarch64 @exchange_seq_cst: "ldaxr w" before "stlxr w"
; aarch64 -mattr=+lse @exchange_seq_cst: one "casal w"
; aarch64 -mattr=+outline-atomics @exchange_seq_cst: one "bl __aarch64_cas4_acq_rel"
define i32 @exchange_seq_cst(ptr %p, i32 %v) {
  %both = cmpxchg ptr %p, i32 %v, i32 7 seq_cst seq_cst
  %old = extractvalue { i32, i1 } %both, 0
  ret i32 %old
}

; An exchange that fails must acquire too, if it says so.
; aarch64 -mattr=+lse @acquires_on_failure: one "casal w"
define i32 @acquires_on_failure(ptr %p, i32 %v) {
  %both = cmpxchg ptr %p, i32 %v, i32 7 release acquire
  %old = extractvalue { i32, i1 } %both, 0
  ret i32 %old
}

; With the zero register for its result, the instruction would no longer acquire.
; aarch64 -mattr=+lse @unused_result: one "swpa w", no "wzr"
define void @unused_result(ptr %p, i32 %v) {
  atomicrmw xchg ptr %p, i32 %v acquire
  ret void
}

; aarch64 @fence_acquire: one "dmb ishld"
define void @fence_acquire() {
  fence acquire
  ret void
}

; aarch64 @fence_release: one "dmb ish", no "ishld", no "ishst"
define void @fence_release() {
  fence release
  ret void
}

; aarch64 @fence_seq_cst: one "dmb ish", no "ishld", no "ishst"
define void @fence_seq_cst() {
  fence seq_cst
  ret void
}

; aarch64 @fence_for_signals: no "dmb"
define void @fence_for_signals() {
  fence syncscope("singlethread") seq_cst
  ret void
}

; aarch64 @load_wide: "ldaxp" before "stlxp"
define i128 @load_wide(ptr %p) {
  %old = load atomic i128, ptr %p seq_cst, align 16
  ret i128 %old
}

; No plain access joins another across an atomic one, takes its value from before it, or is dropped for one after it.
; aarch64 @loads_stay: "ldr x" before "ldar", "ldar" before "ldp"
define i64 @loads_stay(ptr %p, ptr %q) {
  %first = load i64, ptr %p
  %flag = load atomic i32, ptr %q acquire, align 4
  %next = getelementptr i64, ptr %p, i64 1
  %second = load i64, ptr %next
  %again = load i64, ptr %p
  %sum = add i64 %first, %second
  %all = mul i64 %sum, %again
  ret i64 %all
}

; aarch64 @stores_stay: "str x" before "stlr", "stlr" before "stp"
define void @stores_stay(ptr %p, ptr %q, i64 %v) {
  store i64 %v, ptr %p
  store atomic i32 1, ptr %q release, align 4
  %next = getelementptr i64, ptr %p, i64 1
  store i64 %v, ptr %next
  store i64 0, ptr %p
  ret void
}

; aarch64 @relaxed_stay_apart: two "ldr", no "ldp"
define i64 @relaxed_stay_apart(ptr %p) {
  %first = load atomic i64, ptr %p monotonic, align 8
  %next = getelementptr i64, ptr %p, i64 1
  %second = load atomic i64, ptr %next monotonic, align 8
  %sum = add i64 %first, %second
  ret i64 %sum
}

; aarch64 @wait: "ldar" before "ldr w"
define i32 @wait(ptr %p, ptr %q) {
  br label %again
again:
  %flag = load atomic i32, ptr %q acquire, align 4
  %value = load i32, ptr %p
  %is_set = icmp ne i32 %flag, 0
  br i1 %is_set, label %done, label %again
done:
  ret i32 %value
}
