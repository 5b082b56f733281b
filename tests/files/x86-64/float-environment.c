// What the intrinsics save, the C library can restore, and the other way round.
#define _GNU_SOURCE
#include <assert.h>
#include <fenv.h>
#include <xmmintrin.h>

union modes { femode_t in_c; unsigned long bits; };
void get_environment(fenv_t *), set_environment(fenv_t *), reset_environment(void);
unsigned long get_modes(void);
void set_modes(unsigned long), reset_modes(void);

// `fegetround` asks only the x87.
static int is(int mode, int flags) {
  return fegetround() == mode && (_mm_getcsr() >> 3 & 0xc00) == mode && fetestexcept(FE_ALL_EXCEPT) == flags;
}

int main(void) {
  fenv_t ours, theirs;
  union modes our_modes, their_modes;
  fesetround(FE_UPWARD);
  feraiseexcept(FE_INVALID | FE_INEXACT);
  feenableexcept(FE_DIVBYZERO);
  get_environment(&ours);
  assert(fegetexcept() == FE_DIVBYZERO);
  fegetenv(&theirs);
  our_modes.bits = get_modes();
  fegetmode(&their_modes.in_c);

  reset_modes();
  assert(is(FE_TONEAREST, FE_INVALID | FE_INEXACT) && fegetexcept() == 0);
  reset_environment();
  assert(is(FE_TONEAREST, 0));
  set_modes(their_modes.bits);
  assert(is(FE_UPWARD, 0));
  reset_environment();
  fesetmode(&our_modes.in_c);
  assert(is(FE_UPWARD, 0));
  reset_environment();
  set_environment(&theirs);
  assert(is(FE_UPWARD, FE_INVALID | FE_INEXACT));
  reset_environment();
  fesetenv(&ours);
  assert(is(FE_UPWARD, FE_INVALID | FE_INEXACT));
}
