; Masks, broadcasts and the 32 registers of AVX-512.
; targets: x86-64/v4

; run: @add_where_less(<0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15>, <3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3>) -> <3, 4, 5, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15>
; x86-64/v4 @add_where_less: one "vpcmpltud", one "vpaddd...{%k1}", no "vpblendm", no "vpmovm2d"
define <16 x i32> @add_where_less(<16 x i32> %a, <16 x i32> %b) {
  %less = icmp ult <16 x i32> %a, %b
  %sum = add <16 x i32> %a, %b
  %r = select <16 x i1> %less, <16 x i32> %sum, <16 x i32> %a
  ret <16 x i32> %r
}

; The opposite comparison lets the product take the mask.
; run: @zero_or_product(<1.0, 2.0, nan, 4.0>, <3.0, 1.0, 1.0, 4.0>) -> <0.0, 2.0, nan, 16.0>
; x86-64/v4 @zero_or_product: one "vcmpnltps", one "vmulps...{%k1}{z}"
define <4 x float> @zero_or_product(<4 x float> %a, <4 x float> %b) {
  %less = fcmp olt <4 x float> %a, %b
  %product = fmul <4 x float> %a, %b
  %r = select <4 x i1> %less, <4 x float> zeroinitializer, <4 x float> %product
  ret <4 x float> %r
}

; run: @between(<0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15>, <3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3>, <9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9>) -> 0x1f0
; x86-64/v4 @between: one "vpcmp...{%k1}", no "kand", one "kmov"
define i16 @between(<16 x i32> %x, <16 x i32> %low, <16 x i32> %high) {
  %above = icmp sgt <16 x i32> %x, %low
  %below = icmp slt <16 x i32> %x, %high
  %both = and <16 x i1> %above, %below
  %r = bitcast <16 x i1> %both to i16
  ret i16 %r
}

; A mask is the same for lanes of any width.
; x86-64/v4 @copy_where_set: one "vptestmd", one "vmovdqu8 (%rsi)...{z}", one "vmovdqu8 ... (%rdi){%k1}", no "vpmov"
define void @copy_where_set(ptr %to, ptr %from, <16 x i32> %flags) {
  %on = icmp ne <16 x i32> %flags, zeroinitializer
  %bytes = call <16 x i8> @llvm.masked.load.v16i8.p0(ptr %from, <16 x i1> %on, <16 x i8> poison)
  call void @llvm.masked.store.v16i8.p0(<16 x i8> %bytes, ptr %to, <16 x i1> %on)
  ret void
}

; x86-64/v4 @scale: one "vmulps (%rdi){1to16}", one "vaddps...{1to16}", no "broadcast"
define <16 x float> @scale(<16 x float> %x, ptr %p) {
  %factor = load float, ptr %p
  %first = insertelement <16 x float> poison, float %factor, i64 0
  %all = shufflevector <16 x float> %first, <16 x float> poison, <16 x i32> zeroinitializer
  %product = fmul <16 x float> %all, %x
  %r = fadd <16 x float> %product, splat (float 1.5)
  ret <16 x float> %r
}

; run: @three_way(<0xf0, 1>, <0xcc, 2>, <0xaa, 4>) -> <0x6a, 4>
; x86-64/v4 @three_way: one "vpternlogq", no "vpand", no "vpxor"
define <2 x i64> @three_way(<2 x i64> %a, <2 x i64> %b, <2 x i64> %c) {
  %both = and <2 x i64> %a, %b
  %r = xor <2 x i64> %both, %c
  ret <2 x i64> %r
}

; Where two lanes have one address, the later one is stored.
; run: @scatter_and_gather(<0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15>, 0x7fff) -> <12, 13, 14, 11, 12, 13, 14, 11, 12, 13, 14, 11, 12, 13, 14, 11>
; x86-64/v4 @scatter_and_gather: one "vpscatterdd", one "vpgatherdd"
define <16 x i32> @scatter_and_gather(<16 x i32> %x, i16 %bits) {
  %cells = alloca [4 x i32]
  %on = bitcast i16 %bits to <16 x i1>
  %places = srem <16 x i32> %x, splat (i32 4)
  %at = getelementptr i32, ptr %cells, <16 x i32> %places
  call void @llvm.masked.scatter.v16i32.v16p0(<16 x i32> %x, <16 x ptr> %at, <16 x i1> %on)
  %r = call <16 x i32> @llvm.masked.gather.v16i32.v16p0(<16 x ptr> %at, <16 x i1> splat (i1 true), <16 x i32> poison)
  ret <16 x i32> %r
}

