/* Replaces the words of a packet by what `compute` makes of them. */

#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

#include "arithmetic.h"

struct block from, to;

SEC("xdp") int replace(struct xdp_md *context)
{
	long long *words = (long long *)(long)context->data;

	if ((void *)(words + WORDS) > (void *)(long)context->data_end)
		return XDP_ABORTED;
	compute(words, &from, &to);
	return XDP_PASS;
}

char license[] SEC("license") = "GPL";
