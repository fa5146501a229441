// Skips to the next place where one of some strings might start, going by two bytes.
#pragma once

#include "base/strings.h"
#include "vector/isa.h"

namespace streamtok {

class Prefilter {
 public:
  Prefilter(const Strings& strings, Isa isa);

  // Returns the next such place, or `end`. Reads no byte outside the text.
  const u8* find(const u8* at, const u8* end) const;

 private:
  // These stop at a candidate, or where too few bytes are left for a vector.
  const u8* find_avx2(const u8* at, const u8* end) const;
  const u8* find_neon(const u8* at, const u8* end) const;

  // The strings fall into eight groups, a bit each. A byte fits a group if both its nibbles do.
  u8 nibbles_[4][16] = {};  // low and high of the first byte, then of the second
  u8 first_[256] = {};
  Isa isa_;
};

}  // namespace streamtok
