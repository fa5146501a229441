#include "base/trie.h"

#include <algorithm>
#include <numeric>

namespace streamtok {

// Returns a base at which the units for all the labels are free. The search starts near the end of
// the array: a few units stay unused, and building is linear.
u32 Trie::find_base(const std::vector<u8>& labels, size_t& first_free) {
  constexpr size_t kLookBack = 1024;
  first_free = std::max(first_free, units_.size() - std::min(units_.size(), kLookBack));
  while (first_free < units_.size() && units_[first_free].parent != kFree) ++first_free;
  for (size_t base = first_free - labels[0];; ++base) {
    if (units_.size() < base + 256) units_.resize(base + 256);
    const auto is_free = [&](u8 label) { return units_[base + label].parent == kFree; };
    if (std::all_of(labels.begin(), labels.end(), is_free)) return base;
  }
}

Trie::Trie(const Entries& entries) : units_(256) {
  const Strings& tokens = entries.tokens;
  // The low half is a token's number. The high half is 0 where it ends, else 1 + its next byte.
  std::vector<u64> order(tokens.size());
  std::iota(order.begin(), order.end(), 0);
  units_.reserve(tokens.bytes() + 1024);

  // The tokens order[first:last] share the `depth` bytes that lead to `node`.
  struct Branch {
    Node node;
    size_t depth, first, last;
  };
  std::vector<Branch> open{{kRoot, 0, 0, order.size()}};
  std::vector<u8> labels;
  std::vector<size_t> starts;
  size_t first_free = 256;  // the units below are where leaves, whose base is 0, point
  while (!open.empty()) {
    auto [node, depth, first, last] = open.back();
    open.pop_back();
    for (size_t i = first; i < last; ++i) {
      const u32 number = order[i];
      const string_view token = tokens[number];
      order[i] = (token.size() == depth ? 0 : u64{1} + bytes_of(token)[depth]) << 32 | number;
    }
    std::sort(order.begin() + first, order.begin() + last);
    for (; first < last && !(order[first] >> 32); ++first)
      units_[node].id = entries.ids[order[first]];
    if (first == last) continue;

    labels.clear();
    starts.clear();
    for (size_t i = first; i < last; ++i) {
      const u8 label = (order[i] >> 32) - 1;
      if (labels.empty() || labels.back() != label) labels.push_back(label), starts.push_back(i);
    }
    starts.push_back(last);
    const u32 base = find_base(labels, first_free);
    units_[node].base = base;
    for (size_t i = 0; i < labels.size(); ++i) {
      units_[base + labels[i]].parent = node;
      open.push_back({base + labels[i], depth + 1, starts[i], starts[i + 1]});
    }
  }
}

}  // namespace streamtok
