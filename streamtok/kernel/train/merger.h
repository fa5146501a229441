// The merge phase of BPE training: finds the most frequent pair of symbols, and joins it.
#pragma once

#include <optional>
#include <unordered_set>
#include <vector>

#include "train/cells.h"
#include "train/neighbours.h"
#include "train/pair_queue.h"
#include "train/team.h"

namespace streamtok::train {

// Each pair lists the cells where it starts. A merge therefore costs as much as it has
// occurrences, however long the words are. When no tracked pair is left, or the lists hold too
// many stale cells, the cells are compacted and the index is made afresh. Memory is at most 12
// bytes a cell, plus that of the queue.
class Merger {
 public:
  // Limits on memory and threads. None of them changes the result.
  struct Limits {
    size_t pairs;    // in the queue
    size_t threads;  // the caller's included
    size_t grain;    // the fewest occurrences that are worth a thread
  };

  // `lengths` has the length of each starting symbol; no token longer than `longest` is made.
  // `capacity` is at least the number of symbols plus the number of words.
  Merger(std::vector<u32> lengths, u64 longest, size_t capacity, Limits limits);

  void add(const Packed<u32>& words);
  void add(const Packed<u8>& words, const u32* id_of_byte);

  // Takes the pair with the highest count, and of those the lowest ids. If `merge` does not follow,
  // the pair is never offered again.
  std::optional<Rank> take();

  // Joins the pair just taken, from left to right. `product` is a known id or the next new one.
  void merge(u32 product);

 private:
  // One thread's share of a pair's places. No two lanes have places in the same word.
  struct alignas(64) Lane {
    u32 *begin, *end;
    Neighbours lefts, rights;
  };

  bool fits(u32 left, u32 right) const { return u64{lengths_[left]} + lengths_[right] <= longest_; }
  void check_ids(const u32* begin, const u32* end) const;
  size_t lanes_for(size_t places) const;

  void rebuild_index();
  size_t deal_out(const Places& places);
  void rewrite(Lane& lane, Rank pair, u32 product);
  void index_product(size_t lanes, Rank pair, u32 product);
  void list_neighbours(Lane& lane) const;

  std::vector<u32> lengths_;
  std::vector<bool> in_use_;  // by id: whether it has ever stood in a cell
  u64 longest_;
  size_t grain_;

  Cells cells_;
  size_t most_cells_ = 0;
  PairQueue pairs_;
  bool index_is_stale_ = true, has_merged_ = false;
  std::optional<Pair> taken_;
  std::unordered_set<u64> refused_;

  std::vector<Lane> lanes_;
  Team team_;
};

}  // namespace streamtok::train
