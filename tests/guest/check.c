/* The guest's only process. It loads each object through libbpf, runs it, and prints a line for each check. */

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "arithmetic.h"

enum { TCP = 6, UDP = 17, TTL = 22, CHECKSUM = 24 };

struct packet {
	unsigned char bytes[64];
};

static int failures;

static bool check(const char *path, const char *what, bool holds)
{
	printf("%s %s: %s\n", holds ? "ok    " : "FAILED", path, what);
	failures += !holds;
	return holds;
}

static struct bpf_object *load(const char *path)
{
	struct bpf_object *object = bpf_object__open(path);
	return check(path, "loads", object && !bpf_object__load(object)) ? object : NULL;
}

/* Runs the object's first program on the bytes, in place, and gives its verdict. */
static int run(struct bpf_object *object, void *bytes, size_t size)
{
	LIBBPF_OPTS(bpf_test_run_opts, options, .data_in = bytes, .data_size_in = size, .data_out = bytes,
		    .data_size_out = size);
	int program = bpf_program__fd(bpf_object__next_program(object, NULL));
	return bpf_prog_test_run_opts(program, &options) ? -1 : (int)options.retval;
}

static int verdict(struct bpf_object *object, struct packet packet, size_t size)
{
	return run(object, &packet, size);
}

static struct packet ipv4(int protocol, int host, int port)
{
	return (struct packet){ { [0] = 2, [5] = 1, [6] = 2, [11] = 2, [12] = 8, [14] = 0x45, [TTL] = 64,
				  [23] = protocol, [CHECKSUM] = 0x12, [25] = 0x34, [26] = 192, [28] = 2, [29] = host,
				  [36] = port >> 8, [37] = port } };
}

static void check_router(const char *path, struct bpf_object *object)
{
	int blocked = bpf_object__find_map_fd_by_name(object, "blocked"), zero = 0;
	__u16 port = 5353;
	__u64 hits = 0, counters[3] = { 0 };
	struct packet packet = ipv4(TCP, 1, port), wanted = packet;

	bpf_map_update_elem(blocked, &port, &hits, BPF_ANY);
	check(path, "drops a blocked port", verdict(object, ipv4(UDP, 1, port), 64) == XDP_DROP);
	check(path, "counts it in the map", !bpf_map_lookup_elem(blocked, &port, &hits) && hits == 1);
	check(path, "forwards another port", verdict(object, ipv4(UDP, 1, 53), 50) == XDP_TX);
	check(path, "passes a short packet", verdict(object, ipv4(UDP, 1, port), 41) == XDP_PASS);
	wanted.bytes[5] = 2, wanted.bytes[11] = 1, wanted.bytes[TTL] = 63, wanted.bytes[CHECKSUM] = 0x13;
	check(path, "rewrites the headers", run(object, &packet, 64) == XDP_TX && !memcmp(&packet, &wanted, 64));
	bpf_map_lookup_elem(bpf_object__find_map_fd_by_name(object, ".bss"), &zero, counters);
	/* Their order is the compiler's choice. */
	check(path, "keeps its counters",
	      counters[0] * counters[1] * counters[2] == 4 * 2 * 114 && counters[0] + counters[1] + counters[2] == 120);
}

static void check_arithmetic(const char *path, struct bpf_object *object)
{
	static const long long inputs[] = { 0, 7, -100, 1LL << 40, -0x123456789abcdef, 0x7fffffffffffffff };
	static struct block from, to;
	enum { INPUTS = sizeof inputs / sizeof *inputs };
	bool agrees = true;

	for (int pair = 0; pair < INPUTS * INPUTS; pair++) {
		long long words[WORDS] = { inputs[pair / INPUTS], inputs[pair % INPUTS] }, wanted[WORDS];
		memcpy(wanted, words, sizeof words);
		compute(wanted, &from, &to);
		agrees &= run(object, words, sizeof words) == XDP_PASS && !memcmp(words, wanted, sizeof words);
	}
	check(path, "computes what the CPU does", agrees);
}

static void check_filter(const char *path)
{
	struct bpf_object *object = load(path);

	if (!object)
		return;
	check(path, "drops a match", verdict(object, ipv4(UDP, 1, 53), 64) == XDP_DROP);
	check(path, "passes another protocol", verdict(object, ipv4(TCP, 1, 53), 64) == XDP_PASS);
	check(path, "passes another port", verdict(object, ipv4(UDP, 1, 53 << 8), 64) == XDP_PASS);
	check(path, "passes the excepted host", verdict(object, ipv4(UDP, 9, 53), 64) == XDP_PASS);
	check(path, "passes a short packet", verdict(object, ipv4(UDP, 1, 53), 37) == XDP_PASS);
}

