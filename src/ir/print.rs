//! IR to LLVM text.
