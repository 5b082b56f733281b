; aarch64: error "SVE"
define i64 @f() {
  %bytes = call i64 @llvm.aarch64.sve.cntb(i32 31)
  ret i64 %bytes
}

declare i64 @llvm.aarch64.sve.cntb(i32)
