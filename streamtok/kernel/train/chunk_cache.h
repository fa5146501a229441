// Counts the short chunks that come again and again, in a table of fixed size.
#pragma once

#include <array>

#include "base/buffer.h"
#include "base/hash.h"

namespace streamtok::train {

// Counts chunks in buckets. A chunk is its own key, so counting it touches one cache line, which is
// fetched while the next few chunks are read. A chunk that loses its entry is handed to
// `evict(chunk, place, count)`. So the counts stay exact, and the table's size decides only the
// speed.
class ChunkCache {
 public:
  static constexpr size_t kLongest = 23;

  explicit ChunkCache(size_t bytes)
      : buckets_(Buffer<Bucket>::zeros(std::max<size_t>(1, bytes / sizeof(Bucket)))) {}

  // Counts a chunk of 1 to kLongest bytes, and kLongest + 1 can be read. `place` is
  // below 8.
  template <class Evict>
  ST_INLINE void add(string_view chunk, u8 place, Evict&& evict) {
    const Key key = Key::of(chunk, place);
    Bucket* const bucket = &buckets_[reduce(key.hash(), buckets_.size())];
    __builtin_prefetch(bucket, 1);
    const Waiting due = std::exchange(queue_[next_++ % queue_.size()], {key, bucket});
    if (ST_LIKELY(due.bucket)) settle(due, evict);
  }

  // Evicts every chunk. If a call throws, the next drain goes on after it.
  template <class Evict>
  void drain(Evict&& evict) {
    for (Waiting& waiting : queue_) {
      if (waiting.bucket) settle(std::exchange(waiting, {}), evict);
    }
    for (Bucket& bucket : buckets_) {
      for (Entry* entry : {&bucket.proven, &bucket.newest}) {
        if (entry->count) std::exchange(*entry, {}).hand_to(evict);
      }
    }
  }

 private:
  // The bytes, padded with zeros. The last byte holds their number and the place.
  struct Key {
    u64 parts[3];

    static ST_INLINE Key of(string_view chunk, u8 place) {
      static constexpr u64 kOnesThenZeros[6] = {~u64{0}, ~u64{0}, ~u64{0}};
      const u8* const mask = reinterpret_cast<const u8*>(kOnesThenZeros + 3) - chunk.size();
      const auto part = [&](int at) { return load<u64>(chunk.data() + at) & load<u64>(mask + at); };
      return {{part(0), part(8), part(16) | (u64{chunk.size()} << 3 | place) << 56}};
    }
    ST_INLINE u64 hash() const { return hash_words(parts[0] + parts[2], parts[1]); }
    ST_INLINE bool operator==(const Key& other) const {
      return !((parts[0] ^ other.parts[0]) | (parts[1] ^ other.parts[1]) |
               (parts[2] ^ other.parts[2]));
    }
  };

  struct Entry {
    Key key;
    u64 count;  // zero if free

    template <class Evict>
    void hand_to(Evict& evict) const {
      const u8* const bytes = reinterpret_cast<const u8*>(key.parts);
      evict(view_of(bytes, bytes[kLongest] >> 3), bytes[kLongest] & 7, count);
    }
  };

  // Only a chunk that has come twice can displace the proven one.
  struct alignas(64) Bucket {
    Entry proven, newest;
  };

  struct Waiting {
    Key key;
    Bucket* bucket;
  };

  template <class Evict>
  static ST_INLINE void settle(const Waiting& due, Evict& evict) {
    auto& [proven, newest] = *due.bucket;
    Entry* const entry = proven.key == due.key ? &proven : &newest;
    if (ST_LIKELY(entry->key == due.key)) return void(++entry->count);
    if (newest.count > 1 || !proven.count) std::swap(proven, newest);
    const Entry old = std::exchange(newest, {due.key, 1});
    if (old.count) old.hand_to(evict);
  }

  Buffer<Bucket> buckets_;
  std::array<Waiting, 32> queue_{};
  size_t next_ = 0;
};

}  // namespace streamtok::train
