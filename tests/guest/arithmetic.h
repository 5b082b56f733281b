/* Ordinary C that BPF has no instructions for. The guest computes it both as BPF and natively. */

#define APART static __attribute__((noinline))

enum { WORDS = 6 };

struct block {
	unsigned long long words[160];
};

APART long long weigh(long long a, int b, short c, signed char d, long long e, unsigned f, long long g)
{
	return a + 3LL * b + 5LL * c + 7LL * d + 11 * e + 13ULL * f + 17 * g;
}

APART unsigned __int128 scale(unsigned long long a, unsigned long long b)
{
	return ((unsigned __int128)a * b << (b & 63)) + a;
}

static inline __attribute__((always_inline)) void compute(long long *words, struct block *from, struct block *to)
{
	long long a = words[0], b = words[1];
	unsigned __int128 product = scale(a, b);

	from->words[159] = a;
	__builtin_memcpy(to, from, sizeof *to);
	words[0] = a / (b | 1);
	words[1] = (int)a % ((int)b | 1);
	words[2] = weigh(a >> 8, b, a, b, b >> 8, a, words[0] >> 8);
	words[3] = product >> 64;
	words[4] = product;
	words[5] = to->words[159] + __builtin_popcountll(a) + __builtin_clzll(b | 1);
}
