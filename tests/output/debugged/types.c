// One local of each kind. The test stops in `stop`, and prints what its caller has.
#include <stdbool.h>

enum colour { RED = -1, GREEN = 4 };
struct flags { unsigned low : 3; int high : 9; };
struct big { long first, rest[3]; };
typedef struct node { const char *name; struct node *next; } node;

static int hidden = 5;
_Thread_local int mine = 6;

void stop(void) {}

int inspect(struct big copy, int count, ...) {
    static short calls = 7;
    enum colour colour = RED;
    struct flags flags = {5, -200};
    union { int whole; unsigned char bytes[4]; } both = {0x04030201};
    node last = {"last", 0}, first = {"first", &last};
    int grid[2][2] = {{1, 2}, {3, 4}};
    bool truth = true;
    long double half = 0.5;
    __int128 wide = (__int128)1 << 100;
    int (*self)(struct big, int, ...) = inspect;
    int varying[count];
    varying[0] = varying[1] = 9;
    {
        char count = 'c';
        stop();
        calls += count;
    }
    return varying[1] + hidden + mine;
}

int main(void) { return inspect((struct big){1, {2, 3, 4}}, 2) != 20; }
