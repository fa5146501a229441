// The loops of cuts_portable.h in NEON.
#pragma once

#include "vector/bit_places.h"
#include "vector/cuts_portable.h"
#include "vector/neon.h"

#ifdef ST_HAS_NEON
namespace streamtok {

struct NeonCuts : PortableCuts {
  // Maps 64 bytes through a table of ASCII. The instruction gives zero for an index past its 64
  // entries.
  static ST_INLINE void look_up(const u8* table, const u8* text, u8* out) {
    const uint8x16x4_t low = vld1q_u8_x4(table), high = vld1q_u8_x4(table + 64);
    for (int i = 0; i < 64; i += 16) {
      const uint8x16_t bytes = vld1q_u8(text + i);
      vst1q_u8(out + i, vqtbl4q_u8(low, bytes) | vqtbl4q_u8(high, bytes ^ vdupq_n_u8(64)));
    }
  }

  static void classify(const Tables& tables, const u8* text, u8* after, u8* before, u64& leads) {
    look_up(tables.ascii_after, text, after);
    look_up(tables.ascii_before, text, before);
    uint8x16_t found[4];
    for (int i = 0; i < 4; ++i) found[i] = vcgeq_u8(vld1q_u8(text + 16 * i), vdupq_n_u8(0xC0));
    leads = neon::bits_of(found);
  }

  static u64 cuts(const Tables& tables, const u8* text, const u8* after, const u8* before) {
    const uint8x16_t direct = vdupq_n_u8(tables.direct_bits);
    uint8x16_t found[4];
    for (int i = 0; i < 64; i += 16) {
      const uint8x16_t bytes = vld1q_u8(text + i);
      const uint8x16_t blanks = vceqq_u8(bytes, vdupq_n_u8(tables.blanks[0])) |
                                vceqq_u8(bytes, vdupq_n_u8(tables.blanks[1]));
      const uint8x16_t befores =
          vbslq_u8(direct, vld1q_u8(before + i), vld1q_u8(before + i + 1) & blanks);
      found[i / 16] = vtstq_u8(vld1q_u8(after + i), befores);
    }
    return neon::bits_of(found);
  }

  static u64 members(const u8* set, const u8* text) {
    const uint8x16_t each_bit = vcombine_u8(vcreate_u8(kEachBit), vdup_n_u8(0));
    uint8x16_t found[4];
    for (int i = 0; i < 4; ++i) {
      const uint8x16_t bytes = vld1q_u8(text + 16 * i);
      found[i] = vtstq_u8(vqtbl1q_u8(vld1q_u8(set), bytes & vdupq_n_u8(15)),
                          vqtbl1q_u8(each_bit, vshrq_n_u8(bytes, 4)));
    }
    return neon::bits_of(found);
  }

  static u32* write_places(u64 bits, u32 first, u32* out) {
    uint32x4_t at = vdupq_n_u32(first);
    for (int i = 0; i < 64; i += 8, at = vaddq_u32(at, vdupq_n_u32(8))) {
      const u8 byte = bits >> i;
      const uint16x8_t places = vmovl_u8(vld1_u8(kBitPlaces.places[byte]));
      vst1q_u32(out, vaddw_u16(at, vget_low_u16(places)));
      vst1q_u32(out + 4, vaddw_high_u16(at, places));
      out += kBitPlaces.counts[byte];
    }
    return out;
  }
};

}  // namespace streamtok
#endif