static void check_aya(const char *path)
{
	struct { __u64 bytes; __u32 hits; __u16 port; } rule = { .port = 5353 };
	struct bpf_object *object = load(path);
	int index = 2;

	if (!object)
		return;
	int rules = bpf_object__find_map_fd_by_name(object, "RULES");
	bpf_map_update_elem(rules, &index, &rule, BPF_ANY);
	check(path, "has types that the kernel takes", bpf_object__btf_fd(object) >= 0);
	check(path, "drops a blocked port", verdict(object, ipv4(UDP, 1, rule.port), 60) == XDP_DROP);
	check(path, "passes another port", verdict(object, ipv4(UDP, 1, 53), 64) == XDP_PASS);
	check(path, "passes a short packet", verdict(object, ipv4(UDP, 1, rule.port), 37) == XDP_PASS);
	check(path, "counts in the map", !bpf_map_lookup_elem(rules, &index, &rule) && rule.hits == 1 && rule.bytes == 60);
}

static void check_counter(const char *path)
{
	struct bpf_object *object = bpf_object__open(path);
	__u64 traced = SYS_getppid, count = 0;
	__u32 process = getpid();

	if (!check(path, "loads and attaches",
		   object &&
			   !bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata"), &traced, 8) &&
			   !bpf_object__load(object) && bpf_program__attach(bpf_object__next_program(object, NULL))))
		return;
	for (int call = 0; call < 25; call++)
		syscall(SYS_getppid), syscall(SYS_getuid);
	bpf_map_lookup_elem(bpf_object__find_map_fd_by_name(object, "counts"), &process, &count);
	check(path, "counts one system call of this process", count == 25);
}

/* The uprobes watch this. */
__attribute__((noipa)) ssize_t read_some(int file, size_t count)
{
	static char buffer[4096];
	return read(file, buffer, count);
}

static void check_tracing(const char *path)
{
	enum { ASKED = 1234, GOT = 5, FLAGS = O_RDWR | O_APPEND | 0100000 /* the kernel's O_LARGEFILE */ };
	static const struct {
		const char *what;
		__u64 value;
	} wanted[] = {
		{ "a kprobe's argument", ASKED },     { "a kretprobe's result", GOT },
		{ "a uprobe's argument", ASKED },     { "a uretprobe's result", GOT },
		{ "a tracepoint's argument", ASKED }, { "a tracepoint's result", GOT },
		{ "an fexit's result", GOT },	      { "a loaded field", FLAGS },
		{ "that a field is absent", 0 },      { "a field that a helper reads", 1 },
		{ "a callback's sum", 4950 },	      { "a kernel function's result", 2 },
	};
	__u64 seen[sizeof wanted / sizeof *wanted];
	int file = open("/five-bytes", O_RDWR | O_APPEND | O_CREAT, 0600), zero = 0;
	struct bpf_object *object = load(path);
	struct bpf_program *program;

	if (!object || !check(path, "has a file to read", write(file, "bytes", GOT) == GOT && !lseek(file, 0, SEEK_SET)))
		return;
	bpf_object__for_each_program(program, object)
		check(path, bpf_program__section_name(program), bpf_program__attach(program));
	read_some(file, ASKED);
	memset(seen, -1, sizeof seen);
	bpf_map_lookup_elem(bpf_object__find_map_fd_by_name(object, ".bss"), &zero, seen);
	for (size_t index = 0; index < sizeof wanted / sizeof *wanted; index++)
		check(path, wanted[index].what, seen[index] == wanted[index].value);
}

static void for_each_build(const char *name, void (*checks)(const char *, struct bpf_object *))
{
	static const char *const builds[] = { "v1", "v2", "v3", "v4", "O0", "raw", NULL };

	for (const char *const *build = builds; *build; build++) {
		char path[64];
		snprintf(path, sizeof path, "/%s-%s.o", name, *build);
		struct bpf_object *object = load(path);
		if (object)
			checks(path, object);
	}
}

int main(void)
{
	/* Anywhere but in the guest, this would load programs into a real machine's kernel and turn it off. */
	if (getpid() != 1 || access("/router-v1.o", R_OK))
		return 2;
	mount("sysfs", "/sys", "sysfs", 0, NULL);
	mount("tracefs", "/sys/kernel/tracing", "tracefs", 0, NULL);
	mount("debugfs", "/sys/kernel/debug", "debugfs", 0, NULL);
	for_each_build("router", check_router);
	for_each_build("arithmetic", check_arithmetic);
	check_filter("/filter.o");
	check_aya("/aya.o");
	check_counter("/counter.o");
	check_tracing("/tracing.o");
	puts(failures ? "\nsome checks failed" : "\nall checks passed");
	fflush(stdout);
	return reboot(RB_POWER_OFF);
}
