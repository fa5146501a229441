#include "vector/cuts.h"

#include <algorithm>
#include <map>

#include "base/utf8.h"
#include "vector/cuts_avx2.h"
#include "vector/cuts_avx512.h"
#include "vector/cuts_neon.h"
#include "vector/cuts_portable.h"

namespace streamtok {
namespace {

using Tables = CutTable::Tables;
constexpr size_t kBlocks = CutTable::kWindow / 64;
constexpr size_t kAhead = 16 << 10;  // the search for added tokens reads a whole row first

// The bits of each byte in a window. `after` is one byte late, so that a cut is `after & before`.
struct Window {
  alignas(64) u8 before[CutTable::kWindow + 64];
  alignas(64) u8 after[CutTable::kWindow + 64];
  u64 leads[kBlocks];  // the bytes that start a character outside ASCII
};

template <class Vector>
ST_INLINE size_t find_cuts(const Tables& tables, const u8* text, size_t size, size_t from,
                           u32* cuts) {
  Window window;
  const size_t bytes = std::min(size - from, CutTable::kWindow), blocks = (bytes + 63) / 64;
  for (size_t i = 0; i < blocks; ++i) {
    __builtin_prefetch(text + from + i * 64 + kAhead, 0, 1);
    Vector::classify(tables, text + from + i * 64, window.after + i * 64 + 1,
                     window.before + i * 64, window.leads[i]);
  }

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
  for (size_t i = 0; i < blocks; ++i)
    if (window.leads[i])
      Vector::classify_leads(tables, text + from + i * 64, window.after + i * 64,
                             window.before + i * 64, window.leads[i]);
  window.before[bytes] = 0;

  u32* out = cuts;
  u64 last_firsts = 0, last_seconds = 0;  // a triple that starts before the window is left out
  for (size_t i = 0; i < blocks; ++i) {
    const u8* block = text + from + i * 64;
    u64 bits = Vector::cuts(tables, block, window.after + i * 64, window.before + i * 64);
    if (tables.has_triples) {
      const u64 firsts = Vector::members(tables.triples[0], block);
      const u64 seconds = Vector::members(tables.triples[1], block);
      bits |= (firsts << 2 | last_firsts >> 62) & (seconds << 1 | last_seconds >> 63) &
              Vector::members(tables.triples[2], block);
      last_firsts = firsts, last_seconds = seconds;
    }
    if (bytes - i * 64 < 64) bits &= (u64{1} << bytes % 64) - 1;
    out = Vector::write_places(bits, from + i * 64, out);
  }
  return out - cuts;
}

#ifdef ST_HAS_AVX2
ST_AVX2 __attribute__((flatten)) size_t find_cuts_avx2(const Tables& tables, const u8* text,
                                                       size_t size, size_t from, u32* cuts) {
  return find_cuts<Avx2Cuts>(tables, text, size, from, cuts);
}

ST_AVX512 __attribute__((flatten)) size_t find_cuts_avx512(const Tables& tables, const u8* text,
                                                           size_t size, size_t from, u32* cuts) {
  return find_cuts<Avx512Cuts>(tables, text, size, from, cuts);
}
#endif

}  // namespace

CutTable::CutTable(const u8* after, const u8* before, string_view blanks,
                   const std::array<string_view, 3>& triples, const u8* may_start, Isa isa)
    : may_start_(may_start, may_start + kAstral + 1), isa_(isa) {
  tables_.direct_bits = blanks.empty() ? 0xFF : 0x7F;
  tables_.blanks[0] = blanks.empty() ? 0 : blanks.front();
  tables_.blanks[1] = blanks.empty() ? 0 : blanks.back();
  tables_.has_triples = !triples[0].empty();
  for (size_t set = 0; set < triples.size(); ++set)
    for (const u8 byte : triples[set]) tables_.triples[set][byte & 15] |= 1 << (byte >> 4);
  std::copy_n(after, 128, tables_.ascii_after);
  std::copy_n(before, 128, tables_.ascii_before);
  if (isa == Isa::kAvx512) {
    tables_.by_code.resize(kAstral + 2);  // a gather reads two entries
    for (u32 code = 0; code <= kAstral; ++code)
      tables_.by_code[code] = after[code] | before[code] << 8;
  }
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
  if (isa_ == Isa::kAvx512) return find_cuts_avx512(tables_, text, size, from, cuts);
  if (isa_ == Isa::kAvx2) return find_cuts_avx2(tables_, text, size, from, cuts);
#endif
#ifdef ST_HAS_NEON
  if (isa_ == Isa::kNeon) return find_cuts<NeonCuts>(tables_, text, size, from, cuts);
#endif
  return find_cuts<PortableCuts>(tables_, text, size, from, cuts);
}

bool CutTable::may_start(const u8* text, size_t size) const {
  return may_start_[std::min(utf8::decode_checked(text, text + size).code, kAstral)];
}

}  // namespace streamtok
