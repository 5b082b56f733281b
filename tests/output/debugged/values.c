// Shapes in which an optimizer moves, copies and deletes what variables hold. The test compares what gdb shows at each
// call of `stop` with what it shows of the unoptimized program, so every variable has a value by then.
#define KEPT __attribute__((noinline))
volatile int sink;
KEPT void stop(void) { sink = 0; }
KEPT void touch(int *place) { sink = *place; }
KEPT int mix(int a, int b) { return sink + a * 3 + b; }

KEPT int counted(int count, int step) {
    int sum = 0, last = -1;
    for (int i = 0; i < count; i++) {
        int twice = 2 * i;
        stop();
        last = sum;
        sum += twice * step;
    }
    stop();
    return sum + last;
}

KEPT long unrolled(const int *numbers) {
    long product = 1;
    for (int i = 0; i < 3; i++) {
        const int *at = numbers + i;
        product *= *at;
        stop();
    }
    return product;
}

KEPT int unswitched(int count, int flag) {
    int total = 1;
    while (count-- > 0) {
        if (flag) total += count; else total *= 3;
        stop();
    }
    return total;
}

KEPT int threaded(int a) {
    int kind = 0;
    if (a > 2) kind = 1; else a = mix(a, 1);
    int both = kind + a;
    if (kind) { stop(); return mix(both, 2); }
    stop();
    return both;
}

KEPT int shared_end(int a) {
    int which = 0;
    if (a & 1) { which = 1; sink = a; sink = 5; stop(); }
    else { which = 2; sink = -a; sink = 5; stop(); }
    return sink;
}

KEPT int dead_store(int a) {
    int kept = a;
    touch(&kept);
    stop();
    kept = 99;
    stop();
    return a;
}

struct pair { int low; long high; };
static inline void bump(struct pair *pair, int by) { pair->low += by; stop(); }

KEPT long pieces(int a, double scale, _Bool truth) {
    struct pair pair = {a, 40};
    bump(&pair, 2);
    struct pair other = pair;
    other.high = a * scale;
    signed char narrow = -a;
    stop();
    bump(&other, narrow);
    return truth ? other.high + other.low : pair.low;
}

KEPT long crowded(long a, long b, long c, long d, long e, long f, long g, long unused) {
    long h = mix(a, b), i = mix(c, d), j = mix(e, f);
    float ratio = h / 4.0f;
    for (long round = 0; round < a; round++) {
        stop();
        long old = h;
        h = i + b; i = j * c; j = old - d; g ^= e + f;
    }
    stop();
    return h + i + j + g + ratio;
}

int main(void) {
    static const int numbers[] = {2, 3, 7};
    int seed = sink;
    sink = counted(seed + 4, seed + 5) + counted(seed, 1) + unrolled(numbers);
    sink = unswitched(seed + 3, seed) + unswitched(seed + 2, seed + 1);
    sink = 0;
    threaded(seed + 1), threaded(seed + 7), shared_end(seed), shared_end(seed + 1), dead_store(seed + 6);
    sink = pieces(seed + 3, seed + 2.5, seed == 0);
    sink = 0;
    sink = crowded(seed + 2, seed + 3, seed + 4, seed + 5, seed + 6, seed + 7, seed + 8, seed + 9);
    return 0;
}
