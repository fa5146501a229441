// The merge phase of BPE training: finds the most frequent pair of symbols, and joins it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_set>
#include <vector>

#include "train/flat_map.h"
#include "train/pages.h"
#include "train/word_list.h"

namespace streamtok::train {

// All words lie in one array of cells, one cell for each starting symbol. A token keeps its id in
// its first cell and its length in its second and last, so both neighbours are one step away.
// Each pair lists the cells where it starts. A merge therefore costs as much as it has
// occurrences, however long the words are.
//
// Most pairs are too rare ever to win, so only those that rank above a floor are tracked. Counts
// never rise, so the best tracked pair is the best of all. When none is left, or the lists hold
// too many stale cells, the index is made afresh. Memory is at most 12 bytes a cell, plus about
// 128 bytes for each of `pair_limit` pairs; neither limit changes the result.
class Merger {
 public:
  // A symbol that pairs with nothing. It also stands between words.
  static constexpr uint32_t kGap = 0x7FFFFFFF;

  struct Choice {
    uint32_t left, right;
    uint64_t count;
  };

  // `lengths` has the length of each starting symbol; no token longer than `longest` is made.
  // `capacity` is at least the number of symbols plus the number of words.
  Merger(std::vector<uint32_t> lengths, uint64_t longest, size_t capacity, size_t pair_limit);

  void add(const Packed<uint32_t>& words);

  // Takes the pair with the highest count, and of those the lowest ids. If `merge` does not follow,
  // the pair is never offered again.
  std::optional<Choice> take();

  // Joins the pair just taken, from left to right. `product` is a known id or the next new one.
  void merge(uint32_t product);

 private:
  static constexpr uint32_t kLength = 0x80000000;  // marks a cell inside a token
  static constexpr int kStrideBits = 8;

  struct Rank {
    uint64_t count = 0, key = 0;
    bool operator<(const Rank& other) const {
      return count != other.count ? count < other.count : key > other.key;
    }
  };

  // Ascending cells where a pair once started; later merges may have broken some.
  struct Places {
    std::unique_ptr<uint32_t[]> cells;
    uint32_t size = 0;
  };

  struct Pair {
    Rank rank;
    Places places;
  };

  // The neighbours on one side of a token's occurrences, by id.
  struct Side {
    struct Entry {
      uint64_t count = 0;
      uint32_t* cursor = nullptr;  // where the next place goes, if the pair is tracked
      uint32_t size = 0;
    };
    std::vector<Entry> entries;
    std::vector<uint32_t> seen;

    void note(uint32_t id, uint64_t weight);
    void list(uint32_t id, uint32_t cell);
    void reset();
  };

  // Cells up to `end` belong to words that were seen `weight` times.
  struct Run {
    uint32_t end;
    uint64_t weight;
  };

  uint32_t after(uint32_t cell) const;
  uint32_t before(uint32_t cell) const;
  uint64_t weight(uint32_t cell) const;

  void rebuild_index();
  void index_left_symbol(uint32_t id, const Places& places);
  void rewrite(Places& places, uint32_t left, uint32_t right, uint32_t product);
  void note_neighbours(uint32_t cell, uint32_t product);
  void index_product(const Places& places, uint32_t left, uint32_t right, uint32_t product);
  void track(uint32_t left, uint32_t right, Side::Entry& entry);
  void reduce(uint64_t key, uint64_t count);
  Places retire(Pair& pair);
  void raise_floor();

  std::vector<uint32_t> lengths_;
  std::vector<bool> in_use_;  // by id: whether it has ever stood in a cell
  uint64_t longest_;
  size_t pair_limit_;

  Pages<uint32_t> cells_;
  uint32_t size_ = 0;
  std::vector<Run> runs_;
  std::vector<uint32_t> first_run_;  // for each stride of cells

  std::vector<Pair> pairs_;
  FlatMap pair_index_;
  std::vector<Rank> heap_;  // each rank is at least its pair's present one
  Rank floor_;
  size_t listed_ = 0;
  bool index_is_stale_ = true;

  std::optional<Pair> taken_;
  std::unordered_set<uint64_t> refused_;
  Side lefts_, rights_;
};

}  // namespace streamtok::train
