// Validates UTF-8 with vectors, by Keiser and Lemire's method ("Validating UTF-8 in less than one
// instruction per byte"): three nibbles of each pair of bytes look up the faults that they allow.
// `utf8::valid` is the portable version.
//
// `faults_at` reads the three bytes before `at` too. So the two ends of a text, which has 64 bytes
// or more, are checked in copies, between zeros.
#pragma once

#include "base/types.h"
#include "vector/neon.h"

namespace streamtok::utf8_faults {

// Each is a set of values for the first byte's two nibbles and the second byte's high one.
constexpr u16 kFaults[8][3] = {
    {0xF000, 0xFFFF, 0xF0FF},  // a lead with no tail
    {0x00FF, 0xFFFF, 0x0F00},  // a tail after ASCII
    {0x1000, 0x0003, 0x0F00},  // C0 and C1
    {0x4000, 0x0001, 0x0300},  // overlong after E0
    {0x4000, 0x2000, 0x0C00},  // a surrogate
    {0x8000, 0xFFF0, 0x0E00},  // past U+10FFFF
    {0x8000, 0xFFE1, 0x0100},  // the rest of those, and overlong after F0
    {0x0F00, 0xFFFF, 0x0F00},  // two tails: right exactly where a longer character needs them
};

struct Tables {
  u8 nibbles[3][32] = {};

  constexpr Tables() {
    for (int fault = 0; fault < 8; ++fault)
      for (int which = 0; which < 3; ++which)
        for (int i = 0; i < 32; ++i)
          nibbles[which][i] |= (kFaults[fault][which] >> i % 16 & 1) << fault;
  }
};
constexpr Tables kTables;

#ifdef ST_HAS_AVX2
ST_AVX2 ST_INLINE __m256i vector_at(const u8* at) {
  return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(at));
}

ST_AVX2 ST_INLINE __m256i look_up(int which, __m256i nibbles) {
  return _mm256_shuffle_epi8(vector_at(kTables.nibbles[which]), nibbles & _mm256_set1_epi8(15));
}

// Returns the faults of 32 bytes, given the bytes that lie one, two and three before each.
ST_AVX2 ST_INLINE __m256i faults_of(__m256i bytes, __m256i one, __m256i two, __m256i three) {
  const __m256i pairs = look_up(0, _mm256_srli_epi16(one, 4)) & look_up(1, one) &
                        look_up(2, _mm256_srli_epi16(bytes, 4));
  const __m256i needs_tail = _mm256_subs_epu8(two, _mm256_set1_epi8(0xE0 - 0x80)) |
                             _mm256_subs_epu8(three, _mm256_set1_epi8(0xF0 - 0x80));
  return pairs ^ (needs_tail & _mm256_set1_epi8(-0x80));
}

ST_AVX2 ST_INLINE __m256i faults_at(const u8* at) {
  return faults_of(vector_at(at), vector_at(at - 1), vector_at(at - 2), vector_at(at - 3));
}

ST_AVX2 inline bool valid_avx2(const u8* at, size_t size) {
  const u8* end = at + size;
  u8 head[35] = {}, tail[35] = {};
  std::memcpy(head + 3, at, 32);
  __m256i faults = faults_at(head + 3);
  for (at += 32; end - at >= 32; at += 32) faults |= faults_at(at);
  std::memcpy(tail, at - 3, end - at + 3);
  faults |= faults_at(tail + 3);
  return _mm256_testz_si256(faults, faults);
}

// Whether a text of any size is valid. The 32 bytes after it must be readable.
ST_AVX2 inline bool valid_padded_avx2(const u8* at, size_t size) {
  const __m256i places = _mm256_setr_epi64x(0x0706050403020100, 0x0F0E0D0C0B0A0908,
                                            0x1716151413121110, 0x1F1E1D1C1B1A1918);
  __m256i faults = _mm256_setzero_si256(), last = faults;
  for (size_t done = 0; done <= size; done += 32) {
    const __m256i left = _mm256_set1_epi8(std::min<size_t>(size - done, 32));
    const __m256i bytes = vector_at(at + done) & _mm256_cmpgt_epi8(left, places);
    const __m256i before = _mm256_permute2x128_si256(last, bytes, 0x21);
    last = bytes;
    faults |=
        faults_of(bytes, _mm256_alignr_epi8(bytes, before, 15),
                  _mm256_alignr_epi8(bytes, before, 14), _mm256_alignr_epi8(bytes, before, 13));
  }
  return _mm256_testz_si256(faults, faults);
}
#endif

#ifdef ST_HAS_NEON
ST_INLINE uint8x16_t look_up(int which, uint8x16_t nibbles) {
  return vqtbl1q_u8(vld1q_u8(kTables.nibbles[which]), nibbles);
}

ST_INLINE uint8x16_t faults_at(const u8* at) {
  const uint8x16_t first = vld1q_u8(at - 1);
  const uint8x16_t pairs = look_up(0, vshrq_n_u8(first, 4)) & look_up(1, first & vdupq_n_u8(15)) &
                           look_up(2, vshrq_n_u8(vld1q_u8(at), 4));
  const uint8x16_t needs_tail = vqsubq_u8(vld1q_u8(at - 2), vdupq_n_u8(0xE0 - 0x80)) |
                                vqsubq_u8(vld1q_u8(at - 3), vdupq_n_u8(0xF0 - 0x80));
  return pairs ^ (needs_tail & vdupq_n_u8(0x80));
}

inline bool valid_neon(const u8* at, size_t size) {
  const u8* end = at + size;
  u8 head[19] = {}, tail[19] = {};
  std::memcpy(head + 3, at, 16);
  uint8x16_t faults = faults_at(head + 3);
  for (at += 16; end - at >= 16; at += 16) faults |= faults_at(at);
  std::memcpy(tail, at - 3, end - at + 3);
  return !vmaxvq_u8(faults | faults_at(tail + 3));
}
#endif

}  // namespace streamtok::utf8_faults
