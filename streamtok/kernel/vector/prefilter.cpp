#include "vector/prefilter.h"

#include "vector/neon.h"

namespace streamtok {

Prefilter::Prefilter(const Strings& strings, Isa isa) : isa_(isa) {
  int groups = 0;
  for (size_t i = 0; i < strings.size(); ++i) {
    const string_view text = strings[i];
    if (text.empty()) continue;
    const u8* bytes = bytes_of(text);
    u8& group = first_[bytes[0]];
    if (!group) group = 1 << groups++ % 8;
    nibbles_[0][bytes[0] & 15] |= group;
    nibbles_[1][bytes[0] >> 4] |= group;
    if (text.size() > 1) {
      nibbles_[2][bytes[1] & 15] |= group;
      nibbles_[3][bytes[1] >> 4] |= group;
    } else {
      for (int n = 0; n < 16; ++n) nibbles_[2][n] |= group, nibbles_[3][n] |= group;
    }
  }
}

#ifdef ST_HAS_AVX2
ST_AVX2 const u8* Prefilter::find_avx2(const u8* at, const u8* end) const {
  __m256i tables[4];
  for (int i = 0; i < 4; ++i)
    tables[i] =
        _mm256_broadcastsi128_si256(_mm_loadu_si128(reinterpret_cast<const __m128i*>(nibbles_[i])));
  const __m256i low = _mm256_set1_epi8(15);
  for (; end - at > 32; at += 32) {
    __m256i groups = _mm256_set1_epi8(-1);
    for (int i = 0; i < 2; ++i) {
      const __m256i bytes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(at + i));
      groups &= _mm256_shuffle_epi8(tables[2 * i], bytes & low);
      groups &= _mm256_shuffle_epi8(tables[2 * i + 1], _mm256_srli_epi16(bytes, 4) & low);
    }
    const u32 none = _mm256_movemask_epi8(_mm256_cmpeq_epi8(groups, _mm256_setzero_si256()));
    if (~none) return at + __builtin_ctz(~none);
  }
  return at;
}
#endif

#ifdef ST_HAS_NEON
const u8* Prefilter::find_neon(const u8* at, const u8* end) const {
  uint8x16_t tables[4];
  for (int i = 0; i < 4; ++i) tables[i] = vld1q_u8(nibbles_[i]);
  for (; end - at > 16; at += 16) {
    uint8x16_t groups = vdupq_n_u8(0xFF);
    for (int i = 0; i < 2; ++i) {
      const uint8x16_t bytes = vld1q_u8(at + i);
      groups &= vqtbl1q_u8(tables[2 * i], bytes & vdupq_n_u8(15));
      groups &= vqtbl1q_u8(tables[2 * i + 1], vshrq_n_u8(bytes, 4));
    }
    if (const u64 found = neon::nibbles_of(vtstq_u8(groups, groups)))
      return at + __builtin_ctzll(found) / 4;
  }
  return at;
}
#endif

const u8* Prefilter::find(const u8* at, const u8* end) const {
#ifdef ST_HAS_AVX2
  if (isa_ >= Isa::kAvx2 && end - at > 32) {
    at = find_avx2(at, end);
    if (end - at > 32) return at;
  }
#endif
#ifdef ST_HAS_NEON
  if (isa_ == Isa::kNeon && end - at > 16) {
    at = find_neon(at, end);
    if (end - at > 16) return at;
  }
#endif
  while (at < end && !first_[*at]) ++at;
  return at;
}

}  // namespace streamtok
