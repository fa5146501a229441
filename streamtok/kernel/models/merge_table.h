// The rank and product of each merge, behind a perfect hash: two loads a look-up, and no branch.
#pragma once

#include <vector>

#include "base/buffer.h"

namespace streamtok {

class MergeTable {
 public:
  static constexpr int kIdBits = 21, kRankBits = 22;
  static constexpr u32 kNoSymbol = (1 << kIdBits) - 1;  // merges with nothing
  static constexpr u32 kNoRank = (1 << kRankBits) - 1;

  // `merges` holds left, right and product in order of rank. A repeated pair keeps its last rank.
  explicit MergeTable(const std::vector<int32_t>& merges);

  // A look-up in two halves, so that a caller can do other work while the slot loads.
  struct Probe {
    u64 pair;
    const u64* slot;

    ST_INLINE u32 rank() const { return std::min<u64>(*slot ^ pair << kRankBits, kNoRank); }
  };

  ST_INLINE Probe probe(u32 left, u32 right) const {
    const u64 pair = u64{left} << kIdBits | right, hash = pair * seed_;
    return {pair, &slots_[slot_of(hash, pilots_[hash >> bucket_shift_])]};
  }
  ST_INLINE u32 rank(u32 left, u32 right) const { return probe(left, right).rank(); }
  ST_INLINE u32 product(u32 rank) const { return products_[rank]; }
  ST_INLINE void prefetch_product(u32 rank) const {
    __builtin_prefetch(products_.data() + std::min<size_t>(rank, products_.size()));
  }

 private:
  ST_INLINE size_t slot_of(u64 hash, u64 pilot) const {
    return (hash ^ pilot) * 0xD6E8FEB86659FD93 >> slot_shift_;
  }
  bool place(const std::vector<u64>& entries);

  u64 seed_ = 0x9E3779B97F4A7C15;
  int bucket_shift_ = 63, slot_shift_ = 63;
  std::vector<u16> pilots_;  // for each bucket, a number that sends its pairs to free slots
  Buffer<u64> slots_;        // the pair, then its rank
  std::vector<u32> products_;
};

}  // namespace streamtok
