// The loops of cuts_portable.h in AVX2.
#pragma once

#include "vector/bit_places.h"
#include "vector/cuts_portable.h"

#ifdef ST_HAS_AVX2

namespace streamtok {

struct Avx2Cuts : PortableCuts {
  ST_AVX2 static __m256i row(const u8* table) {
    return _mm256_broadcastsi128_si256(_mm_loadu_si128(reinterpret_cast<const __m128i*>(table)));
  }
  ST_AVX2 static __m256i read(const u8* at) {
    return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(at));
  }

  ST_AVX2 static void classify(const Tables& tables, const u8* text, u8* after, u8* before,
                               u64& leads) {
    u64 found = 0;
    for (int half = 0; half < 64; half += 32) {
      const __m256i bytes = read(text + half);
      __m256i afters = _mm256_setzero_si256(), befores = afters;
      for (int first = 0; first < 128; first += 16) {
        // Bytes of other rows saturate to 0x80 or more, which the shuffle turns into zero.
        const __m256i column = _mm256_adds_epu8(_mm256_xor_si256(bytes, _mm256_set1_epi8(first)),
                                                _mm256_set1_epi8(0x70));
        afters |= _mm256_shuffle_epi8(row(tables.ascii_after + first), column);
        befores |= _mm256_shuffle_epi8(row(tables.ascii_before + first), column);
      }
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(after + half), afters);
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(before + half), befores);
      const u32 top_two_bits = _mm256_movemask_epi8(bytes & _mm256_add_epi8(bytes, bytes));
      found |= u64{top_two_bits} << half;
    }
    leads = found;
  }

  ST_AVX2 static u64 cuts(const Tables& tables, const u8* text, const u8* after, const u8* before) {
    const __m256i direct = _mm256_set1_epi8(tables.direct_bits);
    u64 none = 0;
    for (int half = 0; half < 64; half += 32) {
      const __m256i bytes = read(text + half);
      const __m256i blanks = _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(tables.blanks[0])) |
                             _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(tables.blanks[1]));
      const __m256i befores =
          (read(before + half) & direct) | (read(before + half + 1) & blanks & ~direct);
      const __m256i both = read(after + half) & befores;
      const u32 zero = _mm256_movemask_epi8(_mm256_cmpeq_epi8(both, _mm256_setzero_si256()));
      none |= u64{zero} << half;
    }
    return ~none;
  }

  ST_AVX2 static u64 members(const u8* set, const u8* text) {
    u64 others = 0;
    for (int half = 0; half < 64; half += 32) {
      const __m256i bytes = read(text + half);
      const __m256i bits = _mm256_shuffle_epi8(_mm256_set1_epi64x(kEachBit),
                                               _mm256_srli_epi16(bytes, 4) & _mm256_set1_epi8(7));
      const __m256i both = _mm256_shuffle_epi8(row(set), bytes) & bits;
      const u32 zero = _mm256_movemask_epi8(_mm256_cmpeq_epi8(both, _mm256_setzero_si256()));
      others |= u64{zero} << half;
    }
    return ~others;
  }

  ST_AVX2 static u32* write_places(u64 bits, u32 first, u32* out) {
    __m256i at = _mm256_set1_epi32(first);
    for (int i = 0; i < 64; i += 8, at = _mm256_add_epi32(at, _mm256_set1_epi32(8))) {
      const u8 byte = bits >> i;
      const __m128i places = _mm_cvtsi64_si128(load<u64>(kBitPlaces.places[byte]));
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(out),
                          _mm256_add_epi32(at, _mm256_cvtepu8_epi32(places)));
      out += kBitPlaces.counts[byte];
    }
    return out;
  }
};

}  // namespace streamtok
#endif
