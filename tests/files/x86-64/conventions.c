#include <assert.h>
#include <setjmp.h>
#include <stdint.h>
#include <string.h>

#define WINDOWS __attribute__((ms_abi))

struct big {
    long words[40];
};

int format(char *, size_t, const char *, ...);
long pass_big(struct big *);
double call_windows(void);
WINDOWS long as_windows(long, long, long, long, long);
long bounce(long);
void aligned_and_dynamic(long);
long results_in_memory(long);
long second_return(jmp_buf, long);
long double extended(long double, int, long double);
signed char sign_of_truth(int);
double second_variadic(int, ...);

long sum_big(struct big big, long sum) {
    for (int i = 0; i < 40; i++) sum += big.words[i];
    return sum;
}

WINDOWS double windows(int a, double b, long c, double d, long e) { return a + 10 * b + 100 * c + 1000 * d + 10000 * e; }

void check_aligned(void *address, long alignment) { assert((uintptr_t)address % alignment == 0); }

void jump_back(jmp_buf buffer, long value) { longjmp(buffer, value != 0); }

int main(void) {
    char text[64];
    format(text, sizeof text, "%d %g %d %d %d %s", 1, 2.5, 3, 4, 5, "six");
    assert(strcmp(text, "1 2.5 3 4 5 six") == 0);

    struct big big;
    for (int i = 0; i < 40; i++) big.words[i] = i;
    assert(pass_big(&big) == 1780);

    assert(call_windows() == 54321);
    assert(as_windows(10, 3, 4, 5, 100) == 127);
    assert(bounce(1000000) == 2000000);
    aligned_and_dynamic(3);
    aligned_and_dynamic(1000);
    assert(results_in_memory(6) == 42);

    jmp_buf buffer;
    assert(second_return(buffer, 41) == 41);
    assert(extended(0x1.0000000000000002p0L, 2, 2.0L) == 0x1p-62L);
    assert(sign_of_truth(-1) == -1);
    assert(second_variadic(2, 3, 0.25) == 3.25);
    return 0;
}
