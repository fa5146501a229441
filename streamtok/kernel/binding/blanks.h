// The blanks of every id, held where a call need not convert them.
#pragma once

#include <algorithm>
#include <vector>

#include "trim.h"

namespace streamtok {

// The last row serves all higher ids. An id that stands for several strings has -1 leading blanks.
struct BlanksOfIds {
  std::vector<Blanks> rows;

  BlankTable of(const int32_t* ids) const { return {rows.data(), rows.size(), ids}; }
  bool has_varied(const int32_t* ids, size_t count) const {
    return std::any_of(ids, ids + count, [&](u32 id) {
      return rows[std::min<size_t>(id, rows.size() - 1)].leading < 0;
    });
  }
};

}  // namespace streamtok
