// Finds the places where text may be cut without changing its tokens.
//
// Each character has eight bits for its left side and eight for its right. The text may be cut
// between a and b if `after(a) & before(b)` is not zero, and before the last of a triple: three
// ASCII characters, one from each of three sets. The compiler proves those bits and sets from the
// pipeline; nothing here knows what they mean.
#pragma once

#include <array>
#include <vector>

#include "base/types.h"
#include "vector/isa.h"

namespace streamtok {

class CutTable {
 public:
  static constexpr size_t kWindow = 1024;
  static constexpr size_t kOverread = 128;  // `find` reads up to this far past its window
  static constexpr size_t kOverwrite = 16;  // and writes up to this many places past its last
  static constexpr u32 kAstral = 0x10000;   // one entry stands for all later code points

  // Each table has an entry for every code point up to kAstral. A text is cut only if
  // `may_start` holds for its first character. With `blanks`, which are one or two ASCII
  // characters, the top bit stands for a cut between a and one of them that b follows.
  CutTable(const u8* after, const u8* before, string_view blanks,
           const std::array<string_view, 3>& triples, const u8* may_start, Isa isa);

  // Writes the cuts in [from, min(from + kWindow, size)), other than 0, and returns how many. The
  // text need not be valid; valid text is never cut inside a character.
  size_t find(const u8* text, size_t size, size_t from, u32* cuts) const;

  bool may_start(const u8* text, size_t size) const;

  struct Sides {
    u8 after, before;
    u16 size;  // of the character
  };
  struct Tables {
    u8 direct_bits, blanks[2];
    u8 ascii_after[128], ascii_before[128];
    bool has_triples;
    u8 triples[3][16] = {};  // sets of ASCII: a byte's low half picks an entry, its high half a bit
    // A character's first two bytes pick a page, and its third an entry. Most pages are alike and
    // shared, which keeps the table in the cache.
    u16 pages[64][64];
    std::vector<std::array<Sides, 64>> sides;
    std::vector<u16> by_code;  // `after` and then `before`, for gathering; only with AVX-512

    ST_INLINE Sides of(const u8* lead) const {
      return sides[pages[lead[0] & 63][lead[1] & 63]][lead[2] & 63];
    }
  };

 private:
  Tables tables_;
  std::vector<u8> may_start_;
  Isa isa_;
};

}  // namespace streamtok
