// Remembers the tokens of chunks and words, within a fixed bound. Belongs to one thread.
#pragma once

#include <vector>

#include "base/buffer.h"
#include "encode/answer.h"
#include "encode/key.h"

namespace streamtok {

class Memo {
 public:
  struct Entry {
    Key key;  // all zero if free
    Answer answer;
  };
  struct alignas(64) Bucket {
    Entry entries[2];

    // All ones, which is not a near answer, if neither entry has the key.
    ST_INLINE Answer answer_for(const Key& key) const {
      const auto inverted = [&](const Entry& entry) {
        return key.equal_mask(entry.key) & ~load<U32x4>(&entry.answer);
      };
      const U32x4 answer = ~(inverted(entries[0]) | inverted(entries[1]));
      return load<Answer>(&answer);
    }
  };
  static_assert(sizeof(Bucket) == 64);

  // Takes at most about `max_bytes`. `has_spans` says whether answers carry spans.
  Memo(size_t max_bytes, int32_t largest_id, bool has_spans);

  // The bucket of each hash, until the next insert. A copy that a hot loop can keep in registers.
  struct Homes {
    const Bucket* buckets;
    size_t count;

    ST_INLINE const Bucket* operator[](u32 hash) const { return buckets + (hash * count >> 32); }
  };
  ST_INLINE Homes homes() const { return {buckets_.data(), buckets_.size()}; }
  ST_INLINE const Bucket* home(u32 hash) const { return homes()[hash]; }

  // The first entry with this key, or null. For a long text, `holds` must confirm it.
  ST_INLINE const Answer* find(const Key& key) const {
    const Entry* entry = locate(key);
    return entry && !entry->key.is_free() ? &entry->answer : nullptr;
  }
  static ST_INLINE const u8* text_of(const Answer& answer, size_t size) {
    return reinterpret_cast<const u8*>(answer.far_tokens()) - (size + 3) / 4 * 4;
  }
  static ST_INLINE bool holds(const Answer& answer, const u8* text, size_t size) {
    return size <= Key::kShort || !std::memcmp(text_of(answer, size), text, size);
  }

  // May decline. Moves entries, but not the tokens that far answers point to.
  void insert(const Key& key, string_view text, const int32_t* ids, const Span* spans, size_t count,
              size_t length);

  // Grows ahead of a batch, which saves growing in small steps.
  void expect(size_t text_bytes);
  // The same ahead of many batches.
  void expect_in_all(size_t text_bytes);

  // Starts afresh if the memo has been full for long. No far answer may be in use.
  void forget_if_stale();

  const Packing far_packing;

 private:
  // An entry lies within this many of its home; spare buckets follow the last home.
  static constexpr size_t kReach = 32;

  // The entry with this key, else the free one where it belongs, else null.
  ST_INLINE const Entry* locate(const Key& key) const {
    const Entry* entry = reinterpret_cast<const Entry*>(home(key.hash()));
    for (const Entry* end = entry + kReach; entry < end; ++entry)
      if (entry->key == key || entry->key.is_free()) return entry;
    return nullptr;
  }
  void grow(size_t buckets);
  u32* allocate(size_t words);

  const size_t max_buckets_, max_record_bytes_;
  const bool has_spans_;
  Buffer<Bucket> buckets_;
  size_t entries_ = 0, declined_ = 0;
  std::vector<Buffer<u32>> records_;  // of far answers: a long text, if any, and packed tokens
  size_t record_bytes_ = 0;
  u32 *free_ = nullptr, *free_end_ = nullptr;
};

}  // namespace streamtok
