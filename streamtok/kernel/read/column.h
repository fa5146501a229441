// A column of strings, or of lists of strings, in Arrow's layout.
#pragma once

#include <vector>

#include "base/buffer.h"
#include "read/masks.h"

namespace streamtok::read {

// One level of a column: where each of its values ends in the level below.
struct Level {
  Level() { ends.push_back(0); }

  size_t size() const { return ends.size() - 1; }
  size_t last_end() const { return ends[size()]; }

  void add_null() {
    nulls.push_back(size());
    ends.push_back(last_end());
  }

  // Drops all but the first `count` rows.
  void truncate(size_t count) {
    ends.commit(ends.data() + count + 1);
    while (!nulls.empty() && nulls.back() >= count) nulls.pop_back();
  }

  Buffer<int32_t> ends;  // after a zero. A block is too small to overflow them
  std::vector<u32> nulls;
};

struct Column {
  Level& rows() { return has_lists ? lists : strings; }

  // Where to write up to `size` bytes, and whole vectors.
  ST_INLINE u8* room(size_t size) { return bytes.room(size + kSlack); }

  ST_INLINE void end_string(const u8* end) {
    bytes.commit(end);
    strings.ends.push_back(bytes.size());
  }

  void add(string_view text) { end_string(std::copy(text.begin(), text.end(), room(text.size()))); }

  // Takes back what was written after that many rows.
  void truncate(size_t count) {
    if (has_lists) lists.truncate(count);
    strings.truncate(has_lists ? lists.last_end() : count);
    bytes.commit(bytes.data() + strings.last_end());
  }

  bool has_lists = false;
  Level lists, strings;
  Buffer<u8> bytes;
};

}  // namespace streamtok::read
