// As many kinds of constant, instruction and debug node as C++ gives. It prints "thrown 1, 3 2.5 -3".
#include <stdarg.h>
#include <stdio.h>

namespace outer {
inline namespace inner {
struct Base {
    virtual int check(int) = 0;
    virtual ~Base() {}
    static const int limit = 3;

  protected:
    int bits : 3;
};
} // namespace inner
} // namespace outer
using outer::Base;

template <class T, int N = 4> struct Derived : virtual Base {
    T cells[N][2];
    int Base::*member;
    int check(int x) override { return x ? throw x : cells[0][0]; }
};

enum class Wide : unsigned long { all = ~0ul } wide;
enum Signed { below = -5 } sign;
typedef float Floats __attribute__((vector_size(16)));

thread_local int counter = 3;
long double extended = 2.5L;
__float128 quadruple = -0.1;
float signalling = __builtin_nansf("1");
__int128 large = -((__int128)1 << 100);
Floats floats = {1, 2, 3, 4};
const char *tail = &"a\\\"\n"[1];

extern "C" int jump(int n) {
    int varying[n + 1];
    for (int i = 0; i <= n; i++) varying[i] = i * counter;
    static void *labels[] = {&&first, &&second};
    goto *labels[n & 1];
first:
    return varying[n];
second:
    asm goto("jmp %l0" : : : : first);
    return 2;
}
extern "C" int leap(int) __attribute__((alias("jump")));

int exchange(int n, ...) {
    va_list list;
    va_start(list, n);
    int next = va_arg(list, int), old = 0;
    va_end(list);
    __atomic_compare_exchange_n(&counter, &old, next, true, __ATOMIC_SEQ_CST, __ATOMIC_ACQUIRE);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return __atomic_fetch_add(&counter, next, __ATOMIC_RELAXED) + __atomic_load_n(&counter, __ATOMIC_ACQUIRE);
}

Floats mix(Floats a, Floats b) { return __builtin_shufflevector(a * b, -b, 0, 6, -1, 2); }

int main(int count, char **) {
    Derived<short> derived;
    try {
        derived.check(count);
    } catch (int thrown) {
        switch (thrown) {
        case 1: printf("thrown 1, "); break;
        case 7: return exchange(1, 2);
        case 9: return 9;
        }
    } catch (...) {
    }
    printf("%d %Lg %g\n", leap(count), extended, mix(floats, floats)[1]);
}
