#include "base/code_table.h"

#include <unordered_map>

namespace streamtok {

CodeTable::CodeTable(const std::vector<u32>& edges, const std::vector<u32>& values) {
  if (edges.empty() || edges[0] != 0 || edges.size() != values.size())
    throw std::invalid_argument("a code table needs one value for each edge, from 0");
  std::unordered_map<u32, u32> uniform_pages;
  size_t run = 0;
  const auto value_at = [&](u32 code) {
    while (run + 1 < edges.size() && edges[run + 1] <= code) ++run;
    return values[run];
  };
  for (u32 first = 0; first < 0x110000; first += 256) {
    const u32 value = value_at(first);
    if (run + 1 == edges.size() || edges[run + 1] >= first + 256) {
      const auto [page, is_new] = uniform_pages.try_emplace(value, values_.size());
      if (is_new) values_.resize(values_.size() + 256, value);
      pages_.push_back(page->second);
    } else {
      pages_.push_back(values_.size());
      for (u32 code = first; code < first + 256; ++code) values_.push_back(value_at(code));
    }
  }
}

}  // namespace streamtok
