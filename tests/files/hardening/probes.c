#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>

void aligned(void), nearly_a_page(void), dynamic(void), looped(void);

static _Alignas(1 << 16) char memory[1 << 19];
static char spare[1 << 16];
static char *guard;
static sigjmp_buf back;

void use(char *variable) {
  if ((char *)__builtin_frame_address(0) < guard) exit(1);
}

static void hit_guard(int signal) { siglongjmp(back, 1); }

void call_on(char *stack, void (*function)(void));
__asm__(".text; call_on: push %rbx; mov %rsp, %rbx; mov %rdi, %rsp; call *%rsi; mov %rbx, %rsp; pop %rbx; ret");

int main(void) {
  void (*functions[])(void) = {aligned, nearly_a_page, dynamic, looped};
  sigaltstack(&(stack_t){.ss_sp = spare, .ss_size = sizeof spare}, 0);
  sigaction(SIGSEGV, &(struct sigaction){.sa_handler = hit_guard, .sa_flags = SA_ONSTACK}, 0);
  for (guard = memory + (1 << 17); guard < memory + (1 << 17) + 32768; guard += 4096) {
    mprotect(guard, 4096, PROT_NONE);
    for (int room = 16; room < 40000; room += room < 128 ? 16 : 496)
      for (int i = 0; i < 4; i++)
        if (!sigsetjmp(back, 1)) call_on(guard + 4096 + room, functions[i]);
    mprotect(guard, 4096, PROT_READ | PROT_WRITE);
  }
  return 0;
}
