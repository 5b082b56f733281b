; targets: x86-64

define void @get_environment(ptr %to) strictfp {
  %state = call i256 @llvm.get.fpenv.i256()
  store i256 %state, ptr %to, align 4
  ret void
}

define void @set_environment(ptr %from) strictfp {
  %state = load i256, ptr %from, align 4
  call void @llvm.set.fpenv.i256(i256 %state)
  ret void
}

define void @reset_environment() strictfp {
  call void @llvm.reset.fpenv()
  ret void
}

define i64 @get_modes() strictfp {
  %modes = call i64 @llvm.get.fpmode.i64()
  ret i64 %modes
}

define void @set_modes(i64 %modes) strictfp {
  call void @llvm.set.fpmode.i64(i64 %modes)
  ret void
}

define void @reset_modes() strictfp {
  call void @llvm.reset.fpmode()
  ret void
}

declare i256 @llvm.get.fpenv.i256()
declare void @llvm.set.fpenv.i256(i256)
declare void @llvm.reset.fpenv()
declare i64 @llvm.get.fpmode.i64()
declare void @llvm.set.fpmode.i64(i64)
declare void @llvm.reset.fpmode()
