// The merge phase of BPE training: finds the most frequent pair of symbols, and joins it.
#pragma once

#include <memory>
#include <optional>
#include <unordered_set>
#include <vector>

#include "base/buffer.h"
#include "train/flat_map.h"
#include "train/word_list.h"

namespace streamtok::train {

// All words lie in one array of cells, one cell for each starting symbol. A token keeps its id in
// its first cell and its length in its second and last, so both neighbours are one step away.
// Each pair lists the cells where it starts. A merge therefore costs as much as it has
// occurrences, however long the words are.
//
// Most pairs are too rare ever to win, so only those that rank above a floor are tracked. Counts
// never rise, so the best tracked pair is the best of all. When none is left, or the lists hold
// too many stale cells, the cells are compacted and the index is made afresh. Memory is at most 12
// bytes a cell, plus about 128 bytes for each of `pair_limit` pairs; neither limit changes the
// result.
class Merger {
 public:
  // A symbol that pairs with nothing. It also stands between words.
  static constexpr u32 kGap = 0x7FFFFFFF;

  struct Choice {
    u32 left, right;
    u64 count;
  };

  // `lengths` has the length of each starting symbol; no token longer than `longest` is made.
  // `capacity` is at least the number of symbols plus the number of words.
  Merger(std::vector<u32> lengths, u64 longest, size_t capacity, size_t pair_limit);

  void add(const Packed<u32>& words);

  // Takes the pair with the highest count, and of those the lowest ids. If `merge` does not follow,
  // the pair is never offered again.
  std::optional<Choice> take();

  // Joins the pair just taken, from left to right. `product` is a known id or the next new one.
  void merge(u32 product);

 private:
  static constexpr u32 kLength = 0x80000000;  // marks a cell inside a token
  static constexpr int kStrideBits = 8;

  struct Rank {
    u64 count = 0, key = 0;
    bool operator<(const Rank& other) const {
      return count != other.count ? count < other.count : key > other.key;
    }
  };

  // Ascending cells where a pair once started; later merges may have broken some.
  struct Places {
    std::unique_ptr<u32[]> cells;
    u32 size = 0;
  };

  struct Pair {
    Rank rank;
    Places places;
  };

  // The neighbours on one side of a token's occurrences, by id.
  struct Side {
    struct Entry {
      u64 count = 0;
      u32* cursor = nullptr;  // where the next place goes, if the pair is tracked
      u32 size = 0;
    };
    std::vector<Entry> entries;
    std::vector<u32> seen;

    void note(u32 id, u64 weight);
    void list(u32 id, u32 cell);
    void reset();
  };

  // Cells up to `end` belong to words that were seen `weight` times.
  struct Run {
    u32 end;
    u64 weight;
  };

  u32 after(u32 cell) const;
  u32 before(u32 cell) const;
  u64 weight(u32 cell) const;

  void rebuild_index();
  void compact();
  void index_alphabet();
  void index_left_symbol(u32 id, const Places& places);
  void rewrite(Places& places, u32 left, u32 right, u32 product);
  void note_neighbours(u32 cell, u32 product);
  void index_product(const Places& places, u32 left, u32 right, u32 product);
  void track(u32 left, u32 right, Side::Entry& entry);
  void reduce(u64 key, u64 count);
  Places retire(Pair& pair);
  void raise_floor();

  std::vector<u32> lengths_;
  std::vector<bool> in_use_;  // by id: whether it has ever stood in a cell
  u64 longest_;
  size_t pair_limit_;

  Buffer<u32> cells_;
  u32 size_ = 0;
  std::vector<Run> runs_;
  std::vector<u32> first_run_;  // for each stride of cells

  std::vector<Pair> pairs_;
  FlatMap pair_index_;
  std::vector<Rank> heap_;  // each rank is at least its pair's present one
  Rank floor_;
  size_t listed_ = 0;
  bool index_is_stale_ = true, has_indexed_ = false;

  std::optional<Pair> taken_;
  std::unordered_set<u64> refused_;
  Side lefts_, rights_;
};

}  // namespace streamtok::train
