// Finds the likeliest record for a hash, in one cache line.
#pragma once

#include "base/buffer.h"
#include "vector/byte_flags.h"

namespace streamtok {

// A hash index of record numbers. It never looks beyond a hash's own bucket: a full one gives up a
// record for the new one. So no text, however chosen, can make a look-up slow.
class MemoIndex {
 public:
  static constexpr u32 kRecords = 1 << 24;  // they are numbered from 1

  explicit MemoIndex(size_t max_bytes)
      : max_buckets_(std::max<size_t>(max_bytes / sizeof(Bucket), 1)) {}

  size_t capacity() const { return buckets_.size() * kLoad; }
  size_t max_capacity() const { return max_buckets_ * kLoad; }

  // Empties the index, and sizes it for this many records. The first touch of a page costs as much
  // as several misses, so a large index grows in place, into pages that it has reserved.
  void reset(size_t records) {
    const size_t count = std::clamp<size_t>(records / kLoad, 1, max_buckets_);
    if (count > kLargestSmall && buckets_.size() > kLargestSmall)
      std::fill(buckets_.begin(), buckets_.end(), Bucket{});
    else
      buckets_ = Buffer<Bucket>::zeros(count > kLargestSmall ? max_buckets_ : count);
    buckets_.commit(buckets_.data() + count);
    buckets_.prefault();
  }

  ST_INLINE void prefetch(u64 hash) const { __builtin_prefetch(&buckets_[home(hash)]); }

  // Returns the number of the likeliest record, or 0 if there is none.
  ST_INLINE u32 find(u64 hash) const {
    const Bucket& bucket = buckets_[home(hash)];
    u32 places = bits_of(Bytes(load<Bytes>(&bucket) == static_cast<u8>(hash)));
    for (places &= (1 << kSlots) - 1; places; places &= places - 1)
      if (const u32 record = bucket.slots[__builtin_ctz(places)] ^ mark(hash); record < kRecords)
        return record;
    return 0;
  }

  ST_INLINE void add(u64 hash, u32 record) {
    Bucket& bucket = buckets_[home(hash)];
    const u32 place = bucket.next;
    bucket.next = place + 1 < kSlots ? place + 1 : 0;
    bucket.tags[place] = hash;
    bucket.slots[place] = record | mark(hash);
  }

 private:
  // At this many records a bucket, one in sixty has been given up.
  static constexpr u32 kSlots = 12, kLoad = 8;
  static constexpr size_t kLargestSmall = 16 << 10;

  struct alignas(64) Bucket {
    u8 tags[kSlots];  // the hash's first byte
    u32 next;
    u32 slots[kSlots];  // its second byte, and the record
  };
  static_assert(sizeof(Bucket) == 64);

  static ST_INLINE u32 mark(u64 hash) { return static_cast<u32>(hash >> 8) << 24; }
  ST_INLINE size_t home(u64 hash) const { return (hash >> 32) * buckets_.size() >> 32; }

  const size_t max_buckets_;
  Buffer<Bucket> buckets_;
};

}  // namespace streamtok
