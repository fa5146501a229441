// Finds where texts share runs of words with items. pipeline/decontaminate/runs.py defines that.
#pragma once

#include "overlap/run_table.h"

namespace streamtok::overlap {

struct Overlaps {
  std::vector<int64_t> spans;    // of each stretch of overlap: its row, start and end
  std::vector<int64_t> matches;  // of each item in a row: the row, the item, and its first run
};

class RunIndex {
 public:
  // Runs have `words` words. A shorter item is one run, which with fewer than `least` words
  // matches only a text that has no others. `groups` has the number of each item's benchmark.
  RunIndex(WordSplitter splitter, const std::vector<string_view>& items, std::vector<u32> groups,
           size_t words, size_t least);

  // The length of each item, in half words.
  const std::vector<int64_t>& item_halves() const { return item_halves_; }

  // Several threads may call it at once.
  Overlaps search(const std::vector<string_view>& texts) const;

 private:
  class RunKeys;
  struct Hit {
    size_t start, end;  // among the words of the text
    RunTable::Entry entry;
  };

  void find_runs(const RunKeys& keys, std::vector<Hit>& hits) const;
  void find_short_items(const RunKeys& keys, std::vector<Hit>& hits) const;

  WordSplitter splitter_;
  size_t words_, least_;
  std::vector<int64_t> item_halves_;
  RunTable table_;
  // Of the items that are shorter than a run, but have the least words: the keys of their last
  // `least_` words, and their distinct lengths.
  KeyFilter short_ends_;
  std::vector<size_t> short_lengths_;
};

}  // namespace streamtok::overlap
