/*
 * The guest's only process. It loads each object in /objects, whose name starts with its program's number, and prints
 *
 *     verdict NAME loads | differs | refused REASON
 *
 * A program differs if it returns something else for a packet than its native build does.
 */

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/reboot.h>
#include <unistd.h>

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

/* The kernel's headers have one of their own. */
#define xdp_md native_xdp_md
#include "prelude.h"
/* The programs, and the table `native`, which has no entry for one that is not safe to run. */
#include "programs.h"

enum { PACKETS = 24, LONGEST = 256 };

static bool agrees(int program, int (*reference)(struct xdp_md *))
{
	memset(&map, 0, sizeof map);
	memset(records, 0, sizeof records);
	memset(halves, 0, sizeof halves);
	srand(1);
	for (int round = 0; round < PACKETS; round++) {
		u8 packet[LONGEST];
		int size = round % 4 ? LONGEST : 32 + rand() % 100;
		/* Most fields must be small to pass a check. */
		for (int at = 0; at < LONGEST; at++)
			packet[at] = at < 32 && at % 8 && rand() % 32 >= round / 3 ? 0 : rand() % (round % 2 ? 256 : 110);
		LIBBPF_OPTS(bpf_test_run_opts, options, .data_in = packet, .data_size_in = size);
		struct xdp_md context = { (u64)packet, (u64)packet + size };
		if (bpf_prog_test_run_opts(program, &options) || (int)options.retval != reference(&context))
			return false;
	}
	return true;
}

/* The line of a verifier's log before its closing figures. */
static const char *reason(char *log)
{
	const char *last = "";

	for (char *line = strtok(log, "\n"); line && strncmp(line, "processed ", 10); line = strtok(NULL, "\n"))
		last = line;
	return last;
}

static void judge(const char *name)
{
	static char log[1 << 22];
	struct bpf_object *object = bpf_object__open(name);
	struct bpf_program *program = bpf_object__next_program(object, NULL);
	int (*reference)(struct xdp_md *) = native[atoi(name)];

	log[0] = 0;
	bpf_program__set_log_buf(program, log, sizeof log);
	if (bpf_object__load(object))
		printf("verdict %s refused %.100s\n", name, reason(log));
	else
		printf("verdict %s %s\n", name, !reference || agrees(bpf_program__fd(program), reference) ? "loads" : "differs");
	bpf_object__close(object);
}

int main(void)
{
	/* Anywhere but in the guest, this would load programs into a real machine's kernel and turn it off. */
	if (getpid() != 1 || chdir("/objects"))
		return 2;
	libbpf_set_print(NULL);
	puts("");
	DIR *folder = opendir(".");
	for (struct dirent *entry; (entry = readdir(folder));)
		if (entry->d_name[0] != '.')
			judge(entry->d_name);
	fflush(stdout);
	return reboot(RB_POWER_OFF);
}
