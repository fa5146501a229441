#include "vector/cuts.h"

#include <algorithm>
#include <map>

#include "base/utf8.h"

#ifdef ST_HAS_AVX2
#include <immintrin.h>
#endif

namespace streamtok {
namespace {

using Tables = CutTable::Tables;
constexpr size_t kBlocks = CutTable::kWindow / 64;

// The bits of each byte in a window. `after` is one byte late, so that a cut is `after & before`.
struct Window {
  alignas(32) u8 before[CutTable::kWindow + 32];
  alignas(32) u8 after[CutTable::kWindow + 32];
  u64 leads[kBlocks];  // the bytes that start a character outside ASCII
};

// The positions of the bits in each byte. Writing all eight, whatever their count, is quicker than
// mispredicting the end of a loop.
struct BitPlaces {
  u8 places[256][8] = {}, counts[256] = {};
  constexpr BitPlaces() {
    for (int byte = 0; byte < 256; ++byte)
      for (u8 bit = 0; bit < 8; ++bit)
        if (byte >> bit & 1) places[byte][counts[byte]++] = bit;
  }
};
constexpr BitPlaces kBitPlaces;

// Classifying a block gives ASCII its bits and every other byte none.
struct Portable {
  static void classify(const Tables& tables, const u8* text, u8* after, u8* before, u64& leads) {
    u64 found = 0;
    for (int i = 0; i < 64; ++i) {
      const u8 byte = text[i];
      const u8 is_ascii = byte < 0x80 ? 0xFF : 0;
      after[i] = tables.ascii_after[byte & 0x7F] & is_ascii;
      before[i] = tables.ascii_before[byte & 0x7F] & is_ascii;
      found |= u64{byte >= 0xC0} << i;
    }
    leads = found;
  }

  static u64 cuts(const Tables& tables, const u8* text, const u8* after, const u8* before) {
    constexpr u64 kOnes = 0x0101010101010101, kLow = 0x7F * kOnes;
    const auto high_if_set = [](u64 bytes) { return (((bytes & kLow) + kLow) | bytes) & ~kLow; };
    const u64 direct = tables.direct_bits * kOnes;
    u64 found = 0;
    for (int i = 0; i < 64; i += 8) {
      const u64 afters = load<u64>(after + i);
      const u64 bytes = load<u64>(text + i);
      const u64 blanks = ~(high_if_set(bytes ^ tables.blanks[0] * kOnes) &
                           high_if_set(bytes ^ tables.blanks[1] * kOnes));
      const u64 high = high_if_set(afters & load<u64>(before + i) & direct) |
                       (afters & load<u64>(before + i + 1) & blanks & ~direct);
      found |= (high * 0x0002040810204081 >> 56) << i;
    }
    return found;
  }

  static u32* write_places(u64 bits, u32 first, u32* out) {
    for (u32 at = first; at < first + 64; at += 8, bits >>= 8) {
      for (int i = 0; i < 8; ++i) out[i] = at + kBitPlaces.places[bits & 0xFF][i];
      out += kBitPlaces.counts[bits & 0xFF];
    }
    return out;
  }
};

#ifdef ST_HAS_AVX2
struct Avx2 {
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
#endif

// Gives the characters outside ASCII their bits.
ST_INLINE void classify_leads(const Tables& tables, const u8* text, size_t block, Window& window) {
  for (u64 leads = window.leads[block]; leads; leads &= leads - 1) {
    const size_t at = block * 64 + __builtin_ctzll(leads);
    const CutTable::Sides found = tables.of(text + at);
    window.before[at] = found.before;
    window.after[at + found.size] = found.after;
  }
}

template <class Vector>
ST_INLINE size_t find_cuts(const Tables& tables, const u8* text, size_t size, size_t from,
                           u32* cuts) {
  Window window;
  const size_t bytes = std::min(size - from, CutTable::kWindow), blocks = (bytes + 63) / 64;
  for (size_t i = 0; i < blocks; ++i)
    Vector::classify(tables, text + from + i * 64, window.after + i * 64 + 1,
                     window.before + i * 64, window.leads[i]);

  // The character before the window may end at its start or reach into it.
  window.after[0] = 0;
  if (from) {
    size_t lead = from - 1;
    while (lead && from - lead < 4 && utf8::is_tail(text[lead])) --lead;
    const utf8::Char c = utf8::decode_checked(text + lead, text + size);
    if (lead + c.size >= from)
      window.after[lead + c.size - from] =
          c.size == 1 ? tables.ascii_after[c.code] : tables.of(text + lead).after;
  }
  for (size_t i = 0; i < blocks; ++i) classify_leads(tables, text + from, i, window);
  window.before[bytes] = 0;

  u32* out = cuts;
  for (size_t i = 0; i < blocks; ++i) {
    u64 bits =
        Vector::cuts(tables, text + from + i * 64, window.after + i * 64, window.before + i * 64);
    if (bytes - i * 64 < 64) bits &= (u64{1} << bytes % 64) - 1;
    out = Vector::write_places(bits, from + i * 64, out);
  }
  return out - cuts;
}

#ifdef ST_HAS_AVX2
ST_AVX2 __attribute__((flatten)) size_t find_cuts_avx2(const Tables& tables, const u8* text,
                                                       size_t size, size_t from, u32* cuts) {
  return find_cuts<Avx2>(tables, text, size, from, cuts);
}
#endif

}  // namespace

CutTable::CutTable(const u8* after, const u8* before, string_view blanks, const u8* may_start,
                   Isa isa)
    : may_start_(may_start, may_start + kAstral + 1), isa_(isa) {
  tables_.direct_bits = blanks.empty() ? 0xFF : 0x7F;
  tables_.blanks[0] = blanks.empty() ? 0 : blanks.front();
  tables_.blanks[1] = blanks.empty() ? 0 : blanks.back();
  std::copy_n(after, 128, tables_.ascii_after);
  std::copy_n(before, 128, tables_.ascii_before);
  std::map<std::array<u32, 64>, u16> numbers;
  for (u32 start = 0; start < 64 * 64; ++start) {
    const u16 size = start < 32 * 64 ? 2 : start < 48 * 64 ? 3 : 4;
    std::array<Sides, 64> page;
    for (u32 third = 0; third < 64; ++third) {
      const u32 code = size == 2 ? start : size == 3 ? (start << 6 | third) & 0xFFFF : kAstral;
      page[third] = {after[code], before[code], size};
    }
    const auto [known, is_new] = numbers.emplace(load<std::array<u32, 64>>(&page), numbers.size());
    if (is_new) tables_.sides.push_back(page);
    tables_.pages[start / 64][start % 64] = known->second;
  }
}

size_t CutTable::find(const u8* text, size_t size, size_t from, u32* cuts) const {
#ifdef ST_HAS_AVX2
  if (isa_ == Isa::kAvx2) return find_cuts_avx2(tables_, text, size, from, cuts);
#endif
  return find_cuts<Portable>(tables_, text, size, from, cuts);
}

bool CutTable::may_start(const u8* text, size_t size) const {
  return may_start_[std::min(utf8::decode_checked(text, text + size).code, kAstral)];
}

}  // namespace streamtok
