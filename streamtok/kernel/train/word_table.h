// Counts byte strings in a fixed amount of memory.
#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <string_view>

#include "train/pages.h"
#include "train/word_list.h"

namespace streamtok::train {

// Records lie end to end in an arena, in order of first sight, so frequent words share cache lines.
// A slot holds half of a record's hash and its place in the arena.
class WordTable {
 public:
  // `limit` is the size in bytes at which the table calls itself full; it still takes more.
  explicit WordTable(size_t limit);

  uint64_t hash(std::string_view word) const;
  void prefetch(uint64_t hash) const { __builtin_prefetch(&slots_[hash >> shift_]); }

  void add(std::string_view word, uint64_t count) { add(word, hash(word), count); }
  void add(std::string_view word, uint64_t hash, uint64_t count);

  bool full() const { return used_ * sizeof(uint32_t) + size_ * kSlotBytesPerWord >= limit_; }
  size_t size() const { return size_; }

  // Calls visit(word, count) on each word and empties the table. If a call throws, the words that
  // were visited before it stay out of the next drain.
  template <class Visit>
  void drain(Visit&& visit) {
    for (size_t at = kFirst; at < used_; at += units(word(at).size())) {
      const uint64_t seen = count(at);
      if (seen == 0) continue;
      visit(word(at), seen);
      set_count(at, 0);
    }
    clear();
  }

  // Hands over the words in byte order, in lists of about `block_bytes`, and empties the table.
  // If the sink throws, the table is as it was.
  void drain_sorted(size_t block_bytes, const std::function<void(WordList)>& sink);

 private:
  // A record, in 32-bit units: two of count, one of length, then the bytes.
  static constexpr size_t kHeader = 3;
  static constexpr size_t kFirst = 1;  // so that no used slot is zero
  static constexpr size_t kSlotBytesPerWord = 4 * sizeof(uint64_t);  // just after doubling
  static constexpr uint64_t kTagMask = ~uint64_t{UINT32_MAX};

  static size_t units(size_t length) { return kHeader + (length + 3) / 4; }

  template <class T>
  static uint64_t load(const void* from) {
    T value;
    std::memcpy(&value, from, sizeof value);
    return value;
  }

  static uint64_t mix(uint64_t a, uint64_t b) {
    const auto product = static_cast<unsigned __int128>(a) * b;
    return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
  }

  std::string_view word(size_t at) const {
    return {reinterpret_cast<const char*>(&arena_[at + kHeader]), arena_[at + 2]};
  }
  uint64_t count(size_t at) const { return load<uint64_t>(&arena_[at]); }
  void set_count(size_t at, uint64_t count) { std::memcpy(&arena_[at], &count, sizeof count); }

  uint32_t append(std::string_view word, uint64_t count);
  void place(uint64_t slot);
  void grow_slots();
  void sort(uint64_t* begin, uint64_t* end, size_t depth) const;
  void clear();

  size_t limit_;
  uint64_t seeds_[2];  // random, so that no text can be made to collide
  Pages<uint32_t> arena_;
  Pages<uint64_t> slots_;
  int shift_ = 0;
  size_t used_ = kFirst;
  size_t size_ = 0;
};

inline uint64_t WordTable::hash(std::string_view word) const {
  const char* p = word.data();
  const size_t n = word.size();
  uint64_t state = seeds_[1] + n * seeds_[0], head = 0, tail = 0;
  if (n >= 8) {
    for (size_t i = 0; i + 16 < n; i += 16) {
      state = mix(load<uint64_t>(p + i) ^ seeds_[0], load<uint64_t>(p + i + 8) ^ state);
    }
    head = load<uint64_t>(n > 16 ? p + n - 16 : p);
    tail = load<uint64_t>(p + n - 8);
  } else if (n >= 4) {
    head = load<uint32_t>(p);
    tail = load<uint32_t>(p + n - 4);
  } else if (n > 0) {
    head = load<uint8_t>(p) << 8 | load<uint8_t>(p + n / 2);
    tail = load<uint8_t>(p + n - 1);
  }
  return mix(head ^ seeds_[0], tail ^ state) * 0x9E3779B97F4A7C15;
}

inline void WordTable::add(std::string_view text, uint64_t hash, uint64_t times) {
  size_t i = hash >> shift_;
  for (; slots_[i] != 0; i = (i + 1) & (slots_.size() - 1)) {
    const auto at = static_cast<uint32_t>(slots_[i]);
    if (((slots_[i] ^ hash) & kTagMask) == 0 && word(at) == text) {
      set_count(at, count(at) + times);
      return;
    }
  }
  slots_[i] = (hash & kTagMask) | append(text, times);
  if (++size_ * 2 > slots_.size()) grow_slots();
}

}  // namespace streamtok::train
