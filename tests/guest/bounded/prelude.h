/* What a generated program works on, as BPF and as native code. */

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long u64;
typedef signed char s8;
typedef short s16;
typedef int s32;
typedef long s64;

enum { LENGTH = 100 };

struct record { u32 first, second, third; };
struct value { u8 bytes[LENGTH]; u32 words[LENGTH]; };

#ifdef __bpf__
#define PROGRAM(name) __attribute__((section("xdp"))) int name(struct xdp_md *context)
struct xdp_md { u32 data, data_end; };
struct { int (*type)[2], (*max_entries)[1]; u32 *key; struct value *value; } map __attribute__((section(".maps")));
char terms[] __attribute__((section("license"))) = "GPL";
struct record records[LENGTH] __attribute__((section(".data.records")));
u16 halves[LENGTH];

static struct value *(*const lookup)(void *map, u32 *key) = (void *)1;
static u64 (*const pause_briefly)(void) = (void *)5;
static long (*const load_bytes)(struct xdp_md *context, u32 offset, void *to, u32 size) = (void *)189;
#else
#define PROGRAM(name) static int name(struct xdp_md *context)
struct xdp_md { u64 data, data_end; };
static struct value map;
static struct record records[LENGTH];
static u16 halves[LENGTH];

static struct value *lookup(struct value *map, u32 *key) { return map; }
static void pause_briefly(void) {}

static long load_bytes(struct xdp_md *context, u32 offset, void *to, u32 size)
{
	if (context->data + offset + size > context->data_end)
		return -1;
	__builtin_memcpy(to, (u8 *)context->data + offset, size);
	return 0;
}
#endif

const volatile u32 setting = LENGTH;

#define FOR_EACH_WIDTH(type) \
	static __attribute__((noinline, unused)) type clamp_##type(type number) { return number < LENGTH ? number : 0; } \
	static __attribute__((noinline, unused)) u32 count_##type(type index) { return ++halves[index]; }
FOR_EACH_WIDTH(u32)
FOR_EACH_WIDTH(u64)
