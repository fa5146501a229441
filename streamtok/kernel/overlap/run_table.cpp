#include "overlap/run_table.h"

#include "vector/byte_flags.h"

namespace streamtok::overlap {
namespace {

// The filter and the choice of a line use other bits.
ST_INLINE u8 tag_of(u64 key) { return std::max<u8>(key >> 24, 1); }

}  // namespace

RunTable::RunTable(Buffer<Word> words, std::vector<u32> starts, std::vector<u32> groups,
                   size_t runs)
    : words_(std::move(words)),
      lengths_(Buffer<u16>::zeros(words_.size() + 1)),
      starts_(std::move(starts)),
      groups_(std::move(groups)),
      filter_(runs),
      lines_(Buffer<Line>::zeros(runs * 4 / 3 / kSlots + 1)) {}

void RunTable::finish() {
  for (size_t at = added_ - std::min(added_, kWaiting); at < added_; ++at)
    insert(waiting_[at % kWaiting].first, waiting_[at % kWaiting].second);
  added_ = 0;
}

void RunTable::insert(u32 text, const Run& run) {
  filter_.add(run.key);
  const auto [line, slot] = place_of(words_of(text), run);
  Entry& entry = lines_[line].entries[slot];
  if (entry == kAbsent) {
    lines_[line].tags[slot] = tag_of(run.key);
    entry = starts_[text] + run.end;
    lengths_[entry] = run.length;
    return;
  }
  const auto own = [&](Owner owner) {
    owners_.push_back(owner);
    entry = kShared + (owners_.size() - 1);
  };
  if (!(entry & kShared)) {
    if (entry > starts_[text]) return;
    own({entry, text_at(entry, text), kAbsent, 0});
  }
  const Owner latest = owners_[entry - kShared];
  const u32 rank = groups_[latest.text] == groups_[text] ? latest.rank + 1 : 0;
  if (latest.text != text && rank < kMostOwners) own({latest.end, text, entry, rank});
}

// Returns the slot that has the run, or else the empty one where it belongs.
RunTable::Place RunTable::place_of(const Word* words, const Run& run) const {
  const Word* const first = words + (run.end - run.length);
  for (size_t line = reduce(run.key, lines_.size());; line = (line + 1) % lines_.size()) {
    const Bytes tags = load<Bytes>(lines_[line].tags);
    for (u64 alike = bits_of(Bytes(tags == tag_of(run.key))); alike; alike &= alike - 1) {
      const size_t slot = __builtin_ctzll(alike);
      const Entry entry = lines_[line].entries[slot];
      const size_t end = entry & kShared ? owners_[entry - kShared].end : entry;
      if (lengths_[end] == run.length &&
          std::equal(first, first + run.length, &words_[end - run.length]))
        return {line, slot};
    }
    const size_t used = __builtin_ctzll(bits_of(Bytes(tags == 0)));
    if (used < kSlots) return {line, used};
  }
}

u32 RunTable::text_at(u32 end, u32 hint) const {
  if (starts_[hint] < end && end <= starts_[hint + 1]) return hint;
  return std::lower_bound(starts_.begin(), starts_.end(), end) - starts_.begin() - 1;
}

}  // namespace streamtok::overlap
