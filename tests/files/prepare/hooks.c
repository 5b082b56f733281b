#include <string.h>

int traced(int);
static char events[16];
static int count, wrong;

void mcount(void) { events[count++] = 'm'; }

void __cyg_profile_func_enter(void *function, void *site) {
  wrong |= function != (void *)traced || !site;
  events[count++] = '(';
}

void __cyg_profile_func_exit(void *function, void *site) {
  wrong |= function != (void *)traced || !site;
  events[count++] = ')';
}

int main(void) { return traced(0) != 7 || traced(5) != 5 || wrong || strcmp(events, "()()m"); }
