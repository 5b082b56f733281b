/* Forwards IPv4 packets: drops those to a blocked UDP port, lowers the TTL of the rest, and turns them round. */

#include <linux/bpf.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

struct context {
	__u32 data, data_end;
} __attribute__((preserve_static_offset));

/* Not the kernel's layout, so the accesses are right only if the loader relocates them. */
struct iphdr {
	__u16 check;
	__u8 protocol, ttl;
} __attribute__((preserve_access_index));

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 8);
	__type(key, __u16);
	__type(value, __u64);
} blocked SEC(".maps");

__u64 seen, forwarded, bytes;

enum { ADDRESS = 6, ETHERNET = 14, IP = 20, UDP = 8, UDP_PROTOCOL = 17 };

static __attribute__((noinline)) void count(__u64 *counter, __u64 amount)
{
	__sync_fetch_and_add(counter, amount);
}

SEC("xdp") int route(struct context *context)
{
	__u8 *data = (__u8 *)(long)context->data, *end = (__u8 *)(long)context->data_end;
	struct iphdr *ip = (struct iphdr *)(data + ETHERNET);
	__u8 address[ADDRESS];

	seen++;
	if (data + ETHERNET + IP + UDP > end || *(__u16 *)(data + 2 * ADDRESS) != bpf_htons(0x0800))
		return XDP_PASS;
	if (ip->protocol == UDP_PROTOCOL) {
		__u16 port = bpf_ntohs(*(__u16 *)(data + ETHERNET + IP + 2));
		__u64 *hits = bpf_map_lookup_elem(&blocked, &port);
		if (hits) {
			count(hits, 1);
			return XDP_DROP;
		}
	}
	__u32 sum = ip->check + bpf_htons(0x0100);
	ip->check = sum + (sum >= 0xffff);
	ip->ttl--;
	__builtin_memcpy(address, data, ADDRESS);
	__builtin_memcpy(data, data + ADDRESS, ADDRESS);
	__builtin_memcpy(data + ADDRESS, address, ADDRESS);
	forwarded++;
	count(&bytes, end - data);
	return XDP_TX;
}

char license[] SEC("license") = "GPL";
