// Counts the symbols on one side of a token's occurrences, and then lists where each pair starts.
#pragma once

#include <vector>

#include "train/cells.h"

namespace streamtok::train {

class Neighbours {
 public:
  struct Entry {
    u64 count = 0;
    u32* cursor = nullptr;  // where the next place goes, if the pair is tracked
    u32 size = 0;
  };

  void resize(size_t ids) { entries_.resize(ids); }
  const std::vector<u32>& seen() const { return seen_; }
  Entry& operator[](u32 id) { return entries_[id]; }

  void note(u32 id, u64 weight, u32 places = 1) {
    if (id == Cells::kGap) return;
    Entry& entry = entries_[id];
    if (entry.size == 0) seen_.push_back(id);
    entry.size += places;
    entry.count += weight;
  }

  void list(u32 id, u32 cell) {
    if (id != Cells::kGap && entries_[id].cursor) *entries_[id].cursor++ = cell;
  }

  // Adds the counts of later cells, whose entries then hold how many places come before theirs.
  void absorb(Neighbours& later) {
    for (u32 id : later.seen_) {
      note(id, later[id].count, std::exchange(later[id].size, entries_[id].size));
    }
  }

  // Points the cursors of absorbed neighbours at their parts of the lists.
  void share_lists(Neighbours& later) {
    for (u32 id : later.seen_) {
      if (entries_[id].cursor) later[id].cursor = entries_[id].cursor + later[id].size;
    }
  }

  void reset() {
    for (u32 id : seen_) entries_[id] = {};
    seen_.clear();
  }

 private:
  std::vector<Entry> entries_;
  std::vector<u32> seen_;
};

}  // namespace streamtok::train
