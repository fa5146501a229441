// Maps every code point to a value, in two loads.
#pragma once

#include <vector>

#include "base/types.h"

namespace streamtok {

class CodeTable {
 public:
  // The code points from `edges[i]` up to the next edge have `values[i]`. The first edge is 0.
  CodeTable(const std::vector<u32>& edges, const std::vector<u32>& values);

  ST_INLINE u32 operator[](u32 code) const { return values_[pages_[code >> 8] + (code & 0xFF)]; }
  // The first 256 code points, for loops that take ASCII apart.
  const u32* first_page() const { return values_.data(); }

 private:
  std::vector<u32> pages_, values_;
};

}  // namespace streamtok
