// Runs BPE on the characters of each token, to find the pair that completes it.
#pragma once

#include <algorithm>
#include <vector>

#include "train/flat_map.h"
#include "train/word_list.h"

namespace streamtok::train {

// Finds each token's last merge. Word i of `tokens` has the symbols of id i. `merges` has the left
// id, the right id and the product of each merge, in order. Returns two ids for each token, or -1
// twice if it does not form.
inline std::vector<int64_t> last_merges(const Packed<u32>& tokens, const u32* merges,
                                        size_t count) {
  FlatMap ranks;
  for (size_t rank = count; rank-- > 0;) {  // a repeated pair keeps its last rank
    const u64 key = pair_key(merges[3 * rank], merges[3 * rank + 1]);
    if (ranks.find(key) == FlatMap::kAbsent) ranks.insert(key, static_cast<u32>(rank));
  }
  std::vector<int64_t> parts(2 * tokens.size, -1);
  std::vector<u32> row, due;  // symbols, and the rank of the pair that starts at each but the last
  const auto rank_at = [&](size_t at) { return ranks.find(pair_key(row[at], row[at + 1])); };
  for (size_t id = 0; id < tokens.size; ++id) {
    row.assign(tokens.begin(id), tokens.begin(id + 1));
    due.clear();
    for (size_t at = 0; at + 1 < row.size(); ++at) due.push_back(rank_at(at));
    while (!due.empty()) {
      const size_t at = std::min_element(due.begin(), due.end()) - due.begin();
      if (due[at] == FlatMap::kAbsent) break;
      const u32 product = merges[3 * size_t{due[at]} + 2];
      if (row.size() == 2 && product == id) std::copy_n(row.begin(), 2, &parts[2 * id]);
      row[at] = product;
      row.erase(row.begin() + at + 1), due.erase(due.begin() + at);
      if (at > 0) due[at - 1] = rank_at(at - 1);
      if (at < due.size()) due[at] = rank_at(at);
    }
  }
  return parts;
}

}  // namespace streamtok::train
