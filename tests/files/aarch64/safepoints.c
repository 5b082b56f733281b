#include <stdint.h>
#include <stdlib.h>

long reads(long *, _Bool);
char *stack_maps(void);

struct Location { uint8_t kind, unused; uint16_t size, reg, reserved; int32_t offset; };
struct Maps {
    uint32_t version, functions, constants, records;
    char *function;
    uint64_t frame_size, record_count, id;
    uint32_t return_offset;
    uint16_t flags, location_count;
    struct Location locations[];
};

static long before[2] = {1, 2}, after[2] = {3, 4};

void collect(void) {
    struct Maps *maps = (struct Maps *)stack_maps();
    char *callers_frame = *(char **)__builtin_frame_address(0);
    if (maps->records != 1 || maps->function + maps->return_offset != __builtin_return_address(0)) exit(1);
    // The first three locations are the convention, the flags and the number of deopt values.
    for (int at = 3; at < maps->location_count; at++) {
        if (maps->locations[at].reg != 29) exit(2);
        long **slot = (long **)(callers_frame + maps->locations[at].offset);
        if (*slot == before || *slot == before + 1) *slot = after + (*slot - before);
    }
}

int main(void) { return reads(before, 0) == 4 ? 0 : 3; }
