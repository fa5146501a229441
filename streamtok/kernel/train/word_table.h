// Counts byte strings in a fixed amount of memory.
#pragma once

#include <functional>

#include "base/buffer.h"
#include "base/hash.h"
#include "train/word_list.h"

namespace streamtok::train {

// Records lie end to end in an arena, in order of first sight, so frequent words share cache lines.
// A slot holds half of a record's hash and its place in the arena.
class WordTable {
 public:
  // `limit` is the size in bytes at which the table calls itself full; it still takes more.
  explicit WordTable(size_t limit);

  void add(string_view word, u64 count) { add(word, hash_of(word), count); }
  void add(const Packed<u8>& words);

  bool full() const { return used_ * sizeof(u32) + size_ * kSlotBytesPerWord >= limit_; }
  size_t size() const { return size_; }

  // Hands over the words in byte order, in lists of about `block_bytes`, and empties the table.
  // If the sink throws, the table is as it was.
  void drain_sorted(size_t block_bytes, const std::function<void(WordList)>& sink);

 private:
  // A record, in 32-bit units: two of count, one of length, then the bytes.
  static constexpr size_t kHeader = 3;
  static constexpr size_t kFirst = 1;                           // so that no used slot is zero
  static constexpr size_t kSlotBytesPerWord = 4 * sizeof(u64);  // old and new, while doubling
  static constexpr u64 kTagMask = ~u64{UINT32_MAX};

  static size_t units(size_t length) { return kHeader + (length + 3) / 4; }

  static u64 hash_of(string_view word) {
    return hash_bytes(bytes_of(word), word.size()) * 0x9E3779B97F4A7C15;  // spreads the top bits
  }

  string_view word(size_t at) const {
    return {reinterpret_cast<const char*>(&arena_[at + kHeader]), arena_[at + 2]};
  }
  u64 count(size_t at) const { return load<u64>(&arena_[at]); }
  void set_count(size_t at, u64 count) { store(&arena_[at], count); }

  void add(string_view word, u64 hash, u64 count);
  u32 append(string_view word, u64 count);
  void place(u64 slot);
  void grow_slots();
  void sort(u64* begin, u64* end, size_t depth) const;
  void clear();

  size_t limit_;
  Buffer<u32> arena_;
  Buffer<u64> slots_;
  int shift_ = 0;
  size_t used_ = kFirst;
  size_t size_ = 0;
};

}  // namespace streamtok::train
