// Turns a NEON comparison into a bit for each byte, for which NEON has no instruction.
#pragma once

#include "base/types.h"
#include "vector/isa.h"

#ifdef ST_HAS_NEON
#include <arm_neon.h>

namespace streamtok::neon {

// Keeps, of each byte of `flags`, which is 0 or 0xFF, the bit of its place among eight.
ST_INLINE uint8x16_t weigh(uint8x16_t flags) {
  return flags & vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201));
}

ST_INLINE u64 bits_of(uint8x16_t flags) {
  uint8x16_t sums = weigh(flags);
  for (int i = 0; i < 3; ++i) sums = vpaddq_u8(sums, sums);
  return vgetq_lane_u16(vreinterpretq_u16_u8(sums), 0);
}

ST_INLINE u64 bits_of(const uint8x16_t (&flags)[4]) {
  const uint8x16_t sums = vpaddq_u8(vpaddq_u8(weigh(flags[0]), weigh(flags[1])),
                                    vpaddq_u8(weigh(flags[2]), weigh(flags[3])));
  return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)), 0);
}

// Returns four bits for each byte, which is quicker to get than one.
ST_INLINE u64 nibbles_of(uint8x16_t flags) {
  return vget_lane_u64(vreinterpret_u64_u8(vshrn_n_u16(vreinterpretq_u16_u8(flags), 4)), 0);
}

}  // namespace streamtok::neon
#endif
