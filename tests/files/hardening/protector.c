#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void strong(void), buffers(void), after_inlining(void), realigned(long), before_throw(long);

static int may_fail;

void check_order(void *low, void *middle, void *high) {
  if ((uintptr_t)low >= (uintptr_t)middle || (uintptr_t)middle >= (uintptr_t)high) exit(1);
}

void overflow(char *array, long length) { memset(array, 'x', length); }
void throws(void) { exit(2); }
void stops(void) { exit(3); }
void __stack_chk_fail(void) { _exit(may_fail ? 0 : 4); }

int main(void) {
  strong();
  buffers();
  after_inlining();
  realigned(40);
  may_fail = 1;
  before_throw(24);
  return 5;
}
