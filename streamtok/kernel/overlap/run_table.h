// The distinct runs of words in some texts, and for each run the texts that have it.
#pragma once

#include <vector>

#include "base/hash.h"
#include "overlap/word_splitter.h"

namespace streamtok::overlap {

// A Bloom filter with all the bits of a key in one word. It passes about one absent key in 200.
class KeyFilter {
 public:
  KeyFilter() = default;
  explicit KeyFilter(size_t keys) : bits_(Buffer<u64>::zeros(keys / 4 + 512)) {}

  ST_INLINE void prefetch(u64 key) const { __builtin_prefetch(&bits_[reduce(key, bits_.size())]); }
  ST_INLINE void add(u64 key) { bits_[reduce(key, bits_.size())] |= mask_of(key); }
  ST_INLINE bool may_hold(u64 key) const {
    return !(mask_of(key) & ~bits_[reduce(key, bits_.size())]);
  }

 private:
  ST_INLINE static u64 mask_of(u64 key) {
    const auto bit = [key](int shift) { return u64{1} << (key >> shift & 63); };
    return bit(0) | bit(6) | bit(12) | bit(18);
  }

  Buffer<u64> bits_;
};

// The words from `end - length` up to `end`, and their hash.
struct Run {
  u64 key;
  size_t end, length;
};

class RunTable {
 public:
  // Names a distinct run: the place of its end among the words or, if several texts have it,
  // `kShared` with the number of its latest `Owner`.
  using Entry = u32;
  static constexpr Entry kAbsent = 0, kShared = Entry{1} << 31;

  RunTable() = default;
  // Text i has the `words` from `starts[i]` to `starts[i + 1]`. At most `runs` will be added.
  // `groups` has the group of each text. Of each group, a run keeps its first `kMostOwners` texts.
  RunTable(Buffer<Word> words, std::vector<u32> starts, std::vector<u32> groups, size_t runs);

  const Word* words_of(u32 text) const { return words_.data() + starts_[text]; }
  size_t size_of(u32 text) const { return starts_[text + 1] - starts_[text]; }

  // Texts come in order, and no two runs end at one word. A run is stored some calls later, once
  // its memory has been fetched.
  ST_INLINE void add(u32 text, Run run) {
    filter_.prefetch(run.key);
    prefetch(run.key);
    auto& waiting = waiting_[added_++ % kWaiting];
    if (added_ > kWaiting) insert(waiting.first, waiting.second);
    waiting = {text, run};
  }
  // Stores the runs that are still waiting.
  void finish();

  const KeyFilter& filter() const { return filter_; }
  ST_INLINE void prefetch(u64 key) const {
    __builtin_prefetch(&lines_[reduce(key, lines_.size())]);
  }
  // Returns the entry of a run of other `words`. They are compared, and not just their key.
  Entry find(const Word* words, const Run& run) const {
    const Place place = place_of(words, run);
    return lines_[place.line].entries[place.slot];
  }

  // Calls `visit` with each text that has the run. `hint` is the text of a run nearby.
  template <class Visit>
  void each_text(Entry entry, u32& hint, Visit visit) const {
    if (!(entry & kShared)) return visit(hint = text_at(entry, hint));
    for (; entry != kAbsent; entry = owners_[entry - kShared].earlier)
      visit(owners_[entry - kShared].text);
  }

 private:
  static constexpr size_t kWaiting = 32, kSlots = 12, kMostOwners = 100;

  // One cache line of slots, which fill in order. A full line passes a run on to the next.
  struct Line {
    u8 tags[16];  // of each slot, a byte of its key that is not 0
    Entry entries[kSlots];
  };
  struct Place {
    size_t line, slot;
  };
  struct Owner {
    u32 end, text;
    Entry earlier;
    u32 rank;  // how many earlier owners its group has
  };

  void insert(u32 text, const Run& run);
  Place place_of(const Word* words, const Run& run) const;
  u32 text_at(u32 end, u32 hint) const;

  Buffer<Word> words_;
  Buffer<u16> lengths_;  // of the run that ends at each place among the words, if one does
  std::vector<u32> starts_, groups_;
  KeyFilter filter_;
  Buffer<Line> lines_;
  std::vector<Owner> owners_;
  std::pair<u32, Run> waiting_[kWaiting] = {};
  size_t added_ = 0;
};

}  // namespace streamtok::overlap
