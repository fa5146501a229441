// Looks up many chunks: one loop finds entries and one reads them, with no branch on the text.
#include "encode/memo_front.h"

#include "vector/bit_places.h"

namespace streamtok {

size_t MemoFront::look_up(const u8* text, const u32* edges, size_t count, Answer* answers,
                          u32* others, [[maybe_unused]] Isa isa) {
#ifdef ST_HAS_AVX2
  if (isa >= Isa::kAvx2) return look_up_avx2(text, edges, count, answers, others);
#endif
  Key keys[kMostChunks];
  const Entry* places[kMostChunks];
  for (size_t i = 0; i < count; ++i) {
    const Key key = keys[i] = Key::of_short(text + edges[i], edges[i + 1] - edges[i], 0);
    __builtin_prefetch(places[i] = &(*this)[key]);
  }
  size_t other_count = 0;
  for (size_t i = 0; i < count; ++i) {
    others[other_count] = i;
    other_count += !(places[i]->key == keys[i]);
    answers[i] = places[i]->answer;
  }
  return other_count;
}

#ifdef ST_HAS_AVX2
namespace {

ST_AVX2 ST_INLINE __m256i read(const void* at) {
  return _mm256_loadu_si256(static_cast<const __m256i*>(at));
}

ST_AVX2 ST_INLINE __m256i read_two(const void* low, const void* high) {
  return _mm256_loadu2_m128i(static_cast<const __m128i*>(high), static_cast<const __m128i*>(low));
}

}  // namespace

// Of eight chunks, a register holds the keys of i and i + 4, so that sums and masks come in order.
size_t MemoFront::look_up_avx2(const u8* text, const u32* edges, size_t count, Answer* answers,
                               u32* others) {
  __m256i keys[kMostChunks / 2];
  alignas(32) u32 places[kMostChunks];  // in bytes
  const u8* const entries = reinterpret_cast<const u8*>(entries_.data());
  const __m256i factors = _mm256_broadcastsi128_si256(__m128i(kFactors));
  const __m256i mask = _mm256_set1_epi32((size() - 1) * sizeof(Entry));
  const __m256i positions = _mm256_broadcastsi128_si256(
      _mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, INT8_MAX));
  const __m256i last_byte = _mm256_setr_epi64x(0, u64{0xFF} << 56, 0, u64{0xFF} << 56);

  for (size_t i = 0; i < count; i += 8) {
    const __m256i sizes = _mm256_min_epu32(_mm256_sub_epi32(read(edges + i + 1), read(edges + i)),
                                           _mm256_set1_epi32(Key::kShort + 1));
    __m256i products[4];
#pragma GCC unroll 4
    for (int j = 0; j < 4; ++j) {
      const __m256i size = _mm256_shuffle_epi8(sizes, _mm256_set1_epi8(4 * j));
      const __m256i bytes = read_two(text + edges[i + j], text + edges[i + j + 4]);
      const __m256i key = (bytes & _mm256_cmpgt_epi8(size, positions)) | (size & last_byte);
      keys[i / 2 + j] = key;
      products[j] = _mm256_mullo_epi32(key, factors);
    }
    const __m256i hashes = _mm256_hadd_epi32(_mm256_hadd_epi32(products[0], products[1]),
                                             _mm256_hadd_epi32(products[2], products[3]));
    static_assert(sizeof(Entry) == 1 << 5);
    _mm256_store_si256(reinterpret_cast<__m256i*>(places + i),
                       _mm256_srli_epi32(hashes, 13 - 5) & mask);
    // Read from memory, the places cost less than if they were picked out of the register.
    const volatile u32* stored = places + i;
#pragma GCC unroll 8
    for (int j = 0; j < 8; ++j) __builtin_prefetch(entries + stored[j]);
  }

  u32* out = others;
  for (size_t i = 0; i < count; i += 8) {
    __m256i same[4];
#pragma GCC unroll 4
    for (int j = 0; j < 4; ++j) {
      const u8 *low = entries + places[i + j], *high = entries + places[i + j + 4];
      same[j] = _mm256_cmpeq_epi64(read_two(low, high), keys[i / 2 + j]);
      answers[i + j] = load<Answer>(low + sizeof(Key));
      answers[i + j + 4] = load<Answer>(high + sizeof(Key));
    }
    const __m256i all = _mm256_packs_epi16(_mm256_packs_epi32(same[0], same[1]),
                                           _mm256_packs_epi32(same[2], same[3]));
    const u32 found =
        _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(all, _mm256_set1_epi8(-1))));
    const u32 lacking = _bzhi_u32(found ^ 0xFF, std::min<size_t>(count - i, 8));
    const __m128i lanes = _mm_cvtsi64_si128(load<u64>(kBitPlaces.places[lacking]));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(out),
                        _mm256_add_epi32(_mm256_set1_epi32(i), _mm256_cvtepu8_epi32(lanes)));
    out += __builtin_popcount(lacking);
  }
  return out - others;
}
#endif

}  // namespace streamtok
