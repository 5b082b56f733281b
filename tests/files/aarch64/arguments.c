#include <stdarg.h>

typedef struct { float a, b, c, d; } Four;
typedef struct { float a, b, c; } Three;
typedef struct { float a, b; } Two;
typedef struct { long a, b; } Pair;
typedef struct { long a, b, c; } Large;

float floats(Four, Three, Two, float);
__int128 wide(int, __int128, long, long, long, __int128, long);
long pair(long, long, long, long, long, long, long, Pair, long);
Large large(long);
long double quad(double, long double);
double variadic(int, ...), thunk(int, ...);
int locals(int);
_Float16 halves(_Float16, _Float16);

extern __thread int own;
__thread int theirs = 20, loaded = 3000;

float c_floats(Four a, Three b, Two c, float d) { return a.d + 10 * b.c + 100 * c.a + 1000 * d; }
__int128 c_wide(int a, __int128 b, long c, long d, long e, __int128 f, long g) { return a + 2 * b + c + d + 3 * e - f + 5 * g; }
long c_pair(long a, long b, long c, long d, long e, long f, long g, Pair p, long h) { return a + 10 * p.a + 100 * p.b + 1000 * h; }

double c_variadic(int count, ...) {
    va_list list;
    va_start(list, count);
    double first = va_arg(list, double);
    return first + va_arg(list, double);
}

#define MANY 10, 1, 1., 2, 1., 3, 1., 4, 1., 5, 1., 6, 1., 7, 1., 8, 1., 9, 10., 10, 100.

int main(void) {
    __int128 big = (__int128)1 << 100;
    if (floats((Four){0, 0, 0, 1}, (Three){0, 0, 2}, (Two){3, 4}, .5f) != 4321.5f) return 1;
    if (wide(1, 7, 10, 20, 100, big, 1000) != 2 * big + 3524) return 2;
    if (pair(1, 0, 0, 0, 0, 0, 0, (Pair){2, 3}, 4) != 1324) return 3;
    if (large(9).c != 9) return 4;
    if (quad(3, 1 + 0x1p-100L) != 3 + 0x3p-100L) return 5;
    if (variadic(MANY) != 1126.5 || thunk(MANY) != 1126.5) return 6;
    if (locals(40000) != 43125 || own != 43125) return 7;
    return halves(1.5, 2) == 3.5 ? 0 : 8;
}
