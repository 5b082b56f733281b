#include <stdlib.h>
#include <unwind.h>

long catches(int way, long kept);

static _Unwind_Reason_Code go_on(int version, _Unwind_Action actions, _Unwind_Exception_Class class,
                                 struct _Unwind_Exception *exception, struct _Unwind_Context *context, void *unused) {
    if (actions & _UA_END_OF_STACK) abort();
    return _URC_NO_REASON;
}

/* Unwinds up to the first landing pad. */
void raise_exception(void) {
    static struct _Unwind_Exception exception;
    _Unwind_ForcedUnwind(&exception, go_on, 0);
    abort();
}

int main(void) {
    for (int way = 0; way < 3; way++)
        if (catches(way, 40 + way) != 40 + way) return 1;
    return 0;
}
