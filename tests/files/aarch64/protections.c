#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <unwind.h>

void signed_frame(void) __asm__("signed");
void dispatch(int, void *);
int main(void);

static int reached_main, overflows;

static _Unwind_Reason_Code step(struct _Unwind_Context *context, void *unused) {
    reached_main += _Unwind_GetRegionStart(context) == (_Unwind_Ptr)main;
    return _URC_NO_REASON;
}

void callback(char *buffer) {
    _Unwind_Backtrace(step, 0);
    if (overflows) memset(buffer, 'x', 24);
}

static void stopped(int number) { _exit(0); }

int main(void) {
    long word = 0;
    signed_frame();
    dispatch(4, &word);
    if (reached_main != 2 || word != 5) return 1;
    close(2);
    signal(SIGABRT, stopped);
    overflows = 1;
    signed_frame();
    return 2;
}
