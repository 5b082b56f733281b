//! What the JIT does in each processor's own way: leaving a trap, and making new code visible to instruction fetch.

pub(super) use this::*;

#[cfg(target_arch = "x86_64")]
mod this {
    use std::arch::naked_asm;
    use std::ffi::{c_int, c_void};
    use std::ops::Range;

    /// The signal of a trap that the program asked for.
    pub const EXPLICIT_TRAP: c_int = libc::SIGILL;

    /// The processor keeps its caches coherent by itself.
    pub fn publish_code(_bytes: Range<usize>) {}

    pub fn faulting_address(context: &libc::ucontext_t) -> usize {
        context.uc_mcontext.gregs[libc::REG_RIP as usize] as usize
    }

    /// Makes the interrupted thread go on in `restore_registers`.
    pub fn resume_at(context: &mut libc::ucontext_t, stack_pointer: usize) {
        context.uc_mcontext.gregs[libc::REG_RDI as usize] = stack_pointer as i64;
        context.uc_mcontext.gregs[libc::REG_RIP as usize] = restore_registers as *const () as i64;
    }

    /// Calls `function(data)`, and leaves in `saved` what `restore_registers` needs to return from here a different way.
    /// Backtraces and the collector's frame walker pass through it by its unwind table.
    #[unsafe(naked)]
    pub unsafe extern "C" fn call_saving_registers(
        data: *mut c_void,
        function: extern "C" fn(*mut c_void),
        saved: *mut usize,
    ) {
        naked_asm!(
            ".cfi_startproc",
            ".irp register, rbp, rbx, r12, r13, r14, r15",
            r"push \register",
            ".cfi_adjust_cfa_offset 8",
            r".cfi_rel_offset \register, 0",
            ".endr",
            "mov [rdx], rsp",
            // Six pushes and the return address leave the stack 8 bytes from aligned.
            "sub rsp, 8",
            ".cfi_adjust_cfa_offset 8",
            "call rsi",
            "lea rdi, [rsp + 8]",
            "jmp {restore}",
            ".cfi_endproc",
            restore = sym restore_registers,
        )
    }

    /// Returns from the call of `call_saving_registers` that saved this stack pointer.
    #[unsafe(naked)]
    pub unsafe extern "C" fn restore_registers(stack_pointer: usize) -> ! {
        naked_asm!("mov rsp, rdi", "pop r15", "pop r14", "pop r13", "pop r12", "pop rbx", "pop rbp", "ret")
    }
}

/// The same items as for x86-64.
#[cfg(target_arch = "aarch64")]
mod this {
    use std::arch::naked_asm;
    use std::ffi::{c_int, c_void};
    use std::ops::Range;
    use std::sync::Once;

    pub const EXPLICIT_TRAP: c_int = libc::SIGTRAP;

    /// Writes the bytes through to where instructions are fetched from. Another core may also have fetched the old ones
    /// already, and drops those only at a barrier of its own, which the kernel has each thread of the process run.
    pub fn publish_code(bytes: Range<usize>) {
        unsafe extern "C" {
            fn __clear_cache(start: usize, end: usize);
        }
        static REGISTERED: Once = Once::new();
        // SAFETY: the call has no operand in memory. Every kernel since 4.16 has both commands.
        let barrier = |command: c_int| _ = unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) };
        REGISTERED.call_once(|| barrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE));
        // SAFETY: it changes no contents.
        unsafe { __clear_cache(bytes.start, bytes.end) };
        barrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE);
    }

    pub fn faulting_address(context: &libc::ucontext_t) -> usize {
        context.uc_mcontext.pc as usize
    }

    pub fn resume_at(context: &mut libc::ucontext_t, stack_pointer: usize) {
        context.uc_mcontext.regs[0] = stack_pointer as u64;
        context.uc_mcontext.pc = restore_registers as *const () as u64;
    }

    #[unsafe(naked)]
    pub unsafe extern "C" fn call_saving_registers(
        data: *mut c_void,
        function: extern "C" fn(*mut c_void),
        saved: *mut usize,
    ) {
        naked_asm!(
            ".cfi_startproc",
            ".irp register, d8, d9, d10, d11, d12, d13, d14, d15, x19, x20, x21, x22, x23, x24, x25, x26, x27, x28",
            r"str \register, [sp, #-16]!",
            ".cfi_adjust_cfa_offset 16",
            r".cfi_rel_offset \register, 0",
            ".endr",
            "stp x29, x30, [sp, #-16]!",
            ".cfi_adjust_cfa_offset 16",
            ".cfi_rel_offset x29, 0",
            ".cfi_rel_offset x30, 8",
            "mov x29, sp",
            "str x29, [x2]",
            "blr x1",
            "mov x0, sp",
            "b {restore}",
            ".cfi_endproc",
            restore = sym restore_registers,
        )
    }

    #[unsafe(naked)]
    pub unsafe extern "C" fn restore_registers(stack_pointer: usize) -> ! {
        naked_asm!(
            "mov sp, x0",
            "ldp x29, x30, [sp], #16",
            ".irp register, x28, x27, x26, x25, x24, x23, x22, x21, x20, x19, d15, d14, d13, d12, d11, d10, d9, d8",
            r"ldr \register, [sp], #16",
            ".endr",
            "ret",
        )
    }
}
