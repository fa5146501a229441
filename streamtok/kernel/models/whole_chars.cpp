#include "models/whole_chars.h"

#include "base/utf8.h"

namespace streamtok {
namespace {

// For each symbol, the first rank at which it merges with each kind of neighbour on one side.
class Neighbours {
 public:
  explicit Neighbours(size_t symbols) : seen_(symbols), latest_(symbols), links_(1) {}

  // In order of rank.
  void add(u32 symbol, u8 neighbour, u32 rank) {
    if (seen_[symbol] & WholeChars::bit(neighbour)) return;
    seen_[symbol] |= WholeChars::bit(neighbour);
    links_.push_back({rank, latest_[symbol], neighbour});
    latest_[symbol] = links_.size() - 1;
  }

  u64 up_to(u32 rank, u32 symbol) const {
    u64 found = seen_[symbol];
    for (u32 at = latest_[symbol]; at && links_[at].rank > rank; at = links_[at].earlier)
      found ^= WholeChars::bit(links_[at].neighbour);
    return found;
  }

 private:
  struct Link {
    u32 rank, earlier;
    u8 neighbour;
  };
  std::vector<u64> seen_;
  std::vector<u32> latest_;
  std::vector<Link> links_;
};

}  // namespace

WholeChars::WholeChars(const BpeSpec& spec, const Entries& vocabulary, const MergeTable& table)
    : chars_(Buffer<Char>::zeros(0x10000)) {
  const size_t symbols = *std::max_element(vocabulary.ids.begin(), vocabulary.ids.end()) + 1;
  std::vector<u8> firsts(symbols), lasts(symbols);
  std::vector<bool> fits_char(symbols);
  for (size_t i = 0; i < vocabulary.ids.size(); ++i) {
    const string_view token = vocabulary.tokens[i];
    if (token.empty()) continue;
    const u32 id = vocabulary.ids[i];
    firsts[id] = token.front();
    lasts[id] = token.back();
    fits_char[id] = token.size() <= 3 && firsts[id] >= 0x80;
  }
  Neighbours before(symbols), after(symbols);
  for (u32 rank = 0; rank < spec.merges.size() / 3; ++rank) {
    const u32 left = spec.merges[3 * rank], right = spec.merges[3 * rank + 1];
    if (fits_char.at(right)) before.add(right, lasts.at(left), rank);
    if (fits_char.at(left)) after.add(left, firsts.at(right), rank);
  }

  for (u32 code = 0x80; code < chars_.size(); ++code) {
    Char& c = chars_[code];
    u8 bytes[4];
    c.count = utf8::encode(code, bytes);
    for (u8 i = 0; i < c.count; ++i) c.ids[i] = spec.bytes[bytes[i]], c.starts[i] = i;
    const auto bar_up_to = [&](u32 rank) {
      c.bars_left |= before.up_to(rank, c.ids[0]);
      c.bars_right |= after.up_to(rank, c.ids[c.count - 1]);
    };
    std::optional<u32> latest;
    while (c.count > 1) {
      const u32 first = table.rank(c.ids[0], c.ids[1]);
      const u32 rank = c.count == 2 ? first : std::min(first, table.rank(c.ids[1], c.ids[2]));
      if (rank == MergeTable::kNoRank) break;
      bar_up_to(rank);
      latest = std::max(rank, latest.value_or(0));
      if (rank == first) c.ids[1] = c.ids[2], c.starts[1] = c.starts[2];
      c.ids[rank != first] = table.product(rank);
      --c.count;
    }
    if (latest) bar_up_to(*latest);
  }
}

}  // namespace streamtok
