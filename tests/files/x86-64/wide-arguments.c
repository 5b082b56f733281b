#include <assert.h>

#define WINDOWS __attribute__((ms_abi))

typedef float floats __attribute__((vector_size(16)));

WINDOWS floats our_blend(floats, int, floats, double, floats);
long copies(long *);
__int128 wide_variadic(int, ...);

WINDOWS floats their_blend(floats a, int n, floats b, double d, floats c) { return a * (float)n + b * (float)d + c; }

int main(void) {
    floats a = {1, 2, 3, 4};
    assert(our_blend(a, 100, a * 2, 10, a * 3)[3] == 1248);

    long words[3] = {40, 0, 0};
    assert(copies(words) == 142 && words[0] == 40);

    __int128 high = (__int128)1 << 64;
    assert(wide_variadic(0, 9 * high + 7, high + 2, 50 * high, 3L, 10L, 20 * high) == 38 * high + 35);
    return 0;
}
