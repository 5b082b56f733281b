// Runs `everything` one instruction at a time. After each, the unwinder must find `stepped` and its registers.
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <ucontext.h>
#include <unwind.h>

long stepped(void);
int jumps_back(void);
extern char __executable_start[], __x86_indirect_thunk_r11[];

__asm__(".text; stepped: .cfi_startproc\n"
        ".irp r, rbx, rbp, r12, r13, r14, r15; push %\\r; .cfi_adjust_cfa_offset 8; .endr\n"
        "push %rax; .cfi_adjust_cfa_offset 8\n"
        "mov $3, %ebx; mov $6, %ebp; mov $12, %r12d; mov $13, %r13d; mov $14, %r14d; mov $15, %r15d\n"
        "pushf; orl $0x100, (%rsp); popf; call everything; pushf; andl $~0x100, (%rsp); popf\n"
        "pop %rcx; .irp r, r15, r14, r13, r12, rbp, rbx; pop %\\r; .endr; ret; .cfi_endproc\n"
        ".globl use; use: .cfi_startproc; ret; .cfi_endproc\n"
        ".globl __x86_return_thunk; __x86_return_thunk: .cfi_startproc; ret; .cfi_endproc\n"
        ".globl __x86_indirect_thunk_r11; __x86_indirect_thunk_r11: jmp *%r11");

static int found, steps, lost;

static _Unwind_Reason_Code visit(struct _Unwind_Context *frame, void *unused) {
  if (_Unwind_GetRegionStart(frame) != (_Unwind_Ptr)stepped) return _URC_NO_REASON;
  static const int saved[] = {3, 6, 12, 13, 14, 15};
  found = 1;
  for (int i = 0; i < 6; i++) found &= _Unwind_GetGR(frame, saved[i]) == saved[i];
  return _URC_END_OF_STACK;
}

static void step(int signal, siginfo_t *info, void *context) {
  char *at = (char *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
  if (at == __x86_indirect_thunk_r11) return;
  found = 0;
  _Unwind_Backtrace(visit, 0);
  steps++;
  if (!found && !lost) lost = at - __executable_start;
}

int main(void) {
  sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = step, .sa_flags = SA_SIGINFO}, 0);
  long sum = stepped();
  printf("%ld %d, stepped: %d, lost at: %#x\n", sum, jumps_back(), steps > 100, lost);
  return 0;
}
