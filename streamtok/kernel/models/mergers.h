// Three ways to merge symbols, lowest rank first and then leftmost. The first two give the same
// result; the third differs only where it says so.
#pragma once

#include <random>

#include "models/merge_table.h"
#include "vector/isa.h"

namespace streamtok {

// A word of n symbols is a ring of n + 1 nodes; the last one merges with nothing.
struct Node {
  u32 id, previous, next;
  u32 start;  // its first byte or character; merging leaves this alone
};

// Many short words at once, one merge each a round. Their look-ups overlap, and the end of one
// word's merges costs no mispredicted branch.
class BatchMerger {
 public:
  static constexpr size_t kLongest = 255;

  // Adds the word of `size` symbols at nodes[first]. Returns where the caller must write the key
  // of each of its `size - 1` pairs.
  ST_INLINE u32* add(u32 first, u32 size) {
    const u32 blocks = (size + kBlock - 2) / kBlock;
    words_.push_back({first, static_cast<u32>(keys_.size()), blocks, 0});
    u32* keys = keys_.extend(blocks * kBlock + 2);
    std::fill_n(keys + (blocks - 1) * kBlock, kBlock, kNoKey);
    return keys;
  }
  // Adds a word, and looks its pairs up.
  void add(const MergeTable& table, const Node* nodes, u32 first, u32 size);
  static ST_INLINE u32 key(u32 rank, u32 position) { return rank << 8 | position; }

  void merge(const MergeTable& table, Node* nodes, Isa isa);

 private:
  static constexpr u32 kBlock = 16, kNoKey = INT32_MAX;
  struct ShortWord {
    u32 nodes, keys, blocks, best;
  };
  struct Update {
    MergeTable::Probe probe;
    u32 key, position;
  };

  void sort_words();
  ST_INLINE void rounds(const MergeTable& table, Node* nodes);
  ST_AVX2 void rounds_avx2(const MergeTable& table, Node* nodes);

  Buffer<ShortWord> words_, sorted_;
  Buffer<u32> keys_;
  Buffer<Update> updates_;
};

// One word of any length in O(n log n), by a tournament tree.
class TreeMerger {
 public:
  void merge(const MergeTable& table, Node* nodes, u32 size);

 private:
  void set(u32 position, u32 rank);

  Buffer<u32> keys_;
  std::vector<size_t> levels_;  // where each starts in `keys_`, leaves first
};

// The reference's own queue. Dropout is defined by it, and so is the case where a merge that is out
// of date fires because the pair now at its place has the same product.
class QueueMerger {
 public:
  void reseed() { random_.seed(std::random_device()()); }
  void merge(const MergeTable& table, Node* nodes, u32 size, double dropout);

 private:
  std::vector<u64> queue_, skipped_;
  std::mt19937_64 random_;
};

}  // namespace streamtok
