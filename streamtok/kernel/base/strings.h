// A list of byte strings, end to end.
#pragma once

#include <string>
#include <vector>

#include "base/types.h"

namespace streamtok {

class Strings {
 public:
  void push_back(string_view text) {
    bytes_ += text;
    starts_.push_back(bytes_.size());
  }
  size_t size() const { return starts_.size() - 1; }
  size_t bytes() const { return bytes_.size(); }
  string_view operator[](size_t i) const {
    return {bytes_.data() + starts_[i], starts_[i + 1] - starts_[i]};
  }
  void prefetch(size_t i) const { __builtin_prefetch(&starts_[i]); }

 private:
  std::string bytes_;
  std::vector<size_t> starts_{0};
};

// Token strings and their ids. Of two equal strings, the later one counts.
struct Entries {
  Strings tokens;
  std::vector<int32_t> ids;
};

}  // namespace streamtok
