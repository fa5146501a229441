// Three ways to merge the symbols of one word, lowest rank first and then leftmost. They give the
// result of LaneMerger, except where the last says so.
#pragma once

#include <random>

#include "models/merge_table.h"
#include "models/model.h"

namespace streamtok {

// A word of n symbols is a ring of n + 1 nodes; the last one merges with nothing.
struct Node {
  u32 id, previous, next;
  u32 start;  // its first byte or character; merging leaves this alone
};

// Links `size` nodes, which have their ids and starts, and adds the last, which starts at `end`.
void link_ring(Node* nodes, u32 size, u32 end);
// Gives the word the tokens that are left in its ring.
void read_ring(const Node* nodes, u32 size, Word& word, Buffer<Token>& tokens);

// Merges a word of at most kMostScanned symbols by scanning all its pairs for each merge, until it
// is down to `fewest`. For a word on its own, this has the shortest wait from merge to merge.
constexpr u32 kMostScanned = 64;
void merge_by_scanning(const MergeTable& table, Node* nodes, u32 size, u32 fewest);

// Merges one word of any length in O(n log n), by a tournament tree.
class TreeMerger {
 public:
  void merge(const MergeTable& table, Node* nodes, u32 size);

 private:
  void set(u32 position, u32 rank);

  Buffer<u32> keys_;
  std::vector<size_t> levels_;  // where each starts in `keys_`, leaves first
};

// Merges one word with the reference's own priority queue. Dropout is defined by it, and so is the
// case where a merge that is out of date fires because the pair now at its place has the same
// product. It alone can take `BpeSpec::product_ranks`.
class QueueMerger {
 public:
  void reseed() { random_.seed(std::random_device()()); }
  void merge(const MergeTable& table, Node* nodes, u32 size, double dropout,
             const std::vector<u32>& product_ranks);

 private:
  std::vector<u64> queue_, skipped_;
  std::mt19937_64 random_;
};

}  // namespace streamtok
