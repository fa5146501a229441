// Finds the rank and product of a merge by a perfect hash: two loads a look-up, and no branch.
#pragma once

#include <vector>

#include "base/buffer.h"
#include "vector/isa.h"

namespace streamtok {

class MergeTable {
 public:
  static constexpr int kIdBits = 21, kRankBits = 22;
  static constexpr u32 kNoSymbol = (1 << kIdBits) - 1;  // merges with nothing
  static constexpr u32 kNoRank = (1 << kRankBits) - 1;

  // `merges` holds left, right and product in order of rank. A repeated pair keeps its last rank.
  // With `one_way`, of several merges that make one product, only one ever meets its pair.
  explicit MergeTable(const std::vector<int32_t>& merges, bool one_way = false);

  // Returns a pair's rank, or kNoRank. Only the low kIdBits of each symbol count.
  ST_INLINE u32 rank(u32 left, u32 right) const { return rank_in(*slot(left, right), left, right); }
  // Returns the id that a merge makes. Where later merges make larger ids, as they mostly do, a
  // merge's product serves as its rank.
  ST_INLINE u32 product(u32 rank) const { return products_.empty() ? rank : products_[rank]; }
  // Returns the rank that the table gave to a merge, from its place in the list and its product.
  u32 rank_of(u32 place, u32 product) const { return products_.empty() ? product : place; }

  // Looks up many pairs at once, so that cache misses overlap. It reads and writes up to seven
  // more.
  void ranks(const u32* lefts, const u32* rights, size_t count, u32* out, Isa isa) const;

 private:
  // The hashes have 32 bits, so that a vector holds eight.
  struct Hashing {
    u32 factors[4] = {0x9E3779B1, 0x85EBCA77, 0x27D4EB2F, 0x165667B1};
    u32 bucket_shift = 31, slot_shift = 31;
    u32 slot_scale = 256;  // how much of a power of two the slots are, in 256ths

    ST_INLINE u32 bucket(u32 left, u32 right) const {
      return ((left & kNoSymbol) * factors[0] + (right & kNoSymbol) * factors[1]) >> bucket_shift;
    }
    ST_INLINE u32 hash(u32 left, u32 right) const {
      return (left & kNoSymbol) * factors[2] + (right & kNoSymbol) * factors[3];
    }
    static ST_INLINE u32 filter_bit(u32 hash) { return 16 + (hash >> 28); }
    ST_INLINE u32 slot(u32 hash, u32 pilot) const {
      return ((hash ^ pilot) * 0xC2B2AE3D >> 8) * slot_scale >> slot_shift;
    }
    // A pair that its bucket's filter rules out is sent to the first slot, which is in the cache.
    ST_INLINE u32 filtered_slot(u32 left, u32 right, u32 bucket) const {
      const u32 mixed = hash(left, right);
      return slot(mixed, bucket & 0xFFFF) & -(bucket >> filter_bit(mixed) & 1);
    }
  };

  ST_INLINE const u64* slot(u32 left, u32 right) const {
    return &slots_[hashing_.filtered_slot(left, right, buckets_[hashing_.bucket(left, right)])];
  }
  static ST_INLINE u64 entry_of(u32 left, u32 right) {
    return (u64{left} << kIdBits | (right & kNoSymbol)) << kRankBits;
  }
  static ST_INLINE u32 rank_in(u64 slot, u32 left, u32 right) {
    const u32 high = left << (32 - kIdBits) | (right & kNoSymbol) >> (32 - kRankBits);
    const u32 low = static_cast<u32>(slot) ^ right << kRankBits;
    return std::min(low | -u32{static_cast<u32>(slot >> 32) != high}, kNoRank);
  }
  ST_INLINE void find_ranks(const u32* lefts, const u32* rights, size_t count, u32* out) const;
  ST_AVX2 void find_ranks_avx2(const u32* lefts, const u32* rights, size_t count, u32* out) const;
  bool place(const std::vector<u64>& entries);

  Hashing hashing_;
  // For each bucket, a filter of 16 bits, and a pilot: a number that sends its pairs to free slots.
  std::vector<u32> buckets_;
  Buffer<u64> slots_;  // the pair, then its rank
  std::vector<u32> products_;
};

}  // namespace streamtok
