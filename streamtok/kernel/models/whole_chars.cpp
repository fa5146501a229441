#include "models/whole_chars.h"

#include "base/utf8.h"

namespace streamtok {
namespace {

// For each symbol, the first rank at which it merges with each kind of neighbour on one side.
class Neighbours {
 public:
  explicit Neighbours(size_t symbols) : list_of_(symbols), lists_(1) {}

  // In order of rank.
  void add(u32 symbol, u8 neighbour, u32 rank) {
    if (!list_of_[symbol]) list_of_[symbol] = lists_.size(), lists_.emplace_back();
    std::vector<Seen>& list = lists_[list_of_[symbol]];
    const u64 before = list.empty() ? 0 : list.back().neighbours, bit = WholeChars::bit(neighbour);
    if (!(before & bit)) list.push_back({rank, before | bit});
  }

  u64 up_to(u32 rank, u32 symbol) const {
    const std::vector<Seen>& list = lists_[list_of_[symbol]];
    const auto later = std::partition_point(list.begin(), list.end(),
                                            [&](const Seen& seen) { return seen.rank <= rank; });
    return later == list.begin() ? 0 : later[-1].neighbours;
  }

 private:
  struct Seen {
    u32 rank;
    u64 neighbours;  // all up to that rank
  };
  std::vector<u32> list_of_;  // the first list stays empty
  std::vector<std::vector<Seen>> lists_;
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
  for (u32 place = 0; place < spec.merges.size() / 3; ++place) {
    const u32 left = spec.merges[3 * place], right = spec.merges[3 * place + 1];
    const u32 rank = table.rank_of(place, spec.merges[3 * place + 2]);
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
