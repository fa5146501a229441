#include "models/live_merges.h"

#include "models/lane_merger.h"

namespace streamtok {

Entries keep_live_merges(BpeSpec& spec) {
  const Entries& vocabulary = spec.vocabulary;
  std::vector<int32_t>& merges = spec.merges;
  const size_t ids = *std::max_element(vocabulary.ids.begin(), vocabulary.ids.end()) + 1;
  std::vector<u32> ways(ids);
  u32 most_ways = 0;
  for (size_t at = 0; at < merges.size(); at += 3)
    most_ways = std::max(most_ways, ++ways.at(merges[at + 2]));
  if (most_ways < 2 && !spec.ignore_merges) return {};

  // By id, the left part of a token's last merge.
  constexpr int32_t kUntried = -1, kUnreachable = -2;
  std::vector<int32_t> lefts(ids, kUntried);
  const MergeTable table(merges, true);
  const ByteSymbols bytes(spec.bytes, table);
  LaneMerger merger(table, &bytes, best_isa());
  Buffer<Token> tokens;
  constexpr size_t kAtOnce = 512;
  for (size_t next = 0; next < vocabulary.ids.size();) {
    Word words[kAtOnce];
    size_t count = 0;
    for (; count < kAtOnce && next < vocabulary.ids.size(); ++next) {
      const string_view text = vocabulary.tokens[next];
      const int32_t id = vocabulary.ids[next];
      if (text.size() < 2 || text.size() > LaneMerger::kLongest ||
          (ways[id] < 2 && !spec.ignore_merges))
        continue;
      words[count] = {bytes_of(text), static_cast<u32>(text.size()), 0, 0, id};
      merger.add_bytes(words[count++]);
    }
    tokens.clear();
    merger.merge(tokens, 2);
    for (const Word* word = words; word < words + count; ++word) {
      const Token* parts = &tokens[word->first];
      const bool is_made =
          word->count == 2 && table.rank(parts[0].id, parts[1].id) != MergeTable::kNoRank;
      lefts[word->row] = is_made ? parts[0].id : kUnreachable;
    }
  }

  size_t kept = 0;
  for (size_t at = 0; at < merges.size(); at += 3)
    if (const int32_t left = lefts[merges[at + 2]]; left == kUntried || left == merges[at])
      for (size_t i = at; i < at + 3; ++i) merges[kept++] = merges[i];
  merges.resize(kept);

  Entries others;
  for (size_t i = 0; spec.ignore_merges && i < vocabulary.ids.size(); ++i) {
    const string_view text = vocabulary.tokens[i];
    if (lefts[vocabulary.ids[i]] >= 0 || text.size() < 2) continue;
    others.tokens.push_back(text);
    others.ids.push_back(vocabulary.ids[i]);
  }
  return others;
}

}  // namespace streamtok
