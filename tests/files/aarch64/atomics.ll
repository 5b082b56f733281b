; What each atomic update leaves and gives: by loops, by LSE, and by the runtime's helpers.
; targets: interp aarch64 aarch64/neoverse-n1

; run: @own8(20) -> 0xb4
define i8 @own8(i8 %start) {
  %p = alloca i8
  store atomic i8 %start, ptr %p release, align 1
  %old0 = atomicrmw add ptr %p, i8 5 seq_cst
  %sum1 = add i8 0, %old0
  %old1 = atomicrmw sub ptr %p, i8 3 seq_cst
  %sum2 = add i8 %sum1, %old1
  %old2 = atomicrmw or ptr %p, i8 64 seq_cst
  %sum3 = add i8 %sum2, %old2
  %old3 = atomicrmw and ptr %p, i8 77 seq_cst
  %sum4 = add i8 %sum3, %old3
  %old4 = atomicrmw xor ptr %p, i8 9 seq_cst
  %sum5 = add i8 %sum4, %old4
  %old5 = atomicrmw umax ptr %p, i8 100 seq_cst
  %sum6 = add i8 %sum5, %old5
  %old6 = atomicrmw nand ptr %p, i8 15 seq_cst
  %sum7 = add i8 %sum6, %old6
  %old7 = atomicrmw xchg ptr %p, i8 42 seq_cst
  %sum8 = add i8 %sum7, %old7
  cmpxchg ptr %p, i8 42, i8 43 acq_rel acquire
  cmpxchg ptr %p, i8 42, i8 44 acq_rel acquire
  %last = load atomic i8, ptr %p acquire, align 1
  %all = add i8 %sum8, %last
  ret i8 %all
}

; run: @own64(20) -> 0x1b4
define i64 @own64(i64 %start) {
  %p = alloca i64
  store atomic i64 %start, ptr %p release, align 8
  %old0 = atomicrmw add ptr %p, i64 5 seq_cst
  %sum1 = add i64 0, %old0
  %old1 = atomicrmw sub ptr %p, i64 3 seq_cst
  %sum2 = add i64 %sum1, %old1
  %old2 = atomicrmw or ptr %p, i64 64 seq_cst
  %sum3 = add i64 %sum2, %old2
  %old3 = atomicrmw and ptr %p, i64 77 seq_cst
  %sum4 = add i64 %sum3, %old3
  %old4 = atomicrmw xor ptr %p, i64 9 seq_cst
  %sum5 = add i64 %sum4, %old4
  %old5 = atomicrmw umax ptr %p, i64 100 seq_cst
  %sum6 = add i64 %sum5, %old5
  %old6 = atomicrmw nand ptr %p, i64 15 seq_cst
  %sum7 = add i64 %sum6, %old6
  %old7 = atomicrmw xchg ptr %p, i64 42 seq_cst
  %sum8 = add i64 %sum7, %old7
  cmpxchg ptr %p, i64 42, i64 43 acq_rel acquire
  cmpxchg ptr %p, i64 42, i64 44 acq_rel acquire
  %last = load atomic i64, ptr %p acquire, align 8
  %all = add i64 %sum8, %last
  ret i64 %all
}

; run: @outlined8(20) -> 0xb4
define i8 @outlined8(i8 %start) "target-features"="+outline-atomics" {
  %p = alloca i8
  store atomic i8 %start, ptr %p release, align 1
  %old0 = atomicrmw add ptr %p, i8 5 seq_cst
  %sum1 = add i8 0, %old0
  %old1 = atomicrmw sub ptr %p, i8 3 seq_cst
  %sum2 = add i8 %sum1, %old1
  %old2 = atomicrmw or ptr %p, i8 64 seq_cst
  %sum3 = add i8 %sum2, %old2
  %old3 = atomicrmw and ptr %p, i8 77 seq_cst
  %sum4 = add i8 %sum3, %old3
  %old4 = atomicrmw xor ptr %p, i8 9 seq_cst
  %sum5 = add i8 %sum4, %old4
  %old5 = atomicrmw umax ptr %p, i8 100 seq_cst
  %sum6 = add i8 %sum5, %old5
  %old6 = atomicrmw nand ptr %p, i8 15 seq_cst
  %sum7 = add i8 %sum6, %old6
  %old7 = atomicrmw xchg ptr %p, i8 42 seq_cst
  %sum8 = add i8 %sum7, %old7
  cmpxchg ptr %p, i8 42, i8 43 acq_rel acquire
  cmpxchg ptr %p, i8 42, i8 44 acq_rel acquire
  %last = load atomic i8, ptr %p acquire, align 1
  %all = add i8 %sum8, %last
  ret i8 %all
}

; run: @outlined64(20) -> 0x1b4
define i64 @outlined64(i64 %start) "target-features"="+outline-atomics" {
  %p = alloca i64
  store atomic i64 %start, ptr %p release, align 8
  %old0 = atomicrmw add ptr %p, i64 5 seq_cst
  %sum1 = add i64 0, %old0
  %old1 = atomicrmw sub ptr %p, i64 3 seq_cst
  %sum2 = add i64 %sum1, %old1
  %old2 = atomicrmw or ptr %p, i64 64 seq_cst
  %sum3 = add i64 %sum2, %old2
  %old3 = atomicrmw and ptr %p, i64 77 seq_cst
  %sum4 = add i64 %sum3, %old3
  %old4 = atomicrmw xor ptr %p, i64 9 seq_cst
  %sum5 = add i64 %sum4, %old4
  %old5 = atomicrmw umax ptr %p, i64 100 seq_cst
  %sum6 = add i64 %sum5, %old5
  %old6 = atomicrmw nand ptr %p, i64 15 seq_cst
  %sum7 = add i64 %sum6, %old6
  %old7 = atomicrmw xchg ptr %p, i64 42 seq_cst
  %sum8 = add i64 %sum7, %old7
  cmpxchg ptr %p, i64 42, i64 43 acq_rel acquire
  cmpxchg ptr %p, i64 42, i64 44 acq_rel acquire
  %last = load atomic i64, ptr %p acquire, align 8
  %all = add i64 %sum8, %last
  ret i64 %all
}

; run: @wide(0xffffffffffffffff) -> 0x10000000000000000
define i128 @wide(i128 %start) {
  %p = alloca i128, align 16
  store atomic i128 %start, ptr %p seq_cst, align 16
  atomicrmw add ptr %p, i128 1 seq_cst, align 16
  cmpxchg ptr %p, i128 0, i128 5 seq_cst seq_cst, align 16
  %last = load atomic i128, ptr %p seq_cst, align 16
  ret i128 %last
}
