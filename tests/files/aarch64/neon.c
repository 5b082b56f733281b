#pragma GCC target("+crc")
#include <arm_acle.h>
#include <arm_neon.h>
#include <assert.h>
#include <string.h>

uint8x8_t narrow(int16x8_t);
int64_t scalar(int64_t, int64_t);
int16x8_t by_lane(int16x8_t, int16x4_t);
int32_t across(int8x16_t);
uint8x16_t look_up(uint8x16_t, uint8x16_t, uint8x16_t, uint8x16_t);
void swap_pairs(int16_t *);
uint32_t checksum(uint32_t, uint64_t);

#define SAME(ours, theirs)                   \
  do {                                       \
    __typeof__(theirs) x = ours, y = theirs; \
    assert(!memcmp(&x, &y, sizeof x));       \
  } while (0)

int main(void) {
  int16x8_t words = {-300, 4, 2043, 2044, 32767, -32768, 12, 1000};
  uint8x16_t bytes = vreinterpretq_u8_s16(words);
  uint8x16_t others = vmvnq_u8(bytes);
  uint8x16_t places = {0, 15, 16, 31, 32, 47, 48, 63, 64, 255, 5, 21, 37, 53, 96, 224};
  uint8x16x4_t table = {{bytes, others, others, bytes}};
  SAME(narrow(words), vqrshrun_n_s16(words, 3));
  SAME(scalar(INT64_MAX - 1, 5), vqaddd_s64(INT64_MAX - 1, 5));
  SAME(by_lane(words, vget_low_s16(words)), vqdmulhq_lane_s16(words, vget_low_s16(words), 2));
  SAME(across(vreinterpretq_s8_u8(bytes)), (int32_t)vminvq_s8(vreinterpretq_s8_u8(bytes)));
  SAME(look_up(places, bytes, others, places), vqtbx4q_u8(places, table, places));
  SAME(checksum(7, 0x123456789abcdef), __crc32cd(7, 0x123456789abcdef));

  int16_t pairs[16];
  for (int i = 0; i < 16; i++) pairs[i] = i;
  swap_pairs(pairs);
  for (int i = 0; i < 16; i++) assert(pairs[i] == (i ^ 1));
}
