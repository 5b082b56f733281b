//! LLVM IR text to `ir`.