; run: @pack_and_unpack(<0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15>, 0x8106, 0x00f0) -> <-1, -1, -1, -1, 1, 2, 8, 15, -1, -1, -1, -1, -1, -1, -1, -1>
; x86-64/v4 @pack_and_unpack: one "vpcompressd", one "vpexpandd"
define <16 x i32> @pack_and_unpack(<16 x i32> %x, i16 %from, i16 %to) {
  %cells = alloca [16 x i32]
  %taken = bitcast i16 %from to <16 x i1>
  %given = bitcast i16 %to to <16 x i1>
  call void @llvm.masked.compressstore.v16i32(<16 x i32> %x, ptr %cells, <16 x i1> %taken)
  %r = call <16 x i32> @llvm.masked.expandload.v16i32(ptr %cells, <16 x i1> %given, <16 x i32> splat (i32 -1))
  ret <16 x i32> %r
}

; run: @rounded(<-1.5, 0.0, 0.0, 0.0>) -> <-2, -2, -1, -1>
; run: @rounded(<2.5, 0.0, 0.0, 0.0>) -> <2, 2, 3, 2>
; x86-64/v4 @rounded: one "{rn-sae}", one "{rd-sae}", one "{ru-sae}", one "{rz-sae}"
define <4 x i32> @rounded(<4 x float> %x) {
  %n0 = call i32 @llvm.x86.avx512.vcvtss2si32(<4 x float> %x, i32 8)
  %r1 = insertelement <4 x i32> poison, i32 %n0, i64 0
  %n1 = call i32 @llvm.x86.avx512.vcvtss2si32(<4 x float> %x, i32 9)
  %r2 = insertelement <4 x i32> %r1, i32 %n1, i64 1
  %n2 = call i32 @llvm.x86.avx512.vcvtss2si32(<4 x float> %x, i32 10)
  %r3 = insertelement <4 x i32> %r2, i32 %n2, i64 2
  %n3 = call i32 @llvm.x86.avx512.vcvtss2si32(<4 x float> %x, i32 11)
  %r4 = insertelement <4 x i32> %r3, i32 %n3, i64 3
  ret <4 x i32> %r4
}

; The mask of a scalar instruction is for its first lane alone.
; run: @exponent(<1.0, 2.0>, <40.0, 3.0>, 1) -> <5.0, 2.0>
; run: @exponent(<1.0, 2.0>, <40.0, 3.0>, 2) -> <9.0, 2.0>
define <2 x double> @exponent(<2 x double> %a, <2 x double> %b, i8 %on) {
  %r = call <2 x double> @llvm.x86.avx512.mask.getexp.sd(<2 x double> %a, <2 x double> %b, <2 x double> splat (double 9.0), i8 %on, i32 4)
  ret <2 x double> %r
}

; run: @saturated(<300, -300, 5, 7>, 0x7) -> <127, -128, 5, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0>
define <16 x i8> @saturated(<4 x i32> %x, i8 %on) {
  %r = call <16 x i8> @llvm.x86.avx512.mask.pmovs.db.128(<4 x i32> %x, <16 x i8> splat (i8 1), i8 %on)
  ret <16 x i8> %r
}

; x86-64/v4 -mattr=+avx512vpopcntdq @ones: one "vpopcntq"
define <8 x i64> @ones(<8 x i64> %x) {
  %r = call <8 x i64> @llvm.ctpop.v8i64(<8 x i64> %x)
  ret <8 x i64> %r
}

; x86-64/v4 -mattr=+avx512vbmi @reversed: one "vpermb"
; run: @reversed(<0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59, 60, 61, 62, 63>) -> <63, 62, 61, 60, 59, 58, 57, 56, 55, 54, 53, 52, 51, 50, 49, 48, 47, 46, 45, 44, 43, 42, 41, 40, 39, 38, 37, 36, 35, 34, 33, 32, 31, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0>
define <64 x i8> @reversed(<64 x i8> %x) {
  %r = call <64 x i8> @llvm.vector.reverse.v64i8(<64 x i8> %x)
  ret <64 x i8> %r
}

