// Holds the words of BPE training, as the merges so far have left them.
#pragma once

#include <algorithm>
#include <vector>

#include "base/buffer.h"
#include "train/word_list.h"

namespace streamtok::train {

// All words lie in one array of cells, one cell for each starting symbol. A token keeps its id in
// its first cell and its length in its second and last, so both neighbours are one step away.
class Cells {
 public:
  // A symbol that pairs with nothing. It also stands before, between and after the words.
  static constexpr u32 kGap = 0x7FFFFFFF;

  // `capacity` is at least the number of symbols plus the number of words.
  explicit Cells(size_t capacity);

  // Adds words. Words of equal count go side by side, so that a few runs give the weight of every
  // cell.
  template <class Symbol, class IdOf>
  void add(const Packed<Symbol>& words, IdOf id_of) {
    for (u32 i : by_count(words.counts, words.size)) {
      if (words.length(i) < 2) continue;
      std::transform(words.begin(i), words.begin(i + 1), append(words.length(i), words.counts[i]),
                     id_of);
    }
  }

  // Gives each token one cell, and drops the words that have become one token.
  void compact();

  u32 size() const { return size_; }
  u32 operator[](u32 cell) const { return cells_[cell]; }
  void prefetch(u32 cell) const { __builtin_prefetch(&cells_[cell], 1); }

  u32 after(u32 cell) const { return cell + length_in(cells_[cell + 1]); }
  u32 before(u32 cell) const { return cell - length_in(cells_[cell - 1]); }

  // How often the cell's word was seen.
  u64 weight(u32 cell) const { return run_of(cell)->weight; }

  // Calls `visit(from, to, weight)` for stretches that together are the cells from `begin` to
  // `end`.
  template <class Visit>
  void each_stretch(u32 begin, u32 end, Visit visit) const {
    if (begin >= end) return;
    for (const Run* run = run_of(begin); begin < end; begin = (run++)->end) {
      visit(begin, std::min(run->end, end), run->weight);
    }
  }

  // Makes one token of two, unless they no longer start at this cell.
  bool join(u32 cell, u32 left, u32 right, u32 product) {
    if (cells_[cell] != left) return false;
    const u32 middle = after(cell);
    if (cells_[middle] != right) return false;
    const u32 end = after(middle);
    cells_[cell] = product;
    cells_[cell + 1] = cells_[middle] = cells_[end - 1] = kLength | (end - cell);
    return true;
  }

 private:
  static constexpr u32 kLength = 0x80000000;  // marks a cell inside a token
  static constexpr int kStrideBits = 8;

  // Cells up to `end` belong to words that were seen `weight` times.
  struct Run {
    u32 end;
    u64 weight;
  };

  static std::vector<u32> by_count(const u64* counts, size_t size);
  u32* append(size_t length, u64 count);

  static u32 length_in(u32 content) { return content & kLength ? content ^ kLength : 1; }

  const Run* run_of(u32 cell) const {
    const Run* run = &runs_[first_run_[cell >> kStrideBits]];
    while (cell >= run->end) ++run;
    return run;
  }

  Buffer<u32> cells_;
  u32 size_ = 0;
  std::vector<Run> runs_;
  std::vector<u32> first_run_;  // for each stride of cells
};

}  // namespace streamtok::train