; `vphaddd` has no EVEX form, and must find room among the first 16 registers.
; run: @many_registers(<1, 2, 3, 4>) -> <3, 7, 3, 7>
; x86-64/v4 @many_registers: has "%xmm22"
define <4 x i32> @many_registers(<4 x i32> %x) {
  %p = alloca <4 x i32>
  store <4 x i32> %x, ptr %p
  %v0 = load volatile <4 x i32>, ptr %p
  %v1 = load volatile <4 x i32>, ptr %p
  %v2 = load volatile <4 x i32>, ptr %p
  %v3 = load volatile <4 x i32>, ptr %p
  %v4 = load volatile <4 x i32>, ptr %p
  %v5 = load volatile <4 x i32>, ptr %p
  %v6 = load volatile <4 x i32>, ptr %p
  %v7 = load volatile <4 x i32>, ptr %p
  %v8 = load volatile <4 x i32>, ptr %p
  %v9 = load volatile <4 x i32>, ptr %p
  %v10 = load volatile <4 x i32>, ptr %p
  %v11 = load volatile <4 x i32>, ptr %p
  %v12 = load volatile <4 x i32>, ptr %p
  %v13 = load volatile <4 x i32>, ptr %p
  %v14 = load volatile <4 x i32>, ptr %p
  %v15 = load volatile <4 x i32>, ptr %p
  %v16 = load volatile <4 x i32>, ptr %p
  %v17 = load volatile <4 x i32>, ptr %p
  %v18 = load volatile <4 x i32>, ptr %p
  %v19 = load volatile <4 x i32>, ptr %p
  %v20 = load volatile <4 x i32>, ptr %p
  %v21 = load volatile <4 x i32>, ptr %p
  %v22 = load volatile <4 x i32>, ptr %p
  %v23 = load volatile <4 x i32>, ptr %p
  %s0 = call <4 x i32> @llvm.x86.ssse3.phadd.d.128(<4 x i32> %v22, <4 x i32> %v23)
  store volatile <4 x i32> %v0, ptr %p
  store volatile <4 x i32> %v1, ptr %p
  store volatile <4 x i32> %v2, ptr %p
  store volatile <4 x i32> %v3, ptr %p
  store volatile <4 x i32> %v4, ptr %p
  store volatile <4 x i32> %v5, ptr %p
  store volatile <4 x i32> %v6, ptr %p
  store volatile <4 x i32> %v7, ptr %p
  store volatile <4 x i32> %v8, ptr %p
  store volatile <4 x i32> %v9, ptr %p
  store volatile <4 x i32> %v10, ptr %p
  store volatile <4 x i32> %v11, ptr %p
  store volatile <4 x i32> %v12, ptr %p
  store volatile <4 x i32> %v13, ptr %p
  store volatile <4 x i32> %v14, ptr %p
  store volatile <4 x i32> %v15, ptr %p
  store volatile <4 x i32> %v16, ptr %p
  store volatile <4 x i32> %v17, ptr %p
  store volatile <4 x i32> %v18, ptr %p
  store volatile <4 x i32> %v19, ptr %p
  store volatile <4 x i32> %v20, ptr %p
  store volatile <4 x i32> %v21, ptr %p
  ret <4 x i32> %s0
}

define void @spoil() noinline {
  call void asm sideeffect "kxorq %k1, %k1, %k1; vpxord %zmm16, %zmm16, %zmm16", "~{k1},~{zmm16}"()
  ret void
}

; run: @across_a_call(<0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15>, <2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2>) -> <-1, -1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15>
define <16 x i32> @across_a_call(<16 x i32> %x, <16 x i32> %y) {
  %less = icmp ult <16 x i32> %x, %y
  %first = select <16 x i1> %less, <16 x i32> %y, <16 x i32> %x
  %kept = call <16 x i32> asm sideeffect "", "=v,0"(<16 x i32> %first)
  call void @spoil()
  %r = select <16 x i1> %less, <16 x i32> splat (i32 -1), <16 x i32> %kept
  ret <16 x i32> %r
}

; run: @by_hand(<0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15>, 0x0101) -> <0, 0, 0, 0, 0, 0, 0, 0, 16, 0, 0, 0, 0, 0, 0, 0>
define <16 x i32> @by_hand(<16 x i32> %x, i16 %on) {
  %r = call <16 x i32> asm "vpaddd $1, $1, $0 {$2} {z}", "=v,v,^Yk"(<16 x i32> %x, i16 %on)
  ret <16 x i32> %r
}

; run: @mask_by_hand(<0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15>, <4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4>) -> 0xf
define i16 @mask_by_hand(<16 x i32> %x, <16 x i32> %y) {
  %r = call i16 asm inteldialect "vpcmpltd $0, $1, $2", "=k,v,v"(<16 x i32> %x, <16 x i32> %y)
  ret i16 %r
}

; `vbroadcastf128` cannot name such a register.
; x86-64/v4 @both_halves_high: has "%ymm20", no "vbroadcastf128...%ymm20"
define void @both_halves_high(ptr %p) {
  %half = load <2 x i64>, ptr %p
  %both = shufflevector <2 x i64> %half, <2 x i64> poison, <4 x i32> <i32 0, i32 1, i32 0, i32 1>
  call void asm sideeffect "", "{ymm20}"(<4 x i64> %both)
  ret void
}
